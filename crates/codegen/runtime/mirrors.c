/* A mirror is a buffer on the device that stands for a range of the host's memory, in the same layout. So an array is
 * found by its address, whichever pointer leads to it and whatever shape a region sees in it.
 *
 * Two sets say where each byte is current. A kernel's reads join `tw_on_device`, and its writes join both sets. Only
 * the bytes that a side lacks ever travel. */
#include "mirrors.h"
#include <stdlib.h>
#include <string.h>

enum {
  /* A smaller array is packed for each call. That takes in the user's plain variables, which have no hooks. */
  TW_SMALLEST_MIRROR = 512,
  /* A box that has a smaller share of the bytes that it spans, such as one column, gets no mirror of its own. */
  TW_SPARSEST_MIRROR = 64,
  /* An element has the alignment on the device that it has on the host, up to this. */
  TW_MIRROR_ALIGNMENT = 256,
  TW_LONGEST_PITCH = 1 << 30,
  TW_MOST_SETTLED = 64,
  TW_MOST_SETTLED_SIZES = 24
};

typedef struct tw_mirror {
  tw_interval bytes;
  void *buffer;
  int kind;    /* the least need of host code that includes one of its arrays */
  int touches; /* by host code, since the last region that used it */
  struct tw_mirror *next;
} tw_mirror;

static __thread tw_mirror *tw_mirrors;
static __thread tw_byte_set tw_on_device, tw_stale_on_host;

#define TW_EACH_MIRROR(mirror) for (tw_mirror *mirror = tw_mirrors; mirror; mirror = mirror->next)
#define TW_ALL_MEMORY ((tw_interval){0, __LONG_MAX__})

/* The host's address for which the start of the buffer stands. */
TW_FUNCTION unsigned long tw_mirror_zero(const tw_mirror *mirror) { return mirror->bytes.start & -TW_MIRROR_ALIGNMENT; }

/* A time loop lists the same elements in every step. This is all that such a list depends on. */
typedef struct {
  tw_gpu_lister *lister;
  void *base;
  long stride[TW_MOST_DIMENSIONS], size[TW_MOST_SETTLED_SIZES];
} tw_listing;

/* The lists whose bytes were added to the sets since those last lost any. */
static __thread tw_listing tw_settled[TW_MOST_SETTLED];
static __thread unsigned long tw_settled_count;

/* Returns 0 if the list is new, and then remembers it. */
TW_FUNCTION int tw_is_settled(const tw_gpu_call *call, const tw_gpu_array *array, tw_gpu_lister *lister)
{
  tw_listing listing = {lister, array->host->base, {0}, {0}};
  if (call->size_count > TW_MOST_SETTLED_SIZES)
    return 0;
  for (int d = 0; d < array->host->rank; d++)
    listing.stride[d] = array->host->stride[d];
  for (int next = 0; next < call->size_count; next++)
    listing.size[next] = call->size[next];
  for (unsigned long known = 0; known < tw_settled_count && known < TW_MOST_SETTLED; known++)
    if (!memcmp(&tw_settled[known], &listing, sizeof listing))
      return 1;
  tw_settled[tw_settled_count++ % TW_MOST_SETTLED] = listing;
  return 0;
}

/* Collects ascending intervals of one mirror. Those of equal length at equal distances travel together. */
typedef struct {
  const tw_mirror *mirror;
  int to_device;
  tw_gpu_transfer transfer;
} tw_shipment;

TW_FUNCTION void tw_finish_shipment(tw_shipment *shipment)
{
  if (shipment->transfer.rows)
    tw_gpu_copy(&shipment->transfer, shipment->to_device);
  shipment->transfer.rows = 0;
}

TW_FUNCTION void tw_ship(tw_shipment *shipment, tw_interval row)
{
  tw_gpu_transfer *open = &shipment->transfer;
  const long bytes = row.end - row.start;
  const long distance = row.start - (unsigned long)open->host;
  if (open->rows == 1)
    open->pitch = distance;
  if (open->rows && bytes == open->bytes && distance == open->rows * open->pitch && open->pitch <= TW_LONGEST_PITCH) {
    open->rows++;
    return;
  }
  tw_finish_shipment(shipment);
  const long offset = row.start - tw_mirror_zero(shipment->mirror);
  *open = (tw_gpu_transfer){shipment->mirror->buffer, offset, (void *)row.start, bytes, 1, 0};
}

