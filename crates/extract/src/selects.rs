//! Corrections of a subscript by `if`, as assignments whose value has cases.
//!
//! ```c
//! next = i + 1;  if (next == n) next = 0;
//! next = i + 1;  next = next == n ? 0 : next;
//! ```
//!
//! After the second line the value of `next` is known, so `A[next]` is affine.

use tilewright_model::ExprKind;

use crate::syntax::{
    Expr, Place, RegionSyntax, Stmt, VariableId, converted, first_assignment, places,
};

/// Rewrites each `if` that only sets one variable on which a subscript or a bound depends.
pub fn rewrite(region: &mut RegionSyntax) {
    let steering = steering_variables(&region.statements);
    rewrite_block(&mut region.statements, &steering);
}

/// The variables and arrays in subscripts and in the bounds of loops, and those that they are computed from.
pub fn steering_variables(statements: &[Stmt]) -> Vec<VariableId> {
    let variables_of = |expr| places(expr).map(|place| place.root);
    let mut steering = Vec::new();
    let mut assignments = Vec::new();
    let mut pending: Vec<&Stmt> = statements.iter().collect();
    while let Some(statement) = pending.pop() {
        pending.extend(statement.children());
        assignments.extend(statement.integer_assignment());
        for expr in statement.expressions() {
            if matches!(statement, Stmt::For(_)) {
                steering.extend(variables_of(expr));
            }
            let indices = places(expr).flat_map(Place::indices);
            steering.extend(indices.flat_map(variables_of));
        }
    }
    steering.sort();
    steering.dedup();
    loop {
        let known = steering.len();
        for [target, value] in assignments.iter().copied() {
            if variables_of(target).any(|variable| steering.contains(&variable)) {
                steering.extend(variables_of(value));
            }
        }
        steering.sort();
        steering.dedup();
        if steering.len() == known {
            return steering;
        }
    }
}

fn rewrite_block(statements: &mut [Stmt], steering: &[VariableId]) {
    // The variables that this block has given a value so far.
    let mut assigned = Vec::new();
    for statement in statements {
        let target = statement.targets().first().copied().cloned();
        if matches!(statement, Stmt::If { .. })
            && let Some(target) = target
            && let Some(variable) = target.leaf().and_then(Place::as_variable)
            && steering.contains(&variable)
            && let Some(value) = value_after(
                std::slice::from_ref(statement),
                &target,
                assigned.contains(&target),
            )
        {
            *statement = Stmt::Expr(Expr::assign(target, value));
        }
        if let Some([target, _]) = statement.integer_assignment() {
            assigned.push(target.clone());
        }
        for block in statement.blocks_mut() {
            rewrite_block(block, steering);
        }
    }
}

/// What the statements leave in `target`, if they do nothing else and read no element. They may
/// leave it alone only if it `has_value`.
fn value_after(statements: &[Stmt], target: &Expr, has_value: bool) -> Option<Expr> {
    let is_plain =
        |expr: &Expr| first_assignment(expr).is_none() && !places(expr).any(Place::is_indexed);
    match statements {
        [] => has_value.then(|| target.clone()),
        [
            Stmt::If {
                condition,
                then,
                otherwise,
                span,
            },
        ] if is_plain(condition) => {
            let then = value_after(then, target, has_value)?;
            let otherwise = value_after(otherwise, target, has_value)?;
            let choice = ExprKind::Conditional(Box::new([condition.clone(), then, otherwise]));
            Some(Expr::new(choice, target.ty, *span))
        }
        [Stmt::Expr(update)] if update.ty.is_integer() && update.target() == target.leaf() => {
            let ExprKind::Assign(operator, pair) = &update.kind else {
                return None;
            };
            let value = &pair[1];
            match operator {
                _ if !is_plain(value) => None,
                None => Some(converted(value.clone(), target.ty)),
                Some(operator) if has_value && value.ty == target.ty && value.ty.bytes() >= 4 => {
                    let (before, amount) = (target.clone(), value.clone());
                    Some(Expr::binary(*operator, before, amount, target.ty))
                }
                Some(_) => None,
            }
        }
        _ => None,
    }
}
