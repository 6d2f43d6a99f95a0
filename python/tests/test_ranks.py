from pathlib import Path

from conftest import ROOT, run_on_ranks


def test_the_example_on_3_ranks(tmp_path):
    printed = run_on_ranks(3, ROOT / "python/examples/on_ranks.py", tmp_path)
    assert printed == "the product is right, in blocks of [(67, 200), (67, 200), (66, 200)]\n"


def test_layouts_communicators_and_mistakes(tmp_path):
    assert run_on_ranks(4, Path(__file__).with_name("ranks.py"), tmp_path) == "all agree\n"


def test_a_kernel_of_another_mpi_library_is_not_called(tmp_path):
    script = tmp_path / "script" / "mixed.py"
    script.parent.mkdir()
    script.write_text("""
import numpy, pytest, tilewright
from mpi4py import MPI
source = "void f(int n, int x[n]) { for (int i = 0; i < n; i++) x[i] = i; }"
fill = tilewright.kernel(source, target="mpi")
with pytest.raises(tilewright.ToolError, match="runs on Open MPI.* built with MPICH"):
    fill(numpy.zeros(4, "i"), comm=MPI.COMM_WORLD)
""")
    run_on_ranks(1, script, tmp_path, MPICC="mpicc.mpich")
