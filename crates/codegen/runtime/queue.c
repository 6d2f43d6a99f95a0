/* A queued execution reads its views and the elements of one block at a time, and writes only the latter. So any order
 * is right in which each block sees the executions one after another. A block's turn comes
 *
 *   - when a view wants its elements. In LU that is the next panel, which thus goes first,
 *   - while the rank would otherwise wait for a view, or
 *   - when its execution is the oldest of a full queue.
 *
 * A rank waits only for fetches that it has started. All ranks start them in one order, so they cannot deadlock. */
#include "queue.h"

#include <stdlib.h>
#include <string.h>

typedef struct tw_queued {
  tw_execution now;
  long iteration[TW_MOST_DIMENSIONS];
  int view_count, has_its_views;
  tw_blocks blocks;
  char *is_done; /* for each of them */
  long next;     /* all blocks before this one are done */
  struct tw_queued *newer;
} tw_queued;

struct tw_queue {
  tw_queued *oldest;
  int count;
};

/* Some blocks of a queued execution, by their numbers. */
typedef struct {
  const tw_queued *queued;
  long *numbers, count;
} tw_block_list;

TW_FUNCTION void tw_run_listed_block(const void *state, long from_last)
{
  const tw_block_list *list = (const tw_block_list *)state;
  const tw_execution *now = &list->queued->now;
  tw_range block[TW_MOST_DIMENSIONS];
  tw_find_block(tw_grid(now), now->context->rank, &list->queued->blocks, list->numbers[list->count - 1 - from_last], block);
  tw_compute_cells(now, block);
}

TW_FUNCTION void tw_add_to_list(tw_block_list *list, tw_queued *queued, long number)
{
  if (!queued->is_done[number])
    list->numbers[list->count++] = number;
  queued->is_done[number] = 1;
}

TW_FUNCTION int tw_have_views_arrived(const tw_queued *queued)
{
  for (int view = 0; view < queued->view_count; view++)
    if (!tw_is_complete(&queued->now.boxes[view]->receives))
      return 0;
  return 1;
}

/* Whether a view is still on its way to or from this rank. MPI moves it on only while it is being asked. */
TW_FUNCTION int tw_has_traffic(const struct tw_queue *queue)
{
  for (const tw_queued *queued = queue->oldest; queued; queued = queued->newer) {
    if (!tw_have_views_arrived(queued))
      return 1;
    for (int view = 0; view < queued->view_count; view++)
      if (!tw_is_complete(&queued->now.boxes[view]->fetched.pending))
        return 1;
  }
  return 0;
}

TW_FUNCTION void tw_await_views(tw_queued *queued);

/* Runs the next blocks of an execution before which all others are done: a few if there is traffic, or else all. */
TW_FUNCTION void tw_run_next_blocks(tw_queued *queued)
{
  tw_await_views(queued);
  const long most = tw_has_traffic(queued->now.context->queue) ? 2 * tw_most_threads() : queued->blocks.total;
  tw_block_list list = {queued, (long *)tw_memory(most * sizeof *list.numbers), 0};
  while (list.count < most && queued->next < queued->blocks.total)
    tw_add_to_list(&list, queued, queued->next++);
  tw_run_on_blocks(&queued->now, list.count, tw_run_listed_block, &list);
  free(list.numbers);
}

/* Runs older executions for as long as the views are on their way, and then waits for them. */
TW_FUNCTION void tw_await_views(tw_queued *queued)
{
  if (queued->has_its_views)
    return;
  for (tw_queued *older = queued->now.context->queue->oldest; older != queued; older = older->newer)
    while (older->next < older->blocks.total && !tw_have_views_arrived(queued))
      tw_run_next_blocks(older);
  for (int view = 0; view < queued->view_count; view++)
    tw_finish_fetch(queued->now.context, queued->now.boxes[view]);
  queued->has_its_views = 1;
}

