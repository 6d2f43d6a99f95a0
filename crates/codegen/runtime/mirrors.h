/* Arrays that stay on the device from one call to the next. */
#include "gpu.h"
#include "intervals.h"

#define TW_HAS_MIRRORS

/* These two take the place of tw_gpu_copy_in and tw_gpu_copy_out. */
TW_FUNCTION void tw_gpu_enter_mirrors(const tw_gpu_call *call);
TW_FUNCTION void tw_gpu_leave_mirrors(const tw_gpu_call *call);

/* The host is about to read these bytes, or to write some of them. */
TW_FUNCTION void tw_use_on_host(tw_interval bytes, int writes);

/* Brings all back to the host but these intervals. */
TW_FUNCTION void tw_keep_on_device(const tw_interval *kept, int count);
