//! Short loops that gather a window into scalars, as in a 3 x 3 filter, written out.
//!
//! `s = 0; for (d = -1; d <= 1; d++) s += x[i + d]; y[i] = s;` then is one statement of a stencil,
//! and `s` needs no storage.

use tilewright_model::{BinaryOp, ExprKind, Type, UnaryOp};

use crate::syntax::{Expr, For, Place, Step, Stmt, VariableId, integer};

/// Enough for 5 x 5 and 3 x 3 x 3.
const MOST_ITERATIONS: usize = 27;

/// The values of the counters of the loops that are being written out.
type Counters = [(VariableId, i128)];

/// `is_needed` tells the variables whose values matter after a loop that they count.
pub fn unroll(
    statements: &[Stmt],
    is_in_loop: bool,
    is_needed: &dyn Fn(VariableId) -> bool,
) -> Vec<Stmt> {
    let mut block: Vec<Stmt> = Vec::new();
    for statement in statements {
        let is_window = is_in_loop && gathers(statement, &block);
        match (
            is_window
                .then(|| written_out(statement, &[], 1, is_needed))
                .flatten(),
            statement,
        ) {
            (Some(copies), _) => block.extend(copies),
            (None, Stmt::Expr(_)) => block.push(statement.clone()),
            (
                None,
                Stmt::If {
                    condition,
                    then,
                    otherwise,
                    span,
                },
            ) => {
                let [then, otherwise] =
                    [then, otherwise].map(|branch| unroll(branch, is_in_loop, is_needed));
                block.push(Stmt::If {
                    condition: condition.clone(),
                    then,
                    otherwise,
                    span: *span,
                });
            }
            (None, Stmt::For(header)) => {
                let body = unroll(&header.body, true, is_needed);
                block.push(Stmt::For(Box::new(For {
                    body,
                    ..(**header).clone()
                })));
            }
        }
    }
    block
}

/// Whether the statement is a loop that assigns only variables, which start afresh in it or just `before`.
fn gathers(statement: &Stmt, before: &[Stmt]) -> bool {
    let starts = |statement: &Stmt| -> Vec<VariableId> {
        let is_start = |expr: &&Expr| matches!(expr.kind, ExprKind::Assign(None, _));
        statement
            .subexpressions()
            .into_iter()
            .filter(is_start)
            .filter_map(|it| it.target()?.as_variable())
            .collect()
    };
    let Stmt::For(_) = statement else {
        return false;
    };
    let outside: Vec<_> = before
        .iter()
        .rev()
        .take_while(|it| !it.has_loop())
        .flat_map(starts)
        .collect();
    let inside = starts(statement);
    let assigned = statement
        .subexpressions()
        .into_iter()
        .filter_map(Expr::target)
        .map(Place::as_variable);
    assigned
        .collect::<Option<Vec<_>>>()
        .is_some_and(|assigned| {
            assigned.iter().any(|it| outside.contains(it))
                && assigned
                    .iter()
                    .all(|it| outside.contains(it) || inside.contains(it))
        })
}

