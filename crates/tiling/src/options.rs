//! What the caller asks for, and what is known of the machine.

use serde::{Deserialize, Serialize};
use tilewright_model::{Reordering, Scop};

/// What a size is taken to be unless `--param` says otherwise.
const NOMINAL_SIZE: i64 = 1000;

/// The side of a tile when tiling by transitive closure, unless the user gives a size.
pub const DEFAULT_SIZE: i64 = 32;

/// A way to order a group of statements, from the plainest to the most ambitious. A strategy that
/// does not apply gives way to `Affine`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// Tiles of the loops as they stand, where the loops are permutable.
    InPlace,
    /// Loops are skewed and shifted until they are permutable.
    Affine,
    /// The outer loop stays, and the nests inside it are ordered separately.
    Split,
    /// Tiles of a stencil that can all start at once.
    Diamond,
    /// Time tiles that span whole rows, for stencils with boundary statements or wrap-around.
    Trapezoid,
    /// Tiles of the written cells, with register tiles inside.
    Cells,
    /// Tiles of the original loops, corrected by the closure of the dependences.
    Closure,
}

impl Strategy {
    pub fn name(self) -> &'static str {
        match self {
            Strategy::InPlace => "in-place",
            Strategy::Affine => "affine",
            Strategy::Split => "split",
            Strategy::Diamond => "diamond",
            Strategy::Trapezoid => "trapezoid",
            Strategy::Cells => "cells",
            Strategy::Closure => "closure",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Options {
    /// `None` leaves the choice to the cost model.
    pub strategy: Option<Strategy>,
    /// Sizes for the tiled loops from the outermost on. The last one repeats. Empty to choose them.
    pub tile_sizes: Vec<i64>,
    /// How many tiles a tile of the second level holds along each loop. Empty for one level.
    pub outer_tiles: Vec<i64>,
    /// Whether the program may choose other tile sizes when it runs.
    pub has_open_sides: bool,
    pub closure: ClosureOptions,
    pub reordering: Reordering,
    /// Whether loops may run on threads.
    pub threads: bool,
    /// Whether all the work is done by one process, on a processor.
    pub is_one_process: bool,
    /// Whether the caller runs the code on pieces that fit the cache, so that it needs no tiles.
    pub is_in_tile: bool,
    pub machine: Machine,
    /// The parameters whose likely value is known.
    pub sizes: Vec<(String, i64)>,
}

impl Default for Options {
    /// Every choice is left open, for the threads of one process.
    fn default() -> Self {
        Options {
            strategy: None,
            tile_sizes: Vec::new(),
            outer_tiles: Vec::new(),
            has_open_sides: false,
            closure: ClosureOptions::default(),
            reordering: Reordering::Exact,
            threads: true,
            is_one_process: true,
            is_in_tile: false,
            machine: Machine::default(),
            sizes: Vec::new(),
        }
    }
}

impl Options {
    /// Whether the user has left all choices open, on a target that can take any plan.
    pub fn is_free_choice(&self) -> bool {
        self.is_one_process && self.strategy.is_none() && self.tile_sizes.is_empty()
    }

    /// The tile size that the user gave for the loop at this position of a band.
    pub fn given_size(&self, position: usize) -> Option<i64> {
        let sizes = &self.tile_sizes;
        sizes.get(position).or(sizes.last()).copied()
    }
}

/// The options of [`Strategy::Closure`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ClosureOptions {
    pub shape: Shape,
    pub parallelism: Parallelism,
}

/// How the original loops are cut, before any correction. `B` holds the tile sizes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Shape {
    /// `T(x)[n] = floor(x[n] / B[n])`, counted in the loop's direction.
    #[default]
    Rectangle,
    /// `T(x)[n] = floor((x[n] - L[n]) / B[n])`, where `L[n]` is the loop's first iteration.
    FromBound,
    /// `ii = floor(i / B[0])`, and `jj = ceil((j - (i - B[0] ii)) / B[n])` for each inner loop `j`.
    Parallelogram,
    /// The user's own `{ instance -> tile }`, in isl notation.
    Map(String),
}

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

/// The processor that the program will run on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    /// Bytes of one core's first-level data cache.
    pub level_1: i64,
    /// Bytes of one core's second-level cache.
    pub level_2: i64,
    /// `None` leaves the width of a vector to the C compiler's target.
    pub vector_bytes: Option<i64>,
}

impl Default for Machine {
    fn default() -> Self {
        Machine {
            level_1: 32 << 10,
            level_2: 1 << 20,
            vector_bytes: None,
        }
    }
}

/// What the passes read and never change.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub scop: &'a Scop,
    pub options: &'a Options,
}

impl Input<'_> {
    /// A value for every parameter, at which instances can be counted.
    pub fn likely_sizes(self) -> Vec<(String, i64)> {
        let mut sizes = Vec::new();
        for parameter in &self.scop.parameters {
            let given = self
                .options
                .sizes
                .iter()
                .find(|(name, _)| name == parameter);
            let value = given.map_or(NOMINAL_SIZE, |(_, value)| *value);
            sizes.push((parameter.clone(), value));
        }
        sizes
    }
}
