//! Short loops that gather a window into scalars, as in a 3 x 3 filter, are unrolled.
//!
//! ```c
//! s = 0; for (d = -1; d <= 1; d++) s += x[i + d]; y[i] = s;
//! s = 0; s += x[i + -1]; s += x[i + 0]; s += x[i + 1]; y[i] = s;
//! ```
//!
//! The second line becomes one statement of a stencil, in which `s` needs no storage.

use std::convert::Infallible;

use tilewright_model::{BinaryOp, ExprKind, Span, Type, UnaryOp};

use crate::syntax::{
    Expr, For, Place, RegionSyntax, Step, Stmt, VariableId, free_variables, integer, unary,
};

/// Enough for 5 x 5 and 3 x 3 x 3.
const MOST_ITERATIONS: usize = 27;

/// The values of the counters of the loops that are being unrolled.
type CounterValues = [(VariableId, i128)];

/// The region's statements, with each window that lies inside a loop unrolled.
pub fn unroll(region: &RegionSyntax) -> Vec<Stmt> {
    let mut needed_after_loops = free_variables(&region.statements);
    for (position, variable) in region.variables.iter().enumerate() {
        if variable.is_read_later {
            needed_after_loops.push(VariableId(position));
        }
    }
    Unroller { needed_after_loops }.block(&region.statements, 0)
}

struct Unroller {
    /// The variables whose values may matter after a loop that they count. Such a loop stays.
    needed_after_loops: Vec<VariableId>,
}

impl Unroller {
    /// Looks for windows among statements that have `depth` loops around them.
    fn block(&self, statements: &[Stmt], depth: usize) -> Vec<Stmt> {
        let mut block = Vec::new();
        for statement in statements {
            match statement {
                Stmt::Expr(_) => block.push(statement.clone()),
                Stmt::If {
                    condition,
                    then,
                    otherwise,
                    span,
                } => block.push(Stmt::If {
                    condition: condition.clone(),
                    then: self.block(then, depth),
                    otherwise: self.block(otherwise, depth),
                    span: *span,
                }),
                Stmt::For(header) => {
                    let is_window = depth > 0 && gathers(statement, &block);
                    if is_window && let Some(unrolled) = self.unrolled_loop(header, &[], 1) {
                        block.extend(unrolled);
                    } else {
                        let body = self.block(&header.body, depth + 1);
                        block.push(Stmt::For(Box::new(For {
                            body,
                            ..(**header).clone()
                        })));
                    }
                }
            }
        }
        block
    }

    /// The statements without loops. `copies` says how often the loops around them repeat them.
    /// `None` if some loop is too long for that, or its bounds are no constants.
    fn unrolled(
        &self,
        statements: &[Stmt],
        counters: &CounterValues,
        copies: usize,
    ) -> Option<Vec<Stmt>> {
        let mut block = Vec::new();
        for statement in statements {
            match statement {
                Stmt::Expr(expr) => block.push(Stmt::Expr(with_values(expr, counters))),
                Stmt::For(header) => block.extend(self.unrolled_loop(header, counters, copies)?),
                Stmt::If {
                    condition,
                    then,
                    otherwise,
                    span,
                } => {
                    let condition = with_values(condition, counters);
                    match small_constant(&condition) {
                        Some(0) => block.extend(self.unrolled(otherwise, counters, copies)?),
                        Some(_) => block.extend(self.unrolled(then, counters, copies)?),
                        None => block.push(Stmt::If {
                            condition,
                            then: self.unrolled(then, counters, copies)?,
                            otherwise: self.unrolled(otherwise, counters, copies)?,
                            span: *span,
                        }),
                    }
                }
            }
        }
        Some(block)
    }

    fn unrolled_loop(
        &self,
        header: &For,
        outer: &CounterValues,
        copies: usize,
    ) -> Option<Vec<Stmt>> {
        let counter = header.variable()?;
        if self.needed_after_loops.contains(&counter) {
            return None;
        }
        let mut value = small_constant(&with_values(&header.first, outer))?;
        let step = small_constant(&header.step)?;
        let mut iterations = Vec::new();
        loop {
            let counters = [outer, &[(counter, value)]].concat();
            // The counter's own type has to hold the value too.
            small_constant(&with_values(&header.counter, &counters))?;
            if small_constant(&with_values(&header.condition, &counters))? == 0 {
                break;
            }
            iterations.push(counters);
            if copies * iterations.len() > MOST_ITERATIONS {
                return None;
            }
            value += step;
        }
        let mut block = Vec::new();
        for counters in &iterations {
            block.extend(self.unrolled(&header.body, counters, copies * iterations.len())?);
        }
        Some(block)
    }
}

/// Whether the loop assigns only variables that start afresh, at least one of them just `before`
/// it and the others inside it.
fn gathers(candidate: &Stmt, before: &[Stmt]) -> bool {
    let just_before = before
        .iter()
        .rev()
        .take_while(|statement| !statement.has_loop());
    let started_before: Vec<_> = just_before.flat_map(overwritten_variables).collect();
    let started_inside = overwritten_variables(candidate);
    let mut has_accumulator = false;
    for target in candidate
        .subexpressions()
        .into_iter()
        .filter_map(Expr::target)
    {
        match target.as_variable() {
            Some(variable) if started_before.contains(&variable) => has_accumulator = true,
            Some(variable) if started_inside.contains(&variable) => {}
            _ => return false,
        }
    }
    has_accumulator
}

/// The variables that the statement assigns by a plain `=`.
fn overwritten_variables(statement: &Stmt) -> Vec<VariableId> {
    statement
        .subexpressions()
        .into_iter()
        .filter(|expr| matches!(expr.kind, ExprKind::Assign(None, _)))
        .filter_map(Expr::target)
        .filter_map(Place::as_variable)
        .collect()
}

/// The expression with a literal in place of each of the counters.
fn with_values(expr: &Expr, counters: &CounterValues) -> Expr {
    let Some(place) = expr.leaf() else {
        let Ok(rewritten) =
            expr.with_operands(|operand| Ok::<_, Infallible>(with_values(operand, counters)));
        return rewritten;
    };
    for &(counter, value) in counters {
        if place.as_variable() == Some(counter) {
            return literal(value, expr.ty, expr.span);
        }
    }
    let mut place = place.clone();
    for step in &mut place.steps {
        if let Step::Index { index, .. } = step {
            *index = with_values(index, counters);
        }
    }
    place.into_expr(expr.ty, expr.span)
}

/// The value as C would write it, which has no negative literals.
fn literal(value: i128, ty: Type, span: Span) -> Expr {
    let mut literal = integer(value.abs(), span);
    if value < 0 {
        literal = unary(UnaryOp::Negate, literal, Type::Int, span);
    }
    if ty == Type::Int {
        literal
    } else {
        literal.cast(ty)
    }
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
