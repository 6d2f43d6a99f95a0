//! What a statement's body does to each of its accesses.

use std::collections::BTreeSet;

use crate::{Access, Expr, ExprKind, Operand, Stmt, Subscript, Write};

/// The accesses that have been written on every path so far.
type Written = BTreeSet<usize>;

/// Sets `exposed` and `write` of each access.
pub(crate) fn derive(body: &[Stmt<Operand>], accesses: &mut [Access]) {
    for access in accesses.iter_mut() {
        (access.exposed, access.write) = (false, Write::No);
    }
    let mut written = Written::new();
    block(body, accesses, &mut written);
    for position in written {
        (accesses[position].write, accesses[position].conditional) = (Write::Must, false);
    }
}

fn block(body: &[Stmt<Operand>], accesses: &mut [Access], written: &mut Written) {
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
                let mut other = written.clone();
                block(then, accesses, written);
                block(otherwise, accesses, &mut other);
                written.retain(|position| other.contains(position));
            }
            Stmt::For {
                start,
                condition,
                step,
                body,
            } => {
                evaluate(start, accesses, written);
                evaluate(condition, accesses, written);
                let mut inside = written.clone();
                block(body, accesses, &mut inside);
                evaluate(step, accesses, &mut inside);
            }
        }
    }
}

fn evaluate(expr: &Expr<Operand>, accesses: &mut [Access], written: &mut Written) {
    let operands = expr.operands();
    match &expr.kind {
        ExprKind::Leaf(Operand::Access(position)) => {
            locate(*position, accesses, written);
            accesses[*position].exposed |= !written.contains(position);
        }
        ExprKind::Assign(None, _) => {
            evaluate(&operands[1], accesses, written);
            if let Some(Operand::Access(position)) = expr.target() {
                locate(*position, accesses, written);
            }
        }
        ExprKind::Conditional(_) => optional(operands, accesses, written),
        ExprKind::Binary(operator, _) if operator.short_circuits() => {
            optional(operands, accesses, written)
        }
        _ => operands
            .iter()
            .for_each(|operand| evaluate(operand, accesses, written)),
    }
    if let Some(Operand::Access(position)) = expr.target() {
        accesses[*position].write = Write::May;
        if accesses[*position].is_affine() {
            written.insert(*position);
        }
    }
}

/// The first operand is always evaluated, and the others only sometimes.
fn optional(operands: &[Expr<Operand>], accesses: &mut [Access], written: &mut Written) {
    evaluate(&operands[0], accesses, written);
    for operand in &operands[1..] {
        evaluate(operand, accesses, &mut written.clone());
    }
}

fn locate(position: usize, accesses: &mut [Access], written: &mut Written) {
    for subscript in accesses[position].subscripts.clone() {
        if let Subscript::Dynamic(index) = subscript {
            evaluate(&index, accesses, written);
        }
    }
}
