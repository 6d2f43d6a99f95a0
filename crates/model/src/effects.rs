//! What a statement's body does to each of its accesses.
//!
//! The body is walked in the order of evaluation, with the set of accesses that have been written
//! on every path so far. A read of any other access is *exposed*: it sees a value from before the
//! instance. What is in the set at the end *must* be written, and other assignments *may* be. In
//!
//! ```text
//! t = a; if (t > 0) b = t;
//! ```
//!
//! only `a` is exposed, `t` must be written, and `b` may be.

use std::collections::BTreeSet;

use crate::access::{Access, Operand, Subscript, Term, Write};
use crate::expr::{ExprKind, Stmt};

/// The positions of the accesses that have been written on every path so far.
type Written = BTreeSet<usize>;

/// Sets `exposed` and `write` of each access.
pub(crate) fn derive(body: &[Stmt<Operand>], accesses: &mut [Access]) {
    for access in accesses.iter_mut() {
        access.exposed = false;
        access.write = Write::No;
    }
    let mut written = Written::new();
    run_block(body, accesses, &mut written);
    for position in written {
        accesses[position].write = Write::Must;
        accesses[position].conditional = false;
    }
}

fn run_block(body: &[Stmt<Operand>], accesses: &mut [Access], written: &mut Written) {
    for statement in body {
        match statement {
            // The accesses under `When` are restricted to the instances that make them.
            Stmt::Expr(expr) | Stmt::When(_, expr) => evaluate(expr, accesses, written),
            Stmt::If {
                condition,
                then,
                otherwise,
            } => {
                evaluate(condition, accesses, written);
                let mut written_otherwise = written.clone();
                run_block(then, accesses, written);
                run_block(otherwise, accesses, &mut written_otherwise);
                written.retain(|position| written_otherwise.contains(position));
            }
            Stmt::For {
                start,
                condition,
                step,
                body,
            } => {
                evaluate(start, accesses, written);
                evaluate(condition, accesses, written);
                // The loop may make no iteration, so what it writes does not count afterwards.
                let mut written_in_loop = written.clone();
                run_block(body, accesses, &mut written_in_loop);
                evaluate(step, accesses, &mut written_in_loop);
            }
        }
    }
}

fn evaluate(expr: &Term, accesses: &mut [Access], written: &mut Written) {
    let operands = expr.operands();
    match &expr.kind {
        ExprKind::Leaf(Operand::Access(position)) => {
            evaluate_subscripts(*position, accesses, written);
            if !written.contains(position) {
                accesses[*position].exposed = true;
            }
        }
        // A plain assignment does not read its target.
        ExprKind::Assign(None, _) => {
            evaluate(&operands[1], accesses, written);
            if let Some(Operand::Access(position)) = expr.target() {
                evaluate_subscripts(*position, accesses, written);
            }
        }
        ExprKind::Conditional(_) => evaluate_lazily(operands, accesses, written),
        ExprKind::Binary(operator, _) if operator.short_circuits() => {
            evaluate_lazily(operands, accesses, written)
        }
        _ => {
            for operand in operands {
                evaluate(operand, accesses, written);
            }
        }
    }
    if let Some(Operand::Access(position)) = expr.target() {
        accesses[*position].write = Write::May;
        // A subscript from data overwrites no element for sure.
        if accesses[*position].is_affine() {
            written.insert(*position);
        }
    }
}

/// The first operand is always evaluated, and the others only sometimes.
fn evaluate_lazily(operands: &[Term], accesses: &mut [Access], written: &mut Written) {
    evaluate(&operands[0], accesses, written);
    for operand in &operands[1..] {
        evaluate(operand, accesses, &mut written.clone());
    }
}

fn evaluate_subscripts(position: usize, accesses: &mut [Access], written: &mut Written) {
    for subscript in accesses[position].subscripts.clone() {
        if let Subscript::Dynamic(index) = subscript {
            evaluate(&index, accesses, written);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Write::{May, Must, No};
    use super::*;
    use crate::testing::{assign, element, scalars};
    use crate::types::Type;

    /// Whether each access is exposed, and how it is written.
    fn effects(body: &[Stmt<Operand>], mut accesses: Vec<Access>) -> Vec<(bool, Write)> {
        derive(body, &mut accesses);
        accesses
            .iter()
            .map(|access| (access.exposed, access.write))
            .collect()
    }

    fn if_first(then: Vec<Stmt<Operand>>, otherwise: Vec<Stmt<Operand>>) -> Stmt<Operand> {
        Stmt::If {
            condition: element(0, Type::Int),
            then,
            otherwise,
        }
    }

    #[test]
    fn a_read_after_a_write_is_not_exposed() {
        let body = [assign(1, &[0]), assign(2, &[1, 2])].concat();
        assert_eq!(
            effects(&body, scalars(3)),
            [(true, No), (false, Must), (true, Must)]
        );
    }

    #[test]
    fn only_a_write_in_both_branches_is_sure() {
        let then = [assign(1, &[]), assign(2, &[])].concat();
        let body = [if_first(then, assign(1, &[]))];
        assert_eq!(
            effects(&body, scalars(3)),
            [(true, No), (false, Must), (false, May)]
        );
    }

    #[test]
    fn a_subscript_from_data_is_read_and_makes_a_write_unsure() {
        let mut accesses = scalars(2);
        accesses[1].subscripts = vec![Subscript::Dynamic(element(0, Type::Int))];
        assert_eq!(
            effects(&assign(1, &[]), accesses),
            [(true, No), (false, May)]
        );
    }
}
