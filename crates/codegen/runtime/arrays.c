/* Run-time tests on arrays, and storage for temporaries. */
#include "arrays.h"
#include <stdlib.h>
#include <string.h>

TW_FUNCTION void tw_start_ranges(tw_array *arrays, int count)
{
  for (int a = 0; a < count; a++)
    for (int d = 0; d < arrays[a].rank; d++)
      arrays[a].used[d] = TW_NO_RANGE;
}

TW_FUNCTION long tw_length(tw_range range)
{
  return range.first <= range.last ? range.last - range.first + 1 : 0;
}

TW_FUNCTION int tw_is_unused(const tw_array *array)
{
  for (int d = 0; d < array->rank; d++)
    if (!tw_length(array->used[d]))
      return 1;
  return 0;
}

TW_FUNCTION char *tw_address(const tw_array *array, const long *subscripts)
{
  char *address = (char *)array->base;
  for (int d = 0; d < array->rank; d++)
    address = d < array->pointers ? ((char **)address)[subscripts[d]]
                                  : address + subscripts[d] * array->stride[d] * array->bytes;
  return address;
}

/* Whether different subscripts are different elements: each stride clears all that the shorter ones span. */
TW_FUNCTION int tw_rows_apart(const tw_array *array)
{
  for (int d = array->pointers; d < array->rank && !tw_is_unused(array); d++) {
    long stride = labs(array->stride[d]), inside = 0;
    for (int other = array->pointers; other < array->rank; other++)
      if (other != d && labs(array->stride[other]) <= stride)
        inside += (tw_length(array->used[other]) - 1) * labs(array->stride[other]);
    if (tw_length(array->used[d]) > 1 && stride <= inside)
      return 0;
  }
  return 1;
}

/* The bytes that one row behind a pointer, or a whole array, spans. */
typedef struct {
  unsigned long start, end;
  const tw_array *array;
} tw_span;

/* Between the rows of two planes, malloc has often put a table of pointers. */
#define TW_WIDEST_GAP 16384

/* A list of spans. Rows mostly follow each other in memory. If `joins`, each such series is one span, which is quick to sort. */
typedef struct {
  tw_span *first, *end;
  int joins;
} tw_spans;

TW_FUNCTION inline void tw_add_span(tw_spans *spans, tw_span next)
{
  tw_span *last = spans->end > spans->first ? spans->end - 1 : NULL;
  if (spans->joins && last && next.array == last->array && next.start >= last->end && next.start - last->end <= TW_WIDEST_GAP)
    last->end = next.end;
  else
    *spans->end++ = next;
}

/* Adds the rows behind `base`, which stands for the first `d` subscripts. `row` is the span of a row at address 0. */
TW_FUNCTION void tw_add_rows(tw_spans *spans, tw_span row, char *base, int d)
{
  const tw_array *array = row.array;
  for (long subscript = array->used[d].first; subscript <= array->used[d].last; subscript++) {
    char *next = ((char **)base)[subscript];
    if (next && d + 1 < array->pointers)
      tw_add_rows(spans, row, next, d + 1);
    else if (next)
      tw_add_span(spans, (tw_span){row.start + (unsigned long)next, row.end + (unsigned long)next, array});
  }
}

TW_FUNCTION void tw_add_array(tw_spans *spans, const tw_array *array)
{
  tw_span row = {0, array->bytes, array};
  for (int d = array->pointers; d < array->rank; d++) {
    long step = array->stride[d] * array->bytes, one = array->used[d].first * step, other = array->used[d].last * step;
    row.start += tw_min(one, other);
    row.end += tw_max(one, other);
  }
  if (array->pointers)
    tw_add_rows(spans, row, (char *)array->base, 0);
  else
    tw_add_span(spans, (tw_span){row.start + (unsigned long)array->base, row.end + (unsigned long)array->base, array});
}

TW_FUNCTION int tw_compare_spans(const void *left, const void *right)
{
  const tw_span *a = (const tw_span *)left, *b = (const tw_span *)right;
  return (a->start > b->start) - (a->start < b->start);
}

/* Whether nothing that is written is reached through two of the spans. */
TW_FUNCTION int tw_spans_apart(tw_span *spans, const tw_span *end)
{
  qsort(spans, end - spans, sizeof *spans, tw_compare_spans);
  for (const tw_span *a = spans; a < end; a++)
    for (const tw_span *b = a + 1; b < end && b->start < a->end; b++)
      if ((a->array->written || b->array->written) && (a->array == b->array || a->array->object != b->array->object))
        return 0;
  return 1;
}

/* Whether nothing that is written can be reached in a second way. */
TW_FUNCTION int tw_arrays_apart(const tw_array *arrays, int count)
{
  long most = 0;
  for (int a = 0; a < count; a++) {
    long rows = arrays[a].object >= 0;
    for (int d = 0; d < arrays[a].pointers; d++)
      rows *= tw_length(arrays[a].used[d]);
    most += rows;
  }
  tw_span few[32], *spans = (tw_span *)(most <= 32 ? few : malloc(most * sizeof *spans));
  if (!spans)
    return 0;
  int apart = 0;
  /* Joined spans take in the gaps between rows, where another array's rows may lie. */
  for (int joins = 1; joins >= 0 && !apart; joins--) {
    tw_spans list = {spans, spans, joins};
    for (int a = 0; a < count; a++)
      if (arrays[a].object >= 0 && !tw_is_unused(&arrays[a]))
        tw_add_array(&list, &arrays[a]);
    apart = tw_spans_apart(list.first, list.end);
  }
  if (spans != few)
    free(spans);
  return apart;
}

/* Gives the used subscripts dense storage, with tables of pointers if the layout has them. */
TW_FUNCTION int tw_allocate(tw_array *array)
{
  if (tw_is_unused(array))
    return 1;
  long elements = 1, origin = 0, rows = 1, entries = 0, bytes;
  for (int d = array->rank - 1; d >= array->pointers; d--) {
    array->stride[d] = elements;
    origin += array->used[d].first * elements;
    if (__builtin_mul_overflow(elements, tw_length(array->used[d]), &elements))
      return 0;
  }
  for (int d = 0; d < array->pointers; d++)
    entries += rows *= tw_length(array->used[d]);
  entries += entries % 2; /* keeps the elements aligned */
  if (__builtin_mul_overflow(elements, rows * array->bytes, &bytes))
    return 0;
  char **table = (char **)(array->owned = calloc(entries * sizeof *table + bytes, 1));
  if (!table)
    return 0;
  char *data = (char *)(table + entries) - origin * array->bytes, **level = table;
  array->base = array->pointers ? (void *)(table - array->used[0].first) : data;
  rows = 1;
  for (int d = 0; d < array->pointers; d++, level += rows) {
    rows *= tw_length(array->used[d]);
    for (long row = 0; row < rows; row++)
      level[row] = d + 1 == array->pointers
                       ? data + row * elements * array->bytes
                       : (char *)(level + rows + row * tw_length(array->used[d + 1]) - array->used[d + 1].first);
  }
  return 1;
}

TW_FUNCTION void tw_release(tw_array *arrays, int count)
{
  for (int a = 0; a < count; a++)
    free(arrays[a].owned);
}
