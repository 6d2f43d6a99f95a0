//! Whole numbers that a program computes as `double`.
//!
//! The loops that Pluto, CLooG and TRACO write have bounds such as `min(n, floord(t, 32))`, where
//! `floord(a, b)` is a macro for `floor((double)a / (double)b)`. Below 2^53 each step of that is
//! exact. The quotient is rounded, but by too little to reach another integer.

use tilewright_isl::{PwAff, Set};

use super::{Converter, Scope};
use crate::error::Result;
use crate::expr::{BinaryOp, Expr, ExprKind};
use crate::types::Type;

/// Whether the cast is from an integer to `double`, and loses nothing.
pub(super) fn is_exact_in_double<L>(cast: &Expr<L>, operand: &Expr<L>) -> bool {
    cast.ty == Type::Double && operand.ty.is_integer() && operand.ty.bytes() <= 4
}

impl<S> Converter<'_, S> {
    /// The value of an integer expression, or of a `double` that is sure to be a whole number.
    pub(super) fn whole_number<L: PartialEq>(
        &mut self,
        expr: &Expr<L>,
        domain: &Set,
    ) -> Result<Option<PwAff>>
    where
        S: Scope<L>,
    {
        if expr.ty != Type::Double {
            return self.value(expr, domain);
        }
        match (&expr.kind, expr.operands()) {
            (ExprKind::Cast { .. }, [operand]) if operand.ty.is_integer() => {
                let value = some!(self.value(operand, domain));
                if !is_exact_in_double(expr, operand) {
                    // A `long` is exact too, as long as it is as small as an `int`.
                    self.record_wrapping(&value, Type::Int, domain)?;
                }
                Ok(Some(value))
            }
            (ExprKind::Cast { .. }, [operand]) if operand.ty == Type::Double => {
                self.whole_number(operand, domain)
            }
            (ExprKind::Call(name, _), [quotient]) if name == "floor" => {
                self.rounded_quotient(quotient, 1, domain)
            }
            (ExprKind::Call(name, _), [quotient]) if name == "ceil" => {
                self.rounded_quotient(quotient, -1, domain)
            }
            (ExprKind::Conditional(_), [condition, then, otherwise]) => {
                let holds = some!(self.condition(condition, domain));
                let then = some!(self.whole_number(then, &domain.intersect(&holds)?));
                let otherwise = some!(self.whole_number(otherwise, &domain.subtract(&holds)?));
                Ok(Some(then.select(&holds, &otherwise)?))
            }
            (
                ExprKind::Binary(operator @ (BinaryOp::Add | BinaryOp::Subtract), _),
                [left, right],
            ) => {
                let left = some!(self.whole_number(left, domain));
                let right = some!(self.whole_number(right, domain));
                let sign = if *operator == BinaryOp::Add { 1 } else { -1 };
                Ok(Some(left.add(&right.scale(sign)?)?))
            }
            _ => Ok(None),
        }
    }

    /// `floor(a / b)` for a `sign` of 1, and `ceil(a / b) = -floor(-a / b)` for -1.
    fn rounded_quotient<L: PartialEq>(
        &mut self,
        quotient: &Expr<L>,
        sign: i64,
        domain: &Set,
    ) -> Result<Option<PwAff>>
    where
        S: Scope<L>,
    {
        let (ExprKind::Binary(BinaryOp::Divide, _), [dividend, divisor], Type::Double) =
            (&quotient.kind, quotient.operands(), quotient.ty)
        else {
            return Ok(None);
        };
        let dividend = some!(self.whole_number(dividend, domain));
        let Some(divisor @ 1..) = some!(self.whole_number(divisor, domain)).as_constant()? else {
            return Ok(None);
        };
        Ok(Some(dividend.scale(sign)?.floor_div(divisor)?.scale(sign)?))
    }
}
