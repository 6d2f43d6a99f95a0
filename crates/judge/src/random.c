/* A random affine program. */
#include <stdio.h>

#define SIDE SIDE_VALUE
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
DEFINITIONS

static double A[SIDE][SIDE], B[SIDE][SIDE], F[SIDE][SIDE], x[SIDE], y[SIDE];
static COUNT_TYPE K[SIDE][SIDE];
int row_length = SIDE;

static void kernel(SIZE_TYPE n, SIZE_TYPE m, double A[SIDE][SIDE], double B[SIDE][SIDE], double *F,
                   COUNT_TYPE K[SIDE][SIDE], double x[SIDE], double y[SIDE])
{
  const int side = row_length;
  int i = -7, j = -8, k = -9;
  double s = 0.25, t = 0.75;
  TOTAL_TYPE total = 1, best = 2;
#pragma scop
  REGION
#pragma endscop
  SHOWN
}

static void show(const void *array, size_t bytes)
{
  unsigned long hash = 0;
  for (size_t at = 0; at < bytes; at++)
    hash = hash * 1000003 + ((const unsigned char *)array)[at];
  printf("%lx\n", hash);
}

int main(void)
{
  for (int row = 0; row < SIDE; row++) {
    x[row] = row * 29 % 31 / 31.0;
    y[row] = row * 17 % 23 / 23.0;
    for (int column = 0; column < SIDE; column++) {
      A[row][column] = (row * 7 + column * 13) % 37 / 37.0;
      B[row][column] = (row * 11 + column * 5) % 41 / 41.0;
      F[row][column] = (row * 3 + column * 19) % 43 / 43.0;
      K[row][column] = (row * 131 + column * 71) % 1009;
    }
  }
  CALLS
  show(A, sizeof A);
  show(B, sizeof B);
  show(F, sizeof F);
  show(K, sizeof K);
  show(x, sizeof x);
  show(y, sizeof y);
  return 0;
}
