//! Reductions: statements of the form `X = op(X, e)` with an associative and commutative `op`.
//!
//! The updates of such an *accumulator* `X` may run in any order. These forms are recognised, also
//! under an `if` that does not look at `X`:
//!
//! ```text
//! X += e          X++                  X = e + X           X = X + e - f
//! X = fmin(X, e)  X = X < e ? X : e    if (e < X) X = e
//! ```
//!
//! On integers every order gives the same bits, as long as the arithmetic wraps around. In floating
//! point the rounding differs, so the user has to allow it.

use std::convert::Infallible;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::access::{Access, Operand, Subscript, Term};
use crate::expr::{BinaryOp, Expr, ExprKind, Stmt, UnaryOp};
use crate::functions::is_variant_of;
use crate::types::Type;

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
    /// The position of the access that is `X`.
    pub accumulator: usize,
    /// Whether every order of the updates gives the same bits.
    pub exact: bool,
    /// Whether it picks among floating-point numbers that may be zeros of both signs. These compare
    /// equal, so the order decides which is left, and that is no matter of rounding.
    pub picks_a_zero: bool,
}

/// Which reductions a plan may run in another order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reordering {
    /// Reductions on integers, whose result stays the same.
    Exact,
    /// Reductions in floating point too.
    All,
}

impl ReductionOp {
    pub fn noun(self) -> &'static str {
        match self {
            ReductionOp::Sum => "sum",
            ReductionOp::Product => "product",
            ReductionOp::Min => "minimum",
            ReductionOp::Max => "maximum",
            ReductionOp::BitAnd => "bitwise and",
            ReductionOp::BitOr => "bitwise or",
            ReductionOp::BitXor => "exclusive or",
        }
    }

    /// Whether a partial result of integers may overflow, though none in the original order does.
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
        match operator {
            BinaryOp::Add | BinaryOp::Subtract => Some(ReductionOp::Sum),
            BinaryOp::Multiply => Some(ReductionOp::Product),
            BinaryOp::BitAnd => Some(ReductionOp::BitAnd),
            BinaryOp::BitOr => Some(ReductionOp::BitOr),
            BinaryOp::BitXor => Some(ReductionOp::BitXor),
            _ => None,
        }
    }
}

impl Reduction {
    pub fn is_reorderable(&self, reordering: Reordering) -> bool {
        self.exact || (reordering == Reordering::All && !self.picks_a_zero)
    }

    /// Finds an update, perhaps under a condition, of an element that has no other use in the body.
    pub(crate) fn recognise(body: &[Stmt<Operand>], accesses: &[Access]) -> Option<Reduction> {
        accesses
            .iter()
            .positions(|access| access.writes() && access.is_affine())
            // A scalar is what would tie all instances together.
            .sorted_by_key(|position| !accesses[*position].subscripts.is_empty())
            .find_map(|accumulator| Reduction::into_access(accumulator, body, accesses))
    }

    /// The reduction into the access at the position `accumulator`, if the body is one.
    fn into_access(
        accumulator: usize,
        body: &[Stmt<Operand>],
        accesses: &[Access],
    ) -> Option<Self> {
        let uses_accumulator = |statement: &Stmt<Operand>| uses(statement, accumulator);
        let only_use = body.iter().positions(uses_accumulator).exactly_one().ok()?;
        let Accumulation {
            operator,
            target,
            terms,
        } = Accumulation::of(&body[only_use], accumulator)?;

        if !mentions(target, accumulator) || target.ty == Type::Bool {
            return None;
        }
        if terms.iter().any(|term| mentions(term, accumulator)) {
            return None;
        }
        if is_used_as_subscript(accumulator, accesses) {
            return None;
        }
        let exact = target.ty.is_integer();
        // An integer accumulator would truncate each floating-point term.
        if exact && terms.iter().any(|term| !term.ty.is_integer()) {
            return None;
        }
        let is_extremum = matches!(operator, ReductionOp::Min | ReductionOp::Max);
        let picks_a_zero = is_extremum
            && !exact
            && !terms
                .iter()
                .all(|term| has_no_sign(term, &body[..only_use]));
        Some(Reduction {
            operator,
            accumulator,
            exact,
            picks_a_zero,
        })
    }

