"""What sets, maps, polynomials and schedules have in common: each is its text in isl's notation.

So they never change, and they can go to any thread or process. islpy reads and prints the same
notation, which is how objects pass between the two packages.
"""

from __future__ import annotations

import abc
import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from typing_extensions import Self


class IslpyObject(Protocol):
    """An object of islpy, such as an `islpy.Set`."""

    def get_ctx(self) -> Any:
        """Its isl context."""


class Notation(abc.ABC):
    """An isl object."""

    __slots__ = ("_text",)
    _text: str

    def __init__(self, source: Self | str | IslpyObject) -> None:
        """Read isl's notation, or convert an object of islpy."""
        if not self._accepts(source):
            wanted, given = type(self).__name__, type(source).__name__
            raise TypeError(f"a {wanted} is made of isl's notation, and not of a `{given}`")
        text = source._text if isinstance(source, Notation) else str(source)
        self._text = self._read(text)

    @staticmethod
    @abc.abstractmethod
    def _read(text: str, /) -> str:
        """Check a text, and return isl's own spelling of it."""

    @classmethod
    def _of(cls, text: str) -> Self:
        """The object for a text that isl has printed."""
        result = cls.__new__(cls)
        result._text = text
        return result

    @classmethod
    def _accepts(cls, operand: object) -> bool:
        is_of_islpy = type(operand).__module__.partition(".")[0] == "islpy"
        return isinstance(operand, (cls, str)) or is_of_islpy

    @classmethod
    def _operand(cls, operand: Self | str | IslpyObject) -> str:
        """The text of an operand of this class, or of what can be converted to one."""
        return operand._text if isinstance(operand, cls) else cls(operand)._text

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._text!r})"

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self._text,)


def substitution(values: Mapping[str, int | str], known: tuple[str, ...]) -> list[tuple[str, str]]:
    """The values of those sizes that an object has, each as an expression."""
    pairs = []
    for name, value in values.items():
        if name in known:
            pairs.append((name, value if isinstance(value, str) else str(operator.index(value))))
    return pairs
