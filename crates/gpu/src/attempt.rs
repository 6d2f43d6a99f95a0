//! Searches that the mapping can do without, such as the one for shared memory.

use tilewright_isl::with_budget;
use tilewright_model::{Error, Result};
use tilewright_tiling::Rationale;

/// The number of isl operations that one optional search may spend.
pub const BUDGET_OPERATIONS: u64 = 4_000_000;

/// The result of `search`, or `None` if isl gives up on it. The rationale then names the search
/// by `what`, as in "skewing was given up".
pub fn attempt<T>(
    what: &str,
    rationale: &mut Rationale,
    search: impl FnOnce() -> Result<T>,
) -> Result<Option<T>> {
    match with_budget(BUDGET_OPERATIONS, search) {
        Ok(found) => Ok(Some(found)),
        Err(Error::GaveUp(failure)) => {
            rationale.add_reason(format!("{what} was given up: {failure}"));
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