    /// The body with the update in unsigned arithmetic, which gives the same bits in every order.
    pub fn without_overflow(&self, body: &[Stmt<Operand>]) -> Vec<Stmt<Operand>> {
        if !self.exact || !self.operator.may_overflow() {
            return body.to_vec();
        }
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
                otherwise: self.without_overflow(otherwise),
            },
            _ => statement.clone(),
        };
        body.iter().map(rewrite).collect()
    }
}

fn mentions(term: &Term, access: usize) -> bool {
    term.leaves().any(|leaf| *leaf == Operand::Access(access))
}

fn uses(statement: &Stmt<Operand>, access: usize) -> bool {
    let expressions = statement.expressions();
    expressions.iter().any(|expr| mentions(expr, access))
}

fn is_used_as_subscript(access: usize, accesses: &[Access]) -> bool {
    let mut subscripts = accesses.iter().flat_map(|other| &other.subscripts);
    subscripts
        .any(|subscript| matches!(subscript, Subscript::Dynamic(index) if mentions(index, access)))
}

/// An assignment that reads as `target = operator(target, terms..)`.
struct Accumulation<'a> {
    operator: ReductionOp,
    target: &'a Term,
    terms: Vec<&'a Term>,
}

impl<'a> Accumulation<'a> {
    fn of(statement: &'a Stmt<Operand>, accumulator: usize) -> Option<Self> {
        match statement {
            Stmt::Expr(assignment) => Self::of_assignment(assignment),
            Stmt::If {
                condition,
                then,
                otherwise,
            } if !mentions(condition, accumulator) => {
                let branches = then.iter().chain(otherwise);
                let users = branches.filter(|inner| uses(inner, accumulator));
                let update = Self::of(users.exactly_one().ok()?, accumulator)?;
                // The sign of a floating-point term is judged by what stands before the `if`.
                let is_alone = then.len() + otherwise.len() == 1;
                (is_alone || update.target.ty.is_integer()).then_some(update)
            }
            Stmt::If {
                condition,
                then,
                otherwise,
            } if otherwise.is_empty() => {
                let [inner] = &then[..] else {
                    return None;
                };
                // `if (e < X) X = e` is `X = e < X ? e : X`.
                let [target, value] = inner.plain_assignment()?;
                Self::of_choice(target, condition, value, target)
            }
            _ => None,
        }
    }

    fn of_assignment(assignment: &'a Term) -> Option<Self> {
        let target = assignment.operands().first()?;
        match &assignment.kind {
            ExprKind::Unary(UnaryOp::PostIncrement | UnaryOp::PostDecrement, _) => {
                Some(Self::new(ReductionOp::Sum, target, Vec::new()))
            }
            ExprKind::Assign(Some(operator), pair) => Some(Self::new(
                ReductionOp::of(*operator)?,
                target,
                vec![&pair[1]],
            )),
            ExprKind::Assign(None, pair) => {
                Self::of_value(target, pair[1].without_implicit_casts())
            }
            _ => None,
        }
    }

