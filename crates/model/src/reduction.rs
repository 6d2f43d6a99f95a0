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
    /// Whether it picks among floating-point numbers that may be zeros of both signs. These compare equal, so the
    /// order decides which is left, and that is no matter of rounding.
    pub picks_a_zero: bool,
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
        [
            "sum",
            "product",
            "minimum",
            "maximum",
            "bitwise and",
            "bitwise or",
            "exclusive or",
        ][self as usize]
    }

    /// Whether a partial result of integers may overflow though no result of the original order does.
    pub fn may_overflow(self) -> bool {
        matches!(self, ReductionOp::Sum | ReductionOp::Product)
    }

    /// The type in which partial results of an accumulator of type `ty` are joined.
    pub fn partial_type(self, ty: Type) -> Type {
        if self.may_overflow() && ty.is_integer() {
            ty.wrapping()
        } else {
            ty
        }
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
        self.exact || reordering == Reordering::All && !self.picks_a_zero
    }

    /// Finds an update, perhaps a conditional one, of an element that the body uses for nothing else.
    pub(crate) fn recognise(body: &[Stmt<Operand>], accesses: &[Access]) -> Option<Reduction> {
        let mut written = accesses
            .iter()
            .enumerate()
            .filter(|(_, access)| access.writes() && access.is_affine());
        written.find_map(|(accumulator, _)| {
            let mentions = |term: &Term| term.leaves().any(|leaf| *leaf == Operand::Access(accumulator));
            let in_subscript =
                |subscript: &Subscript| matches!(subscript, Subscript::Dynamic(index) if mentions(index));
            let mut uses = body.iter().filter(|statement| statement.expressions().into_iter().any(mentions));
            let (only, None) = (uses.next()?, uses.next()) else { return None };
            let (operator, target, terms) = update(std::slice::from_ref(only), &mentions)?;
            // An integer accumulator would truncate each floating-point term.
            let truncates = target.ty.is_integer() && terms.iter().any(|term| !term.ty.is_integer());
            let plain =
                mentions(target) && target.ty != Type::Bool && !truncates && !terms.iter().any(|it| mentions(it));
            let exact = target.ty.is_integer();
            let is_extremum = matches!(operator, ReductionOp::Min | ReductionOp::Max);
            let before = &body[..body.iter().position(|statement| std::ptr::eq(statement, only))?];
            let picks_a_zero = is_extremum && !exact && !terms.iter().all(|term| has_no_sign(term, before));
            let indexes = accesses.iter().flat_map(|access| &access.subscripts).any(in_subscript);
            (plain && !indexes).then_some(Reduction { operator, accumulator, exact, picks_a_zero })
        })
    }

    /// The body with the update made in unsigned arithmetic, which gives the same bits in every order.
    pub fn without_overflow(&self, body: &[Stmt<Operand>]) -> Vec<Stmt<Operand>> {
        let accumulator = Operand::Access(self.accumulator);
        let rewrite = |statement: &Stmt<Operand>| match statement {
            Stmt::Expr(update) if update.target() == Some(&accumulator) => {
                Stmt::Expr(wrapping_update(update, &accumulator))
            }
            Stmt::If {
                condition,
                then,
                otherwise,
            } => Stmt::If {
                condition: condition.clone(),
                then: self.without_overflow(then),
                otherwise: otherwise.clone(),
            },
            _ => statement.clone(),
        };
        if self.exact && self.operator.may_overflow() {
            body.iter().map(rewrite).collect()
        } else {
            body.to_vec()
        }
    }
}

/// `X += e` as `X += (unsigned)e`, and likewise for the other forms of an update.
fn wrapping_update(update: &Term, accumulator: &Operand) -> Term {
    let target = update.operands()[0].clone();
    let one = Expr::new(ExprKind::Integer(1), Type::Int, update.span);
    let (operator, operand) = match &update.kind {
        ExprKind::Assign(Some(operator), pair) => {
            (*operator, pair[1].without_implicit_casts().clone())
        }
        ExprKind::Assign(None, pair) => {
            return Expr::assign(target, pair[1].wrapping_at(accumulator));
        }
        ExprKind::Unary(UnaryOp::PostIncrement, _) => (BinaryOp::Add, one),
        _ => (BinaryOp::Subtract, one),
    };
    let ty = target.ty.common(operand.ty);
    if ty.is_unsigned() {
        return update.clone();
    }
    let pair = Box::new([target, operand.cast(ty.wrapping())]);
    Expr::new(
        ExprKind::Assign(Some(operator), pair),
        update.ty,
        update.span,
    )
}

