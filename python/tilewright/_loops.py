"""Generating the loops that run a schedule, with callbacks for the statements and the loops."""

from __future__ import annotations

import dataclasses
import textwrap
from collections.abc import Callable, Sequence

from . import _native
from ._display import Code
from ._notation import IslpyObject
from ._schedule import Schedule
from ._sets import Map, MapLike, Set, SetLike


class Statement:
    """A statement at its place in the generated loops. It answers only while its callback runs.

    Attributes:
        name: The name of its tuples, such as `S`.
        arguments: The coordinates of its instance, as C in the generated iterators.
    """

    def __init__(self, site: _native.Site, name: str, arguments: Sequence[str]) -> None:
        """Made by `loops` for its callback."""
        self._site = site
        self.name = name
        self.arguments = tuple(arguments)

    @property
    def schedule(self) -> Map:
        """`{ instance -> iteration of the loops around }`, for the instances that run here."""
        return Map._of(self._site.schedule())

    def access(self, relation: MapLike) -> str:
        """The element that `{ instance -> element }` names here, as C: `A[c0 - 1][c1]`."""
        return self._site.access(Map._operand(relation))

    def value(self, function: MapLike) -> str:
        """The number that `{ instance -> [number] }` gives here, as C."""
        return self._site.value(Map._operand(function))

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.arguments)});"

    def __repr__(self) -> str:
        return f"<Statement {self}>"


@dataclasses.dataclass(frozen=True)
class Loop:
    """A generated loop, whose parts are C. `str` gives all of it.

    Attributes:
        iterator: The name of its counter.
        first: The counter's first value.
        condition: The test that lets it go on.
        step: What it adds to the counter.
        body: Its lines, without indentation, as the callbacks have made them.
    """

    iterator: str
    first: str
    condition: str
    step: str
    body: str

    def __str__(self) -> str:
        counter = self.iterator
        header = f"for (int {counter} = {self.first}; {self.condition}; {counter} += {self.step})"
        return f"{header} {{\n{textwrap.indent(self.body, '  ')}}}"


def loops(
    schedule: Schedule | Map | Set | str | IslpyObject,
    context: SetLike = "{ : }",
    iterators: Sequence[str] = (),
    options: MapLike | None = None,
    at_statement: Callable[[Statement], str | None] | None = None,
    at_loop: Callable[[Loop], str | None] | None = None,
) -> Code:
    """The loops that run a schedule, as C. They are checked to run just its instances.

    >>> skewed = "{ S[t, i] -> [t, i + t] : 0 <= t < 4 and 0 <= i < 8 }"
    >>> def clear(statement):
    ...     return statement.access("{ S[t, i] -> A[i + 1] }") + " = 0;"
    >>> print(loops(skewed, iterators=["t", "x"], at_statement=clear), end="")
    for (int t = 0; t <= 3; t += 1) {
      for (int x = t; x <= t + 7; x += 1) {
        A[-t + x + 1] = 0;
      }
    }

    Args:
        schedule: A tree, `{ instance -> time }`, or a set that runs in lexicographic order.
        context: The loops need only be right for these sizes.
        iterators: The names of the counters, outermost first. Any others are `c0`, `c1`, ...
        options: isl's options for a map, such as `{ [i, j] -> unroll[1] }`.
        at_statement: Returns the lines to print for a statement, or `None` to keep it.
        at_loop: The same for each loop, innermost first.

    The callbacks run on the calling thread. An exception in one ends the call, and is raised here.
    """
    order = _order_of(schedule)
    request: _native._LoopsRequest = {
        "schedule": order._text,
        "is_tree": isinstance(order, Schedule),
        "context": Set._operand(context),
        "iterators": list(iterators),
        "options": None if options is None else Map._operand(options),
    }

    def print_statement(site: _native.Site, name: str, arguments: list[str]) -> str | None:
        assert at_statement is not None
        return at_statement(Statement(site, name, arguments))

    def print_loop(*parts: str) -> str:
        assert at_loop is not None
        loop = Loop(*parts)
        text = at_loop(loop)
        return str(loop) if text is None else text

    for_statements = None if at_statement is None else print_statement
    for_loops = None if at_loop is None else print_loop
    return Code(_native.generate_loops(request, for_statements, for_loops))


def _order_of(schedule: Schedule | Map | Set | str | IslpyObject) -> Schedule | Map:
    """A tree or a map, whichever the operand or its text stands for."""
    if isinstance(schedule, (Schedule, Map)):
        return schedule
    if isinstance(schedule, Set):
        return schedule.identity()
    text = str(schedule)
    if "domain" in text and '"' in text:
        return Schedule(schedule)
    has_pairs = "->" in text.partition("{")[2]
    return Map(schedule) if has_pairs else Set(schedule).identity()
