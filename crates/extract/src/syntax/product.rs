//! Sizes as products, so that one can be divided by another.
//!
//! `sizeof(float) * h * w` is 4 times the factors `h` and `w`. Divided by a row of `4 * w` bytes,
//! it leaves `h`.

use tilewright_model::{BinaryOp, ExprKind, Result, Span, Type};

use super::arithmetic::{computed_in, converted, without_widening};
use super::expressions::{Expr, Variable, to_c_operand};

/// `scale` times some integer expressions.
#[derive(Debug, Clone, PartialEq)]
pub struct Product {
    pub factors: Vec<Expr>,
    pub scale: i64,
}

/// The factors of `dividend / divisor`, if `dividend` has all those of `divisor`.
pub(crate) fn quotient(dividend: &[Expr], divisor: &[Expr]) -> Option<Vec<Expr>> {
    let mut remaining = dividend.to_vec();
    for factor in divisor {
        let position = remaining.iter().position(|other| other == factor)?;
        remaining.remove(position);
    }
    Some(remaining)
}

impl Product {
    pub fn constant(scale: i64) -> Product {
        Product {
            factors: Vec::new(),
            scale,
        }
    }

    /// The expression, taken apart as far as it is a product.
    pub fn of(expr: &Expr) -> Product {
        let expr = without_widening(expr);
        let parts = match (&expr.kind, expr.operands()) {
            (ExprKind::Integer(value), _) => i64::try_from(*value).ok().map(Product::constant),
            // A product of 32 bits without a sign may wrap around.
            _ if expr.ty == Type::UnsignedInt => None,
            (ExprKind::Binary(BinaryOp::Multiply, _), [left, right]) => {
                Product::of(left).times(Product::of(right))
            }
            (ExprKind::Binary(BinaryOp::Divide, _), [left, right]) => {
                Product::of(left).over(&Product::of(right))
            }
            _ => None,
        };
        parts.unwrap_or_else(|| Product {
            factors: vec![expr.clone()],
            scale: 1,
        })
    }

    pub fn is_one(&self) -> bool {
        *self == Product::constant(1)
    }

    /// `None` if the scale overflows.
    pub fn times(self, other: Product) -> Option<Product> {
        Some(Product {
            scale: self.scale.checked_mul(other.scale)?,
            factors: [self.factors, other.factors].concat(),
        })
    }

    /// `None` unless the divisor's factors and scale all cancel.
    pub fn over(&self, divisor: &Product) -> Option<Product> {
        if self.scale.checked_rem(divisor.scale)? != 0 {
            return None;
        }
        Some(Product {
            factors: quotient(&self.factors, &divisor.factors)?,
            scale: self.scale / divisor.scale,
        })
    }

    /// The product, computed in the type `ty`.
    pub fn to_expr(&self, ty: Type, span: Span) -> Expr {
        let scale = Expr::new(ExprKind::Integer(self.scale.into()), ty, span);
        let factors = self.factors.iter().cloned().chain([scale]);
        let product =
            factors.reduce(|left, right| computed_in(ty, BinaryOp::Multiply, left, right));
        converted(product.expect("the scale is a factor"), ty)
    }

    /// The product as C text that computes it in `long`.
    pub(crate) fn to_c(&self, variables: &[Variable]) -> Result<String> {
        let mut operands = Vec::new();
        for factor in &self.factors {
            operands.push(to_c_operand(factor, variables)?);
        }
        if self.scale != 1 {
            operands.push(self.scale.to_string());
        }
        Ok(format!("(long){}", operands.join(" * ")))
    }
}
