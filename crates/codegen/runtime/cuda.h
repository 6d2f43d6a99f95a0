/* The device is reached through the file of CUDA kernels, so this one needs none of CUDA's headers. */

#define TW_DRIVER extern

