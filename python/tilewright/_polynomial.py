"""Formulas for the number of points in a set."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from . import _errors, _native
from ._notation import IslpyObject, Notation, substitution


class Polynomial(Notation):
    """A piecewise quasi-polynomial in some sizes, and perhaps in the coordinates of a tuple.

    It is 0 outside its pieces. `print` shows it in factors, and a notebook typesets it.

    >>> pairs = Polynomial("[n] -> { 1/2 * n^2 - 1/2 * n : n > 0 }")
    >>> pairs(n=10**6)
    499999500000
    >>> print(2 * pairs.at(n="m + 1"))
    m * (m + 1)  if m >= 0

    `+`, `-` and `*` take polynomials and integers. `==` holds if the difference simplifies to 0,
    which an identity between floors may prevent.
    """

    __slots__ = ()
    _read = staticmethod(_native.polynomial_read)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of its sizes."""
        return tuple(_native.set_parameters(_native.polynomial_domain(self._text)))

    def __call__(self, /, *coordinates: int, **sizes: int) -> int | Fraction:
        """The exact value at a tuple, and at values of all sizes."""
        missing = [name for name in self.parameters if name not in sizes]
        if missing:
            message = f"this depends on {', '.join(missing)}"
            raise _errors.invalid(message, f"give each size a value, as in `f({missing[0]}=8)`")
        values = [(name, sizes[name]) for name in self.parameters]
        value = Fraction(_native.polynomial_value(self._text, coordinates, values))
        return value.numerator if value.denominator == 1 else value

    def at(self, /, **sizes: int | str) -> Polynomial:
        """The polynomial with numbers or affine expressions, such as `"2m"`, for some sizes."""
        values = substitution(sizes, self.parameters)
        return Polynomial._of(_native.polynomial_substitute(self._text, values))

    def sum(self) -> Polynomial:
        """The sum of its values at all tuples."""
        return Polynomial._of(_native.polynomial_sum(self._text))

    def latex(self) -> str:
        """The formula for LaTeX with `amsmath`, without dollar signs."""
        return _native.polynomial_latex(self._text)

    def to_islpy(self) -> Any:
        """The same as an `islpy.PwQPolynomial`, or over several spaces a `UnionPwQPolynomial`."""
        import islpy

        if len(_native.set_parts(_native.polynomial_domain(self._text))) > 1:
            return islpy.UnionPwQPolynomial(self._text)
        return islpy.PwQPolynomial(self._text)

    def _term(self, other: Polynomial | int | str | IslpyObject) -> str:
        if not isinstance(other, int):
            return Polynomial._operand(other)
        domain = _native.polynomial_domain(self._text)
        if not _native.set_is_subset(domain, _native.set_params(domain)):
            raise TypeError("a number can be added only to a polynomial in the sizes alone")
        return f"{{ {other:d} }}"

    def __add__(self, other: Polynomial | int | str | IslpyObject) -> Polynomial:
        return Polynomial._of(_native.polynomial_add(self._text, self._term(other)))

    def __sub__(self, other: Polynomial | int | str | IslpyObject) -> Polynomial:
        return Polynomial._of(_native.polynomial_subtract(self._text, self._term(other)))

    def __mul__(self, other: Polynomial | int | str | IslpyObject) -> Polynomial:
        if isinstance(other, int):
            return Polynomial._of(_native.polynomial_scale(self._text, other))
        return Polynomial._of(_native.polynomial_multiply(self._text, self._term(other)))

    def __radd__(self, other: int) -> Polynomial:
        return self if other == 0 else self + other

    def __rsub__(self, other: int) -> Polynomial:
        return -self + other

    def __rmul__(self, other: int) -> Polynomial:
        return self * other

    def __neg__(self) -> Polynomial:
        return self * -1

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return _native.polynomial_is_equal(self._text, f"{{ {other:d} }}")
        if not isinstance(other, Polynomial):
            return NotImplemented
        return _native.polynomial_is_equal(self._text, other._text)

    def __str__(self) -> str:
        return _native.polynomial_text(self._text)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.latex()}$"
