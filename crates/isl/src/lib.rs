//! Safe isl, on the library and the context that `isl-rs` provides.
//!
//! Each thread has one context, which every object keeps alive. Objects are neither `Send` nor
//! `Sync`: pass text between threads. Operations borrow their operands and return a new object.
#![allow(unsafe_code)]
// The lint tells declarations apart by the Rust types that they stand for, though all are raw pointers.
#![allow(clashing_extern_declarations)]

#[macro_use]
mod binding;

mod aff;
pub mod ast;
mod audit;
mod budget;
mod callback;
mod context;
mod flow;
pub mod loops;
mod map;
mod notation;
mod parse;
mod points;
mod polyhedron;
mod polynomial;
mod schedule;
mod set;
mod space;
mod substitute;
mod uninterpreted;
mod union;
mod variables;
mod watchdog;

pub use aff::{Linear, PwAff};
pub use budget::with_budget;
#[doc(hidden)]
pub use budget::{Budget, Job, fair_share, off_the_clock, with_share};
pub use context::{Error, Result};
pub use flow::Flow;
pub use map::{Closure, Map};
pub use notation::{Object, is_keyword};
pub use polynomial::Polynomial;
pub use schedule::{
    Band, Fusion, LoopShape, Schedule, ScheduleConstraints, ScheduleNode, ScheduleTree,
};
pub use set::{Point, Set};
pub use space::{Dim, Space};
pub use substitute::Substitution;
pub use uninterpreted::Sparse;
pub use union::{UnionMap, UnionSet};
pub use variables::{Affine, Condition};
