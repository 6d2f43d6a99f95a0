"""What one rank sends, as a formula in the sizes and in the sizes of the blocks."""

from __future__ import annotations

import dataclasses
import re
from typing import Any

from . import _errors, _native
from ._polynomial import Polynomial
from ._sets import Set

_KEYWORDS = ("floor", "ceil", "and", "or", "mod", "true")


@dataclasses.dataclass(frozen=True)
class Volume:
    """The elements of one array that one rank sends, as a formula that holds at large sizes.

    Calling it with the sizes gives the number. A notebook typesets it.

    Attributes:
        sender: That rank.
        formula: In the program's sizes and the block sizes. Its conditions say where it holds.
        block_sizes: What each block size is, such as `{"B0": "ceil(N/2)"}`.
    """

    sender: int
    formula: Polynomial
    block_sizes: dict[str, str]

    def __call__(self, /, **sizes: int) -> int:
        """The number at these values of all sizes. It raises where the formula does not hold."""
        values = dict(sizes)
        hint = "`Distribution.sent` counts at any fixed sizes"
        for name, expression in self.block_sizes.items():
            cells, _, ranks = expression.removeprefix("ceil(").removesuffix(")").rpartition("/")
            # The formula takes for granted that no rank's block is empty.
            inhabited = f"[{name}] : {name} = {expression} and {int(ranks) - 1}{name} < {cells}"
            block = Set(f"{_declared(expression)} -> {{ {inhabited} }}").sample(**sizes)
            if block is None:
                raise _errors.invalid("this formula holds only if each rank owns something", hint)
            values[name] = block[0]
        number = int(self.formula(**values))
        holds = Set._of(_native.polynomial_domain(self.formula._text))
        if holds and not holds.at(**values):
            raise _errors.invalid(f"this formula holds only in {holds}", hint)
        return number

    def __str__(self) -> str:
        blocks = [f"{name} = {expression}" for name, expression in self.block_sizes.items()]
        return f"{self.formula}, where {', '.join(blocks)}" if blocks else str(self.formula)

    def __repr__(self) -> str:
        return f"<Volume {self}>"

    def _repr_latex_(self) -> str:
        text = self.formula.latex()
        for position, (name, expression) in enumerate(self.block_sizes.items()):
            ceiling = re.sub(r"^ceil\((.*)\)$", r"\\lceil \1 \\rceil", expression)
            text += r", \quad \text{where } " if position == 0 else r", \; "
            text += rf"\mathit{{{name}}} = {ceiling}".replace("_", r"\_")
        return rf"$\displaystyle {text}$"


def volumes(region: dict[str, Any]) -> dict[str, Volume]:
    """The formulas of one region of `tilewright comm --json --formulas`, by their arrays."""
    found = region.get("formulas")
    if found is None or any(formula["cases"] is None for formula in found["sent"]):
        raise _errors.UnsupportedError(
            f"error: the region at line {region['line']} has no formulas within the budget\n"
            "  hint: allow more with --time-limit, or use `sent` at fixed sizes"
        )
    block_sizes = dict(definition.split(" = ", 1) for definition in found["block_sizes"])
    by_array = {}
    for formula in found["sent"]:
        cases = [f"{case['formula']} : {case['condition'] or 'true'}" for case in formula["cases"]]
        pieces = "; ".join(cases) or "0"
        polynomial = Polynomial(f"{_declared(pieces)} -> {{ {pieces} }}")
        by_array[formula["of"]] = Volume(found["rank"], polynomial, block_sizes)
    return by_array


def _declared(text: str) -> str:
    """The sizes in some notation, as it declares them: `[n, m]`."""
    words = dict.fromkeys(re.findall(r"[A-Za-z_]\w*", text))
    return f"[{', '.join(word for word in words if word not in _KEYWORDS)}]"
