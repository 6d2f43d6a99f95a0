//! The dependences that the cutter knows, as far as the budget goes.
//!
//! Every way to make a phase larger than the loops as they stand needs the dependences of its part.
//! They are found once for the whole region if that is cheap enough. Otherwise the region is split
//! along its loops and sequences, and smaller parts try again: a time loop around forty statements
//! stays as it is, and each of its nests is analysed by itself.

use tilewright_isl::{Budget, with_budget};
use tilewright_model::{Loop, Reordering, Result, Scop, Tree};
use tilewright_tiling::Constraints;

/// The part of the budget that one part's dependences may take. Trying large phases for it,
/// verifying them and printing them takes well over ten times as much again.
const BUDGET_SHARE: f64 = 1.0 / 16.0;
/// The isl operations that a part's dependences may take however small the budget is.
const MIN_OPERATIONS: u64 = 800_000;

#[derive(Clone)]
pub struct Dependences {
    of_region: Option<Constraints>,
    /// The isl operations for one part.
    budget: u64,
    /// Parts with more statements are not tried. Each failure halves it, so there are few.
    most_statements: usize,
    reordering: Reordering,
}

impl Dependences {
    pub fn of_region(scop: &Scop, reordering: Reordering) -> Result<Dependences> {
        let share = Budget::left().unwrap_or_default().times(BUDGET_SHARE);
        let mut dependences = Dependences {
            of_region: None,
            budget: share.operations.max(MIN_OPERATIONS),
            most_statements: usize::MAX,
            reordering,
        };
        dependences.of_region = dependences.of_part(scop, &[], &scop.order)?;
        Ok(dependences)
    }

    /// Whether the dependences of the whole region are known.
    pub fn are_known(&self) -> bool {
        self.of_region.is_some()
    }

    pub(super) fn known(&self) -> Option<&Constraints> {
        self.of_region.as_ref()
    }

    /// Goes on as if the dependences of the whole region had taken too long.
    pub fn forget(&mut self, scop: &Scop) {
        self.of_region = None;
        self.most_statements = scop.statements.len() / 2;
    }

    /// The part's dependences within one iteration of `outer`, or `None` if the part has to be
    /// split first.
    pub(super) fn of_part(
        &mut self,
        scop: &Scop,
        outer: &[Loop],
        part: &Tree,
    ) -> Result<Option<Constraints>> {
        let statements = part.statements().len();
        if statements > self.most_statements {
            return Ok(None);
        }
        let reordering = self.reordering;
        let find = || Constraints::of(scop, outer, part, reordering, &|_| false);
        // One statement cannot be split, so it has all of the budget.
        if statements <= 1 {
            return find().map(Some);
        }
        match with_budget(self.budget, find) {
            Err(error) if error.is_out_of_budget() => {
                self.most_statements = statements / 2;
                Ok(None)
            }
            found => found.map(Some),
        }
    }
}
