/* Visits to the elements of an array of which no rank holds all, to initialise, sum or print them. */
#include "phases.h"

/* Runs `work` on each of this rank's blocks of an array. */
TW_FUNCTION void tw_for_own(tw_context *context, int array, tw_work *work);
/* Runs `work` on rank 0 with a few rows of the array at a time. Its `iteration` holds the first and last of them. */
TW_FUNCTION void tw_for_rows(tw_context *context, int array, tw_work *work);
