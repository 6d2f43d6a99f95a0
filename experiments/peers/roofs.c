/* The machine's two roofs: the operations a second on doubles in registers, and the bytes a second from and to memory. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__AVX512F__)
enum { LANES = 8 };
#elif defined(__AVX__)
enum { LANES = 4 };
#else
enum { LANES = 2 };
#endif
typedef double vector __attribute__((vector_size(LANES * sizeof(double))));

/* Enough independent sums to fill the pipelines, and few enough for 16 registers. */
enum { CHAINS = 12 };

static volatile double sink, factor = 0.999;

static double operations_a_second(long rounds)
{
  double operations = 0, started = omp_get_wtime();
#pragma omp parallel reduction(+ : operations)
  {
    vector sums[CHAINS], scale = factor + (vector){0};
    for (int chain = 0; chain < CHAINS; chain++)
      sums[chain] = scale * (double)chain;
    for (long round = 0; round < rounds; round++)
#pragma GCC unroll 12
      for (int chain = 0; chain < CHAINS; chain++)
        sums[chain] = sums[chain] * scale + scale;
    for (int chain = 1; chain < CHAINS; chain++)
      sums[0] += sums[chain];
#pragma omp critical
    sink = sums[0][0];
    operations = 2.0 * rounds * CHAINS * LANES;
  }
  return operations / (omp_get_wtime() - started);
}

/* The store goes to a line that was just read, so three arrays' worth of bytes move and no more. */
static double bytes_a_second(long count, const double *x, double *y)
{
  double started = omp_get_wtime();
#pragma omp parallel for
  for (long at = 0; at < count; at++)
    y[at] += 0.5 * x[at];
  return 3.0 * count * sizeof *x / (omp_get_wtime() - started);
}

int main(void)
{
  const long count = getenv("BENCH") ? 40000000 : 400000;
  double *x = malloc(count * sizeof *x), *y = malloc(count * sizeof *y), operations = 0, bytes = 0;
  if (!x || !y)
    return 1;
#pragma omp parallel for
  for (long at = 0; at < count; at++)
    x[at] = y[at] = 1;
  for (int trial = 0; trial < 8; trial++) {
    const double computed = operations_a_second(count / 4), moved = bytes_a_second(count, x, y);
    operations = computed > operations ? computed : operations;
    bytes = moved > bytes ? moved : bytes;
  }
  sink = y[count / 2];
  printf("operations %g bytes %g\n", operations, bytes);
  return 0;
}
