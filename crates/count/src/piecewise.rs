//! A formula for each of some disjoint sets of parameter values, and 0 elsewhere.

use std::collections::BTreeMap;
use std::fmt;

use dashu_ratio::RBig;
use itertools::Itertools;
use tilewright_isl::{self as isl, Polynomial, PwAff, Set};

use crate::constraint::{self, Constraint};
use crate::error::Result;
use crate::formula::Formula;
use crate::notation::Notation;

/// Comparing longer formulas on thin pieces costs more than a reader can gain.
const MOST_TERMS_TO_MERGE: usize = 200;
/// Greater than the constants in the conditions of any usual program.
const LARGE: i64 = 1 << 20;

#[derive(Debug, Clone, Default)]
pub struct Piecewise {
    pieces: Vec<Piece>,
}

#[derive(Debug, Clone)]
pub(crate) struct Piece {
    pub domain: Set,
    pub formula: Formula,
}

/// One piece as text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Case {
    pub formula: String,
    /// Empty if the formula always holds.
    pub condition: String,
}

impl Piecewise {
    /// The domains must be disjoint.
    pub(crate) fn new(mut pieces: Vec<Piece>) -> Piecewise {
        pieces.retain(|piece| !piece.formula.is_zero());
        Piecewise { pieces }
    }

    pub fn is_zero(&self) -> bool {
        self.pieces.is_empty()
    }

    /// The value at these values of all parameters.
    pub fn value_at(&self, values: &[(String, i64)]) -> Result<RBig> {
        for piece in &self.pieces {
            if !piece.domain.at(values)?.is_empty()? {
                return Ok(piece.formula.value_at(values));
            }
        }
        Ok(RBig::ZERO)
    }

    pub fn add(&self, other: &Piecewise) -> Result<Piecewise> {
        let mut pieces = self.pieces.clone();
        for addend in &other.pieces {
            let mut refined = Vec::new();
            let mut uncovered = addend.domain.clone();
            for piece in pieces {
                let common = piece.domain.intersect(&addend.domain)?;
                if common.is_empty()? {
                    refined.push(piece);
                    continue;
                }
                isl::spend(piece.formula.terms().len() + addend.formula.terms().len())?;
                uncovered = uncovered.subtract(&piece.domain)?;
                let sum = &piece.formula + &addend.formula;
                keep_unless_empty(&mut refined, &common, sum)?;
                let rest = piece.domain.subtract(&addend.domain)?;
                keep_unless_empty(&mut refined, &rest, piece.formula)?;
            }
            keep_unless_empty(&mut refined, &uncovered, addend.formula.clone())?;
            pieces = refined;
        }
        Ok(Piecewise::new(pieces))
    }

    /// The same function in fewer pieces.
    ///
    /// A chamber is often a mere line, such as `n = m`, on which a neighbour's formula holds too.
    pub fn merged(&self) -> Result<Piecewise> {
        let mut parts = Vec::new();
        for piece in &self.pieces {
            for convex in piece.domain.detect_equalities()?.pieces()? {
                parts.push((Equalities::of(&convex)?, convex, &piece.formula));
            }
        }
        parts.sort_by_key(|(equalities, ..)| equalities.0.len());
        let mut merged: Vec<Piece> = Vec::new();
        for (equalities, domain, formula) in parts {
            let simplest = equalities.simplify(formula);
            if simplest.is_zero() {
                continue;
            }
            let agrees = |piece: &&mut Piece| equalities.simplify(&piece.formula) == simplest;
            match merged.iter_mut().find(agrees) {
                Some(piece) => piece.domain = piece.domain.union(&domain)?,
                None => merged.push(Piece {
                    domain,
                    formula: simplest,
                }),
            }
        }
        for piece in &mut merged {
            piece.domain = isl::plain::without_redundancies(&piece.domain.coalesce()?)?;
        }
        Ok(Piecewise::new(merged))
    }

    /// The same inside `context`, and 0 outside.
    pub(crate) fn within(&self, context: &Set) -> Result<Piecewise> {
        let mut inside = Vec::new();
        for piece in &self.pieces {
            let domain = piece.domain.intersect(context)?;
            keep_unless_empty(&mut inside, &domain, piece.formula.clone())?;
        }
        Ok(Piecewise::new(inside))
    }

    /// The same inside `context`, with conditions that take the context for granted.
    pub fn gist(&self, context: &Set) -> Result<Piecewise> {
        let mut result = self.within(context)?.merged()?;
        for piece in &mut result.pieces {
            piece.domain = piece.domain.gist(context)?;
        }
        Ok(result)
    }

    /// Only the pieces in which all parameters can be large at once, and are tied by no equality.
    /// If there is no such piece, all stay.
    pub fn at_large_values(&self) -> Result<Piecewise> {
        let mut pieces = Vec::new();
        for piece in &self.pieces {
            let mut large = piece.domain.clone();
            let space = large.space()?;
            for name in space.parameter_names()? {
                let excess = PwAff::parameter(&space, &name)?.plus(-LARGE)?;
                large = large.intersect(&excess.non_negative_set()?)?;
            }
            if large
                .affine_hull()?
                .remove_divs()?
                .is_obviously_universe()?
            {
                pieces.push(piece.clone());
            }
        }
        Ok(if pieces.is_empty() {
            self.clone()
        } else {
            Piecewise { pieces }
        })
    }

