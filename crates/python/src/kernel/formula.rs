//! Formulas in a function's integer parameters, such as the length `n + 2` of an array.

use itertools::Itertools;
use tilewright_c as c;
use tilewright_isl::ast::{Expr, Operator};

/// The value, unless a name has none, a divisor is 0 or a number leaves 128 bits. A condition is
/// 0 or 1.
pub fn evaluate(formula: &Expr, value_of: &impl Fn(&str) -> Option<i128>) -> Option<i128> {
    let (operator, operands) = match formula {
        Expr::Integer(value) => return Some((*value).into()),
        Expr::Name(name) => return value_of(name),
        Expr::Apply(operator, operands) => (*operator, operands),
    };
    let operand = |position: usize| evaluate(operands.get(position)?, value_of);
    let mut result = operand(0)?;
    match operator {
        Operator::Negate => return result.checked_neg(),
        Operator::Select => return operand(if result != 0 { 1 } else { 2 }),
        _ => {}
    }
    for position in 1..operands.len() {
        result = combine(operator, result, operand(position)?)?;
    }
    Some(result)
}

fn combine(operator: Operator, left: i128, right: i128) -> Option<i128> {
    Some(match operator {
        Operator::And => (left != 0 && right != 0).into(),
        Operator::Or => (left != 0 || right != 0).into(),
        Operator::Max => left.max(right),
        Operator::Min => left.min(right),
        Operator::Add => left.checked_add(right)?,
        Operator::Subtract => left.checked_sub(right)?,
        Operator::Multiply => left.checked_mul(right)?,
        Operator::Divide => left.checked_div(right)?,
        // isl divides by positive constants only.
        Operator::FloorDivide => left.checked_div_euclid(right)?,
        Operator::Remainder => left.checked_rem(right)?,
        Operator::Equal => (left == right).into(),
        Operator::LessOrEqual => (left <= right).into(),
        Operator::Less => (left < right).into(),
        Operator::GreaterOrEqual => (left >= right).into(),
        Operator::Greater => (left > right).into(),
        Operator::Negate | Operator::Select => return None,
    })
}

/// The names in the formula, each once.
pub fn names(formula: &Expr) -> Vec<&str> {
    match formula {
        Expr::Integer(_) => Vec::new(),
        Expr::Name(name) => vec![name],
        Expr::Apply(_, operands) => operands.iter().flat_map(names).unique().collect(),
    }
}

/// Whether it is a constant plus constant multiples of names.
pub fn is_affine(formula: &Expr) -> bool {
    let Expr::Apply(operator, operands) = formula else {
        return true;
    };
    let variable_operands = operands.iter().filter(|operand| !names(operand).is_empty());
    let is_linear_operation = match operator {
        Operator::Add | Operator::Subtract | Operator::Negate => true,
        Operator::Multiply => variable_operands.count() <= 1,
        _ => false,
    };
    is_linear_operation && operands.iter().all(is_affine)
}

/// The formula as C, for a message.
pub fn text(formula: &Expr) -> String {
    c::print::expression(&formula.clone().into()).replace("tw_", "")
}

pub fn apply(operator: Operator, left: Expr, right: Expr) -> Expr {
    Expr::Apply(operator, vec![left, right])
}