    /// Matches `target = value`.
    fn of_value(target: &'a Term, value: &'a Term) -> Option<Self> {
        let is_target = |operand: &Term| operand.without_implicit_casts() == target;
        match &value.kind {
            ExprKind::Binary(binary, pair) => {
                let operator = ReductionOp::of(*binary)?;
                let [left, right] = &**pair;
                if is_target(left) {
                    return Some(Self::new(operator, target, vec![right]));
                }
                if is_target(right) && *binary != BinaryOp::Subtract {
                    return Some(Self::new(operator, target, vec![left]));
                }
                // `X + e + f` is `(X + e) + f`.
                let mut chain = Self::of_value(target, left.without_implicit_casts())?;
                chain.terms.push(right);
                (chain.operator == operator).then_some(chain)
            }
            ExprKind::Conditional(parts) => {
                Self::of_choice(target, &parts[0], &parts[1], &parts[2])
            }
            ExprKind::Call(name, arguments) if !target.ty.is_integer() => {
                let operator = match name.trim_end_matches(['f', 'l']) {
                    "fmin" => ReductionOp::Min,
                    "fmax" => ReductionOp::Max,
                    _ => return None,
                };
                let others = arguments.iter().filter(|argument| !is_target(argument));
                Some(Self::new(
                    operator,
                    target,
                    vec![others.exactly_one().ok()?],
                ))
            }
            _ => None,
        }
    }

    /// Matches `a < b ? a : b` and its variants, where one of `a` and `b` is the target.
    fn of_choice(
        target: &'a Term,
        condition: &'a Term,
        then: &'a Term,
        otherwise: &'a Term,
    ) -> Option<Self> {
        let [smaller, larger] = condition.without_implicit_casts().ordered_operands()?;
        let smaller = smaller.without_implicit_casts();
        let larger = larger.without_implicit_casts();
        let then = then.without_implicit_casts();
        let otherwise = otherwise.without_implicit_casts();

        let operator = if then == smaller && otherwise == larger {
            ReductionOp::Min
        } else if then == larger && otherwise == smaller {
            ReductionOp::Max
        } else {
            return None;
        };
        let term = if then == target {
            otherwise
        } else if otherwise == target {
            then
        } else {
            return None;
        };
        // A wider term would be cut short when it is stored, and the next comparison would differ.
        if target.ty.is_integer() && !(term.ty.is_integer() && target.ty.holds(term.ty)) {
            return None;
        }
        Some(Self::new(operator, target, vec![term]))
    }

    fn new(operator: ReductionOp, target: &'a Term, terms: Vec<&'a Term>) -> Self {
        Accumulation {
            operator,
            target,
            terms,
        }
    }
}

/// Whether the term is never negative, and never -0, after the statements `before` it in its body.
fn has_no_sign(term: &Term, before: &[Stmt<Operand>]) -> bool {
    let operands_have_none = || {
        term.operands()
            .iter()
            .all(|operand| has_no_sign(operand, before))
    };
    match &term.kind {
        ExprKind::Integer(value) => *value >= 0,
        ExprKind::Real(literal) => !literal.starts_with('-'),
        _ if term.ty.is_integer() => term.ty.is_unsigned(),
        ExprKind::Binary(BinaryOp::Multiply, pair) if pair[0] == pair[1] => true,
        ExprKind::Cast { .. }
        | ExprKind::Binary(BinaryOp::Add | BinaryOp::Multiply | BinaryOp::Divide, _) => {
            operands_have_none()
        }
        ExprKind::Call(name, _) if is_variant_of(name, &["fabs", "cabs", "hypot", "exp"]) => true,
        ExprKind::Call(name, _) if is_variant_of(name, &["sqrt", "fmin", "fmax"]) => {
            operands_have_none()
        }
        ExprKind::Leaf(variable) => {
            // Only the statement just before counts. What an earlier one assigned may have been
            // overwritten under another name.
            let Some((last, earlier)) = before.split_last() else {
                return false;
            };
            let Some([target, value]) = last.plain_assignment() else {
                return false;
            };
            target.leaf() == Some(variable) && has_no_sign(value, earlier)
        }
        _ => false,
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
    /// The expression with `leaf` made unsigned where signed integers are added to it or multiplied
    /// with it. The usual conversions then make the rest of that sum or product unsigned too.
    pub fn wrapping_at(&self, leaf: &L) -> Self {
        let is_signed = self.ty.is_integer() && !self.ty.is_unsigned();
        let may_overflow = matches!(
            self.kind,
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply, _)
        );
        let rewrite = |operand: &Self| {
            let bare = operand.without_implicit_casts();
            if is_signed && may_overflow && bare.leaf() == Some(leaf) {
                bare.clone().cast(self.ty.wrapping())
            } else if operand.leaf().is_some() {
                operand.clone()
            } else {
                operand.wrapping_at(leaf)
            }
        };
        let Ok(rewritten) = self.with_operands(|operand| Ok::<_, Infallible>(rewrite(operand)));
        rewritten
    }
}

