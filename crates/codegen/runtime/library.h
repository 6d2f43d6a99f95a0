/* A function over blocks that the caller has distributed already. */
#include "phases.h"

/* The number of ranks in the communicator, or 0 if MPI does not run or it is none that we can use. */
TW_FUNCTION int tw_count_ranks(const void *communicator);
/* Counts the subscripts that this rank has along a dimension, and lists them unless `subscripts` is null. Returns -1 if
 * there is no such dimension. It dissolves the context. */
TW_FUNCTION long tw_list_owned(tw_context context, int array, int d, long *subscripts);
/* `blocks` has the caller's block of each array, where `is_given`. Returns 0, 3 if a rank has no memory,
 * or 4 if MPI refuses the communicator. It dissolves the context. */
TW_FUNCTION int tw_call(tw_context context, void *const *blocks, const int *is_given, void (*compute)(tw_context *));
