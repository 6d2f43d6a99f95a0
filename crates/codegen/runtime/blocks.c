/* The arithmetic of distributions: which cells and elements a rank owns, and where in its memory they lie.
 *
 * Ten cells in blocks on three ranks are dealt as 0..3, 4..7 and 8..9. On a cyclic axis, rank 1 of three has the cells
 * 1, 4 and 7, and stores them one after another, as ScaLAPACK does. */
#include "context.h"

#include <string.h>

/* In place of an owner's rank: all elements, whoever owns them. */
enum { TW_ANY_OWNER = -1 };

/* Deals the prime factors of the ranks, largest first, to the shortest axis. The longest axis comes first. */
TW_FUNCTION void tw_choose_shape(long *shape, int axes, long ranks)
{
  long factors[64];
  int count = 0;
  for (long factor = 2; ranks > 1; factor++)
    for (; ranks % factor == 0; ranks /= factor)
      factors[count++] = factor;
  for (int axis = 0; axis < axes; axis++)
    shape[axis] = 1;
  for (int next = count - 1; next >= 0; next--) {
    const long grown = shape[axes - 1] * factors[next];
    int axis = axes - 1;
    for (; axis > 0 && shape[axis - 1] < grown; axis--)
      shape[axis] = shape[axis - 1];
    shape[axis] = grown;
  }
}

TW_FUNCTION int tw_has_axis(int mask, int axis) { return mask >> axis & 1; }

/* The axis that cuts a dimension of the array, or -1. */
TW_FUNCTION int tw_axis_of(const tw_home *home, int d) { return home->axis[d] - 1; }

TW_FUNCTION tw_template *tw_template_of(const tw_context *context, int array)
{
  return &context->templates[context->homes[array].template_id];
}

/* The rank's coordinate along an axis. */
TW_FUNCTION long tw_position(const tw_template *grid, int axis, int rank)
{
  return rank / grid->stride[axis] % grid->shape[axis];
}

TW_FUNCTION long tw_cell(const tw_template *grid, int axis, long subscript)
{
  return grid->cycle[axis] ? tw_floor_div(subscript - grid->origin[axis], grid->cycle[axis]) : subscript;
}

/* The rank's first cell of a cyclic axis from `cell` on. */
TW_FUNCTION long tw_next_cell(const tw_template *grid, int axis, int rank, long cell)
{
  const long ahead = (tw_position(grid, axis, rank) - cell) % grid->shape[axis];
  return cell + ahead + (ahead < 0 ? grid->shape[axis] : 0);
}

/* Blocks have ceil(N / P) cells. The outermost ones also take all cells beyond the span. */
TW_FUNCTION tw_range tw_block_along(const tw_template *grid, int axis, int rank)
{
  const long length = tw_length(grid->span[axis]);
  const long blocks = grid->shape[axis];
  const long position = tw_position(grid, axis, rank);
  const long start = length ? grid->span[axis].first : 0;
  const long size = tw_max(1, (length + blocks - 1) / blocks);
  tw_range block = {start + position * size, start + (position + 1) * size - 1};
  if (position == 0)
    block.first = tw_min(block.first, grid->reach[axis].first);
  if (position == blocks - 1)
    block.last = tw_max(block.last, grid->reach[axis].last);
  return block;
}

/* The number of the rank's cells along a cyclic axis. */
TW_FUNCTION long tw_cell_count(const tw_template *grid, int axis, int rank)
{
  const tw_range reach = grid->reach[axis];
  if (!tw_length(reach))
    return 0;
  return tw_floor_div(reach.last - tw_next_cell(grid, axis, rank, reach.first), grid->shape[axis]) + 1;
}

/* The number of the rank's blocks. Along the axes in the mask `ignored_axes` it counts as having one. */
TW_FUNCTION long tw_block_count(const tw_template *grid, int rank, int ignored_axes)
{
  long count = 1;
  for (int axis = 0; axis < grid->axes; axis++)
    if (grid->cycle[axis] && !tw_has_axis(ignored_axes, axis))
      count *= tw_cell_count(grid, axis, rank);
  return count;
}

/* Finds the rank's block of this number, or returns 0 if it has fewer. Along the axes in the mask `ignored_axes` a rank
 * counts as having one block. */
