//! How often a loop runs, as an expression.
//!
//! `for (i = a; i <= b; i++)` has run `i - a` times before an iteration, and `b - a + 1` times at
//! its end, unless that is negative.

use tilewright_model::{BinaryOp, ExprKind, Type};

use crate::syntax::{
    Expr, For, Requirement, compare, converted, integer, long, replaced, small_constant,
};

/// How often a loop has run. All are of the type `long`.
pub struct Trips {
    /// Before the current iteration.
    pub done: Expr,
    /// At its end.
    pub all: Expr,
    /// The same, but negative for some loops that never run.
    pub unclamped: Expr,
    /// The counter in the first iteration.
    pub first: Expr,
    /// What must hold for a loop that tests with `!=` to end.
    pub requires: Option<Requirement>,
}

impl Trips {
    /// For a loop that counts by ones up or down to a bound, without wrapping around on the way.
    pub fn of(header: &For) -> Option<Trips> {
        let ExprKind::Binary(operator, pair) = &header.condition.kind else {
            return None;
        };
        let [tested, bound] = &**pair;
        let counter = &header.counter;
        let keeps_sign = counter.ty.is_unsigned() || !tested.ty.is_unsigned();
        if !tested.ty.is_integer() || !(4..=8).contains(&counter.ty.bytes()) || !keeps_sign {
            return None;
        }
        let (first, first_tested) = if *tested.without_implicit_casts() == *counter {
            let first = converted(header.first.clone(), counter.ty);
            (first.clone(), first)
        } else if header.may_end_outside_type && is_shifted(tested, counter) {
            let first = header.first.clone();
            (first.clone(), replaced(tested, counter, &first))
        } else {
            return None;
        };

        // Each pair is what lies behind and what lies ahead.
        let (done, span) = match (small_constant(&header.step)?, operator) {
            (1, BinaryOp::Less | BinaryOp::LessOrEqual | BinaryOp::NotEqual) => (
                [first.clone(), counter.clone()],
                [first_tested, bound.clone()],
            ),
            (-1, BinaryOp::Greater | BinaryOp::GreaterOrEqual | BinaryOp::NotEqual) => (
                [counter.clone(), first.clone()],
                [bound.clone(), first_tested],
            ),
            _ => return None,
        };
        let distance = |[low, high]: [Expr; 2]| long(BinaryOp::Subtract, high, low);
        let mut count = distance(span.clone());
        let mut runs = BinaryOp::Less;
        if matches!(operator, BinaryOp::LessOrEqual | BinaryOp::GreaterOrEqual) {
            count = long(BinaryOp::Add, count, integer(1, header.span));
            runs = BinaryOp::LessOrEqual;
        }
        let [low, high] = span.map(|end| converted(end, tested.ty));
        let zero = integer(0, header.span).cast(Type::Long);
        let requires = (*operator == BinaryOp::NotEqual).then(|| Requirement {
            condition: compare(BinaryOp::GreaterOrEqual, count.clone(), zero.clone()),
            claim: "every loop ends without wrapping around",
        });
        let choice = [
            Expr::binary(runs, low, high, Type::Int),
            count.clone(),
            zero,
        ];
        let all = ExprKind::Conditional(Box::new(choice));
        Some(Trips {
            done: distance(done),
            all: Expr::new(all, Type::Long, header.span),
            unclamped: count,
            first: converted(first, Type::Long),
            requires,
        })
    }
}

/// Whether `tested` is the counter before its step, as in the loop that `while (n-- > 0)` becomes.
fn is_shifted(tested: &Expr, counter: &Expr) -> bool {
    let [sum] = tested.without_implicit_casts().operands() else {
        return false;
    };
    let is_sum = matches!(
        sum.kind,
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, _)
    );
    is_sum
        && sum.operands()[0] == counter.clone().cast(Type::Long)
        && small_constant(&sum.operands()[1]).is_some()
}
