//! Integer C expressions as piecewise quasi-affine functions.
//!
//! The functions are exact over the integers. Where C would wrap around, the instances are
//! recorded, so that the caller can rule them out at run time.

use itertools::Itertools;
use tilewright_isl::{PwAff, Set};

use crate::{BinaryOp, Expr, ExprKind, Result, Type, UnaryOp};

/// What the names in an expression stand for.
pub trait Scope<L> {
    /// The value on `domain` of a leaf, or of an expression that is not affine in its operands.
    fn opaque(&mut self, expr: &Expr<L>, domain: &Set) -> Result<Option<PwAff>>;
}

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
        if self == Extremum::Min {
            Extremum::Max
        } else {
            Extremum::Min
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
        let known = self.wrapped.len();
        if let Some(value) = self.combine(expr, domain)? {
            return Ok(Some(value));
        }
        self.wrapped.truncate(known);
        self.scope.opaque(expr, domain)
    }

    /// A set that agrees inside `domain` with the instances for which `expr` is true.
    pub fn condition<L: PartialEq>(&mut self, expr: &Expr<L>, domain: &Set) -> Result<Option<Set>>
    where
        S: Scope<L>,
    {
        if is_test(expr)
            && let Some(set) = self.test(expr, domain)?
        {
            return Ok(Some(set));
        }
        let value = if is_test(expr) {
            self.scope.opaque(expr, domain)
        } else {
            self.value(expr, domain)
        };
        Ok(Some(some!(value).non_zero_set()?))
    }

    fn test<L: PartialEq>(&mut self, expr: &Expr<L>, domain: &Set) -> Result<Option<Set>>
    where
        S: Scope<L>,
    {
        let operands = expr.operands();
        let ExprKind::Binary(operator, _) = expr.kind else {
            return Ok(Some(
                some!(self.condition(&operands[0], domain)).complement()?,
            ));
        };
        if operator.short_circuits() {
            let left = some!(self.condition(&operands[0], domain));
            let both = if operator == BinaryOp::And {
                left.intersect(&some!(
                    self.condition(&operands[1], &domain.intersect(&left)?)
                ))?
            } else {
                left.union(&some!(
                    self.condition(&operands[1], &domain.subtract(&left)?)
                ))?
            };
            return Ok(Some(both.coalesce()?));
        }
        let (low, gap, high) = match operator {
            BinaryOp::Less => (&operands[0], 1, &operands[1]),
            BinaryOp::LessOrEqual => (&operands[0], 0, &operands[1]),
            BinaryOp::Greater => (&operands[1], 1, &operands[0]),
            BinaryOp::GreaterOrEqual => (&operands[1], 0, &operands[0]),
            _ => {
                let left = some!(self.value(&operands[0], domain));
                let right = some!(self.value(&operands[1], domain));
                let set = if operator == BinaryOp::Equal {
                    left.eq_set(&right)
                } else {
                    left.ne_set(&right)
                };
                return Ok(Some(set?.coalesce()?));
            }
        };
        // `max(a, b) < min(c, d)` is four plain comparisons, and so one convex set.
        let lows = some!(self.candidates(low, Extremum::Max, domain));
        let highs = some!(self.candidates(high, Extremum::Min, domain));
        let mut set = domain.space()?.universe()?;
        for (low, high) in lows.iter().cartesian_product(&highs) {
            set = set.intersect(&low.plus(gap)?.le_set(high)?)?;
        }
        Ok(Some(set.coalesce()?))
    }

    /// Functions of which `expr` is the least, or the greatest: `n` and `i + 4` for `MIN(n - 1, i + 3) + 1`.
    pub fn candidates<L: PartialEq>(
        &mut self,
        expr: &Expr<L>,
        wanted: Extremum,
        domain: &Set,
    ) -> Result<Option<Vec<PwAff>>>
    where
        S: Scope<L>,
    {
        let known = self.wrapped.len();
        if has_extremum(expr)
            && let Some(several) = self.several_candidates(expr, wanted, domain)?
        {
            return Ok(Some(several));
        }
        self.wrapped.truncate(known);
        Ok(self.value(expr, domain)?.map(|value| vec![value]))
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
        if let Some((_, [one, other])) = extremum(expr).filter(|(found, _)| *found == wanted) {
            let one = some!(self.candidates(one, wanted, domain));
            let other = some!(self.candidates(other, wanted, domain));
            return Ok(Some([one, other].concat()));
        }
        match &expr.kind {
            ExprKind::Cast { operand, .. }
                if operand.ty.is_integer() && expr.ty.is_integer() && expr.ty.holds(operand.ty) =>
            {
                self.candidates(operand, wanted, domain)
            }
            // An unsigned sum may wrap around, which only its value shows.
            ExprKind::Binary(operator @ (BinaryOp::Add | BinaryOp::Subtract), pair)
                if !expr.ty.is_unsigned() =>
            {
                let (sign, of_right) = if *operator == BinaryOp::Add {
                    (1, wanted)
                } else {
                    (-1, wanted.opposite())
                };
                let lefts = some!(self.candidates(&pair[0], wanted, domain));
                let rights = some!(self.candidates(&pair[1], of_right, domain));
                let sums = lefts
                    .iter()
                    .cartesian_product(&rights)
                    .map(|(left, right)| left.add(&right.scale(sign)?));
                Ok(Some(sums.try_collect()?))
            }
            _ => Ok(None),
        }
    }

    fn combine<L: PartialEq>(&mut self, expr: &Expr<L>, domain: &Set) -> Result<Option<PwAff>>
    where
        S: Scope<L>,
    {
        let operands = expr.operands();
        let value = match &expr.kind {
            _ if is_test(expr) => return Ok(Some(some!(self.test(expr, domain)).indicator()?)),
            ExprKind::Integer(value) => {
                return Ok(i64::try_from(*value)
                    .ok()
                    .map(|value| PwAff::constant(&domain.space()?, value))
                    .transpose()?);
            }
            ExprKind::Cast { operand, .. } => {
                let value = some!(self.value(operand, domain));
                if expr.ty == Type::Bool {
                    return Ok(Some(value.non_zero_set()?.indicator()?));
                }
                if !expr.ty.holds(operand.ty) {
                    self.wrapped
                        .push(outside_type(&value, expr.ty)?.intersect(domain)?);
                }
                return Ok(Some(value));
            }
            ExprKind::Conditional(_) => {
                let chosen = some!(self.condition(&operands[0], domain));
                let then = some!(self.value(&operands[1], &domain.intersect(&chosen)?));
                let otherwise = some!(self.value(&operands[2], &domain.subtract(&chosen)?));
                return Ok(Some(then.select(&chosen, &otherwise)?));
            }
            ExprKind::Call(name, _)
                if ["abs", "labs", "llabs"].contains(&name.as_str()) && operands.len() == 1 =>
            {
                let value = some!(self.value(&operands[0], domain));
                value.max(&value.neg()?)?
            }
            ExprKind::Unary(UnaryOp::Negate, operand) => {
                some!(self.value(operand, domain)).neg()?
            }
            ExprKind::Unary(UnaryOp::Complement, operand) => {
                some!(self.value(operand, domain)).neg()?.plus(-1)?
            }
            ExprKind::Binary(operator, _) => {
                let left = some!(self.value(&operands[0], domain));
                let right = some!(self.value(&operands[1], domain));
                some!(arithmetic(*operator, &left, &right, domain))
            }
            _ => return Ok(None),
        };
        // Signed overflow is undefined, so the original has none.
        if expr.ty.is_unsigned() {
            self.wrapped
                .push(outside_type(&value, expr.ty)?.intersect(domain)?);
        }
        Ok(Some(value))
    }
}

