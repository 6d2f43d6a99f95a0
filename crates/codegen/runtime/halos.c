/* With deep halos a box of cells runs all instances that it depends on, so any box may run first. The core is the block
 * less the halos' depths. It then grows to the block, one axis at a time:
 *
 *   t ^       a a a c c c b b b          c  the core
 *     |     a a a c c c c c b b b        a  instances that only cells before the core need
 *     |   a a a c c c c c c c b b b      b  those that only cells after it need
 *     +-------|---- block ----|-----
 *
 * The function for those parts gets limits after the cells, and leaves out what a cell beyond the limits needs. */
#include "halos.h"

#include <string.h>

/* Beyond any cell, and far from overflowing in the bounds of a loop. */
#define TW_NO_LIMITS ((tw_range){-(1L << 48), 1L << 48})

/* The outermost blocks also have cells beyond the span, which own nothing. */
TW_FUNCTION long tw_cells_in_span(const tw_template *grid, int axis, tw_range cells)
{
  return tw_length((tw_range){tw_max(cells.first, grid->span[axis].first), tw_min(cells.last, grid->span[axis].last)});
}

/* Returns 0 unless the core is most of the block. The parts around it have neither tiles nor threads. */
TW_FUNCTION int tw_find_core(const tw_execution *now, const long *depths, tw_range *core)
{
  const tw_template *grid = tw_grid(now);
  double share = 1;
  for (int axis = 0; axis < grid->axes; axis++) {
    const long position = tw_position(grid, axis, now->context->rank);
    const tw_range block = core[axis] = tw_block_along(grid, axis, now->context->rank);
    if (position > 0)
      core[axis].first += depths[axis];
    if (position + 1 < grid->shape[axis])
      core[axis].last -= depths[axis];
    share *= (double)tw_cells_in_span(grid, axis, core[axis]) / tw_max(1, tw_cells_in_span(grid, axis, block));
  }
  return share > 0 && TW_PAYS(share >= 0.5, "a core that runs before the halo");
}

/* Runs the instances that the cells need, and that no cell beyond the limits along one axis needs. */
TW_FUNCTION void tw_compute_within(const tw_execution *now, const tw_range *cells, int limited_axis, tw_range limits)
{
  const int axes = tw_grid(now)->axes;
  tw_range cells_and_limits[2 * TW_MOST_DIMENSIONS];
  memcpy(cells_and_limits, cells, axes * sizeof *cells);
  for (int axis = 0; axis < axes; axis++)
    cells_and_limits[axes + axis] = axis == limited_axis ? limits : TW_NO_LIMITS;
  tw_array arrays[now->phase->operand_count + 1];
  tw_find_operands(now, cells, arrays);
  const int before = tw_switch_to(TW_COMPUTE);
  now->phase->work_around_core(now->context->size, arrays, now->iteration, cells_and_limits);
  tw_switch_to(before);
}

TW_FUNCTION void tw_compute_core(const tw_execution *now, const long *depths)
{
  tw_range core[TW_MOST_DIMENSIONS];
  if (!tw_find_core(now, depths, core))
    return;
  const int before = tw_switch_to(TW_COMPUTE);
  tw_compute_cells(now, core);
  tw_switch_to(before);
}

TW_FUNCTION void tw_compute_around_core(const tw_execution *now, const long *depths)
{
  tw_range block[TW_MOST_DIMENSIONS], done[TW_MOST_DIMENSIONS];
  if (!tw_find_core(now, depths, done)) {
    tw_compute_blocks(now);
    return;
  }
  tw_block(tw_grid(now), now->context->rank, 0, 0, block);
  for (int axis = 0; axis < tw_grid(now)->axes; axis++) {
    const tw_range core = done[axis];
    done[axis] = block[axis];
    if (block[axis].first < core.first)
      tw_compute_within(now, done, axis, (tw_range){TW_NO_LIMITS.first, core.first - 1});
    if (core.last < block[axis].last)
      tw_compute_within(now, done, axis, (tw_range){core.last + 1, TW_NO_LIMITS.last});
  }
}
