"""Calls on NumPy arrays. The judge is the same C as the C compiler alone builds it, or NumPy."""

import ctypes
import inspect
import pickle
import threading

import numpy as np
import pytest
from conftest import DATA, run

import tilewright as tw

RANDOM = np.random.default_rng(0)
SMOOTH = """
void smooth(int n, int m, double weight, double A[n + 2][m], double B[n][m]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      B[i][j] = weight * (A[i][j] + A[i + 2][j]);
}"""


@pytest.fixture(scope="module")
def smooth():
    return tw.kernel(SMOOTH)


def as_written(file, folder, *arguments):
    """Call `kernel` of a file that Tilewright has not touched."""
    library = folder / "original.so"
    wrapper = folder / "original.c"
    wrapper.write_text(f'#include "{file}"\nvoid *const exported = kernel;\n')
    run("cc", "-O2", "-ffp-contract=off", "-shared", "-fPIC", wrapper, "-o", library)
    pointers = [
        ctypes.c_void_p(each.ctypes.data) if isinstance(each, np.ndarray) else each
        for each in arguments
    ]
    address = ctypes.c_void_p.in_dll(ctypes.CDLL(str(library)), "exported").value
    ctypes.CFUNCTYPE(None)(address)(*pointers)


@pytest.mark.parametrize(
    ("name", "scalars", "arrays"),
    [
        ("jacobi_2d", [37], [RANDOM.random((211, 211)), RANDOM.random((211, 211))]),
        ("shortest_paths", [], [RANDOM.integers(1, 999, (211, 211), dtype="i")]),
        ("rna_folding", [], [np.zeros((211, 211), "i"), RANDOM.integers(0, 4, 211, dtype="i")]),
    ],
)
def test_a_kernel_has_the_bits_of_its_original(name, scalars, arrays, tmp_path):
    file = DATA / f"kernels/{name}.c"
    expected = [array.copy() for array in arrays]
    as_written(file, tmp_path, *scalars, 211, *expected)
    assert not np.array_equal(arrays[0], expected[0])
    tw.kernel(file)(*scalars, *arrays)
    assert all(map(np.array_equal, arrays, expected))


def test_sizes_come_from_shapes_or_are_given(smooth):
    assert list(inspect.signature(smooth).parameters) == ["weight", "A", "B", "n", "m"]
    A = RANDOM.random((7, 3))
    calls = [
        lambda B: smooth(2, A, B),
        lambda B: smooth(B=B, A=A, weight=np.float32(2), n=np.int64(5)),
        lambda B: smooth(5, 3, 2.0, A, B),
        lambda B: pickle.loads(pickle.dumps(smooth))(2, A, B),
    ]
    for call in calls:
        # The kernel writes into this view of the caller's memory, and around it nothing.
        whole = np.zeros((7, 3))
        assert call(whole[1:6]) is None
        assert np.array_equal(whole[1:6], 2 * (A[:-2] + A[2:]))
        assert not whole[[0, 6]].any()
    smooth(2, np.zeros((2, 0)), np.zeros((0, 0)))


def read_only(array):
    array.flags.writeable = False
    return array


def misaligned(shape):
    return np.zeros(8 * np.prod(shape) + 1, "u1")[1:].view("d").reshape(shape)


SHARED = np.zeros((10, 3))


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"A": [[0.0] * 3] * 7}, TypeError, "`A` must be a NumPy array of float64.*`list`"),
        ({"A": np.zeros((7, 3), "f")}, TypeError, "`A` must be an array of float64.*float32"),
        ({"A": np.zeros((7, 3), "l")}, TypeError, "int64"),
        ({"A": np.zeros((7, 3), ">d")}, TypeError, ">f8"),
        ({"A": np.zeros(21)}, ValueError, r"ndim = 2.*\(21,\)"),
        ({"A": np.zeros((8, 3))}, ValueError, r"`B` has the shape \(5, 3\).*axis 0.* which is 6"),
        ({"A": np.zeros((7, 4))}, ValueError, "axis 1 must be m, which is 4"),
        ({"A": np.zeros((3, 7)).T}, ValueError, r"strides \(8, 56\)"),
        ({"A": np.zeros((7, 6))[:, ::2]}, ValueError, "without gaps"),
        ({"A": np.zeros((7, 3))[::-1]}, ValueError, "without gaps"),
        ({"A": misaligned((7, 3))}, ValueError, "aligned"),
        ({"B": read_only(np.zeros((5, 3)))}, ValueError, "`B` is read-only"),
        ({"A": SHARED[:7], "B": SHARED[5:]}, ValueError, "`B` is written, and overlaps `A`"),
        ({"n": 6}, ValueError, r"must be n \+ 2, which is 8 at n = 6"),
        ({"n": 5.0}, TypeError, "`n` must be an integer"),
        ({"weight": "2"}, TypeError, "`weight` must be a number"),
        ({"k": 1}, TypeError, "has no parameter `k`"),
    ],
)
def test_a_wrong_argument_is_refused_and_nothing_is_written(smooth, changes, error, words):
    arguments = {"weight": 2, "A": np.ones((7, 3)), "B": np.zeros((5, 3))} | changes
    with pytest.raises(error, match=words):
        smooth(**arguments)
    assert not arguments["B"].any()


