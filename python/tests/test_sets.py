import copy
import pickle
import textwrap
import threading

import pytest

import tilewright as tw

TRIANGLE = tw.Set("[n] -> { S[i, j] : 0 <= j <= i < n }")
OBJECTS = [
    TRIANGLE,
    tw.Set("[n] -> { : n > 2 }"),
    tw.Map("{ S[i] -> [T[i] -> U[floor(i/2)]] }"),
    TRIANGLE.card(),
    TRIANGLE.card() - TRIANGLE.card(),
    tw.Schedule.from_map(TRIANGLE.identity()),
]


@pytest.mark.parametrize("value", OBJECTS, ids=repr)
def test_an_object_survives_pickling_and_its_repr(value):
    assert pickle.loads(pickle.dumps(value)) == value
    assert copy.deepcopy(value) == value
    assert eval(repr(value), vars(tw)) == value


def test_equal_sets_are_one_key():
    assert len({tw.Set("{ [0]; [1] }"), tw.Set("{ [i] : 0 <= i < 2; T[i] : 2i = 1 }")}) == 1


def test_points_and_parts():
    assert TRIANGLE.points(n=2) == [(0, 0), (1, 0), (1, 1)]
    assert (1, 0) in TRIANGLE.at(n=2)
    assert (0, 1) not in TRIANGLE.at(n=2)
    assert TRIANGLE.sample(n=0) is None
    assert TRIANGLE.at(n="2m") == "[m] -> { S[i, j] : 0 <= j <= i < 2m }"
    assert TRIANGLE.project_out(1) == "[n] -> { S[i] : 0 <= i < n }"
    assert TRIANGLE.to_params("i") == "[n, i] -> { S[j] : 0 <= j <= i < n }"
    both = TRIANGLE | "{ T[7] }"
    assert (both.names, both["T"].points(), both.parameters) == (("S", "T"), [(7,)], ("n",))
    assert list(tw.Map("{ S[i] -> T[i, 2] : 0 <= i < 2 }")) == [((0,), (0, 2)), ((1,), (1, 2))]


def test_hulls():
    ends = tw.Set("{ [0, 0]; [4, 4] }")
    assert ends.polyhedral_hull() == "{ [i, i] : 0 <= i <= 4 }"
    assert ends.affine_hull() <= "{ [i, i] }"
    assert (8, 8) in ends.affine_hull()


def test_a_condition_restricts_the_sizes():
    large = "[n] -> { : n > 4 }"
    assert (TRIANGLE & large).params() == large
    assert (TRIANGLE - large).params() == "[n] -> { : 0 < n <= 4 }"
    assert TRIANGLE.identity().intersect_domain(large).domain() == TRIANGLE & large


def test_counts_are_exact_at_any_size():
    count = TRIANGLE.card()
    assert count(n=10**18) == 10**18 * (10**18 + 1) // 2
    assert (2 * count - count * 2) == 0
    assert (count * count + 1)(n=3) == 37
    row_lengths = tw.Map("[n] -> { R[i] -> [j] : 0 <= j <= i < n }").card()
    assert row_lengths(4, n=9) == 5
    assert row_lengths.sum() == count
    assert r"\tfrac{1}{2}" in count._repr_latex_()


def test_a_closure_that_isl_widens_is_exact():
    paths, is_exact = tw.Map("{ [i] -> [2i] : 0 < i < 20 }").closure()
    assert is_exact
    assert paths("{ [1] }").points() == [(2,), (4,), (8,), (16,), (32,)]
    powers, is_exact = tw.Map("{ [i] -> [i + 2] }").power()
    assert is_exact
    assert powers("{ [3] }").unwrap() == "{ [i] -> [i + 6] }"


def test_schedules_and_dataflow():
    first = tw.Schedule.from_map("{ W[i] -> [i] : 0 <= i < 4 }")
    second = tw.Schedule.from_map("{ R[i] -> [i] : 0 <= i < 5 }")
    flow = (first >> second).dataflow(reads="{ R[i] -> A[i] }", writes="{ W[i] -> A[i] }")
    assert flow == ("{ W[i] -> R[i] : 0 <= i < 4 }", "{ R[4] -> A[4] }")
    assert (first >> second).respects(flow.dependences)
    assert not (second >> first).respects(flow.dependences)


def test_a_syntax_error_has_its_place():
    with pytest.raises(tw.InvalidError) as caught:
        tw.Set("{ [i] :\n i < }")
    assert (caught.value.line, caught.value.column) == (2, 6)
    assert "declared" in caught.value.hint
    assert pickle.loads(pickle.dumps(caught.value)).column == 6


