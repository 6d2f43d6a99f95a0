/* A resident is an array of the user's whose current values lie on the ranks, and all ranks keep the same list of them.
 *
 * A region reuses a resident if it has the same owners and room for all that the region uses. Otherwise the resident is
 * evicted, which gathers it on rank 0, and is scattered again with more room. So a loop settles after a step or two. */
#include "resident.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

typedef struct tw_resident {
  tw_array user;  /* as rank 0's program has it */
  tw_array local; /* this rank's part */
  tw_home home;
  tw_template templates[2]; /* rank 0's own, and the array's */
  struct tw_resident *next;
} tw_resident;

static tw_resident *tw_residents;

TW_FUNCTION void tw_list_run(void *state, const long *subscripts, long length)
{
  tw_message *message = state;
  tw_add_run(message, 0, subscripts, subscripts[message->arrays->rank - 1] + length - 1);
}

/* Starts to send or receive the owner's elements of the context's only array. */
TW_FUNCTION void tw_transfer_owned(const tw_context *context, tw_side side, int owner, const tw_range *box, int peer,
                                   tw_pending *pending)
{
  tw_message message = {.arrays = context->arrays};
  tw_walk(context, 0, owner, box, tw_list_run, &message);
  tw_transfer_in_place(context, side, message, peer, pending);
}

/* All ranks call it. The owners send their elements to the user's array, or receive them from it. */
TW_FUNCTION void tw_transfer_resident(tw_resident *resident, tw_side owners_side)
{
  struct tw_transport transport = {.communicator = MPI_COMM_WORLD};
  tw_context context = {.homes = &resident->home, .templates = resident->templates, .transport = &transport};
  context.count = 1;
  context.rank = tw_rank();
  TW_MPI(MPI_Comm_size(transport.communicator, &context.ranks));
  tw_pending pending = {0};
  context.arrays = &resident->local;
  tw_transfer_owned(&context, owners_side, context.rank, resident->user.used, 0, &pending);
  if (context.rank == 0) {
    const tw_side users_side = owners_side == TW_SENDING ? TW_RECEIVING : TW_SENDING;
    context.arrays = &resident->user;
    for (int owner = 0; owner < context.ranks; owner++)
      tw_transfer_owned(&context, users_side, owner, resident->user.used, owner, &pending);
  }
  tw_wait(&pending);
}

TW_FUNCTION void tw_scatter_resident(tw_resident *resident) { tw_transfer_resident(resident, TW_RECEIVING); }

TW_FUNCTION void tw_gather_resident(tw_resident *resident)
{
  if (resident->user.written)
    tw_transfer_resident(resident, TW_SENDING);
}

/* Gathers the resident that `link` points to, and takes it off the list. */
TW_FUNCTION void tw_evict(tw_resident **link)
{
  tw_resident *resident = *link;
  tw_gather_resident(resident);
  *link = resident->next;
  free(resident->local.owned);
  free(resident);
}

/* Whether it is an array in the user's memory of which the region uses some elements. */
TW_FUNCTION int tw_is_users_array(const tw_array *array) { return array->rank && array->base && !tw_is_unused(array); }

TW_FUNCTION int tw_is_same_array(const tw_array *one, const tw_array *other)
{
  return one->base == other->base && one->bytes == other->bytes && one->rank == other->rank &&
         !memcmp(one->stride, other->stride, one->rank * sizeof *one->stride);
}

/* Whether any of the bytes on rank 0 lie between the array's first and last. */
TW_FUNCTION int tw_overlaps(const tw_array *array, unsigned long start, unsigned long end)
{
  tw_span span;
  tw_list_spans(array, array->base, 0, &span);
  return start < span.end && span.start < end;
}

TW_FUNCTION int tw_share_memory(const tw_array *one, const tw_array *other)
{
  tw_span span;
  tw_list_spans(one, one->base, 0, &span);
  return tw_overlaps(other, span.start, span.end);
}

