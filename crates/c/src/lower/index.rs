//! Bounds, conditions and subscripts: integer expressions, all computed in `long`.
//!
//! They stay in isl's form while they are combined and substituted. Converting one to C collects
//! like terms, so that `(c0 + 1) - c0 + 2 * (n - 1)` becomes `2 * n - 1`.

use itertools::Itertools;
use tilewright_isl::ast::{Expr as Index, Operator};
use tilewright_isl::{Linear, Map, PwAff, Set};
use tilewright_model::{BinaryOp, Result};

use crate::call;
use crate::expr::Expr;

/// A constant plus multiples of expressions that are not sums.
#[derive(Default)]
struct Sum<'a> {
    terms: Vec<Term<'a>>,
    constant: i64,
}

struct Term<'a> {
    factor: i64,
    index: &'a Index,
}

impl<'a> Sum<'a> {
    /// Adds `factor * index`.
    fn add(&mut self, index: &'a Index, factor: i64) {
        match index {
            Index::Integer(value) => self.constant += factor * value,
            Index::Name(_) => self.add_term(index, factor),
            Index::Apply(operator, operands) => match (operator, &operands[..]) {
                (Operator::Add, _) => {
                    for operand in operands {
                        self.add(operand, factor);
                    }
                }
                (Operator::Negate, [operand]) => self.add(operand, -factor),
                (Operator::Subtract, [left, right]) => {
                    self.add(left, factor);
                    self.add(right, -factor);
                }
                (
                    Operator::Multiply,
                    [Index::Integer(scale), other] | [other, Index::Integer(scale)],
                ) => self.add(other, factor * scale),
                _ => self.add_term(index, factor),
            },
        }
    }

    fn add_term(&mut self, index: &'a Index, factor: i64) {
        match self.terms.iter_mut().find(|term| term.index == index) {
            Some(term) => term.factor += factor,
            None => self.terms.push(Term { factor, index }),
        }
    }

    /// The terms that are added, then those that are subtracted, then the constant.
    fn to_c(&self) -> Expr {
        let terms = self.terms.iter().filter(|term| term.factor != 0);
        let mut terms = terms.sorted_by_key(|term| term.factor < 0);
        let Some(first) = terms.next() else {
            return self.constant.into();
        };
        let mut sum = multiple(first.factor, first.index);
        for term in terms {
            let size = multiple(term.factor.abs(), term.index);
            sum = if term.factor < 0 {
                sum - size
            } else {
                sum + size
            };
        }
        match self.constant {
            0 => sum,
            positive @ 1.. => sum + positive,
            negative => sum - Expr::Integer(-i128::from(negative), tilewright_model::Type::Int),
        }
    }
}

fn multiple(factor: i64, index: &Index) -> Expr {
    match factor {
        1 => term(index),
        -1 => -term(index),
        _ => Expr::from(factor) * term(index),
    }
}

/// An expression that is not a sum.
fn term(index: &Index) -> Expr {
    let (operator, operands) = match index {
        Index::Name(name) => return name.into(),
        Index::Integer(value) => return (*value).into(),
        Index::Apply(operator, operands) => (operator, operands),
    };
    let join = |combine: &dyn Fn(Expr, Expr) -> Expr| {
        let all = operands.iter().map(Expr::from);
        all.reduce(combine).unwrap_or(Expr::from(0))
    };
    let infix = |operator: BinaryOp| join(&|left, right| left.binary(operator, right));
    let nested_calls = |function: &str| join(&|left, right| call!(function, left, right));
    match operator {
        Operator::Min => nested_calls("tw_min"),
        Operator::Max => nested_calls("tw_max"),
        Operator::FloorDivide => nested_calls("tw_floor_div"),
        Operator::And => join(&Expr::and),
        Operator::Or => join(&Expr::or),
        Operator::Multiply => infix(BinaryOp::Multiply),
        Operator::Divide => infix(BinaryOp::Divide),
        Operator::Remainder => infix(BinaryOp::Remainder),
        Operator::Equal => infix(BinaryOp::Equal),
        Operator::LessOrEqual => infix(BinaryOp::LessOrEqual),
        Operator::Less => infix(BinaryOp::Less),
        Operator::GreaterOrEqual => infix(BinaryOp::GreaterOrEqual),
        Operator::Greater => infix(BinaryOp::Greater),
        Operator::Select => Expr::from(&operands[0]).select(&operands[1], &operands[2]),
        Operator::Add | Operator::Subtract | Operator::Negate => index.into(),
    }
}

