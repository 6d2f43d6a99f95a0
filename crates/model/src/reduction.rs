//! Statements of the form `X = op(X, e)` with an associative and commutative `op`.

use serde::{Deserialize, Serialize};

use crate::{Access, BinaryOp, Expr, ExprKind, Operand, Stmt, Subscript, Type, UnaryOp};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReductionOp {
    Sum,
    Product,
    Min,
    Max,
    BitAnd,
    BitOr,
    BitXor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reduction {
    pub operator: ReductionOp,
    /// The number of the access that is `X`.
    pub accumulator: usize,
    /// Whether every order of the updates gives the same bits.
    pub exact: bool,
}

/// Which reductions a plan may run in another order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reordering {
    /// Those on integers, whose result stays the same.
    Exact,
    /// Those in floating point too.
    All,
}

impl ReductionOp {
    pub fn noun(self) -> &'static str {
        ["sum", "product", "minimum", "maximum", "bitwise and", "bitwise or", "exclusive or"][self as usize]
    }

    fn of(operator: BinaryOp) -> Option<Self> {
        Some(match operator {
            BinaryOp::Add | BinaryOp::Subtract => ReductionOp::Sum,
            BinaryOp::Multiply => ReductionOp::Product,
            BinaryOp::BitAnd => ReductionOp::BitAnd,
            BinaryOp::BitOr => ReductionOp::BitOr,
            BinaryOp::BitXor => ReductionOp::BitXor,
            _ => return None,
        })
    }
}

type Term = Expr<Operand>;

impl Reduction {
    pub fn is_reorderable(&self, reordering: Reordering) -> bool {
        self.exact || reordering == Reordering::All
    }

    /// Finds an update, perhaps a conditional one, of an element that the body uses for nothing else.
    pub(crate) fn recognise(body: &[Stmt<Operand>], accesses: &[Access]) -> Option<Reduction> {
        let mut written = accesses.iter().enumerate().filter(|(_, access)| access.writes() && access.is_affine());
        written.find_map(|(accumulator, _)| {
            let mentions = |term: &Term| term.leaves().any(|leaf| *leaf == Operand::Access(accumulator));
            let in_subscript =
                |subscript: &Subscript| matches!(subscript, Subscript::Dynamic(index) if mentions(index));
            let mut uses = body.iter().filter(|statement| statement.expressions().into_iter().any(mentions));
            let (only, None) = (uses.next()?, uses.next()) else { return None };
            let (operator, target, terms) = update(std::slice::from_ref(only), &mentions)?;
            // An integer accumulator would truncate each floating-point term.
            let truncates = target.ty.is_integer() && terms.iter().any(|term| !term.ty.is_integer());
            let plain = mentions(target) && target.ty != Type::Bool && !truncates && !terms.into_iter().any(mentions);
            let indexes = accesses.iter().flat_map(|access| &access.subscripts).any(in_subscript);
            (plain && !indexes).then_some(Reduction { operator, accumulator, exact: target.ty.is_integer() })
        })
    }
}

/// The operator, the accumulator and the other operands.
fn update<'a>(
    body: &'a [Stmt<Operand>],
    mentions: &dyn Fn(&Term) -> bool,
) -> Option<(ReductionOp, &'a Term, Vec<&'a Term>)> {
    match body {
        [Stmt::Expr(expr)] => {
            let target = expr.operands().first()?;
            let (operator, terms) = match &expr.kind {
                ExprKind::Unary(UnaryOp::PostIncrement | UnaryOp::PostDecrement, _) => (ReductionOp::Sum, Vec::new()),
                ExprKind::Assign(Some(operator), pair) => (ReductionOp::of(*operator)?, vec![&pair[1]]),
                ExprKind::Assign(None, pair) => combination(target, pair[1].without_implicit_casts())?,
                _ => return None,
            };
            Some((operator, target, terms))
        }
        [Stmt::If { condition, then, otherwise }] if otherwise.is_empty() => {
            if !mentions(condition) {
                return update(then, mentions);
            }
            let [Stmt::Expr(Expr { kind: ExprKind::Assign(None, pair), .. })] = &then[..] else { return None };
            let (operator, terms) = extremum(&pair[0], condition, &pair[1], &pair[0])?;
            Some((operator, &pair[0], terms))
        }
        _ => None,
    }
}

fn is(target: &Term, operand: &Term) -> bool {
    operand.without_implicit_casts() == target
}

fn combination<'a>(target: &Term, value: &'a Term) -> Option<(ReductionOp, Vec<&'a Term>)> {
    match &value.kind {
        ExprKind::Binary(operator, pair) => {
            let (reduction, [left, right]) = (ReductionOp::of(*operator)?, &**pair);
            if is(target, left) {
                Some((reduction, vec![right]))
            } else if is(target, right) && *operator != BinaryOp::Subtract {
                Some((reduction, vec![left]))
            } else {
                let (inner, mut terms) = combination(target, left.without_implicit_casts())?;
                terms.push(right);
                (inner == reduction).then_some((reduction, terms))
            }
        }
        ExprKind::Conditional(parts) => extremum(target, &parts[0], &parts[1], &parts[2]),
        ExprKind::Call(name, arguments) if !target.ty.is_integer() => {
            let operator = match name.trim_end_matches(['f', 'l']) {
                "fmin" => ReductionOp::Min,
                "fmax" => ReductionOp::Max,
                _ => return None,
            };
            let others: Vec<_> = arguments.iter().filter(|argument| !is(target, argument)).collect();
            (others.len() == 1).then_some((operator, others))
        }
        _ => None,
    }
}

/// Matches `a < b ? a : b` and its variants, where one of `a` and `b` is the target.
fn extremum<'a>(
    target: &Term,
    condition: &'a Term,
    then: &'a Term,
    otherwise: &'a Term,
) -> Option<(ReductionOp, Vec<&'a Term>)> {
    let ExprKind::Binary(comparison, pair) = &condition.without_implicit_casts().kind else { return None };
    let [left, right, then, otherwise] = [&pair[0], &pair[1], then, otherwise].map(Term::without_implicit_casts);
    let (smaller, larger) = match comparison {
        BinaryOp::Less | BinaryOp::LessOrEqual => (left, right),
        BinaryOp::Greater | BinaryOp::GreaterOrEqual => (right, left),
        _ => return None,
    };
    let operator = match (then, otherwise) {
        chosen if chosen == (smaller, larger) => ReductionOp::Min,
        chosen if chosen == (larger, smaller) => ReductionOp::Max,
        _ => return None,
    };
    let other = if then == target { otherwise } else { (otherwise == target).then_some(then)? };
    // A wider operand would be cut short when it is stored, and the next comparison would differ.
    (!target.ty.is_integer() || other.ty.is_integer() && target.ty.holds(other.ty)).then_some((operator, vec![other]))
}
