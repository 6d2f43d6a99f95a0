/* A wave in three dimensions, of fourth order in space: three buffers that rotate, and a speed for each point. */
#include "app.h"

static void step(int n, float next[n][n][n], float now[n][n][n], float old[n][n][n], float speed[n][n][n])
{
  OMP(omp parallel for)
  for (int i = 2; i < n - 2; i++)
    for (int j = 2; j < n - 2; j++)
      for (int k = 2; k < n - 2; k++) {
        float near = now[i - 1][j][k] + now[i + 1][j][k] + now[i][j - 1][k] + now[i][j + 1][k] + now[i][j][k - 1] + now[i][j][k + 1];
        float far = now[i - 2][j][k] + now[i + 2][j][k] + now[i][j - 2][k] + now[i][j + 2][k] + now[i][j][k - 2] + now[i][j][k + 2];
        next[i][j][k] = 2 * now[i][j][k] - old[i][j][k] + speed[i][j][k] * (-7.5f * now[i][j][k] + 4 / 3.f * near - 1 / 12.f * far);
      }
}

static float *propagate(int steps, int n, float *next, float *now, float *old, float *speed)
{
#pragma scop
  for (int t = 0; t < steps; t++) {
    step(n, (void *)next, (void *)now, (void *)old, (void *)speed);
    float *oldest = old;
    old = now;
    now = next;
    next = oldest;
  }
#pragma endscop
  return now;
}

int main(void)
{
  int n = sized(21, 280, 280);
  size_t count = (size_t)n * n * n;
  float *next = new_floats(count, 1), *now = new_floats(count, 1), *old = new_floats(count, 1), *last;
  float *speed = new_floats(count, 0.05);
  TIMED(last = propagate(sized(8, 62, 200), n, next, now, old, speed));
  WORK(sized(8, 62, 200) * (n - 4) * (n - 4) * (n - 4) * 19, float, sized(8, 62, 200) * (n - 4) * (n - 4) * (n - 4) * 16);
  show_floats(last, count);
  return 0;
}
