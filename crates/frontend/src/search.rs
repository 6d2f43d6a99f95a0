//! The search for nests that have a model, in code that as a whole has none.
//!
//! The largest model is tried first. If a statement has none, it stays in the user's text as a
//! *host statement*, and the search goes on inside it and in the functions that it calls:
//!
//! ```text
//! for (t = 0; t < steps; t++) {     stays, since it prints
//!   sweep(n, u, v);                 a region, with `sweep` inlined
//!   refine(grid);                   stays, since it is recursive; its own nests are tried
//!   printf("%g\n", v[0]);           stays
//! }
//! ```
//!
//! A loop whose host statements run only now and then becomes a [`Stretch`].
//! So no statement costs more than itself. Each loop that stays is noted, with the reason.

use clang_sys::*;
use itertools::Itertools;
use tilewright_c::{Choice, LeftLoop};
use tilewright_model::{Error, Refusal, Scop, Span};

use crate::ast::{
    bodies, called_functions, declarations_used_by, is_do_while_zero, is_loop, names_variable,
    parts_of,
};
use crate::clang::Cursor;
use crate::loop_clauses::Clauses;
use crate::modelling::{Modelled, Modeller};
use crate::openmp::Constructs;
use crate::read::is_pure;
use crate::regions::Run;
use crate::stretch::{Stretch, possible_hosts};

/// A nest with fewer instances than this, whatever the sizes, is not worth a call.
const FEWEST_INSTANCES: f64 = 4096.0;

pub struct Search<'m, 'a> {
    modeller: &'m Modeller<'a>,
    /// The functions that have been searched, or that have markers and so are not.
    pub closed_functions: Vec<Cursor<'a>>,
    /// The statements that the caller has made regions of.
    pub settled: Vec<Cursor<'a>>,
    /// Whether those stay regions, even where a loop around them has a model.
    pub keeps_settled: bool,
    pub found: Vec<Modelled<'a>>,
    pub left_loops: Vec<LeftLoop>,
}

/// Where the search stands.
#[derive(Clone, Copy)]
pub struct Position<'c, 'a> {
    pub function: Cursor<'a>,
    pub constructs: &'c Constructs<'a, 'a>,
    pub choice: Choice,
    /// Whether neighbouring nests become one region.
    pub joins_nests: bool,
}

impl<'m, 'a> Search<'m, 'a> {
    pub fn new(modeller: &'m Modeller<'a>) -> Self {
        Search {
            modeller,
            closed_functions: Vec::new(),
            settled: Vec::new(),
            keeps_settled: false,
            found: Vec::new(),
            left_loops: Vec::new(),
        }
    }

    /// Searches the body of a function, unless that has been done.
    pub fn function(&mut self, function: Cursor<'a>, choice: Choice) {
        if self.closed_functions.contains(&function) || !function.is_in_main_file() {
            return;
        }
        self.closed_functions.push(function);
        let constructs = Constructs::of(function, self.modeller.texts);
        let position = Position {
            function,
            constructs: &constructs,
            choice,
            joins_nests: false,
        };
        if let Some(body) = function.children().pop() {
            self.statements(&bodies(body), body, position);
        }
    }

