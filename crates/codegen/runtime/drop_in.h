/* Rank 0 runs the user's program, and the other ranks wait to serve its regions. */
#include "phases.h"

typedef struct tw_region {
  void (*serve)(const long *size, tw_array *arrays);
  int line;          /* in the user's file */
  int sizes, arrays; /* how many it has */
  int number;        /* the same on all ranks, from 1 on */
  int resident;      /* whether its arrays may be on the ranks already */
  int has_open_rows; /* whether some such array has rows without a declared length */
  struct tw_region *earlier;
} tw_region;

TW_FUNCTION void tw_register(tw_region *region);
TW_FUNCTION int tw_launch(const tw_region *region, const long *size, tw_array *arrays);
