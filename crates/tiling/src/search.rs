//! Candidate schedules for each strongly connected group of statements, and the choice among them.
//!
//! Candidates are made side by side. isl's objects stay on their thread, so a task and its result travel as text.

use std::sync::LazyLock;

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tilewright_isl::{Budget, Job, fair_share, with_budget, with_share};
use tilewright_model::{ArrayId, Error, Mark, Result, Scop, StopReason, Tree};

use crate::constraints::Constraints;
use crate::{BUDGET, Candidate, Options, Place, Rationale, Strategy, Tiler, affine};

/// Beyond this many statements, copying the program to other threads costs more than they save.
const MOST_TO_COPY: usize = 40;
/// The most statements that are fused for the sake of the cache.
const MOST_TO_FUSE: usize = 8;

/// Expressions are deep trees, so these threads have deep stacks.
static THREADS: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let count = std::thread::available_parallelism().map_or(1, |count| count.get().min(4));
    rayon::ThreadPoolBuilder::new()
        .num_threads(count)
        .stack_size(256 << 20)
        .build()
        .ok()
});

#[derive(Serialize, Deserialize)]
struct Outcome {
    tree: Tree,
    cost: f64,
    rationale: Rationale,
}

fn to_text(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(|error| Error::no_method(error.to_string()))
}

fn from_text<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(|error| Error::no_method(error.to_string()))
}

