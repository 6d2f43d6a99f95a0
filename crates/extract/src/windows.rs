//! Short loops that gather a window into scalars, as in a 3 x 3 filter, are unrolled.
//!
//! ```c
//! s = 0; for (d = -1; d <= 1; d++) s += x[i + d]; y[i] = s;
//! s = 0; s += x[i + -1]; s += x[i + 0]; s += x[i + 1]; y[i] = s;
//! ```
//!
//! The second line becomes one statement of a stencil, in which `s` needs no storage.

use tilewright_model::ExprKind;

use crate::syntax::{
    Expr, For, Place, RegionSyntax, Stmt, VariableId, literal, mentions, small_constant, with_parts,
};
use crate::tables;

/// Enough for 5 x 5 and 3 x 3 x 3.
const MOST_ITERATIONS: usize = 27;

/// The values of the counters of the loops that are being unrolled.
type CounterValues = [(VariableId, i128)];

/// Unrolls each window that lies inside a loop, and each short loop through a constant table or a
/// local array. Then folds the tables, and makes scalars of the arrays.
pub fn unroll(region: &mut RegionSyntax) {
    let mut unroller = Unroller {
        needed_after_loops: region.needed_after_loops(),
        tables: tables::in_subscripts(region),
        local_arrays: tables::local_arrays(region),
    };
    loop {
        let mut statements = unroller.block(&region.statements, 0);
        let guards = tables::fold(&mut statements, &region.variables);
        // An array that stays an array gains nothing from unrolling.
        let arrays = &mut unroller.local_arrays;
        let tried = arrays.len();
        arrays.retain(|array| tables::has_constant_subscripts(*array, &statements));
        if arrays.len() == tried {
            region.statements = statements;
            region.guards.extend(guards);
            break;
        }
    }
    for array in unroller.local_arrays {
        tables::split_into_scalars(region, array);
    }
}

struct Unroller {
    /// The variables whose values may matter after a loop that they count. Such a loop stays.
    needed_after_loops: Vec<VariableId>,
    tables: Vec<VariableId>,
    local_arrays: Vec<VariableId>,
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
                    let is_worth_it = gathers(statement, &block) || self.runs_through_table(header);
                    let is_window = depth > 0 && is_worth_it;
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

    /// Whether the loop's counter subscripts one of the tables or local arrays.
    fn runs_through_table(&self, header: &For) -> bool {
        let parts = header.body.iter().flat_map(Stmt::subexpressions);
        parts.filter_map(Expr::leaf).any(|place| {
            (self.tables.contains(&place.root) || self.local_arrays.contains(&place.root))
                && place
                    .indices()
                    .any(|index| mentions(index, &header.counter))
        })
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
        let is_tested = !header.requires.is_empty() || header.strips.is_some();
        if self.needed_after_loops.contains(&counter) || is_tested {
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
    let variable = expr.leaf().and_then(Place::as_variable);
    match counters
        .iter()
        .find(|(counter, _)| Some(*counter) == variable)
    {
        Some((_, value)) => literal(*value, expr.ty, expr.span),
        None => with_parts(expr, |part| with_values(part, counters)),
    }
}
