/* The residents that a region finds on the ranks, and those that it leaves there. All ranks keep the same list.
 *
 * A region reuses a resident if it has the same owners and room for all that the region uses. Otherwise the elements
 * move to a new one, with room for both. So a loop settles after a step or two. Residents that share memory are both up
 * to date on rank 0, or are different members of one array of structs. */
#include "resident.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* A block with fewer elements is not worth its messages. So the coarse levels of a multigrid collect on fewer ranks. */
enum { TW_SMALLEST_BLOCK = 4096 };

static tw_resident *tw_residents;

/* Takes the resident off the list. Its values on the ranks are lost. */
TW_FUNCTION void tw_drop(tw_resident *resident)
{
  tw_resident **link = &tw_residents;
  while (*link != resident)
    link = &(*link)->next;
  *link = resident->next;
  TW_USE_ON_HOST(tw_stored_bytes(resident), 1);
  free(resident->local.owned);
  free(resident);
}

TW_FUNCTION void tw_evict(tw_resident *resident)
{
  tw_gather_resident(resident);
  tw_drop(resident);
}

/* A loop over the residents that may drop the current one. */
#define TW_EACH_RESIDENT(resident)                                                                                     \
  for (tw_resident *resident = tw_residents, *tw_next; resident && (tw_next = resident->next, 1); resident = tw_next)

#ifdef TW_HAS_MIRRORS
/* At the end of a region that computes on a device. All else that lies there comes back. */
TW_FUNCTION void tw_keep_residents_on_device(void)
{
  int count = 0;
  TW_EACH_RESIDENT(resident)
    count++;
  tw_interval kept[count + 1];
  count = 0;
  TW_EACH_RESIDENT(resident)
    kept[count++] = tw_stored_bytes(resident);
  tw_keep_on_device(kept, count);
}
#endif

/* Whether it is an array in the user's memory of which the region uses some elements. */
TW_FUNCTION int tw_is_users_array(const tw_array *array) { return array->rank && array->base && !tw_is_unused(array); }

/* The bytes of rank 0 that the region may touch of an array. */
TW_FUNCTION tw_interval tw_bytes_in_use(const tw_array *array, const tw_home *home)
{
  long first[TW_MOST_DIMENSIONS], last[TW_MOST_DIMENSIONS];
  if (!tw_is_users_array(array))
    return (tw_interval){0, 0};
  if (!home->has_open_rows)
    return tw_extent(array);
  for (int d = 0; d < array->rank; d++) {
    first[d] = home->first[d].first;
    last[d] = home->last[d].last;
  }
  return (tw_interval){(unsigned long)tw_address(array, first), (unsigned long)tw_address(array, last) + array->bytes};
}

TW_FUNCTION int tw_share_memory(const tw_context *context, int a, const tw_resident *resident)
{
  return tw_meet(context->homes[a].bytes, resident->home.bytes);
}

