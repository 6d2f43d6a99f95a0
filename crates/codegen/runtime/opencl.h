/* The device is reached through OpenCL 1.2. */

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#define TW_DRIVER TW_FUNCTION

