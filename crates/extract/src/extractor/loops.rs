//! The iterations of a `for` loop.
//!
//! The counter runs through a *progression* from its first value, and stops at the first point
//! that fails the test. Later points may pass again, and are no iterations:
//!
//! ```text
//! for (i = 0; i != 6; i += 2)
//!
//! progression   0  2  4  6  8  10 ..
//! failing                6
//! iterations    0  2  4
//! ```
//!
//! With `i != n`, the loop never ends if `n` is odd or negative. The model assumes that it is not.

use std::collections::BTreeMap;

use tilewright_c::SourceLoop;
use tilewright_isl::{Dim, PwAff, Set};
use tilewright_model::affine::{Converter, Extremum, outside_type};
use tilewright_model::{Error, Loop, Result, Tree, Type};

use super::Extractor;
use crate::strips::MergedLoop;
use crate::syntax::{Expr, For, Requirement, Stmt};

/// The values that a loop's counter takes, each with those of the outer counters.
struct Iterations {
    /// Those for which the body runs.
    domain: Set,
    /// Those at which the loop ends.
    exits: Set,
    /// Those that pass the test in a run of the loop that never ends. They are not in `domain`.
    endless: Option<Set>,
}

fn not_affine(expr: &Expr) -> Error {
    let hint = "a bound may add counters and sizes, scale or divide them by constants, and take \
        minima and maxima; or it may be read from an array";
    Error::unsupported(expr.span, "this loop bound is not affine", hint)
}

impl Extractor {
    /// Whether the loop's bounds come from arrays or from variables that the region computes.
    /// Such a loop stays inside one statement.
    pub(super) fn has_data_bounds(&self, header: &For) -> bool {
        [&header.first, &header.condition].into_iter().any(|bound| {
            let resolved = self.with_known_values(bound);
            resolved.is_ok_and(|bound| bound.walk().any(|part| self.is_data(part, header)))
        })
    }

    /// Whether this part of a loop's bound names a place that is no counter and no parameter.
    fn is_data(&self, part: &Expr, header: &For) -> bool {
        let Some(place) = part.leaf() else {
            return false;
        };
        if *part == header.counter || self.counter_position(part).is_some() {
            return false;
        }
        // A parameter is read before the region. An element may be only if the original surely is.
        let may_be_skipped = !self.counters.is_empty() || self.predicate.is_some();
        !self.is_invariant(part) || (place.may_not_exist() && may_be_skipped)
    }

    /// What the loop adds to its counter.
    pub(super) fn step(&mut self, header: &For, domain: &Set) -> Result<i64> {
        if let Some(value) = self.value(&header.step, domain)?
            && let Some(step) = value.as_constant()?
            && step != 0
        {
            return Ok(step);
        }
        let hint = "count with a constant step, and compute the index from the counter";
        Err(Error::unsupported(
            header.step.span,
            "this loop's step is not a constant",
            hint,
        ))
    }

    /// Assumes what the loop requires, for each of its runs in `outer`.
    pub(super) fn require(&mut self, header: &For, outer: &Set) -> Result<()> {
        for Requirement { condition, claim } in &header.requires {
            let is_assumed = match self.condition(condition, outer)? {
                Some(holds) => self.assume_none(&[outer.subtract(&holds)?], outer, claim)?,
                None => false,
            };
            if !is_assumed {
                let message = format!("it cannot be tested before the loops whether {claim}");
                let hint = "hold the sizes in variables that the loops do not change";
                return Err(Error::unsupported(header.span, message, hint));
            }
        }
        Ok(())
    }

