//! Loops that their author has unrolled and jammed, with a short loop over the unrolled *copies*.
//!
//! ```c
//! for (s = 0; s < n; s += 8) {                              for (s = 0; s < (n + 7) / 8 * 8; s++) {
//!   for (r = 0; r < 8; r++) sum[r] = 0;                       sum = 0;
//!   for (k = 0; k < m; k++)                                   for (k = 0; k < m; k++)
//!     for (r = 0; r < 8; r++) sum[r] += A[s + r][k] * x[k];     sum += A[s][k] * x[k];
//!   for (r = 0; r < 8; r++) y[s + r] = sum[r];                y[s] = sum;
//! }                                                         }
//! ```
//!
//! The first nest is affine, but it hides the product from the tiler. The second gives the same
//! result if its iterations are independent. [`undo`] rewrites the syntax and makes sure of that for
//! the scalars, and [`are_independent`] tests it for the arrays on the model.

use itertools::Itertools;
use tilewright_c::SourceLoop;
use tilewright_isl::Dim;
use tilewright_model::{BinaryOp, ExprKind, Reordering, Result, Scop, Span, conflict_dependences};

use crate::syntax::{
    Expr, For, Place, RegionSyntax, Step, Stmt, Variable, VariableId, add_variable, compare,
    converted, count_uses, first_change, integer, long, mentions, places, small_constant,
    with_parts,
};

/// The region without jammed loops, and the text of each that it had. `None` if it has none.
pub fn undo(region: &RegionSyntax) -> Option<(RegionSyntax, Vec<Span>)> {
    let mut plain = region.clone();
    let mut spans = Vec::new();
    undo_in(
        region,
        &mut plain.statements,
        &mut plain.variables,
        &mut spans,
    );
    if spans.is_empty() {
        return None;
    }
    Some((plain, spans))
}

fn undo_in(
    region: &RegionSyntax,
    block: &mut [Stmt],
    variables: &mut Vec<Variable>,
    spans: &mut Vec<Span>,
) {
    for statement in block {
        if let Stmt::For(header) = statement
            && let Some(plain) = plain_loop(region, header, variables)
        {
            spans.push(header.span);
            **header = plain;
            continue;
        }
        for inner in statement.blocks_mut() {
            undo_in(region, inner, variables, spans);
        }
    }
}

/// `bound`, if the loop runs while `counter < bound` and nothing needs the counter's last value.
fn upper_bound<'a>(region: &RegionSyntax, header: &'a For) -> Option<&'a Expr> {
    let ExprKind::Binary(BinaryOp::Less, pair) = &header.condition.kind else {
        return None;
    };
    let [tested, bound] = &**pair;
    let is_plain = *tested.without_implicit_casts() == header.counter
        && tested.ty == header.counter.ty
        && !tested.ty.is_unsigned()
        && tested.ty.is_integer()
        && header.counter.ty.bytes() >= 4
        && !mentions(bound, &header.counter)
        && first_change(&header.condition, &header.body).is_none()
        && !region.needed_after_loops().contains(&header.variable()?);
    is_plain.then_some(bound)
}

/// The loop with a step of 1 and without its loops over copies. `None` unless it is jammed.
fn plain_loop(region: &RegionSyntax, jammed: &For, variables: &mut Vec<Variable>) -> Option<For> {
    let copies = small_constant(&jammed.step).filter(|step| *step > 1)?;
    let bound = upper_bound(region, jammed)?;
    let mut rewriter = Rewriter {
        region,
        jammed,
        copies,
        variables: variables.clone(),
        scalars: Vec::new(),
        has_copies: false,
    };
    let body = rewriter.block(&jammed.body)?;
    if !rewriter.has_copies || !rewriter.are_scalars_private(&body) {
        return None;
    }
    *variables = rewriter.variables;

    // The last group of copies is whole, even if it passes the bound.
    let span = jammed.span;
    let first = converted(jammed.first.clone(), jammed.counter.ty);
    let length = long(BinaryOp::Subtract, bound.clone(), first.clone());
    let padded = long(BinaryOp::Add, length, integer(copies - 1, span));
    let groups = long(BinaryOp::Divide, padded, integer(copies, span));
    let count = long(BinaryOp::Multiply, groups, integer(copies, span));
    let end = long(BinaryOp::Add, first, count);
    Some(For {
        condition: compare(BinaryOp::Less, jammed.counter.clone(), end),
        step: integer(1, span),
        body,
        ..jammed.clone()
    })
}

