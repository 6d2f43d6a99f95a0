//! Integer expressions as piecewise quasi-affine functions, and conditions as sets.
//!
//! A *quasi-affine* function adds multiples of variables, and may divide by constants, rounding
//! down. It is *piecewise* if it has cases. Division rounds towards zero, so `i / 2` is
//! `floor(i / 2)` where `i >= 0`, and `-floor(-i / 2)` elsewhere. `i * j` has no such form.
//!
//! The functions are exact over the integers. Where the program would wrap around, as an unsigned
//! `i - 1` does at `i = 0`, the instances are recorded, so that the caller can rule them out.

mod arithmetic;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use tilewright_isl::{PwAff, Set};

use crate::error::Result;
use crate::expr::{BinaryOp, Expr, ExprKind, UnaryOp};
use crate::types::Type;

/// What the names in an expression stand for.
pub trait Scope<L> {
    /// The value on `domain` of a leaf, or of an expression that is not affine in its operands.
    fn opaque(&mut self, expr: &Expr<L>, domain: &Set) -> Result<Option<PwAff>>;
}

/// Converts expressions. Each method gives `None` for one that is not affine.
pub struct Converter<'a, S> {
    scope: &'a mut S,
    /// The instances at which a value leaves its type.
    pub wrapped: Vec<Set>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extremum {
    Min,
    Max,
}

impl Extremum {
    fn opposite(self) -> Extremum {
        match self {
            Extremum::Min => Extremum::Max,
            Extremum::Max => Extremum::Min,
        }
    }
}

/// Like `?`, for a conversion that may find nothing.
macro_rules! some {
    ($attempt:expr) => {
        match $attempt? {
            Some(found) => found,
            None => return Ok(None),
        }
    };
}

mod doubles;

use doubles::is_exact_in_double;

/// `{ x : value(x) is outside ty }`. Sizes are known to stay far below 2^63.
pub fn outside_type(value: &PwAff, ty: Type) -> Result<Set> {
    let (least, most) = ty.range();
    let mut outside = value.domain_space()?.empty()?;
    if least > i64::MIN {
        outside = outside.union(&value.neg()?.plus(least - 1)?.non_negative_set()?)?;
    }
    if most < i64::MAX {
        outside = outside.union(&value.plus(-most - 1)?.non_negative_set()?)?;
    }
    Ok(outside)
}

impl<'a, S> Converter<'a, S> {
    pub fn new(scope: &'a mut S) -> Self {
        Converter {
            scope,
            wrapped: Vec::new(),
        }
    }

    /// The value of `expr` for the instances in `domain`.
    pub fn value<L: PartialEq>(&mut self, expr: &Expr<L>, domain: &Set) -> Result<Option<PwAff>>
    where
        S: Scope<L>,
    {
        if !expr.ty.is_integer() {
            return Ok(None);
        }
        let wrapped_before = self.wrapped.len();
        if let Some(value) = self.value_from_operands(expr, domain)? {
            return Ok(Some(value));
        }
        // The scope may know the expression as a whole, as it may `n * m`.
        self.wrapped.truncate(wrapped_before);
        self.scope.opaque(expr, domain)
    }

    fn value_from_operands<L: PartialEq>(
        &mut self,
        expr: &Expr<L>,
        domain: &Set,
    ) -> Result<Option<PwAff>>
    where
        S: Scope<L>,
    {
        if is_test(expr) {
            let holds = some!(self.test(expr, domain));
            return Ok(Some(holds.indicator()?));
        }
        match &expr.kind {
            ExprKind::Integer(value) => match i64::try_from(*value) {
                Ok(value) => Ok(Some(PwAff::constant(&domain.space()?, value)?)),
                Err(_) => Ok(None),
            },
            ExprKind::Cast { operand, .. } => {
                let value = some!(self.whole_number(operand, domain));
                if expr.ty == Type::Bool {
                    return Ok(Some(value.non_zero_set()?.indicator()?));
                }
                if !expr.ty.holds(operand.ty) {
                    self.record_wrapping(&value, expr.ty, domain)?;
                }
                Ok(Some(value))
            }
            ExprKind::Conditional(parts) => {
                let [condition, then, otherwise] = &**parts;
                let holds = some!(self.condition(condition, domain));
                let then = some!(self.value(then, &domain.intersect(&holds)?));
                let otherwise = some!(self.value(otherwise, &domain.subtract(&holds)?));
                Ok(Some(then.select(&holds, &otherwise)?))
            }
            _ => {
                let value = some!(self.operation(expr, domain));
                // Signed overflow is undefined, so the original has none.
                if expr.ty.is_unsigned() {
                    self.record_wrapping(&value, expr.ty, domain)?;
                }
                Ok(Some(value))
            }
        }
    }

