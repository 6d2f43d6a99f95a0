/* Which of a rank's blocks have work in an execution, and how the phase's statements are run on them.
 *
 * In a late step of LU on a cyclic layout most blocks are finished, and are not visited at all. */
#include "phases.h"

#include <string.h>

/* A cyclic block with fewer subscripts than this is so little work that a whole row of them is one task. */
enum { TW_SMALLEST_BLOCK_ALONE = 16 };

/* Some of a rank's blocks. Along a cyclic axis they are `count` of its cells, from `first` on. */
typedef struct {
  long first[TW_MOST_DIMENSIONS], count[TW_MOST_DIMENSIONS];
  long total;
} tw_blocks;

/* The rank's blocks that have one of these cells along each cyclic axis. */
TW_FUNCTION tw_blocks tw_blocks_among(const tw_template *grid, int rank, const tw_range *cells)
{
  tw_blocks blocks = {.total = 1};
  for (int axis = 0; axis < grid->axes; axis++) {
    const tw_range range = {tw_max(cells[axis].first, grid->reach[axis].first), tw_min(cells[axis].last, grid->reach[axis].last)};
    blocks.count[axis] = !grid->cycle[axis];
    if (grid->cycle[axis] && tw_length(range)) {
      blocks.first[axis] = tw_next_cell(grid, axis, rank, range.first);
      blocks.count[axis] = tw_floor_div(range.last - blocks.first[axis], grid->shape[axis]) + 1;
    }
    blocks.total *= blocks.count[axis];
  }
  return blocks;
}

TW_FUNCTION void tw_find_block(const tw_template *grid, int rank, const tw_blocks *blocks, long number, tw_range *block)
{
  for (int axis = grid->axes - 1; axis >= 0; axis--) {
    const long cell = blocks->first[axis] + number % blocks->count[axis] * grid->shape[axis];
    block[axis] = grid->cycle[axis] ? (tw_range){cell, cell} : tw_block_along(grid, axis, rank);
    number /= blocks->count[axis];
  }
}

TW_FUNCTION tw_blocks tw_busy_blocks(const tw_execution *now)
{
  const tw_template *grid = tw_grid(now);
  tw_range cells[TW_MOST_DIMENSIONS];
  for (int axis = 0; axis < grid->axes; axis++)
    cells[axis] = now->phase->find_busy ? TW_NO_RANGE : grid->reach[axis];
  if (now->phase->find_busy)
    now->phase->find_busy(now->context->size, now->iteration, cells);
  return tw_blocks_among(grid, now->context->rank, cells);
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

/* A scalar's box has one range all the same. */
TW_FUNCTION int tw_is_empty_box(const tw_array *box) { return !tw_length(box->used[0]); }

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
    if (!arrays[slot].rank && tw_is_empty_box(&arrays[slot]))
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

/* Runs `length` blocks along the last axis, which is cyclic, from `block` on. From one to the next, an array's base
 * moves by a fixed distance, and a view that differs along that axis goes on to its next box. */
TW_FUNCTION void tw_compute_row(const tw_execution *now, tw_range *block, long length)
{
  const tw_phase *phase = now->phase;
  const int axis = tw_grid(now)->axes - 1;
  const long distance = tw_grid(now)->shape[axis];
  tw_array arrays[phase->operand_count + 1];
  const tw_array *boxes[phase->operand_count + 1];
  long moves[phase->operand_count + 1];
  tw_find_operands(now, block, arrays);
  tw_range second[TW_MOST_DIMENSIONS];
  memcpy(second, block, (axis + 1) * sizeof *block);
  second[axis].first = second[axis].last += distance;
  for (int slot = 0; slot < phase->operand_count; slot++) {
    const tw_operand operand = phase->operands[slot];
    const tw_boxes *view = operand.kind == TW_IN_VIEW ? now->boxes[operand.number] : NULL;
    moves[slot] = view ? 0 : (char *)tw_layout_for_block(now, operand.number, second).base - (char *)arrays[slot].base;
    boxes[slot] = NULL;
    if (view && !tw_has_axis(view->view->shared, axis))
      boxes[slot] = &view->box[tw_block_number(tw_grid(now), now->context->rank, view->view->shared, block)];
  }
  for (;;) {
    phase->work(now->context->size, arrays, now->iteration, block);
    if (--length == 0)
      return;
    block[axis].first = block[axis].last += distance;
    for (int slot = 0; slot < phase->operand_count; slot++) {
      arrays[slot].base = (char *)arrays[slot].base + moves[slot];
      if (boxes[slot] && !tw_is_empty_box(++boxes[slot])) {
        arrays[slot].base = boxes[slot]->base;
        for (int d = 0; d < arrays[slot].rank; d++)
          arrays[slot].stride[d] = boxes[slot]->stride[d];
      }
    }
  }
}

/* The busy blocks of an execution, as tasks of `length` blocks each. */
typedef struct {
  const tw_execution *now;
  tw_blocks blocks;
  long length;
} tw_block_tasks;

/* Tasks count down from the last block, since in a triangle that one has the most work. */
TW_FUNCTION void tw_run_block_task(const void *state, long from_last)
{
  const tw_block_tasks *tasks = (const tw_block_tasks *)state;
  const long number = tasks->blocks.total - (from_last + 1) * tasks->length;
  tw_range block[TW_MOST_DIMENSIONS];
  tw_find_block(tw_grid(tasks->now), tasks->now->context->rank, &tasks->blocks, number, block);
  if (tasks->length == 1)
    tw_compute_cells(tasks->now, block);
  else
    tw_compute_row(tasks->now, block, tasks->length);
}

/* Runs tasks that are blocks of this execution. */
TW_FUNCTION void tw_run_on_blocks(const tw_execution *now, long count, tw_task *task, const void *state)
{
  const int before = tw_switch_to(TW_COMPUTE);
  /* With fewer blocks than threads, the threads do better inside each block. */
  if (now->phase->has_threads_over_blocks && count >= tw_most_threads())
    tw_share_out(count, tw_count_elements(now->context, now->phase->template_id), task, state);
  else
    for (long number = count - 1; number >= 0; number--)
      task(state, number);
  tw_switch_to(before);
}

TW_FUNCTION void tw_compute_blocks(const tw_execution *now)
{
  if (now->iteration_on && !now->iteration)
    return;
  const int axis = tw_grid(now)->axes - 1;
  tw_block_tasks tasks = {now, tw_busy_blocks(now), 1};
  if (axis > 0 && tasks.blocks.total && tw_grid(now)->cycle[axis] < TW_SMALLEST_BLOCK_ALONE)
    tasks.length = tasks.blocks.count[axis];
  tw_run_on_blocks(now, tasks.blocks.total / tasks.length, tw_run_block_task, &tasks);
}