@pytest.mark.parametrize(
    ("misuse", "error", "words"),
    [
        (lambda: tw.Set(3), TypeError, "int"),
        (lambda: tw.Set("{ [i] -> [j] }"), tw.InvalidError, "not a set"),
        (lambda: tw.Set("(" * 100_000), tw.InvalidError, "not a set"),
        (lambda: tw.Set("{ [i] \0 }"), tw.InvalidError, "not a set"),
        (lambda: tw.Schedule("domain: 1"), tw.InvalidError, "schedule tree"),
        (lambda: TRIANGLE | TRIANGLE.identity(), TypeError, "unsupported operand"),
        (lambda: TRIANGLE | "[n] -> { : n > 0 }", tw.InvalidError, "condition on the sizes"),
        (lambda: TRIANGLE.params().identity(), tw.InvalidError, "condition on the sizes"),
        (lambda: tw.Set("{ rat: [x] : 0 < 2x < 1 }"), tw.InvalidError, "rational"),
        (lambda: TRIANGLE.points(), tw.InvalidError, "depends on n"),
        (lambda: TRIANGLE.count(), tw.InvalidError, "depends on n"),
        (lambda: TRIANGLE.points(n=10**6), tw.UnsupportedError, "count"),
        (lambda: TRIANGLE.at(n=1.5), TypeError, "float"),
        (lambda: TRIANGLE.at(n="n * n"), tw.InvalidError, "affine"),
        (lambda: TRIANGLE.project_out(5), tw.InvalidError, "out of bounds"),
        (lambda: TRIANGLE.to_params("k"), tw.InvalidError, "k"),
        (lambda: tw.Set("{ [i] : i > 0 }").points(), tw.InvalidError, "infinitely"),
        (lambda: tw.Set("{ [i] : i > 0 }").card(), tw.InvalidError, "infinitely"),
        (lambda: tw.Set("{ [i] }").lexmin(), tw.InvalidError, "unbounded"),
        (lambda: tw.Set("{ A[0]; B[0] }").points(), tw.InvalidError, "several spaces"),
        (lambda: tw.Set(f"{{ [{2**70}] }}").points(), tw.UnsupportedError, "64 bits"),
        (lambda: TRIANGLE.card()(1, n=2), tw.InvalidError, "0 coordinates"),
    ],
)
def test_misuse_raises(misuse, error, words):
    with pytest.raises(error, match=words):
        misuse()
    assert TRIANGLE.count(n=3) == 6


def test_callbacks_can_print_python_that_runs_the_schedule():
    def statement(here):
        return f"visit({here.name!r}, {here.value('{ A[i] -> [10i]; B[i, j] -> [10i + j] }')})"

    def loop(here):
        start = f"{here.iterator} = {here.first}\nwhile {here.condition}:\n"
        return start + textwrap.indent(f"{here.body}{here.iterator} += {here.step}", " ")

    # The times have different lengths, and are filled up with zeros.
    times = "{ A[i] -> [-i] : 0 <= i < 2; B[i, j] -> [-i, j] : 0 <= i < 2 and 1 <= j <= 2 }"
    visited = []
    code = tw.loops(times, at_statement=statement, at_loop=loop)
    exec(code, {"visit": lambda *instance: visited.append(instance)})
    assert visited == [("A", 10), ("B", 11), ("B", 12), ("A", 0), ("B", 1), ("B", 2)]


def test_context_iterators_and_options():
    row = "[n] -> { S[i] -> [i] : 0 <= i < n and i < 2 }"
    assert "x < n" in tw.loops(row, context="[n] -> { : n <= 2 }", iterators=["x"])
    assert tw.loops(row, "[n] -> { : n > 2 }", options="{ [i] -> unroll[0] }") == "S(0);\nS(1);\n"


def test_a_callback_runs_on_the_callers_thread_and_may_calculate():
    seen = []

    def statement(here):
        inner = tw.loops("{ T[k] : 0 <= k < 2 }", iterators=["k"], at_statement=lambda _: None)
        seen.append((threading.current_thread(), here.schedule.domain()))
        return inner

    assert "T(k);" in tw.loops(TRIANGLE, at_statement=statement)
    assert seen == [(threading.current_thread(), TRIANGLE)]


@pytest.mark.parametrize("callback", ["at_statement", "at_loop"])
def test_an_exception_of_a_callback_is_raised(callback):
    with pytest.raises(ZeroDivisionError):
        tw.loops(TRIANGLE, **{callback: lambda _: 1 / 0})
    with pytest.raises(TypeError):
        tw.loops(TRIANGLE, **{callback: lambda _: 7})
    assert "S(c0, c1);" in tw.loops(TRIANGLE, **{callback: lambda _: None})


def test_a_statement_answers_only_during_its_callback():
    kept = []
    tw.loops(TRIANGLE, at_statement=kept.append)
    with pytest.raises(RuntimeError, match="while its callback runs"):
        kept[0].access("{ S[i, j] -> A[i] }")
    with pytest.raises(tw.InvalidError, match="0 parts"):
        tw.loops(TRIANGLE, at_statement=lambda here: here.access("{ T[i] -> A[i] }"))
