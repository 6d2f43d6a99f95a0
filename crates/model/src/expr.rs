//! Typed expressions and statements, over any kind of leaf.
//!
//! Operators and conversions mean what they mean in C. The leaves say what a name stands for. While
//! a program is read they are variables and array elements, and in the model they are accesses.
//! If `A[i]` is access 0, `2 * A[i]` is `Binary(Multiply, [Cast(Integer(2)), Leaf(Access(0))])`.

use serde::{Deserialize, Serialize};
use tilewright_isl::Set;

use crate::source::Span;
use crate::types::Type;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Expr<L> {
    pub kind: ExprKind<L>,
    pub ty: Type,
    pub span: Span,
}

/// Expressions are equal wherever they were written.
impl<L: PartialEq> PartialEq for Expr<L> {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty && self.kind == other.kind
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ExprKind<L> {
    Integer(i128),
    /// A floating-point constant, as a literal that gives its exact value.
    Real(String),
    Leaf(L),
    Unary(UnaryOp, Box<Expr<L>>),
    Binary(BinaryOp, Box<[Expr<L>; 2]>),
    Conditional(Box<[Expr<L>; 3]>),
    /// A conversion to the expression's type. An implicit one follows from the types around it.
    Cast {
        implicit: bool,
        operand: Box<Expr<L>>,
    },
    /// A call without side effects.
    Call(String, Vec<Expr<L>>),
    /// `target = value` or `target op= value`, where the target is a leaf.
    Assign(Option<BinaryOp>, Box<[Expr<L>; 2]>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum UnaryOp {
    Negate,
    Not,
    Complement,
    PostIncrement,
    PostDecrement,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum BinaryOp {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    Greater,
    LessOrEqual,
    GreaterOrEqual,
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Comma,
}

impl BinaryOp {
    /// Each operator's spelling and precedence.
    pub const ALL: [(BinaryOp, &'static str, u8); 19] = [
        (BinaryOp::Multiply, "*", 13),
        (BinaryOp::Divide, "/", 13),
        (BinaryOp::Remainder, "%", 13),
        (BinaryOp::Add, "+", 12),
        (BinaryOp::Subtract, "-", 12),
        (BinaryOp::ShiftLeft, "<<", 11),
        (BinaryOp::ShiftRight, ">>", 11),
        (BinaryOp::Less, "<", 10),
        (BinaryOp::Greater, ">", 10),
        (BinaryOp::LessOrEqual, "<=", 10),
        (BinaryOp::GreaterOrEqual, ">=", 10),
        (BinaryOp::Equal, "==", 9),
        (BinaryOp::NotEqual, "!=", 9),
        (BinaryOp::BitAnd, "&", 8),
        (BinaryOp::BitXor, "^", 7),
        (BinaryOp::BitOr, "|", 6),
        (BinaryOp::And, "&&", 5),
        (BinaryOp::Or, "||", 4),
        (BinaryOp::Comma, ",", 1),
    ];

    fn entry(self) -> (BinaryOp, &'static str, u8) {
        let entry = Self::ALL
            .into_iter()
            .find(|(operator, ..)| *operator == self);
        entry.expect("the table lists every operator")
    }

    pub fn spelling(self) -> &'static str {
        let (_, spelling, _) = self.entry();
        spelling
    }

    /// Higher binds tighter.
    pub fn precedence(self) -> u8 {
        let (_, _, precedence) = self.entry();
        precedence
    }

    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(
            self,
            Less | Greater | LessOrEqual | GreaterOrEqual | Equal | NotEqual
        )
    }

    /// Whether the right operand is evaluated only if the left one leaves the result open.
    pub fn short_circuits(self) -> bool {
        matches!(self, BinaryOp::And | BinaryOp::Or)
    }
}

impl<L> Expr<L> {
    pub fn new(kind: ExprKind<L>, ty: Type, span: Span) -> Self {
        Expr { kind, ty, span }
    }

    pub fn binary(operator: BinaryOp, left: Self, right: Self, ty: Type) -> Self {
        let span = left.span;
        Expr::new(
            ExprKind::Binary(operator, Box::new([left, right])),
            ty,
            span,
        )
    }

    pub fn assign(target: Self, value: Self) -> Self {
        let ty = target.ty;
        let span = target.span;
        Expr::new(ExprKind::Assign(None, Box::new([target, value])), ty, span)
    }

    /// The expression converted to `ty`, as if by a written cast.
    pub fn cast(self, ty: Type) -> Self {
        let span = self.span;
        Expr::new(
            ExprKind::Cast {
                implicit: false,
                operand: Box::new(self),
            },
            ty,
            span,
        )
    }

    pub fn operands(&self) -> &[Expr<L>] {
        match &self.kind {
            ExprKind::Integer(_) | ExprKind::Real(_) | ExprKind::Leaf(_) => &[],
            ExprKind::Unary(_, operand) | ExprKind::Cast { operand, .. } => {
                std::slice::from_ref(operand)
            }
            ExprKind::Binary(_, pair) | ExprKind::Assign(_, pair) => &pair[..],
            ExprKind::Conditional(parts) => &parts[..],
            ExprKind::Call(_, arguments) => arguments,
        }
    }

    /// The same operation on other operands, which `convert` makes in order. A leaf has none, and
    /// is itself handed to `convert`.
    pub fn with_operands<M, E>(
        &self,
        mut convert: impl FnMut(&Expr<L>) -> Result<Expr<M>, E>,
    ) -> Result<Expr<M>, E> {
        let mut pair =
            |[left, right]: &[Expr<L>; 2]| Ok(Box::new([convert(left)?, convert(right)?]));
        let kind = match &self.kind {
            ExprKind::Leaf(_) => return convert(self),
            ExprKind::Integer(value) => ExprKind::Integer(*value),
            ExprKind::Real(text) => ExprKind::Real(text.clone()),
            ExprKind::Binary(operator, operands) => ExprKind::Binary(*operator, pair(operands)?),
            ExprKind::Assign(operator, operands) => ExprKind::Assign(*operator, pair(operands)?),
            ExprKind::Unary(operator, operand) => {
                ExprKind::Unary(*operator, Box::new(convert(operand)?))
            }
            ExprKind::Cast { implicit, operand } => ExprKind::Cast {
                implicit: *implicit,
                operand: Box::new(convert(operand)?),
            },
            ExprKind::Conditional(parts) => ExprKind::Conditional(Box::new([
                convert(&parts[0])?,
                convert(&parts[1])?,
                convert(&parts[2])?,
            ])),
            ExprKind::Call(name, arguments) => ExprKind::Call(
                name.clone(),
                arguments.iter().map(convert).collect::<Result<_, E>>()?,
            ),
        };
        Ok(Expr::new(kind, self.ty, self.span))
    }

    /// The expression and all below it, parents first.
    pub fn walk(&self) -> impl Iterator<Item = &Expr<L>> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.operands().iter().rev());
            Some(next)
        })
    }

    pub fn leaf(&self) -> Option<&L> {
        if let ExprKind::Leaf(leaf) = &self.kind {
            Some(leaf)
        } else {
            None
        }
    }

    pub fn leaves(&self) -> impl Iterator<Item = &L> {
        self.walk().filter_map(Expr::leaf)
    }

    /// The leaf that this very operation assigns.
    pub fn target(&self) -> Option<&L> {
        match &self.kind {
            ExprKind::Assign(..)
            | ExprKind::Unary(UnaryOp::PostIncrement | UnaryOp::PostDecrement, _) => {
                self.operands()[0].leaf()
            }
            _ => None,
        }
    }

    /// `[a, b]` for `a < b`, `a <= b`, `b > a` and `b >= a`.
    pub fn ordered_operands(&self) -> Option<[&Self; 2]> {
        let ExprKind::Binary(operator, pair) = &self.kind else {
            return None;
        };
        let [left, right] = &**pair;
        match operator {
            BinaryOp::Less | BinaryOp::LessOrEqual => Some([left, right]),
            BinaryOp::Greater | BinaryOp::GreaterOrEqual => Some([right, left]),
            _ => None,
        }
    }

    pub fn without_implicit_casts(&self) -> &Self {
        match &self.kind {
            ExprKind::Cast {
                implicit: true,
                operand,
            } => operand.without_implicit_casts(),
            _ => self,
        }
    }
}