/* Whether the array is the resident, and is cut along the same dimensions on the same grid. */
TW_FUNCTION int tw_is_cut_alike(const tw_context *context, int a, const tw_resident *resident)
{
  const tw_home *home = &context->homes[a];
  const tw_template *grid = tw_template_of(context, a);
  const tw_template *known = &resident->templates[1];
  if (!tw_is_same_array(&context->arrays[a], &resident->user) || home->template_id == 0)
    return 0;
  return grid->axes == known->axes && !memcmp(home->axis, resident->home.axis, sizeof home->axis) &&
         !memcmp(grid->shape, known->shape, sizeof grid->shape) &&
         !memcmp(grid->stride, known->stride, sizeof grid->stride);
}

/* How many of the region's arrays share memory with the resident. */
TW_FUNCTION int tw_count_aliases(const tw_context *context, const tw_resident *resident)
{
  int count = 0;
  for (int a = 0; a < context->count; a++)
    if (tw_is_users_array(&context->arrays[a]) && tw_share_memory(&context->arrays[a], &resident->user))
      count++;
  return count;
}

/* Has the region use all of each resident, and cut its templates where the residents are cut. */
TW_FUNCTION void tw_follow_residents(tw_context *context)
{
  for (int a = context->count - 1; a >= 0; a--)
    for (const tw_resident *resident = tw_residents; resident; resident = resident->next) {
      tw_array *array = &context->arrays[a];
      if (tw_count_aliases(context, resident) != 1 || !tw_is_cut_alike(context, a, resident) || tw_is_unused(array))
        continue;
      tw_template *grid = tw_template_of(context, a);
      const tw_template *known = &resident->templates[1];
      memcpy(grid->span, known->span, sizeof grid->span);
      for (int axis = 0; axis < grid->axes; axis++)
        tw_reach(&grid->reach[axis], known->reach[axis].first, known->reach[axis].last);
      for (int d = 0; d < resident->user.rank; d++)
        tw_reach(&array->used[d], resident->user.used[d].first, resident->user.used[d].last);
    }
}

/* All ranks call it. Whether the resident can stand for the array as it is. If it only lacks room, the array's `held`
 * ranges grow to include the resident's, so that the next one has room for both regions. */
TW_FUNCTION int tw_can_reuse(tw_context *context, int a, const tw_resident *resident)
{
  const tw_array *array = &context->arrays[a];
  const tw_template *grid = tw_template_of(context, a);
  if (!tw_is_cut_alike(context, a, resident) || memcmp(grid->span, resident->templates[1].span, sizeof grid->span))
    return 0;
  int fits = !memcmp(array->used, resident->user.used, array->rank * sizeof *array->used);
  for (int d = 0; d < array->rank; d++) {
    tw_range *held = &context->homes[a].held[d];
    const tw_range room = resident->home.held[d];
    tw_reach(held, room.first, room.last);
    if (held->first != room.first || held->last != room.last)
      fits = 0;
  }
  return tw_first_failure(context, fits) < 0;
}

/* All ranks call it. Returns the resident that the array can reuse, if any, and gathers all others in its memory.
 * `reused` has the results for the arrays before it. */
TW_FUNCTION tw_resident *tw_find_resident(tw_context *context, int a, tw_resident *const *reused)
{
  tw_resident *found = NULL;
  tw_resident **link = &tw_residents;
  while (*link) {
    tw_resident *resident = *link;
    int is_taken = 0;
    for (int earlier = 0; earlier < a; earlier++)
      if (reused[earlier] == resident)
        is_taken = 1;
    if (tw_share_memory(&context->arrays[a], &resident->user)) {
      if (is_taken) {
        /* The region has two names for memory that it only reads, and the second is filled from rank 0. */
        tw_gather_resident(resident);
      } else if (!found && tw_can_reuse(context, a, resident)) {
        found = resident;
      } else {
        tw_evict(link);
        continue;
      }
    }
    link = &resident->next;
  }
  return found;
}