TW_FUNCTION void tw_forget_in(tw_byte_set *set, tw_interval bytes)
{
  if (tw_remove_bytes(set, bytes))
    tw_settled_count = 0;
}

TW_FUNCTION void tw_use_on_host(tw_interval bytes, int writes)
{
  TW_EACH_MIRROR(mirror) {
    const tw_interval common = tw_common_part(bytes, mirror->bytes);
    tw_shipment shipment = {mirror, 0, {0}};
    if (common.start >= common.end)
      continue;
    TW_EACH_WITHIN(stale, &tw_stale_on_host, common)
      tw_ship(&shipment, stale);
    tw_finish_shipment(&shipment);
    tw_forget_in(&tw_stale_on_host, common);
    if (writes)
      tw_forget_in(&tw_on_device, common);
  }
}

/* Frees the mirrors in which nothing is current. */
TW_FUNCTION void tw_free_empty_mirrors(void)
{
  for (tw_mirror **link = &tw_mirrors; *link;) {
    tw_mirror *mirror = *link;
    if (tw_first_within(&tw_on_device, mirror->bytes).start < mirror->bytes.end) {
      link = &mirror->next;
      continue;
    }
    *link = mirror->next;
    tw_driver_free(mirror->buffer);
    free(mirror);
  }
  if (tw_mirrors)
    return;
  tw_gpu_free_spares(0);
  free(tw_on_device.each);
  free(tw_stale_on_host.each);
  tw_on_device = tw_stale_on_host = (tw_byte_set){0};
}

TW_FUNCTION void tw_keep_on_device(const tw_interval *kept, int count)
{
  tw_byte_set leaving = {0};
  tw_add_bytes(&leaving, TW_ALL_MEMORY);
  for (int next = 0; next < count; next++)
    if (kept[next].start < kept[next].end)
      tw_remove_bytes(&leaving, kept[next]);
  TW_EACH_WITHIN(part, &leaving, TW_ALL_MEMORY)
    tw_use_on_host(part, 1);
  free(leaving.each);
  tw_free_empty_mirrors();
}

TW_FUNCTION tw_mirror *tw_mirror_around(tw_interval bytes)
{
  TW_EACH_MIRROR(mirror)
    if (tw_contains(mirror->bytes, bytes))
      return mirror;
  return NULL;
}

/* Makes one mirror for these bytes and for all mirrors that have some of them. */
TW_FUNCTION void tw_add_mirror(tw_interval bytes, const char *name)
{
  tw_mirror *added = malloc(sizeof *added);
  if (!added)
    tw_gpu_lacks_memory("host", name);
  *added = (tw_mirror){.bytes = bytes, .kind = __INT_MAX__};
  TW_EACH_MIRROR(mirror)
    if (tw_meet(mirror->bytes, bytes))
      added->bytes = tw_hull(added->bytes, mirror->bytes);
  added->buffer = tw_driver_allocate(added->bytes.end - tw_mirror_zero(added), name);
  for (tw_mirror **link = &tw_mirrors; *link;) {
    tw_mirror *old = *link;
    if (!tw_meet(old->bytes, bytes)) {
      link = &old->next;
      continue;
    }
    const tw_interval moved = old->bytes;
    tw_driver_move(added->buffer, moved.start - tw_mirror_zero(added), old->buffer, moved.start - tw_mirror_zero(old),
                   moved.end - moved.start);
    added->kind = tw_min(added->kind, old->kind);
    *link = old->next;
    tw_driver_free(old->buffer);
    free(old);
  }
  added->next = tw_mirrors;
  tw_mirrors = added;
}

