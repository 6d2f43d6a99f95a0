/* What rank 0's own statements ask of the residents. The other ranks answer as if to a small region. */
#include "resident.h"
#include "scopes.h"

#include <string.h>

/* An array of no more bytes never stays on the ranks, so that a plain variable needs no hook. */
enum { TW_SMALL_ARRAY = 64 };

typedef enum { TW_FETCH, TW_STORE_BACK, TW_GATHER, TW_EVICT, TW_DISCARD, TW_FILL } tw_request;

/* What host code has written since the last region. The owners get it before anything else happens. */
static tw_interval tw_patches[TW_MOST_TOUCHES];
static int tw_patch_count;

TW_FUNCTION int tw_covers(tw_interval outer, const tw_resident *resident) { return tw_contains(outer, resident->home.bytes); }

TW_FUNCTION void tw_fill_run(void *state, const long *subscripts, long length)
{
  const tw_resident *resident = ((void **)state)[0];
  memset(tw_address(&resident->local, subscripts), *(const long *)((void **)state)[1], length * resident->local.bytes);
}

/* All ranks call it. Each sets its own elements, as memset would. */
TW_FUNCTION void tw_fill(tw_resident *resident, long byte)
{
  struct tw_transport transport;
  const tw_context context = tw_context_of(resident, &transport);
  void *state[] = {resident, &byte};
  TW_USE_ON_HOST(tw_stored_bytes(resident), 1);
  tw_walk(&context, 0, context.rank, resident->user.used, tw_fill_run, state);
  resident->is_stale_on_root = 1;
}

/* The sizes are a request, the interval that it is about, and a detail: a kind of arrays, or a byte. */
TW_FUNCTION void tw_answer(const long *size, tw_array *no_arrays)
{
  const tw_request request = size[0];
  tw_interval interval = {size[1], size[2]};
  const tw_filter filter = {&interval, 1, 1, 1};
  (void)no_arrays;
  TW_EACH_RESIDENT(resident) {
    if (!tw_meet(interval, resident->home.bytes))
      continue;
    if (request == TW_FETCH && resident->is_stale_on_root)
      tw_move_with_root(resident, filter, TW_SENDING);
    else if (request == TW_STORE_BACK)
      tw_move_with_root(resident, filter, TW_RECEIVING);
    else if (request == TW_GATHER && resident->home.kind <= size[3])
      tw_gather_resident(resident);
    else if (request == TW_DISCARD && tw_covers(interval, resident))
      tw_drop(resident);
    else if (request == TW_EVICT || request == TW_DISCARD)
      tw_evict(resident);
    else if (request == TW_FILL)
      tw_fill(resident, size[3]);
  }
}

static tw_region tw_requests = {.serve = tw_answer, .sizes = 4};

__attribute__((constructor(101))) static void tw_register_requests(void) { tw_register(&tw_requests); }

/* Has the ranks serve the region. Hooks do nothing meanwhile, since generated code may call the user's functions. */
TW_FUNCTION int tw_launch_from_host(const tw_region *region, const long *size, tw_array *arrays)
{
  const int had_residents = tilewright_has_residents;
  tilewright_has_residents = 0;
  const int has_run = tw_launch(region, size, arrays);
  tilewright_has_residents = has_run ? tw_residents != NULL : had_residents;
  return has_run;
}

TW_FUNCTION void tw_send_request(tw_request request, tw_interval interval, long detail)
{
  long size[] = {request, interval.start, interval.end, detail};
  tw_array no_arrays[1] = {{0}};
  tw_launch_from_host(&tw_requests, size, no_arrays);
}

/* The patches stay listed until a region starts, since the statement that writes one may not have ended. */
TW_FUNCTION void tw_store_patches(void)
{
  for (int patch = 0; patch < tw_patch_count; patch++)
    tw_send_request(TW_STORE_BACK, tw_patches[patch], 0);
}

TW_FUNCTION void tw_ask(tw_request request, tw_interval interval, long detail)
{
  int is_patched = 0;
  for (int patch = 0; patch < tw_patch_count; patch++)
    is_patched |= request != TW_FETCH || tw_meet(tw_patches[patch], interval);
  if (is_patched)
    tw_store_patches();
  tw_send_request(request, interval, detail);
  if (!tw_residents)
    tw_patch_count = 0;
}

TW_FUNCTION tw_resident *tw_resident_in(tw_interval interval)
{
  TW_EACH_RESIDENT(resident)
    if (tw_meet(interval, resident->home.bytes))
      return resident;
  return NULL;
}

