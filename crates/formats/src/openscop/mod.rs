//! OpenScop, the format of Clan, Candl, CLooG and Pluto (Bastoul, "OpenScop: a specification and a
//! library for data exchange in polyhedral compilation tools", 2014).
//!
//! Each relation is a matrix with a row for each constraint. Its header gives the rows, the
//! columns, and how many of those are outputs, inputs, local variables and parameters:
//!
//! ```text
//! DOMAIN
//! 2 4 1 0 0 1
//! # e/i  i  N  1
//!    1   1  0  0      i >= 0
//!    1  -1  1 -1      N - 1 - i >= 0
//! ```
//!
//! `syntax` reads a file into plain values, `read` makes a model of those, and `write` goes the
//! other way.

mod read;
mod syntax;
mod write;

pub use read::read_openscop;
pub use write::write_openscop;