    /// The result of an arithmetic operation, over the integers.
    fn operation<L: PartialEq>(&mut self, expr: &Expr<L>, domain: &Set) -> Result<Option<PwAff>>
    where
        S: Scope<L>,
    {
        match (&expr.kind, expr.operands()) {
            (ExprKind::Call(name, _), [argument])
                if matches!(name.as_str(), "abs" | "labs" | "llabs") =>
            {
                let value = some!(self.value(argument, domain));
                Ok(Some(value.max(&value.neg()?)?))
            }
            (ExprKind::Unary(UnaryOp::Negate, _), [operand]) => {
                let value = some!(self.value(operand, domain));
                Ok(Some(value.neg()?))
            }
            (ExprKind::Unary(UnaryOp::Complement, _), [operand]) => {
                let value = some!(self.value(operand, domain));
                Ok(Some(value.neg()?.plus(-1)?))
            }
            (ExprKind::Binary(operator, _), [left, right]) => {
                let left = some!(self.value(left, domain));
                let right = some!(self.value(right, domain));
                arithmetic::apply(*operator, &left, &right, domain)
            }
            _ => Ok(None),
        }
    }

    fn record_wrapping(&mut self, value: &PwAff, ty: Type, domain: &Set) -> Result<()> {
        self.wrapped
            .push(outside_type(value, ty)?.intersect(domain)?);
        Ok(())
    }

    /// A set that agrees inside `domain` with the instances for which `expr` is true.
    pub fn condition<L: PartialEq>(&mut self, expr: &Expr<L>, domain: &Set) -> Result<Option<Set>>
    where
        S: Scope<L>,
    {
        if !is_test(expr) {
            let value = some!(self.value(expr, domain));
            return Ok(Some(value.non_zero_set()?));
        }
        if let Some(holds) = self.test(expr, domain)? {
            return Ok(Some(holds));
        }
        // The scope may know the outcome as a whole, as it may that of `alpha > 0.5`.
        let outcome = some!(self.scope.opaque(expr, domain));
        Ok(Some(outcome.non_zero_set()?))
    }

    /// Where a comparison or a logical operation is true.
    fn test<L: PartialEq>(&mut self, expr: &Expr<L>, domain: &Set) -> Result<Option<Set>>
    where
        S: Scope<L>,
    {
        let ExprKind::Binary(operator, pair) = &expr.kind else {
            // The one unary test is `!`.
            let negated = some!(self.condition(&expr.operands()[0], domain));
            return Ok(Some(negated.complement()?));
        };
        let [left, right] = &**pair;
        let holds = match operator {
            BinaryOp::And => {
                let left = some!(self.condition(left, domain));
                let right = some!(self.condition(right, &domain.intersect(&left)?));
                left.intersect(&right)?
            }
            BinaryOp::Or => {
                let left = some!(self.condition(left, domain));
                let right = some!(self.condition(right, &domain.subtract(&left)?));
                left.union(&right)?
            }
            BinaryOp::Less => some!(self.at_most(left, 1, right, domain)),
            BinaryOp::LessOrEqual => some!(self.at_most(left, 0, right, domain)),
            BinaryOp::Greater => some!(self.at_most(right, 1, left, domain)),
            BinaryOp::GreaterOrEqual => some!(self.at_most(right, 0, left, domain)),
            _ => {
                let left = some!(self.whole_number(left, domain));
                let right = some!(self.whole_number(right, domain));
                if *operator == BinaryOp::Equal {
                    left.eq_set(&right)?
                } else {
                    left.ne_set(&right)?
                }
            }
        };
        Ok(Some(holds.coalesce()?))
    }

