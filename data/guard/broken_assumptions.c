/* Calls for which the model is not the program: a row that is too short, an unsigned bound that
 * wraps, shared rows, an index array that points into the output, and a size that is overwritten. */
#include <stdio.h>

static void rows(int n, int m, int length, double *A)
{
#pragma scop
  for (int j = 0; j < m; j++)
    for (int i = 1; i < n; i++)
      A[i * length + j] = 0.5 * A[i * length + j] + 0.25 * A[(i - 1) * length + j];
#pragma endscop
}

static void wraps(unsigned first, unsigned count, double *A)
{
#pragma scop
  for (unsigned i = 0; i < first + count; i++)
    A[i] += i;
#pragma endscop
}

static void shared_rows(int n, double **A)
{
#pragma scop
  for (int j = 1; j < n; j++)
    for (int i = 0; i < n; i++)
      A[i][j] = A[i][j - 1] * 0.5 + A[i][j] * 0.25 + i;
#pragma endscop
}

static void gather(int n, double *to, const double *from, const int *at)
{
#pragma scop
  for (int j = 0; j < 2; j++)
    for (int i = 0; i < n; i++)
      to[2 * i + j] = from[at[i]] + 1;
#pragma endscop
}

static int limit[8] = {8};

static void shrinks(int *target)
{
#pragma scop
  for (int i = 0; i < limit[0]; i++)
    target[i] = 3;
#pragma endscop
}

int main(void)
{
  static double A[400];
  double *twice[6] = {A, A + 20, A, A + 40, A + 21, A + 60};
  int at[10];
  for (int i = 0; i < 400; i++)
    A[i] = i % 17;
  for (int i = 0; i < 10; i++)
    at[i] = 199 + 2 * i;
  rows(12, 9, 5, A);
  wraps(-3u, 10, A);
  shared_rows(6, twice);
  gather(10, A + 200, A, at);
  shrinks(limit);
  for (int i = 0; i < 400; i++)
    printf("%a %d\n", A[i], limit[i % 8]);
  return 0;
}
