#include "paths.h"
#include <stdio.h>
#include <stdlib.h>

#ifdef TILEWRIGHT_TRACE
/* Adds a line to the trace, unless it has lately added the same. Returns 0. */
TW_FUNCTION int tw_trace(const char *path, int line, const char *detail)
{
  static unsigned long written[1021];
  const unsigned long event = (unsigned long)detail * 65599 + line, slot = event % 1021;
  if (__atomic_load_n(&written[slot], __ATOMIC_RELAXED) == event)
    return 0;
  __atomic_store_n(&written[slot], event, __ATOMIC_RELAXED);
  const char *name = getenv("TILEWRIGHT_TRACE");
  FILE *file = name ? fopen(name, "a") : NULL;
  if (file) {
    fprintf(file, "%s %d %s\n", path, line, detail);
    fclose(file);
  }
  return 0;
}
#endif