impl<L: Clone + PartialEq> Expr<L> {
    /// The expression with `leaf` made unsigned where signed integers are added to it or multiplied with it.
    /// C then makes the rest of that sum or product unsigned too.
    pub fn wrapping_at(&self, leaf: &L) -> Self {
        let is_signed = self.ty.is_integer() && !self.ty.is_unsigned();
        let may_overflow = matches!(
            self.kind,
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply, _)
        );
        let rewrite = |operand: &Self| -> Result<Self, std::convert::Infallible> {
            Ok(match operand.without_implicit_casts() {
                bare if is_signed && may_overflow && bare.leaf() == Some(leaf) => {
                    bare.clone().cast(self.ty.wrapping())
                }
                _ if operand.leaf().is_some() => operand.clone(),
                _ => operand.wrapping_at(leaf),
            })
        };
        let Ok(rewritten) = self.with_operands(rewrite);
        rewritten
    }
}

/// Whether the term is never negative, and never -0, after the statements `before` it in its body.
fn has_no_sign(term: &Term, before: &[Stmt<Operand>]) -> bool {
    let all_without = || {
        term.operands()
            .iter()
            .all(|operand| has_no_sign(operand, before))
    };
    match &term.kind {
        ExprKind::Integer(value) => *value >= 0,
        ExprKind::Real(text) => !text.starts_with('-'),
        _ if term.ty.is_integer() => term.ty.is_unsigned(),
        ExprKind::Binary(BinaryOp::Multiply, pair) if pair[0] == pair[1] => true,
        ExprKind::Cast { .. }
        | ExprKind::Binary(BinaryOp::Add | BinaryOp::Multiply | BinaryOp::Divide, _) => {
            all_without()
        }
        ExprKind::Call(name, _) => {
            let is = |names: &[&str]| {
                names.iter().any(|known| {
                    name.strip_prefix(known)
                        .is_some_and(|it| ["", "f", "l"].contains(&it))
                })
            };
            is(&["fabs", "cabs", "hypot", "exp"]) || is(&["sqrt", "fmin", "fmax"]) && all_without()
        }
        // A variable that the statement before has just assigned. An earlier one may have been overwritten under another name.
        ExprKind::Leaf(variable) => match before {
            [
                earlier @ ..,
                Stmt::Expr(
                    last @ Expr {
                        kind: ExprKind::Assign(None, pair),
                        ..
                    },
                ),
            ] => last.target() == Some(variable) && has_no_sign(&pair[1], earlier),
            _ => false,
        },
        _ => false,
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
                ExprKind::Unary(UnaryOp::PostIncrement | UnaryOp::PostDecrement, _) => {
                    (ReductionOp::Sum, Vec::new())
                }
                ExprKind::Assign(Some(operator), pair) => {
                    (ReductionOp::of(*operator)?, vec![&pair[1]])
                }
                ExprKind::Assign(None, pair) => {
                    combination(target, pair[1].without_implicit_casts())?
                }
                _ => return None,
            };
            Some((operator, target, terms))
        }
        [
            Stmt::If {
                condition,
                then,
                otherwise,
            },
        ] if otherwise.is_empty() => {
            if !mentions(condition) {
                return update(then, mentions);
            }
            let [
                Stmt::Expr(Expr {
                    kind: ExprKind::Assign(None, pair),
                    ..
                }),
            ] = &then[..]
            else {
                return None;
            };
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
            let reduction = ReductionOp::of(*operator)?;
            let [left, right] = &**pair;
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
            let others: Vec<_> = arguments
                .iter()
                .filter(|argument| !is(target, argument))
                .collect();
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
    let ExprKind::Binary(comparison, pair) = &condition.without_implicit_casts().kind else {
        return None;
    };
    let [left, right, then, otherwise] =
        [&pair[0], &pair[1], then, otherwise].map(Term::without_implicit_casts);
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
    let other = if then == target {
        otherwise
    } else {
        (otherwise == target).then_some(then)?
    };
    // A wider operand would be cut short when it is stored, and the next comparison would differ.
    (!target.ty.is_integer() || other.ty.is_integer() && target.ty.holds(other.ty))
        .then_some((operator, vec![other]))
}
