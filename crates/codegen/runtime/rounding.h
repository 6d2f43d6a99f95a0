/* How floating-point results are rounded, and whether tiny ones become 0. Each thread and each rank has a
 * setting of its own, so those that work for a region take on that of its caller. The default is 0. */
#include "arrays.h"

TW_FUNCTION long tw_rounding(void);
/* Returns the setting before it. */
TW_FUNCTION __attribute__((noinline)) long tw_round_as(long rounding);
