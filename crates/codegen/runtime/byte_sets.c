/* Sets of the host's bytes, as ascending intervals that do not touch.
 *
 * The list has a gap at the place of the last operation, as an editor's buffer has. So operations that go through an
 * array row by row take constant time each. */
#include "gpu.h"
#include "intervals.h"
#include <stdlib.h>
#include <string.h>

/* The first `below` and the last `above` of the `capacity` places are in use. */
typedef struct {
  tw_interval *each;
  long below, above, capacity;
} tw_byte_set;

TW_FUNCTION tw_interval *tw_after_gap(const tw_byte_set *set) { return set->each + set->capacity - set->above; }

TW_FUNCTION void tw_widen_gap(tw_byte_set *set)
{
  if (set->below + set->above < set->capacity)
    return;
  const long capacity = 2 * set->capacity + 16;
  if (!(set->each = realloc(set->each, capacity * sizeof *set->each)))
    tw_gpu_lacks_memory("host", "its list of what the device holds");
  memmove(set->each + capacity - set->above, set->each + set->below, set->above * sizeof *set->each);
  set->capacity = capacity;
}

TW_FUNCTION void tw_put_before_gap(tw_byte_set *set, tw_interval interval)
{
  tw_widen_gap(set);
  set->each[set->below++] = interval;
}

TW_FUNCTION void tw_put_after_gap(tw_byte_set *set, tw_interval interval)
{
  tw_widen_gap(set);
  set->above++;
  *tw_after_gap(set) = interval;
}

TW_FUNCTION tw_interval tw_take_after_gap(tw_byte_set *set) { return set->each[set->capacity - set->above--]; }

/* Moves the gap in front of the first interval whose end is no less than this. */
TW_FUNCTION void tw_seek(tw_byte_set *set, unsigned long end)
{
  while (set->below && set->each[set->below - 1].end >= end)
    tw_put_after_gap(set, set->each[--set->below]);
  while (set->above && tw_after_gap(set)->end < end)
    tw_put_before_gap(set, tw_take_after_gap(set));
}

TW_FUNCTION tw_interval tw_hull(tw_interval one, tw_interval other)
{
  return (tw_interval){tw_min(one.start, other.start), tw_max(one.end, other.end)};
}

TW_FUNCTION tw_interval tw_common_part(tw_interval one, tw_interval other)
{
  return (tw_interval){tw_max(one.start, other.start), tw_min(one.end, other.end)};
}

TW_FUNCTION void tw_add_bytes(tw_byte_set *set, tw_interval added)
{
  tw_seek(set, added.start);
  while (set->above && tw_after_gap(set)->start <= added.end)
    added = tw_hull(added, tw_take_after_gap(set));
  tw_put_after_gap(set, added);
}

/* Returns whether the set had any of them. */
TW_FUNCTION int tw_remove_bytes(tw_byte_set *set, tw_interval removed)
{
  int had_any = 0;
  tw_seek(set, removed.start + 1);
  while (set->above && tw_after_gap(set)->start < removed.end) {
    const tw_interval old = tw_take_after_gap(set);
    if (old.start < removed.start)
      tw_put_before_gap(set, (tw_interval){old.start, removed.start});
    if (old.end > removed.end)
      tw_put_after_gap(set, (tw_interval){removed.end, old.end});
    had_any = 1;
  }
  return had_any;
}

/* The first interval of the set's bytes within `range`. If there is none, the empty one at the end of the range. */
TW_FUNCTION tw_interval tw_first_within(tw_byte_set *set, tw_interval range)
{
  tw_seek(set, range.start + 1);
  if (set->above && range.start < range.end && tw_after_gap(set)->start < range.end)
    return tw_common_part(*tw_after_gap(set), range);
  return (tw_interval){range.end, range.end};
}

/* A loop over all such intervals. Its body may change the set up to the end of `part`. */
#define TW_EACH_WITHIN(part, set, range)                                                                               \
  for (tw_interval part = tw_first_within(set, range); part.start < part.end;                                          \
       part = tw_first_within(set, (tw_interval){part.end, (range).end}))

TW_FUNCTION int tw_compare_intervals(const void *left, const void *right)
{
  const tw_interval *one = left, *other = right;
  return (one->start > other->start) - (one->start < other->start);
}

/* Some elements of an array, as a plain list of intervals before the gap. They may touch or overlap. */
typedef struct {
  tw_gpu_visitor visitor;
  tw_byte_set list;
  int is_unsorted;
} tw_byte_lister;

TW_FUNCTION void tw_list_run(tw_gpu_visitor *visitor, const long *subscripts, long count)
{
  tw_byte_lister *lister = (tw_byte_lister *)visitor;
  const tw_array *host = visitor->array->host;
  const long step = tw_gpu_step(host, count);
  const long together = step == host->bytes ? count : 1;
  const char *first = tw_address(host, subscripts);
  for (long done = 0; done < count; done += together) {
    const tw_interval next = tw_bytes_at(first + done * step, together * host->bytes);
    tw_interval *last = lister->list.below ? &lister->list.each[lister->list.below - 1] : NULL;
    lister->is_unsorted |= last && next.start < last->start;
    if (last && last->end == next.start)
      last->end = next.end;
    else
      tw_put_before_gap(&lister->list, next);
  }
}

/* The bytes of the listed elements, in the order of their addresses. Free `each`. */
TW_FUNCTION tw_byte_set tw_list_bytes(const tw_gpu_array *array, tw_gpu_lister *list, const long *size)
{
  tw_byte_lister lister = {{array, tw_list_run}, {0}, 0};
  list(size, &lister.visitor);
  if (lister.is_unsorted)
    qsort(lister.list.each, lister.list.below, sizeof *lister.list.each, tw_compare_intervals);
  return lister.list;
}
