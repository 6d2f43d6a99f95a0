/* All ranks keep the same list of residents. A region takes one over if it has the same owners and
 * room for all that the region uses. Otherwise the array goes home to rank 0 and comes back larger,
 * so a loop settles after a step or two. */
#include "resident.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

typedef struct tw_resident {
  tw_array user; /* as rank 0's program has it */
  tw_array local;
  tw_home home;
  tw_template templates[2]; /* the second is the array's */
  struct tw_resident *next;
} tw_resident;

static tw_resident *tw_residents;

TW_FUNCTION void tw_list_run(void *message, const long *subscripts, long length)
{
  tw_add(message, 0, subscripts, subscripts[((tw_message *)message)->arrays->rank - 1] + length - 1);
}

/* Copies each rank's own elements from or to the user's array. */
TW_FUNCTION void tw_commute(tw_resident *it, int homewards)
{
  struct tw_post post = {.all = MPI_COMM_WORLD};
  tw_team here = {.arrays = &it->local, .homes = &it->home, .templates = it->templates, .count = 1, .rank = tw_rank(), .post = &post};
  TW_MPI(MPI_Comm_size(post.all, &here.ranks));
  tw_team root = here;
  root.arrays = &it->user;
  tw_pending pending = {0};
  for (int owner = -1; owner < (here.rank == 0 ? here.ranks : 0); owner++) {
    const tw_team *side = owner < 0 ? &here : &root;
    tw_message message = {.arrays = side->arrays};
    tw_walk(side, 0, owner < 0 ? here.rank : owner, it->user.used, tw_list_run, &message);
    tw_post_in_place(side, message, tw_max(0, owner), (owner < 0) == homewards, &pending);
  }
  tw_wait(&pending);
}

TW_FUNCTION void tw_evict(tw_resident **link)
{
  tw_resident *it = *link;
  if (it->user.written)
    tw_commute(it, 1);
  *link = it->next;
  free(it->local.owned);
  free(it);
}

TW_FUNCTION int tw_is_same_array(const tw_array *a, const tw_array *b)
{
  return a->base == b->base && a->bytes == b->bytes && a->rank == b->rank && !memcmp(a->stride, b->stride, a->rank * sizeof(long));
}

TW_FUNCTION int tw_share_memory(const tw_array *a, const tw_array *b)
{
  tw_span spans[2];
  tw_list_spans(b, b->base, 0, tw_list_spans(a, a->base, 0, spans));
  return spans[0].start < spans[1].end && spans[1].start < spans[0].end;
}

TW_FUNCTION int tw_is_cut_alike(const tw_team *team, int a, const tw_resident *it)
{
  const tw_template *on = &team->templates[team->homes[a].on], *known = &it->templates[1];
  return team->homes[a].on && on->axes == known->axes && !memcmp(team->homes[a].axis, it->home.axis, sizeof it->home.axis) &&
         !memcmp(on->shape, known->shape, sizeof on->shape) && !memcmp(on->stride, known->stride, sizeof on->stride);
}

/* Has the region use all of each resident, and cut its templates where the residents are cut. */
TW_FUNCTION void tw_follow_residents(tw_team *team)
{
  for (int a = team->count - 1; a >= 0; a--)
    for (const tw_resident *it = tw_residents; it; it = it->next) {
      tw_template *on = &team->templates[team->homes[a].on];
      int users = 0;
      for (const tw_array *other = team->arrays; other < team->arrays + team->count; other++)
        users += other->rank && other->base && !tw_is_unused(other) && tw_share_memory(other, &it->user);
      if (users != 1 || !tw_is_same_array(&team->arrays[a], &it->user) || !tw_is_cut_alike(team, a, it) ||
          tw_is_unused(&team->arrays[a]))
        continue;
      memcpy(on->span, it->templates[1].span, sizeof on->span);
      for (int axis = 0; axis < on->axes; axis++)
        tw_reach(&on->reach[axis], it->templates[1].reach[axis].first, it->templates[1].reach[axis].last);
      for (int d = 0; d < it->user.rank; d++)
        tw_reach(&team->arrays[a].used[d], it->user.used[d].first, it->user.used[d].last);
    }
}

