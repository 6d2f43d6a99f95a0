//! Tiling by transitive closure: cut any nest into tiles, find what is illegal about them, and
//! repair it.
//!
//! `R` is the dependences, `R+` their closure, and `T(x)` the tile of instance `x`. Tiles run in
//! lexicographic order, which is illegal if an instance depends on one in a later tile. The
//! correction moves each instance to the last tile that it depends on:
//!
//! ```text
//! T'(x) = lexmax { T(y) : y = x or y -> x in R+ }
//!
//!    j -> 0 1 2 3        0 1 2 3
//!  i 0    a a b b        a a b b      with dependences from (i, j)
//!    1    a a b b        a b b b      to (i, j + 1) and to (i + 1, j - 1)
//!         as cut         corrected
//! ```
//!
//! The definitions are those of Bielecki and Palkowski, "Tiling arbitrarily nested loops by means
//! of the transitive closure of dependence graphs", 2016, and of their TRACO compiler.
//!
//! | Modules | What they do |
//! | --- | --- |
//! | `shapes`, `phases` | Cut the original loops into tiles |
//! | `reach`, `symbolic` | The closure, the tile graph and the correction, with symbolic sizes |
//! | `instances`, `graph` | The same, instance by instance at fixed sizes |
//! | `staying` | How many instances keep their tile |
//! | `strategy`, `schedule`, `bounds`, `threads` | A schedule tree for the corrected tiles |

mod bounds;
mod graph;
mod instances;
mod phases;
mod reach;
mod schedule;
mod shapes;
mod staying;
mod strategy;
mod symbolic;
mod threads;

pub use crate::options::{ClosureOptions as Options, DEFAULT_SIZE, Parallelism, Shape};
pub use graph::{Tile, TileGraph};
pub use instances::{Assignment, Edge, Instance, Instances};
pub use reach::{Reach, Via, reach, united};
pub use shapes::{Tiles, common_space};
pub use staying::Count;
pub use strategy::advice_on_sums;
pub(crate) use strategy::tile_and_correct;
pub use symbolic::Correction;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::Example;

    /// The example above, on 4 x 4 instances.
    pub fn two_cycles() -> Example {
        let kernel_file = r#"
            dependences = "{ S[i, j] -> S[i, j + 1]; S[i, j] -> S[i + 1, j - 1] }"
            [[statements]]
            domain = "{ S[i, j] : 0 <= i < 4 and 0 <= j < 4 }"
        "#;
        Example::read(kernel_file).with_tile_sizes(&[2])
    }

    pub fn tiles_of(example: &Example) -> Tiles {
        let options = &example.options;
        Tiles::cut(example.order(), &options.closure.shape, &options.tile_sizes).unwrap()
    }
}