TW_FUNCTION int tw_is_same_array(const tw_array *one, const tw_array *other)
{
  return one->base == other->base && one->bytes == other->bytes && one->rank == other->rank &&
         !memcmp(one->stride, other->stride, one->rank * sizeof *one->stride);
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

/* The array with all of the resident's elements as well, as far as its shape can say that. */
TW_FUNCTION tw_array tw_widened_to(tw_array array, const tw_resident *resident)
{
  const tw_array *known = &resident->user;
  if (tw_is_same_array(&array, known)) {
    for (int d = 0; d < array.rank; d++)
      tw_reach(&array.used[d], known->used[d].first, known->used[d].last);
    return array;
  }
  /* A vector may be a matrix that was filled in one loop. */
  const int is_vector = known->rank == 1 && known->stride[0] == 1 && known->used[0].first == 0;
  if (!is_vector || known->base != array.base || known->bytes != array.bytes || !tw_is_ascending(&array))
    return array;
  for (long d = 0, elements = tw_length(known->used[0]); d < array.rank; elements = array.stride[d++])
    tw_reach(&array.used[d], 0, elements / tw_max(1, array.stride[d]) - 1);
  return array;
}

/* Has the array use all of the resident, if that leaves its elements apart from each other and from other arrays. */
TW_FUNCTION void tw_take_in(tw_context *context, int a, const tw_resident *resident)
{
  const tw_array wider = tw_widened_to(context->arrays[a], resident);
  const tw_interval box = tw_extent(&wider), known = resident->home.bytes;
  tw_home *home = &context->homes[a];
  const tw_interval bytes = {tw_min(home->bytes.start, tw_max(box.start, known.start)),
                             tw_max(home->bytes.end, tw_min(box.end, known.end))};
  for (int other = 0; other < context->count; other++)
    if (other != a && (context->arrays[other].written || wider.written) && tw_meet(context->homes[other].bytes, bytes))
      return;
  if (!tw_rows_apart(&wider))
    return;
  if (memcmp(wider.used, context->arrays[a].used, sizeof wider.used))
    home->is_overwritten = 0;
  context->arrays[a] = wider;
  home->bytes = bytes;
}

/* Lengthens the span along the first axis until a block is worth having. The last ranks then get none. */
TW_FUNCTION void tw_use_fewer_ranks(tw_context *context, int template_id)
{
  tw_template *grid = &context->templates[template_id];
  const double elements = tw_count_elements(context, template_id);
  if (elements && !TW_PAYS(elements >= TW_SMALLEST_BLOCK, "all ranks"))
    grid->span[0].last += tw_length(grid->span[0]) * tw_min(TW_SMALLEST_BLOCK / elements - 1, grid->shape[0] - 1);
}

/* Has the region use all of each resident, and cut its templates where the residents are cut. */
TW_FUNCTION void tw_follow_residents(tw_context *context)
{
  for (int a = 0; a < context->count; a++) {
    const int template_id = context->homes[a].template_id;
    const tw_template *grid = tw_template_of(context, a);
    context->homes[a].bytes = tw_bytes_in_use(&context->arrays[a], &context->homes[a]);
    if (template_id != 0 && !memcmp(grid->span, grid->ends, sizeof grid->span))
      tw_use_fewer_ranks(context, template_id);
  }
  for (int a = context->count - 1; a >= 0; a--)
    TW_EACH_RESIDENT(resident) {
      if (context->homes[a].template_id == 0 || !tw_share_memory(context, a, resident))
        continue;
      tw_take_in(context, a, resident);
      tw_cover_array(context, a);
      if (tw_is_cut_alike(context, a, resident))
        memcpy(tw_template_of(context, a)->span, resident->templates[1].span, sizeof resident->templates[1].span);
    }
}

/* The resident that has just the array's elements, with the same owners. Sets `fits` if it has room on this rank for
 * the array's `held` ranges. Those grow to include the resident's, so that the next one has room for both regions. */
TW_FUNCTION tw_resident *tw_find_alike(tw_context *context, int a, int *fits)
{
  const tw_array *array = &context->arrays[a];
  const tw_template *grid = tw_template_of(context, a);
  *fits = 0;
  TW_EACH_RESIDENT(resident) {
    if (!tw_share_memory(context, a, resident) || !tw_is_cut_alike(context, a, resident) ||
        memcmp(grid->span, resident->templates[1].span, sizeof grid->span))
      continue;
    *fits = !memcmp(array->used, resident->user.used, array->rank * sizeof *array->used) &&
            tw_contains(resident->home.bytes, context->homes[a].bytes);
    for (int d = 0; d < array->rank; d++) {
      tw_range *held = &context->homes[a].held[d];
      const tw_range room = resident->home.held[d];
      tw_reach(held, tw_max(room.first, array->used[d].first), tw_min(room.last, array->used[d].last));
      if (context->rank != 0 && (held->first != room.first || held->last != room.last))
        *fits = 0;
    }
    return resident;
  }
  return NULL;
}

TW_FUNCTION int tw_is_among(const tw_resident *resident, tw_resident *const *residents, int count)
{
  for (int a = 0; a < count; a++)
    if (residents[a] == resident)
      return 1;
  return 0;
}

/* All ranks call it. Clears the user's array of the residents that the region does not use. Returns one of them
 * instead, if the array's elements can come straight from there. */
TW_FUNCTION tw_resident *tw_make_way(const tw_context *context, int a, const tw_array *user, tw_resident *const *in_use)
{
  const int is_distributed = context->homes[a].template_id != 0;
  tw_resident *source = NULL;
  TW_EACH_RESIDENT(resident) {
    if (!tw_share_memory(context, a, resident))
      continue;
    if (tw_is_among(resident, in_use, context->count) || (!is_distributed && !user->written)) {
      /* The region has two names for memory that it only reads, and one of them is filled from rank 0. */
      if (!in_use[a])
        tw_gather_resident(resident);
    } else if (is_distributed && !in_use[a] && !source && resident->is_stale_on_root && tw_is_ascending(user) &&
               tw_is_ascending(&resident->user)) {
      source = resident;
    } else {
      tw_evict(resident);
    }
  }
  return source;
}

/* All ranks call it. Gives the array storage, and fills that from `source`, or else from rank 0. */
TW_FUNCTION tw_resident *tw_add_resident(tw_context *context, int a, const tw_array *user, tw_resident *source)
{
  tw_require_memory(context, context->rank == 0 || tw_allocate_held(context, a));
  tw_resident *resident = tw_memory(sizeof *resident);
  *resident = (tw_resident){.user = *user,
                            .local = context->arrays[a],
                            .home = context->homes[a],
                            .templates = {context->templates[0], *tw_template_of(context, a)}};
  resident->home.template_id = 1;
  context->arrays[a].owned = NULL;
  if (source) {
    tw_change_layout(source, resident);
    tw_drop(source);
  } else if (!context->homes[a].is_overwritten) {
    tw_move_with_root(resident, TW_ALL_ELEMENTS, TW_RECEIVING);
  }
  resident->next = tw_residents;
  return tw_residents = resident;
}

/* All ranks call it, in place of tw_need_storage. Afterwards every distributed array of the user's is a resident. */
TW_FUNCTION void tw_need_resident_storage(tw_context *context)
{
  const int count = context->count;
  tw_resident *in_use[count];
  tw_array users[count];
  int fits[count];
  for (int a = 0; a < count; a++) {
    users[a] = context->arrays[a];
    tw_find_held(context, a);
    in_use[a] = tw_find_alike(context, a, &fits[a]);
  }
  TW_MPI(MPI_Allreduce(MPI_IN_PLACE, fits, count, MPI_INT, MPI_MIN, MPI_COMM_WORLD));
  for (int a = 0; a < count; a++)
    if (!fits[a])
      in_use[a] = NULL;

  for (int a = 0; a < count; a++) {
    tw_array *array = &context->arrays[a];
    const int is_resident = tw_is_users_array(&users[a]) && context->homes[a].template_id != 0;
    /* An earlier array may have become the resident that this one is another name for. */
    for (int earlier = 0; is_resident && earlier < a && !in_use[a]; earlier++)
      if (in_use[earlier] && tw_find_alike(context, a, &fits[a]) == in_use[earlier] && tw_first_failure(context, fits[a]) < 0)
        in_use[a] = in_use[earlier];
    tw_resident *source = tw_make_way(context, a, &users[a], in_use);
    if (is_resident && !in_use[a])
      in_use[a] = tw_add_resident(context, a, &users[a], source);
    if (in_use[a]) {
      array->base = in_use[a]->local.base;
      memcpy(array->stride, in_use[a]->local.stride, sizeof array->stride);
    } else if (array->rank && context->rank != 0) {
      array->base = NULL;
    }
  }
  int has_memory = 1;
  for (int a = 0; a < count; a++) {
    if (in_use[a])
      context->homes[a].is_stale_on_root = in_use[a]->is_stale_on_root;
    else if (!context->arrays[a].base)
      has_memory = has_memory && tw_allocate_held(context, a);
  }
  tw_require_memory(context, has_memory);
  for (int a = 0; a < count; a++)
    if (in_use[a]) {
      in_use[a]->is_stale_on_root |= users[a].written;
      in_use[a]->touches = 0;
    }
}
