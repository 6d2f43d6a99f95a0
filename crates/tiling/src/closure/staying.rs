//! How many instances a correction leaves in their tile.
//!
//! The sets have floors by the tiles' sides, so a sample of their points easily falls in step with
//! the tiles and is far off. They are counted, and estimated only if that takes too long.

use tilewright_isl::{Set, with_budget};
use tilewright_model::Result;

/// A set whose loops take no more steps is counted by running them.
const MOST_STEPS: f64 = 2e7;
/// isl operations for the formula of one set.
const OPERATIONS: u64 = 1_000_000;

/// A number of instances, or a share of them.
#[derive(Debug, Clone, Copy)]
pub struct Count {
    pub value: f64,
    pub is_exact: bool,
}

impl Count {
    /// The points of all the sets, at a value of each parameter.
    pub fn of(sets: &[Set], sizes: &[(String, i64)]) -> Result<Count> {
        let mut sum = Count {
            value: 0.0,
            is_exact: true,
        };
        for set in sets {
            let set = set.at(sizes)?.coalesce()?;
            let exact = with_budget(OPERATIONS, || exact_count(&set));
            sum.is_exact &= exact.is_some();
            sum.value += match exact {
                Some(count) => count,
                None => set.estimate_count()?,
            };
        }
        Ok(sum)
    }

    /// A part of nothing is all of it.
    pub fn share_of(self, whole: Count) -> Count {
        Count {
            value: if whole.value > 0.0 {
                self.value / whole.value
            } else {
                1.0
            },
            is_exact: self.is_exact && whole.is_exact,
        }
    }

    /// A share as `96.1`, or as `about 96`.
    pub fn percent(self) -> String {
        let percent = 100.0 * self.value.clamp(0.0, 1.0);
        if self.is_exact {
            format!("{percent:.1}")
        } else {
            format!("about {percent:.0}")
        }
    }
}

fn exact_count(set: &Set) -> Option<f64> {
    if let Ok(count) = set.count_within(MOST_STEPS) {
        return Some(count as f64);
    }
    let formula = tilewright_count::count(set).ok()?;
    Some(formula.value_at(&[]).ok()?.to_f64_fast())
}