def test_a_call_with_too_few_or_too_many_arguments_shows_the_usage(smooth):
    with pytest.raises(TypeError, match=r"smooth\(weight, A, B, \*, n=..., m=...\) got no `B`"):
        smooth(1, np.ones((3, 1)))
    with pytest.raises(TypeError, match="4 arguments"):
        smooth(1, 2, 3, 4)
    with pytest.raises(TypeError, match="two values"):
        smooth(1, weight=2)


def test_arrays_that_are_only_read_may_overlap_and_be_read_only():
    matmul = tw.kernel(DATA / "datasets/matmul.toml")
    A, C = read_only(RANDOM.integers(0, 9, (50, 50)).astype("d")), np.zeros((50, 50))
    matmul(A, A, C)
    assert np.array_equal(C, A @ A)


def test_the_whole_function_runs_and_returns():
    source = """
    #include <math.h>
    #include <string.h>
    #define real float
    static real square(real x) { return x * x; }
    double norm(unsigned char repeats, long n, const real x[n], real scratch[n]) {
      double sum = 0;
      memset(scratch, 0, n * sizeof(real));
      while (repeats--)
        for (long i = 0; i < n; i++)
          scratch[i] += square(x[i]) * SCALE;
      for (long i = 0; i < n; i++)
        sum += scratch[i];
      return sqrt(sum);
    }"""
    with pytest.warns(tw.CompilerWarning):
        norm = tw.kernel(source, define={"SCALE": 2})
    assert norm(2, np.array([3, 4], "f"), np.ones(2, "f")) == 10
    with pytest.raises(OverflowError, match="`repeats` is 256"):
        norm(256, np.ones(2, "f"), np.ones(2, "f"))


def test_other_types_of_numbers():
    kernel = tw.kernel("""
    double _Complex mix(int n, double _Complex a, unsigned long bits,
                        _Bool keep[n], double _Complex z[n]) {
      for (int i = 0; i < n; i++)
        if (keep[i])
          z[i] = a * z[i];
      return z[0] + (bits >> 63);
    }""")
    z = np.array([1 + 2j, 3j])
    assert kernel(2j, 2**63, np.array([True, False]), z) == -3 + 2j
    assert z.tolist() == [-4 + 2j, 3j]


def test_pointers_get_their_lengths_from_the_loops():
    kernel = tw.kernel("""
    void differences(int n, int m, const int *A, int *B, int *totals) {
      for (int i = 1; i < n; i++)
        for (int j = 0; j < m; j++) {
          B[i * m + j] = A[i * m + j] - A[(i - 1) * m + j];
          totals[j] += B[i * m + j];
        }
    }""")
    A = RANDOM.integers(0, 99, (6, 4), dtype="i")
    B, totals = np.zeros_like(A), np.zeros(4, "i")
    kernel(A, B, totals)
    kernel(A.ravel(), B.ravel(), totals, n=6)
    assert np.array_equal(B[1:], np.diff(A, axis=0))
    assert np.array_equal(totals, 2 * (A[-1] - A[0]))
    with pytest.raises(ValueError, match="give it as `n=`"):
        kernel(A.ravel(), B.ravel(), totals)
    with pytest.raises(ValueError, match="at n = 7, m = 4 the kernel would touch index 27 of"):
        kernel(7, 4, A.ravel(), B.ravel(), totals)
    with pytest.raises(ValueError, match="`totals` has the shape"):
        kernel(A, B, np.zeros(5, "i"))


def test_a_result_through_a_pointer_and_a_name_that_is_a_keyword():
    kernel = tw.kernel("""
    void count(int n, const int *in, int *found) {
      int positive = 0;
      for (int i = 0; i < n; i++)
        positive += in[i] > 0;
      *found = positive;
    }""")
    assert list(inspect.signature(kernel).parameters) == ["in_", "found", "n"]
    found = np.array(0, "i")
    kernel(in_=np.array([1, -1, 2], "i"), found=found)
    assert found == 2
    with pytest.raises(ValueError, match="touch index 0 of `found`"):
        kernel(np.ones(3, "i"), np.zeros(0, "i"))


