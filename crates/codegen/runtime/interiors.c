/* Each execution has a lag. Its rim is narrower than the widest by that many cells, and within a strip of the interior
 * it runs that many cells behind. An execution lags more than one whose elements it uses, by the distance between their
 * cells. So no rim needs a deferred cell, and no strip needs a later strip.
 *
 * All ranks have the same lags, and so compute their interiors at the same step. Else each would wait for the others'. */
#include "interiors.h"

#include <stdlib.h>
#include <string.h>

/* The bytes of a strip, which stays in the second-level cache from one deferred execution to the next. */
#ifndef TILEWRIGHT_STRIP_BYTES
#define TILEWRIGHT_STRIP_BYTES (512L << 10)
#endif

/* The threads for which the interiors are cut into bands. */
#ifndef TW_BAND_THREADS
#define TW_BAND_THREADS tw_most_threads()
#endif

enum { TW_MOST_DEFERRED = 512, TW_LEAST_LAG = 8, TW_GREATEST_LAG = 64, TW_UNTOUCHED = -1000 };
/* The last-level cache holds about so many strips for a thread. All that a strip passes over should fit there. */
enum { TW_STRIPS_IN_CACHE = 8 };
/* With fewer cells along the first axis, a strip would load each neighbour for one use. */
enum { TW_LEAST_STRIP_HEIGHT = 4 };
enum { TW_MOST_BANDS_FOR_THREAD = 8 };

/* A deferred execution. */
typedef struct {
  tw_work *work;
  tw_array *operands;
  long iteration[TW_MOST_DIMENSIONS];
  long lag;
  tw_range cells[TW_MOST_DIMENSIONS];
} tw_interior;

struct tw_interiors {
  int count, template_id;
  long most_lag;
  double cell_elements;           /* of all arrays together */
  long strip[TW_MOST_DIMENSIONS]; /* its sides, in cells */
  tw_interior deferred[TW_MOST_DEFERRED];
  /* For each array, the least lag of an execution that may write it, and of one that may read it in its own cell. */
  struct {
    long to_write, to_read;
  } least_lag[];
};

TW_FUNCTION void tw_forget_interiors(tw_context *context)
{
  context->interiors->count = 0;
  for (int a = 0; a < context->count; a++)
    context->interiors->least_lag[a].to_write = context->interiors->least_lag[a].to_read = TW_UNTOUCHED;
}

/* The bytes in one cell of the template, of all arrays on it. */
TW_FUNCTION long tw_cell_bytes(const tw_context *context, int template_id)
{
  long sum = 0;
  for (int a = 0; a < context->count; a++) {
    long bytes = context->homes[a].template_id == template_id ? context->arrays[a].bytes : 0;
    for (int d = 0; d < context->arrays[a].rank; d++)
      if (tw_axis_of(&context->homes[a], d) < 0)
        bytes *= tw_length(context->arrays[a].used[d]);
    sum += bytes;
  }
  return tw_max(1, sum);
}

/* Chooses the greatest lag and the strips, from sizes that are the same on all ranks. */
TW_FUNCTION void tw_plan_interiors(const tw_execution *now)
{
  struct tw_interiors *all = now->context->interiors;
  const tw_template *grid = tw_grid(now);
  const long cell_bytes = tw_cell_bytes(now->context, now->phase->template_id);
  const long in_strip = tw_max(1, TILEWRIGHT_STRIP_BYTES / cell_bytes);
  const long in_cache = tw_max(1, TW_STRIPS_IN_CACHE * TILEWRIGHT_STRIP_BYTES / cell_bytes);
  long shortest_side = __LONG_MAX__;
  for (int axis = 0; axis < grid->axes; axis++)
    shortest_side = tw_min(shortest_side, tw_length(grid->span[axis]) / grid->shape[axis]);

  /* The cells in the cache form about a cube, whose side is twice the lag. A line has no other sides. */
  long lag = grid->axes == 1 ? tw_max(TW_LEAST_LAG, tw_min(TW_GREATEST_LAG, in_cache - in_strip)) : (long)TW_LEAST_LAG;
  while (grid->axes > 1 && lag < TW_GREATEST_LAG && 1L << grid->axes * (64 - __builtin_clzl(lag)) <= in_cache)
    lag++;
  /* One sweep in `lag` comes from memory, and so do the rims, which are `lag / side` of the block along each axis.
   * The sum of the two is least near the root of the side. */
  while (lag > TW_LEAST_LAG && grid->axes * lag * lag > 3 * shortest_side)
    lag--;
  all->most_lag = now->phase->deferral->spans_steps ? tw_min(lag, shortest_side / 6) : 0;
  all->template_id = now->phase->template_id;
  all->cell_elements = cell_bytes / 8.0;

  /* A strip is as long as fits along the last axis, and gets the rest of its cells along the first. */
  long room = in_strip;
  for (int axis = grid->axes - 1; axis > 0; axis--) {
    const long whole = tw_length(tw_block_along(grid, axis, now->context->rank)) + all->most_lag;
    all->strip[axis] = tw_max(all->most_lag + 1, tw_min(room / TW_LEAST_STRIP_HEIGHT, whole));
    room = tw_max(1, room / all->strip[axis]);
  }
  all->strip[0] = room;
}

