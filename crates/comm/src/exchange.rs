//! Where in a program values travel, and the sets that say which.
//!
//! If row `i` of `A` is read by the cell of row `i + 1` in the next step, the set for the channel
//! after that phase is `{ [t, i, i + 1, i, j] }`: in step `t`, from cell `i` to cell `i + 1`, goes
//! `A[i, j]`. Most of these stay within a rank, and only those that cross a block's edge are sent.

use std::collections::BTreeMap;

use tilewright_isl::Set;
use tilewright_model::ArrayId;
use tilewright_partition::TemplateId;

/// A point of the program at which ranks exchange values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExchangePoint {
    /// From rank 0 to the owners.
    Scatter,
    /// From the owners to the readers of initial values in place.
    Inputs,
    /// From the owners to the views of a phase.
    Before(usize),
    /// From the writers in a phase to the readers in place, and from its views to the owners.
    After(usize),
    /// From the last writers to where the results belong.
    Gather,
}

/// Elements of one array that travel between the cells of two templates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Channel {
    pub point: ExchangePoint,
    pub array: ArrayId,
    pub from: TemplateId,
    pub to: TemplateId,
}

/// For each channel, `{ [iteration of the loops around the phase, from cell, to cell, element] }`.
/// Bounding the two cells by two ranks' blocks gives the one's Send set and the other's Receive
/// set.
pub type Transfers = BTreeMap<Channel, Set>;

impl ExchangePoint {
    /// The number of the phase that it belongs to.
    pub fn phase(self) -> Option<usize> {
        match self {
            ExchangePoint::Before(phase) | ExchangePoint::After(phase) => Some(phase),
            ExchangePoint::Scatter | ExchangePoint::Inputs | ExchangePoint::Gather => None,
        }
    }
}
