//! Expressions as C text.

use itertools::Itertools;

use tilewright_model::{BinaryOp, Expr, ExprKind, Result, Type, UnaryOp};

const UNARY: u8 = 14;
const CONDITIONAL: u8 = 3;
const ASSIGNMENT: u8 = 2;

/// Prints a leaf, given its type, as text that binds like a cast or tighter.
type Leaf<'a, L> = &'a dyn Fn(&L, Type) -> Result<String>;

pub trait ToC<L> {
    fn to_c(&self, leaf: Leaf<L>) -> Result<String>;
    fn to_c_operand(&self, leaf: Leaf<L>) -> Result<String>;
    fn text(&self, least: u8, leaf: Leaf<L>) -> Result<String>;
}

impl<L> ToC<L> for Expr<L> {
    /// C text with the same value and type, and with the parentheses that `-Wall` asks for.
    fn to_c(&self, leaf: Leaf<L>) -> Result<String> {
        self.text(0, leaf)
    }

    /// The same, safe as an operand of any operator.
    fn to_c_operand(&self, leaf: Leaf<L>) -> Result<String> {
        self.text(UNARY, leaf)
    }

    fn text(&self, least: u8, leaf: Leaf<L>) -> Result<String> {
        let operands = self.operands();
        let (text, precedence) = match &self.kind {
            ExprKind::Cast {
                implicit: true,
                operand,
            } => return operand.text(least, leaf),
            ExprKind::Integer(value) => (integer(*value, self.ty), UNARY),
            ExprKind::Real(text) => (text.clone(), UNARY),
            ExprKind::Leaf(name) => (leaf(name, self.ty)?, UNARY),
            ExprKind::Cast { operand, .. } => (
                format!("({}){}", self.ty.spelling(), operand.text(UNARY, leaf)?),
                UNARY,
            ),
            ExprKind::Unary(operator, operand) => {
                let operand = operand.text(UNARY, leaf)?;
                let text = match operator {
                    UnaryOp::Negate if operand.starts_with('-') => format!("-({operand})"),
                    UnaryOp::Negate => format!("-{operand}"),
                    UnaryOp::Not => format!("!{operand}"),
                    UnaryOp::Complement => format!("~{operand}"),
                    UnaryOp::PostIncrement => format!("{operand}++"),
                    UnaryOp::PostDecrement => format!("{operand}--"),
                };
                (text, UNARY)
            }
            ExprKind::Binary(operator, _) => {
                let (left, right) = operand_precedences(*operator, &operands[0]);
                let space = if *operator == BinaryOp::Comma {
                    ""
                } else {
                    " "
                };
                let left = operands[0].text(left, leaf)?;
                let right = operands[1].text(right, leaf)?;
                (
                    format!("{left}{space}{} {right}", operator.spelling()),
                    operator.precedence(),
                )
            }
            ExprKind::Conditional(_) => {
                let parts: Vec<_> = operands
                    .iter()
                    .map(|part| part.text(CONDITIONAL + 1, leaf))
                    .try_collect()?;
                (
                    format!("{} ? {} : {}", parts[0], parts[1], parts[2]),
                    CONDITIONAL,
                )
            }
            ExprKind::Call(name, _) => {
                let arguments: Vec<_> = operands
                    .iter()
                    .map(|argument| argument.text(ASSIGNMENT, leaf))
                    .try_collect()?;
                (format!("{name}({})", arguments.join(", ")), UNARY)
            }
            ExprKind::Assign(operator, _) => {
                let target = operands[0].text(UNARY, leaf)?;
                let value = operands[1].text(ASSIGNMENT, leaf)?;
                (
                    format!(
                        "{target} {}= {value}",
                        operator.map_or("", BinaryOp::spelling)
                    ),
                    ASSIGNMENT,
                )
            }
        };
        Ok(if precedence < least {
            format!("({text})")
        } else {
            text
        })
    }
}

/// How tightly the left and right operands must bind to go without parentheses.
fn operand_precedences<L>(operator: BinaryOp, left: &Expr<L>) -> (u8, u8) {
    use BinaryOp::*;
    let own = operator.precedence();
    let repeats = matches!(left.without_implicit_casts().kind, ExprKind::Binary(inner, _) if inner == operator);
    let negates = matches!(
        left.without_implicit_casts().kind,
        ExprKind::Unary(UnaryOp::Not, _)
    );
    let clear = match operator {
        ShiftLeft | ShiftRight | BitAnd | BitXor | BitOr => UNARY,
        Or => And.precedence() + 1,
        _ if operator.is_comparison() => {
            return (
                if negates {
                    UNARY + 1
                } else {
                    Less.precedence() + 1
                },
                Less.precedence() + 1,
            );
        }
        _ => return (own, own + 1),
    };
    (if repeats { own } else { clear }, clear)
}

fn integer(value: i128, ty: Type) -> String {
    let suffix = match ty {
        Type::UnsignedInt => "U",
        Type::Long => "L",
        Type::UnsignedLong => "UL",
        Type::LongLong => "LL",
        Type::UnsignedLongLong => "ULL",
        _ => "",
    };
    // The most negative number of a type has no literal.
    if value < 0 && value == i128::from(ty.range().0) {
        return format!("({}{suffix} - 1)", value + 1);
    }
    format!("{value}{suffix}")
}
