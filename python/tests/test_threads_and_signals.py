"""Threads, forks and Ctrl-C. What could crash or hang runs in an interpreter of its own."""

import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import DATA, run_python

import tilewright as tw


def test_threads_share_objects():
    row = tw.Set("[n] -> { [i] : 0 <= i < n }")

    def multiples(k):
        return row & f"{{ [i] : i mod {k} = 0 }}"

    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(multiples, range(1, 200)))
    # The threads that made them are gone.
    assert [each.count(n=1000) for each in made] == [999 // k + 1 for k in range(1, 200)]


def test_threads_compile_side_by_side():
    program = tw.Program.read(DATA / "kernels/jacobi_1d.c")
    with ThreadPoolExecutor(3) as pool:
        codes = list(pool.map(lambda _: program.compile(), range(3)))
    assert codes == [program.compile()] * 3


def test_children_of_fork_calculate_compile_and_call():
    """The parent has used the planner's threads and OpenMP's, and one thread is inside isl."""
    script = f"""
import multiprocessing, pathlib, threading
import numpy as np
import tilewright as tw

file = pathlib.Path({str(DATA / "kernels/jacobi_1d.c")!r})
row = tw.Set("[n] -> {{ [i] : 0 <= i < n }}")
inherited = tw.kernel(file)

def result_of(kernel):
    U, V = np.arange(100_000.0) % 7, np.zeros(100_000)
    kernel(100, U, V)
    return U.sum()

def in_child(side):
    try:
        tw.Program("void f(")
    except tw.InvalidError as error:
        line = error.line
    own = tw.kernel(file, tile_size=side, tiling="affine")
    code = tw.Program(file).compile()
    return row.at(n=side), result_of(inherited), result_of(own), code, line

def keep_busy():
    while True:
        (row - "{{ [3] }}").card()

expected = result_of(inherited), result_of(inherited), tw.Program(file).compile(), 1
threading.Thread(target=keep_busy, daemon=True).start()
with multiprocessing.get_context("fork").Pool(2) as pool:
    for side, (fixed, *results) in zip((16, 32), pool.map(in_child, (16, 32))):
        assert fixed.count() == side and tuple(results) == expected
print("done")
"""
    assert run_python(script, OMP_NUM_THREADS="2") == "done\n"


# Each would take minutes or more.
LONG_CALLS = {
    "isl": """
names = ", ".join(f"x{k}" for k in range(24))
corners = [f"[{names}] : 0 <= x{k}, x{k + 12} <= 1" for k in range(12)]
cube = tw.Set(f"{{ [{names}] }}") - tw.Set("{ " + "; ".join(corners) + " }")
""",
    "callback": """
tw.loops("{ S[i] : 0 <= i < 4 }", at_statement=lambda here: time.sleep(1000))
""",
    "compiler": f"""
program = tw.Program.read({str(DATA / "hard/ghost_cells.c")!r})
while True:
    program.plan(tiling="affine", time_limit=1000)
""",
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_ends_a_long_call_and_its_work(name):
    script = f"""
import os, signal, threading, time
import tilewright as tw

signal.signal(signal.SIGINT, signal.default_int_handler)
kept = tw.Set("{{ [0:9] }}")
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
{textwrap.indent(LONG_CALLS[name], "    ")}
except KeyboardInterrupt:
    print(kept.count())

def is_idle():
    before = time.process_time()
    time.sleep(0.2)
    return time.process_time() - before < 0.01

print(any(is_idle() for _ in range(100)))
"""
    assert run_python(script) == "10\nTrue\n"


def test_a_signal_whose_handler_returns_does_not_disturb_a_call():
    script = """
import signal
import tilewright as tw

ticks = []
signal.signal(signal.SIGALRM, lambda *_: ticks.append(tw.Set("{ [0:2] }").count()))
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.02)
count = tw.Set("{ [i, j] : 0 <= i, j < 700 }").points()
signal.setitimer(signal.ITIMER_REAL, 0)
print(len(count), set(ticks))
"""
    assert run_python(script) == "490000 {3}\n"