impl Tiler<'_> {
    pub(crate) fn constraints(&self, place: &Place, part: &Tree) -> Result<Constraints> {
        let is_scalar = |array: ArrayId| self.scop[array].rank() == 0;
        with_budget(BUDGET, || {
            Constraints::of(
                self.scop,
                &place.outer,
                part,
                self.options.reordering,
                &is_scalar,
            )
        })
    }

    /// Distributes the part into its groups, orders each, and fuses neighbours where that pays.
    pub(crate) fn whole(&mut self, place: &Place, part: &Tree) -> Result<Tree> {
        let constraints = self.constraints(place, part)?;
        let mut done: Vec<Outcome> = Vec::new();
        for component in constraints.components(&part.statements()) {
            let next = self.choose(
                place,
                &part.only(&component)?,
                &constraints.among(&component),
            )?;
            match done
                .last_mut()
                .map(|last| (self.fuse(place, part, [last, &next], &constraints), last))
            {
                Some((Ok(Some(fused)), last)) => *last = fused,
                _ => done.push(next),
            }
        }
        let (trees, rationales): (Vec<_>, Vec<_>) =
            done.into_iter().map(|it| (it.tree, it.rationale)).unzip();
        rationales
            .into_iter()
            .for_each(|rationale| self.rationale.absorb(rationale));
        Ok(Tree::sequence(trees))
    }

    /// Whether the cost model has a say.
    fn is_free(&self) -> bool {
        self.options.strategy.is_none_or(|it| it == Strategy::Split)
            && self.options.tile_sizes.is_empty()
    }

    fn fuse(
        &self,
        place: &Place,
        part: &Tree,
        pair: [&Outcome; 2],
        constraints: &Constraints,
    ) -> Result<Option<Outcome>> {
        let statements = pair.map(|it| it.tree.statements()).concat();
        let is_plain = |it: &&Outcome| {
            it.tree.depth() > 0
                && !it
                    .tree
                    .marks()
                    .iter()
                    .any(|(mark, ..)| matches!(mark, Mark::Registers(_)))
        };
        let [first, second] = pair.map(|it| self.largest_arrays(&it.tree));
        if !self.is_free()
            || statements.len() > MOST_TO_FUSE
            || !pair.iter().all(is_plain)
            || first.is_disjoint(&second)
        {
            return Ok(None);
        }
        let fused = self.attempt(
            Strategy::Affine,
            place,
            &part.only(&statements)?,
            &constraints.among(&statements),
        )?;
        let apart = pair[0].cost + pair[1].cost;
        Ok(fused
            .filter(|fused| fused.cost < 0.95 * apart)
            .map(|mut fused| {
                let gain = 100.0 * (1.0 - fused.cost / apart);
                fused.rationale.reasons.insert(
                    0,
                    format!(
                        "{}: fused, since sharing their arrays saves about {gain:.0} %",
                        self.names(&fused.tree)
                    ),
                );
                fused
            }))
    }

    fn choose(&self, place: &Place, part: &Tree, constraints: &Constraints) -> Result<Outcome> {
        let mut strategies = vec![self.options.strategy.unwrap_or(Strategy::Affine)];
        if self.options.strategy.is_none() && self.is_free() && part.depth() > 1 {
            strategies.extend(self.has_steps(part)?.then_some(Strategy::Cells));
            let carries = matches!(part, Tree::Loop(outer, _) if constraints.independent(self.scop, outer)?.is_none());
            // Within one iteration of an outer loop, a pivot may be all that holds the inner loop back.
            let has_pivot = !place.outer.is_empty()
                && part.statements().len() == 1
                && !constraints.0.is_empty();
            strategies.extend((carries || has_pivot).then_some(Strategy::Split));
            strategies.extend(carries.then_some(Strategy::Diamond));
        }
        let mut outcomes = self.attempt_all(&strategies, place, part, constraints);
        let depth = part
            .statements()
            .into_iter()
            .map(|id| self.scop[id].iterators.len())
            .max()
            .unwrap_or(0);
        let is_tiled = |outcome: &Outcome| {
            outcome.tree.tiled_depth() > 1
                || outcome.tree.paths().iter().all(|path| {
                    path.loops()
                        .any(|it| it.mode == tilewright_model::Mode::Parallel)
                })
        };
        if strategies.len() > 1
            && place.outer.is_empty()
            && depth > 2
            && !outcomes.iter().flatten().flatten().any(is_tiled)
        {
            strategies.push(Strategy::Closure);
            outcomes.push(self.attempt(Strategy::Closure, place, part, constraints));
        }
        let mut forced_failure = None;
        if outcomes.iter().all(|it| !matches!(it, Ok(Some(_)))) && strategies[0] > Strategy::Affine
        {
            forced_failure = Some(outcomes[0].as_ref().err().cloned());
            strategies.push(Strategy::Affine);
            outcomes.push(self.attempt(Strategy::Affine, place, part, constraints));
        }
        let costs = outcomes
            .iter()
            .map(|it| {
                it.as_ref()
                    .map(|it| it.as_ref().map(|it| it.cost))
                    .map_err(drop)
            })
            .collect::<Vec<_>>();
        let cost = |position: &usize| costs[*position].ok().flatten().unwrap_or(f64::INFINITY);
        let best = (0..costs.len())
            .min_by(|a, b| cost(a).total_cmp(&cost(b)))
            .unwrap_or(0);
        let mut chosen = outcomes
            .swap_remove(best)?
            .ok_or_else(|| Error::no_method("no strategy applies"))?;
        let listed = strategies
            .iter()
            .zip(&costs)
            .enumerate()
            .filter(|(_, (_, cost))| costs.len() > 1 && **cost != Ok(None));
        let listed = listed.map(|(position, (strategy, cost))| Candidate {
            statements: self.names(part),
            strategy: *strategy,
            cost: cost.ok().flatten(),
            chosen: position == best,
        });
        chosen.rationale.candidates.splice(0..0, listed);
        if let Some(failure) = forced_failure.filter(|_| part.depth() > 0) {
            chosen.rationale.budget_exceeded |= failure.is_some();
            let why = failure.map_or("does not apply".to_owned(), |failure| {
                format!("was given up ({failure})")
            });
            chosen.rationale.reasons.insert(
                0,
                format!(
                    "{}: {} tiling {why}, so the tiles are affine",
                    self.names(part),
                    strategies[0].name()
                ),
            );
        }
        Ok(chosen)
    }

    fn attempt_all(
        &self,
        strategies: &[Strategy],
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Vec<Result<Option<Outcome>>> {
        let here = |strategy: &Strategy| self.attempt(*strategy, place, part, constraints);
        let share = fair_share(strategies.len());
        let is_worth_threads = strategies.len() > 1
            && self.scop.statements.len() <= MOST_TO_COPY
            && place.outer.is_empty();
        let (Some(threads), Some(Ok(task))) = (
            &*THREADS,
            is_worth_threads.then(|| to_text(&(self.scop, self.options, place, part))),
        ) else {
            return strategies
                .iter()
                .map(|strategy| with_share(share, || here(strategy)))
                .collect();
        };
        let work = |strategy: &Strategy| {
            let (scop, options, place, part): (Scop, Options, Place, Tree) =
                from_text(&task).ok()?;
            let tiler = Tiler::new(&scop, &options);
            let outcome = tiler
                .constraints(&place, &part)
                .and_then(|constraints| tiler.attempt(*strategy, &place, &part, &constraints));
            match outcome {
                Err(Error::GaveUp(failure)) => Some(Err(failure)),
                outcome => outcome.and_then(|outcome| to_text(&outcome)).ok().map(Ok),
            }
        };
        let job = Job::current();
        // They cannot see what the others spend, so each gets an even part.
        let each = Budget::left()
            .unwrap_or(Budget::of_operations(4 * BUDGET))
            .times(1.0 / strategies.len() as f64);
        let (results, spent): (Vec<_>, Vec<_>) = threads.install(|| {
            strategies
                .par_iter()
                .with_max_len(1)
                .map(|it| job.apart(each, || work(it)))
                .unzip()
        });
        spent.into_iter().for_each(Budget::charge);
        let receive =
            |(result, strategy): (Option<std::result::Result<Value, StopReason>>, &Strategy)| {
                match result {
                    Some(outcome) => from_text(&outcome?),
                    None => here(strategy),
                }
            };
        results.into_iter().zip(strategies).map(receive).collect()
    }

    /// `None` if the strategy does not apply.
    fn attempt(
        &self,
        strategy: Strategy,
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Outcome>> {
        let mut tiler = Tiler::new(self.scop, self.options);
        with_budget(
            if strategy == Strategy::Closure {
                2 * BUDGET
            } else {
                BUDGET
            },
            || {
                let tree = match strategy {
                    Strategy::InPlace => Some(tiler.bands(place, part, constraints)?),
                    Strategy::Affine => Some(tiler.bands(
                        place,
                        &affine::schedule(&place.outer, part, constraints)?,
                        constraints,
                    )?),
                    Strategy::Split => tiler.split(place, part, constraints)?,
                    Strategy::Diamond => tiler.diamonds(
                        place,
                        &affine::schedule(&place.outer, part, constraints)?,
                        constraints,
                    )?,
                    Strategy::Cells => tiler.cells(place, part)?,
                    Strategy::Closure => tiler.correct(place, part)?,
                };
                let Some(tree) = tree else { return Ok(None) };
                tiler.rationale.strategies.push(strategy);
                let is_compared = self.is_free() && self.options.strategy != Some(strategy);
                let cost = if is_compared {
                    tiler.cost(place, &tree)?
                } else {
                    0.0
                };
                // Concurrent start keeps the threads busier than other wavefronts.
                let cost = if strategy == Strategy::Diamond {
                    0.95 * cost
                } else {
                    cost
                };
                Ok(Some(Outcome {
                    tree,
                    cost,
                    rationale: tiler.rationale,
                }))
            },
        )
    }
}
