/* The hooks that are the same for ranks and for a device: scopes, and the wrappers of library functions. */
#include "scopes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* After so many short regions in a row the arrays come back, and the original loops run. */
enum { TW_MOST_SHORT_REGIONS = 1000 };

/* Whether the statement that calls the running function keeps track of the arrays. */
static __thread int tw_caller_keeps;

static void tilewright_need(int kind)
{
  if (kind == TILEWRIGHT_EVERYTHING)
    tw_caller_keeps = 0;
  if (tilewright_has_residents)
    tw_bring_back(kind);
}

static void tilewright_call_keeper(void) { tw_caller_keeps = 1; }
static int tilewright_is_kept_by_caller(void) { return tw_caller_keeps; }

static void tilewright_leave(const int *is_kept)
{
  if (!*is_kept)
    tilewright_need(TILEWRIGHT_EVERYTHING);
  tw_caller_keeps = *is_kept;
}

static void tilewright_bury(const struct tilewright_local *variable)
{
  tw_discard((tw_interval){variable->address, variable->address + variable->bytes});
}

/* Under a name of our own, since only <malloc.h> declares it. */
extern unsigned long tw_allocated_bytes(void *memory) __asm__("malloc_usable_size");

static void tilewright_free(void *memory)
{
  if (tilewright_has_residents)
    tw_discard(tw_bytes_at(memory, tw_allocated_bytes(memory)));
  free(memory);
}

TW_FUNCTION void tw_touch_bytes(const void *address, unsigned long bytes, int writes)
{
  if (tilewright_has_residents)
    tilewright_touch(address, bytes, writes);
}

static void *tilewright_memmove(void *to, const void *from, unsigned long bytes)
{
  tw_touch_bytes(from, bytes, 0);
  tw_overwrite(to, bytes);
  return memmove(to, from, bytes);
}

static void *tilewright_memcpy(void *to, const void *from, unsigned long bytes) { return tilewright_memmove(to, from, bytes); }

static unsigned long tilewright_fread(void *to, unsigned long size, unsigned long count, void *file)
{
  tw_touch_bytes(to, size * count, 1);
  return fread(to, size, count, file);
}

static unsigned long tilewright_fwrite(const void *from, unsigned long size, unsigned long count, void *file)
{
  tw_touch_bytes(from, size * count, 0);
  return fwrite(from, size, count, file);
}

/* A short region is best left to the original loops. But those would bring all arrays back. */
TW_FUNCTION int tw_is_worth_launching(int is_long)
{
  static __thread int short_regions;
  short_regions = is_long || !tilewright_has_residents ? 0 : short_regions + 1;
  return is_long || (short_regions && short_regions <= TW_MOST_SHORT_REGIONS);
}