/* All ranks call it. Scatters the user's array into its fresh storage, which the new resident takes over. */
TW_FUNCTION void tw_add_resident(tw_context *context, int a, const tw_array *user)
{
  tw_resident *resident = tw_memory(sizeof *resident);
  *resident = (tw_resident){.user = *user,
                            .local = context->arrays[a],
                            .home = context->homes[a],
                            .templates = {context->templates[0], *tw_template_of(context, a)},
                            .next = tw_residents};
  resident->home.template_id = 1;
  context->arrays[a].owned = NULL;
  tw_residents = resident;
  tw_scatter_resident(resident);
}

/* All ranks call it, in place of tw_need_storage. Afterwards every distributed array of the user's is a resident. */
TW_FUNCTION void tw_need_resident_storage(tw_context *context)
{
  tw_resident *reused[context->count];
  tw_array users[context->count];
  for (int a = 0; a < context->count; a++) {
    users[a] = context->arrays[a];
    tw_find_held(context, a);
    reused[a] = tw_is_users_array(&users[a]) ? tw_find_resident(context, a, reused) : NULL;
  }
  for (int a = 0; a < context->count; a++) {
    tw_array *array = &context->arrays[a];
    const int stays_in_users_memory = context->homes[a].template_id == 0 && context->rank == 0;
    if (reused[a]) {
      array->base = reused[a]->local.base;
      memcpy(array->stride, reused[a]->local.stride, sizeof array->stride);
    } else if (array->rank && !stays_in_users_memory) {
      array->base = NULL;
    }
  }
  tw_need_storage(context);
  for (int a = 0; a < context->count; a++) {
    if (reused[a])
      reused[a]->user.written |= users[a].written;
    else if (tw_is_users_array(&users[a]) && context->homes[a].template_id != 0)
      tw_add_resident(context, a, &users[a]);
  }
}

/* Rank 0 has the others evict all residents by launching a region that does just that. */
TW_FUNCTION void tw_evict_all(const long *size, tw_array *arrays)
{
  (void)size, (void)arrays;
  while (tw_residents)
    tw_evict(&tw_residents);
}

static tw_region tw_eviction = {.serve = tw_evict_all};

__attribute__((constructor(101))) static void tw_register_eviction(void) { tw_register(&tw_eviction); }

static void tilewright_gather(void)
{
  long size[1] = {0};
  tw_array arrays[1] = {0};
  if (!tw_why_alone(&tw_eviction) && tw_residents)
    tw_launch(&tw_eviction, size, arrays);
}

/* The start and the end of each variable that the loop around the regions uses and that a pointer may reach. */
static __thread const void *const *tw_watched;
static __thread int tw_watched_count;

static void tilewright_watch(int count, const void *const *bounds)
{
  tw_watched = bounds;
  tw_watched_count = count;
}

/* Whether any of the bytes on rank 0 may belong to an array that is on the ranks. */
TW_FUNCTION int tw_is_in_resident(const void *start, const void *end)
{
  for (const tw_resident *resident = tw_residents; resident; resident = resident->next)
    if (tw_overlaps(&resident->user, (unsigned long)start, (unsigned long)end))
      return 1;
  return 0;
}

/* Scalars are read and written on rank 0, so an array that holds one has to be there at the time. */
TW_FUNCTION int tw_launch_resident(const tw_region *region, const long *size, tw_array *arrays)
{
  if (tw_why_alone(region))
    return tw_launch(region, size, arrays);
  for (const tw_array *scalar = arrays; scalar < arrays + region->arrays; scalar++)
    if (!scalar->rank && scalar->base && tw_is_in_resident(scalar->base, (char *)scalar->base + scalar->bytes))
      tilewright_gather();
  tw_launch(region, size, arrays);
  for (int variable = 0; variable < tw_watched_count; variable++)
    if (tw_is_in_resident(tw_watched[2 * variable], tw_watched[2 * variable + 1]))
      tilewright_gather();
  return 1;
}
