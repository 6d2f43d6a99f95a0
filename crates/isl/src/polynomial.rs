//! Piecewise quasi-polynomials, in which the numbers of points in sets are expressed.
//!
//! A quasi-polynomial is a polynomial in parameters, coordinates and floors of affine quotients.
//! isl keeps one in layers, and each layer has a type here. For
//! `[n] -> { S[i] -> 3 * i^2 + floor(n/2) : i > 0; T[] -> n }` they are:
//!
//! | Type | Example |
//! | --- | --- |
//! | `Polynomial` | all of it |
//! | `OnSpace` | the part on `S` |
//! | `Piece` | `3 * i^2 + floor(n/2)` where `i > 0` |
//! | `Formula` | `3 * i^2 + floor(n/2)` |
//! | `Term` | `3 * i^2` |
//! | `Aff` | `n/2` |

use std::ffi::c_int;

use crate::binding::{Argument, Raw, Returned, Val, collect_pair};
use crate::objects::Aff;
use crate::plain::{self, Factor};
use crate::{Dim, Point, PwAff, Result, Set, Space, Substitution, UnionSet};

object!(
    /// A piecewise quasi-polynomial, on any number of spaces. It is 0 outside its pieces.
    ///
    /// ```
    /// use tilewright_isl::Polynomial;
    ///
    /// let square: Polynomial = "[n] -> { n^2 + floor(n/2) }".parse()?;
    /// let result = square.substitute(&[("n".to_owned(), "[k] -> { [(2k + 1)] }".parse()?)])?;
    /// assert!(result.is_obviously_equal(&"[k] -> { 4k^2 + 5k + 1 }".parse()?)?);
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub Polynomial, isl_union_pw_qpolynomial_free, isl_union_pw_qpolynomial_copy, isl_union_pw_qpolynomial_to_str
);
object!(OnSpace, isl_pw_qpolynomial_free, isl_pw_qpolynomial_copy);
object!(Formula, isl_qpolynomial_free, isl_qpolynomial_copy);
object!(Term, isl_term_free, isl_term_copy);

methods!(Polynomial {
    /// The sum.
    pub fn add(take self, take other: &Polynomial) -> Polynomial = isl_union_pw_qpolynomial_add;
    /// The difference.
    pub fn sub(take self, take other: &Polynomial) -> Polynomial = isl_union_pw_qpolynomial_sub;
    /// The product.
    pub fn mul(take self, take other: &Polynomial) -> Polynomial = isl_union_pw_qpolynomial_mul;
    /// The product with a constant.
    pub fn scale(take self, take factor: i64) -> Polynomial = isl_union_pw_qpolynomial_scale_val;
    /// The union of the pieces.
    pub fn domain(take self) -> UnionSet = isl_union_pw_qpolynomial_domain;
    /// The same on `set`, and 0 elsewhere.
    pub fn intersect_domain(take self, take set: &UnionSet) -> Polynomial = isl_union_pw_qpolynomial_intersect_domain;
    /// The same at these parameter values, and 0 at others.
    pub fn intersect_params(take self, take set: &Set) -> Polynomial = isl_union_pw_qpolynomial_intersect_params;
    /// The same in as few pieces as isl finds.
    pub fn coalesce(take self) -> Polynomial = isl_union_pw_qpolynomial_coalesce;
    fn scale_by(take self, take factor: &Val) -> Polynomial = isl_union_pw_qpolynomial_scale_val;
});

methods!(OnSpace {
    fn to_union(take self) -> Polynomial = isl_union_pw_qpolynomial_from_pw_qpolynomial;
});

methods!(Formula {
    fn gist(take self, take context: &Set) -> Formula = isl_qpolynomial_gist;
    fn is_zero(keep self) -> bool = isl_qpolynomial_is_zero;
});

methods!(Term {
    fn dim(keep self, keep kind: Dim) -> usize = isl_term_dim;
    fn exponent(keep self, keep kind: Dim, keep position: usize) -> usize = isl_term_get_exp;
    fn coefficient(keep self) -> Val = isl_term_get_coefficient_val;
    fn quotient(keep self, keep position: usize) -> Aff = isl_term_get_div;
});

methods!(Aff {
    pub(crate) fn floor(take self) -> Aff = isl_aff_floor;
    pub(crate) fn to_piecewise(take self) -> PwAff = isl_pw_aff_from_aff;
});

parts!(Polynomial { fn spaces -> OnSpace = isl_union_pw_qpolynomial_foreach_pw_qpolynomial; });
parts!(Formula { fn terms -> Term = isl_qpolynomial_foreach_term; });

/// One formula, and the set on which it holds.
struct Piece {
    domain: Set,
    formula: Formula,
}

/// What is put in place of each factor of a term.
type Change<'a> = &'a dyn Fn(&PwAff) -> Result<PwAff>;

impl Polynomial {
    /// A quasi-affine function as a polynomial.
    pub fn of(function: &PwAff) -> Result<Polynomial> {
        call!(isl_pw_qpolynomial_from_pw_aff(take function: &PwAff) -> OnSpace)?.to_union()
    }

