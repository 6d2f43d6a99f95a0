"""The operators that sets of tuples and sets of pairs share."""

from __future__ import annotations

import abc
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from . import _errors, _options
from ._display import Picture, view_flags
from ._notation import IslpyObject, Notation
from ._source import Source

if TYPE_CHECKING:
    from collections.abc import Mapping

    from typing_extensions import Self, Unpack


class Algebra(Notation):
    """A `Set` or a `Map`. Where one is an operand, its text or an object of islpy will do too."""

    __slots__ = ()
    #: islpy's name for the class of one space.
    _islpy_name: ClassVar[str]

    @abc.abstractmethod
    def union(self, other: Self | str | IslpyObject) -> Self:
        """What is in either: `a | b`."""

    @abc.abstractmethod
    def intersect(self, other: Self | str | IslpyObject) -> Self:
        """What is in both: `a & b`."""

    @abc.abstractmethod
    def subtract(self, other: Self | str | IslpyObject) -> Self:
        """What is not in `other`: `a - b`."""

    @abc.abstractmethod
    def is_equal(self, other: Self | str | IslpyObject) -> bool:
        """Whether they are the same at all sizes, however they are written: `a == b`."""

    @abc.abstractmethod
    def is_subset(self, other: Self | str | IslpyObject) -> bool:
        """Whether all of it is in `other`: `a <= b`."""

    @abc.abstractmethod
    def is_empty(self) -> bool:
        """Whether it is empty at all sizes: `not a`."""

    @abc.abstractmethod
    def parts(self) -> list[Self]:
        """The part in each space, such as that of each statement, in the order of their names."""

    @classmethod
    def unite(cls, operands: Iterable[Self | str | IslpyObject]) -> Self:
        """The union of any number of operands."""
        union = cls("{ }")
        for operand in operands:
            union = union.union(operand)
        return union

    def to_islpy(self, union: bool = False) -> Any:
        """The same in islpy: a `Set` or `Map`, or with other than one space, the union type.

        Args:
            union: Whether it is to be a `UnionSet` or `UnionMap` in any case.
        """
        import islpy

        parts = self.parts()
        if union or len(parts) != 1:
            return getattr(islpy, f"Union{self._islpy_name}")(self._text)
        return getattr(islpy, self._islpy_name)(parts[0]._text)

    def plot(
        self, sizes: Mapping[str, int] | None = None, **view: Unpack[_options.View]
    ) -> Picture:
        """A picture of the points, with an arrow for each pair of a map. Small sizes are chosen."""
        source = Source(f"{self._islpy_name.lower()}.isl", self._text.encode())
        if "title" not in view:
            is_short = len(self._text) <= 64
            view["title"] = self._text if is_short else f"A {self._islpy_name.lower()}"
        return Picture(source.with_options({"sizes": sizes}), "tiles", *view_flags(view))

    def _repr_svg_(self) -> str | None:
        return self.plot()._svg_if_any() if self else None

    def __or__(self, other: Self | str | IslpyObject) -> Self:
        return self.union(other) if self._accepts(other) else NotImplemented

    def __and__(self, other: Self | str | IslpyObject) -> Self:
        return self.intersect(other) if self._accepts(other) else NotImplemented

    def __sub__(self, other: Self | str | IslpyObject) -> Self:
        return self.subtract(other) if self._accepts(other) else NotImplemented

    def __xor__(self, other: Self | str | IslpyObject) -> Self:
        return (self | other) - (self & other)

    def __le__(self, other: Self | str | IslpyObject) -> bool:
        return self.is_subset(other) if self._accepts(other) else NotImplemented

    def __ge__(self, other: Self | str | IslpyObject) -> bool:
        return type(self)(other).is_subset(self) if self._accepts(other) else NotImplemented

    def __lt__(self, other: Self | str | IslpyObject) -> bool:
        return self <= other and not self >= other

    def __gt__(self, other: Self | str | IslpyObject) -> bool:
        return self >= other and not self <= other

    def __eq__(self, other: Any) -> bool:
        if not self._accepts(other):
            return NotImplemented
        try:
            return self.is_equal(other)
        except _errors.InvalidError:
            # Any text may be compared, and one that is no notation differs.
            return False

    def __hash__(self) -> int:
        # Equal objects may be written in many ways, but they have tuples in as many spaces.
        return len(self.parts())

    def __bool__(self) -> bool:
        return not self.is_empty()
