/* A function over blocks that the caller has distributed already. */
#include "phases.h"

/* The number of ranks in the communicator, or 0 if MPI does not run or it is none that we can use. */
TW_FUNCTION int tw_count_ranks(const void *communicator);
/* Counts the subscripts that this rank has along a dimension, and lists them unless `subscripts` is null. Returns -1 if
 * there is no such dimension. It dissolves the context. */
TW_FUNCTION long tw_list_owned(tw_context context, int array, int d, long *subscripts);
/* The caller's part of an array. */
typedef struct {
  int is_given;
  void *first;        /* the rank's first own element */
  const long *stride; /* in elements, or null for dense rows */
  const long *ghosts; /* the layers around the own elements that may be overwritten, or null for none */
} tw_callers_block;

/* Returns 0, 3 if a rank has no memory, or 4 if MPI refuses the communicator. It dissolves the context. */
TW_FUNCTION int tw_call(tw_context context, const tw_callers_block *blocks, void (*compute)(tw_context *));
