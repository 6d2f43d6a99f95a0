/* A function over blocks that the caller has distributed already. */
#include "phases.h"

TW_FUNCTION long tw_list_owned(tw_team team, int array, int d, long *subscripts);
/* `blocks` has the caller's block of each array, where `is_given`. Returns 0, or 3 if a rank has no memory. */
TW_FUNCTION int tw_call(tw_team team, void *const *blocks, const int *is_given, void (*compute)(tw_team *));
