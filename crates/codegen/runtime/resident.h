/* Arrays that stay on their ranks from one region to the next. */
#include "drop_in.h"

TW_FUNCTION void tw_follow_residents(tw_context *context);
TW_FUNCTION void tw_need_resident_storage(tw_context *context);
TW_FUNCTION int tw_is_worth_launching(int is_long);
TW_FUNCTION int tw_launch_resident(const tw_region *region, const long *size, tw_array *arrays);
