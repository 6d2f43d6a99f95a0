"""A program's arrays on ranks: who owns what, and what must travel."""

from __future__ import annotations

import dataclasses
import html
import json
from typing import TYPE_CHECKING

from . import _errors, _native
from ._display import Code, Picture
from ._plan import Plan
from ._sets import Set
from ._source import Source
from ._volume import Volume, volumes

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray


@dataclasses.dataclass(frozen=True)
class Exchange:
    """What travels of one array at one point of the program.

    The sizes `r0`, `r1` of the sets are the rank's own coordinates in the grid. A tuple has the
    counters `t0`, `t1` of any loops around that point, then the peer's coordinates `p0`, `p1`, and
    then the element's subscripts.

    Attributes:
        when: That point, such as `before S0`.
        array: The array's name.
        send: The elements that a rank sends, such as `{ Send_A[peer, i, j] }`.
        receive: Those that it receives.
        send_loops: The loops that scan `send`.
        receive_loops: Those that scan `receive`.
    """

    when: str
    array: str
    send: Set
    receive: Set
    send_loops: Code
    receive_loops: Code


class Distribution:
    """A program on a fixed number of ranks. `Program.distribute` makes one.

    A notebook draws the owners of its arrays, and the messages.

    Attributes:
        ranks: Their number.
        sizes: The sizes at which everything is counted.
        grids: For each distributed region, its grid of ranks, such as `3x2`.
        layouts: A line for each array, which says how it is dealt.
        exchanges: All exchanges, in the program's order.
        volume: At `[s, r]`, the distinct values that rank `r` needs from rank `s`.
        sent: The elements that the code sends for those. Whole boxes and deep halos add to them.
        memory: For each rank, the peak bytes of its arrays.
        bytes: All traffic, with the scatter from rank 0 and the gather.
    """

    def __init__(self, source: Source) -> None:
        """Distribute a source as its options say, and count."""
        import numpy

        traffic = json.loads(source.stage(_native.program_traffic, False, None))
        _errors.warn(traffic["warnings"])
        regions = traffic["regions"]
        self.ranks: int = traffic["ranks"]
        self.sizes: dict[str, int] = traffic["sizes"]
        self.grids: list[str] = [region["grid"] for region in regions]
        self.layouts: list[str] = [line for region in regions for line in region["distributions"]]
        self.exchanges = [_exchange(each) for region in regions for each in region["exchanges"]]
        self.volume: NDArray[numpy.int64] = numpy.array(traffic["matrix"], dtype=numpy.int64)
        self.sent: NDArray[numpy.int64] = numpy.array(traffic["sent"], dtype=numpy.int64)
        self.memory: NDArray[numpy.int64] = numpy.array(traffic["memory"], dtype=numpy.int64)
        self.bytes: int = traffic["bytes"]
        self._source = source.with_options({"sizes": self.sizes, "ranks": self.ranks})

    @property
    def send(self) -> Set:
        """All that a rank sends. `send["Send_A"].at(r0=1)` is what rank 1 sends of `A`."""
        return Set.unite(exchange.send for exchange in self.exchanges)

    @property
    def receive(self) -> Set:
        """All that a rank receives, in the form of `send`."""
        return Set.unite(exchange.receive for exchange in self.exchanges)

    def formulas(self, sender: int | None = None, region: int = 1) -> dict[str, Volume]:
        """For each array, the elements that one rank sends, as a formula in the sizes.

        Args:
            sender: The rank. By default one in the middle of the grid.
            region: Which of the distributed regions, counted from 1.
        """
        if not 1 <= region <= len(self.grids):
            message = f"the program has {len(self.grids)} distributed regions"
            raise _errors.invalid(message, "`region` counts them from 1")
        traffic = json.loads(self._source.stage(_native.program_traffic, True, sender))
        return volumes(traffic["regions"][region - 1])

    def plan(self) -> Plan:
        """The verified schedule, and the MPI code for these ranks."""
        return Plan(self._source)

    def owners(self, rank: int | None = None, region: int = 1) -> Picture:
        """Each array coloured by its owners, or by what `rank` has, sends and receives."""
        of_rank = [] if rank is None else [f"--rank={rank}"]
        return Picture(self._source, "owners", f"--region={region}", *of_rank)

    def messages(self) -> Picture:
        """A picture of `volume`."""
        return Picture(self._source, "messages")

    def __repr__(self) -> str:
        return f"<Distribution on {self.ranks} ranks: {'; '.join(self.layouts)}>"

    def _repr_html_(self) -> str:
        images = self.owners()._image_if_any() + self.messages()._image_if_any()
        return images or f"<pre>{html.escape(repr(self))}</pre>"


def _exchange(exchange: dict[str, str]) -> Exchange:
    return Exchange(
        when=exchange["when"],
        array=exchange["array"],
        send=Set(exchange["send"]),
        receive=Set(exchange["receive"]),
        send_loops=Code(exchange["send_loops"]),
        receive_loops=Code(exchange["receive_loops"]),
    )
