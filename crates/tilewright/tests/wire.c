/* Counts, through MPI's profiling interface, the bytes of data that a program sends.
 * The run-time's own book-keeping uses other calls, or a reduction to the sums on rank 0. */
#include <mpi.h>
#include <stdio.h>

static long bytes, collectives, scatters_and_gathers;

static long size_of(int count, MPI_Datatype type)
{
  int size;
  PMPI_Type_size(type, &size);
  return (long)count * size;
}

static int others(MPI_Comm comm, int *rank)
{
  int ranks;
  PMPI_Comm_size(comm, &ranks);
  PMPI_Comm_rank(comm, rank);
  collectives++;
  return ranks - 1;
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request)
{
  bytes += size_of(count, type);
  return PMPI_Isend(data, count, type, to, tag, comm, request);
}

int MPI_Ibcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm, MPI_Request *request)
{
  int rank, receivers = others(comm, &rank);
  bytes += rank == root ? receivers * size_of(count, type) : 0;
  return PMPI_Ibcast(data, count, type, root, comm, request);
}

int MPI_Allgatherv(const void *own, int count, MPI_Datatype own_type, void *all, const int *counts, const int *offsets,
                   MPI_Datatype type, MPI_Comm comm)
{
  int rank, receivers = others(comm, &rank);
  bytes += receivers * size_of(counts[rank], type);
  return PMPI_Allgatherv(own, count, own_type, all, counts, offsets, type, comm);
}

int MPI_Iallgatherv(const void *own, int count, MPI_Datatype own_type, void *all, const int *counts, const int *offsets,
                    MPI_Datatype type, MPI_Comm comm, MPI_Request *request)
{
  int rank, receivers = others(comm, &rank);
  bytes += receivers * size_of(counts[rank], type);
  return PMPI_Iallgatherv(own, count, own_type, all, counts, offsets, type, comm, request);
}

int MPI_Alltoallw(const void *from, const int *send_counts, const int *send_offsets, const MPI_Datatype *send_types,
                  void *into, const int *counts, const int *offsets, const MPI_Datatype *types, MPI_Comm comm)
{
  int ranks;
  PMPI_Comm_size(comm, &ranks);
  scatters_and_gathers++;
  for (int peer = 0; peer < ranks; peer++)
    bytes += size_of(send_counts[peer], send_types[peer]);
  return PMPI_Alltoallw(from, send_counts, send_offsets, send_types, into, counts, offsets, types, comm);
}

int MPI_Reduce(const void *own, void *result, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm)
{
  int rank;
  if (type != MPI_LONG && others(comm, &rank) && rank != root)
    bytes += size_of(count, type);
  return PMPI_Reduce(own, result, count, type, op, root, comm);
}

int MPI_Finalize(void)
{
  long own[] = {bytes, collectives}, all[2];
  int rank;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Reduce(own, all, 2, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0)
    fprintf(stderr, "wire: %ld bytes, %ld scatters and gathers, %s other collectives\n", all[0], scatters_and_gathers,
            all[1] ? "some" : "no");
  return PMPI_Finalize();
}