struct Rewriter<'a> {
    region: &'a RegionSyntax,
    jammed: &'a For,
    copies: i128,
    variables: Vec<Variable>,
    /// Each array with an element for each copy, and the scalar that takes its place.
    scalars: Vec<(VariableId, Expr)>,
    has_copies: bool,
}

impl Rewriter<'_> {
    /// Statements that all copies share. Only loops and assignments to scalars may be among them.
    fn block(&mut self, statements: &[Stmt]) -> Option<Vec<Stmt>> {
        let mut block = Vec::new();
        for statement in statements {
            if let Stmt::For(header) = statement
                && self.runs_over_copies(header)
            {
                block.extend(self.one_copy(header)?);
                continue;
            }
            let mut own = statement.expressions().into_iter();
            if own.any(|expr| mentions(expr, &self.jammed.counter)) {
                return None;
            }
            match statement {
                Stmt::For(header) => {
                    let body = self.block(&header.body)?;
                    let header = (**header).clone();
                    block.push(For { body, ..header }.into());
                }
                Stmt::Expr(_) if statement.assigned_places().all(is_variable) => {
                    block.push(statement.clone());
                }
                _ => return None,
            }
        }
        Some(block)
    }

    fn runs_over_copies(&self, header: &For) -> bool {
        small_constant(&header.first) == Some(0)
            && small_constant(&header.step) == Some(1)
            && upper_bound(self.region, header).and_then(small_constant) == Some(self.copies)
    }

    /// The body of a loop over copies, with `s` for `s + r` and a scalar for `sum[r]`.
    fn one_copy(&mut self, header: &For) -> Option<Vec<Stmt>> {
        self.has_copies = true;
        // A scalar that these statements assign must not pass from one copy to the next.
        for place in header.body.iter().flat_map(Stmt::assigned_places) {
            if is_variable(place) && !self.is_private(place.root, &header.body) {
                return None;
            }
        }
        let (start, copy) = (&self.jammed.counter, &header.counter);
        for part in header.body.iter().flat_map(Stmt::subexpressions) {
            self.add_scalar_for(part, copy);
        }
        let mut body = header.body.clone();
        for statement in &mut body {
            let sums = statement.subexpressions().into_iter();
            let sums = sums.filter(|part| is_sum_of(part, start, copy)).count();
            let uses = |statement: &Stmt, counter: &Expr| {
                let parts = statement.subexpressions().into_iter();
                parts.filter(|part| *part == counter).count()
            };
            if uses(statement, start) != sums {
                return None;
            }
            statement.replace_expressions(&|expr| self.in_one_copy(expr, copy));
            if uses(statement, copy) > 0 {
                return None;
            }
        }
        Some(body)
    }

    /// If `part` is `sum[copy]` for an array that is dead after the region, `sum` gets a scalar.
    fn add_scalar_for(&mut self, part: &Expr, copy: &Expr) {
        let Some(array) = array_over(part, copy) else {
            return;
        };
        let declared = &self.variables[array.0];
        let is_new = self.scalars.iter().all(|(known, _)| *known != array);
        if is_new && !declared.is_read_later && !declared.escapes {
            let scalar = Variable::temporary(declared.name.clone());
            let scalar = add_variable(&mut self.variables, scalar, part.ty, part.span);
            self.scalars.push((array, scalar));
        }
    }

    fn in_one_copy(&self, expr: &Expr, copy: &Expr) -> Expr {
        let start = &self.jammed.counter;
        if is_sum_of(expr, start, copy) {
            return converted(start.clone(), expr.ty);
        }
        let mut scalars = self.scalars.iter();
        if let Some(array) = array_over(expr, copy)
            && let Some((_, scalar)) = scalars.find(|(known, _)| *known == array)
        {
            return scalar.clone();
        }
        with_parts(expr, |part| self.in_one_copy(part, copy))
    }

    /// Whether no scalar passes a value from one iteration of the new loop to another, or out.
    fn are_scalars_private(&self, body: &[Stmt]) -> bool {
        for (array, _) in &self.scalars {
            let is_confined = count_uses(*array, &self.jammed.body)
                == count_uses(*array, &self.region.statements);
            if !is_confined || count_uses(*array, body) > 0 {
                return false;
            }
        }
        let mut assigned = body.iter().flat_map(Stmt::assigned_places);
        let are_assigned_private = assigned.all(|place| match place.as_variable() {
            Some(variable) => self.is_private(variable, body),
            None => place.is_indexed(),
        });
        let mut new = self.scalars.iter().filter_map(|(_, scalar)| scalar.leaf());
        are_assigned_private && new.all(|place| self.is_private(place.root, body))
    }

    /// Whether each run of the block sets the variable before it reads it, and no value gets out.
    fn is_private(&self, variable: VariableId, block: &[Stmt]) -> bool {
        let declared = &self.variables[variable.0];
        if declared.is_read_later || declared.escapes {
            return false;
        }
        let is_only_counter = variable.0 < self.region.variables.len()
            && !self.region.needed_after_loops().contains(&variable);
        let is_confined =
            count_uses(variable, block) >= count_uses(variable, &self.region.statements);
        is_only_counter || (is_confined && is_set_first(variable, block))
    }
}

