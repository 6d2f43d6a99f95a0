"""A program's verified schedules, and its generated code."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from . import _errors, _native, _options
from ._display import Code, Picture, view_flags
from ._sets import Map
from ._source import Source

if TYPE_CHECKING:
    from typing_extensions import Unpack

#: The methods that `tiling=` can name, so that a picture can be drawn of them.
_STRATEGIES = ("affine", "diamond", "closure", "cells", "split", "trapezoid")


class Plan:
    """How a program is tiled, distributed and verified. `Program.plan` makes one.

    Attributes:
        methods: For each compiled region, how it was ordered, such as `diamond`.
        schedules: For each, `{ instance -> time }`. Privatisation may have added statements.
        loops: The loops of all of them, with a call in place of each statement.
        kernels: For the target `cuda`, the second file, which `nvcc` builds with the first.
    """

    def __init__(self, source: Source) -> None:
        """Plan a source with its options."""
        self._source = source
        self._result: dict[str, Any] = json.loads(source.stage(_native.program_plan))
        _errors.warn(self._result["warnings"])
        regions = self._result["regions"]
        kernels = self._result.get("kernels")
        self.methods: list[str] = [region["method"] for region in regions]
        self.schedules: list[Map] = [Map._of(region["schedule"]) for region in regions]
        self.loops = Code("\n".join(region["loops"] for region in regions))
        self.kernels = None if kernels is None else Code(kernels)

    @property
    def code(self) -> Code:
        """One self-contained C file, as `tilewright compile` writes it."""
        if "refusal" in self._result:
            raise _errors.InvalidError(self._result["refusal"])
        return Code(self._result["code"])

    def plot(self, **view: Unpack[_options.View]) -> Picture:
        """The tiles that its method cuts in the first region, at small sizes."""
        source = self._source
        if self.methods and self.methods[0] in _STRATEGIES:
            source = source.with_options({"tiling": self.methods[0]})
        return Picture(source, "tiles", *view_flags(view))

    def __repr__(self) -> str:
        return f"<Plan: {', '.join(self.methods) or 'no region is compiled'}>"

    def _repr_markdown_(self) -> str:
        return self.loops._repr_markdown_()
