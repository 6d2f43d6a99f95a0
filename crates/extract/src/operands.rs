//! Operands of an update that are first given names.
//!
//! A product is recognised by its one assignment, so the names are replaced by their values:
//!
//! ```c
//! for (k ..) { float a = A[i][k], b = B[k][j]; sum += a * b; }
//! for (k ..) sum += A[i][k] * B[k][j];
//! ```

use tilewright_model::{BinaryOp, ExprKind};

use crate::syntax::{
    Expr, RegionSyntax, Stmt, converted, count_uses, first_assignment, mentions, replaced,
    subexpressions,
};

/// A product has a loop over its rows, one over its columns, and one over its steps.
const LOOPS_OF_A_PRODUCT: usize = 3;

/// Rewrites each body of that form which lies in as many loops as a product.
pub fn substitute(region: &mut RegionSyntax) {
    let mut statements = region.statements.clone();
    substitute_in(region, &mut statements, 0);
    region.statements = statements;
}

fn substitute_in(region: &RegionSyntax, block: &mut [Stmt], depth: usize) {
    for statement in block {
        let Stmt::For(header) = statement else {
            for inner in statement.blocks_mut() {
                substitute_in(region, inner, depth);
            }
            continue;
        };
        substitute_in(region, &mut header.body, depth + 1);
        if depth + 1 >= LOOPS_OF_A_PRODUCT
            && let Some(update) = as_one_update(region, &header.body)
        {
            header.body = vec![Stmt::Expr(update)];
        }
    }
}

/// `None` unless the body gives values to variables that only it uses, and ends with `X op= e`.
fn as_one_update(region: &RegionSyntax, body: &[Stmt]) -> Option<Expr> {
    let [namings @ .., Stmt::Expr(update)] = body else {
        return None;
    };
    let ExprKind::Assign(Some(_), pair) = &update.kind else {
        return None;
    };
    if pair.iter().any(|side| first_assignment(side).is_some()) {
        return None;
    }
    let mut update = update.clone();
    let mut names = Vec::new();
    for naming in namings.iter().rev() {
        let [name, value] = as_naming(region, naming, body)?;
        let parts = subexpressions(&update);
        let uses = parts.iter().filter(|part| **part == name).count();
        // A read that always happened must not come to stand under a condition.
        let has_condition = parts.into_iter().any(is_conditional);
        let is_updated = update.operands()[0] == *name;
        if has_condition || is_updated || (uses > 1 && !name.ty.is_integer()) {
            return None;
        }
        update = replaced(&update, name, &converted(value.clone(), name.ty));
        names.push(name);
    }
    // A name that is left would have its value from the iteration before.
    if names.into_iter().any(|name| mentions(&update, name)) {
        return None;
    }
    Some(update)
}

/// `[name, value]`, if the statement is `name = value` and only `body` uses that variable.
fn as_naming<'a>(
    region: &RegionSyntax,
    statement: &'a Stmt,
    body: &[Stmt],
) -> Option<&'a [Expr; 2]> {
    let Stmt::Expr(assignment) = statement else {
        return None;
    };
    let ExprKind::Assign(None, pair) = &assignment.kind else {
        return None;
    };
    let variable = assignment.target()?.as_variable()?;
    let declared = &region.variables[variable.0];
    let is_confined = count_uses(variable, body) == count_uses(variable, &region.statements)
        && !declared.is_read_later
        && !declared.escapes;
    (is_confined && first_assignment(&pair[1]).is_none()).then_some(pair)
}

fn is_conditional(expr: &Expr) -> bool {
    matches!(
        expr.kind,
        ExprKind::Conditional(_) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, _)
    )
}
