//! Safe isl, on the library and the context that `isl-rs` provides.
//!
//! Each thread has one context, which every object keeps alive. Objects are neither `Send` nor
//! `Sync`: pass text between threads. Operations borrow their operands and return a new object.
#![allow(unsafe_code)]
// The lint tells declarations apart by the Rust types that they stand for, though all are raw
// pointers.
#![allow(clashing_extern_declarations)]

#[macro_use]
mod binding;

pub mod ast;
mod budget;
mod callback;
mod cancellation;
#[doc(hidden)]
pub mod closures;
mod context;
mod flow;
#[doc(hidden)]
pub mod fold;
#[doc(hidden)]
pub mod iscc;
pub mod loops;
mod notation;
mod objects;
mod parse;
#[doc(hidden)]
pub mod plain;
mod points;
mod polynomial;
mod schedule;
mod substitute;
mod uninterpreted;
mod variables;
mod watchdog;

pub use budget::with_budget;
#[doc(hidden)]
pub use budget::{Budget, Job, fair_share, off_the_clock, spend, with_share};
#[doc(hidden)]
pub use context::has_fast_integers;
pub use context::{Error, Result};
pub use flow::Flow;
pub use loops::options::LoopShape;
pub use notation::{Object, is_keyword};
pub use objects::{Closure, Dim, Linear, Map, Point, PwAff, Set, Space, UnionMap, UnionSet};
pub use polynomial::Polynomial;
pub use schedule::{Band, Fusion, Schedule, ScheduleConstraints, ScheduleNode, ScheduleTree};
pub use substitute::Substitution;
pub use uninterpreted::Sparse;
pub use variables::{Affine, Condition};
