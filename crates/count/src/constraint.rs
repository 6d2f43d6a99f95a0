//! Constraints on formulas, and their way from and to isl.

use std::collections::BTreeSet;

use dashu_ratio::RBig;
use itertools::Itertools;
use tilewright_isl::Set;
use tilewright_isl::plain::{self, Factor};

use crate::error::{Error, Result};
use crate::formula::{Atom, Formula};
use crate::notation::Notation;
use crate::numbers::common_factor;

/// `formula >= 0` or `formula = 0`, for an affine formula with integer coefficients.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Constraint {
    pub formula: Formula,
    pub is_equality: bool,
}

impl Constraint {
    /// `formula >= 0`, with the least coefficients: `4n - 6 >= 0` becomes `n - 2 >= 0`.
    pub fn non_negative(formula: &Formula) -> Constraint {
        let mut formula = without_common_factor(formula);
        formula.add_term(Vec::new(), -fractional_constant(&formula));
        Constraint {
            formula,
            is_equality: false,
        }
    }

    /// `formula > 0`.
    pub fn positive(formula: &Formula) -> Constraint {
        Constraint::non_negative(&formula.times(formula.denominator()).plus(-1))
    }

    pub fn zero(formula: &Formula) -> Constraint {
        Constraint {
            formula: formula.times(formula.denominator()),
            is_equality: true,
        }
    }

    /// The same kind of constraint on another formula.
    pub fn on(&self, formula: &Formula) -> Constraint {
        if self.is_equality {
            Constraint::zero(formula)
        } else {
            Constraint::non_negative(formula)
        }
    }

    pub fn always_holds(&self) -> bool {
        match self.formula.as_constant() {
            Some(value) if self.is_equality => value.is_zero(),
            Some(value) => value >= RBig::ZERO,
            None => false,
        }
    }

    /// Such as `n >= m + 2` or `n <= 7`.
    pub fn written(&self, notation: Notation) -> String {
        let mut greater = Formula::default();
        let mut lesser = Formula::default();
        for (atom, coefficient) in self.formula.linear_terms() {
            if *coefficient > RBig::ZERO {
                greater.add_term(vec![atom.clone()], coefficient.clone());
            } else {
                lesser.add_term(vec![atom.clone()], -coefficient);
            }
        }
        let constant = self.formula.coefficient(&[]);
        let (left, sign, right) = if greater.is_zero() {
            (lesser, notation.at_most(), Formula::constant(constant))
        } else {
            (greater, notation.at_least(), lesser.plus(-constant))
        };
        let sign = if self.is_equality { "=" } else { sign };
        format!("{} {sign} {}", notation.sum(&left), notation.sum(&right))
    }
}

fn without_common_factor(formula: &Formula) -> Formula {
    let coefficients = formula.linear_terms().map(|(_, coefficient)| coefficient);
    formula.times(RBig::ONE / common_factor(coefficients))
}

fn fractional_constant(formula: &Formula) -> RBig {
    let constant = formula.coefficient(&[]);
    &constant - constant.floor()
}

/// The set of the values of `parameters` that satisfy all constraints.
pub fn to_set(parameters: &[String], constraints: &BTreeSet<Constraint>) -> Result<Set> {
    let conditions = constraints
        .iter()
        .filter(|constraint| !constraint.always_holds())
        .map(|constraint| constraint.written(Notation::Isl))
        .join(" and ");
    let text = format!("[{}] -> {{ : {conditions} }}", parameters.join(", "));
    Ok(text.parse()?)
}

/// The names that isl's positions stand for.
pub struct Names<'a> {
    pub parameters: &'a [String],
    pub coordinates: &'a [String],
}

impl Names<'_> {
    pub fn formula(&self, sum: &plain::Sum) -> Result<Formula> {
        let mut formula = Formula::default();
        for term in sum {
            let Ok(coefficient) = term.coefficient.parse::<RBig>() else {
                return Err(Error::NotANumber(term.coefficient.clone()));
            };
            let mut product = Formula::constant(coefficient);
            for factor in &term.factors {
                product = &product * &self.factor(factor)?;
            }
            formula += &product;
        }
        Ok(formula)
    }

    fn factor(&self, factor: &Factor) -> Result<Formula> {
        let name = match factor {
            Factor::Parameter(position) => &self.parameters[*position],
            Factor::Coordinate(position) => &self.coordinates[*position],
            Factor::Floor(quotient) => return Ok(self.formula(quotient)?.floor()),
        };
        Ok(Formula::atom(&Atom::variable(name)))
    }
}

/// The constraints of each convex piece of a set, whose coordinates get these names.
pub fn of_pieces(set: &Set, coordinates: &[String]) -> Result<Vec<Vec<Constraint>>> {
    let names = Names {
        parameters: &set.space()?.parameter_names()?,
        coordinates,
    };
    let mut pieces = Vec::new();
    for piece in plain::constraints(set)? {
        let mut constraints = Vec::new();
        for constraint in piece {
            let formula = names.formula(&constraint.sum)?;
            constraints.push(if constraint.is_equality {
                Constraint::zero(&formula)
            } else {
                Constraint::non_negative(&formula)
            });
        }
        pieces.push(constraints);
    }
    Ok(pieces)
}