/// Which of `a < b ? a : b` and its variants the expression is, and the two operands.
fn extremum<L: PartialEq>(expr: &Expr<L>) -> Option<(Extremum, [&Expr<L>; 2])> {
    let ExprKind::Conditional(parts) = &expr.kind else {
        return None;
    };
    let [condition, then, otherwise] = &**parts;
    let ExprKind::Binary(comparison, pair) = &condition.kind else {
        return None;
    };
    let (smaller, larger) = match comparison {
        BinaryOp::Less | BinaryOp::LessOrEqual => (&pair[0], &pair[1]),
        BinaryOp::Greater | BinaryOp::GreaterOrEqual => (&pair[1], &pair[0]),
        _ => return None,
    };
    match (then, otherwise) {
        _ if !expr.ty.is_integer() => None,
        chosen if chosen == (smaller, larger) => Some((Extremum::Min, [then, otherwise])),
        chosen if chosen == (larger, smaller) => Some((Extremum::Max, [then, otherwise])),
        _ => None,
    }
}

fn has_extremum<L: PartialEq>(expr: &Expr<L>) -> bool {
    expr.walk().any(|part| extremum(part).is_some())
}

fn is_test<L>(expr: &Expr<L>) -> bool {
    match expr.kind {
        ExprKind::Binary(operator, _) => operator.is_comparison() || operator.short_circuits(),
        ExprKind::Unary(operator, _) => operator == UnaryOp::Not,
        _ => false,
    }
}