TW_FUNCTION int tw_block(const tw_template *grid, int rank, int ignored_axes, long number, tw_range *block)
{
  for (int axis = grid->axes - 1; axis >= 0; axis--) {
    if (!grid->cycle[axis]) {
      block[axis] = tw_block_along(grid, axis, rank);
    } else if (tw_has_axis(ignored_axes, axis)) {
      block[axis] = (tw_range){0, 0};
    } else {
      const long count = tw_cell_count(grid, axis, rank);
      if (!count)
        return 0;
      const long cell = tw_next_cell(grid, axis, rank, grid->reach[axis].first) + number % count * grid->shape[axis];
      block[axis] = (tw_range){cell, cell};
      number /= count;
    }
  }
  return number == 0;
}

/* The inverse of tw_block. */
TW_FUNCTION long tw_block_number(const tw_template *grid, int rank, int ignored_axes, const tw_range *block)
{
  long number = 0;
  for (int axis = 0; axis < grid->axes; axis++) {
    if (!grid->cycle[axis] || tw_has_axis(ignored_axes, axis))
      continue;
    const long along = (block[axis].first - grid->reach[axis].first) / grid->shape[axis];
    number = number * tw_cell_count(grid, axis, rank) + along;
  }
  return number;
}

/* The first run of neighbouring subscripts within `range` that the owner has along a dimension. */
TW_FUNCTION tw_range tw_owned(const tw_context *context, int array, int d, int owner, tw_range range)
{
  const tw_template *grid = tw_template_of(context, array);
  const int axis = tw_axis_of(&context->homes[array], d);
  if (owner > 0 && context->homes[array].template_id == 0)
    return TW_NO_RANGE;
  if (owner == TW_ANY_OWNER || axis < 0 || !tw_length(range))
    return range;
  tw_range own = tw_block_along(grid, axis, owner);
  if (grid->cycle[axis]) {
    const long cell = tw_next_cell(grid, axis, owner, tw_cell(grid, axis, range.first));
    own.first = grid->origin[axis] + grid->cycle[axis] * cell;
    own.last = own.first + grid->cycle[axis] - 1;
  }
  return (tw_range){tw_max(own.first, range.first), tw_min(own.last, range.last)};
}

/* A loop over all such runs. */
#define TW_EACH_OWNED(part, context, array, d, owner, range)                                                           \
  for (tw_range part = tw_owned(context, array, d, owner, range); tw_length(part);                                     \
       part = tw_owned(context, array, d, owner, (tw_range){part.last + 1, (range).last}))

/* The number of elements in the box that the owner has. A scalar's box has one range all the same. */
TW_FUNCTION long tw_count_owned(const tw_context *context, int array, int owner, const tw_range *box)
{
  long count = 1;
  for (int d = 0; count && d < tw_max(1, context->arrays[array].rank); d++) {
    long along = 0;
    TW_EACH_OWNED(part, context, array, d, owner, box[d])
      along += tw_length(part);
    count *= along;
  }
  return count;
}

/* About how many elements one rank has of the largest array on a template. */
TW_FUNCTION double tw_count_elements(const tw_context *context, int template_id)
{
  long most = 0;
  for (int a = 0; a < context->count; a++)
    if (context->homes[a].template_id == template_id)
      most = tw_max(most, tw_count_owned(context, a, TW_ANY_OWNER, context->arrays[a].used));
  return (double)most / context->ranks;
}

/* Is given a run of neighbours along the last dimension, as the subscripts of the first and their number. */
typedef void tw_visitor(void *state, const long *subscripts, long length);

TW_FUNCTION void tw_walk_from(const tw_context *context, int array, int owner, const tw_range *box, int d,
                              long *subscripts, tw_visitor *visit, void *state)
{
  TW_EACH_OWNED(part, context, array, d, owner, box[d]) {
    subscripts[d] = part.first;
    if (d + 1 >= context->arrays[array].rank)
      visit(state, subscripts, tw_length(part));
    else
      for (; subscripts[d] <= part.last; subscripts[d]++)
        tw_walk_from(context, array, owner, box, d + 1, subscripts, visit, state);
  }
}

/* Visits the owner's elements in the box, in row-major order. */
TW_FUNCTION void tw_walk(const tw_context *context, int array, int owner, const tw_range *box, tw_visitor *visit,
                         void *state)
{
  long subscripts[TW_MOST_DIMENSIONS];
  if (tw_count_owned(context, array, owner, box))
    tw_walk_from(context, array, owner, box, 0, subscripts, visit, state);
}

/* The owner whose elements this rank starts with: itself, or any for an array that every rank has a copy of. */
TW_FUNCTION int tw_holder(const tw_context *context, int array)
{
  return context->homes[array].replicated || !context->arrays[array].rank ? TW_ANY_OWNER : context->rank;
}

