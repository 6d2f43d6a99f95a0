/* Computing, sending, receiving and waiting in a phase.
 *
 * The ranks cannot deadlock. Every rank passes through the same executions in the same order, and waits only for what
 * an earlier execution sends, or a rank upstream in the same one. So the earliest unfinished one can always finish. */
#include "phases.h"

TW_FUNCTION tw_execution tw_start_phase(tw_context *context, const tw_phase *phase, const long *iteration,
                                        tw_boxes **boxes)
{
  tw_switch_to(TW_PACK);
  return (tw_execution){.context = context, .phase = phase, .iteration = iteration, .boxes = boxes};
}

/* The array's layout, shifted so that the global subscripts of a cyclic block lead to where the rank stores it. */
TW_FUNCTION tw_array tw_layout_for_block(const tw_execution *now, int a, const tw_range *block)
{
  const tw_context *context = now->context;
  const tw_template *grid = tw_grid(now);
  tw_array array = context->arrays[a];
  if (context->homes[a].template_id != now->phase->template_id)
    return array;
  for (int d = 0; d < array.rank; d++) {
    const int axis = tw_axis_of(&context->homes[a], d);
    if (axis < 0)
      continue;
    const long first = grid->origin[axis] + grid->cycle[axis] * block[axis].first;
    array.base = (char *)array.base + (tw_local(context, a, d, first) - first) * array.stride[d] * array.bytes;
  }
  return array;
}

/* Fills in the arrays that the phase's statements get for the cells of one block. */
TW_FUNCTION void tw_find_operands(const tw_execution *now, const tw_range *cells, tw_array *arrays)
{
  /* A scalar is loaded whether or not the block uses it. */
  static long double _Complex unused;
  for (int slot = 0; slot < now->phase->operand_count; slot++) {
    const tw_operand operand = now->phase->operands[slot];
    if (operand.kind == TW_IN_PLACE) {
      arrays[slot] = tw_layout_for_block(now, operand.number, cells);
      continue;
    }
    const tw_boxes *boxes = now->boxes[operand.number];
    arrays[slot] = boxes->box[tw_block_number(tw_grid(now), now->context->rank, boxes->view->shared, cells)];
    if (!arrays[slot].rank && !tw_length(arrays[slot].used[0]))
      arrays[slot].base = &unused;
  }
}

/* Runs the phase's statements for some cells, which lie in one block. */
TW_FUNCTION void tw_compute_cells(const tw_execution *now, const tw_range *cells)
{
  tw_array arrays[now->phase->operand_count + 1];
  tw_find_operands(now, cells, arrays);
  now->phase->work(now->context->size, arrays, now->iteration, cells);
}

/* Tasks count down from the last block, since in a triangle that one has the most work. */
TW_FUNCTION void tw_compute_block(const void *execution, long from_last)
{
  const tw_execution *now = execution;
  const int me = now->context->rank;
  tw_range block[TW_MOST_DIMENSIONS];
  tw_block(tw_grid(now), me, 0, tw_block_count(tw_grid(now), me, 0) - 1 - from_last, block);
  tw_compute_cells(now, block);
}

TW_FUNCTION void tw_compute_blocks(const tw_execution *now)
{
  const long count = tw_block_count(tw_grid(now), now->context->rank, 0);
  tw_switch_to(TW_COMPUTE);
  /* With fewer blocks than threads, the threads do better inside each block. */
  if (now->phase->has_threads_over_blocks && count >= tw_most_threads())
    tw_share_out(count, tw_count_elements(now->context, now->phase->template_id), tw_compute_block, now);
  else
    for (long number = 0; number < count; number++)
      tw_compute_block(now, count - 1 - number);
  tw_switch_to(TW_PACK);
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