impl From<&Index> for Expr {
    fn from(index: &Index) -> Expr {
        let mut sum = Sum::default();
        sum.add(index, 1);
        sum.to_c()
    }
}

impl From<Index> for Expr {
    fn from(index: Index) -> Expr {
        Expr::from(&index)
    }
}

pub fn name(text: impl Into<String>) -> Index {
    Index::Name(text.into())
}

pub fn times(factor: i64, index: Index) -> Index {
    Index::Apply(Operator::Multiply, vec![Index::Integer(factor), index])
}

pub fn sum(terms: impl IntoIterator<Item = Index>) -> Index {
    Index::Apply(Operator::Add, terms.into_iter().collect())
}

pub fn difference(left: &Index, right: &Index) -> Index {
    Index::Apply(Operator::Subtract, vec![left.clone(), right.clone()])
}

pub fn mentions(index: &Index, wanted: &str) -> bool {
    match index {
        Index::Name(name) => name == wanted,
        Index::Apply(_, operands) => operands.iter().any(|operand| mentions(operand, wanted)),
        Index::Integer(_) => false,
    }
}

/// The expression with each of `names` replaced by the value at the same position.
pub fn substitute(index: &Index, names: &[String], values: &[Index]) -> Index {
    index.substitute(&|name| {
        let position = names.iter().position(|known| known == name)?;
        Some(values[position].clone())
    })
}

/// The value of `function` at the point with these coordinates.
pub fn linear(function: &Linear, coordinates: &[Index]) -> Index {
    let mut terms = Vec::new();
    for (coordinate, factor) in coordinates.iter().zip(&function.coefficients) {
        terms.push(times(*factor, coordinate.clone()));
    }
    for (parameter, factor) in &function.parameters {
        terms.push(times(*factor, name(parameter)));
    }
    terms.push(Index::Integer(function.constant));
    sum(terms)
}

/// Parameters that stand for the coordinates of a tuple.
fn placeholders(count: usize) -> Vec<String> {
    (0..count)
        .map(|position| format!("tw_at{position}"))
        .collect()
}

/// The value of `function` at the point of `domain` with these coordinates.
pub fn evaluate(function: &PwAff, domain: &Set, coordinates: &[Index]) -> Result<Index> {
    if let Some(function) = function.linear()? {
        return Ok(linear(&function, coordinates));
    }
    let names = placeholders(coordinates.len());
    let context = domain.bind_leading(&names)?.params()?;
    // An operand under a condition that never holds has no value, and is never evaluated.
    if context.is_empty()? {
        return Ok(Index::Integer(0));
    }
    let value = function.after(&point(domain, &names)?)?.of_params()?;
    let value = Index::of_function_on(&value, &context, &context.hull()?)?;
    Ok(substitute(&value, &names, coordinates))
}

/// `{ [] -> x }`, where `x` lies in the space of `like` and has the parameters `names` as its
/// coordinates.
pub fn point(like: &Set, names: &[String]) -> Result<Map> {
    let only_point = like.space()?.universe()?.equate_leading(names)?;
    Ok(only_point.to_nothing()?.reverse()?)
}

/// Whether the point of `domain` with these coordinates is in `set`.
pub fn membership(set: &Set, domain: &Set, coordinates: &[Index]) -> Result<Index> {
    let names = placeholders(coordinates.len());
    let set = set.bind_leading(&names)?.params()?;
    let context = domain.bind_leading(&names)?.params()?;
    let test = Index::of_condition(&set.gist(&context)?, &Set::always()?)?;
    Ok(substitute(&test, &names, coordinates))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::print;

    fn printed(index: Index) -> String {
        print::expression(&index.into())
    }

    #[test]
    fn like_terms_are_collected() {
        let next = sum([name("i"), Index::Integer(1)]);
        let last = difference(&name("n"), &Index::Integer(1));
        let all = sum([difference(&next, &name("i")), times(2, last)]);
        assert_eq!(printed(all), "2 * n - 1");
        assert_eq!(printed(sum([times(-3, name("i")), name("n")])), "n - 3 * i");
        assert_eq!(printed(difference(&name("i"), &name("i"))), "0");
    }

    #[test]
    fn a_function_is_evaluated_at_coordinates() {
        let domain: Set = "[n] -> { S[i] : 0 <= i < n }".parse().unwrap();
        let half = PwAff::coordinate(&domain.space().unwrap(), 0).unwrap();
        let half = half.floor_div(2).unwrap();
        let value = evaluate(&half, &domain, &[sum([name("c"), Index::Integer(1)])]).unwrap();
        assert_eq!(printed(value), "(c + 1) / 2");
    }
}
