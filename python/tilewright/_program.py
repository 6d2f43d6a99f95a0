"""A program's model, and the ways from it to tiles, ranks and code."""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from . import _errors, _native, _options
from ._display import Code, Report
from ._distribution import Distribution
from ._kernel import Kernel
from ._kernel_file import kernel_file
from ._loops import loops
from ._plan import Plan
from ._schedule import Schedule
from ._sets import Map, MapLike, Set, SetLike
from ._source import Source
from ._tiles import Tiles

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclasses.dataclass(frozen=True)
class Dependence:
    """The direct dependences of one kind, from one statement to another.

    Attributes:
        kind: `flow`, `anti` or `output`; or `given`, if the program states its dependences.
        array: The array that both instances use, unless the dependence is given.
        relation: `{ source -> sink }`.
    """

    kind: str
    array: str | None
    relation: Map


@dataclasses.dataclass(frozen=True)
class Region:
    """The model of one loop nest.

    Attributes:
        line: Where it starts in its file.
        parameters: The names of its sizes.
        statements: The C of each statement, by its name.
        instances: The union of the statements' domains.
        reads: `{ instance -> element that it may read }`.
        writes: `{ instance -> element that it may write }`.
        order: `{ instance -> time }`, after any transformation.
    """

    line: int
    parameters: tuple[str, ...]
    statements: dict[str, str]
    instances: Set
    reads: Map
    writes: Map
    order: Map
    _source: Source = dataclasses.field(repr=False, compare=False)
    _position: int = dataclasses.field(repr=False, compare=False)

    @functools.cached_property
    def dependence_list(self) -> list[Dependence]:
        """Its direct dependences, by kind, array and statements."""
        listed = json.loads(self._source.stage(_native.program_dependences))[self._position]
        return [Dependence(one["kind"], one["array"], Map._of(one["relation"])) for one in listed]

    @functools.cached_property
    def dependences(self) -> Map:
        """`{ source -> sink }`: the relation R of all its direct dependences."""
        return Map.unite(dependence.relation for dependence in self.dependence_list).coalesce()


