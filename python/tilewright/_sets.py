"""Sets of integer tuples, and relations between them.

Each is isl's *union* type, so `{ S[i]; T[i, j] }` is one `Set`, and no conversion between classes
is ever needed. The methods have islpy's names where it has them.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from . import _errors, _native
from ._algebra import Algebra
from ._notation import IslpyObject, substitution
from ._polynomial import Polynomial

Point = tuple[int, ...]


class Set(Algebra):
    """A set of integer tuples, which may depend on sizes.

    >>> row = Set("[n] -> { S[i] : 0 <= i < n }")
    >>> odd = row - "{ S[i] : i mod 2 = 0 }"
    >>> list(odd.at(n=6))
    [(1,), (3,), (5,)]
    >>> odd <= row, odd.count(n=1001)
    (True, 500)

    `|`, `&`, `-`, `^` and the comparisons are those of Python's sets, and `a * b` is the set of
    pairs. A set without a tuple, such as `[n] -> { : n > 4 }`, is a condition on the sizes, and `&`
    restricts another set to it. `s["S"]` is the part whose tuples are named `S`.
    """

    __slots__ = ()
    _read = staticmethod(_native.set_read)
    _islpy_name = "Set"

    def union(self, other: SetLike) -> Set:
        """The tuples of either: `a | b`."""
        return Set._of(_native.set_union(self._text, Set._operand(other)))

    def intersect(self, other: SetLike) -> Set:
        """The tuples of both: `a & b`."""
        return Set._of(_native.set_intersect(self._text, Set._operand(other)))

    def subtract(self, other: SetLike) -> Set:
        """The tuples that `other` lacks: `a - b`."""
        return Set._of(_native.set_subtract(self._text, Set._operand(other)))

    def is_equal(self, other: SetLike) -> bool:
        """Whether they have the same tuples at all sizes: `a == b`."""
        return _native.set_is_equal(self._text, Set._operand(other))

    def is_subset(self, other: SetLike) -> bool:
        """Whether `other` has all of its tuples: `a <= b`."""
        return _native.set_is_subset(self._text, Set._operand(other))

    def is_empty(self) -> bool:
        """Whether it has no tuple at any size: `not a`."""
        return _native.set_is_empty(self._text)

    def parts(self) -> list[Set]:
        """The part in each space, such as that of each statement, in the order of their names."""
        return [Set._of(part) for _, part in _native.set_parts(self._text)]

    @property
    def names(self) -> tuple[str, ...]:
        """The name of the tuples of each of its `parts`. That of `[i]` is empty."""
        return tuple(name for name, _ in _native.set_parts(self._text))

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of its sizes."""
        return tuple(_native.set_parameters(self._text))

    def params(self) -> Set:
        """The condition on the sizes under which it is not empty."""
        return Set._of(_native.set_params(self._text))

    def at(self, /, **sizes: int | str) -> Set:
        """The set with numbers or affine expressions, such as `"2m"`, for some sizes.

        A size that it does not have is ignored, so one dictionary serves many sets.
        """
        return Set._of(_native.set_substitute(self._text, substitution(sizes, self.parameters)))

    def apply(self, relation: MapLike) -> Set:
        """`{ b : a in self and a -> b in relation }`, which is `relation(self)`."""
        return Set._of(_native.set_apply(self._text, Map._operand(relation)))

    def to(self, other: SetLike) -> Map:
        """`{ a -> b : a in self and b in other }`."""
        return Map._of(_native.set_to(self._text, Set._operand(other)))

    def identity(self) -> Map:
        """`{ a -> a : a in self }`."""
        return Map._of(_native.set_identity(self._text))

    def unwrap(self) -> Map:
        """`{ a -> b : [a -> b] in self }`."""
        return Map._of(_native.set_unwrap(self._text))

    def lexmin(self) -> Set:
        """The first tuple of each space, in lexicographic order."""
        return Set._of(_native.set_lexmin(self._text))

    def lexmax(self) -> Set:
        """The last tuple of each space, in lexicographic order."""
        return Set._of(_native.set_lexmax(self._text))

    def coalesce(self) -> Set:
        """The same set in as few convex pieces as isl finds."""
        return Set._of(_native.set_coalesce(self._text))

    def gist(self, context: SetLike) -> Set:
        """A simpler set that agrees with this one inside `context`."""
        return Set._of(_native.set_gist(self._text, Set._operand(context)))

    def affine_hull(self) -> Set:
        """In each space, the least superset that is given by equalities and strides."""
        return Set._of(_native.set_affine_hull(self._text))

    def polyhedral_hull(self) -> Set:
        """In each space, the convex hull, once strides are dropped."""
        return Set._of(_native.set_polyhedral_hull(self._text))

    def project_out(self, first: int, count: int = 1) -> Set:
        """The set without `count` coordinates from position `first` on. Tuples keep their names."""
        return Set._of(_native.set_project_out(self._text, first, count))

    def to_params(self, *names: str) -> Set:
        """The set with the coordinates of these names as sizes: one row of a triangle for `i`."""
        return Set._of(_native.set_to_params(self._text, names))

    def card(self) -> Polynomial:
        """The number of its points, as a formula in the sizes."""
        return Polynomial._of(_native.set_card(self._text))

    def count(self, /, **sizes: int) -> int:
        """The number of its points at these sizes. The time does not grow with that number."""
        fixed = self.at(**sizes)
        return int(fixed.card()()) if fixed else 0

    def points(self, /, **sizes: int) -> list[Point]:
        """Its points at these sizes, in lexicographic order. They must lie in one space."""
        return [tuple(point) for point in _native.set_points(self.at(**sizes)._text)]

    def sample(self, /, **sizes: int) -> Point | None:
        """One of its points at these sizes, if it has any."""
        point = _native.set_sample(self.at(**sizes)._text)
        return None if point is None else tuple(point)

    def __mul__(self, other: SetLike) -> Set:
        return self.to(other).wrap()

    def __iter__(self) -> Iterator[Point]:
        return iter(self.points())

    def __contains__(self, point: Sequence[int]) -> bool:
        return _native.set_contains(self._text, point)

    def __getitem__(self, name: str) -> Set:
        if not isinstance(name, str):
            raise TypeError("a set is indexed by the name of its tuples; `points()` lists them")
        return Set.unite(part for own, part in _native.set_parts(self._text) if own == name)


