//! The iterations of a `for` loop.

use tilewright_isl::{Dim, Map, PwAff, Set};
use tilewright_model::affine::{Converter, Extremum, outside_type};
use tilewright_model::{Error, Loop, Result, StatementId, Tree, Type};

use super::Extractor;
use crate::syntax::{Expr, For, Stmt, VariableId, subexpressions};

/// The variables that `statement` uses other than as the counter of a loop around the use.
pub fn read_freely(statement: &Stmt) -> Vec<VariableId> {
    let variables = |expr| {
        subexpressions(expr)
            .into_iter()
            .filter_map(|part| part.leaf()?.as_variable())
    };
    let (own, inner) = statement.parts();
    let mut read: Vec<_> = own
        .into_iter()
        .flat_map(variables)
        .chain(inner.into_iter().flat_map(read_freely))
        .collect();
    if let Stmt::For(header) = statement {
        read.retain(|variable| Some(*variable) != header.variable());
        read.extend(variables(&header.first));
    }
    read
}

fn not_affine(expr: &Expr) -> Error {
    let hint = "a bound may add counters and sizes, scale or divide them by constants, and take minima and maxima; \
        or it may be read from an array";
    Error::unsupported(expr.span, "this loop bound is not affine", hint)
}

impl Extractor {
    /// Whether the loop's bounds come from arrays or from variables that the region computes.
    /// Such a loop stays inside one statement.
    pub(super) fn has_data_bounds(&self, header: &For) -> bool {
        let is_data = |leaf: &Expr| {
            let is_element = leaf
                .leaf()
                .is_some_and(|place| place.indices().next().is_some());
            let is_fixed = self.is_invariant(leaf)
                && (!is_element || self.counters.is_empty() && self.guard.is_none());
            *leaf != header.counter && self.counter_position(leaf).is_none() && !is_fixed
        };
        let bounds = [&header.first, &header.condition].map(|bound| self.substitute(bound));
        bounds.iter().flatten().any(|bound| {
            bound
                .walk()
                .any(|part| part.leaf().is_some() && is_data(part))
        })
    }

    pub(super) fn step(&mut self, header: &For, domain: &Set) -> Result<i64> {
        let step = self
            .value(&header.step, domain)?
            .map(|step| step.as_constant())
            .transpose()?
            .flatten();
        step.filter(|step| *step != 0).ok_or_else(|| {
            let hint = "count with a constant step, and compute the index from the counter";
            Error::unsupported(header.step.span, "this loop's step is not a constant", hint)
        })
    }

    pub(super) fn for_loop(&mut self, header: &For, outer: &Set) -> Result<Tree> {
        let depth = self.counters.len();
        let counter = header
            .variable()
            .ok_or_else(|| not_affine(&header.counter))?;
        let around = outer.add_dims(Dim::Set, 1)?;
        let first = self
            .value(&header.first, &around)?
            .ok_or_else(|| not_affine(&header.first))?;
        let first_expr = self.substitute(&header.first)?;
        let whole = Stmt::For(Box::new(header.clone()));
        self.forget(&whole);
        let step = self.step(header, outer)?;
        // Counting by ones from `max(a, b)` is counting from both, which needs no case for each.
        let wanted = if step > 0 {
            Extremum::Max
        } else {
            Extremum::Min
        };
        let starts = match step.abs() {
            1 => Converter::new(self).candidates(&first_expr, wanted, &around)?,
            _ => None,
        };
        let starts = starts.unwrap_or(vec![first]);
        self.counters.push(counter);
        let (domain, exits) = self.iterations(header, &around, &starts, step)?;
        let body = if domain.is_empty()? {
            Tree::sequence([])
        } else {
            self.block(&header.body, &domain)?
        };
        self.counters.pop();
        self.forget(&whole);

        let iteration = |id: StatementId| {
            Ok((
                id,
                PwAff::coordinate(&self.statements[id.0].domain.space()?, depth)?
                    .scale(step.signum())?,
            ))
        };
        let iteration = body
            .statements()
            .into_iter()
            .map(iteration)
            .collect::<Result<_>>()?;
        let mut children =
            Vec::from_iter((!body.is_empty()).then(|| Loop::sequential(iteration).around(body)));
        if self.variables[counter.0].is_read_later || self.read_freely.contains(&counter) {
            let exit = exits
                .identity()?
                .project_out(Dim::In, depth, 1)?
                .project_out(Dim::Out, 0, depth)?;
            children.push(self.exit(
                &header.counter,
                exit.functions()?.remove(0),
                &exit.domain()?,
            )?);
        }
        Ok(Tree::sequence(children))
    }

    /// With `P` the progression from all `starts` and `F` those of its points that fail the test, the
    /// iterations are `{ i in P : no f in F comes at or before i }`. Also the first point of `F`.
    fn iterations(
        &mut self,
        header: &For,
        around: &Set,
        starts: &[PwAff],
        step: i64,
    ) -> Result<(Set, Set)> {
        let space = around.space()?;
        let depth = self.counters.len() - 1;
        let counter = PwAff::coordinate(&space, depth)?;
        let mut progression = around.clone();
        for start in starts {
            let progress = counter.sub(start)?.scale(step.signum())?;
            progression = progression.intersect(&progress.non_negative_set()?)?;
            if step.abs() > 1 {
                progression = progression.intersect(&progress.modulo(step.abs())?.zero_set()?)?;
            }
        }
        let condition = self.substitute(&header.condition)?;
        let mut converter = Converter::new(self);
        let holds = converter
            .condition(&condition, &progression)?
            .ok_or_else(|| not_affine(&header.condition))?;
        let mut wrapped = converter.wrapped;
        let failing = progression.subtract(&holds)?;

        let forward = counter.scale(step.signum())?;
        let same_run = (0..depth).try_fold(forward.lt_map(&forward)?, |map: Map, outer| {
            map.equate(Dim::In, outer, Dim::Out, outer)
        })?;
        let past = failing.apply(&same_run)?;
        let mut domain = progression.intersect(&holds)?;
        let exits = failing.subtract(&past)?.coalesce()?;
        if !domain.is_disjoint(&past)? {
            domain = domain.subtract(&past)?;
        }
        let ending = failing
            .project_out(Dim::Set, depth, 1)?
            .add_dims(Dim::Set, 1)?;
        let endless = domain.subtract(&ending)?;
        if !endless.is_empty()? {
            domain = domain.intersect(&ending)?;
        }

        if header.counter.ty.is_unsigned() || header.counter.ty < Type::Int {
            let outside = outside_type(&counter, header.counter.ty)?;
            wrapped.push(if header.may_end_outside_type {
                outside.intersect(&domain)?
            } else {
                outside
            });
        }
        let visited = domain.union(&exits)?;
        let mut wrong = wrapped
            .iter()
            .map(|set| Ok(set.intersect(&visited)?))
            .collect::<Result<Vec<_>>>()?;
        wrong.extend((!endless.is_empty()?).then_some(endless));
        if !self.assume_none(&wrong, around, "every loop ends without wrapping around")? {
            let hint =
                "compare the counter with its bound by `<`, `<=`, `>` or `>=`, in a signed type";
            return Err(Error::unsupported(
                header.condition.span,
                "this loop ends only by wrapping around, or never",
                hint,
            ));
        }
        Ok((domain.coalesce()?, exits))
    }
}
