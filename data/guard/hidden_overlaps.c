/* Two spellings of one element: `p->x` beside `p[i].x`, and an offset that wraps around. */
#include <stdio.h>

#define N 40

struct point {
  double x, y;
};

static void centre(int n, struct point *restrict p)
{
#pragma scop
  for (int i = 0; i < n; i++)
    p[i].x -= p->x;
#pragma endscop
}

static void shift(unsigned n, unsigned offset, double *A)
{
#pragma scop
  for (unsigned i = 1; i < n; i++)
    for (unsigned j = 0; j < n; j++)
      A[i * n + j] += A[i * n + j + offset];
#pragma endscop
}

int main(void)
{
  static struct point points[N];
  static double A[N * N];
  for (int i = 0; i < N * N; i++)
    points[i % N].x = A[i] = 1 + i % 13 / 7.0;
  centre(N, points);
  shift(N, -1u, A);
  for (int i = 0; i < N * N; i++)
    printf("%.17g %.17g\n", points[i % N].x, A[i]);
  return 0;
}