    /// Whether the difference simplifies to 0 on each piece. Equal polynomials may fail this test
    /// through an identity between floors, or on a piece of few points.
    pub fn is_obviously_equal(&self, other: &Polynomial) -> Result<bool> {
        for piece in self.sub(other)?.pieces()? {
            for convex in piece.domain.pieces()? {
                if !convex.is_empty()? && !piece.formula.gist(&convex)?.is_zero()? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The polynomial at `p = values(q)`. isl cannot substitute under a floor, so each term is
    /// multiplied out afresh.
    pub fn substitute(&self, values: &Substitution) -> Result<Polynomial> {
        Polynomial::rebuilt(self.pieces()?, &|factor| factor.substitute(values))
    }

    /// The value at a tuple, as a polynomial in the parameters.
    pub fn at(&self, point: &Point) -> Result<Polynomial> {
        let tuple = point.to_set()?;
        let to_tuple = tuple.to_nothing()?.reverse()?;
        let pieces = self.intersect_domain(&tuple.to_union()?)?.pieces()?;
        Polynomial::rebuilt(pieces, &|factor| factor.after(&to_tuple)?.of_params())
    }

    /// Each piece's set and its terms.
    #[doc(hidden)]
    pub fn plain_pieces(&self) -> Result<Vec<(Set, plain::Sum)>> {
        let mut pieces = Vec::new();
        for Piece { domain, formula } in self.pieces()? {
            let terms: Result<_> = formula.terms()?.iter().map(Term::plain).collect();
            pieces.push((domain, terms?));
        }
        Ok(pieces)
    }

    /// The sum of the pieces, with `change` applied to each factor of each term.
    fn rebuilt(pieces: Vec<Piece>, change: Change) -> Result<Polynomial> {
        let mut sum: Polynomial = "{ 0 }".parse()?;
        for Piece { domain, formula } in pieces {
            let space = domain.space()?;
            // Each product starts from 1 on the piece, so that it is 0 elsewhere.
            let one_on_piece = PwAff::constant(&space, 1)?.intersect_domain(&domain)?;
            let one = Polynomial::of(&change(&one_on_piece)?)?;
            let parameters = space.parameter_names()?;
            for term in formula.terms()? {
                sum = sum.add(&term.rebuilt(&one, &space, &parameters, change)?)?;
            }
        }
        sum.coalesce()
    }

    fn pieces(&self) -> Result<Vec<Piece>> {
        type Each = unsafe extern "C" fn(Raw, Raw, Raw) -> c_int;
        unsafe extern "C" {
            fn isl_pw_qpolynomial_foreach_piece(raw: Raw, each: Each, user: Raw) -> c_int;
        }
        let mut pairs: Vec<(Set, Formula)> = Vec::new();
        for on_space in self.spaces()? {
            let raw = <&OnSpace>::keep(&&on_space);
            let each = collect_pair::<Set, Formula>;
            let user = (&raw mut pairs).cast();
            // SAFETY: `on_space` and `pairs` outlive the call.
            unsafe { <()>::adopt(isl_pw_qpolynomial_foreach_piece(raw, each, user))? };
        }
        let piece = |(domain, formula)| Piece { domain, formula };
        Ok(pairs.into_iter().map(piece).collect())
    }
}

impl Term {
    fn plain(&self) -> Result<plain::Term> {
        let mut factors = Vec::new();
        for kind in [Dim::Param, Dim::Set, Dim::Div] {
            for position in 0..self.dim(kind)? {
                let exponent = self.exponent(kind, position)?;
                if exponent == 0 {
                    continue;
                }
                let factor = match kind {
                    Dim::Param => Factor::Parameter(position),
                    Dim::Set => Factor::Coordinate(position),
                    _ => Factor::Floor(plain::affine_sum(&self.quotient(position)?)?.into()),
                };
                factors.extend(vec![factor; exponent]);
            }
        }
        Ok(plain::Term {
            coefficient: self.coefficient()?.to_string(),
            factors,
        })
    }

    /// The product of `one`, the coefficient, and `change(f)^e` for each factor `f^e` of the term.
    fn rebuilt(
        &self,
        one: &Polynomial,
        space: &Space,
        parameters: &[String],
        change: Change,
    ) -> Result<Polynomial> {
        let mut product = one.scale_by(&self.coefficient()?)?;
        for kind in [Dim::Param, Dim::Set, Dim::Div] {
            for position in 0..self.dim(kind)? {
                let factor = match kind {
                    Dim::Param => {
                        let name = parameters.get(position).map_or("", String::as_str);
                        PwAff::parameter(space, name)?
                    }
                    Dim::Set => PwAff::coordinate(space, position)?,
                    _ => self.quotient(position)?.floor()?.to_piecewise()?,
                };
                for _ in 0..self.exponent(kind, position)? {
                    product = product.mul(&Polynomial::of(&change(&factor)?)?)?;
                }
            }
        }
        Ok(product)
    }
}
