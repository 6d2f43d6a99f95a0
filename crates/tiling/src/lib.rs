//! New orders for loop nests: tiles for the caches, threads and vectors.
//!
//! [`tile`] searches for a fast order and [`in_order`] keeps the given one. Both return a schedule
//! tree. Nothing here is trusted, since every tree goes through the verifier, and nothing here
//! knows of MPI or of C text.
//!
//! Each module is one pass. The arguments of its functions say what it reads:
//!
//! | Argument | What it is |
//! | --- | --- |
//! | `input`, or only `scop` | The program and the options |
//! | `place` | The loops that the new order already has around this point |
//! | `part` or `order` | The subtree to be ordered |
//! | `constraints` | The dependences that the loops of `place` do not yet keep |
//! | `rationale` | Where the pass writes its reasons, for `tilewright explain` |
//!
//! The modules form layers, and each uses only those below it:
//!
//! ```text
//! entry points    snapshots, search, privatise, overlap, script, tile_band
//! strategies      affine, bands, diamond, trapezoid, cells, split, closure, in_order
//! their steps     scratch, points, one_pass, jam, sizes, seams, frames, pivots, strides, tile_loops,
//!                 parallel
//! plain values    constraints, place, rationale, options, budget
//! ```
//!
//! Where a step has to order a subtree again from the top, its caller passes in the function that
//! does so.

mod affine;
mod bands;
mod budget;
mod cells;
pub mod closure;
mod constraints;
mod coordinates;
mod copy_backs;
mod diamond;
#[cfg(test)]
mod examples;
mod frames;
mod in_order;
mod jam;
mod one_pass;
mod options;
mod overlap;
mod parallel;
mod pivots;
mod place;
mod points;
mod privatise;
mod rationale;
mod scratch;
pub mod script;
mod seams;
mod search;
mod sequence;
mod sizes;
mod skew;
mod snapshots;
mod split;
mod strides;
mod tile_band;
mod tile_loops;
mod trapezoid;

pub use constraints::Constraints;
pub use copy_backs::tile_without_copy_backs;
pub use in_order::in_order;
pub use options::{Machine, Options, Strategy};
pub use overlap::fuse_pipelines;
pub use privatise::privatise;
pub use rationale::{Candidate, Rationale};
pub use search::tile;
pub use snapshots::tile_with_snapshots;
pub use tile_band::{TileBand, with_roles, with_wanted_levels};

// Single steps, for the targets that arrange their own loops.
pub use affine::outer_band;
pub use frames::{Framing, product_framing};
pub use pivots::pivot_pieces;
pub use skew::least_slope;
pub use strides::stride_along;
