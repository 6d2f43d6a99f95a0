import collections
import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import DATA, run

import tilewright as tw

SWEEP = """
void sweep(int n, double A[n][n]) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n - 1; j++)
      A[i][j] = A[i - 1][j + 1] + 1;
}"""


@pytest.fixture(scope="module")
def sweep():
    return tw.Program(SWEEP)


def test_c_bare_loops_and_isl_notation_give_one_model(sweep):
    bare = "for (i = 1; i < n; i++) for (j = 0; j < n - 1; j++) A[i][j] = A[i - 1][j + 1] + 1;"
    with pytest.warns(tw.CompilerWarning, match="fragment") as warned:
        fragment = tw.Program(bare)
    assert warned[0].filename == __file__
    in_isl = tw.Program.from_isl(
        "[n] -> { S0[i, j] : 1 <= i < n and 0 <= j < n - 1 }",
        reads="{ S0[i, j] -> A[i - 1, j + 1] }",
        writes="{ S0[i, j] -> A[i, j] }",
    )
    step = tw.Map("{ S0[i, j] -> S0[i + 1, j - 1] }")
    for program in (sweep, fragment, in_isl, pickle.loads(pickle.dumps(sweep))):
        assert program.instances.count(n=5) == 16
        assert program.reads.range() == sweep.reads.range()
        assert program.writes == sweep.writes
        assert program.dependences == step & program.instances.to(program.instances)
    assert [(each.kind, each.array) for each in sweep.regions[0].dependence_list] == [("flow", "A")]
    with pytest.raises(tw.InvalidError, match="no body"):
        in_isl.compile()


def test_a_program_with_several_regions():
    program = tw.Program.read(DATA / "accept/two_regions.c")
    assert len({region.line for region in program.regions}) == len(program.plan().methods) > 1
    with pytest.raises(tw.InvalidError, match="regions"):
        _ = program.dependences


def test_an_error_has_its_place_and_its_hint():
    file = DATA / "datasets/out_of_bounds.toml"
    with pytest.raises(tw.InvalidError) as caught:
        tw.Program.read(file)
    error = caught.value
    assert (error.file, error.line, error.column) == (str(file), 26, 16)
    assert error.message.startswith("S0[16] reads A[16]")
    assert error.hint.startswith("correct the loop bounds")
    with pytest.raises(tw.UnsupportedError) as caught:
        tw.Program.read(DATA / "guard/call_side_effect.c")
    assert caught.value.line is not None


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"tiles": 4}, TypeError, "no option `tiles`"),
        ({"tiling": "best"}, tw.InvalidError, "'best' for `tiling=`"),
        ({"tile_size": (4, 0)}, tw.InvalidError, "`tile_size=`"),
        ({"sizes": {"m": 3}}, tw.InvalidError, "no size named `m`"),
        ({"ranks": 2, "distribute": "B[block]"}, tw.InvalidError, "no array named `B`"),
    ],
)
def test_a_wrong_option_is_named(sweep, options, error, words):
    with pytest.raises(error, match=words):
        sweep.plan(**options)


def test_a_files_name_is_not_taken_for_its_text():
    with pytest.raises(tw.InvalidError, match=r"pathlib\.Path"):
        tw.Program("jacobi.c")


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"tile_size": (8, 4), "target": "c"}, ["--tile-size", "8,4", "--target", "c"]),
        ({"grid": (2, 2), "target": "mpi"}, ["--grid", "2x2", "--target", "mpi"]),
    ],
)
def test_the_code_is_that_of_the_command(options, flags):
    file = DATA / "datasets/matmul.toml"
    assert tw.Program.read(file).compile(**options) == run("tilewright", "compile", file, *flags)


def test_a_plan_keeps_the_dependences(sweep):
    plan = sweep.plan(tiling="affine", tile_size=4)
    times = plan.schedules[0]
    assert plan.methods == ["affine"]
    assert sweep.dependences <= times.lex_lt(times)
    assert "__global__" in sweep.plan(target="cuda").kernels
    assert "flow" in sweep.explain()


