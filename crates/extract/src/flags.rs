//! Flags that a loop raises, as reductions.
//!
//! Stores to one variable have to keep their order, so they would tie all iterations together.
//! If each stores the same constant and nothing reads it, all that matters is whether one happened:
//!
//! ```c
//! for (i ..) if (x[i] < 0) clipped = 1;
//!
//! raised = 0;
//! for (i ..) if (x[i] < 0) raised |= 1;
//! if (raised) clipped = 1;
//! ```

use tilewright_model::{BinaryOp, ExprKind, Type};

use crate::syntax::{Expr, RegionSyntax, Stmt, Variable, add_variable, integer};

/// Rewrites each flag at the outermost loop that does nothing else with it.
pub fn rewrite(region: &mut RegionSyntax) {
    rewrite_block(&mut region.statements, &mut region.variables);
}

fn rewrite_block(block: &mut Vec<Stmt>, variables: &mut Vec<Variable>) {
    for mut statement in std::mem::take(block) {
        let mut stores_after = Vec::new();
        while let Some(raising) = first_flag(&statement) {
            let span = raising.span;
            let raised = Variable::temporary("raised".to_owned());
            let raised = add_variable(variables, raised, Type::Int, span);
            let operands = Box::new([raised.clone(), integer(1, span)]);
            let update = ExprKind::Assign(Some(BinaryOp::BitOr), operands);
            statement.replace(&raising, &Expr::new(update, Type::Int, span));
            block.push(Stmt::Expr(Expr::assign(raised.clone(), integer(0, span))));
            stores_after.push(Stmt::when(raised, vec![Stmt::Expr(raising)]));
        }
        // A time loop may clear a flag in each step, so that it is one only for the sweeps inside.
        for inner in statement.blocks_mut() {
            rewrite_block(inner, variables);
        }
        block.push(statement);
        block.extend(stores_after);
    }
}

/// An assignment `flag = constant` under an `if` in the loop, which is its only use of `flag`.
fn first_flag(statement: &Stmt) -> Option<Expr> {
    if !matches!(statement, Stmt::For(_)) {
        return None;
    }
    let parts = statement.subexpressions();
    let mut pending = vec![statement];
    while let Some(parent) = pending.pop() {
        pending.extend(parent.children());
        if !matches!(parent, Stmt::If { .. }) {
            continue;
        }
        for child in parent.children() {
            let Some((assignment, flag)) = as_raising(child) else {
                continue;
            };
            let uses = parts.iter().filter(|part| part.leaf() == flag.leaf());
            if uses.count() == 1 {
                return Some(assignment.clone());
            }
        }
    }
    None
}

/// The assignment and its target, if the statement stores a constant in an integer scalar.
fn as_raising(statement: &Stmt) -> Option<(&Expr, &Expr)> {
    let Stmt::Expr(assignment) = statement else {
        return None;
    };
    let ExprKind::Assign(None, pair) = &assignment.kind else {
        return None;
    };
    let [flag, value] = &**pair;
    let is_constant = matches!(value.without_implicit_casts().kind, ExprKind::Integer(_));
    let is_scalar = !flag.leaf()?.is_indexed();
    (is_constant && is_scalar && flag.ty.is_integer()).then_some((assignment, flag))
}
