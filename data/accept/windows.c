/* Scalars that gather a window or a row: a filter, a periodic automaton, forces and nearest neighbours. */
#include <stdio.h>

#ifndef N
#define N 45
#endif
#define R 1

static float image[N][N], blurred[N][N], weight[2 * R + 1][2 * R + 1];
static unsigned char cells[2][N][N];
static double place[N][3], force[N][3];
static int nearest[N];

static void filter(int n)
{
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int di = -R; di <= R; di++)
        for (int dj = R; dj >= -R; dj--)
          if (i + di >= 0 && i + di < n && j + dj >= 0 && j + dj < n)
            sum += weight[di + R][dj + R] * image[i + di][j + dj];
      blurred[i][j] = sum;
    }
#pragma endscop
}

static void automaton(int n, int steps)
{
#pragma scop
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 0; j < n; j++) {
        int alive = 0;
        for (int di = -1; di <= 1; di++)
          for (int dj = -1; dj <= 1; dj++)
            if (di || dj)
              alive += cells[t % 2][i + di][(j + dj + n) % n];
        cells[(t + 1) % 2][i][j] = alive == 3 || (alive == 2 && cells[t % 2][i][j]);
      }
#pragma endscop
}

static int forces(int n)
{
  int last = -1;
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double square = 0.01, total = 0;
      for (size_t d = 0; d < 3; d++) {
        double gap = place[j][d] - place[i][d];
        square += gap * gap;
      }
      for (last = 0; last < 2; last++)
        total += place[j][last];
      for (int d = 0; d < 3; d++)
        force[i][d] += total * (place[j][d] - place[i][d]) / square;
    }
#pragma endscop
  return last;
}

static void neighbours(int n)
{
#pragma scop
  for (int p = 0; p < n; p++) {
    float best = 1e30f;
    int where = 0;
    for (int q = 0; q < n; q++) {
      float distance = 0;
      for (int d = 0; d < n; d++)
        distance += (image[p][d] - blurred[q][d]) * (image[p][d] - blurred[q][d]);
      if (distance < best) {
        best = distance;
        where = q;
      }
    }
    nearest[p] = where;
  }
#pragma endscop
}

int main(void)
{
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      image[i][j] = (37 * i + 11 * j + i * j) % 101 / 101.0f;
      weight[i % 3][j % 3] = (1 + i % 3 + 2 * (j % 3)) / 36.0f;
      cells[0][i][j] = (i * i + 5 * j + i * j) % 7 < 3;
      place[i][j % 3] = image[i][j];
    }
  filter(N);
  automaton(N, 5);
  printf("%d\n", forces(N));
  neighbours(N);
  for (int i = 0; i < N; i++) {
    printf("%d %.17g %.17g %.17g\n", nearest[i], force[i][0], force[i][1], force[i][2]);
    for (int j = 0; j < N; j++)
      printf("%.9g %d\n", blurred[i][j], cells[1][i][j]);
  }
  return 0;
}