fn is_variable(place: &Place) -> bool {
    place.as_variable().is_some()
}

fn is_sum_of(expr: &Expr, start: &Expr, copy: &Expr) -> bool {
    let ExprKind::Binary(BinaryOp::Add, pair) = &expr.kind else {
        return false;
    };
    let terms = pair.each_ref().map(Expr::without_implicit_casts);
    expr.ty.is_integer() && (terms == [start, copy] || terms == [copy, start])
}

/// `array`, if the expression is `array[copy]` and that is no pointer.
fn array_over(expr: &Expr, copy: &Expr) -> Option<VariableId> {
    let place = expr.leaf()?;
    let [step @ Step::Index { index, .. }] = &place.steps[..] else {
        return None;
    };
    let is_over_copies = !step.follows_pointer() && index.without_implicit_casts() == copy;
    is_over_copies.then_some(place.root)
}

/// Whether the innermost block around all uses of the variable starts them with `variable = value`.
fn is_set_first(variable: VariableId, block: &[Stmt]) -> bool {
    let is_user = |statement: &&Stmt| count_uses(variable, std::slice::from_ref(statement)) > 0;
    let users = block.iter().filter(is_user).collect_vec();
    match users[..] {
        [Stmt::Expr(first), ..] => match &first.kind {
            ExprKind::Assign(None, pair) => {
                let [target, value] = &**pair;
                target.leaf().and_then(Place::as_variable) == Some(variable)
                    && places(value).all(|place| place.root != variable)
            }
            _ => false,
        },
        [Stmt::For(header)] => {
            count_uses(variable, &header.body) == count_uses(variable, block)
                && is_set_first(variable, &header.body)
        }
        _ => false,
    }
}

/// Whether the model has each loop that was jammed, and no two of its iterations touch one element
/// of an array, one of them writing.
pub fn are_independent(scop: &Scop, loops: &[SourceLoop], jammed: &[Span]) -> Result<bool> {
    let loops = loops.iter().filter(|known| jammed.contains(&known.span));
    let loops = loops.collect_vec();
    if loops.len() != jammed.len() {
        return Ok(false);
    }
    for source in loops {
        let names = source.statements.iter();
        let statements = names.filter_map(|name| scop.statement_named(name));
        let nest = scop.order.only(&statements.collect_vec())?;
        for dependence in conflict_dependences(scop, &nest, Reordering::Exact)? {
            if dependence
                .array
                .is_some_and(|array| scop[array].rank() == 0)
            {
                continue;
            }
            let mut within = dependence.relation.clone();
            for outer in 0..source.coordinate {
                within = within.equate(Dim::In, outer, Dim::Out, outer)?;
            }
            let tied = within.equate(Dim::In, source.coordinate, Dim::Out, source.coordinate)?;
            if !within.is_subset(&tied)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
