/* An execution in a batch reads its views, which are copies, and the elements of one cell at a time, and writes only the
 * latter. So any order is right in which each strip of cells sees the executions one after another. A strip's turn
 * comes when a view wants its elements, as the next pivot row does, or when the batch is full.
 *
 * A rank waits only for fetches that it has started. All ranks start them in one order, so they cannot deadlock. */
#include "batch.h"

#include <stdlib.h>
#include <string.h>

/* The bytes of a strip. It should stay in the first-level cache while the views pass by. */
#ifndef TW_BATCH_STRIP_BYTES
#define TW_BATCH_STRIP_BYTES (28L << 10)
#endif

/* A batch is full sooner if its views have this many bytes. */
enum { TW_MOST_BATCH_BYTES = 8 << 20 };
/* While views are on their way, each thread computes so many strips before MPI gets its turn. */
enum { TW_STRIPS_BETWEEN_TESTS = 32 };
/* Several tasks for each thread even out their times. */
enum { TW_TASKS_FOR_THREAD = 8 };

typedef struct {
  tw_execution now;
  long iteration[TW_MOST_DIMENSIONS];
  int view_count;
  tw_range busy;      /* the cells that have work */
  tw_array *operands; /* null until the views have arrived */
} tw_batched;

struct tw_batch {
  int template_id, count;
  long view_bytes;
  tw_range block;
  long side;         /* the cells of a strip */
  long row_elements; /* of one cell */
  int *done;         /* for each strip, the number of executions that it has seen */
  tw_batched executions[];
};

/* The elements of one cell that follow each other in memory. */
TW_FUNCTION long tw_row_elements(const tw_context *context, int a)
{
  const tw_array *array = &context->arrays[a];
  long elements = 1;
  for (int d = array->rank - 1; d >= 0 && tw_axis_of(&context->homes[a], d) < 0; d--)
    elements *= tw_length(array->used[d]);
  return elements;
}

TW_FUNCTION void tw_choose_strips(struct tw_batch *batch, const tw_context *context)
{
  long row_bytes = 1;
  for (int a = 0; a < context->count; a++) {
    if (!context->arrays[a].written || context->homes[a].template_id != batch->template_id)
      continue;
    batch->row_elements = tw_max(batch->row_elements, tw_row_elements(context, a));
    row_bytes = tw_max(row_bytes, tw_row_elements(context, a) * context->arrays[a].bytes);
  }
  const long threads = tw_most_threads();
  const long for_each_thread = (tw_length(batch->block) + threads - 1) / threads;
  batch->side = tw_max(1, tw_min(TW_BATCH_STRIP_BYTES / row_bytes, for_each_thread));
}

/* The strips that have one of these cells. */
TW_FUNCTION tw_range tw_strips_among(const struct tw_batch *batch, tw_range cells)
{
  const tw_range own = {tw_max(cells.first, batch->block.first), tw_min(cells.last, batch->block.last)};
  if (!tw_length(own))
    return (tw_range){0, -1};
  return (tw_range){(own.first - batch->block.first) / batch->side, (own.last - batch->block.first) / batch->side};
}

TW_FUNCTION void tw_await_batch_views(struct tw_batch *batch)
{
  for (tw_batched *next = batch->executions; next < batch->executions + batch->count; next++) {
    if (next->operands)
      continue;
    for (int view = 0; view < next->view_count; view++)
      tw_finish_fetch(next->now.context, next->now.boxes[view]);
    next->operands = (tw_array *)tw_memory(next->now.phase->operand_count * sizeof *next->operands);
    tw_find_operands(&next->now, &batch->block, next->operands);
  }
}

/* Whether a view is still on its way from this rank. MPI moves it on only while it is being asked. */
TW_FUNCTION int tw_is_batch_sending(const struct tw_batch *batch)
{
  for (const tw_batched *next = batch->executions; next < batch->executions + batch->count; next++)
    for (int view = 0; view < next->view_count; view++)
      if (!tw_is_complete(&next->now.boxes[view]->fetched.pending))
        return 1;
  return 0;
}

/* Takes a strip through the executions that it has not seen yet. */
TW_FUNCTION void tw_run_strip(const struct tw_batch *batch, long strip)
{
  const long first = batch->block.first + strip * batch->side;
  const tw_range cells = {first, tw_min(first + batch->side - 1, batch->block.last)};
  for (const tw_batched *next = batch->executions + batch->done[strip]; next < batch->executions + batch->count; next++)
    if (cells.first <= next->busy.last && next->busy.first <= cells.last)
      next->now.phase->work(next->now.context->size, next->operands, next->iteration, &cells);
  batch->done[strip] = batch->count;
}