#[cfg(test)]
mod tests {
    use super::BinaryOp::{Add, Less, Multiply, Subtract};
    use super::*;
    use crate::effects;
    use crate::source::Span;
    use crate::testing::{binary, compound, element, scalars};

    /// The accumulator `X` and a term `e`.
    fn operands(ty: Type) -> (Term, Term) {
        (element(0, ty), element(1, ty))
    }

    fn recognise(statement: Stmt<Operand>) -> Option<Reduction> {
        let body = [statement];
        let mut accesses = scalars(2);
        effects::derive(&body, &mut accesses);
        Reduction::recognise(&body, &accesses)
    }

    fn call(name: &str, arguments: &[&Term]) -> Term {
        let arguments = arguments.iter().copied().cloned().collect();
        Expr::new(
            ExprKind::Call(name.to_owned(), arguments),
            Type::Double,
            Span::default(),
        )
    }

    #[test]
    fn an_assignment_is_a_reduction_if_its_updates_commute() {
        let (x, e) = operands(Type::Int);
        let cases = [
            (binary(Add, &e, &x), Some(ReductionOp::Sum)),
            (
                binary(Subtract, &binary(Add, &x, &e), &e),
                Some(ReductionOp::Sum),
            ),
            (binary(Multiply, &x, &e), Some(ReductionOp::Product)),
            (binary(Subtract, &e, &x), None),
            (binary(Add, &binary(Multiply, &x, &e), &e), None),
            (binary(Add, &x, &x), None),
            (binary(Add, &x, &element(1, Type::Double)), None),
        ];
        for (value, expected) in cases {
            let found = recognise(Stmt::Expr(Expr::assign(x.clone(), value.clone())));
            assert_eq!(
                found.map(|reduction| reduction.operator),
                expected,
                "{value:?}"
            );
        }
    }

    #[test]
    fn a_guarded_assignment_is_a_minimum_unless_it_narrows() {
        let keep_least = |x: Term, e: Term| Stmt::If {
            condition: binary(Less, &e, &x),
            then: vec![Stmt::Expr(Expr::assign(x, e))],
            otherwise: Vec::new(),
        };
        let (x, e) = operands(Type::Int);
        let minimum = recognise(keep_least(x.clone(), e)).unwrap();
        assert_eq!(minimum.operator, ReductionOp::Min);
        assert!(minimum.is_reorderable(Reordering::Exact));
        assert_eq!(recognise(keep_least(x, element(1, Type::Long))), None);
    }

    #[test]
    fn a_floating_point_maximum_is_reordered_only_if_no_zero_has_a_sign() {
        let (x, e) = operands(Type::Double);
        let maximum = |term| {
            recognise(Stmt::Expr(Expr::assign(
                x.clone(),
                call("fmax", &[&x, term]),
            )))
        };
        assert!(!maximum(&e).unwrap().is_reorderable(Reordering::All));
        let magnitude = call("fabs", &[&e]);
        assert!(maximum(&magnitude).unwrap().is_reorderable(Reordering::All));
        assert!(
            !maximum(&magnitude)
                .unwrap()
                .is_reorderable(Reordering::Exact)
        );
    }

    #[test]
    fn a_reordered_integer_sum_wraps_around() {
        let (x, e) = operands(Type::Int);
        let update = Stmt::Expr(compound(Add, &x, &e));
        let wrapping = recognise(update.clone())
            .unwrap()
            .without_overflow(&[update]);
        assert_eq!(
            wrapping[0].expressions(),
            [&compound(Add, &x, &e.cast(Type::UnsignedInt))]
        );
    }
}
