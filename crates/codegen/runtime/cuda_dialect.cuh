#include <cuda_runtime.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Weak, so that a program may have several files of kernels. */
#define TW_DRIVER extern "C" __attribute__((weak))

/* The words in which the kernels are written. Small blocks leave registers for a second one,
 * which runs while the first waits at a barrier. */
#define TW_ENTRY(x, y, z) static __global__ void __launch_bounds__(x * y * z, x * y * z <= 256 ? 2 : 1)
#define TW_GLOBAL
#define TW_RESTRICT __restrict__
#define TW_SHARED __shared__ __align__(16)
#define TW_BARRIER() __syncthreads()
#define TW_THREAD_X ((int)threadIdx.x)
#define TW_THREAD_Y ((int)threadIdx.y)
#define TW_THREAD_Z ((int)threadIdx.z)
#define TW_BLOCK_X ((long)blockIdx.x)
#define TW_BLOCK_Y ((long)blockIdx.y)
#define TW_BLOCK_Z ((long)blockIdx.z)
#define TW_BLOCKS_X ((long)gridDim.x)
#define TW_BLOCKS_Y ((long)gridDim.y)
#define TW_BLOCKS_Z ((long)gridDim.z)

/* A variable of the user's may be set and never used. */
#pragma nv_diag_suppress 550

__device__ inline long tw_min(long a, long b) { return a < b ? a : b; }
__device__ inline long tw_max(long a, long b) { return a > b ? a : b; }
__device__ inline long tw_floor_div(long a, long b) { return (a < 0 ? a - b + 1 : a) / b; }
