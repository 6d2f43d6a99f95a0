//! Running counters, replaced by their closed forms.
//!
//! A subscript such as `at++` is not affine as it stands. But if each iteration adds the same
//! amount to `at`, then its value follows from the loop's own counter:
//!
//! ```c
//! for (j = 0; j < m; j++) y[at++] = x[j];
//! for (j = 0; j < m; j++) y[at + j] = x[j];    at += m > 0 ? m : 0;
//! ```
//!
//! The `+=` after the loop is again a step of that kind, so the loop around it may be next. This is
//! the substitution of induction variables. A pointer that walks is an array and such a counter.

use std::collections::BTreeSet;

use tilewright_model::{BinaryOp, ExprKind, Type, UnaryOp};

use crate::syntax::{
    Expr, For, Place, RegionSyntax, Stmt, Variable, VariableId, converted, first_assignment,
    first_change, integer, long, places, replaced,
};
use crate::trips::Trips;

/// Rewrites the loops of the region in which a variable in a subscript advances steadily.
/// Returns whether there are any.
pub fn substitute(region: &mut RegionSyntax) -> bool {
    let mut has_changed = false;
    for counter in running_counters(&region.statements) {
        if rewrite_block(&mut region.statements, &counter) {
            start_from_parameter(region, &counter);
            has_changed = true;
        }
    }
    has_changed
}

/// The variables that a statement steps, and that a subscript reads.
fn running_counters(statements: &[Stmt]) -> Vec<Expr> {
    let parts: Vec<&Expr> = statements.iter().flat_map(Stmt::subexpressions).collect();
    let indices = parts
        .iter()
        .filter_map(|part| part.leaf())
        .flat_map(Place::indices);
    let in_subscripts: BTreeSet<VariableId> = indices
        .flat_map(places)
        .filter_map(Place::as_variable)
        .collect();
    let mut counters = Vec::new();
    for part in parts {
        let is_step = part.target().is_some() && !matches!(part.kind, ExprKind::Assign(None, _));
        if is_step
            && let [counter, ..] = part.operands()
            && is_integer_variable(counter)
            && counter
                .leaf()
                .is_some_and(|place| in_subscripts.contains(&place.root))
            && !counters.contains(counter)
        {
            counters.push(counter.clone());
        }
    }
    counters
}

fn is_integer_variable(expr: &Expr) -> bool {
    let is_variable = expr.leaf().and_then(Place::as_variable).is_some();
    is_variable && expr.ty.is_integer() && (4..=8).contains(&expr.ty.bytes())
}

/// A counter that comes from outside is written by the region, and so is no parameter. A second
/// name for its first value is one.
fn start_from_parameter(region: &mut RegionSyntax, counter: &Expr) {
    let Some(id) = counter.leaf().and_then(Place::as_variable) else {
        return;
    };
    let variable = &region.variables[id.0];
    let mut parts = region.statements.iter().flat_map(Stmt::subexpressions);
    let is_set =
        parts.any(|part| matches!(&part.kind, ExprKind::Assign(None, pair) if pair[0] == *counter));
    if variable.is_inside || variable.escapes || is_set {
        return;
    }
    let name = variable.name.clone();
    // The region's next run reads the counter through that second name.
    region.variables[id.0].is_read_later |= region.may_run_again;
    let first = Place::variable(VariableId(region.variables.len()));
    region.variables.push(Variable::computed(name));
    let start = Expr::assign(counter.clone(), first.into_expr(counter.ty, counter.span));
    region.statements.insert(0, Stmt::Expr(start));
}

/// Inner loops come first. Returns whether any loop was rewritten.
fn rewrite_block(statements: &mut Vec<Stmt>, counter: &Expr) -> bool {
    let mut has_changed = false;
    for mut statement in std::mem::take(statements) {
        let mut after = None;
        match &mut statement {
            Stmt::Expr(_) => {}
            Stmt::If {
                then, otherwise, ..
            } => {
                has_changed |= rewrite_block(then, counter);
                has_changed |= rewrite_block(otherwise, counter);
            }
            Stmt::For(header) => {
                has_changed |= rewrite_block(&mut header.body, counter);
                after = rewrite_loop(header, counter);
            }
        }
        has_changed |= after.is_some();
        statements.push(statement);
        statements.extend(after);
    }
    has_changed
}