    /// Searches consecutive children of `parent`.
    pub fn statements(
        &mut self,
        statements: &[Cursor<'a>],
        parent: Cursor<'a>,
        position: Position<'_, 'a>,
    ) {
        if position.joins_nests && !self.keeps_settled && bodies(parent) == statements {
            self.join_through_scalars(statements, parent, position);
        }
        let mut neighbours = Vec::new();
        for &statement in statements {
            let outcome = self.attempt(statement, parent, position);
            if let Ok(modelled) = outcome {
                neighbours.push(modelled);
                continue;
            }
            self.take(std::mem::take(&mut neighbours), position);
            if let Err(Stays::Because(mut reason)) = outcome {
                if let Some(region) = self.in_stretches(statement, position) {
                    self.settled.extend(&region.run.statements);
                    self.found.push(region);
                    reason = None;
                }
                self.look_inside(statement, reason, position);
            }
        }
        self.take(neighbours, position);
    }

    /// Makes one region of nests with scalar work between them, as a solver's step has, so that they
    /// can be fused. `block` holds all statements of `parent`.
    fn join_through_scalars(
        &mut self,
        block: &[Cursor<'a>],
        parent: Cursor<'a>,
        position: Position<'_, 'a>,
    ) {
        let is_plain = |statement: &Cursor<'a>| {
            !self.settled.contains(statement)
                && self.has_own_text(*statement, parent)
                && self.can_read(*statement, position)
        };
        let are_plain = block.iter().map(is_plain).collect_vec();
        let mut end = 0;
        for same in are_plain.chunk_by(|first, second| first == second) {
            let run = &block[end..end + same.len()];
            end += same.len();
            let nests = run
                .iter()
                .filter(|statement| depth_of_loops(**statement) > 0);
            let mut declared = parts_of(run);
            declared.retain(|part| part.declares_variable());
            // Our braces would hide a declaration from what follows.
            let is_used_later = |variable: &Cursor<'a>| {
                block[end..]
                    .iter()
                    .any(|later| names_variable(*later, *variable))
            };
            if !same[0] || nests.count() < 2 || declared.iter().any(is_used_later) {
                continue;
            }
            if let Ok(region) = self.model(run, None, position) {
                self.settled.extend(run);
                self.found.push(region);
            }
        }
    }

    fn can_read(&self, statement: Cursor<'a>, position: Position<'_, 'a>) -> bool {
        let span = position.constructs.span_of(statement);
        self.modeller.can_read(&Run::new(
            position.function,
            &[statement],
            span,
            position.constructs,
        ))
    }