/// Code inside one statement of the model. Its conditions and loops may depend on data.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Stmt<L> {
    Expr(Expr<L>),
    If {
        condition: Expr<L>,
        then: Vec<Stmt<L>>,
        otherwise: Vec<Stmt<L>>,
    },
    For {
        start: Expr<L>,
        condition: Expr<L>,
        step: Expr<L>,
        body: Vec<Stmt<L>>,
    },
    /// An assignment that only these instances of the statement make.
    When(Set, Expr<L>),
}

impl<L> Stmt<L> {
    /// The outermost expressions of the statement and of those inside it.
    pub fn expressions(&self) -> Vec<&Expr<L>> {
        match self {
            Stmt::Expr(expr) | Stmt::When(_, expr) => vec![expr],
            Stmt::If {
                condition,
                then,
                otherwise,
            } => {
                let mut found = vec![condition];
                found.extend(then.iter().chain(otherwise).flat_map(Stmt::expressions));
                found
            }
            Stmt::For {
                start,
                condition,
                step,
                body,
            } => {
                let mut found = vec![start, condition, step];
                found.extend(body.iter().flat_map(Stmt::expressions));
                found
            }
        }
    }

    /// `[target, value]`, if the statement is `target = value`.
    pub(crate) fn plain_assignment(&self) -> Option<&[Expr<L>; 2]> {
        let Stmt::Expr(expr) = self else {
            return None;
        };
        match &expr.kind {
            ExprKind::Assign(None, pair) => Some(pair),
            _ => None,
        }
    }

    pub fn has_loop(&self) -> bool {
        match self {
            Stmt::For { .. } => true,
            Stmt::If {
                then, otherwise, ..
            } => then.iter().chain(otherwise).any(Stmt::has_loop),
            Stmt::Expr(_) | Stmt::When(..) => false,
        }
    }
}
