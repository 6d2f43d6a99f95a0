"""A matrix product on each rank's blocks. Run it with `mpirun -n 3 python on_ranks.py`."""

import numpy as np
from mpi4py import MPI

import tilewright as tw

matmul = tw.kernel(
    """
    void matmul(int n, double A[n][n], double B[n][n], double C[n][n]) {
      for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
          for (int k = 0; k < n; k++)
            C[i][j] += A[i][k] * B[k][j];
    }""",
    distribute=["A[block, *]", "B[*, block]", "C[block, *]"],
)
comm = MPI.COMM_WORLD
n = 200

# Each rank makes only the elements that it owns.
rows, columns = matmul.owned("A", comm, n=n)
A = (3.0 * rows + columns) % 11
rows, columns = matmul.owned("B", comm, n=n)
B = (rows + 5.0 * columns) % 13
C = np.zeros_like(A)

matmul(A, B, C, comm=comm)

# To check the result, each rank collects all of B.
whole_B = np.hstack(comm.allgather(B))
assert np.array_equal(C, A @ whole_B)
shapes = comm.gather(C.shape)
if comm.rank == 0:
    print(f"the product is right, in blocks of {shapes}")
