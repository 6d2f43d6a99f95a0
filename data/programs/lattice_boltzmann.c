/* A D2Q9 lattice Boltzmann channel: tables of directions as subscripts, obstacles, and buffers that swap. */
#include "app.h"

static const int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
static const int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
static const float weight[9] = {4 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 36.f, 1 / 36.f, 1 / 36.f, 1 / 36.f};

static void step(int ny, int nx, float from[9][ny][nx], float to[9][ny][nx], byte solid[ny][nx])
{
  OMP(omp parallel for)
  for (int y = 1; y < ny - 1; y++)
    for (int x = 1; x < nx - 1; x++) {
      float f[9], density = 0, ux = 0, uy = 0;
      for (int q = 0; q < 9; q++) {
        f[q] = from[q][y - cy[q]][x - cx[q]];
        density += f[q];
        ux += cx[q] * f[q];
        uy += cy[q] * f[q];
      }
      if (solid[y][x]) {
        for (int q = 0; q < 9; q++)
          to[q][y][x] = f[opposite[q]];
        continue;
      }
      ux /= density;
      uy /= density;
      for (int q = 0; q < 9; q++) {
        float along = 3 * (cx[q] * ux + cy[q] * uy);
        float rest = weight[q] * density * (1 + along + 0.5f * along * along - 1.5f * (ux * ux + uy * uy));
        to[q][y][x] = f[q] + 0.9f * (rest - f[q]);
      }
    }
}

static float *simulate(int steps, int ny, int nx, float *a, float *b, byte *solid)
{
#pragma scop
  for (int t = 0; t < steps; t++) {
    step(ny, nx, (void *)a, (void *)b, (void *)solid);
    float *held = a;
    a = b;
    b = held;
  }
#pragma endscop
  return a;
}

int main(void)
{
  int ny = sized(31, 1200, 1200), nx = sized(43, 1500, 1500);
  size_t cells = (size_t)ny * nx;
  float *a = new_floats(9 * cells, 0.002), *b = new_floats(9 * cells, 0.002), *last;
  for (size_t at = 0; at < 9 * cells; at++) {
    a[at] += weight[at / cells];
    b[at] += weight[at / cells];
  }
  byte *solid = new_bytes(cells, 1.03);
  TIMED(last = simulate(sized(7, 50, 400), ny, nx, a, b, solid));
  WORK(sized(7, 50, 400) * ny * nx * 150, float, sized(7, 50, 400) * ny * nx * 73);
  show_floats(last, 9 * cells);
  return 0;
}