/* All ranks call it. Whether the resident can stand for the array as it is. Either way the array is to hold what it holds. */
TW_FUNCTION int tw_can_serve(tw_team *team, int a, const tw_resident *it)
{
  const tw_array *array = &team->arrays[a];
  if (!tw_is_same_array(array, &it->user) || !tw_is_cut_alike(team, a, it) ||
      memcmp(team->templates[team->homes[a].on].span, it->templates[1].span, sizeof it->templates[1].span))
    return 0;
  int fits = !memcmp(array->used, it->user.used, array->rank * sizeof *array->used);
  for (int d = 0; d < array->rank; d++) {
    tw_reach(&team->homes[a].held[d], it->home.held[d].first, it->home.held[d].last);
    fits &= !memcmp(&team->homes[a].held[d], &it->home.held[d], sizeof(tw_range));
  }
  return tw_first_failure(team, fits) < 0;
}

TW_FUNCTION void tw_move_in(tw_team *team)
{
  tw_resident *found[team->count];
  tw_array users[team->count];
  for (int a = 0; a < team->count; a++) {
    const tw_array *array = &team->arrays[a];
    const int is_users = array->rank && array->base && !tw_is_unused(array);
    users[a] = *array;
    found[a] = NULL;
    tw_find_held(team, a);
    for (tw_resident **link = &tw_residents; is_users && *link;) {
      int is_taken = 0;
      for (int earlier = 0; earlier < a; earlier++)
        is_taken |= found[earlier] == *link;
      if (!tw_share_memory(array, &(*link)->user)) {
        link = &(*link)->next;
      } else if (is_taken) {
        /* Two names for memory that the region only reads: the other is filled from rank 0. */
        if ((*link)->user.written)
          tw_commute(*link, 1);
        link = &(*link)->next;
      } else if (!found[a] && tw_can_serve(team, a, *link)) {
        found[a] = *link;
        link = &(*link)->next;
      } else {
        tw_evict(link);
      }
    }
  }
  for (int a = 0; a < team->count; a++) {
    tw_array *array = &team->arrays[a];
    if (found[a]) {
      array->base = found[a]->local.base;
      memcpy(array->stride, found[a]->local.stride, sizeof array->stride);
    } else if (array->rank && (team->homes[a].on || team->rank != 0)) {
      array->base = NULL;
    }
  }
  tw_need_storage(team);
  for (int a = 0; a < team->count; a++) {
    if (!found[a] && users[a].base && team->homes[a].on && !tw_is_unused(&users[a])) {
      tw_resident *it = found[a] = tw_memory(sizeof *it);
      *it = (tw_resident){users[a], team->arrays[a], team->homes[a], {team->templates[0], team->templates[team->homes[a].on]}, tw_residents};
      it->home.on = 1;
      team->arrays[a].owned = NULL;
      tw_commute(tw_residents = it, 0);
    }
    if (found[a])
      found[a]->user.written |= users[a].written;
  }
}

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
TW_FUNCTION int tw_is_away(const void *start, const void *end)
{
  for (const tw_resident *it = tw_residents; it; it = it->next) {
    tw_span span;
    tw_list_spans(&it->user, it->user.base, 0, &span);
    if ((unsigned long)start < span.end && span.start < (unsigned long)end)
      return 1;
  }
  return 0;
}

/* Scalars are read and written on rank 0, so an array that holds one has to be there at the time. */
TW_FUNCTION int tw_launch_resident(const tw_region *region, const long *size, tw_array *arrays)
{
  if (tw_why_alone(region))
    return tw_launch(region, size, arrays);
  for (const tw_array *scalar = arrays; scalar < arrays + region->arrays; scalar++)
    if (!scalar->rank && scalar->base && tw_is_away(scalar->base, (char *)scalar->base + scalar->bytes))
      tilewright_gather();
  tw_launch(region, size, arrays);
  for (int variable = 0; variable < tw_watched_count; variable++)
    if (tw_is_away(tw_watched[2 * variable], tw_watched[2 * variable + 1]))
      tilewright_gather();
  return 1;
}
