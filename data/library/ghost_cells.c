/* An MPI application whose blocks have ghost cells and padded rows. In this folder:
 *
 *   tilewright compile smoother.c --emit library --distribute 'u[block,block]' -o ranks/smoother.c
 *   mpicc -O3 -march=native -fopenmp -I ranks ghost_cells.c ranks/smoother.c -lm
 *   mpirun -n 4 ./a.out 1
 *
 * The argument is the number of ghost layers. With none the library works on a copy. */
#include <stdio.h>
#include <stdlib.h>

#include "smoother.h"

enum { N = 50, STEPS = 7, PADDING = 3 };

int main(int argc, char **argv)
{
  int rank, provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const long ghosts = argc > 1 ? atol(argv[1]) : 1;
  const struct smoother_1_sizes sizes = {.steps = STEPS, .n = N};
  long rows[N], columns[N];
  const long row_count = smoother_1_subscripts(MPI_COMM_WORLD, sizes, smoother_1_array_u, 0, rows);
  const long column_count = smoother_1_subscripts(MPI_COMM_WORLD, sizes, smoother_1_array_u, 1, columns);

  const long pitch = column_count + 2 * ghosts + PADDING;
  double *memory = calloc((row_count + 2 * ghosts) * pitch, sizeof *memory);
  double *u = memory + ghosts * pitch + ghosts;
  double *v = calloc(row_count * column_count + 1, sizeof *v);
  for (long i = 0; i < row_count; i++)
    for (long j = 0; j < column_count; j++)
      u[i * pitch + j] = (7 * rows[i] + 3 * columns[j]) % 17;

  const struct smoother_1_layout layout = {.stride = {pitch, 1}, .ghosts = {ghosts, ghosts}};
  const struct smoother_2_layout same_layout = {.stride = {pitch, 1}};
  long count = 0;
  if (smoother_1_strided(MPI_COMM_WORLD, sizes, v, NULL, u, &layout) != 0 ||
      smoother_2_strided(MPI_COMM_WORLD, (struct smoother_2_sizes){.n = N}, &count, u, &same_layout, 8.01) != 0)
    MPI_Abort(MPI_COMM_WORLD, 1);
  if (rank == 0)
    printf("%ld elements are above 8.01, and the ghost cells are %s\n", count, ghosts && u[row_count * pitch + 1] ? "in use" : "idle");
  return MPI_Finalize();
}