    /// Only the pieces that hold somewhere at these values of some parameters.
    pub fn around(&self, values: &[(String, i64)]) -> Result<Piecewise> {
        let mut pieces = Vec::new();
        for piece in &self.pieces {
            if !piece.domain.at(values)?.is_empty()? {
                pieces.push(piece.clone());
            }
        }
        Ok(Piecewise { pieces })
    }

    pub fn cases(&self, notation: Notation) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for piece in &self.pieces {
            cases.push(Case {
                formula: notation.product(&piece.formula),
                condition: condition(&piece.domain, notation)?,
            });
        }
        Ok(cases)
    }

    /// Mathematics for LaTeX with `amsmath`.
    pub fn latex(&self) -> Result<String> {
        let cases = self.cases(Notation::Latex)?;
        Ok(match &cases[..] {
            [] => "0".to_owned(),
            [only] if only.condition.is_empty() => only.formula.clone(),
            [only] => format!(r"{} \quad \text{{if }} {}", only.formula, only.condition),
            _ => {
                let line =
                    |case: &Case| format!(r"{} & \text{{if }} {}", case.formula, case.condition);
                let lines = cases.iter().map(line).join(r" \\ ");
                format!(r"\begin{{cases}} {lines} \end{{cases}}")
            }
        })
    }

    /// The function for isl. The names in `tuple`, such as `S[i, j]`, become its coordinates.
    pub(crate) fn to_polynomial(
        &self,
        parameters: &[String],
        tuple: Option<&str>,
    ) -> Result<Polynomial> {
        let arrow = tuple.map_or(String::new(), |tuple| format!("{tuple} -> "));
        let mut pieces = Vec::new();
        for piece in &self.pieces {
            let formula = Notation::Isl.sum(&piece.formula);
            let condition = condition(&piece.domain, Notation::Isl)?;
            let colon = if condition.is_empty() { "" } else { " : " };
            pieces.push(format!("{arrow}{formula}{colon}{condition}"));
        }
        if pieces.is_empty() {
            pieces.push(format!("{arrow}0"));
        }
        let text = format!("[{}] -> {{ {} }}", parameters.join(", "), pieces.join("; "));
        Ok(text.parse()?)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.condition.is_empty() {
            return self.formula.fmt(out);
        }
        write!(out, "{}  if {}", self.formula, self.condition)
    }
}

fn keep_unless_empty(pieces: &mut Vec<Piece>, domain: &Set, formula: Formula) -> Result<()> {
    if !domain.is_empty()? {
        let domain = domain.coalesce()?;
        pieces.push(Piece { domain, formula });
    }
    Ok(())
}

/// Such as `n >= 1 and m >= n`. It is empty for the set of all values.
fn condition(domain: &Set, notation: Notation) -> Result<String> {
    let and = notation.choose(" and ", r" \land ");
    let mut alternatives = Vec::new();
    for mut constraints in constraint::of_pieces(domain, &[])? {
        constraints.retain(|constraint| !constraint.always_holds());
        if constraints.is_empty() {
            return Ok(String::new());
        }
        let written = |constraint: &Constraint| constraint.written(notation);
        alternatives.push(constraints.iter().map(written).join(and));
    }
    if let [only] = &alternatives[..] {
        return Ok(only.clone());
    }
    let mut enclosed = alternatives.iter().map(|text| format!("({text})"));
    Ok(enclosed.join(notation.choose(" or ", r" \lor ")))
}

/// The equalities without floors that hold on a convex set.
struct Equalities(Vec<Formula>);

impl Equalities {
    fn of(convex: &Set) -> Result<Equalities> {
        let hull = convex.affine_hull()?.remove_divs()?;
        let constraints = constraint::of_pieces(&hull, &[])?.into_iter().flatten();
        let equalities = constraints.filter(|constraint| constraint.is_equality);
        Ok(Equalities(equalities.map(|zero| zero.formula).collect()))
    }

    /// The formula without one variable for each equality.
    fn simplify(&self, formula: &Formula) -> Formula {
        let mut formula = formula.clone();
        let mut waiting = self.0.clone();
        if formula.terms().len() > MOST_TERMS_TO_MERGE {
            // Putting in a number only makes a formula shorter.
            waiting.retain(|equality| equality.linear_terms().count() == 1);
        }
        while let Some(equality) = waiting.pop() {
            let Some((variable, coefficient)) = equality.linear_terms().last() else {
                continue;
            };
            let mut value = Formula::atom(variable);
            value.add_multiple(&(RBig::NEG_ONE / coefficient), &equality);
            let values = BTreeMap::from([(variable.clone(), value)]);
            formula = formula.substitute(&values);
            for other in &mut waiting {
                *other = other.substitute(&values);
            }
        }
        formula
    }
}