/* Some strips of a batch, dealt to tasks. Threads that worked on neighbouring strips would take lines from each other. */
typedef struct {
  const struct tw_batch *batch;
  tw_range strips;
  long count;
} tw_strip_tasks;

TW_FUNCTION void tw_run_strip_task(const void *state, long number)
{
  const tw_strip_tasks *tasks = (const tw_strip_tasks *)state;
  const long length = tw_length(tasks->strips);
  for (long next = length * number / tasks->count; next < length * (number + 1) / tasks->count; next++)
    tw_run_strip(tasks->batch, tasks->strips.first + next);
}

TW_FUNCTION void tw_run_strips(struct tw_batch *batch, tw_range strips)
{
  if (!tw_length(strips))
    return;
  tw_await_batch_views(batch);
  const double instances = (double)tw_length(strips) * batch->side * batch->row_elements * batch->count;
  const tw_strip_tasks tasks = {batch, strips, tw_min(tw_length(strips), TW_TASKS_FOR_THREAD * tw_most_threads())};
  const int before = tw_switch_to(TW_COMPUTE);
  tw_share_out(tasks.count, instances, tw_run_strip_task, &tasks);
  tw_switch_to(before);
}

TW_FUNCTION void tw_run_strips_that_own(const tw_context *context, int array, const tw_range *box)
{
  struct tw_batch *batch = context->batch;
  if (!context->arrays[array].written || context->homes[array].template_id != batch->template_id)
    return;
  tw_range cells = batch->block;
  for (int d = 0; d < context->arrays[array].rank; d++)
    if (tw_axis_of(&context->homes[array], d) >= 0)
      cells = box[d];
  tw_run_strips(batch, tw_strips_among(batch, cells));
}

TW_FUNCTION void tw_start_batch(const tw_execution *now, int most)
{
  tw_context *context = now->context;
  struct tw_batch *batch = (struct tw_batch *)tw_memory(sizeof *batch + most * sizeof *batch->executions);
  *batch = (struct tw_batch){.template_id = now->phase->template_id};
  batch->block = tw_block_along(tw_grid(now), 0, context->rank);
  tw_choose_strips(batch, context);
  batch->done = (int *)tw_checked(calloc(tw_length(batch->block) / batch->side + 1, sizeof *batch->done));
  context->batch = batch;
  context->bring_up_to_date = tw_run_strips_that_own;
}

TW_FUNCTION void tw_compute_batch(tw_context *context)
{
  struct tw_batch *batch = context->batch;
  if (!batch)
    return;
  tw_switch_to(TW_PACK);
  tw_await_batch_views(batch);
  tw_range left = tw_strips_among(batch, batch->block);
  const long few = TW_STRIPS_BETWEEN_TESTS * tw_most_threads();
  for (; tw_length(left) > few && tw_is_batch_sending(batch); left.first += few)
    tw_run_strips(batch, (tw_range){left.first, left.first + few - 1});
  tw_run_strips(batch, left);

  for (tw_batched *next = batch->executions; next < batch->executions + batch->count; next++) {
    for (int view = 0; view < next->view_count; view++)
      tw_release_view(&next->now, view);
    free(next->now.boxes);
    free(next->operands);
  }
  free(batch->done);
  free(batch);
  context->batch = NULL;
  context->bring_up_to_date = NULL;
}

TW_FUNCTION void tw_add_to_batch(const tw_execution *now, int depth, int view_count, int most)
{
  tw_context *context = now->context;
  if (context->batch && context->batch->template_id != now->phase->template_id)
    tw_compute_batch(context);
  if (!context->batch)
    tw_start_batch(now, most);
  struct tw_batch *batch = context->batch;
  tw_batched *added = &batch->executions[batch->count++];
  *added = (tw_batched){.view_count = view_count, .busy = TW_NO_RANGE};
  added->now = tw_kept_execution(now, depth, view_count, added->iteration);
  now->phase->find_busy(context->size, now->iteration, &added->busy);
  for (int view = 0; view < view_count; view++)
    batch->view_bytes += now->boxes[view]->fetched.bytes;
  if (batch->count == most || batch->view_bytes >= TW_MOST_BATCH_BYTES)
    tw_compute_batch(context);
}
