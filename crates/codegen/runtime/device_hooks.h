/* Takes the place of tw_gpu_copy_out where the user's statements have hooks. */
TW_FUNCTION void tw_gpu_leave_to_hooks(const tw_gpu_call *call);
