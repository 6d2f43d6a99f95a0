//! The number of integer points in a set, as a formula in the parameters.
//!
//! ```
//! use tilewright_count::{Notation, count};
//!
//! let triangle = count(&"[n] -> { [i, j] : 0 <= j <= i < n }".parse()?)?;
//! let cases = triangle.cases(Notation::Isl)?;
//! assert_eq!(cases[0].to_string(), "1/2 * n * (n + 1)  if n >= 1");
//! # Ok::<(), tilewright_count::Error>(())
//! ```
//!
//! The method is Barvinok's, with parameters (Verdoolaege and others, "Counting integer points in
//! parametric polytopes using Barvinok's rational functions", 2007). `sum` runs its steps:
//!
//! | Module | Step |
//! | --- | --- |
//! | `polytope` | Each convex piece of the set loses its floors and equalities |
//! | `chambers` | Its vertices are found, for all values of the parameters |
//! | `cones` | The cone at each vertex is split into unimodular ones |
//! | `series` | Each of those gives a formula |
//! | `piecewise` | The formulas are added up |
//!
//! All arithmetic is exact, and is charged to isl's budget.

mod chambers;
mod cones;
mod constraint;
mod error;
mod formula;
mod notation;
mod numbers;
mod piecewise;
mod polynomials;
mod polytope;
mod series;
mod sum;

use tilewright_isl::Set;

pub use error::{Error, Result};
pub use notation::Notation;
pub use piecewise::{Case, Piecewise};
pub use polynomials::{card, card_of_images, sum, sum_over_images, sum_over_set};

/// The number of the set's points, as a function of its parameters.
pub fn count(set: &Set) -> Result<Piecewise> {
    sum::weighted_count(set, &formula::Formula::constant(1))
}
