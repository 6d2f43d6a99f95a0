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

use tilewright_isl::{Dim, Set};

pub use error::{Error, Result};
pub use notation::Notation;
pub use piecewise::{Case, Piecewise};
pub use polynomials::{
    OnTuple, card, card_of_images, on_tuples, sum, sum_over_images, sum_over_set,
};

/// The number of the set's points, as a function of its parameters.
pub fn count(set: &Set) -> Result<Piecewise> {
    sum::weighted_count(set, &formula::Formula::constant(1))
}

/// The cases of [`count`] that hold at these values of some parameters. Other cases are never worked
/// out, which is much quicker where there are many. The conditions may be narrower than `count`'s.
pub fn count_around(set: &Set, values: &[(String, i64)]) -> Result<Piecewise> {
    let space = set.params()?.space()?;
    let mut wanted = space.universe()?;
    for (position, name) in space.parameter_names()?.iter().enumerate() {
        if let Some((_, value)) = values.iter().find(|(known, _)| known == name) {
            wanted = wanted.fix(Dim::Param, position, *value)?;
        }
    }
    sum::weighted_count_around(set, &formula::Formula::constant(1), &wanted)
}