/* The subscript under which this rank stores an element. It differs where cyclic blocks are moved together. */
TW_FUNCTION long tw_local(const tw_context *context, int array, int d, long subscript)
{
  const tw_template *grid = tw_template_of(context, array);
  const int axis = tw_axis_of(&context->homes[array], d);
  if (!context->homes[array].compact || axis < 0 || !grid->cycle[axis])
    return subscript;
  const long cell = tw_cell(grid, axis, subscript);
  const long cells_of_others = cell - tw_floor_div(cell, grid->shape[axis]);
  return subscript - grid->origin[axis] - cells_of_others * grid->cycle[axis];
}

/* The address of an element in this rank's storage. */
TW_FUNCTION char *tw_locate(const tw_context *context, int array, const long *subscripts)
{
  long local[TW_MOST_DIMENSIONS];
  for (int d = 0; d < context->arrays[array].rank; d++)
    local[d] = tw_local(context, array, d, subscripts[d]);
  return tw_address(&context->arrays[array], local);
}

/* The bytes between neighbours along the last dimension. */
TW_FUNCTION long tw_step(const tw_array *array)
{
  return array->bytes * (array->rank ? array->stride[array->rank - 1] : 1);
}

/* The bytes that `length` elements of so many bytes span. The step is the bytes from one to the next. */
TW_FUNCTION inline tw_interval tw_bytes_of_run(const char *first, long step, long length, long bytes)
{
  const long to_last = (length - 1) * step;
  return (tw_interval){(unsigned long)first + tw_min(0, to_last), (unsigned long)first + tw_max(0, to_last) + bytes};
}

TW_FUNCTION void tw_copy(char *to, long to_step, const char *from, long from_step, long length, long bytes)
{
  TW_USE_ON_HOST(tw_bytes_of_run(from, from_step, length, bytes), 0);
  TW_USE_ON_HOST(tw_bytes_of_run(to, to_step, length, bytes), 1);
  if (to_step == bytes && from_step == bytes)
    memcpy(to, from, length * bytes);
  else
    for (long next = 0; next < length; next++)
      memcpy(to + next * to_step, from + next * from_step, bytes);
}

/* Lays the box out in row-major order in the memory. */
TW_FUNCTION void tw_lay_out(tw_array *array, const tw_range *box, void *memory)
{
  long elements = 1;
  long origin = 0;
  for (int d = array->rank - 1; d >= 0; d--) {
    array->stride[d] = elements;
    if (tw_length(box[d]))
      origin += box[d].first * elements;
    elements *= tw_length(box[d]);
  }
  array->base = (char *)memory - origin * array->bytes;
}

typedef enum { TW_TO_BUFFER, TW_FROM_BUFFER } tw_copy_direction;

/* A copy between a dense buffer and elements of an array. */
typedef struct {
  const tw_context *context;
  int array;
  const tw_array *box; /* that holds the elements, or null for the rank's own storage */
  char *cursor;        /* the next byte of the buffer */
  tw_copy_direction direction;
  /* If set, elements from the buffer are combined with those that are there, and do not replace them. */
  void (*combine)(void *from, void *into, int *count, void *type);
} tw_copier;

TW_FUNCTION void tw_copy_run(void *state, const long *subscripts, long length)
{
  tw_copier *copier = (tw_copier *)state;
  const tw_array *array = copier->box ? copier->box : &copier->context->arrays[copier->array];
  char *elements = copier->box ? tw_address(array, subscripts) : tw_locate(copier->context, copier->array, subscripts);
  const long bytes = array->bytes;
  const long step = tw_step(array);
  if (copier->direction == TW_TO_BUFFER) {
    tw_copy(copier->cursor, bytes, elements, step, length, bytes);
  } else if (!copier->combine) {
    tw_copy(elements, step, copier->cursor, bytes, length, bytes);
  } else {
    TW_USE_ON_HOST(tw_bytes_of_run(elements, step, length, bytes), 1);
    /* `combine` takes dense elements, and counts them in an int. */
    const long most = step == bytes ? 1 << 20 : 1;
    for (long done = 0; done < length; done += most) {
      int count = tw_min(most, length - done);
      copier->combine(copier->cursor + done * bytes, elements + done * step, &count, NULL);
    }
  }
  copier->cursor += length * bytes;
}

/* Copies the owner's elements in the box, in row-major order, and moves the cursor past them. */
TW_FUNCTION void tw_copy_owned(tw_copier *copier, int owner, const tw_range *box)
{
  tw_walk(copier->context, copier->array, owner, box, tw_copy_run, copier);
}
