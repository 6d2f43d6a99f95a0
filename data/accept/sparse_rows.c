/* Sparse matrix-vector products in CSR form, through plain pointers and through temporaries. */
#include <stdio.h>

#define N 300

static void direct(int n, const int *start, const int *column, const double *value, const double *x, double *y)
{
#pragma scop
  for (int i = 0; i < n; i++) {
    y[i] = 0;
    for (int k = start[i]; k < start[i + 1]; k++)
      y[i] += value[k] * x[column[k]];
  }
#pragma endscop
}

static void staged(int n, int entries, const int start[n + 1], const int column[entries],
                   const double value[entries], const double x[n], double y[n])
{
  int i, k;
#pragma scop
  for (i = 0; i < n; i++) {
    const int first = start[i], end = start[i + 1];
    double sum = 0;
    for (k = first; k < end; k++) {
      int at = column[k];
      sum += value[k] * x[at];
    }
    y[i] = sum;
  }
#pragma endscop
}

int main(void)
{
  static int start[N + 1], column[7 * N];
  static double value[7 * N], x[N], y[N];
  for (int i = 0; i < N; i++) {
    start[i + 1] = start[i] + i * i % 7;
    for (int k = start[i]; k < start[i + 1]; k++) {
      column[k] = (k * 37 + i) % N;
      value[k] = 1.0 / (1 + k % 11);
    }
    x[i] = i % 13 * 0.3;
  }
  direct(N, start, column, value, x, y);
  staged(N, start[N], start, column, value, y, x);
  for (int i = 0; i < N; i++)
    printf("%a %a\n", x[i], y[i]);
  return 0;
}
