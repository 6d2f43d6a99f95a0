/* Windows that give their memory back when no later step reads it. */
#include "phases.h"

/* `find_needed` gives a box around the matrix's remote elements that a block reads in this step or a later one. */
TW_FUNCTION void tw_expire_window(const tw_execution *now, int array, tw_widener *find_needed);
