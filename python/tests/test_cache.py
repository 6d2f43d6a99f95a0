from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import run_python

import tilewright as tw

FILL = """
#include "value.h"
void fill(int n, int A[n]) {
  for (int i = 0; i < n; i++)
    A[i] = VALUE;
}"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A source with a header, an empty cache, and a C compiler that notes each build."""
    folder = tmp_path / "a folder"
    folder.mkdir()
    (folder / "fill.c").write_text(FILL)
    (folder / "value.h").write_text("#define VALUE 1\n")
    compiler = tmp_path / "cc"
    note = f'case "$*" in *kernel.so*) echo >> "{folder}/builds";; esac'
    compiler.write_text(f'#!/bin/sh\n{note}\nexec cc "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", str(compiler))
    monkeypatch.setenv("TILEWRIGHT_CACHE", str(folder / "cache"))
    return folder


def builds(project):
    return (project / "builds").read_text().count("\n")


def value_in_new_process(project, **environment):
    script = f"""
import pathlib, numpy, tilewright
A = numpy.zeros(3, "i")
tilewright.kernel(pathlib.Path({str(project / "fill.c")!r}))(A)
print(A[2])
"""
    return int(run_python(script, **environment))


def test_processes_that_start_together_build_once(project):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(value_in_new_process, [project] * 4)) == [1] * 4
    assert builds(project) == 1
    # What is in the cache needs no libclang either.
    assert value_in_new_process(project, LIBCLANG_PATH=str(project)) == 1
    assert builds(project) == 1


def test_a_changed_header_or_flag_is_built_anew(project, monkeypatch):
    def value():
        A = np.zeros(3, "i")
        tw.kernel(project / "fill.c")(A)
        return A[2]

    assert (value(), value(), builds(project)) == (1, 1, 1)
    (project / "value.h").write_text("#ifndef VALUE\n#define VALUE 2\n#endif\n")
    assert (value(), builds(project)) == (2, 2)
    monkeypatch.setenv("CFLAGS", "-O1 -DVALUE=3")
    assert (value(), builds(project)) == (3, 3)


def test_damaged_entries_are_made_again(project):
    assert value_in_new_process(project) == 1
    for file in (project / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:1000])
    assert (value_in_new_process(project), builds(project)) == (1, 2)


def test_a_failure_says_what_to_do_and_leaves_no_entry(project, monkeypatch):
    monkeypatch.setenv("LDLIBS", "-lnowhere")
    with pytest.raises(tw.ToolError, match="lnowhere"):
        tw.kernel(project / "fill.c")
    assert not list((project / "cache").glob("*.so"))

    monkeypatch.setenv("TILEWRIGHT_CACHE", str(project / "fill.c"))
    with pytest.raises(tw.ToolError, match="TILEWRIGHT_CACHE"):
        tw.kernel(project / "fill.c")

    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(tw.ToolError, match="`no-such-compiler`, which is not installed"):
        tw.kernel(project / "fill.c")