    /// The loop around its body, and after it the counter's final value if that may be read.
    pub(super) fn for_loop(&mut self, header: &For, outer: &Set) -> Result<Tree> {
        if let Some(nest) = self.in_rows(header)? {
            return self.for_loop(&nest, outer);
        }
        self.require(header, outer)?;
        let counter = header
            .variable()
            .ok_or_else(|| not_affine(&header.counter))?;
        let any_counter = outer.add_dims(Dim::Set, 1)?;
        let first_value = self
            .value(&header.first, &any_counter)?
            .ok_or_else(|| not_affine(&header.first))?;
        let first = self.with_known_values(&header.first)?;

        let whole = Stmt::For(Box::new(header.clone()));
        self.forget(&whole);
        let step = self.step(header, outer)?;
        let starts = self
            .starts(&first, step, &any_counter)?
            .unwrap_or(vec![first_value]);

        self.counters.push(counter);
        let Iterations { domain, exits, .. } =
            self.iterations(header, &any_counter, &starts, step)?;
        let body = if domain.is_empty()? {
            Tree::sequence([])
        } else {
            self.block(&header.body, &domain)?
        };
        self.counters.pop();
        self.forget(&whole);

        let mut children = Vec::new();
        if !body.is_empty() {
            self.note_loop(header, &body);
            children.push(self.loop_around(body, step)?);
        }
        if self.variables[counter.0].is_read_later || self.free_variables.contains(&counter) {
            children.push(self.leave_final_value(&header.counter, &exits)?);
        }
        Ok(Tree::sequence(children))
    }

    /// Records which statements the user's loop has, and the loop over strips that it stands for.
    fn note_loop(&mut self, header: &For, body: &Tree) {
        let coordinate = self.counters.len();
        let names = body.statements().into_iter();
        let statements: Vec<_> = names.map(|id| self.statements[id.0].name.clone()).collect();
        let strips_span = header.strips.map(|strips| strips.span);
        for span in [header.span].into_iter().chain(strips_span) {
            self.loops.push(SourceLoop {
                span,
                coordinate,
                statements: statements.clone(),
                has_users_threads: false,
            });
        }
        if let Some(strips) = header.strips {
            self.merged_loops.push(MergedLoop {
                strips,
                coordinate,
                statements,
            });
        }
    }

    /// Counting up by ones from `max(a, b)` is counting from both, which needs no case for each.
    fn starts(&mut self, first: &Expr, step: i64, domain: &Set) -> Result<Option<Vec<PwAff>>> {
        match step {
            1 => Converter::new(self).candidates(first, Extremum::Max, domain),
            -1 => Converter::new(self).candidates(first, Extremum::Min, domain),
            _ => Ok(None),
        }
    }

    /// The loop that follows the next counter, or its negation if it counts down.
    fn loop_around(&self, body: Tree, step: i64) -> Result<Tree> {
        let mut iteration = BTreeMap::new();
        for statement in body.statements() {
            let space = self.statements[statement.0].domain.space()?;
            let counter = PwAff::coordinate(&space, self.counters.len())?;
            iteration.insert(statement, counter.scale(step.signum())?);
        }
        Ok(Loop::sequential(iteration).around(body))
    }

    fn leave_final_value(&mut self, counter: &Expr, exits: &Set) -> Result<Tree> {
        let depth = self.counters.len();
        // `{ outer counters -> final value }`.
        let final_value = exits
            .identity()?
            .project_out(Dim::In, depth, 1)?
            .project_out(Dim::Out, 0, depth)?;
        self.exit(
            counter,
            final_value.functions()?.remove(0),
            &final_value.domain()?,
        )
    }

