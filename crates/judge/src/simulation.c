#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 604, STRIDE = 707 };
static double grids[3][ROWS * STRIDE], signal[80], row[STRIDE];
static unsigned char wall[ROWS][STRIDE];
static int cost[ROWS][STRIDE];

static void simulate(int steps, int n, int m, double *first, double *second, double *third)
{
  const int stride = STRIDE - n % 2, origin = 2 * stride + 2, side = n < m ? n : m;
  double *u = first + origin, *v = second + origin, *w = third + origin, last = 0;
  int is_clipped = 0;
#pragma scop
REGION
#pragma endscop
  printf("%d %d %a %a %a %a\n", is_clipped, side + steps, last, *u, *v, *w);
}

static void show(const void *data, size_t bytes)
{
  unsigned long hash = 0;
  for (size_t at = 0; at < bytes; at++)
    hash = hash * 1099511628211UL + ((const unsigned char *)data)[at];
  printf("%lx\n", hash);
}

int main(void)
{
  for (int at = 0; at < ROWS * STRIDE; at++) {
    for (int field = 0; field < 3; field++)
      grids[field][at] = (at * (7 + 4 * field) + at / 13) % 101 / 101.0;
    wall[at / STRIDE][at % STRIDE] = at % 11 < 3;
    cost[at / STRIDE][at % STRIDE] = at % 5;
    signal[at % 80] = at % 9;
  }
CALLS
  show(grids, sizeof grids);
  show(signal, sizeof signal);
  show(row, sizeof row);
  show(cost, sizeof cost);
  return 0;
}
