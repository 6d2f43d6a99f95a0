/* Gaussian elimination with partial pivoting, as textbooks give it. */
#include "app.h"

static void factor(int n, double A[n][n], int *pivots)
{
#pragma scop
  for (int k = 0; k < n; k++) {
    int best = k;
    for (int i = k + 1; i < n; i++)
      if (fabs(A[i][k]) > fabs(A[best][k]))
        best = i;
    pivots[k] = best;
    for (int j = 0; j < n; j++) {
      double held = A[k][j];
      A[k][j] = A[best][j];
      A[best][j] = held;
    }
    OMP(omp parallel for)
    for (int i = k + 1; i < n; i++) {
      A[i][k] /= A[k][k];
      for (int j = k + 1; j < n; j++)
        A[i][j] -= A[i][k] * A[k][j];
    }
  }
#pragma endscop
}

int main(void)
{
  int n = sized(47, 2400, 3600), *pivots = new_ints(n, 0);
  double (*A)[n] = new_doubles((size_t)n * n, 1);
  for (int i = 0; i < n; i++)
    A[i][(7 * i + 3) % n] += n;
  TIMED(factor(n, A, pivots));
  WORK(n * n * n / 3 * 2, double, n * n * n / 3 * 16);
  show_doubles(A, (size_t)n * n);
  show_ints(pivots, n);
  return 0;
}