    /// The iterations of the innermost counter, which is the last coordinate of `any_counter`.
    fn iterations(
        &mut self,
        header: &For,
        any_counter: &Set,
        starts: &[PwAff],
        step: i64,
    ) -> Result<Iterations> {
        let depth = self.counters.len() - 1;
        let counter = PwAff::coordinate(&any_counter.space()?, depth)?;
        let progression = progression(any_counter, &counter, starts, step)?;

        let condition = self.with_known_values(&header.condition)?;
        let mut converter = Converter::new(self);
        let holds = converter
            .condition(&condition, &progression)?
            .ok_or_else(|| not_affine(&header.condition))?;
        let wrapped = converter.wrapped;
        if !condition
            .walk()
            .any(|part| self.counter_position(part) == Some(depth))
        {
            let message = "this loop's test does not depend on its counter";
            let hint = "compare the counter with a bound";
            return Err(Error::unsupported(header.condition.span, message, hint));
        }

        let time = counter.scale(step.signum())?;
        let mut iterations = until_first_failure(&progression, &holds, &time, depth)?;
        let misbehaving = misbehaving(header, &counter, &iterations, wrapped)?;
        if !self.assume_none(
            &misbehaving,
            any_counter,
            "every loop ends without wrapping around",
        )? {
            let message = "this loop ends only by wrapping around, or never";
            let hint =
                "compare the counter with its bound by `<`, `<=`, `>` or `>=`, in a signed type";
            return Err(Error::unsupported(header.condition.span, message, hint));
        }
        iterations.domain = iterations.domain.coalesce()?;
        Ok(iterations)
    }
}

/// `{ x in any_counter : for each start, counter(x) = start(x) + k * step with some k >= 0 }`.
fn progression(any_counter: &Set, counter: &PwAff, starts: &[PwAff], step: i64) -> Result<Set> {
    let mut progression = any_counter.clone();
    for start in starts {
        let progress = counter.sub(start)?.scale(step.signum())?;
        progression = progression.intersect(&progress.non_negative_set()?)?;
        if step.abs() > 1 {
            progression = progression.intersect(&progress.modulo(step.abs())?.zero_set()?)?;
        }
    }
    Ok(progression)
}

/// With `F` the points of `progression` that fail the test, the iterations are
/// `{ x in progression : no f in F comes at or before x }`, and the exit is the first point of `F`.
/// `time` grows as the counter, the coordinate at `depth`, advances.
fn until_first_failure(
    progression: &Set,
    holds: &Set,
    time: &PwAff,
    depth: usize,
) -> Result<Iterations> {
    let failing = progression.subtract(holds)?;
    let mut later_in_same_run = time.lt_map(time)?;
    for outer in 0..depth {
        later_in_same_run = later_in_same_run.equate(Dim::In, outer, Dim::Out, outer)?;
    }
    let past_a_failure = failing.apply(&later_in_same_run)?;

    let mut domain = progression.intersect(holds)?;
    let exits = failing.subtract(&past_a_failure)?.coalesce()?;
    if !domain.is_disjoint(&past_a_failure)? {
        domain = domain.subtract(&past_a_failure)?;
    }

    let in_run_that_ends = failing
        .project_out(Dim::Set, depth, 1)?
        .add_dims(Dim::Set, 1)?;
    let endless = domain.subtract(&in_run_that_ends)?;
    if endless.is_empty()? {
        return Ok(Iterations {
            domain,
            exits,
            endless: None,
        });
    }
    Ok(Iterations {
        domain: domain.intersect(&in_run_that_ends)?,
        exits,
        endless: Some(endless),
    })
}

/// The points at which the loop would not do what the model says: where the test has `wrapped`
/// around, where the counter does, and where the loop never ends.
fn misbehaving(
    header: &For,
    counter: &PwAff,
    iterations: &Iterations,
    mut wrapped: Vec<Set>,
) -> Result<Vec<Set>> {
    // Overflow of an `int` or a wider signed type is undefined, so the original has none.
    let ty = header.counter.ty;
    if ty.is_unsigned() || ty < Type::Int {
        let mut outside = outside_type(counter, ty)?;
        if header.may_end_outside_type {
            outside = outside.intersect(&iterations.domain)?;
        }
        wrapped.push(outside);
    }
    let visited = iterations.domain.union(&iterations.exits)?;
    let mut found = Vec::new();
    for points in wrapped {
        found.push(points.intersect(&visited)?);
    }
    found.extend(iterations.endless.clone());
    Ok(found)
}