def test_transformations_are_verified(sweep):
    with pytest.raises(tw.InvalidError, match="no longer runs after") as caught:
        sweep.transform("# a comment", "interchange i j")
    assert (caught.value.file, caught.value.line) == ("script", 2)
    with pytest.raises(tw.InvalidError, match="no longer runs after"):
        sweep.reorder("{ S0[i, j] -> [j, i] }")

    wanted = tw.Map("{ S0[i, j] -> [i + j, i] }").intersect_domain(sweep.instances)
    stepwise = sweep.transform("skew j by i").transform("interchange i j")
    for program in (stepwise, sweep.reorder(wanted), sweep.reorder(tw.Schedule.from_map(wanted))):
        assert program.order.lex_lt(program.order) == wanted.lex_lt(wanted)

    table, expected = np.zeros((9, 9)), np.zeros((9, 9))
    stepwise.transform("tile j 2 i 3").kernel()(table)
    for i in range(1, 9):
        expected[i, :-1] = expected[i - 1, 1:] + 1
    assert np.array_equal(table, expected)


def test_a_nest_without_markers_gets_the_order_that_is_named():
    source = "void f(int n, double A[n]) { for (int i = 1; i < n; i++) A[i] += A[i - 1]; }"
    prefix = tw.Program(source)
    with pytest.warns(tw.CompilerWarning, match="none of these loops"):
        assert prefix.plan().methods == []
    assert prefix.transform("shift i by 3").plan().methods == ["script"]


def test_the_relations_of_tiles_agree_with_their_graph():
    tiles = tw.Program.read(DATA / "tiles/two_cycles.toml").tiles(2)
    graph = tiles.graph()
    assert not tiles.is_legal
    assert graph.r_cycle
    assert tiles.r_tile.pairs() == graph.r_tile
    assert tiles.r_cycle.pairs() == graph.r_cycle

    corrected = tiles.graph("correct")
    assert corrected.is_legal
    assert corrected.staying < 1
    tile_of = tiles.corrected_tile_of
    assert collections.Counter(tile for _, tile in tile_of) == corrected.points
    assert len(tiles.graph("merge").points) < len(graph.points)
    with pytest.raises(tw.InvalidError, match="r_plus"):
        tiles.relation("R_STAR")


def test_send_and_receive_sets_have_the_volumes():
    file = DATA / "datasets/data_3.toml"
    distribution = tw.Program.read(file).distribute()
    printed = json.loads(run("tilewright", "comm", file, "--json"))
    assert distribution.volume.tolist() == printed["matrix"]
    assert distribution.volume.sum() > 0
    for rank in range(distribution.ranks):
        assert distribution.send.count(r0=rank) == distribution.volume[rank].sum()
        assert distribution.receive.count(r0=rank) == distribution.volume[:, rank].sum()


def test_a_formula_gives_the_counted_volume_or_refuses():
    program = tw.Program.read(DATA / "datasets/matmul.toml")
    formulas = program.distribute(grid="2x2").formulas(sender=1)
    counted = program.distribute(grid="2x2", sizes={"N": 8001}).sent[1].sum()
    assert sum(formula(N=8001) for formula in formulas.values()) == counted
    assert r"\lceil" in formulas["A"]._repr_latex_()
    with pytest.raises(tw.InvalidError, match="each rank owns something"):
        formulas["A"](N=1)
    conditional = tw.Volume(0, tw.Polynomial("[B0] -> { 2B0 : B0 > 9 }"), {"B0": "ceil(N/2)"})
    assert conditional(N=19) == 20
    with pytest.raises(tw.InvalidError, match="holds only in"):
        conditional(N=18)


def test_pictures_are_drawn_and_saved(sweep, tmp_path):
    tiles = sweep.tiles(3)
    distribution = sweep.distribute("A[*, cyclic(2)]", ranks=2, sizes={"n": 8})
    pictures = [
        sweep.dependences.plot({"n": 4}, title="<a & b>"),
        tiles.plot("merge", colour="level", arrows="none"),
        tiles.graph("correct").plot(),
        sweep.plan(tiling="affine", tile_size=4).plot(),
        distribution.owners(rank=1),
        distribution.messages(),
    ]
    drawn = [ElementTree.fromstring(picture.svg) for picture in pictures]
    assert all(root.tag.endswith("svg") for root in drawn)
    assert "<a & b>" in "".join(drawn[0].itertext())
    pictures[0].save(tmp_path / "picture.png")
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_what_cannot_be_drawn_shows_as_text_and_says_why_when_asked():
    huge = tw.Set("{ [0:9999, 0:9999] }")
    assert huge._repr_svg_() is None
    with pytest.raises(tw.Error, match="at most") as caught:
        _ = huge.plot().svg
    assert "sizes=" in caught.value.hint
