/* The arrays of a program in which no rank holds a whole one. */
#include "phases.h"

/* Runs `work` on each of this rank's blocks of an array. */
TW_FUNCTION void tw_for_own(tw_team *team, int array, tw_work *work);
/* Runs `work` on rank 0 with a few rows of the array at a time: the first and last of them are its `when`. */
TW_FUNCTION void tw_for_rows(tw_team *team, int array, tw_work *work);