/* Runs the execution's blocks that have one of these cells along each cyclic axis. */
TW_FUNCTION void tw_run_blocks_among(tw_queued *queued, const tw_range *cells)
{
  const tw_template *grid = tw_grid(&queued->now);
  const int me = queued->now.context->rank;
  const tw_blocks *busy = &queued->blocks;
  if (queued->next == busy->total)
    return;
  tw_range both[TW_MOST_DIMENSIONS], block[TW_MOST_DIMENSIONS];
  for (int axis = 0; axis < grid->axes; axis++) {
    const long last = busy->first[axis] + (busy->count[axis] - 1) * grid->shape[axis];
    both[axis] = (tw_range){tw_max(cells[axis].first, busy->first[axis]), tw_min(cells[axis].last, last)};
  }
  const tw_blocks wanted = tw_blocks_among(grid, me, both);
  if (!wanted.total)
    return;
  tw_await_views(queued);
  tw_block_list list = {queued, (long *)tw_memory(wanted.total * sizeof *list.numbers), 0};
  for (long next = 0; next < wanted.total; next++) {
    tw_find_block(grid, me, &wanted, next, block);
    long number = 0;
    for (int axis = 0; axis < grid->axes; axis++)
      if (grid->cycle[axis])
        number = number * busy->count[axis] + (block[axis].first - busy->first[axis]) / grid->shape[axis];
    tw_add_to_list(&list, queued, number);
  }
  tw_run_on_blocks(&queued->now, list.count, tw_run_listed_block, &list);
  free(list.numbers);
}

TW_FUNCTION void tw_run_blocks_that_own(const tw_context *context, int array, const tw_range *box)
{
  const tw_template *grid = tw_template_of(context, array);
  if (!context->arrays[array].written)
    return;
  tw_range cells[TW_MOST_DIMENSIONS];
  memcpy(cells, grid->reach, sizeof cells);
  for (int d = 0; d < context->arrays[array].rank; d++) {
    const int axis = tw_axis_of(&context->homes[array], d);
    if (axis >= 0)
      cells[axis] = (tw_range){tw_cell(grid, axis, box[d].first), tw_cell(grid, axis, box[d].last)};
  }
  for (tw_queued *queued = context->queue->oldest; queued; queued = queued->newer)
    if (tw_grid(&queued->now) == grid)
      tw_run_blocks_among(queued, cells);
}

/* Finishes the oldest executions, until no more than `kept` are left. */
TW_FUNCTION void tw_shorten_queue(struct tw_queue *queue, int kept)
{
  for (; queue->count > kept; queue->count--) {
    tw_queued *oldest = queue->oldest;
    tw_await_views(oldest);
    while (oldest->next < oldest->blocks.total)
      tw_run_next_blocks(oldest);
    for (int view = 0; view < oldest->view_count; view++) {
      /* An owner that went on while its panel is still on the way would need room for a third one. */
      tw_wait(&oldest->now.boxes[view]->fetched.pending);
      tw_release_view(&oldest->now, view);
    }
    queue->oldest = oldest->newer;
    free(oldest->now.boxes);
    free(oldest->is_done);
    free(oldest);
  }
}

TW_FUNCTION void tw_queue_blocks(const tw_execution *now, int depth, int view_count, int kept)
{
  tw_context *context = now->context;
  if (!context->queue) {
    context->queue = (struct tw_queue *)tw_checked(calloc(1, sizeof *context->queue));
    context->bring_up_to_date = tw_run_blocks_that_own;
  }
  tw_queued *queued = (tw_queued *)tw_memory(sizeof *queued);
  *queued = (tw_queued){.view_count = view_count, .blocks = tw_busy_blocks(now)};
  queued->now = tw_kept_execution(now, depth, view_count, queued->iteration);
  queued->is_done = (char *)tw_checked(calloc(queued->blocks.total + 1, 1));

  tw_queued **end = &context->queue->oldest;
  while (*end)
    end = &(*end)->newer;
  *end = queued;
  context->queue->count++;
  tw_shorten_queue(context->queue, kept);
}

TW_FUNCTION void tw_compute_queued_blocks(tw_context *context)
{
  if (!context->queue)
    return;
  tw_switch_to(TW_PACK);
  tw_shorten_queue(context->queue, 0);
  free(context->queue);
  context->queue = NULL;
  context->bring_up_to_date = NULL;
}
