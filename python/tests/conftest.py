import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
DATA = ROOT / "data"


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """No test meets the user's cache or settings, and the commands are those beside Python."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWRIGHT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        for variable in ("CC", "CFLAGS", "LDLIBS", "MPICC"):
            patch.delenv(variable, raising=False)
        yield


def run(*command, folder=None, **environment):
    """What a command prints. It must succeed, and must not hang."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(code, **environment):
    """The same for a new interpreter, in which a crash or a hang harms no other test."""
    return run(sys.executable, "-c", code, **environment)


def run_on_ranks(ranks, script, folder, **environment):
    copy = shutil.copy(script, folder)
    return run(
        *("mpirun", "-n", ranks, sys.executable, "-m", "mpi4py", copy, DATA),
        folder=folder,
        OMP_NUM_THREADS="1",
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        OMPI_MCA_rmaps_base_oversubscribe="1",
        OMPI_MCA_mpi_yield_when_idle="1",
        **environment,
    )