static void tw_bring_back(int kind)
{
  const tw_interval all = {0, __LONG_MAX__};
  int is_missing = kind == TILEWRIGHT_EVERYTHING;
  TW_EACH_RESIDENT(resident)
    is_missing |= resident->is_stale_on_root && resident->home.kind <= kind;
  if (is_missing)
    tw_ask(kind == TILEWRIGHT_EVERYTHING ? TW_EVICT : TW_GATHER, all, kind);
}

static void tilewright_touch(const volatile void *address, unsigned long bytes, int writes)
{
  const tw_interval interval = tw_bytes_at(address, bytes);
  int is_stale = 0, is_resident = 0;
  TW_EACH_RESIDENT(resident) {
    const tw_interval extent = resident->home.bytes;
    if (!tw_meet(interval, extent))
      continue;
    is_resident = 1;
    if (resident->is_stale_on_root && (++resident->touches > TW_MOST_TOUCHES || tw_covers(interval, resident)))
      tw_ask(TW_GATHER, extent, TILEWRIGHT_ALL_VALUES);
    is_stale |= resident->is_stale_on_root;
  }
  if (is_stale)
    tw_ask(TW_FETCH, interval, 0);
  if (!writes || !is_resident)
    return;
  if (tw_patch_count < TW_MOST_TOUCHES)
    tw_patches[tw_patch_count++] = interval;
  else
    tw_ask(TW_EVICT, interval, 0);
}

static void tw_discard(tw_interval interval)
{
  if (tilewright_has_residents && tw_resident_in(interval))
    tw_ask(TW_DISCARD, interval, 0);
}

static void tw_overwrite(void *address, unsigned long bytes)
{
  const tw_interval interval = tw_bytes_at(address, bytes);
  const tw_resident *resident = tilewright_has_residents ? tw_resident_in(interval) : NULL;
  if (resident && tw_covers(interval, resident))
    tw_discard(interval);
  else
    tw_touch_bytes(address, bytes, 1);
}

/* If the bytes are just those of one resident, its owners set them. */
static void *tilewright_memset(void *to, int byte, unsigned long bytes)
{
  const tw_interval interval = tw_bytes_at(to, bytes);
  int residents = 0, is_whole = 0;
  for (const tw_resident *resident = tilewright_has_residents ? tw_residents : NULL; resident; resident = resident->next) {
    unsigned long own_bytes = resident->user.bytes;
    for (int d = 0; d < resident->user.rank; d++)
      own_bytes *= tw_length(resident->user.used[d]);
    residents += tw_meet(interval, resident->home.bytes);
    const int has_same_ends = !memcmp(&interval, &resident->home.bytes, sizeof interval);
    is_whole |= own_bytes == bytes && has_same_ends && tw_is_ascending(&resident->user);
  }
  if (residents == 1 && is_whole && !tw_patch_count) {
    tw_ask(TW_FILL, interval, byte);
    return to;
  }
  tw_overwrite(to, bytes);
  return memset(to, byte, bytes);
}

/* Scalars are read and written on rank 0, so an array that holds one has to be there at the time. */
TW_FUNCTION int tw_launch_resident(const tw_region *region, const long *size, tw_array *arrays)
{
  if (tw_why_alone(region))
    return tw_launch(region, size, arrays);
  for (const tw_array *array = arrays; region->has_open_rows && array < arrays + region->arrays; array++)
    if (array->rank > 1 && tw_is_users_array(array) && !tw_is_row_major(array))
      return tw_trace("original", region->line, "the rows of an array overlap, or run backwards");
  for (const tw_array *scalar = arrays; scalar < arrays + region->arrays; scalar++) {
    const tw_interval interval = tw_bytes_at(scalar->base, scalar->bytes);
    if (!scalar->rank && scalar->base && tw_resident_in(interval))
      tw_ask(scalar->written ? TW_EVICT : TW_FETCH, interval, 0);
  }
  tw_store_patches();
  tw_patch_count = 0;
  tw_launch_from_host(region, size, arrays);
  for (const tw_resident *resident = tw_residents; resident;) {
    const tw_interval extent = resident->home.bytes;
    if (extent.end - extent.start > TW_SMALL_ARRAY) {
      resident = resident->next;
      continue;
    }
    tw_ask(TW_EVICT, extent, 0);
    resident = tw_residents;
  }
  return 1;
}
