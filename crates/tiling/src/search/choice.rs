//! The choice among the strategies for one group of statements.
//!
//! There are up to three rounds. First come the strategies that are worth trying. If none of them
//! tiles a deep nest, tiling by closure gets its turn. If the user's own strategy fails, affine
//! tiles stand in. The outcome with the fewest estimated cycles wins, and of equals the first.

use tilewright_model::{Error, Mode, Path, Result, Tree};

use super::Group;
use super::side_by_side::attempt_all;
use super::strategies::{Outcome, attempt, worth_trying};
use crate::options::Strategy;
use crate::rationale::{Candidate, statement_names};

/// A strategy that was attempted.
struct Trial {
    strategy: Strategy,
    /// `Ok(None)` if the strategy does not apply.
    result: Result<Option<Outcome>>,
}

impl Trial {
    fn of(strategy: Strategy, group: Group) -> Trial {
        let result = attempt(strategy, group);
        Trial { strategy, result }
    }

    fn outcome(&self) -> Option<&Outcome> {
        self.result.as_ref().ok()?.as_ref()
    }

    fn cost(&self) -> Option<f64> {
        self.outcome().map(|outcome| outcome.cost)
    }
}

/// The best order for the group, with the candidates that lost in its rationale.
pub fn choose(group: Group) -> Result<Outcome> {
    let strategies = worth_trying(group)?;
    let results = attempt_all(&strategies, group);
    let mut trials = Vec::new();
    for (strategy, result) in strategies.into_iter().zip(results) {
        trials.push(Trial { strategy, result });
    }
    if needs_closure(group, &trials) {
        trials.push(Trial::of(Strategy::Closure, group));
    }
    let wanted = trials[0].strategy;
    let wanted_error = trials[0].result.as_ref().err().cloned();
    let all_failed = trials.iter().all(|trial| trial.outcome().is_none());
    let falls_back = all_failed && wanted > Strategy::Affine;
    if falls_back {
        trials.push(Trial::of(Strategy::Affine, group));
    }

    let best = cheapest(&trials);
    let candidates = list_candidates(group, &trials, best);
    let Some(mut chosen) = trials.swap_remove(best).result? else {
        return Err(Error::no_method("no strategy applies"));
    };
    chosen.rationale.candidates.splice(0..0, candidates);
    if falls_back && group.part.depth() > 0 {
        match &wanted_error {
            Some(Error::Invalid(mistake)) => {
                let message = format!("{mistake}, so the tiles are affine");
                chosen.rationale.ignored_options.push(message);
            }
            Some(_) => chosen.rationale.budget_exceeded = true,
            None => {}
        }
        let why = match wanted_error {
            Some(error) => format!("was given up ({error})"),
            None => "does not apply".to_owned(),
        };
        let reason = format!("{} tiling {why}, so the tiles are affine", wanted.name());
        chosen
            .rationale
            .note_first(group.input.scop, group.part, &reason);
    }
    Ok(chosen)
}

/// Tiling by closure is slow to find. So it is tried only on a whole nest of three or more loops
/// for which several strategies were tried, and none gave tiles or threads.
fn needs_closure(group: Group, trials: &[Trial]) -> bool {
    if trials.len() < 2 || !group.place.outer.is_empty() {
        return false;
    }
    let scop = group.input.scop;
    let is_deep = group
        .part
        .statements()
        .iter()
        .any(|id| scop[*id].iterators.len() > 2);
    let mut outcomes = trials.iter().filter_map(Trial::outcome);
    is_deep && !outcomes.any(|outcome| has_tiles_or_threads(&outcome.tree))
}

fn has_tiles_or_threads(tree: &Tree) -> bool {
    let is_parallel = |path: &Path| path.loops().any(|around| around.mode == Mode::Parallel);
    tree.tiled_depth() > 1 || tree.paths().iter().all(is_parallel)
}

/// The position of the trial that costs least, or of the first if all failed.
fn cheapest(trials: &[Trial]) -> usize {
    let cost = |position: &usize| trials[*position].cost().unwrap_or(f64::INFINITY);
    let best = (0..trials.len()).min_by(|first, second| cost(first).total_cmp(&cost(second)));
    best.unwrap_or(0)
}

/// The trials whose strategy applied or gave up, if there was a choice at all.
fn list_candidates(group: Group, trials: &[Trial], best: usize) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    if trials.len() < 2 {
        return candidates;
    }
    for (position, trial) in trials.iter().enumerate() {
        if matches!(trial.result, Ok(None)) {
            continue;
        }
        candidates.push(Candidate {
            statements: statement_names(group.input.scop, group.part),
            strategy: trial.strategy,
            cost: trial.cost(),
            chosen: position == best,
        });
    }
    candidates
}