/// Takes the steps of `counter` out of the loop, and gives the statement that makes up for them.
fn rewrite_loop(header: &mut For, counter: &Expr) -> Option<Stmt> {
    let trips = Trips::of(header)?;
    let whole = [Stmt::For(Box::new(header.clone()))];
    let is_steady =
        |expr: &Expr| first_assignment(expr).is_none() && first_change(expr, &whole).is_none();
    if !is_steady(&trips.all) {
        return None;
    }
    let mut steps = Vec::new();
    for statement in &header.body {
        let step = step_in(statement, counter)?;
        if step.as_ref().is_some_and(|step| !is_steady(&step.amount)) {
            return None;
        }
        steps.push(step);
    }
    let amounts = steps.iter().flatten().map(|step| step.amount.clone());
    let each_iteration = amounts.reduce(|sum, amount| long(BinaryOp::Add, sum, amount))?;

    let earlier_iterations = long(BinaryOp::Multiply, trips.done, each_iteration.clone());
    let mut value = long(BinaryOp::Add, counter.clone(), earlier_iterations);
    let mut body = Vec::new();
    for (mut statement, step) in std::mem::take(&mut header.body).into_iter().zip(steps) {
        let now = converted(value.clone(), counter.ty);
        let Some(step) = step else {
            statement.replace_expressions(&|expr| replaced(expr, counter, &now));
            body.push(statement);
            continue;
        };
        value = long(BinaryOp::Add, value, step.amount);
        // `at++` gives the value before the step, and `at += 2` the one after it.
        let is_postfix = matches!(step.operation.kind, ExprKind::Unary(..));
        let given = if is_postfix {
            now
        } else {
            converted(value.clone(), counter.ty)
        };
        if !matches!(&statement, Stmt::Expr(alone) if *alone == step.operation) {
            statement.replace_expressions(&|expr| replaced(expr, &step.operation, &given));
            body.push(statement);
        }
    }
    header.body = body;
    let total = long(BinaryOp::Multiply, trips.all, each_iteration);
    let update = ExprKind::Assign(Some(BinaryOp::Add), Box::new([counter.clone(), total]));
    Some(Stmt::Expr(Expr::new(update, counter.ty, header.span)))
}

/// One change of a counter.
struct CounterStep {
    operation: Expr,
    amount: Expr,
}

/// The statement's step of the counter, or `Some(None)` if it leaves the counter alone. `None` if
/// it changes the counter in any other way.
fn step_in(statement: &Stmt, counter: &Expr) -> Option<Option<CounterStep>> {
    if !statement.targets().contains(&counter) {
        return Some(None);
    }
    let Stmt::Expr(whole) = statement else {
        return None;
    };
    let is_counter = |place: &&Place| Some(*place) == counter.leaf();
    if places(whole).filter(is_counter).count() != 1 {
        return None;
    }
    let operation = always_evaluated(whole)
        .into_iter()
        .find(|part| part.target() == counter.leaf())?;
    let one = integer(1, operation.span);
    let (operator, amount) = match &operation.kind {
        ExprKind::Unary(UnaryOp::PostIncrement, _) => (BinaryOp::Add, one),
        ExprKind::Unary(UnaryOp::PostDecrement, _) => (BinaryOp::Subtract, one),
        ExprKind::Assign(Some(operator), pair) if pair[1].ty.is_integer() => {
            (*operator, pair[1].clone())
        }
        _ => return None,
    };
    let amount = match operator {
        BinaryOp::Add => converted(amount, Type::Long),
        BinaryOp::Subtract => long(operator, integer(0, operation.span), amount),
        _ => return None,
    };
    let operation = operation.clone();
    Some(Some(CounterStep { operation, amount }))
}

/// The parts of the expression that no `&&`, `||` or `?:` can skip.
fn always_evaluated(expr: &Expr) -> Vec<&Expr> {
    let operands: Vec<&Expr> = match &expr.kind {
        ExprKind::Leaf(place) => place.indices().collect(),
        ExprKind::Conditional(parts) => vec![&parts[0]],
        ExprKind::Binary(operator, pair) if operator.short_circuits() => vec![&pair[0]],
        _ => expr.operands().iter().collect(),
    };
    let mut parts = vec![expr];
    parts.extend(operands.into_iter().flat_map(always_evaluated));
    parts
}