class Program:
    """Loop nests with their model. A program never changes: a transformation gives a new one.

    >>> program = Program('''
    ... void prefix(int n, double A[n]) {
    ...   for (int i = 1; i < n; i++)
    ...     A[i] += A[i - 1];
    ... }''')
    >>> program.dependences.deltas().gist("[n] -> { : n > 2 }")
    Set('[n] -> { S0[i = 1] }')

    `instances`, `reads`, `writes`, `order` and `dependences` are those of its only region. A C file
    may have several, which `regions` lists.

    Attributes:
        regions: The model of each region, in the order of the text.
        sizes: The sizes that have a value.
    """

    def __init__(self, source: _options.StrPath, **options: Unpack[_options.Options]) -> None:
        """Read a program.

        Args:
            source: The text of C, of bare loops, of a kernel file, of OpenScop or of JSCoP. Or the
                `pathlib.Path` of such a file. In C without `#pragma scop`, the loops are sought.
            options: They hold for all stages of this program.
        """
        self._load(Source.of(source, options))

    @classmethod
    def read(cls, file: _options.StrPath, **options: Unpack[_options.Options]) -> Program:
        """Read a file."""
        return cls(Path(file), **options)

    @classmethod
    def from_isl(
        cls,
        domain: SetLike,
        *,
        reads: MapLike | None = None,
        writes: MapLike | None = None,
        order: MapLike | None = None,
        dependences: MapLike | None = None,
        bodies: Mapping[str, str] | None = None,
        arrays: SetLike | None = None,
        types: Mapping[str, str] | None = None,
        **options: Unpack[_options.Options],
    ) -> Program:
        """A program in isl's notation. Without `bodies` it can be analysed, and not compiled.

        Args:
            domain: The instances, with a name for each statement.
            reads: `{ instance -> element }`. A body implies its accesses.
            writes: Likewise.
            order: `{ instance -> time }`. By default statements run in the order of their names.
            dependences: `{ source -> sink }`, in place of the analysis.
            bodies: The C of each statement, by its name, in the coordinates of its domain.
            arrays: All elements of all arrays. Bodies need it.
            types: The C type of each array that is no `double`.
            options: They hold for all stages of this program.
        """
        text = kernel_file(domain, reads, writes, order, dependences, bodies, arrays, types)
        return cls(text, **options)

    def _load(self, source: Source) -> None:
        self._source = source
        model = json.loads(source.stage(_native.program_model))
        _errors.warn(model["warnings"])
        self.sizes: dict[str, int] = dict(model["sizes"])
        self.regions: list[Region] = []
        for position, region in enumerate(model["regions"]):
            self.regions.append(
                Region(
                    line=region["line"],
                    parameters=tuple(region["parameters"]),
                    statements=region["statements"],
                    instances=Set._of(region["instances"]),
                    reads=Map._of(region["reads"]),
                    writes=Map._of(region["writes"]),
                    order=Map._of(region["order"]),
                    _source=source,
                    _position=position,
                )
            )

    @property
    def _only_region(self) -> Region:
        if not self.regions:
            hint = "put `#pragma scop` and `#pragma endscop` around one to hear what is in the way"
            raise _errors.invalid("no loop nest of this program has a model", hint)
        if len(self.regions) > 1:
            message = f"this program has {len(self.regions)} regions"
            raise _errors.invalid(message, "take one of its `regions`")
        return self.regions[0]

    @property
    def instances(self) -> Set:
        """The union of the statements' domains."""
        return self._only_region.instances

    @property
    def reads(self) -> Map:
        """`{ instance -> element that it may read }`."""
        return self._only_region.reads

    @property
    def writes(self) -> Map:
        """`{ instance -> element that it may write }`."""
        return self._only_region.writes

    @property
    def order(self) -> Map:
        """`{ instance -> time }`, after any transformation."""
        return self._only_region.order

    @property
    def dependences(self) -> Map:
        """`{ source -> sink }`: the direct flow, anti and output dependences."""
        return self._only_region.dependences

    @property
    def loops(self) -> Code:
        """The loops of the present order, with a call in place of each statement."""
        return Code("\n".join(loops(region.order) for region in self.regions))

    def transform(self, *steps: str) -> Program:
        """The program after some steps, such as `"interchange i j"` or `"tile i 32 j 32"`.

        The steps are those of `--script`. Each is verified for all sizes, and one that breaks a
        dependence raises an `InvalidError` that names two instances.
        """
        script = self._source.attachments.get("script", "") + "".join(f"{step}\n" for step in steps)
        return self._with_attachments({**self._source.attachments, "script": script})

    def reorder(self, schedule: Schedule | MapLike) -> Program:
        """The program in the order of a tree or of `{ instance -> time }`, once it is verified."""
        times = schedule.map if isinstance(schedule, Schedule) else Map(schedule)
        return self._with_attachments({"schedule": str(times)})

    def _with_attachments(self, attachments: Mapping[str, str]) -> Program:
        program = Program.__new__(Program)
        program._load(dataclasses.replace(self._source, attachments=attachments))
        return program

    def tiles(
        self,
        *sides: int,
        region: int = 1,
        statements: Sequence[str] = (),
        relax: bool = False,
        **options: Unpack[_options.Options],
    ) -> Tiles:
        """Cut the loops into tiles as they stand, which need not be legal.

        Args:
            sides: The sides of a tile, outermost first. The last one repeats.
            region: Which region to cut, counted from 1.
            statements: The names of the statements to keep. By default all.
            relax: Whether to drop the order among the updates of a reduction, where it may change.
            options: Such as `shape`, `tile_map` and `sizes`.
        """
        if sides:
            options["tile_size"] = sides
        selection = {"region": region, "statement": statements or None, "relax": relax}
        return Tiles(self._source.with_options(options, **selection))

    def distribute(self, *layouts: str, **options: Unpack[_options.Options]) -> Distribution:
        """Deal the arrays to ranks, and find the Send and Receive sets and their volumes.

        Args:
            layouts: Such as `"A[block, *]"` or `"B[cyclic(8), block] onto 4x3 col"`. The layouts
                of the other arrays are those of the kernel file, or else chosen.
            options: Such as `ranks` (by default 4), `grid` and `sizes`.
        """
        if layouts:
            options["distribute"] = layouts
        options["target"] = "mpi"
        return Distribution(self._source.with_options(options))

    def plan(self, **options: Unpack[_options.Options]) -> Plan:
        """Choose and verify a schedule for each region, and generate its code."""
        return Plan(self._source.with_options(options))

    def compile(self, **options: Unpack[_options.Options]) -> Code:
        """One self-contained C file, as `tilewright compile` writes it."""
        return self.plan(**options).code

    def kernel(self, **options: Unpack[_options.Options]) -> Kernel:
        """The program as a function on NumPy arrays. See `tilewright.kernel`."""
        return Kernel(self._source.with_options(options))

    def explain(self, **options: Unpack[_options.Options]) -> str:
        """What `tilewright explain` prints: the dependences, the schedule and the reasons."""
        return self._source.with_options(options).command("explain").decode(errors="replace")

    def report(self, height: int = 720, **options: Unpack[_options.Options]) -> Report:
        """The interactive page of `tilewright report`, which is `height` pixels in a notebook."""
        page = self._source.with_options(options).command("report", output="report.html")
        return Report(page.decode(), height)

    def __repr__(self) -> str:
        nests = "; ".join(", ".join(region.statements) for region in self.regions)
        return f"<Program {Path(self._source.name).name}: {nests or 'no region'}>"

    def _repr_markdown_(self) -> str:
        statements = [pair for region in self.regions for pair in region.statements.items()]
        legend = "".join(f"{name}: {text}\n" for name, text in statements if text)
        return Code(f"{self.loops}\n{legend}")._repr_markdown_()