class Closure(NamedTuple):
    """A relation that is exact, or else a superset of what was asked for."""

    relation: Map
    is_exact: bool


class Map(Algebra):
    """A relation between integer tuples, which may depend on sizes.

    >>> step = Map("[n] -> { S[i] -> S[i + 1] : 0 <= i < n - 1 }")
    >>> step("{ S[3] }").points(n=8)
    [(4,)]
    >>> paths, is_exact = step.closure()
    >>> is_exact and step >> step == step**2 < paths
    True

    `|`, `&`, `-`, `^` and the comparisons are those of Python's sets. `r >> q` is `r` and then `q`,
    and so is `q @ r`. `r**k` is `k` steps of `r`, backwards for a negative `k`. `r(s)` is the image
    of a set, and `r["S"]` the part that starts at tuples named `S`.
    """

    __slots__ = ()
    _read = staticmethod(_native.map_read)
    _islpy_name = "Map"

    def union(self, other: MapLike) -> Map:
        """The pairs of either: `a | b`."""
        return Map._of(_native.map_union(self._text, Map._operand(other)))

    def intersect(self, other: MapLike) -> Map:
        """The pairs of both: `a & b`."""
        return Map._of(_native.map_intersect(self._text, Map._operand(other)))

    def subtract(self, other: MapLike) -> Map:
        """The pairs that `other` lacks: `a - b`."""
        return Map._of(_native.map_subtract(self._text, Map._operand(other)))

    def is_equal(self, other: MapLike) -> bool:
        """Whether they have the same pairs at all sizes: `a == b`."""
        return _native.map_is_equal(self._text, Map._operand(other))

    def is_subset(self, other: MapLike) -> bool:
        """Whether `other` has all of its pairs: `a <= b`."""
        return _native.map_is_subset(self._text, Map._operand(other))

    def is_empty(self) -> bool:
        """Whether it has no pair at any size: `not a`."""
        return _native.map_is_empty(self._text)

    def is_single_valued(self) -> bool:
        """Whether no tuple has two images."""
        return self.reverse() >> self <= self.range().identity()

    def is_injective(self) -> bool:
        """Whether no two tuples have an image in common."""
        return self.reverse().is_single_valued()

    def parts(self) -> list[Map]:
        """The part between each two spaces, in the order of their names."""
        return [part.unwrap() for part in self.wrap().parts()]

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of its sizes."""
        return self.wrap().parameters

    def at(self, /, **sizes: int | str) -> Map:
        """The map with numbers or affine expressions for some sizes, as in `Set.at`."""
        return self.wrap().at(**sizes).unwrap()

    def domain(self) -> Set:
        """`{ a : a -> b in self }`."""
        return Set._of(_native.map_domain(self._text))

    def range(self) -> Set:
        """`{ b : a -> b in self }`."""
        return Set._of(_native.map_range(self._text))

    def deltas(self) -> Set:
        """The distances `{ b - a : a -> b in self }` of the pairs within one space."""
        return Set._of(_native.map_deltas(self._text))

    def wrap(self) -> Set:
        """`{ [a -> b] : a -> b in self }`."""
        return Set._of(_native.map_wrap(self._text))

    def reverse(self) -> Map:
        """`{ b -> a : a -> b in self }`, which is `self**-1`."""
        return Map._of(_native.map_reverse(self._text))

    def intersect_domain(self, tuples: SetLike) -> Map:
        """The pairs that start in `tuples`. A condition on the sizes restricts those."""
        return Map._of(_native.map_intersect_domain(self._text, Set._operand(tuples)))

    def intersect_range(self, tuples: SetLike) -> Map:
        """The pairs that end in `tuples`. A condition on the sizes restricts those."""
        return Map._of(_native.map_intersect_range(self._text, Set._operand(tuples)))

    def apply_domain(self, other: MapLike) -> Map:
        """`{ other(a) -> b : a -> b in self }`."""
        return Map._of(_native.map_apply_domain(self._text, Map._operand(other)))

    def apply_range(self, other: MapLike) -> Map:
        """`{ a -> other(b) : a -> b in self }`, which is `self >> other`."""
        return Map._of(_native.map_apply_range(self._text, Map._operand(other)))

    def lex_lt(self, other: MapLike) -> Map:
        """`{ a -> b : self(a)` is lexicographically before `other(b) }`."""
        return Map._of(_native.map_lex_lt(self._text, Map._operand(other)))

    def product(self, other: MapLike) -> Map:
        """`{ [a -> c] -> [b -> d] : a -> b in self and c -> d in other }`."""
        return Map._of(_native.map_product(self._text, Map._operand(other)))

    def range_product(self, other: MapLike) -> Map:
        """`{ a -> [b -> c] : a -> b in self and a -> c in other }`."""
        return Map._of(_native.map_range_product(self._text, Map._operand(other)))

    def flat_range_product(self, other: MapLike) -> Map:
        """`{ a -> [b, c] : a -> b in self and a -> c in other }`."""
        return Map._of(_native.map_flat_range_product(self._text, Map._operand(other)))

    def domain_map(self) -> Map:
        """`{ [a -> b] -> a : a -> b in self }`."""
        return Map._of(_native.map_domain_map(self._text))

    def range_map(self) -> Map:
        """`{ [a -> b] -> b : a -> b in self }`."""
        return Map._of(_native.map_range_map(self._text))

    def lexmin(self) -> Map:
        """The first image of each tuple, in lexicographic order."""
        return Map._of(_native.map_lexmin(self._text))

    def lexmax(self) -> Map:
        """The last image of each tuple, in lexicographic order."""
        return Map._of(_native.map_lexmax(self._text))

    def coalesce(self) -> Map:
        """The same map in as few convex pieces as isl finds."""
        return self.wrap().coalesce().unwrap()

    def gist(self, context: MapLike) -> Map:
        """A simpler map that agrees with this one inside `context`."""
        return self.wrap().gist(Map(context).wrap()).unwrap()

    def closure(self) -> Closure:
        """The transitive closure. Where isl's is not exact, three more methods tighten it."""
        relation, is_exact = _native.map_closure(self._text)
        return Closure(Map._of(relation), is_exact)

    def power(self) -> Closure:
        """`{ [k] -> [a -> b] : k >= 1 and a -> b in self**k }`."""
        relation, is_exact = _native.map_power(self._text)
        return Closure(Map._of(relation), is_exact)

    def card(self) -> Polynomial:
        """The number of images of each tuple, as a formula. `wrap().card()` counts the pairs."""
        return Polynomial._of(_native.map_card(self._text))

    def pairs(self, /, **sizes: int) -> list[tuple[Point, Point]]:
        """Its pairs at these sizes, in lexicographic order. They must join the same two spaces."""
        fixed = self.at(**sizes)
        points = fixed.wrap().points()
        length = len(fixed.domain().sample() or ())
        return [(point[:length], point[length:]) for point in points]

    def __call__(self, tuples: SetLike) -> Set:
        """The image of a set."""
        return Set(tuples).apply(self)

    def __rshift__(self, other: MapLike) -> Map:
        return self.apply_range(other)

    def __matmul__(self, other: MapLike) -> Map:
        return Map(other).apply_range(self)

    def __pow__(self, exponent: int) -> Map:
        steps = operator.index(exponent)
        if steps < 0:
            return self.reverse() ** -steps
        if steps == 0:
            raise _errors.invalid("a map has no power 0", "take `domain().identity()`")
        if steps == 1:
            return self
        half = self ** (steps // 2)
        even = (half >> half).coalesce()
        return even if steps % 2 == 0 else (even >> self).coalesce()

    def __iter__(self) -> Iterator[tuple[Point, Point]]:
        return iter(self.pairs())

    def __getitem__(self, name: str) -> Map:
        return self.intersect_domain(self.domain()[name])


SetLike = Set | str | IslpyObject
MapLike = Map | str | IslpyObject
