/* Loops that stay around the nests: a break on a reduced value, swapped pointers, and output. */
#include <math.h>
#include <stdio.h>

#define N 41
#define EACH(v, from, to) for (int v = (from); v < (to); v++)
#define STORE(target, value) target = value

static void relax(int n, double (*old)[n], double (*new)[n])
{
#pragma scop
  int steps = 0;
  for (;;) {
    double change = 0;
    EACH(i, 1, n - 1) EACH(j, 1, n - 1)
      STORE(new[i][j], 0.2 * (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]));
    EACH(i, 1, n - 1) EACH(j, 1, n - 1) {
      const double step = fabs(new[i][j] - old[i][j]);
      if (step > change)
        change = step;
    }
    double (*swap)[n] = old;
    old = new;
    new = swap;
    printf("%d %a\n", ++steps, change);
    if (change < 1e-2)
      break;
  }
  do
    for (int i = 0; i < n; i++)
      old[i][i] *= 0.5;
  while (old[1][1] > 1e-3);
#pragma endscop
  printf("%d steps, line %d\n", steps, __LINE__);
}

int main(void)
{
  static double A[N][N], B[N][N];
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      A[i][j] = B[i][j] = (i * 7 + j * 3) % 11 + 1;
  relax(N, A, B);
  for (int i = 0; i < N; i++)
    printf("%a %a\n", A[i][i], B[i][N / 2]);
  return 0;
}
