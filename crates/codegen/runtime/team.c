/* Blocks and storage. Along a cyclic axis a rank's blocks lie one after another, as in ScaLAPACK. */
#include "team.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define TW_FAR (1L << 60)

/* Deals the prime factors of the ranks, largest first, to the shortest axis. Longest axis first. */
TW_FUNCTION void tw_choose_shape(long *shape, int axes, long ranks)
{
  long factors[64];
  int count = 0;
  for (long factor = 2; ranks > 1; factor++)
    for (; ranks % factor == 0; ranks /= factor)
      factors[count++] = factor;
  for (int axis = 0; axis < axes; axis++)
    shape[axis] = 1;
  while (count--) {
    long grown = shape[axes - 1] * factors[count];
    int axis = axes - 1;
    for (; axis > 0 && shape[axis - 1] < grown; axis--)
      shape[axis] = shape[axis - 1];
    shape[axis] = grown;
  }
}

TW_FUNCTION long tw_position(const tw_template *on, int axis, int rank) { return rank / on->stride[axis] % on->shape[axis]; }

TW_FUNCTION long tw_cell(const tw_template *on, int axis, long subscript)
{
  return on->cycle[axis] ? tw_floor_div(subscript - on->origin[axis], on->cycle[axis]) : subscript;
}

/* The rank's first cell of a cyclic axis from `cell` on. */
TW_FUNCTION long tw_next_cell(const tw_template *on, int axis, int rank, long cell)
{
  const long ahead = (tw_position(on, axis, rank) - cell) % on->shape[axis];
  return cell + ahead + (ahead < 0 ? on->shape[axis] : 0);
}

/* Blocks have ceil(N / P) cells. The outermost ones also take all cells beyond the span. */
TW_FUNCTION tw_range tw_block_along(const tw_template *on, int axis, int rank)
{
  const long length = tw_length(on->span[axis]), blocks = on->shape[axis], position = tw_position(on, axis, rank);
  const long start = length ? on->span[axis].first : 0, size = tw_max(1, (length + blocks - 1) / blocks);
  tw_range block = {start + position * size, start + (position + 1) * size - 1};
  if (position == 0)
    block.first = tw_min(block.first, on->reach[axis].first);
  if (position == blocks - 1)
    block.last = tw_max(block.last, on->reach[axis].last);
  return block;
}

/* The number of the rank's cells along a cyclic axis. */
TW_FUNCTION long tw_cell_count(const tw_template *on, int axis, int rank)
{
  const tw_range reach = on->reach[axis];
  return tw_length(reach) ? tw_floor_div(reach.last - tw_next_cell(on, axis, rank, reach.first), on->shape[axis]) + 1 : 0;
}

/* Finds the rank's block of this number, or returns 0. The axes in the mask `ignored` count as having one. */
TW_FUNCTION int tw_block(const tw_template *on, int rank, int ignored, long number, tw_range *block)
{
  for (int axis = on->axes - 1; axis >= 0; axis--) {
    if (!on->cycle[axis]) {
      block[axis] = tw_block_along(on, axis, rank);
    } else if (ignored >> axis & 1) {
      block[axis] = (tw_range){0, 0};
    } else {
      const long count = tw_cell_count(on, axis, rank);
      if (!count)
        return 0;
      block[axis].first = tw_next_cell(on, axis, rank, on->reach[axis].first) + number % count * on->shape[axis];
      block[axis].last = block[axis].first;
      number /= count;
    }
  }
  return number == 0;
}

/* The inverse of tw_block. */
TW_FUNCTION long tw_block_number(const tw_template *on, int rank, int ignored, const tw_range *block)
{
  long number = 0;
  for (int axis = 0; axis < on->axes; axis++)
    if (on->cycle[axis] && !(ignored >> axis & 1))
      number = number * tw_cell_count(on, axis, rank) + (block[axis].first - on->reach[axis].first) / on->shape[axis];
  return number;
}

/* The first neighbours within `range` that the owner has along a dimension. A negative owner has all. */
TW_FUNCTION tw_range tw_owned(const tw_team *team, int array, int d, int owner, tw_range range)
{
  const tw_template *on = &team->templates[team->homes[array].on];
  const int axis = team->homes[array].axis[d] - 1;
  if (owner < 0 || axis < 0 || !tw_length(range))
    return owner > 0 && team->homes[array].on == 0 ? TW_NO_RANGE : range;
  tw_range own = tw_block_along(on, axis, owner);
  if (on->cycle[axis]) {
    own.first = on->origin[axis] + on->cycle[axis] * tw_next_cell(on, axis, owner, tw_cell(on, axis, range.first));
    own.last = own.first + on->cycle[axis] - 1;
  }
  return (tw_range){tw_max(own.first, range.first), tw_min(own.last, range.last)};
}

