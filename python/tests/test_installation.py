"""What the wheel gives. `scripts/test-python` installs it in a new environment for these tests."""

import importlib.metadata
import subprocess
from pathlib import Path

from conftest import DATA, ROOT, run

import tilewright as tw


def test_one_wheel_serves_python_3_10_and_later():
    installed = importlib.metadata.distribution("tilewright")
    assert "Tag: cp310-abi3-" in installed.read_text("WHEEL")
    assert installed.version == tw.__version__
    package = Path(tw.__file__).parent
    assert not package.is_relative_to(ROOT)
    assert (package / "py.typed").exists()
    assert (package / "_native.pyi").exists()


def test_it_needs_only_the_systems_own_libraries():
    needed = run("readelf", "--dynamic", tw._native.__file__)
    names = {line.split("[")[1].split(".so")[0] for line in needed.splitlines() if "NEEDED" in line}
    assert {name for name in names if not name.startswith("ld-")} <= {
        *("libc", "libdl", "libgcc_s", "libm", "libpthread", "librt")
    }


def test_the_command_and_its_exit_status():
    assert run("tilewright", "--version") == f"tilewright {tw.__version__}\n"
    assert "PASS" in run("tilewright", "run", DATA / "kernels/jacobi_1d.c")
    for arguments, status in (([DATA / "datasets/out_of_bounds.toml"], 1), (["--no-such"], 2)):
        done = subprocess.run(["tilewright", "compile", *arguments], capture_output=True)
        assert (done.returncode, b"error: " in done.stderr) == (status, True)
