//! How much work a command may do.
//!
//! A command has one budget of isl operations and of processor time, from which its stages draw. Planning gets the
//! same part of it in every command, so that `explain`, `report` and `compile` speak of the same plan.

use std::time::Duration;

use tilewright_isl::Budget;
use tilewright_model::Scop;

/// The limit for a command on a small input, unless `--time-limit` gives another.
const DEFAULT_LIMIT: Duration = Duration::from_secs(17);
/// The operations that a second of the limit buys. isl is usually faster, so that the count ends a search before the clock does.
const OPERATIONS_PER_SECOND: f64 = 2e6;
/// The part of a command's budget that is for planning.
const PLANNING: f64 = 0.75;
/// What the default grows by for each region after the first, and for each statement after the first `FEW_STATEMENTS`.
const PER_REGION: Duration = Duration::from_millis(500);
const PER_STATEMENT: Duration = Duration::from_millis(20);
const FEW_STATEMENTS: usize = 30;
const PER_PAIR_OF_RANKS: Duration = Duration::from_micros(10);

fn of_time(time: Duration) -> Budget {
    Budget {
        operations: (time.as_secs_f64() * OPERATIONS_PER_SECOND) as u64,
        time,
    }
}

/// Runs a command, or one call of the library, under its budget.
pub fn for_command<T>(time_limit: Option<Duration>, work: impl FnOnce() -> T) -> T {
    of_time(time_limit.unwrap_or(DEFAULT_LIMIT)).limit(work)
}

/// What a large program gets beyond the default. A limit that the user gave stays as it is.
pub fn allowance(time_limit: Option<Duration>, regions: &[&Scop]) -> Budget {
    let statements: usize = regions.iter().map(|scop| scop.statements.len()).sum();
    let for_regions = PER_REGION * regions.len().saturating_sub(1) as u32;
    let for_statements = PER_STATEMENT * statements.saturating_sub(FEW_STATEMENTS) as u32;
    of_time(if time_limit.is_some() {
        Duration::ZERO
    } else {
        for_regions + for_statements
    })
}

/// What counting for so many ranks gets beyond the default. The counts are for each pair of them.
pub fn allowance_for_ranks(time_limit: Option<Duration>, ranks: usize) -> Budget {
    let pairs = if time_limit.is_some() {
        0
    } else {
        ranks * ranks
    };
    Budget {
        operations: 0,
        time: PER_PAIR_OF_RANKS * pairs as u32,
    }
}

/// Runs the planning of these regions under its part of the budget.
pub fn for_planning<T>(
    time_limit: Option<Duration>,
    regions: &[&Scop],
    work: impl FnOnce() -> T,
) -> T {
    of_time(time_limit.unwrap_or(DEFAULT_LIMIT))
        .times(PLANNING)
        .plus(allowance(time_limit, regions))
        .limit(work)
}
