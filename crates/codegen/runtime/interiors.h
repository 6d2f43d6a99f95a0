/* Sweeps that compute the rim of a block at once, and its interior later, together with those of the next steps. */
#include "phases.h"

/* What a phase does with an array that the region writes. */
typedef struct {
  int array, writes;
  long reach; /* the farthest neighbouring cell that it reads */
} tw_use;

struct tw_deferral {
  int depth;       /* the loops around the phase */
  int spans_steps; /* whether the interiors of several steps may add up */
  /* Along each axis, the narrowest rim that holds all cells which send or receive. */
  struct {
    long cells;
    int is_ring;
  } margins[TW_MOST_DIMENSIONS];
  int use_count;
  const tw_use *uses;
};

TW_FUNCTION void tw_compute_due_interiors(const tw_execution *now);
TW_FUNCTION void tw_compute_rim(const tw_execution *now);
TW_FUNCTION void tw_compute_interiors(tw_context *context);