#define TW_EACH_OWNED(part, team, array, d, owner, range)                                                              \
  for (tw_range part = tw_owned(team, array, d, owner, range); tw_length(part);                                        \
       part = tw_owned(team, array, d, owner, (tw_range){part.last + 1, (range).last}))

/* The number of elements in the box that the owner has. A scalar's box has one range all the same. */
TW_FUNCTION long tw_count_owned(const tw_team *team, int array, int owner, const tw_range *box)
{
  long count = 1;
  for (int d = 0; count && d < tw_max(1, team->arrays[array].rank); d++) {
    long along = 0;
    TW_EACH_OWNED(part, team, array, d, owner, box[d])
      along += tw_length(part);
    count *= along;
  }
  return count;
}

/* Is given the subscripts of the first of some neighbours along the last dimension. */
typedef void tw_visitor(void *state, const long *subscripts, long length);

TW_FUNCTION void tw_walk_from(const tw_team *team, int array, int owner, const tw_range *box, int d, long *subscripts,
                              tw_visitor *visit, void *state)
{
  TW_EACH_OWNED(part, team, array, d, owner, box[d]) {
    subscripts[d] = part.first;
    if (d + 1 >= team->arrays[array].rank)
      visit(state, subscripts, tw_length(part));
    else
      for (; subscripts[d] <= part.last; subscripts[d]++)
        tw_walk_from(team, array, owner, box, d + 1, subscripts, visit, state);
  }
}

/* Visits the owner's elements in the box, in row-major order. */
TW_FUNCTION void tw_walk(const tw_team *team, int array, int owner, const tw_range *box, tw_visitor *visit, void *state)
{
  long subscripts[TW_MOST_DIMENSIONS];
  if (tw_count_owned(team, array, owner, box))
    tw_walk_from(team, array, owner, box, 0, subscripts, visit, state);
}

/* The subscript under which this rank stores an element. */
TW_FUNCTION long tw_local(const tw_team *team, int array, int d, long subscript)
{
  const tw_home *home = &team->homes[array];
  const tw_template *on = &team->templates[home->on];
  const int axis = home->axis[d] - 1;
  if (!home->compact || axis < 0 || !on->cycle[axis])
    return subscript;
  const long cell = tw_cell(on, axis, subscript);
  return subscript - on->origin[axis] - (cell - tw_floor_div(cell, on->shape[axis])) * on->cycle[axis];
}

TW_FUNCTION char *tw_locate(const tw_team *team, int array, const long *subscripts)
{
  long local[TW_MOST_DIMENSIONS];
  for (int d = 0; d < team->arrays[array].rank; d++)
    local[d] = tw_local(team, array, d, subscripts[d]);
  return tw_address(&team->arrays[array], local);
}

/* The bytes between neighbours along the last dimension. */
TW_FUNCTION long tw_step(const tw_array *array) { return array->bytes * (array->rank ? array->stride[array->rank - 1] : 1); }

TW_FUNCTION void tw_copy(char *to, long to_step, const char *from, long from_step, long length, long bytes)
{
  if (to_step == bytes && from_step == bytes)
    memcpy(to, from, length * bytes);
  else
    for (long next = 0; next < length; next++)
      memcpy(to + next * to_step, from + next * from_step, bytes);
}

/* Lays the box out in row-major order in the memory. */
TW_FUNCTION void tw_lay_out(tw_array *array, const tw_range *box, void *memory)
{
  long elements = 1, origin = 0;
  for (int d = array->rank - 1; d >= 0; elements *= tw_length(box[d--])) {
    array->stride[d] = elements;
    origin += tw_length(box[d]) ? box[d].first * elements : 0;
  }
  array->base = (char *)memory - origin * array->bytes;
}

TW_FUNCTION tw_team tw_form_team(const void *communicator, const long *size, tw_array *arrays, const tw_home *homes,
                                 int count, const tw_template *templates, int template_count)
{
  tw_team team = {.size = size, .arrays = arrays, .count = count, .post = tw_checked(calloc(1, sizeof *team.post))};
  team.post->all = communicator ? *(const MPI_Comm *)communicator : MPI_COMM_WORLD;
  TW_MPI(MPI_Comm_rank(team.post->all, &team.rank));
  TW_MPI(MPI_Comm_size(team.post->all, &team.ranks));
  team.homes = memcpy(tw_memory(count * sizeof *homes), homes, count * sizeof *homes);
  team.templates = memcpy(tw_memory(template_count * sizeof *templates), templates, template_count * sizeof *templates);
  for (tw_template *on = team.templates; on < team.templates + template_count; on++) {
    if (!on->shape[0])
      tw_choose_shape(on->shape, on->axes, team.ranks);
    for (long step = 0, stride = 1; step < on->axes; step++) {
      const long axis = on->column_major ? step : on->axes - 1 - step;
      on->stride[axis] = stride;
      stride *= on->shape[axis];
    }
  }
  for (int a = 0; a < count; a++) {
    tw_template *on = &team.templates[homes[a].on];
    if (!arrays[a].rank)
      arrays[a].used[0] = (tw_range){0, 0};
    for (int d = 0; d < arrays[a].rank; d++) {
      const int axis = homes[a].axis[d] - 1;
      team.homes[a].held[d] = TW_NO_RANGE;
      if (axis >= 0 && !tw_is_unused(&arrays[a]))
        tw_reach(&on->reach[axis], tw_cell(on, axis, arrays[a].used[d].first), tw_cell(on, axis, arrays[a].used[d].last));
    }
  }
  return team;
}

