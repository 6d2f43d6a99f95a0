/* Forward substitution: each row is one chain, and ends in a division on the diagonal. */
#include <stdio.h>

#define N 77

static double L[N][N], x[N];

static void kernel(int n)
{
#pragma scop
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++)
      x[i] -= L[i][j] * x[j];
    x[i] /= L[i][i];
  }
#pragma endscop
}

int main(void)
{
  for (int i = 0; i < N; i++)
    for (int j = 0; j <= i; j++)
      L[i][j] = i == j ? 3.0 + i % 5 : (29 * i + 17 * j) % 53 / 530.0;

  for (int n = 0; n <= N; n += 7) {
    for (int i = 0; i < N; i++)
      x[i] = 1.0 + i % 11;
    kernel(n);
    for (int i = 0; i < N; i++)
      printf("%.17g\n", x[i]);
  }
  return 0;
}
