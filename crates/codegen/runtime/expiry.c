/* The storage stays where it is, and its pages go back to the system. Those that no step has reached yet take no memory
 * either. So a rank holds its own block, and of each row of its window a page or two. */
#include "expiry.h"

#include <string.h>
#include <sys/mman.h>

/* Drops the pages that hold only `dead` elements of a row. Earlier steps have dropped those without a `newly_dead` one. */
TW_FUNCTION void tw_drop_pages(const tw_array *array, long row, tw_range dead, tw_range newly_dead)
{
  newly_dead = (tw_range){tw_max(newly_dead.first, dead.first), tw_min(newly_dead.last, dead.last)};
  if (!tw_length(newly_dead))
    return;
  const long subscripts[] = {row, 0};
  char *start_of_row = tw_address(array, subscripts);
#ifdef TILEWRIGHT_STRICT
  /* Small arrays fill no page, and a read that comes too late is to show there too. */
  memset(start_of_row + newly_dead.first * array->bytes, 0x55, tw_length(newly_dead) * array->bytes);
#endif
#ifdef MADV_DONTNEED
  extern int getpagesize(void);
  const long page = getpagesize();
  const long origin = (long)start_of_row, bytes = array->bytes;
  const long first = (origin + tw_max(dead.first * bytes + page - 1, newly_dead.first * bytes)) & -page;
  const long end = (origin + tw_min((dead.last + 1) * bytes, (newly_dead.last + 1) * bytes + page - 1)) & -page;
  if (first < end)
    madvise((void *)first, end - first, MADV_DONTNEED);
#endif
}

/* The same, where the `own` elements are to be spared. */
TW_FUNCTION void tw_drop_remote_pages(const tw_array *array, long row, tw_range dead, tw_range newly_dead, tw_range own)
{
  if (!tw_length(own)) {
    tw_drop_pages(array, row, dead, newly_dead);
    return;
  }
  tw_drop_pages(array, row, (tw_range){dead.first, tw_min(dead.last, own.first - 1)}, newly_dead);
  tw_drop_pages(array, row, (tw_range){tw_max(dead.first, own.last + 1), dead.last}, newly_dead);
}

TW_FUNCTION int tw_is_within(long subscript, tw_range range) { return range.first <= subscript && subscript <= range.last; }

TW_FUNCTION void tw_expire_window(const tw_execution *now, int a, tw_widener *find_needed)
{
  const tw_context *context = now->context;
  const tw_array *array = &context->arrays[a];
  tw_home *home = &context->homes[a];
  const int is_users_memory = !array->owned && (context->rank == 0 || !home->kind);
  if (is_users_memory || array->pointers || array->stride[1] != 1)
    return;
  tw_range block[TW_MOST_DIMENSIONS], own[2], needed[2] = {TW_NO_RANGE, TW_NO_RANGE};
  tw_block(tw_grid(now), context->rank, 0, 0, block);
  find_needed(context->size, now->iteration, block, needed);
  for (int d = 0; d < 2; d++) {
    needed[d] = (tw_range){tw_max(needed[d].first, home->held[d].first), tw_min(needed[d].last, home->held[d].last)};
    own[d] = tw_owned(context, a, d, context->rank, array->used[d]);
  }
  if (!home->is_expiring) {
    memcpy(home->first_needed, needed, sizeof needed);
    memcpy(home->needed, needed, sizeof needed);
    home->is_expiring = 1;
  }
  if (!memcmp(home->needed, needed, sizeof needed))
    return;
  const tw_range all = home->first_needed[1], before = home->needed[1];
  for (long row = home->needed[0].first; row <= home->needed[0].last; row++) {
    const tw_range own_columns = tw_is_within(row, own[0]) ? own[1] : TW_NO_RANGE;
    if (tw_is_within(row, needed[0]) && tw_length(needed[1])) {
      tw_drop_remote_pages(array, row, (tw_range){all.first, needed[1].first - 1}, before, own_columns);
      tw_drop_remote_pages(array, row, (tw_range){needed[1].last + 1, all.last}, before, own_columns);
    } else {
      tw_drop_remote_pages(array, row, all, before, own_columns);
    }
  }
  memcpy(home->needed, needed, sizeof needed);
}
