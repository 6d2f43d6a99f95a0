/* The product of data/kernels/matmul.c, by the BLAS. */
#include <cblas.h>

#include "harness.h"

int main(void)
{
  int n = sized(67, 1400, 4000), m = sized(53, 1500, 4100), p = sized(71, 1300, 3900);
  double *C = new_doubles((size_t)n * m, 1), *A = new_doubles((size_t)n * p, 1), *B = new_doubles((size_t)p * m, 1);
  TIMED(cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, m, p, 1, A, p, B, m, 1, C, m));
  show_doubles(C, (size_t)n * m);
  return 0;
}
