/* The product of data/datasets/matmul.toml, by ScaLAPACK. The arguments are N and the size of a block. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

void Cblacs_get(int, int, int *);
void Cblacs_gridinit(int *, const char *, int, int);
void Cblacs_gridinfo(int, int *, int *, int *, int *);
int numroc_(int *, int *, int *, int *, int *);
void descinit_(int *, int *, int *, int *, int *, int *, int *, int *, int *, int *);
void pdgemm_(const char *, const char *, int *, int *, int *, double *, double *, int *, int *, int *, double *, int *,
             int *, int *, double *, double *, int *, int *, int *);

int main(int argc, char **argv)
{
  int ranks, grid[2] = {0}, me[2], context, descriptor[9], info, zero = 0, one = 1;
  MPI_Init(&argc, &argv);
  int n = atoi(argv[1]), block = atoi(argv[2]);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Dims_create(ranks, 2, grid);
  Cblacs_get(0, 0, &context);
  Cblacs_gridinit(&context, "Row", grid[1], grid[0]);
  Cblacs_gridinfo(context, &grid[0], &grid[1], &me[0], &me[1]);
  const long rows = numroc_(&n, &block, &me[0], &zero, &grid[0]), columns = numroc_(&n, &block, &me[1], &zero, &grid[1]);
  int pitch = rows ? rows : 1;
  descinit_(descriptor, &n, &n, &block, &block, &zero, &zero, &context, &pitch, &info);

  double *A = calloc(3 * rows * columns + 1, sizeof *A), *B = A + rows * columns, *C = B + rows * columns, unit = 1, sum = 0;
  for (long column = 0; column < columns; column++)
    for (long row = 0; row < rows; row++) {
      const long i = (row / block * grid[0] + me[0]) * block + row % block;
      const long j = (column / block * grid[1] + me[1]) * block + column % block;
      A[column * rows + row] = (3 * i + j) % 11;
      B[column * rows + row] = (i + 5 * j) % 13;
      C[column * rows + row] = 0;
    }
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  pdgemm_("N", "N", &n, &n, &n, &unit, A, &one, &one, descriptor, B, &one, &one, descriptor, &unit, C, &one, &one, descriptor);
  MPI_Barrier(MPI_COMM_WORLD);
  const double seconds = MPI_Wtime() - start;
  for (long next = 0; next < rows * columns; next++)
    sum += C[next];
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (!me[0] && !me[1]) {
    printf("sum %.17g\n", sum);
    fprintf(stderr, "kernel_seconds %f\n", seconds);
  }
  return MPI_Finalize();
}
