/* Each level fills two work planes, then differences them. */
#include "app.h"

static void advect(int levels, int n, double t[levels][n][n], double out[levels][n][n], double east[n][n], double north[n][n])
{
#pragma scop
  for (int k = 0; k < levels; k++) {
    OMP(omp parallel for)
    for (int j = 0; j < n - 1; j++)
      for (int i = 0; i < n - 1; i++) {
        east[j][i] = 0.3 * (t[k][j][i] + t[k][j][i + 1]);
        north[j][i] = 0.2 * (t[k][j][i] + t[k][j + 1][i]);
      }
    OMP(omp parallel for)
    for (int j = 1; j < n - 1; j++)
      for (int i = 1; i < n - 1; i++)
        out[k][j][i] -= east[j][i] - east[j][i - 1] + north[j][i] - north[j - 1][i];
  }
#pragma endscop
}

int main(void)
{
  int levels = sized(9, 300, 300), n = sized(21, 360, 360);
  size_t plane = (size_t)n * n;
  void *t = new_doubles(levels * plane, 1), *out = new_doubles(levels * plane, 1);
  void *east = new_doubles(plane, 0), *north = new_doubles(plane, 0);
  TIMED(for (int step = 0; step < sized(2, 10, 30); step++) advect(levels, n, t, out, east, north));
  show_doubles(out, levels * plane);
  show_doubles(east, plane);
  return 0;
}
