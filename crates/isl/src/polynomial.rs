//! Piecewise quasi-polynomials.

use std::ffi::c_int;

use crate::binding::{Argument, Raw, Returned, Val};
use crate::{Dim, Point, PwAff, Result, Set, Substitution, UnionSet};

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
object!(Piece, isl_qpolynomial_free, isl_qpolynomial_copy);
object!(Term, isl_term_free, isl_term_copy);
object!(Quotient, isl_aff_free, isl_aff_copy);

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

methods!(Piece {
    fn gist(take self, take context: &Set) -> Piece = isl_qpolynomial_gist;
    fn is_zero(keep self) -> bool = isl_qpolynomial_is_zero;
});

methods!(Term {
    fn dim(keep self, keep kind: Dim) -> usize = isl_term_dim;
    fn exponent(keep self, keep kind: Dim, keep position: usize) -> usize = isl_term_get_exp;
    fn coefficient(keep self) -> Val = isl_term_get_coefficient_val;
    fn quotient(keep self, keep position: usize) -> Quotient = isl_term_get_div;
});

methods!(Quotient {
    fn floor(take self) -> Quotient = isl_aff_floor;
    fn to_function(take self) -> PwAff = isl_pw_aff_from_aff;
});

parts!(Polynomial { fn spaces -> OnSpace = isl_union_pw_qpolynomial_foreach_pw_qpolynomial; });
parts!(Piece { fn terms -> Term = isl_qpolynomial_foreach_term; });

impl Polynomial {
    /// A quasi-affine function as a polynomial.
    pub fn of(function: &PwAff) -> Result<Polynomial> {
        call!(isl_pw_qpolynomial_from_pw_aff(take function: &PwAff) -> OnSpace)?.to_union()
    }

    /// Whether the difference simplifies to 0 on each piece. Equal polynomials may fail this test
    /// through an identity between floors, or on a piece of few points.
    pub fn is_obviously_equal(&self, other: &Polynomial) -> Result<bool> {
        for (domain, piece) in self.sub(other)?.pieces()? {
            for part in domain.pieces()? {
                if !part.is_empty()? && !piece.gist(&part)?.is_zero()? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The polynomial at `p = values(q)`. isl cannot substitute under a floor, so each term is
    /// multiplied out afresh.
    pub fn substitute(&self, values: &Substitution) -> Result<Polynomial> {
        Polynomial::rebuilt(self.pieces()?, &|function| function.substitute(values))
    }

    /// The value at a tuple, as a polynomial in the parameters.
    pub fn at(&self, point: &Point) -> Result<Polynomial> {
        let tuple = point.to_set()?;
        let choose = tuple.to_nothing()?.reverse()?;
        let pieces = self.intersect_domain(&tuple.to_union()?)?.pieces()?;
        Polynomial::rebuilt(pieces, &|function| function.after(&choose)?.of_params())
    }

    /// The sum of the pieces, with `change` applied to each factor of each term.
    fn rebuilt(
        pieces: Vec<(Set, Piece)>,
        change: &dyn Fn(&PwAff) -> Result<PwAff>,
    ) -> Result<Polynomial> {
        let mut sum: Polynomial = "{ 0 }".parse()?;
        let replaced = |function: &PwAff| Polynomial::of(&change(function)?);
        for (domain, piece) in pieces {
            let space = domain.space()?;
            let one = replaced(&PwAff::constant(&space, 1)?.intersect_domain(&domain)?)?;
            let names = space.parameter_names()?;
            for term in piece.terms()? {
                let mut product = one.scale_by(&term.coefficient()?)?;
                for kind in [Dim::Param, Dim::Set, Dim::Div] {
                    for position in 0..term.dim(kind)? {
                        let factor = match kind {
                            Dim::Param => PwAff::parameter(
                                &space,
                                names.get(position).map_or("", String::as_str),
                            ),
                            Dim::Set => PwAff::coordinate(&space, position),
                            _ => term.quotient(position)?.floor()?.to_function(),
                        }?;
                        for _ in 0..term.exponent(kind, position)? {
                            product = product.mul(&replaced(&factor)?)?;
                        }
                    }
                }
                sum = sum.add(&product)?;
            }
        }
        sum.coalesce()
    }

    fn pieces(&self) -> Result<Vec<(Set, Piece)>> {
        type Each = unsafe extern "C" fn(Raw, Raw, Raw) -> c_int;
        unsafe extern "C" {
            fn isl_pw_qpolynomial_foreach_piece(raw: Raw, each: Each, user: Raw) -> c_int;
        }
        let mut pieces: Vec<(Set, Piece)> = Vec::new();
        for part in self.spaces()? {
            let (part, each) = (
                <&OnSpace>::keep(&&part),
                crate::binding::collect_pair::<Set, Piece>,
            );
            // SAFETY: `pieces` outlives the call.
            unsafe {
                <()>::adopt(isl_pw_qpolynomial_foreach_piece(
                    part,
                    each,
                    (&raw mut pieces).cast(),
                ))?
            };
        }
        Ok(pieces)
    }
}
