/* Every rank passes through the same executions in the same order, and waits only for what an
 * earlier execution or an earlier turn sends. So the earliest unfinished one can always finish. */
#include "phases.h"

#include <string.h>

/* Runs `part` of a block, with each array's layout set for that block. */
TW_FUNCTION void tw_work_on(const tw_team *team, const tw_phase *phase, const tw_stage *stages, const long *when,
                            const tw_range *part)
{
  const tw_template *on = &team->templates[phase->on];
  tw_array arrays[phase->slots + 1];
  /* A scalar is loaded whether or not the block uses it. */
  long double _Complex unused = 0;
  for (int slot = 0; slot < phase->slots; slot++) {
    const int a = phase->slot[slot];
    tw_array *array = &arrays[slot];
    if (a < 0) {
      *array = stages[-1 - a].boxes[tw_block_number(on, team->rank, stages[-1 - a].view->shared, part)];
      if (!array->rank && !tw_length(array->used[0]))
        array->base = &unused;
      continue;
    }
    *array = team->arrays[a];
    for (int d = 0; d < array->rank && team->homes[a].on == phase->on; d++) {
      const int axis = team->homes[a].axis[d] - 1;
      const long first = axis < 0 ? 0 : on->origin[axis] + on->cycle[axis] * part[axis].first;
      array->base = (char *)array->base + (tw_local(team, a, d, first) - first) * array->stride[d] * array->bytes;
    }
  }
  tw_switch_to(TW_COMPUTE);
  phase->work(team->size, arrays, when, part);
  tw_switch_to(TW_PACK);
}

/* Runs the inside of the block while its halo is on the way, and then the rest. Returns 0 if it has no inside. */
TW_FUNCTION int tw_work_inside_first(tw_team *team, const tw_phase *phase, const tw_stage *stages, const long *when)
{
  const tw_template *on = &team->templates[phase->on];
  tw_range rest[TW_MOST_DIMENSIONS], inside[TW_MOST_DIMENSIONS], face[TW_MOST_DIMENSIONS];
  tw_block(on, team->rank, 0, 0, rest);
  for (int axis = 0; axis < on->axes; axis++) {
    const long position = tw_position(on, axis, team->rank);
    inside[axis].first = rest[axis].first + (position > 0) * phase->margin[axis];
    inside[axis].last = rest[axis].last - (position + 1 < on->shape[axis]) * phase->margin[axis];
    if (!tw_length(inside[axis]))
      return 0;
  }
  tw_work_on(team, phase, stages, when, inside);
  tw_settle(team, NULL, NULL, 0);
  for (int axis = 0; axis < on->axes; axis++) {
    const tw_range sides[] = {{rest[axis].first, inside[axis].first - 1}, {inside[axis].last + 1, rest[axis].last}};
    memcpy(face, rest, sizeof face);
    for (int side = 0; side < 2; side++)
      if (tw_length(face[axis] = sides[side]))
        tw_work_on(team, phase, stages, when, face);
    rest[axis] = inside[axis];
  }
  return 1;
}

TW_FUNCTION int tw_goes_earlier(const tw_team *team, const tw_phase *phase, int peer)
{
  const tw_template *on = &team->templates[phase->on];
  for (int axis = 0; axis < on->axes; axis++) {
    const long ahead = phase->turn[axis] * (tw_position(on, axis, team->rank) - tw_position(on, axis, peer));
    if (ahead)
      return ahead > 0;
  }
  return 0;
}

TW_FUNCTION void tw_execute(tw_team *team, const tw_phase *phase, const long *when)
{
  tw_stage stages[phase->views + 1];
  stages[0] = (tw_stage){0};
  tw_range block[TW_MOST_DIMENSIONS];
  tw_switch_to(TW_PACK);
  for (int view = 0; view < phase->views; view++)
    stages[view] = tw_open_view(team, phase->on, &phase->view[view], when);
  for (int peer = 0; phase->turn[0] && peer < team->ranks; peer++)
    if (tw_goes_earlier(team, phase, peer))
      tw_expect(team, &phase->after, when, peer);

  if (!phase->overlaps || !team->post->arrivals || !tw_work_inside_first(team, phase, stages, when)) {
    tw_settle(team, phase, when, phase->lags);
    for (long number = 0; tw_block(&team->templates[phase->on], team->rank, 0, number, block); number++)
      tw_work_on(team, phase, stages, when, block);
  }

  for (int view = 0; view < phase->views; view++)
    tw_close_view(team, phase->on, &stages[view], when);
  for (int peer = 0; phase->after.count && peer < team->ranks; peer++) {
    tw_arrival *arrival = peer == team->rank || tw_goes_earlier(team, phase, peer) ? NULL : tw_expect(team, &phase->after, when, peer);
    for (int d = 0; arrival && d < phase->lags; d++) {
      arrival->phase = phase;
      arrival->due[d] = when[d] + phase->lag[d];
    }
  }
  if (phase->after.count)
    tw_push(team, &phase->after, when);
  tw_clear_outbox(team->post, TW_MOST_PARCELS);
}

/* Completes all that is on the way. */
TW_FUNCTION void tw_conclude(tw_team *team)
{
  tw_settle(team, NULL, NULL, 0);
  tw_clear_outbox(team->post, 0);
}
