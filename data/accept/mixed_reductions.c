/* Updates that look like one reduction or one product, and are not. */
#include <stdio.h>

#define N 300
#define M 40

static int A[N][M], R[N][2];
static double X[M][M], Y[M][M], C[M][M][2];

static void kernel(int n, int m, int half, long out[2], int copy[N])
{
  long s = 5, t = 7;
#pragma scop
  for (int i = 0; i < n; i++)
    if (i < half)
      s += A[i][0];
    else
      s ^= A[i][1];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      R[i][0] += A[i][j];
      R[i][1] ^= A[i][j];
    }
  for (int i = 0; i < n; i++)
    if (half > 100)
      t += A[i][2];
    else
      copy[i] = t;
  for (int i = 0; i < m; i++)
    for (int j = 0; j < m; j++)
      for (int k = 0; k < m; k++)
        C[i][j][(i + j) % 2] += X[i][k] * Y[k][j];
#pragma endscop
  out[0] = s;
  out[1] = t;
}

int main(void)
{
  static int copy[N];
  long out[2];
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++) {
      A[i][j] = (31 * i + 17 * j + i * j) % 1009;
      X[i % M][j] = A[i][j] / 7.0;
      Y[j][i % M] = A[i][j] / 3.0 + j;
    }
  for (int half = 50; half < N; half += 100) {
    kernel(N, M, half, out, copy);
    printf("%ld %ld\n", out[0], out[1]);
    for (int i = 0; i < N; i++)
      printf("%d %d %d\n", R[i][0], R[i][1], copy[i]);
  }
  for (int i = 0; i < M; i++)
    for (int j = 0; j < M; j++)
      printf("%.17g %.17g\n", C[i][j][0], C[i][j][1]);
  return 0;
}
