//! Tiling by transitive closure: cut any nest into tiles, find what is illegal about them, and repair it.
//!
//! `R` is the dependences, `R+` their closure, and `T(x)` the tile of instance `x`. The definitions
//! are those of Bielecki and Palkowski's TRACO compiler.

mod graph;
mod instances;
mod parallel;
mod plan;
mod reach;
mod shapes;
mod symbolic;

use serde::{Deserialize, Serialize};

pub use graph::{Tile, TileGraph};
pub use instances::{Assignment, Edge, Instance, Instances};
pub use reach::{Reach, Via, reach, united};
pub use shapes::{Shape, Tiles, common_space};
pub use symbolic::Correction;

/// The side of a tile unless one is given.
pub const DEFAULT_SIZE: i64 = 32;

/// How corrected tiles are shared among threads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub enum Parallelism {
    /// Independent tile loops, or else wavefronts where they are legal.
    #[default]
    Wavefronts,
    /// Each tile as early as the tile graph allows.
    Free,
    /// The weakly connected parts of the dependences, which need no synchronisation.
    Slices,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Options {
    pub shape: Shape,
    pub parallelism: Parallelism,
}
