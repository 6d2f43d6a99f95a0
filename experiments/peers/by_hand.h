/* What the programs that were written in MPI by hand share: an array in slabs, with a ghost layer on each side. */
#include "../../data/kernels/harness.h"
#include <mpi.h>

typedef struct {
  int rank, ranks, layers;
  int first, count;            /* this rank's layers of the whole array. It stores them from 1 on */
  int first_inner, last_inner; /* those that are no boundary, as it stores them */
  long layer;                  /* the elements in one */
} Slab;

#define TIMED_ON_RANKS(is_root, call)                                \
  do {                                                               \
    MPI_Barrier(MPI_COMM_WORLD);                                     \
    double started = seconds();                                      \
    call;                                                            \
    if (is_root)                                                     \
      fprintf(stderr, "kernel_seconds %.6f\n", seconds() - started); \
  } while (0)

/* Returns the rank. */
static int start(int *count, char ***arguments)
{
  int rank;
  MPI_Init(count, arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

static int first_layer(const Slab *slab, int rank) { return (long)slab->layers * rank / slab->ranks; }

static Slab cut(int layers, long layer)
{
  Slab slab = {.layers = layers, .layer = layer};
  MPI_Comm_rank(MPI_COMM_WORLD, &slab.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &slab.ranks);
  slab.first = first_layer(&slab, slab.rank);
  slab.count = first_layer(&slab, slab.rank + 1) - slab.first;
  slab.first_inner = 1 + (slab.rank == 0);
  slab.last_inner = slab.count - (slab.rank == slab.ranks - 1);
  return slab;
}

static double *new_slab(const Slab *slab) { return calloc((slab->count + 2) * slab->layer, sizeof(double)); }

static void list_parts(const Slab *slab, int *counts, int *offsets)
{
  for (int rank = 0; rank < slab->ranks; rank++) {
    offsets[rank] = first_layer(slab, rank) * slab->layer;
    counts[rank] = first_layer(slab, rank + 1) * slab->layer - offsets[rank];
  }
}

static double *scatter(const Slab *slab, const double *whole)
{
  int counts[slab->ranks], offsets[slab->ranks];
  double *own = new_slab(slab);
  list_parts(slab, counts, offsets);
  MPI_Scatterv(whole, counts, offsets, MPI_DOUBLE, own + slab->layer, counts[slab->rank], MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return own;
}

static void gather(const Slab *slab, const double *own, double *whole)
{
  int counts[slab->ranks], offsets[slab->ranks];
  list_parts(slab, counts, offsets);
  MPI_Gatherv(own + slab->layer, counts[slab->rank], MPI_DOUBLE, whole, counts, offsets, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

static void start_exchange(const Slab *slab, double *own, MPI_Request requests[4])
{
  const int before = slab->rank > 0 ? slab->rank - 1 : MPI_PROC_NULL;
  const int after = slab->rank + 1 < slab->ranks ? slab->rank + 1 : MPI_PROC_NULL;
  const long layer = slab->layer;
  MPI_Irecv(own, layer, MPI_DOUBLE, before, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(own + (slab->count + 1) * layer, layer, MPI_DOUBLE, after, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(own + layer, layer, MPI_DOUBLE, before, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(own + slab->count * layer, layer, MPI_DOUBLE, after, 0, MPI_COMM_WORLD, &requests[3]);
}
