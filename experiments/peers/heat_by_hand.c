/* data/programs/heat_swap.c as one writes it in MPI by hand: blocks of rows, and halos that travel while the interior
 * is computed. Like the drop-in program, it starts and ends with the arrays on rank 0. */
#include "by_hand.h"

static void sweep(int first, int last, int n, const double *restrict in, double *restrict out)
{
  for (int i = first; i <= last; i++) {
    const double *row = in + (size_t)i * n;
    for (int j = 1; j < n - 1; j++)
      out[(size_t)i * n + j] = row[j] + 0.2 * (row[j - n] + row[j + n] + row[j - 1] + row[j + 1] - 4 * row[j]);
  }
}

static void report(const Slab *slab, int t, int n, const double *u)
{
  const int row = n / 2 - slab->first + 1;
  double own = 1 <= row && row <= slab->count ? u[(size_t)row * n + n / 2] : 0, value;
  MPI_Reduce(&own, &value, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (slab->rank == 0)
    printf("%d %.17g\n", t, value);
}

static void simulate(int steps, int n, double *whole_u, const double *whole_next)
{
  const Slab slab = cut(n, n);
  double *u = scatter(&slab, whole_u), *next = scatter(&slab, whole_next);
  const int first = slab.first_inner, last = slab.last_inner;
  for (int t = 0; t < steps; t++) {
    MPI_Request halos[4];
    start_exchange(&slab, u, halos);
    sweep(first + 1, last - 1, n, u, next);
    MPI_Waitall(4, halos, MPI_STATUSES_IGNORE);
    sweep(first, MIN(first, last), n, u, next);
    sweep(MAX(first + 1, last), last, n, u, next);
    double *old = u;
    u = next;
    next = old;
    if (t % 40 == 39)
      report(&slab, t, n, u);
  }
  gather(&slab, u, whole_u);
}

int main(int count, char **arguments)
{
  const int is_root = start(&count, &arguments) == 0;
  const int steps = sized(85, 201, 801), n = sized(45, 3000, 3000);
  double *u = is_root ? new_doubles((size_t)n * n, 1) : NULL, *next = is_root ? new_doubles((size_t)n * n, 1) : NULL;
  TIMED_ON_RANKS(is_root, simulate(steps, n, u, next));
  if (is_root)
    show_doubles(u, (size_t)n * n);
  return MPI_Finalize();
}