/// The statement without loops, if it is one of `copies` and that leaves room for its iterations.
fn written_out(
    statement: &Stmt,
    counters: &Counters,
    copies: usize,
    is_needed: &dyn Fn(VariableId) -> bool,
) -> Option<Vec<Stmt>> {
    let all = |block: &[Stmt], counters: &Counters, copies| -> Option<Vec<Stmt>> {
        let parts = block
            .iter()
            .map(|inner| written_out(inner, counters, copies, is_needed));
        Some(parts.collect::<Option<Vec<_>>>()?.concat())
    };
    match statement {
        Stmt::Expr(expr) => Some(vec![Stmt::Expr(with_values(expr, counters)?)]),
        Stmt::If {
            condition,
            then,
            otherwise,
            span,
        } => {
            let condition = with_values(condition, counters)?;
            if let Some(outcome) = small_constant(&condition) {
                return all(
                    if outcome != 0 { then } else { otherwise },
                    counters,
                    copies,
                );
            }
            let then = all(then, counters, copies)?;
            let otherwise = all(otherwise, counters, copies)?;
            Some(vec![Stmt::If {
                condition,
                then,
                otherwise,
                span: *span,
            }])
        }
        Stmt::For(header) => {
            let counter = header.variable().filter(|counter| !is_needed(*counter))?;
            let constant =
                |expr, counters: &Counters| small_constant(&with_values(expr, counters)?);
            let mut value = constant(&header.first, counters)?;
            let step = small_constant(&header.step)?;
            let mut iterations = Vec::new();
            loop {
                let inner = [counters, &[(counter, value)]].concat();
                constant(&header.counter, &inner)?;
                if constant(&header.condition, &inner)? == 0 {
                    break;
                } else if copies * (iterations.len() + 1) > MOST_ITERATIONS {
                    return None;
                }
                iterations.push(inner);
                value += step;
            }
            let bodies = iterations
                .iter()
                .map(|inner| all(&header.body, inner, copies * iterations.len()));
            Some(bodies.collect::<Option<Vec<_>>>()?.concat())
        }
    }
}

fn with_values(expr: &Expr, counters: &Counters) -> Option<Expr> {
    let Some(place) = expr.leaf() else {
        return expr
            .with_operands(|operand| with_values(operand, counters).ok_or(()))
            .ok();
    };
    if let Some((_, value)) = counters
        .iter()
        .find(|(counter, _)| place.as_variable() == Some(*counter))
    {
        let mut literal = integer(value.abs(), expr.span);
        if *value < 0 {
            literal = Expr::new(
                ExprKind::Unary(UnaryOp::Negate, Box::new(literal)),
                Type::Int,
                expr.span,
            );
        }
        return Some(if expr.ty == Type::Int {
            literal
        } else {
            literal.cast(expr.ty)
        });
    }
    let mut place = place.clone();
    for step in &mut place.steps {
        if let Step::Index { index, .. } = step {
            *index = with_values(index, counters)?;
        }
    }
    Some(place.into_expr(expr.ty, expr.span))
}

/// The value of an integer expression of which every part is so small that no type changes it.
fn small_constant(expr: &Expr) -> Option<i128> {
    let operands = expr
        .operands()
        .iter()
        .map(small_constant)
        .collect::<Option<Vec<_>>>()?;
    let value = match (&expr.kind, &operands[..]) {
        (ExprKind::Integer(value), _) => *value,
        (ExprKind::Cast { .. }, [value]) => *value,
        (ExprKind::Unary(UnaryOp::Negate, _), [value]) => -value,
        (ExprKind::Unary(UnaryOp::Not, _), [value]) => (*value == 0).into(),
        (ExprKind::Binary(operator, _), &[left, right]) => match operator {
            BinaryOp::Add => left + right,
            BinaryOp::Subtract => left - right,
            BinaryOp::Multiply => left * right,
            BinaryOp::Divide => left.checked_div(right)?,
            BinaryOp::Less => (left < right).into(),
            BinaryOp::LessOrEqual => (left <= right).into(),
            BinaryOp::Greater => (left > right).into(),
            BinaryOp::GreaterOrEqual => (left >= right).into(),
            BinaryOp::Equal => (left == right).into(),
            BinaryOp::NotEqual => (left != right).into(),
            BinaryOp::And => (left != 0 && right != 0).into(),
            BinaryOp::Or => (left != 0 || right != 0).into(),
            _ => return None,
        },
        _ => return None,
    };
    let range = match expr.ty {
        Type::Bool => 0..2,
        ty if ty.is_unsigned() || ty == Type::Char => 0..128,
        _ => -128..128,
    };
    (expr.ty.is_integer() && range.contains(&value)).then_some(value)
}
