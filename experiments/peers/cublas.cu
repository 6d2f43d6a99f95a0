/* The product of data/kernels/matmul.c at its large size, by cuBLAS without tensor cores, and a copy on the device. */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int status, const char *what)
{
  if (status == 0)
    return;
  fprintf(stderr, "%s failed with error %d\n", what, status);
  exit(1);
}

static double *zeros(size_t count)
{
  double *values;
  require(cudaMalloc(&values, count * sizeof *values), "cudaMalloc");
  require(cudaMemset(values, 0, count * sizeof *values), "cudaMemset");
  return values;
}

template <typename Work> static double best_seconds(Work work)
{
  cudaEvent_t start, end;
  require(cudaEventCreate(&start), "cudaEventCreate");
  require(cudaEventCreate(&end), "cudaEventCreate");
  double best = 1e9;
  for (int round = 0; round < 5; round++) {
    float milliseconds;
    cudaEventRecord(start);
    work();
    cudaEventRecord(end);
    require(cudaEventSynchronize(end), "cudaEventSynchronize");
    cudaEventElapsedTime(&milliseconds, start, end);
    best = milliseconds / 1e3 < best ? milliseconds / 1e3 : best;
  }
  return best;
}

int main(void)
{
  const size_t n = 1400, m = 1500, p = 1300, copied = 1 << 27;
  double *C = zeros(n * m), *A = zeros(n * p), *B = zeros(p * m), *from = zeros(copied), *to = zeros(copied);
  const double one = 1;
  cublasHandle_t blas;
  require(cublasCreate(&blas), "cublasCreate");
  require(cublasSetMathMode(blas, CUBLAS_PEDANTIC_MATH), "cublasSetMathMode");
  /* cuBLAS counts in columns, so it gets the transposed product. */
  const double product = best_seconds(
      [&] { require(cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, m, n, p, &one, B, m, A, p, &one, C, m), "cublasDgemm"); });
  const double copy =
      best_seconds([&] { require(cudaMemcpy(to, from, copied * sizeof *to, cudaMemcpyDeviceToDevice), "cudaMemcpy"); });
  printf("product %g\nbandwidth %g\n", product, 2.0 * copied * sizeof *to / copy);
}
