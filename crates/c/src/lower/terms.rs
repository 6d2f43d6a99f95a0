//! The user's arithmetic, from the model's typed expressions to C with the same value and type.

use tilewright_model::{self as model, ExprKind, Result, UnaryOp};

use crate::expr::{Expr, Meaning, Prefix, Type};
use crate::print;

/// Makes the C of a leaf, given the type that it has there.
type LowerLeaf<'a, Leaf, Output> = &'a dyn Fn(&Leaf, model::Type) -> Result<Output>;

/// The term as a [`Meaning::Computation`]. Implicit conversions are left for C to make again.
pub fn computation<Leaf>(term: &model::Expr<Leaf>, leaf: LowerLeaf<Leaf, Expr>) -> Result<Expr> {
    Ok(lower(term, leaf)?.marked(Meaning::Computation))
}

fn lower<Leaf>(term: &model::Expr<Leaf>, leaf: LowerLeaf<Leaf, Expr>) -> Result<Expr> {
    let pair = |[left, right]: &[model::Expr<Leaf>; 2]| -> Result<Box<[Expr; 2]>> {
        Ok(Box::new([lower(left, leaf)?, lower(right, leaf)?]))
    };
    Ok(match &term.kind {
        ExprKind::Integer(value) => Expr::Integer(*value, term.ty),
        ExprKind::Real(text) => Expr::Real(text.clone()),
        ExprKind::Leaf(operand) => leaf(operand, term.ty)?,
        ExprKind::Cast {
            implicit: true,
            operand,
        } => lower(operand, leaf)?,
        ExprKind::Cast { operand, .. } => lower(operand, leaf)?.cast(Type::Data(term.ty)),
        ExprKind::Unary(operator, operand) => {
            let operand = Box::new(lower(operand, leaf)?);
            match operator {
                UnaryOp::Negate => Expr::Prefix(Prefix::Negate, operand),
                UnaryOp::Not => Expr::Prefix(Prefix::Not, operand),
                UnaryOp::Complement => Expr::Prefix(Prefix::Complement, operand),
                UnaryOp::PostIncrement => Expr::Increment(operand),
                UnaryOp::PostDecrement => Expr::Decrement(operand),
            }
        }
        ExprKind::Binary(operator, operands) => Expr::Binary(*operator, pair(operands)?),
        ExprKind::Assign(operator, operands) => Expr::Assign(*operator, pair(operands)?),
        ExprKind::Conditional(parts) => {
            lower(&parts[0], leaf)?.select(lower(&parts[1], leaf)?, lower(&parts[2], leaf)?)
        }
        ExprKind::Call(function, arguments) => {
            let arguments = arguments.iter().map(|argument| lower(argument, leaf));
            Expr::Call(function.clone(), arguments.collect::<Result<_>>()?)
        }
    })
}

/// A model's expression as text, for messages and for the places where the user's own names are
/// in scope. `leaf` gives text that binds as tightly as a cast.
pub trait ToC<Leaf> {
    fn to_c(&self, leaf: LowerLeaf<Leaf, String>) -> Result<String>;

    /// The same, safe as the operand of any operator.
    fn to_c_operand(&self, leaf: LowerLeaf<Leaf, String>) -> Result<String>;
}

impl<Leaf> ToC<Leaf> for model::Expr<Leaf> {
    fn to_c(&self, leaf: LowerLeaf<Leaf, String>) -> Result<String> {
        Ok(print::expression(&with_text_leaves(self, leaf)?))
    }

    fn to_c_operand(&self, leaf: LowerLeaf<Leaf, String>) -> Result<String> {
        Ok(print::operand(&with_text_leaves(self, leaf)?))
    }
}

fn with_text_leaves<Leaf>(term: &model::Expr<Leaf>, leaf: LowerLeaf<Leaf, String>) -> Result<Expr> {
    lower(term, &|operand, ty| Ok(Expr::Verbatim(leaf(operand, ty)?)))
}
