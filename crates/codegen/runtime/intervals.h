/* Ranges of addresses in the user's program. */
#include "arrays.h"

/* From `start` to before `end`. */
typedef struct {
  unsigned long start, end;
} tw_interval;

TW_FUNCTION inline tw_interval tw_bytes_at(const volatile void *address, unsigned long bytes)
{
  return (tw_interval){(unsigned long)address, (unsigned long)address + bytes};
}

TW_FUNCTION inline int tw_meet(tw_interval one, tw_interval other) { return one.start < other.end && other.start < one.end; }

TW_FUNCTION inline int tw_contains(tw_interval outer, tw_interval inner)
{
  return outer.start <= inner.start && inner.end <= outer.end;
}
