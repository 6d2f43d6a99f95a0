"""The examples of the README, the manual, the docstrings and the notebooks run."""

import doctest
import importlib
import inspect
import pkgutil
import re
import sys

import nbclient
import nbformat
import pytest
from conftest import ROOT, run

import tilewright as tw

MODULES = [f"tilewright.{module.name}" for module in pkgutil.iter_modules(tw.__path__)]


def blocks(page, language):
    text = (ROOT / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_readmes_example(tmp_path):
    (example,) = blocks("README.md", "python")
    promised = re.findall(r"^print\(.*# (.*)$", example, re.MULTILINE)
    assert promised
    assert run(sys.executable, "-c", example, folder=tmp_path).splitlines() == promised


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sessions = "\n".join(blocks("docs/python.md", "pycon"))
    examples = doctest.DocTestParser().get_doctest(sessions, {}, "python.md", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (failed, attempted > 20) == (0, True)


def test_both_sides_of_the_page_for_islpy_users_give_the_same():
    """A row of its first two tables is an expression of islpy, and one of Tilewright."""
    theirs, ours = {}, {}
    their_start, our_start, their_loops, our_loops = blocks("docs/islpy.md", "python")
    exec(their_start, theirs)
    exec(our_start, ours)
    python_part = (ROOT / "docs/islpy.md").read_text().partition("## iscc and Rust")[0]
    rows = re.findall(r"^\| `([^`]*)` \| `([^`]*)` \|", python_part, re.MULTILINE)
    assert len(rows) > 20
    for left, right in rows:
        assert eval(right.replace(r"\|", "|"), ours) == eval(left.replace(r"\|", "|"), theirs), left
    exec(their_loops, theirs)
    exec(our_loops, ours)
    assert re.sub(r"[\s{}]", "", ours["code"]) == re.sub(r"[\s{}]", "", theirs["code"])


def test_the_docstrings():
    results = [doctest.testmod(importlib.import_module(name)) for name in ["tilewright", *MODULES]]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 20


def test_everything_public_has_a_docstring():
    public = [getattr(tw, name) for name in tw.__all__]
    members = [
        member
        for owner in public
        if inspect.isclass(owner)
        for name, member in vars(owner).items()
        if not name.startswith("_") and (callable(member) or isinstance(member, property))
    ]
    assert [each for each in public + members if not inspect.getdoc(each)] == []


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("tiles", {"image/svg+xml": 4, "text/latex": 1, "text/markdown": 2}),
        ("send_and_receive", {"image/svg+xml": 2, "text/latex": 1, "text/html": 3}),
        ("fast_call", {"image/svg+xml": 1, "text/latex": 1, "text/html": 1}),
    ],
)
def test_a_notebook_runs_and_its_objects_show_themselves(name, shown, tmp_path):
    notebook = nbformat.read(ROOT / f"python/notebooks/{name}.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=240)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    # A warning goes to standard error, and a failure to draw is an output of its own.
    assert [each for each in outputs if each.get("name") == "stderr" or "ename" in each] == []
    data = [output.get("data", {}) for output in outputs]
    assert {kind: sum(kind in each for each in data) for kind in shown} == shown
    pages = [each["text/html"] for each in data if "text/html" in each]
    assert all(page.count("<img") == 2 or page.startswith("<iframe") for page in pages)