    /// The statement as a region of its own.
    fn attempt(
        &mut self,
        statement: Cursor<'a>,
        parent: Cursor<'a>,
        position: Position<'_, 'a>,
    ) -> Result<Modelled<'a>, Stays> {
        if self.settled.contains(&statement) || depth_of_loops(statement) == 0 {
            return Err(Stays::Unsearched);
        }
        if !self.has_own_text(statement, parent) {
            let hint = "write the loop outside the macro, or mark it";
            let reason = Refusal::new(parent.span(), "a macro or another file writes it", hint);
            self.leave_whole(statement, parent.span(), &reason, position);
            return Err(Stays::Unsearched);
        }
        let has_directive = position.constructs.directive_of(statement).is_some();
        // A call is taken only inside markers. Elsewhere its function's own nests serve all calls.
        let is_call = statement.is_expression() && position.joins_nests;
        if !is_loop(statement) && !is_call && !has_directive {
            return Err(Stays::Because(None));
        }
        match self.model(&[statement], None, position) {
            Ok(modelled) => Ok(modelled),
            Err(reason) if has_directive => {
                // The user's threads share this statement, and ours would only be in their way.
                self.leave_whole(statement, statement.span(), &reason, position);
                Err(Stays::Unsearched)
            }
            Err(reason) => Err(Stays::Because(Some(reason))),
        }
    }

    /// A region that runs the loop's iterations from one host statement to the next.
    fn in_stretches(&self, around: Cursor<'a>, position: Position<'_, 'a>) -> Option<Modelled<'a>> {
        if !is_loop(around) || position.constructs.obstacle(around).is_some() {
            return None;
        }
        let clauses = Clauses::of(around).ok()?;
        let counter = clauses.counter()?;
        let body = bodies(around).pop()?;
        let possible = possible_hosts(&clauses);
        let has_no_model = |statement: &Cursor<'a>| !self.can_read(*statement, position);
        let (needed, others): (Vec<_>, Vec<_>) = possible.into_iter().partition(has_no_model);
        // A test for convergence has a model, but keeps the loop from having one.
        let is_occasional =
            |statement: &Cursor<'a>| names_variable(statement.children()[0], counter);
        let mut all = needed.clone();
        all.extend(others.into_iter().filter(is_occasional));
        for hosts in [needed, all].into_iter().dedup() {
            let Some(stretch) = Stretch::new(around, &clauses, &hosts) else {
                continue;
            };
            let replaced = stretch.replaced.clone();
            let has_nest = replaced
                .iter()
                .any(|statement| depth_of_loops(*statement) > 0);
            let is_replaceable = |statement: &Cursor<'a>| {
                statement.is(CXCursor_NullStmt) || self.has_own_text(*statement, body)
            };
            if !hosts.is_empty()
                && has_nest
                && replaced.iter().all(is_replaceable)
                && let Ok(region) = self.model(&replaced, Some(stretch), position)
            {
                return Some(region);
            }
        }
        None
    }

    /// The statements as one region, if that has a model which is worth compiling.
    fn model(
        &self,
        statements: &[Cursor<'a>],
        stretch: Option<Stretch<'a>>,
        position: Position<'_, 'a>,
    ) -> Result<Modelled<'a>, Refusal> {
        let Position {
            function,
            constructs,
            ..
        } = position;
        let span = constructs.span_of_all(statements);
        let obstacle = statements
            .iter()
            .find_map(|statement| constructs.obstacle(*statement));
        if let Some(obstacle) = obstacle.or_else(|| constructs.obstacle_between(statements, span)) {
            return Err(obstacle);
        }
        let refusal = |message: &str, hint: &str| Err(Refusal::new(span, message, hint));
        if self.modeller.texts.main().balanced(span) != Some(span) {
            return refusal(
                "an `#if` lies partly inside it",
                "put the whole loop under the `#if`",
            );
        }
        let mut run = Run::new(function, statements, span, constructs);
        if let Some(stretch) = stretch {
            run = run.for_stretch(stretch, constructs);
        }
        if self.keeps_settled && run.parts().iter().any(|part| self.settled.contains(part)) {
            return Err(self.modeller.model(run, position.choice).refusal());
        }
        let modelled = self.modeller.model(run, position.choice);
        let Ok((scop, _)) = &modelled.model else {
            return Err(modelled.refusal());
        };
        if scop.order.depth() == 0 {
            let hint = "hold its bounds in variables before the loop";
            return refusal("its bounds come from data", hint);
        }
        if modelled.is_inexact() {
            let hint = "subscript it by sums of loop counters, in the same way in each nest";
            return refusal(
                "the subscripts of an array that it writes are not affine",
                hint,
            );
        }
        if is_short(scop).unwrap_or(false) {
            return refusal("it is too short to gain anything", "mark a loop around it");
        }
        Ok(modelled)
    }

    /// Makes regions of neighbouring statements that each have a model: one if it can be.
    fn take(&mut self, neighbours: Vec<Modelled<'a>>, position: Position<'_, 'a>) {
        let statements: Vec<_> = neighbours
            .iter()
            .map(|alone| alone.run.statements[0])
            .collect();
        if position.joins_nests
            && statements.len() > 1
            && let Ok(joined) = self.model(&statements, None, position)
        {
            self.found.push(joined);
        } else {
            self.found.extend(neighbours);
        }
    }

    /// Goes on inside a host statement. `reason` is why it is no region, if it was tried as one.
    fn look_inside(
        &mut self,
        statement: Cursor<'a>,
        reason: Option<Refusal>,
        position: Position<'_, 'a>,
    ) {
        let found_before = self.found.len();
        let mut inner = bodies(statement);
        if statement.is(CXCursor_SwitchStmt) {
            inner.extend(statement.children().pop());
        }
        if statement.is(CXCursor_CompoundStmt) {
            self.statements(&inner, statement, position);
        } else {
            // The two branches of an `if` do not follow each other.
            for &body in &inner {
                self.statements(&[body], statement, position);
            }
        }
        let mut own_parts = statement.children();
        own_parts.retain(|child| !inner.contains(child));
        if statement.is_expression() {
            own_parts = vec![statement];
        }
        for function in called_functions(&own_parts) {
            // Generated code may call such a function, and from many threads.
            if !is_pure(function) {
                self.function(function, position.choice);
            }
        }
        if let Some(reason) = reason
            && is_loop(statement)
        {
            let holds_settled = statement
                .descendants()
                .iter()
                .any(|part| self.settled.contains(part));
            self.left_loops.push(LeftLoop {
                span: statement.span(),
                depth: depth_of_loops(statement),
                holds_a_region: self.found.len() > found_before
                    || holds_settled
                    || self.calls_a_region(statement),
                choice: position.choice,
                reason,
            });
        }
    }

    /// Whether the statement calls, directly or not, a function that has a region.
    fn calls_a_region(&self, statement: Cursor<'a>) -> bool {
        let called = declarations_used_by(&[statement]);
        self.found
            .iter()
            .any(|region| called.contains(&region.run.function))
    }

    /// Notes all loops of a statement that is not searched. `place` stands for those of other files.
    fn leave_whole(
        &mut self,
        statement: Cursor<'a>,
        place: Span,
        reason: &Refusal,
        position: Position<'_, 'a>,
    ) {
        for part in parts_of(&[statement])
            .into_iter()
            .filter(|part| is_loop(*part))
        {
            self.left_loops.push(LeftLoop {
                span: if part.is_in_main_file() {
                    part.span()
                } else {
                    place
                },
                depth: depth_of_loops(part),
                holds_a_region: false,
                choice: position.choice,
                reason: reason.clone(),
            });
        }
    }

    /// Whether braces can go around the statement's text, and take in nothing else. That is not so
    /// if one use of a macro writes both a part of it and something beside it.
    fn has_own_text(&self, statement: Cursor<'a>, parent: Cursor<'a>) -> bool {
        if !statement.is_in_main_file() {
            return false;
        }
        let text = self.modeller.texts.main();
        let span = text.whole_statement(statement.span());
        let is_inside_braces = !parent.is(CXCursor_CompoundStmt) || span.end < parent.span().end;
        let overlaps = |sibling: &Cursor<'a>| {
            // A `;` after a macro that writes a block is a statement of its own, and does nothing.
            let matters = *sibling != statement && !sibling.is(CXCursor_NullStmt);
            matters
                && sibling.is_in_main_file()
                && (sibling.span().overlaps(span) || sibling.span().start == span.start)
        };
        span.start > parent.span().start
            && is_inside_braces
            && !parent.children().iter().any(overlaps)
    }
}

