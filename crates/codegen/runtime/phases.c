/* Sending, receiving and waiting in a phase.
 *
 * The ranks cannot deadlock. Every rank passes through the same executions in the same order, and waits only for what
 * an earlier execution sends, or a rank upstream in the same one. So the earliest unfinished one can always finish. */
#include "phases.h"

#include <string.h>

TW_FUNCTION tw_execution tw_start_phase(tw_context *context, const tw_phase *phase, const long *iteration,
                                        tw_boxes **boxes)
{
  tw_switch_to(TW_PACK);
  return (tw_execution){.context = context, .phase = phase, .iteration = iteration, .boxes = boxes};
}

/* A copy that outlives the phase's function, with its counters in `iteration`. The caller frees its `boxes`. */
TW_FUNCTION tw_execution tw_kept_execution(const tw_execution *now, int depth, int view_count, long *iteration)
{
  tw_execution kept = *now;
  kept.iteration = (const long *)memcpy(iteration, now->iteration, depth * sizeof *iteration);
  kept.boxes = (tw_boxes **)tw_memory(view_count * sizeof *kept.boxes);
  for (int view = 0; view < view_count; view++)
    kept.boxes[view] = now->boxes[view];
  return kept;
}

/* A loop over the other ranks with which this one may share values in place. */
#define TW_EACH_NEIGHBOUR(peer, context)                                                                               \
  for (int tw_next = 0, peer; tw_next < (context)->neighbour_count && (peer = (context)->neighbours[tw_next], 1); tw_next++)

/* Sends what this execution wrote to all ranks that read it in place. */
TW_FUNCTION void tw_send_to_readers(const tw_execution *now, const tw_exchange *exchange)
{
  TW_EACH_NEIGHBOUR(peer, now->context)
    tw_start_send(now->context, exchange, now->iteration, peer);
}

TW_FUNCTION void tw_receive_from_all(const tw_execution *now, const tw_exchange *exchange)
{
  TW_EACH_NEIGHBOUR(peer, now->context)
    tw_start_receive(now->context, exchange, now->iteration, peer);
}

/* Whether the peer comes before this rank in a pipeline that runs up (1) or down (-1) each axis. */
TW_FUNCTION int tw_is_upstream(const tw_execution *now, const long *directions, int peer)
{
  const tw_template *grid = tw_grid(now);
  for (int axis = 0; axis < grid->axes; axis++) {
    const long ahead = directions[axis] * (tw_position(grid, axis, now->context->rank) - tw_position(grid, axis, peer));
    if (ahead)
      return ahead > 0;
  }
  return 0;
}

TW_FUNCTION void tw_receive_from_upstream(const tw_execution *now, const tw_exchange *exchange, const long *directions)
{
  TW_EACH_NEIGHBOUR(peer, now->context)
    if (tw_is_upstream(now, directions, peer))
      tw_start_receive(now->context, exchange, now->iteration, peer);
}

/* These values are due when the first `depth` loops around the phase have advanced by `lag`. */
TW_FUNCTION void tw_receive_from_downstream(const tw_execution *now, const tw_exchange *exchange,
                                            const long *directions, int depth, const long *lag)
{
  TW_EACH_NEIGHBOUR(peer, now->context) {
    if (tw_is_upstream(now, directions, peer))
      continue;
    tw_incoming *incoming = tw_start_receive(now->context, exchange, now->iteration, peer);
    if (!incoming)
      continue;
    incoming->phase = now->phase;
    for (int d = 0; d < depth; d++)
      incoming->due[d] = now->iteration[d] + lag[d];
  }
}

TW_FUNCTION int tw_is_due(const tw_execution *now, const tw_incoming *incoming, int depth)
{
  if (incoming->phase != now->phase)
    return 1;
  for (int d = 0; d < depth; d++)
    if (now->iteration[d] != incoming->due[d])
      return now->iteration[d] > incoming->due[d];
  return 1;
}

/* Waiting for the others too would drain the pipeline at every step. */
TW_FUNCTION void tw_wait_for_due_receives(const tw_execution *now, int depth)
{
  tw_incoming **link = &now->context->transport->receives;
  while (*link) {
    if (tw_is_due(now, *link, depth))
      tw_finish_receive(now->context, link);
    else
      link = &(*link)->next;
  }
}

/* Keeps a rank from running too far ahead of its receivers. */
TW_FUNCTION void tw_wait_for_old_sends(tw_context *context)
{
  tw_shorten_send_queue(context->transport, TW_MOST_QUEUED_SENDS);
}