fn arithmetic(
    operator: BinaryOp,
    left: &PwAff,
    right: &PwAff,
    domain: &Set,
) -> Result<Option<PwAff>> {
    let is_mask = |mask: i64| (0..1 << 31).contains(&mask) && (mask + 1).count_ones() == 1;
    Ok(Some(
        match (operator, left.as_constant()?, right.as_constant()?) {
            (BinaryOp::Add, ..) => left.add(right)?,
            (BinaryOp::Subtract, ..) => left.sub(right)?,
            (BinaryOp::Multiply, _, Some(factor)) => left.scale(factor)?,
            (BinaryOp::Multiply, Some(factor), _) => right.scale(factor)?,
            (BinaryOp::Divide, _, Some(divisor)) if divisor != 0 && divisor != i64::MIN => {
                truncated_quotient(left, divisor.abs(), domain)?.scale(divisor.signum())?
            }
            (BinaryOp::Remainder, _, Some(divisor)) if divisor != 0 && divisor != i64::MIN => {
                left.sub(&truncated_quotient(left, divisor.abs(), domain)?.scale(divisor.abs())?)?
            }
            (BinaryOp::Remainder, _, None) => return periodic(left, right, domain),
            (BinaryOp::ShiftLeft, _, Some(bits @ 0..62)) => left.scale(1 << bits)?,
            (BinaryOp::ShiftRight, _, Some(bits @ 0..62)) => left.floor_div(1 << bits)?,
            (BinaryOp::BitAnd, _, Some(mask)) if is_mask(mask) => left.modulo(mask + 1)?,
            (BinaryOp::BitAnd, Some(mask), _) if is_mask(mask) => right.modulo(mask + 1)?,
            (BinaryOp::BitXor, _, Some(1)) => left.plus(1)?.sub(&left.modulo(2)?.scale(2)?)?,
            _ => return Ok(None),
        },
    ))
}

/// C's `/` rounds towards zero.
fn truncated_quotient(dividend: &PwAff, divisor: i64, domain: &Set) -> Result<PwAff> {
    let down = dividend.floor_div(divisor)?;
    let positive = dividend.non_negative_set()?;
    if domain.is_subset(&positive)? {
        return Ok(down);
    }
    Ok(down.select(&positive, &dividend.neg()?.floor_div(divisor)?.neg()?)?)
}

/// `value % period`, where the value lies between `-period` and `3 * period`.
fn periodic(value: &PwAff, period: &PwAff, domain: &Set) -> Result<Option<PwAff>> {
    let once = value.sub(period)?;
    let twice = value.sub(&period.scale(2)?)?;
    let near = period
        .neg()?
        .lt_set(value)?
        .intersect(&twice.lt_set(period)?)?;
    if !domain.is_subset(&near)? {
        return Ok(None);
    }
    let wrapped = once.select(&once.lt_set(period)?, &twice)?;
    Ok(Some(
        value
            .select(&value.lt_set(period)?, &wrapped)?
            .gist(domain)?,
    ))
}