TW_FUNCTION void tw_find_windows(tw_team *team, const tw_window *windows, int count)
{
  tw_range block[TW_MOST_DIMENSIONS];
  for (const tw_window *window = windows; window < windows + count; window++)
    for (long number = 0; tw_block(&team->templates[window->on], team->rank, 0, number, block); number++)
      window->widen(team->size, block, team->homes);
}

/* The owner whose elements this rank starts with: itself, or for a copy -1. */
TW_FUNCTION int tw_holder(const tw_team *team, int array)
{
  return team->homes[array].replicated || !team->arrays[array].rank ? -1 : team->rank;
}

/* Adds the rank's own elements to the window. */
TW_FUNCTION void tw_find_held(tw_team *team, int a)
{
  const tw_array *array = &team->arrays[a];
  tw_home *home = &team->homes[a];
  const int owns_any = tw_count_owned(team, a, tw_holder(team, a), array->used) > 0;
  home->compact = !home->windowed && !array->pointers;
  for (int d = 0; d < array->rank; d++) {
    tw_range *held = &home->held[d];
    *held = (tw_range){tw_max(held->first, array->used[d].first), tw_min(held->last, array->used[d].last)};
    if (!tw_length(*held))
      *held = TW_NO_RANGE;
    if (owns_any)
      TW_EACH_OWNED(part, team, a, d, tw_holder(team, a), array->used[d])
        tw_reach(held, tw_local(team, a, d, part.first), tw_local(team, a, d, part.last));
  }
}

/* Gives this rank storage for the array. Returns 0 if there is none. */
TW_FUNCTION int tw_hold(tw_team *team, int a)
{
  tw_array *array = &team->arrays[a], local = *array;
  memcpy(local.used, team->homes[a].held, sizeof local.used);
  if (!tw_allocate(&local))
    return 0;
  memcpy(local.used, array->used, sizeof local.used);
  *array = local;
#ifdef MADV_HUGEPAGE
  /* Touching fresh pages would otherwise take longer than receiving their contents. */
  const unsigned long huge = 2 << 20, start = ((unsigned long)array->owned + huge - 1) & -huge;
  unsigned long end = array->bytes;
  for (int d = 0; d < array->rank; d++)
    end *= tw_length(team->homes[a].held[d]);
  end = ((unsigned long)array->owned + end) & -huge;
  if (array->owned && start < end)
    madvise((void *)start, end - start, MADV_HUGEPAGE);
#endif
  return 1;
}

/* All ranks call it, and all learn the lowest rank on which `holds` does not, or else -1. */
TW_FUNCTION int tw_first_failure(const tw_team *team, int holds)
{
  int rank = holds ? team->ranks : team->rank;
  TW_MPI(MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_MIN, team->post->all));
  return rank < team->ranks ? rank : -1;
}

/* All ranks call it. Arrays that have a base are whole on this rank already. */
TW_FUNCTION void tw_need_storage(tw_team *team)
{
  int holds = 1;
  for (int a = 0; a < team->count && holds; a++)
    if (!team->arrays[a].base) {
      tw_find_held(team, a);
      holds = tw_hold(team, a);
    }
  const int failure = tw_first_failure(team, holds);
  if (failure < 0)
    return;
  if (team->rank == 0)
    fprintf(stderr, "tilewright: rank %d has no memory for its part of the arrays\n", failure);
  tw_finish();
  exit(1);
}

TW_FUNCTION void tw_need_ranks(const tw_team *team, long ranks)
{
  if (ranks == team->ranks)
    return;
  if (team->rank == 0)
    fprintf(stderr, "tilewright: this program was compiled for %ld ranks and started on %d\n", ranks, team->ranks);
  tw_finish();
  exit(1);
}

TW_FUNCTION void tw_dissolve(tw_team *team)
{
  tw_clear_outbox(team->post, 0);
  for (tw_group *group; (group = team->post->groups); free(group)) {
    team->post->groups = group->next;
    TW_MPI(MPI_Comm_free(&group->ranks));
  }
  for (int next = 0; next < TW_SPARES; next++) {
    free(tw_spares[next].memory);
    tw_spares[next].memory = NULL;
  }
  free(team->post->outbox);
  free(team->post);
  free(team->homes);
  free(team->templates);
  tw_switch_to(TW_ELSEWHERE);
}
