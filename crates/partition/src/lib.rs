//! Grids, distributions, who owns each element and who computes each instance.
//!
//! Rank numbers and block sizes are not affine, so they stay out of the sets. As in High
//! Performance Fortran, an element or an instance maps to a *cell* of a *template*, and each rank
//! owns blocks of every template's cells. With `A[block, *]` and `B[i][j] = A[i - 1][j]`:
//!
//! ```text
//! owner of A:      { A[i, j] -> [i] }
//! owner of B:      { B[i, j] -> [i] }       B is aligned with A, on the same template
//! placement of S:  { S[i, j] -> [i] }       the owner of the written element computes
//! a rank's block:  [first, last] -> { [c] : first <= c <= last }
//! ```
//!
//! The run-time fills in `first` and `last`, so one program serves any number of ranks.

mod align;
mod distribution;
mod grid;
mod partition;
mod template;
#[cfg(test)]
mod tests;

pub use align::{Cutting, align, open_dimensions};
pub use distribution::{Distribution, Request};
pub use grid::{Grid, Numbering};
pub use partition::{Home, Location, Partition};
pub use template::{Axis, Cut, Template, TemplateId};
