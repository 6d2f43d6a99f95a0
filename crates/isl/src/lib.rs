//! Safe isl, on the library and the context that `isl-rs` provides.
//!
//! Each thread has one context, which every object keeps alive. Objects are neither `Send` nor
//! `Sync`: pass text between threads. Operations borrow their operands and return a new object.
#![allow(unsafe_code)]

#[macro_use]
mod binding;

mod aff;
pub mod ast;
mod context;
mod extra;
mod map;
mod parse;
mod points;
mod schedule;
mod set;
mod space;
mod union;

pub use aff::{Linear, PwAff};
pub use context::{Error, Result, with_budget};
pub use map::{Closure, Map};
pub use schedule::{Flow, Fusion, LoopShape, Schedule, ScheduleConstraints, ScheduleNode, ScheduleTree};
pub use set::{Point, Set};
pub use space::{Dim, Space};
pub use union::{UnionMap, UnionSet};
