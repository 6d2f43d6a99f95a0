/* Arrays that stay on their ranks from one region of a loop to the next. */
#include "drop_in.h"

TW_FUNCTION void tw_follow_residents(tw_team *team);
TW_FUNCTION void tw_move_in(tw_team *team);
TW_FUNCTION int tw_launch_resident(const tw_region *region, const long *size, tw_array *arrays);
