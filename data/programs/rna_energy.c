/* RNA folding by least free energy: two tables, bounded interior loops, and a helper that reads the sequence. */
#include "app.h"

static byte *sequence;
static int **V, **W;

static int pairs(int i, int j) { return sequence[i] + sequence[j] == 3 || sequence[i] + sequence[j] == 5; }

static void fold(int n)
{
#pragma scop
  for (int span = 4; span < n; span++) {
    OMP(omp parallel for)
    for (int i = 0; i < n - span; i++) {
      int j = i + span, closed = 9999;
      if (pairs(i, j)) {
        closed = 40 + span / 8;
        for (int p = i + 1; p <= MIN(i + 6, j - 5); p++)
          for (int q = MAX(p + 4, j - 6); q < j; q++)
            closed = MIN(closed, V[p][q] + 9 * (p - i + j - q) - 45);
        for (int k = i + 1; k < j - 1; k++)
          closed = MIN(closed, W[i + 1][k] + W[k + 1][j - 1] + 30);
      }
      V[i][j] = closed;
      int best = MIN(closed, MIN(W[i + 1][j], W[i][j - 1]));
      for (int k = i + 1; k < j; k++)
        best = MIN(best, W[i][k] + W[k + 1][j]);
      W[i][j] = best;
    }
  }
#pragma endscop
}

int main(void)
{
  int n = sized(59, 2000, 3500);
  sequence = new_bytes(n, 4);
  V = malloc(n * sizeof *V);
  W = malloc(n * sizeof *W);
  for (int i = 0; i < n; i++) {
    V[i] = new_ints(n, 0);
    W[i] = new_ints(n, 0);
    for (int j = 0; j < n; j++)
      V[i][j] = 9999;
  }
  TIMED(fold(n));
  WORK(n * n * n / 6 * 1.375 * 2, int, n * n * 8);
  for (int i = 0; i < n; i += n / 8)
    show_ints(W[i], n);
  return 0;
}
