#include <cuda_runtime.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Weak, so that a program may have several files of kernels. */
#define TW_DRIVER extern "C" __attribute__((weak))

/* The words in which the kernels are written. `tw_index` is `int` or `long`. */
#define TW_ENTRY(x, y, z) template <typename tw_index> static __global__ void __launch_bounds__(x * y * z)
#define TW_GLOBAL
#define TW_RESTRICT __restrict__
#define TW_SHARED __shared__ __align__(16)
#define TW_BARRIER() __syncthreads()
#define TW_THREAD_X ((int)threadIdx.x)
#define TW_THREAD_Y ((int)threadIdx.y)
#define TW_THREAD_Z ((int)threadIdx.z)
#define TW_BLOCK_X ((tw_index)blockIdx.x)
#define TW_BLOCK_Y ((tw_index)blockIdx.y)
#define TW_BLOCK_Z ((tw_index)blockIdx.z)
#define TW_BLOCKS_X ((tw_index)gridDim.x)
#define TW_BLOCKS_Y ((tw_index)gridDim.y)
#define TW_BLOCKS_Z ((tw_index)gridDim.z)

/* A variable of the user's may be set and never used. */
#pragma nv_diag_suppress 550

template <typename A, typename B> __device__ inline auto tw_min(A a, B b) { return a < b ? a : b; }
template <typename A, typename B> __device__ inline auto tw_max(A a, B b) { return a > b ? a : b; }
template <typename A, typename B> __device__ inline auto tw_floor_div(A a, B b) { return (a < 0 ? a - b + 1 : a) / b; }

/* The same number, of which the compiler knows nothing. */
__device__ inline int tw_anew(int a)
{
  asm volatile("" : "+r"(a));
  return a;
}
__device__ inline long tw_anew(long a)
{
  asm volatile("" : "+l"(a));
  return a;
}

/* Of numbers that are not negative. */
template <typename A> __device__ inline A tw_quotient(A a, A b, unsigned long inverse)
{
  return sizeof(A) == 4 ? (A)__umul64hi(inverse, 2u * (unsigned)a) : a / b;
}
template <typename A> __device__ inline A tw_remainder(A a, A b, unsigned long inverse)
{
  return a - tw_quotient(a, b, inverse) * b;
}
