//! The reasons for a schedule, which `tilewright explain` prints.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tilewright_model::{Scop, Tree};

use crate::options::Strategy;

/// Why the schedules are as they are.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rationale {
    pub reasons: Vec<String>,
    pub candidates: Vec<Candidate>,
    /// The strategies that were taken.
    pub strategies: Vec<Strategy>,
    /// Whether a part has a simpler schedule because isl gave up, which earns a warning.
    pub budget_exceeded: bool,
    /// What is wrong with each option that was not followed. Each earns a warning.
    pub ignored_options: Vec<String>,
}

/// A schedule that the cost model looked at.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub statements: String,
    pub strategy: Strategy,
    /// Estimated cycles, or `None` if isl gave up.
    pub cost: Option<f64>,
    pub chosen: bool,
}

impl Rationale {
    /// Appends all that `other` holds.
    pub fn absorb(&mut self, other: Rationale) {
        self.reasons.extend(other.reasons);
        self.candidates.extend(other.candidates);
        self.strategies.extend(other.strategies);
        self.budget_exceeded |= other.budget_exceeded;
        self.ignored_options.extend(other.ignored_options);
    }

    /// Adds a reason, unless it is there already.
    pub fn add_reason(&mut self, reason: String) {
        if !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    /// Adds a reason that concerns the statements of `part`.
    pub(crate) fn note(&mut self, scop: &Scop, part: &Tree, reason: &str) {
        self.add_reason(format!("{}: {reason}", statement_names(scop, part)));
    }

    /// Like [`Rationale::note`], for a reason that the reader should see before the others.
    pub(crate) fn note_first(&mut self, scop: &Scop, part: &Tree, reason: &str) {
        let names = statement_names(scop, part);
        self.reasons.insert(0, format!("{names}: {reason}"));
    }
}

/// `S0, S1, S2`, or `S0 to S7` for more than five.
pub fn statement_names(scop: &Scop, part: &Tree) -> String {
    let statements = part.statements().into_iter().sorted();
    let names = statements.map(|id| scop[id].name.as_str()).collect_vec();
    match names[..] {
        [first, .., last] if names.len() > 5 => format!("{first} to {last}"),
        _ => names.join(", "),
    }
}
