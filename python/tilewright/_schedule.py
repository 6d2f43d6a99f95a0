"""Schedule trees, isl's scheduler and its dataflow analysis."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import _native
from ._notation import IslpyObject, Notation
from ._sets import Map, MapLike, Set, SetLike


class Dataflow(NamedTuple):
    """Where the values that are read come from.

    Attributes:
        dependences: `{ write -> read }`, for the last write of the element before each read.
        live_in: `{ read -> element }`, where no write comes before.
    """

    dependences: Map
    live_in: Map


class Schedule(Notation):
    """A schedule tree, made of its YAML or of an `islpy.Schedule`. `print` shows it indented.

    >>> chain = Map("{ S[i] -> S[i - 1] : 0 < i < 8 }")
    >>> schedule = Schedule.compute("{ S[i] : 0 <= i < 8 }", validity=chain)
    >>> schedule.respects(chain)
    True
    >>> schedule.map.pairs()[:2]
    [((0,), (0,)), ((1,), (-1,))]

    `a >> b` runs `a` and then `b`. `==` compares the trees, not the orders that they give.
    """

    __slots__ = ()
    _read = staticmethod(_native.schedule_read)

    @classmethod
    def from_map(cls, times: MapLike) -> Schedule:
        """One band that runs the instances in the lexicographic order of `{ instance -> time }`."""
        return cls._of(_native.schedule_from_map(Map._operand(times)))

    @classmethod
    def compute(
        cls,
        domain: SetLike,
        validity: MapLike,
        proximity: MapLike | None = None,
        fuse: bool = True,
    ) -> Schedule:
        """Have isl's scheduler look for deep permutable bands with short dependences.

        Args:
            domain: The instances.
            validity: The pairs that must keep their order.
            proximity: The pairs that should run close together. By default those of `validity`.
            fuse: Whether statements that lie on no common cycle may share loops.
        """
        ordered = Map._operand(validity)
        near = ordered if proximity is None else Map._operand(proximity)
        return cls._of(_native.schedule_compute(Set._operand(domain), ordered, near, fuse))

    @property
    def domain(self) -> Set:
        """The instances that it runs."""
        return Set._of(_native.schedule_domain(self._text))

    @property
    def map(self) -> Map:
        """`{ instance -> time }`, where a position in a sequence is a coordinate of the time."""
        return Map._of(_native.schedule_map(self._text))

    def respects(self, dependences: MapLike) -> bool:
        """Whether it runs the source of each pair before its sink, where it runs both."""
        among_own = Map(dependences).intersect_domain(self.domain).intersect_range(self.domain)
        return among_own <= self.map.lex_lt(self.map)

    def dataflow(self, reads: MapLike, writes: MapLike) -> Dataflow:
        """Exact dataflow in this order, for accesses given as `{ instance -> element }`."""
        found = _native.schedule_dataflow(self._text, Map._operand(reads), Map._operand(writes))
        return Dataflow(*map(Map._of, found))

    def to_islpy(self) -> Any:
        """The same as an `islpy.Schedule`."""
        import islpy

        return islpy.Schedule(self._text)

    def __rshift__(self, later: Schedule | str | IslpyObject) -> Schedule:
        return Schedule._of(_native.schedule_sequence(self._text, Schedule._operand(later)))

    def __eq__(self, other: object) -> bool:
        return self._text == other._text if isinstance(other, Schedule) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._text)

    def __str__(self) -> str:
        return _native.schedule_yaml(self._text)

    def _repr_markdown_(self) -> str:
        return f"```yaml\n{str(self).rstrip()}\n```"