/// Why a statement is no region.
enum Stays {
    /// There is nothing to find in it.
    Unsearched,
    /// It is a host statement. The reason is there if it was tried as a region.
    Because(Option<Refusal>),
}

fn is_short(scop: &Scop) -> Result<bool, Error> {
    if !scop.parameters.is_empty() {
        return Ok(false);
    }
    let mut instances = 0.0;
    for statement in &scop.statements {
        instances += statement.domain.estimate_count()?;
    }
    Ok(instances < FEWEST_INSTANCES)
}

/// How many loops are nested in the statement at most, those of the functions it calls included.
pub fn depth_of_loops(statement: Cursor) -> usize {
    depth_within(statement, &mut Vec::new())
}

/// `known` has the depth of each function that has been met. One that is still open counts as 0.
fn depth_within<'a>(code: Cursor<'a>, known: &mut Vec<(Cursor<'a>, usize)>) -> usize {
    if !code.is_expression() {
        let inner = code
            .children()
            .into_iter()
            .map(|child| depth_within(child, known));
        return inner.max().unwrap_or(0)
            + usize::from(is_loop(code) && !is_block_in_disguise(code));
    }
    let mut deepest = 0;
    for function in called_functions(&[code]) {
        let position = known
            .iter()
            .position(|(met, _)| *met == function)
            .unwrap_or_else(|| {
                known.push((function, 0));
                let position = known.len() - 1;
                known[position].1 = depth_within(function, known);
                position
            });
        deepest = deepest.max(known[position].1);
    }
    deepest
}

fn is_block_in_disguise(statement: Cursor) -> bool {
    statement.is(CXCursor_DoStmt) && is_do_while_zero(statement)
}
