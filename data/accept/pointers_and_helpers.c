/* Row pointers, pointer arithmetic, pure helpers, file-scope arrays, `continue`, a branch on data
 * around loops, and flat subscripts in three dimensions. */
#include <complex.h>
#include <stdio.h>

enum { N = 23, M = 17, P = 5 };
static const double weights[3] = {0.25, 0.5, 0.25};
static double field[N][M], cube[N * M * P];
static double complex waves[N];
static long double fine[N];
static int rows = N;

static double blend(double a, double b, int which)
{
  double sum = 0;
  for (int k = 0; k <= which; k++)
    sum += weights[k] * (k % 2 ? a : b);
  return sum;
}

static void kernel(int m, int p, double *flat, double *volume, const char *skip, double *total)
{
  register int i;
#pragma scop
  for (i = 1; i != rows; ++i) {
    double *row = flat + i * m;
    const double *above = &field[i - 1][0];
    for (int j = 0; j < m && j < i + 9; j++) {
      if (j == i)
        continue;
      *(row + j) = blend(row[j], above[j], 2) + flat[i * m - m + (m - 1 - j)];
    }
    if (skip[i]) {
      for (int j = 0; j < m; j++)
        field[i][j] = row[j];
    } else
      for (int j = m - 1; j >= 1; j--)
        field[i][j] += field[i][j - 1];
    waves[i] = waves[i - 1] * I + 0.5;
    fine[i] = fine[i - 1] + 0.1L;
  }
  for (i = 1; i < rows; i++)
    for (int j = 1; j < m; j++)
      for (int k = 0; k < p; k++) {
        const int at = (i * m + j) * p + k;
        const double near[2] = {volume[at - p], volume[at - m * p]};
        volume[at] = 0.5 * near[0] + 0.25 * near[1] + 1;
        *total += volume[at];
      }
#pragma endscop
}

int main(void)
{
  static double flat[N * M];
  char skip[N];
  double total = 0;
  for (int i = 0; i < N; i++) {
    skip[i] = i % 3 == 1;
    for (int j = 0; j < M; j++)
      flat[i * M + j] = field[i][j] = (i * 5 + j * 3) % 7 / 8.0;
  }
  kernel(M, P, flat, cube, skip, &total);
  for (int i = 0; i < N * M; i++)
    printf("%a %a %a\n", flat[i], field[i / M][i % M], cube[i * P]);
  printf("%a %a %a %La\n", total, creal(waves[N - 1]), cimag(waves[N - 1]), fine[N - 1]);
  return 0;
}