/* The bytes that the array's box spans, if it is to lie in a mirror. Otherwise none. */
TW_FUNCTION tw_interval tw_mirrored_bytes(const tw_gpu_array *array)
{
  const tw_interval none = {0, 0};
  const tw_array *host = array->host;
  if (host->pointers || (unsigned long)host->base % host->bytes || !(array->copied_in || array->copied_out))
    return none;
  tw_interval bytes = tw_bytes_at(host->base, host->bytes);
  double box_bytes = host->bytes;
  for (int d = 0; d < host->rank; d++) {
    const long step = host->stride[d] * host->bytes;
    if (!tw_gpu_count(array->used[d]))
      return none;
    bytes.start += tw_min(array->used[d].first * step, array->used[d].last * step);
    bytes.end += tw_max(array->used[d].first * step, array->used[d].last * step);
    box_bytes *= tw_gpu_count(array->used[d]);
  }
  const unsigned long span = bytes.end - bytes.start;
  if (span < TW_SMALLEST_MIRROR || (span > TW_SPARSEST_MIRROR * box_bytes && !tw_mirror_around(bytes)))
    return none;
  return bytes;
}

/* The elements of a packed array travel through the host. */
TW_FUNCTION void tw_use_listed_on_host(const tw_gpu_call *call, const tw_gpu_array *array, tw_gpu_lister *lister, int writes)
{
  if (!lister || !tw_mirrors)
    return;
  const tw_byte_set listed = tw_list_bytes(array, lister, call->size);
  for (long next = 0; next < listed.below; next++)
    tw_use_on_host(listed.each[next], writes);
  free(listed.each);
}

/* Copies in those of the elements to be read that the device lacks. */
TW_FUNCTION void tw_fill_mirror(const tw_gpu_call *call, const tw_gpu_array *array, const tw_mirror *mirror)
{
  if (!array->copied_in || tw_is_settled(call, array, array->copied_in))
    return;
  const tw_byte_set listed = tw_list_bytes(array, array->copied_in, call->size);
  tw_shipment shipment = {mirror, 1, {0}};
  for (long next = 0; next < listed.below; next++) {
    for (tw_interval rest = listed.each[next]; rest.start < rest.end;) {
      const tw_interval present = tw_first_within(&tw_on_device, rest);
      if (rest.start < present.start)
        tw_ship(&shipment, (tw_interval){rest.start, present.start});
      rest.start = present.end;
    }
    tw_add_bytes(&tw_on_device, listed.each[next]);
  }
  tw_finish_shipment(&shipment);
  free(listed.each);
}

TW_FUNCTION void tw_note_writes(const tw_gpu_call *call, const tw_gpu_array *array)
{
  if (!array->copied_out || tw_is_settled(call, array, array->copied_out))
    return;
  const tw_byte_set listed = tw_list_bytes(array, array->copied_out, call->size);
  for (long next = 0; next < listed.below; next++) {
    tw_add_bytes(&tw_on_device, listed.each[next]);
    tw_add_bytes(&tw_stale_on_host, listed.each[next]);
  }
  free(listed.each);
}

TW_FUNCTION void tw_gpu_enter_mirrors(const tw_gpu_call *call)
{
  tw_interval spans[call->count + 1];
  /* A new mirror may take in an older one, so all are made before any array gets its place. */
  for (int a = 0; a < call->count; a++) {
    tw_gpu_array *array = &call->arrays[a];
    spans[a] = tw_mirrored_bytes(array);
    if (!spans[a].end) {
      if (array->is_argument)
        tw_use_on_host(tw_bytes_at(array->host->base, array->host->bytes), 0);
      tw_use_listed_on_host(call, array, array->copied_in, 0);
      tw_use_listed_on_host(call, array, array->copied_out, 1);
      tw_gpu_pack(array, call->size);
    } else if (!tw_mirror_around(spans[a])) {
      tw_add_mirror(spans[a], array->name);
    }
  }
  for (int a = 0; a < call->count; a++) {
    tw_gpu_array *array = &call->arrays[a];
    if (!spans[a].end)
      continue;
    tw_mirror *mirror = tw_mirror_around(spans[a]);
    mirror->kind = tw_min(mirror->kind, array->kind);
    mirror->touches = 0;
    array->buffer = mirror->buffer;
    array->origin = (long)(tw_mirror_zero(mirror) - (unsigned long)array->host->base) / array->host->bytes;
    memcpy(array->stride, array->host->stride, sizeof array->stride);
    tw_fill_mirror(call, array, mirror);
  }
}

TW_FUNCTION void tw_gpu_leave_mirrors(const tw_gpu_call *call)
{
  TW_EACH_GPU_ARRAY(array, call)
    if (!array->packed_bytes)
      tw_note_writes(call, array);
  tw_gpu_unpack(call);
}
