//! Integer arithmetic that a rewriting adds to the syntax, or works out.

use tilewright_model::{BinaryOp, ExprKind, Span, Type, UnaryOp};

use super::expressions::{Expr, integer, unary};

/// The value in the type `ty`.
pub fn converted(value: Expr, ty: Type) -> Expr {
    if value.ty == ty {
        value
    } else {
        value.cast(ty)
    }
}

/// `left operator right`, computed in `ty`. A factor of 1 and a term of 0 are left out.
pub fn computed_in(ty: Type, operator: BinaryOp, left: Expr, right: Expr) -> Expr {
    let neutral = match operator {
        BinaryOp::Multiply => Some(1),
        BinaryOp::Add | BinaryOp::Subtract => Some(0),
        _ => None,
    };
    if neutral.is_some() && small_constant(&right) == neutral {
        return converted(left, ty);
    }
    Expr::binary(operator, converted(left, ty), converted(right, ty), ty)
}

/// `left operator right`, computed in `long`.
pub fn long(operator: BinaryOp, left: Expr, right: Expr) -> Expr {
    computed_in(Type::Long, operator, left, right)
}

/// `left operator right` for a comparison, made in `long`.
pub fn compare(operator: BinaryOp, left: Expr, right: Expr) -> Expr {
    let [left, right] = [left, right].map(|side| converted(side, Type::Long));
    Expr::binary(operator, left, right, Type::Int)
}

/// The expression without conversions that keep an index's value.
pub fn without_widening(expr: &Expr) -> &Expr {
    if let ExprKind::Cast { operand, .. } = &expr.kind
        && operand.ty.is_integer()
        && expr.ty.is_integer()
        && expr.ty.bytes() >= operand.ty.bytes().max(Type::Int.bytes())
    {
        return without_widening(operand);
    }
    expr
}

/// The value as C would write it, which has no negative literals.
pub fn literal(value: i128, ty: Type, span: Span) -> Expr {
    let mut literal = integer(value.abs(), span);
    if value < 0 {
        literal = unary(UnaryOp::Negate, literal, Type::Int, span);
    }
    if ty == Type::Int {
        literal
    } else {
        literal.cast(ty)
    }
}

/// The value of an integer expression of which every part is so small that no type changes it.
pub fn small_constant(expr: &Expr) -> Option<i128> {
    let operands = expr
        .operands()
        .iter()
        .map(small_constant)
        .collect::<Option<Vec<_>>>()?;
    let value = match (&expr.kind, &operands[..]) {
        (ExprKind::Integer(value), _) => *value,
        (ExprKind::Cast { .. }, [value]) => *value,
        (ExprKind::Unary(UnaryOp::Negate, _), [value]) => -value,
        (ExprKind::Unary(UnaryOp::Not, _), [value]) => (*value == 0).into(),
        (ExprKind::Conditional(_), &[condition, then, otherwise]) => {
            if condition != 0 {
                then
            } else {
                otherwise
            }
        }
        (ExprKind::Binary(operator, _), &[left, right]) => match operator {
            BinaryOp::Add => left + right,
            BinaryOp::Subtract => left - right,
            BinaryOp::Multiply => left * right,
            BinaryOp::Divide => left.checked_div(right)?,
            BinaryOp::Remainder => left.checked_rem(right)?,
            BinaryOp::BitAnd => left & right,
            BinaryOp::BitXor => left ^ right,
            BinaryOp::Less => (left < right).into(),
            BinaryOp::LessOrEqual => (left <= right).into(),
            BinaryOp::Greater => (left > right).into(),
            BinaryOp::GreaterOrEqual => (left >= right).into(),
            BinaryOp::Equal => (left == right).into(),
            BinaryOp::NotEqual => (left != right).into(),
            BinaryOp::And => (left != 0 && right != 0).into(),
            BinaryOp::Or => (left != 0 || right != 0).into(),
            _ => return None,
        },
        _ => return None,
    };
    let range = match expr.ty {
        Type::Bool => 0..2,
        ty if ty.is_unsigned() || ty == Type::Char => 0..128,
        _ => -128..128,
    };
    (expr.ty.is_integer() && range.contains(&value)).then_some(value)
}