def test_loops_that_would_leave_a_declared_array_do_not_run():
    kernel = tw.kernel("""
    void shift(int n, int k, double A[n], double B[n]) {
      for (int i = 0; i < n - 2; i++)
        B[i] = A[i + k];
    }""")
    A, B = np.arange(5.0), np.zeros(5)
    kernel(2, A, B)
    assert B.tolist() == [2, 3, 4, 0, 0]
    for k, index in ((3, 5), (-1, -1)):
        with pytest.raises(ValueError, match=f"touch index {index} of `A`"):
            kernel(k, A, B)


def test_a_length_that_cannot_be_checked_is_a_warning():
    source = """
    void gather(int n, const int *at, const double *x, double *y) {
      for (int i = 0; i < n; i++)
        y[i] = x[at[i]];
    }"""
    with pytest.warns(tw.CompilerWarning, match="cannot check that `x` is long enough"):
        gather = tw.kernel(source)
    y = np.zeros(2)
    gather(np.array([2, 0], "i"), np.arange(5.0, 8.0), y)
    assert y.tolist() == [7, 5]


def test_a_program_in_isl_notation_with_scalars_and_an_extent_from_1():
    program = tw.Program.from_isl(
        "[N, T] -> { S[t, i] : 0 <= t < T and 1 <= i <= N }",
        bodies={"S": "total += factor * A[i];"},
        arrays="[N] -> { A[i] : 1 <= i <= N; factor[]; total[] }",
        types={"A": "int", "total": "long", "factor": "int"},
        sizes={"T": 2},
    )
    kernel = program.kernel()
    total = np.array(0)
    kernel(np.array([1, 2, 3], "i"), 10, total)
    assert total == 120
    kernel(np.array([1, 2, 3], "i"), 10, total, T=1)
    assert total == 180


def test_a_kernel_file_whose_plan_needs_a_temporary(tmp_path):
    file = tmp_path / "paths.toml"
    file.write_text("""
    params = { N = 70 }
    [arrays.D]
    extent = "[N] -> { D[i, j] : 0 <= i, j < N }"
    type = "int"
    init = "1 + (7 * i + 13 * j) % 99"
    [[statements]]
    domain = "[N] -> { S[k, i, j] : 0 <= k, i, j < N }"
    body = "D[i][j] = min(D[i][j], D[i][k] + D[k][j]);"
    """)
    kernel = tw.kernel(file)
    assert "no memory for a temporary" in kernel.code
    D = RANDOM.integers(1, 99, (150, 150), dtype="i")
    expected = D.copy()
    kernel(D)
    for k in range(150):
        np.minimum(expected, expected[:, [k]] + expected[[k]], out=expected)
    assert np.array_equal(D, expected)
    assert "PASS" in run("tilewright", "run", file)


def test_a_kernel_file_refuses_sizes_outside_its_context():
    kernel = tw.kernel("""
    context = "[N] -> { : N >= 2 }"
    arrays.A.extent = "[N] -> { A[i] : 0 <= i < N }"
    [[statements]]
    domain = "[N] -> { S[] }"
    body = "A[1] = N;"
    """)
    A = np.zeros(3)
    kernel(A)
    assert A.tolist() == [0, 3, 0]
    with pytest.raises(ValueError, match="did not run: at these sizes"):
        kernel(np.zeros(1))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("void f(int n, double **A) { for (int i = 0; i < n; i++) A[i][0] = 0; }", "pointers"),
        ("struct s { int n; }; void f(struct s *grid) { grid->n = 0; }", "neither a number"),
        ("int m; void f(int n, double A[n][m]) { A[0][0] = 0; }", "rows whose length"),
        ("void f(double *x) { *x = 0; } void g(double *x) { *x = 1; }", "`function=` one of f, g"),
    ],
)
def test_a_function_that_cannot_be_called_is_refused(source, words):
    with pytest.raises(tw.Error, match=words):
        tw.kernel(source)


@pytest.mark.filterwarnings("ignore::tilewright.CompilerWarning")
def test_the_interpreter_lock_is_released():
    """The kernel waits for an answer that only another thread of Python can give."""
    wait = tw.kernel("""
    #include <unistd.h>
    int wait_for_answer(volatile int signals[2]) {
      signals[0] = 1;
      for (int tries = 0; tries < 20000 && !signals[1]; tries++)
        usleep(1000);
      return signals[1];
    }""")
    signals = np.zeros(2, "i")

    def answer():
        while not signals[0]:
            pass
        signals[1] = 42

    thread = threading.Thread(target=answer)
    thread.start()
    assert wait(signals) == 42
    thread.join()
