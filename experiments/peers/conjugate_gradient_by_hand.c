/* data/programs/conjugate_gradient.c as one writes it in MPI by hand: blocks of planes, halos that travel while the
 * interior is computed, and each sum in the loop that makes its terms. It starts and ends with the arrays on rank 0. */
#include "by_hand.h"

static double total(double own)
{
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return own;
}

/* Sets q = A p on some planes, and returns their part of p . q. */
static double apply(int first, int last, int n, const double *restrict p, double *restrict q)
{
  double sum = 0;
  for (int i = first; i <= last; i++)
    for (int j = 1; j < n - 1; j++) {
      const size_t row = ((size_t)i * n + j) * n;
#pragma omp simd reduction(+ : sum)
      for (size_t c = row + 1; c < row + n - 1; c++) {
        q[c] = 6.05 * p[c] - p[c - 1] - p[c + 1] - p[c - n] - p[c + n] - p[c - n * n] - p[c + n * n];
        sum += p[c] * q[c];
      }
    }
  return sum;
}

static int solve(int n, int most, double *whole_x, const double *whole_r)
{
  const Slab slab = cut(n, (long)n * n);
  double *restrict x = scatter(&slab, whole_x), *restrict r = scatter(&slab, whole_r);
  double *restrict p = new_slab(&slab), *restrict q = new_slab(&slab);
  const size_t begin = slab.layer, end = begin + slab.count * slab.layer;
  const int first = slab.first_inner, last = slab.last_inner;
  double norm = 0;
#pragma omp simd reduction(+ : norm)
  for (size_t c = begin; c < end; c++) {
    p[c] = r[c];
    norm += r[c] * r[c];
  }
  norm = total(norm);

  int step;
  for (step = 0; step < most && sqrt(norm) > 1e-9; step++) {
    MPI_Request halos[4];
    start_exchange(&slab, p, halos);
    double curvature = apply(first + 1, last - 1, n, p, q), next = 0;
    MPI_Waitall(4, halos, MPI_STATUSES_IGNORE);
    curvature += apply(first, MIN(first, last), n, p, q) + apply(MAX(first + 1, last), last, n, p, q);
    const double alpha = norm / total(curvature);
#pragma omp simd reduction(+ : next)
    for (size_t c = begin; c < end; c++) {
      x[c] += alpha * p[c];
      r[c] -= alpha * q[c];
      next += r[c] * r[c];
    }
    next = total(next);
    const double beta = next / norm;
    for (size_t c = begin; c < end; c++)
      p[c] = r[c] + beta * p[c];
    norm = next;
  }
  gather(&slab, x, whole_x);
  return step;
}

int main(int count, char **arguments)
{
  const int is_root = start(&count, &arguments) == 0;
  const int n = sized(19, 220, 220);
  const size_t cells = (size_t)n * n * n;
  double *x = NULL, *r = NULL;
  int steps;
  if (is_root) {
    x = new_doubles(cells, 0);
    r = new_doubles(cells, 0);
    /* The original draws these numbers for its work arrays. */
    free(new_doubles(2 * cells, 0));
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          r[((size_t)i * n + j) * n + k] = next_value();
  }
  TIMED_ON_RANKS(is_root, steps = solve(n, sized(200, 40, 120), x, r));
  if (is_root) {
    printf("%d\n", steps);
    show_doubles(x, cells);
  }
  return MPI_Finalize();
}
