"""Tiles of the original loops: what is illegal about them, and the repairs.

The names are those of Bielecki and Pałkowski, "Tiling arbitrarily nested loops by means of the
transitive closure of dependence graphs" (2016).
"""

from __future__ import annotations

import dataclasses
import functools
import json
from typing import TYPE_CHECKING, Literal

from . import _errors, _native, _options
from ._display import Picture, view_flags
from ._sets import Closure, Map, Point
from ._source import Source

if TYPE_CHECKING:
    from typing_extensions import Unpack

Repair = Literal["none", "correct", "merge"]


@dataclasses.dataclass(frozen=True)
class TileGraph:
    """The tiles and the dependences among them at fixed sizes, found by listing the instances.

    Attributes:
        sizes: The sizes at which they were listed.
        is_legal: Whether the tiles may run in lexicographic order.
        points: The number of instances in each tile.
        levels: Each tile's time in the free schedule. It is empty while there is a cycle.
        r_tile: The edges.
        r_cycle: The pairs `(a, b)` where `a` comes first, a path leads to `b`, and an edge back.
        on_cycle: The tiles that lie on a cycle.
        fault: The edges of one cycle, or one backward edge, each with a dependence behind it.
        staying: The share of the instances that the repair leaves in their tile.
        critical_path: The most tiles on a path, unless there is a cycle.
        average_parallelism: The instances, divided by the most that lie on one path of tiles.
        slices: The number of parts that need no synchronisation.
    """

    sizes: dict[str, int]
    is_legal: bool
    points: dict[Point, int]
    levels: dict[Point, int]
    r_tile: list[tuple[Point, Point]]
    r_cycle: list[tuple[Point, Point]]
    on_cycle: list[Point]
    fault: list[str]
    staying: float
    critical_path: int | None
    average_parallelism: float | None
    slices: int
    _picture: Picture = dataclasses.field(compare=False)

    def plot(self) -> Picture:
        """R_TILE level by level, with its cycles."""
        return self._picture

    def __repr__(self) -> str:
        verdict = "legal" if self.is_legal else "illegal"
        return f"<TileGraph: {len(self.points)} tiles, {len(self.r_tile)} edges, {verdict}>"

    def _repr_svg_(self) -> str | None:
        return self._picture._svg_if_any()


class Tiles:
    """A region whose loops are cut into tiles as they stand. `Program.tiles` makes one.

    Such tiles may depend on each other in a cycle. The relations here keep every size symbolic
    that has no value, and `graph` lists the tiles at fixed sizes. A notebook draws the tiles, and
    beside illegal ones their correction.
    """

    def __init__(self, source: Source) -> None:
        """Cut the loops of a source as its options say."""
        self._source = source
        #: Whether the tiles may run in lexicographic order at all sizes.
        self.is_legal: bool = json.loads(source.stage(_native.tiles_are_legal))

    def relation(self, name: str) -> Closure:
        """A relation by its name, with whether it is exact or rests on a superset of a closure.

        Args:
            name: `R`, `R_PLUS`, `R_POWER`, `COMMON_SPACE`, `COMMON_R`, `R_TILE`, `R_CYCLE` or
                `ON_CYCLE`. Or, each as `{ tile -> instance }`, `TILE`, `TILE_LT`, `TILE_GT`,
                `TILE_ITR`, `TVLD_LT` or `TILE_VLD`.
        """
        answer = json.loads(self._source.stage(_native.tiles_relation, name))
        return Closure(Map._of(answer["relation"]), answer["is_exact"])

    def _exact(self, name: str) -> Map:
        relation, is_exact = self.relation(name)
        if not is_exact:
            _errors.warn([f"{name} rests on a superset of a closure; `graph()` is exact"])
        return relation

    @functools.cached_property
    def tile_of(self) -> Map:
        """`{ instance -> tile }`, as the loops are cut."""
        return self._exact("TILE").reverse()

    @functools.cached_property
    def corrected_tile_of(self) -> Map:
        """`{ instance -> tile }`, once each has moved to the last tile that it depends on."""
        return self._exact("TILE_VLD").reverse()

    @functools.cached_property
    def r_tile(self) -> Map:
        """The dependences between different tiles: `{ T(x) -> T(y) : x -> y in R }`."""
        return self._exact("R_TILE")

    @functools.cached_property
    def r_cycle(self) -> Map:
        """`{ a -> b : a` is before `b`, a path of R_TILE leads to `b`, and an edge back `}`."""
        return self._exact("R_CYCLE")

    def graph(self, repair: Repair = "none") -> TileGraph:
        """The tile graph, exactly. A size without a value is taken to be a few tiles long.

        Args:
            repair: `correct` moves the instances that run too early, and `merge` joins the tiles
                of each cycle.
        """
        graph = json.loads(self._source.stage(_native.tiles_graph, repair))
        tiles = {tuple(tile["id"]): tile for tile in graph["tiles"]}
        at_its_sizes = self._source.with_options({"sizes": graph["sizes"], "ranks": None})
        return TileGraph(
            sizes=graph["sizes"],
            is_legal=graph["legal"],
            points={name: tile["points"] for name, tile in tiles.items()},
            levels={
                name: tile["level"] for name, tile in tiles.items() if tile["level"] is not None
            },
            r_tile=[(tuple(source), tuple(sink)) for source, sink in graph["r_tile"]],
            r_cycle=[(tuple(source), tuple(sink)) for source, sink in graph["r_cycle"]],
            on_cycle=[tuple(tile) for tile in graph["on_cycle"]],
            fault=graph["fault"],
            staying=graph["staying"],
            critical_path=graph["critical_path"],
            average_parallelism=graph["average_parallelism"],
            slices=graph["slices"],
            _picture=Picture(at_its_sizes, "graph", f"--repair={repair}"),
        )

    def plot(self, repair: Repair = "correct", **view: Unpack[_options.View]) -> Picture:
        """The instances, their tiles and the dependences among those, before and after repair."""
        return Picture(self._source, "tiles", f"--repair={repair}", *view_flags(view))

    def __repr__(self) -> str:
        return f"<Tiles: {'legal' if self.is_legal else 'illegal'} in lexicographic order>"

    def _repr_svg_(self) -> str | None:
        return self.plot()._svg_if_any()
