"""What `test_ranks.py` runs on 4 ranks. The same kernel in one process is the judge."""

import sys
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI

import tilewright as tw

DATA = Path(sys.argv[1])
WORLD = MPI.COMM_WORLD
RANDOM = np.random.default_rng(0)


def compare(kernel, comm, arrays, sizes, **scalars):
    """No size is passed, so the ranks must find them from their blocks."""
    owned = {name: kernel.owned(name, comm, **sizes, **scalars) for name in arrays}
    blocks = {name: whole[owned[name]] for name, whole in arrays.items()}
    kernel(**blocks, **scalars, comm=comm)
    kernel(**arrays, **scalars)
    for name, whole in arrays.items():
        assert np.array_equal(blocks[name], whole[owned[name]]), name


def matrices(names, n):
    return {name: RANDOM.random((n, n)) for name in names}


# A halo on a grid. At the least size some ranks own nothing.
jacobi = tw.kernel(DATA / "kernels/jacobi_2d.c", distribute="U[block, block]", grid=(2, 2))
for n in (23, 3):
    compare(jacobi, WORLD, matrices("UV", n), {"n": n}, steps=5)

# A kernel file with cyclic and replicated arrays, first on some ranks and then on others.
matmul = tw.kernel(
    DATA / "datasets/matmul.toml", distribute=["A[cyclic(2), *]", "B[*, *]", "C[cyclic(2), *]"]
)
for left_out in (0, 3):
    three = WORLD.Split(MPI.UNDEFINED if WORLD.rank == left_out else 0)
    whole = matrices("ABC", 12)
    if three != MPI.COMM_NULL:
        compare(matmul, three, whole, {"N": 12})

# A scalar goes in, and a sum comes out on all ranks.
dot = tw.kernel(
    """
    void dot(int n, long factor, const int x[n], long sum[1]) {
      int i;
      long term;
      for (i = 0; i < n; i++) {
        term = factor * x[i];
        sum[0] += term;
      }
    }""",
    distribute=["x[block]", "sum[*]"],
)
x = np.arange(10, dtype="i")[dot.owned("x", WORLD, n=10, factor=3)]
total = np.zeros(1, "l")
dot(3, x, total, comm=WORLD)
assert total[0] == 135

# A mistake on one rank raises on all, so that none is left waiting.
with pytest.raises(TypeError, match="`x` must be an array of int32"):
    dot(3, x.astype("d") if WORLD.rank == 2 else x, total, comm=WORLD)
with pytest.raises(ValueError, match=r"fit no sizes(.|\n)*\(3,\), \(1,\), \(3,\), \(1,\)"):
    dot(3, x[:1] if WORLD.rank == 1 else x, total, comm=WORLD)
with pytest.raises(ValueError, match=r"has the shape \(1,\), and must have \(3,\)"):
    dot(3, x[:1] if WORLD.rank == 1 else x, total, n=10, comm=WORLD)
with pytest.raises(ValueError, match="different integers"):
    dot(WORLD.rank, x, total, comm=WORLD)
with pytest.raises(TypeError, match="intracommunicator"):
    dot(3, x, total, comm="world")
assert total[0] == 135

with_more = tw.kernel(
    """
    void fill(int n, double x[n]) {
      double step = 1.0 / n;
    #pragma scop
      for (int i = 0; i < n; i++)
        x[i] = i * step;
    #pragma endscop
    }""",
    target="mpi",
)
with pytest.raises(tw.UnsupportedError, match="lies outside it") as caught:
    with_more(np.zeros(2), comm=WORLD)
assert caught.value.line == 3

if WORLD.rank == 0:
    print("all agree")
