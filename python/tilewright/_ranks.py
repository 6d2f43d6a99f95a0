"""A kernel on the blocks of an mpi4py communicator's ranks.

A rank that raised by itself would leave the others waiting for ever. So each step here ends in an
exchange, and if it failed on one rank, all ranks raise.

No rank knows the sizes from its own blocks. A length of the whole array is the sum of the blocks'
lengths, divided by the number of ranks that hold each subscript. So each rank tries the few sizes
that this allows against the blocks that it would own, and one of them fits all ranks.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from . import _build, _errors, _native
from ._source import Source

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

Result = TypeVar("Result")


class _Built(NamedTuple):
    digest: str
    function: _native.Function


class OnRanks:
    """The builds of one kernel, for each number of ranks on which it has been called."""

    def __init__(self, source: Source) -> None:
        """Build nothing yet."""
        self._source = source
        self._builds: dict[int, _Built] = {}

    def call(self, comm: Intracomm, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """Run the kernel. All ranks call this."""
        function = self.function(comm)
        handle = comm.py2f()
        proposals = _on_all(comm, lambda: function.inspect(positional, named))
        shapes, given = proposals[comm.rank]
        if any(integers != given for _, integers in proposals):
            raise ValueError(f"the ranks give different integers to {function.usage()}")
        all_shapes = [shapes for shapes, _ in proposals]
        summed = [_sum(blocks) for blocks in zip(*all_shapes, strict=True)]

        fitting = _on_all(
            comm, lambda: function.fitting_sizes(given, shapes, summed, comm.size, handle)
        )
        for integers in fitting[0]:
            if all(integers in others for others in fitting):
                return function.call_on_blocks(positional, named, integers, handle)
        if _are_all_given(function, given):
            _on_all(comm, lambda: function.check_sizes(given, shapes, handle))
        raise ValueError(_describe_misfit(function, all_shapes))

    def function(self, comm: Intracomm) -> _native.Function:
        """The kernel for so many ranks, built of the same C on all of them. All ranks call this."""
        from mpi4py import MPI

        if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
            raise TypeError("`comm` must be an intracommunicator of mpi4py, such as COMM_WORLD")
        built = self._builds.get(comm.size)
        # Some ranks may have met this kernel in another communicator, and others not.
        digests = comm.allgather(built and built.digest)
        if built is None or len(set(digests)) > 1:
            built = self._builds[comm.size] = self._build(comm, MPI.get_vendor()[0])
        return built.function

    def _build(self, comm: Intracomm, vendor: str) -> _Built:
        source = self._source.with_options({"target": "mpi", "ranks": comm.size})
        # A time limit may lead two runs of the planner to different messages, so one rank plans.
        translation = _on_all(comm, lambda: None if comm.rank else _build.translate(source))[0]
        assert translation is not None
        loaded: list[_native.Function] = []

        def load() -> None:
            _errors.warn([] if comm.rank else translation.warnings)
            loaded.append(_build.load(source, translation))
            built_with = loaded[0].vendor()
            if (built_with == "Open MPI") != (vendor == "Open MPI"):
                raise _errors.ToolError(
                    f"error: mpi4py runs on {vendor}, and the kernel was built with {built_with}\n"
                    f"  hint: name the `mpicc` of {vendor} in MPICC"
                )

        _on_all(comm, load)
        return _Built(translation.digest, loaded[0])


def _on_all(comm: Intracomm, step: Callable[[], Result]) -> list[Result]:
    """Each rank's result of a step. If it raises on any rank, all raise."""
    outcome: Result | Exception
    try:
        outcome = step()
    except Exception as error:
        outcome = error
    outcomes = comm.allgather(outcome)
    if isinstance(outcome, Exception):
        raise outcome
    for rank, other in enumerate(outcomes):
        if isinstance(other, _errors.Error):
            raise other
        if isinstance(other, Exception):
            raise type(other)(f"on rank {rank}, {other}")
    return outcomes


def _sum(shapes: tuple[list[int], ...]) -> list[int]:
    """The sum of one array's shapes. If they differ in length, no sizes will fit them."""
    return [sum(lengths) for lengths in zip(*shapes, strict=False)]


def _are_all_given(function: _native.Function, integers: list[int | None]) -> bool:
    pairs = zip(function.parameters(), integers, strict=True)
    open_sizes = [
        name
        for (name, _, dimensions, is_required), integer in pairs
        if dimensions is None and not is_required and integer is None
    ]
    return not open_sizes


def _describe_misfit(function: _native.Function, all_shapes: list[list[list[int]]]) -> str:
    most_listed = 8
    lines = ["these blocks fit no sizes; `owned` tells each rank which elements it must hold"]
    for position, (name, _, dimensions, _) in enumerate(function.parameters()):
        if dimensions:
            blocks = [str(tuple(shapes[position])) for shapes in all_shapes[:most_listed]]
            more = ", ..." if len(all_shapes) > most_listed else ""
            lines.append(f"  `{name}` has the shapes {', '.join(blocks)}{more}")
    return "\n".join(lines)