    /// `{ x : low(x) + gap <= high(x) }`.
    fn at_most<L: PartialEq>(
        &mut self,
        low: &Expr<L>,
        gap: i64,
        high: &Expr<L>,
        domain: &Set,
    ) -> Result<Option<Set>>
    where
        S: Scope<L>,
    {
        // `max(a, b) < min(c, d)` is four plain comparisons, and so one convex set.
        let lows = some!(self.candidates(low, Extremum::Max, domain));
        let highs = some!(self.candidates(high, Extremum::Min, domain));
        let mut holds = domain.space()?.universe()?;
        for (low, high) in lows.iter().cartesian_product(&highs) {
            holds = holds.intersect(&low.plus(gap)?.le_set(high)?)?;
        }
        Ok(Some(holds))
    }

    /// Functions of which `expr` is the least, or the greatest. For `MIN(n - 1, i + 3) + 1` and
    /// `Min` they are `n` and `i + 4`. Any other affine expression is its own only candidate.
    pub fn candidates<L: PartialEq>(
        &mut self,
        expr: &Expr<L>,
        wanted: Extremum,
        domain: &Set,
    ) -> Result<Option<Vec<PwAff>>>
    where
        S: Scope<L>,
    {
        let wrapped_before = self.wrapped.len();
        let has_extremum = expr.walk().any(|part| extremum(part).is_some());
        if has_extremum && let Some(several) = self.several_candidates(expr, wanted, domain)? {
            return Ok(Some(several));
        }
        self.wrapped.truncate(wrapped_before);
        let value = some!(self.whole_number(expr, domain));
        Ok(Some(vec![value]))
    }

    fn several_candidates<L: PartialEq>(
        &mut self,
        expr: &Expr<L>,
        wanted: Extremum,
        domain: &Set,
    ) -> Result<Option<Vec<PwAff>>>
    where
        S: Scope<L>,
    {
        match &expr.kind {
            ExprKind::Conditional(parts) if extremum(expr) == Some(wanted) => {
                let [_, then, otherwise] = &**parts;
                let mut candidates = some!(self.candidates(then, wanted, domain));
                candidates.extend(some!(self.candidates(otherwise, wanted, domain)));
                Ok(Some(candidates))
            }
            ExprKind::Cast { operand, .. }
                if operand.ty.is_integer() && expr.ty.is_integer() && expr.ty.holds(operand.ty) =>
            {
                self.candidates(operand, wanted, domain)
            }
            ExprKind::Cast { operand, .. } if is_exact_in_double(expr, operand) => {
                self.candidates(operand, wanted, domain)
            }
            // An unsigned sum may wrap around, which only its value shows.
            ExprKind::Binary(operator @ (BinaryOp::Add | BinaryOp::Subtract), pair)
                if !expr.ty.is_unsigned() =>
            {
                let (sign, wanted_of_right) = match operator {
                    BinaryOp::Add => (1, wanted),
                    _ => (-1, wanted.opposite()),
                };
                let lefts = some!(self.candidates(&pair[0], wanted, domain));
                let rights = some!(self.candidates(&pair[1], wanted_of_right, domain));
                let mut sums = Vec::new();
                for (left, right) in lefts.iter().cartesian_product(&rights) {
                    sums.push(left.add(&right.scale(sign)?)?);
                }
                Ok(Some(sums))
            }
            _ => Ok(None),
        }
    }
}

/// Whether the expression is `a < b ? a : b` or a variant of it, and which.
fn extremum<L: PartialEq>(expr: &Expr<L>) -> Option<Extremum> {
    let ExprKind::Conditional(parts) = &expr.kind else {
        return None;
    };
    let [condition, then, otherwise] = &**parts;
    let [smaller, larger] = condition.ordered_operands()?;
    if !expr.ty.is_integer() && expr.ty != Type::Double {
        None
    } else if then == smaller && otherwise == larger {
        Some(Extremum::Min)
    } else if then == larger && otherwise == smaller {
        Some(Extremum::Max)
    } else {
        None
    }
}

/// Whether the expression is a comparison or a logical operation.
fn is_test<L>(expr: &Expr<L>) -> bool {
    match expr.kind {
        ExprKind::Binary(operator, _) => operator.is_comparison() || operator.short_circuits(),
        ExprKind::Unary(operator, _) => operator == UnaryOp::Not,
        _ => false,
    }
}