TW_FUNCTION long tw_lag(const tw_execution *now)
{
  const tw_deferral *deferral = now->phase->deferral;
  const struct tw_interiors *all = now->context->interiors;
  long lag = 0;
  for (const tw_use *use = deferral->uses; use < deferral->uses + deferral->use_count; use++) {
    lag = tw_max(lag, all->least_lag[use->array].to_read + use->reach);
    if (use->writes)
      lag = tw_max(lag, all->least_lag[use->array].to_write);
  }
  return lag;
}

TW_FUNCTION void tw_note_lag(const tw_execution *now, long lag)
{
  const tw_deferral *deferral = now->phase->deferral;
  struct tw_interiors *all = now->context->interiors;
  for (const tw_use *use = deferral->uses; use < deferral->uses + deferral->use_count; use++) {
    all->least_lag[use->array].to_write = tw_max(all->least_lag[use->array].to_write, lag + use->reach);
    if (use->writes)
      all->least_lag[use->array].to_read = lag;
  }
}

TW_FUNCTION double tw_count_cells(const tw_range *cells, int axes)
{
  double count = 1;
  for (int axis = 0; axis < axes; axis++)
    count *= tw_length(cells[axis]);
  return count;
}

/* A part of all deferred interiors along one axis. Each end moves inwards (1) or outwards (-1) with the lag. */
typedef struct {
  tw_range cells;
  long first_moves, last_moves;
} tw_band;

/* Takes one strip of the bands' intersection through all deferred executions. */
TW_FUNCTION void tw_compute_strip(const tw_context *context, const tw_band *bands, const long *corner)
{
  const struct tw_interiors *all = context->interiors;
  const int axes = context->templates[all->template_id].axes;
  for (const tw_interior *next = all->deferred; next < all->deferred + all->count; next++) {
    tw_range cells[TW_MOST_DIMENSIONS];
    for (int axis = 0; axis < axes; axis++) {
      const tw_band band = bands[axis];
      const long start = corner[axis] - next->lag;
      const long first = tw_max(start, band.cells.first + band.first_moves * next->lag);
      const long last = tw_min(start + all->strip[axis] - 1, band.cells.last - band.last_moves * next->lag);
      cells[axis] = (tw_range){tw_max(first, next->cells[axis].first), tw_min(last, next->cells[axis].last)};
    }
    if (tw_count_cells(cells, axes))
      next->work(context->size, next->operands, next->iteration, cells);
  }
}

/* Runs the strips from this axis down to the first, along which they slide. */
TW_FUNCTION void tw_compute_strips(const tw_context *context, const tw_band *bands, int axis, long *corner)
{
  const struct tw_interiors *all = context->interiors;
  const tw_range range = bands[axis].cells;
  for (corner[axis] = range.first; corner[axis] <= range.last + 2 * all->most_lag; corner[axis] += all->strip[axis])
    if (axis)
      tw_compute_strips(context, bands, axis - 1, corner);
    else
      tw_compute_strip(context, bands, corner);
}

/* A trapezoid needs nothing of the bands beside it. A triangle fills the gap between one trapezoid and the next. */
typedef enum { TW_TRAPEZOIDS, TW_TRIANGLES } tw_band_shape;

/* The range of all deferred interiors along one axis, and the bands of it that are to be computed. */
typedef struct {
  tw_range hull;
  long trapezoids;
  tw_band_shape shape;
} tw_band_cut;

TW_FUNCTION long tw_band_count(tw_band_cut cut) { return cut.shape == TW_TRAPEZOIDS ? cut.trapezoids : cut.trapezoids - 1; }

