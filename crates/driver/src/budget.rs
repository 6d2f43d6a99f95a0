//! How much work a command may do.
//!
//! A command has one budget of isl operations and of processor time, from which its stages draw.
//! Planning gets the same part of it in every command, so that `explain`, `report` and `compile`
//! speak of the same plan.
//!
//! For example, the default of 17 s buys 34 million operations, and planning may spend 25.5 million
//! of them. A file with three regions gets another second, unless the user gave `--time-limit`.

use std::time::Duration;

use tilewright_isl::Budget;
use tilewright_model::Scop;

/// The limit for a command on a small input, unless `--time-limit` gives another.
const DEFAULT_LIMIT: Duration = Duration::from_secs(17);
/// The operations that a second of the limit buys. isl is usually faster than this, so the count
/// ends a search before the clock does, and every run takes the same plan.
const OPERATIONS_PER_SECOND: f64 = 2e6;
/// The part of a command's budget that is for planning.
const PLANNING_SHARE: f64 = 0.75;
/// What the default grows by for each region after the first.
const PER_REGION: Duration = Duration::from_millis(500);
/// What the default grows by for each statement after the first `FEW_STATEMENTS`.
const PER_STATEMENT: Duration = Duration::from_millis(20);
const FEW_STATEMENTS: usize = 30;
/// What the default grows by when traffic is counted, which is done for each pair of ranks.
const PER_PAIR_OF_RANKS: Duration = Duration::from_micros(10);
/// What the default grows by for each region that `--verify` checks.
const PER_CHECK: Duration = Duration::from_secs(10);

/// The budget of a command, or of one call of the library.
#[derive(Debug, Clone, Copy)]
pub struct CommandBudget {
    /// The user's limit. Without one, the budget grows with the input.
    time_limit: Option<Duration>,
}

impl CommandBudget {
    pub fn new(time_limit: Option<Duration>) -> Self {
        CommandBudget { time_limit }
    }

    /// Runs a whole command under this budget.
    pub fn for_command<T>(self, work: impl FnOnce() -> T) -> T {
        self.base().limit(work)
    }

    /// Runs the planning of these regions under its part of the budget.
    pub fn for_planning<T>(self, regions: &[&Scop], work: impl FnOnce() -> T) -> T {
        let mut budget = self
            .base()
            .times(PLANNING_SHARE)
            .plus(self.allowance(regions));
        // Reading the file may have taken a good part of a short limit, and the stages after
        // planning need some of what is left.
        if self.time_limit.is_some()
            && let Some(left) = Budget::left()
        {
            budget.time = budget.time.min(left.time.mul_f64(PLANNING_SHARE));
        }
        budget.limit(work)
    }

    /// Lets the running command do more, since its program has turned out to be large.
    pub fn grow_for_regions(self, regions: &[&Scop]) {
        self.allowance(regions).grant();
    }

    /// Gives the running command the time to count the traffic among so many ranks.
    pub fn grow_for_ranks(self, ranks: usize) {
        if self.time_limit.is_some() {
            return;
        }
        let allowance = Budget {
            operations: 0,
            time: PER_PAIR_OF_RANKS * (ranks * ranks) as u32,
        };
        allowance.grant();
    }

    /// Gives the running command the means to choose the sizes at which regions are checked.
    pub fn grow_for_checking(self, regions: usize) {
        if self.time_limit.is_none() {
            bought_with(PER_CHECK * regions as u32).grant();
        }
    }

    fn base(self) -> Budget {
        bought_with(self.time_limit.unwrap_or(DEFAULT_LIMIT))
    }

    /// What a large program gets beyond the default. A limit that the user gave stays as it is.
    fn allowance(self, regions: &[&Scop]) -> Budget {
        if self.time_limit.is_some() {
            return Budget::default();
        }
        let statements: usize = regions.iter().map(|scop| scop.statements.len()).sum();
        let for_regions = PER_REGION * regions.len().saturating_sub(1) as u32;
        let for_statements = PER_STATEMENT * statements.saturating_sub(FEW_STATEMENTS) as u32;
        bought_with(for_regions + for_statements)
    }
}

fn bought_with(time: Duration) -> Budget {
    Budget {
        operations: (time.as_secs_f64() * OPERATIONS_PER_SECOND) as u64,
        time,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn planning_leaves_time_for_later_stages_after_a_slow_start() {
        let budget = CommandBudget::new(Some(Duration::from_secs(100)));
        let reading = Budget {
            operations: 0,
            time: Duration::from_secs(60),
        };
        let for_planning = budget.for_command(|| {
            reading.charge();
            budget.for_planning(&[], || Budget::left().unwrap())
        });
        assert!((149_000_000..=150_000_000).contains(&for_planning.operations));
        assert!((25..=30).contains(&for_planning.time.as_secs()));
    }
}
