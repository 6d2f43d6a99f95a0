/* An MPI application that calls a library made by Tilewright. In this folder:
 *
 *   tilewright compile ../datasets/matmul.toml --emit library -o matmul.c
 *   mpicc -O3 -march=native -fopenmp application.c matmul.c -lm
 *   mpirun -n 4 ./a.out 500
 *
 * It works for any distribution that `compile` is given. */
#include <stdio.h>
#include <stdlib.h>

#include "matmul.h"

/* This rank's rows and columns of a matrix, and their elements. */
typedef struct {
  long count[2], *subscripts[2];
  double *elements;
} part;

static double a(long i, long j) { return (3 * i + j) % 11; }
static double b(long i, long j) { return (i + 5 * j) % 13; }
static double c(long i, long j) { return i - j; }

static part make(MPI_Comm comm, struct matmul_sizes sizes, int array, double (*value)(long, long))
{
  part own;
  for (int d = 0; d < 2; d++) {
    own.subscripts[d] = malloc(sizes.N * sizeof(long));
    own.count[d] = matmul_subscripts(comm, sizes, array, d, own.subscripts[d]);
  }
  own.elements = malloc((own.count[0] * own.count[1] + 1) * sizeof(double));
  for (long i = 0; i < own.count[0]; i++)
    for (long j = 0; j < own.count[1]; j++)
      own.elements[i * own.count[1] + j] = value(own.subscripts[0][i], own.subscripts[1][j]);
  return own;
}

int main(int argc, char **argv)
{
  int rank, provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  /* Any communicator will do. This one numbers the ranks backwards. */
  MPI_Comm comm;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
  const struct matmul_sizes sizes = {.N = argc > 1 ? atol(argv[1]) : 37};
  part A = make(comm, sizes, matmul_array_A, a), B = make(comm, sizes, matmul_array_B, b);
  part C = make(comm, sizes, matmul_array_C, c);
  if (matmul(comm, sizes, A.elements, B.elements, C.elements) != 0)
    MPI_Abort(MPI_COMM_WORLD, 1);

  long right = 0;
  for (long i = 0; i < C.count[0]; i++)
    for (long j = 0; j < C.count[1]; j++) {
      double sum = c(C.subscripts[0][i], C.subscripts[1][j]);
      for (long k = 0; k < sizes.N; k++)
        sum += a(C.subscripts[0][i], k) * b(k, C.subscripts[1][j]);
      right += C.elements[i * C.count[1] + j] == sum;
    }
  MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_LONG, MPI_SUM, comm);
  if (rank == 0)
    printf("%ld of %ld elements are right\n", right, sizes.N * sizes.N);
  MPI_Finalize();
  return right != sizes.N * sizes.N;
}