TW_FUNCTION tw_band tw_find_band(tw_band_cut cut, long number)
{
  const long start = cut.hull.first + tw_length(cut.hull) * number / cut.trapezoids;
  const long next_start = cut.hull.first + tw_length(cut.hull) * (number + 1) / cut.trapezoids;
  if (cut.shape == TW_TRIANGLES)
    return (tw_band){{next_start, next_start - 1}, -1, -1};
  return (tw_band){{start, next_start - 1}, number > 0, number + 1 < cut.trapezoids};
}

/* Several bands for each thread even out their times. But a triangle loads its cells once more, so further bands are
 * cut only if they are wide. In any case the trapezoids must keep the triangles apart. */
TW_FUNCTION void tw_cut_for_threads(tw_band_cut *cut, long most_lag)
{
  const long threads = TW_BAND_THREADS;
  const long widest_triangle = 2 * most_lag + 1;
  const long most = tw_length(cut->hull) / widest_triangle;
  long for_thread = 1;
  if (threads > 1)
    for_thread = tw_max(1, tw_min(TW_MOST_BANDS_FOR_THREAD, most / 2 / threads));
  cut->trapezoids = tw_max(1, tw_min(for_thread * threads, most));
}

/* Tasks that do not depend on each other. Each is the intersection of one band of each axis. */
typedef struct {
  const tw_context *context;
  int axes;
  tw_band_cut cuts[TW_MOST_DIMENSIONS];
} tw_band_tasks;

TW_FUNCTION void tw_run_band_task(const void *state, long number)
{
  const tw_band_tasks *tasks = (const tw_band_tasks *)state;
  tw_band bands[TW_MOST_DIMENSIONS];
  long corner[TW_MOST_DIMENSIONS];
  for (int axis = 0; axis < tasks->axes; axis++) {
    const long count = tw_band_count(tasks->cuts[axis]);
    bands[axis] = tw_find_band(tasks->cuts[axis], number % count);
    number /= count;
  }
  tw_compute_strips(tasks->context, bands, tasks->axes - 1, corner);
}

TW_FUNCTION void tw_run_band_tasks(const tw_band_tasks *tasks, double instances)
{
  long count = 1;
  for (int axis = 0; axis < tasks->axes; axis++)
    count *= tw_band_count(tasks->cuts[axis]);
  tw_share_out(count, instances, tw_run_band_task, tasks);
}

/* The trapezoids of the first axis come first, and then its triangles. Those may be too few for the threads, so the
 * second axis is cut in the same way for them. */
TW_FUNCTION void tw_compute_bands(tw_band_tasks tasks, double instances)
{
  const long most_lag = tasks.context->interiors->most_lag;
  tw_cut_for_threads(&tasks.cuts[0], most_lag);
  tw_run_band_tasks(&tasks, instances);
  tasks.cuts[0].shape = TW_TRIANGLES;
  if (tasks.axes > 1) {
    tw_cut_for_threads(&tasks.cuts[1], most_lag);
    tw_run_band_tasks(&tasks, instances);
    tasks.cuts[1].shape = TW_TRIANGLES;
  }
  tw_run_band_tasks(&tasks, instances);
}

TW_FUNCTION void tw_compute_interiors(tw_context *context)
{
  const struct tw_interiors *all = context->interiors;
  if (!all || !all->count)
    return;
  tw_band_tasks tasks = {.context = context, .axes = context->templates[all->template_id].axes};
  double instances = 0;
  for (int axis = 0; axis < tasks.axes; axis++)
    tasks.cuts[axis] = (tw_band_cut){TW_NO_RANGE, 1, TW_TRAPEZOIDS};
  for (const tw_interior *next = all->deferred; next < all->deferred + all->count; next++) {
    instances += all->cell_elements * tw_count_cells(next->cells, tasks.axes);
    for (int axis = 0; axis < tasks.axes; axis++)
      tw_reach(&tasks.cuts[axis].hull, next->cells[axis].first, next->cells[axis].last);
  }
  if (instances > 0) {
    const int before = tw_switch_to(TW_COMPUTE);
    tw_compute_bands(tasks, instances);
    tw_switch_to(before);
  }
  for (const tw_interior *next = all->deferred; next < all->deferred + all->count; next++)
    free(next->operands);
  tw_forget_interiors(context);
}

