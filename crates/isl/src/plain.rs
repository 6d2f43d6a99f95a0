//! Constraints and polynomials as plain data, for algorithms that isl does not have.
//!
//! Both are sums of terms. The constraint `i - 2 * floor(n/4) >= 0` has the terms `1 * i` and
//! `-2 * floor(n/4)`, and the floor holds a sum of its own, `1/4 * n`.

use crate::binding::Val;
use crate::objects::{Aff, BasicSet};
use crate::{Dim, PwAff, Result, Set};

object!(RawConstraint, isl_constraint_free, isl_constraint_copy);

pub type Sum = Vec<Term>;

pub struct Term {
    /// An integer or a fraction of any size, such as `-3/4`.
    pub coefficient: String,
    /// A power lists its base several times.
    pub factors: Vec<Factor>,
}

#[derive(Clone)]
pub enum Factor {
    /// The parameter at this position of the space.
    Parameter(usize),
    Coordinate(usize),
    Floor(std::rc::Rc<Sum>),
}

/// `sum >= 0` or `sum = 0`.
pub struct Constraint {
    pub sum: Sum,
    pub is_equality: bool,
}

methods!(RawConstraint {
    fn is_equality(keep self) -> bool = isl_constraint_is_equality;
    fn left_side(keep self) -> Aff = isl_constraint_get_aff;
});

parts!(BasicSet { fn constraints -> RawConstraint = isl_basic_set_foreach_constraint; });

/// The constraints of each convex piece of the set. Existential variables become floors.
pub fn constraints(set: &Set) -> Result<Vec<Vec<Constraint>>> {
    let mut pieces = Vec::new();
    for piece in set.compute_divs()?.basic_sets()? {
        let mut constraints = Vec::new();
        for constraint in piece.constraints()? {
            constraints.push(Constraint {
                sum: affine_sum(&constraint.left_side()?)?,
                is_equality: constraint.is_equality()?,
            });
        }
        pieces.push(constraints);
    }
    Ok(pieces)
}

/// The same set without the constraints that follow from others.
pub fn without_redundancies(set: &Set) -> Result<Set> {
    call!(isl_set_remove_redundancies(take set: &Set) -> Set)
}

/// The function that is `one` and `other` on their domains, which must be disjoint. `union_add`
/// would cut those domains into many pieces.
pub fn side_by_side(one: &PwAff, other: &PwAff) -> Result<PwAff> {
    call!(isl_pw_aff_add_disjoint(take one: &PwAff, take other: &PwAff) -> PwAff)
}

/// `g` and `d`, if the function is `floor(g / d)` for an affine `g`.
pub fn as_floor(function: &PwAff) -> Result<Option<(PwAff, i64)>> {
    let [(_, only)] = &function.pieces()?[..] else {
        return Ok(None);
    };
    let whole = &call!(isl_pw_aff_as_aff(take only: &PwAff) -> Aff)?;
    let mut floors = Vec::new();
    let kind = Dim::Div;
    for position in 0..call!(isl_aff_dim(keep whole: &Aff, keep kind: Dim) -> usize)? {
        let coefficient = call!(
            isl_aff_get_coefficient_val(keep whole: &Aff, keep kind: Dim, keep position: usize) -> Option<i64>
        )?;
        if coefficient != Some(0) {
            floors.push((position, coefficient));
        }
    }
    // isl may write `floor(g / d)` as `h + floor(q)` or as `h - floor(q)`.
    let [(position, Some(sign @ (1 | -1)))] = floors[..] else {
        return Ok(None);
    };
    let quotient = &call!(isl_aff_get_div(keep whole: &Aff, keep position: usize) -> Aff)?;
    let divisor = call!(isl_aff_get_denominator_val(keep quotient: &Aff) -> i64)?;
    let floor = quotient.floor()?.to_piecewise()?;
    let outside = only.sub(&floor.scale(sign)?)?.scale(divisor)?;
    let inside = quotient.to_piecewise()?.scale(sign * divisor)?;
    let dividend = outside
        .add(&inside)?
        .plus(if sign < 0 { divisor - 1 } else { 0 })?;
    Ok(dividend.linear()?.is_some().then_some((dividend, divisor)))
}

/// A function of one piece as an expression in these names of its coordinates, such as
/// `floor((2t + i)/64)`.
pub fn expression(function: &PwAff, coordinates: &[String]) -> Result<Option<String>> {
    let [(_, only)] = &function.pieces()?[..] else {
        return Ok(None);
    };
    let mut whole = call!(isl_pw_aff_as_aff(take only: &PwAff) -> Aff)?;
    let kind = Dim::In;
    for (position, name) in coordinates.iter().enumerate() {
        let (unnamed, name) = (&whole, name.as_str());
        whole = call!(
            isl_aff_set_dim_name(take unnamed: &Aff, keep kind: Dim, keep position: usize, keep name: &str) -> Aff
        )?;
    }
    // isl prints `{ S[i] -> [(expression)] }`.
    let text = whole.to_piecewise()?.to_string();
    let expression = text
        .rsplit_once("[(")
        .and_then(|(_, rest)| rest.rsplit_once(")]"));
    Ok(expression.map(|(inside, _)| inside.to_owned()))
}

pub(crate) fn affine_sum(function: &Aff) -> Result<Sum> {
    let constant = call!(isl_aff_get_constant_val(keep function: &Aff) -> Val)?;
    let mut sum = vec![Term {
        coefficient: constant.to_string(),
        factors: Vec::new(),
    }];
    for kind in [Dim::Param, Dim::In, Dim::Div] {
        for position in 0..call!(isl_aff_dim(keep function: &Aff, keep kind: Dim) -> usize)? {
            let coefficient = &call!(
                isl_aff_get_coefficient_val(keep function: &Aff, keep kind: Dim, keep position: usize) -> Val
            )?;
            if call!(isl_val_is_zero(keep coefficient: &Val) -> bool)? {
                continue;
            }
            let factor = match kind {
                Dim::Param => Factor::Parameter(position),
                Dim::In => Factor::Coordinate(position),
                _ => {
                    let quotient =
                        call!(isl_aff_get_div(keep function: &Aff, keep position: usize) -> Aff)?;
                    Factor::Floor(affine_sum(&quotient)?.into())
                }
            };
            sum.push(Term {
                coefficient: coefficient.to_string(),
                factors: vec![factor],
            });
        }
    }
    Ok(sum)
}
