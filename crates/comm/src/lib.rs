//! From a partition to one rank's program: which values travel between ranks, and when.
//!
//! A *value* is an element as one writer left it, or as it was at the start. The order is cut into
//! *phases*, between which ranks exchange values. A phase in one iteration of the loops around it
//! is an *execution*. For a Jacobi sweep the result, a [`RankProgram`], reads:
//!
//! ```text
//! for each step along t
//!   phase 0
//!     compute the deferred interiors, if they are due
//!     wait for all receives
//!     compute the rim of S0, and defer its interior
//!     receive B from its writers
//!     send B to its readers
//!   phase 1
//!     ...
//! ```
//!
//! The steps, in order:
//!
//! 1. [`Analysis::new`] finds the dataflow.
//! 2. [`Analysis::choose`] tries partitions. For each, `policy` decides how an access reaches
//!    remote elements, `cut` finds the phases, and `cost` estimates their time. The best is a
//!    [`Scheme`].
//! 3. [`Scheme::verify`] has `routes` find the values that travel, checks that they arrive in time,
//!    and has `lower` write each phase as a list of operations. That gives a [`Distributed`].
//! 4. Code generation, `explain`, and the counts in `count` all read its [`RankProgram`].

mod analysis;
mod batches;
mod boxes;
mod choose;
mod cost;
mod count;
mod cut;
mod deferral;
mod distance;
mod distributed;
mod exchange;
mod expiry;
mod hand_schedule;
mod layouts;
mod local;
mod look_ahead;
mod lower;
mod phase;
mod policy;
mod program;
mod relations;
mod routes;
mod scheme;
mod setting;
#[cfg(test)]
mod tests;
mod verify;
mod windows;

pub use analysis::{Analysis, Residence, is_broadcast};
pub use boxes::{has_open_rows, is_box, used_elements};
pub use choose::Candidate;
pub use count::{BlockSize, ResidentArray, Round, Sent, Traffic, Volume, lower_bound};
pub use deferral::{ArrayUse, Deferral};
pub use distance::Reach;
pub use distributed::Distributed;
pub use exchange::{Channel, ExchangePoint, Transfers};
pub use expiry::Expiry;
pub use hand_schedule::{Endpoint, HandSchedule};
pub use local::{Arrange, Arrangement, Granularity};
pub use phase::Direction;
pub use policy::ViewKind;
pub use program::{
    ArrayStorage, Awaited, Body, Cells, Collective, Core, Interiors, Operation, PhaseProgram,
    RankProgram, Receivers, Senders, View, ViewId,
};
pub use relations::{all_ranks, coordinate, iteration_parameter, simplified};
pub use scheme::Scheme;
pub use setting::{Network, Setting, nominal_sizes};
pub use windows::Window;
