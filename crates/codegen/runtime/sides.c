/* The variable is read at each call of a region, so a program can tune itself with setenv. */
#include "sides.h"
#include <stdio.h>
#include <stdlib.h>

TW_FUNCTION long tw_tile_side(int position, long otherwise)
{
  const char *rest = getenv("TILEWRIGHT_TILE_SIZES");
  if (!rest || !*rest)
    return otherwise;
  for (;; position--) {
    char *end;
    const long side = strtol(rest, &end, 10);
    while (*end == ' ')
      end++;
    if (side < 1 || side > 1L << 24 || (*end && *end != ',')) {
      fprintf(stderr, "tilewright: TILEWRIGHT_TILE_SIZES must hold sizes from 1 to 16777216, as in 32,32,256\n");
      exit(1);
    }
    if (position == 0 || !*end)
      return side;
    rest = end + 1;
  }
}
