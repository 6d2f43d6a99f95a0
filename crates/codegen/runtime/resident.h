/* Arrays that stay on their ranks from one region to the next. */
#include "drop_in.h"

TW_FUNCTION void tw_follow_residents(tw_context *context);
TW_FUNCTION void tw_need_resident_storage(tw_context *context);
#ifdef TW_HAS_MIRRORS
TW_FUNCTION void tw_keep_residents_on_device(void);
#endif
TW_FUNCTION int tw_launch_resident(const tw_region *region, const long *size, tw_array *arrays);