TW_FUNCTION void tw_compute_due_interiors(const tw_execution *now)
{
  tw_context *context = now->context;
  if (!context->interiors) {
    const long lag_bytes = context->count * sizeof *context->interiors->least_lag;
    context->interiors = (struct tw_interiors *)tw_memory(sizeof *context->interiors + lag_bytes);
    context->interiors->template_id = -1;
    tw_forget_interiors(context);
  }
  const struct tw_interiors *all = context->interiors;
  const int is_alike = all->template_id == now->phase->template_id;
  if (all->count && (!is_alike || all->count == TW_MOST_DEFERRED || tw_lag(now) > all->most_lag))
    tw_compute_interiors(context);
  if (!all->count)
    tw_plan_interiors(now);
}

/* The block's cells without a rim of this width. A side needs none if no values cross it. */
TW_FUNCTION void tw_find_interior(const tw_execution *now, const tw_range *block, long width, tw_range *interior)
{
  const tw_template *grid = tw_grid(now);
  for (int axis = 0; axis < grid->axes; axis++) {
    const long margin = now->phase->deferral->margins[axis].cells;
    const int is_ring = now->phase->deferral->margins[axis].is_ring;
    const long position = tw_position(grid, axis, now->context->rank);
    interior[axis] = block[axis];
    if (is_ring) {
      interior[axis].first = tw_max(interior[axis].first, grid->ends[axis].first);
      interior[axis].last = tw_min(interior[axis].last, grid->ends[axis].last);
    }
    if (!tw_length(interior[axis]))
      continue;
    if (margin && (is_ring || position > 0))
      interior[axis].first += margin + width;
    if (margin && (is_ring || position + 1 < grid->shape[axis]))
      interior[axis].last -= margin + width;
  }
}

/* A box of cells, cut along one axis into parts for the threads. */
typedef struct {
  const tw_execution *now;
  const tw_range *cells;
  int axis;
  long count;
} tw_slices;

TW_FUNCTION void tw_compute_slice(const void *state, long number)
{
  const tw_slices *slices = (const tw_slices *)state;
  const tw_range whole = slices->cells[slices->axis];
  tw_range cells[TW_MOST_DIMENSIONS];
  memcpy(cells, slices->cells, sizeof cells);
  cells[slices->axis].first = whole.first + tw_length(whole) * number / slices->count;
  cells[slices->axis].last = whole.first + tw_length(whole) * (number + 1) / slices->count - 1;
  tw_compute_cells(slices->now, cells);
}

TW_FUNCTION void tw_compute_in_slices(const tw_execution *now, const tw_range *cells)
{
  const int axes = tw_grid(now)->axes;
  tw_slices slices = {now, cells, 0, 0};
  if (!tw_count_cells(cells, axes))
    return;
  while (slices.axis + 1 < axes && tw_length(cells[slices.axis]) < tw_most_threads())
    slices.axis++;
  slices.count = tw_min(tw_most_threads(), tw_length(cells[slices.axis]));
  tw_share_out(slices.count, now->context->interiors->cell_elements * tw_count_cells(cells, axes), tw_compute_slice, &slices);
}

/* Computes two slabs along each axis, and defers what is left between them. */
TW_FUNCTION void tw_compute_rim(const tw_execution *now)
{
  struct tw_interiors *all = now->context->interiors;
  const tw_template *grid = tw_grid(now);
  tw_interior *interior = &all->deferred[all->count++];
  tw_range slab[TW_MOST_DIMENSIONS] = {{0, 0}};
  interior->work = now->phase->work;
  interior->operands = (tw_array *)tw_memory(now->phase->operand_count * sizeof *interior->operands);
  interior->lag = tw_lag(now);
  memcpy(interior->iteration, now->iteration, now->phase->deferral->depth * sizeof *now->iteration);
  tw_note_lag(now, interior->lag);
  tw_block(grid, now->context->rank, 0, 0, slab);
  tw_find_operands(now, slab, interior->operands);
  tw_find_interior(now, slab, all->most_lag - interior->lag, interior->cells);

  tw_switch_to(TW_COMPUTE);
  if (!tw_count_cells(interior->cells, grid->axes)) {
    tw_compute_in_slices(now, slab);
  } else {
    for (int axis = 0; axis < grid->axes; axis++) {
      const tw_range whole = slab[axis], inner = interior->cells[axis];
      slab[axis] = (tw_range){whole.first, inner.first - 1};
      tw_compute_in_slices(now, slab);
      slab[axis] = (tw_range){inner.last + 1, whole.last};
      tw_compute_in_slices(now, slab);
      slab[axis] = inner;
    }
  }
  tw_switch_to(TW_PACK);
}
