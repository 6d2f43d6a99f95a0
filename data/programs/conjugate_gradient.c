/* Conjugate gradients on a seven-point operator, from small vector routines, with a test for convergence. */
#include "app.h"

static double dot(size_t count, const double *x, const double *y)
{
  double sum = 0;
  OMP(omp parallel for simd reduction(+ : sum))
  for (size_t at = 0; at < count; at++)
    sum += x[at] * y[at];
  return sum;
}

static void combine(size_t count, double a, const double *x, double b, double *y)
{
  OMP(omp parallel for)
  for (size_t at = 0; at < count; at++)
    y[at] = a * x[at] + b * y[at];
}

static void apply(int n, const double *x, double *y)
{
  OMP(omp parallel for)
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      for (int k = 1; k < n - 1; k++) {
        size_t c = ((size_t)i * n + j) * n + k;
        y[c] = 6.05 * x[c] - x[c - 1] - x[c + 1] - x[c - n] - x[c + n] - x[c - n * n] - x[c + n * n];
      }
}

static int solve(int n, int most, double *x, double *r, double *p, double *q)
{
  size_t count = (size_t)n * n * n;
  int step;
#pragma scop
  memcpy(p, r, count * sizeof *p);
  double norm = dot(count, r, r);
  for (step = 0; step < most && sqrt(norm) > 1e-9; step++) {
    apply(n, p, q);
    double alpha = norm / dot(count, p, q);
    combine(count, alpha, p, 1, x);
    combine(count, -alpha, q, 1, r);
    double next = dot(count, r, r);
    combine(count, 1, r, next / norm, p);
    norm = next;
  }
#pragma endscop
  return step;
}

int main(void)
{
  int n = sized(19, 220, 220), steps;
  size_t count = (size_t)n * n * n;
  double *x = new_doubles(count, 0), *r = new_doubles(count, 0), *p = new_doubles(count, 0), *q = new_doubles(count, 0);
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      for (int k = 1; k < n - 1; k++)
        r[((size_t)i * n + j) * n + k] = next_value();
  TIMED(steps = solve(n, sized(200, 40, 120), x, r, p, q));
  WORK(steps * n * n * n * 20, double, steps * n * n * n * 112);
  printf("%d\n", steps);
  show_doubles(x, count);
  return 0;
}
