//! Maps loop nests to a GPU: tiles to blocks, points to threads, and reused data to shared memory.
//!
//! The result is a verified schedule tree with a mark on each kernel. There are two kinds:
//!
//! ```text
//! a kernel of points                     a product
//!
//! host loops                             host loops
//!   kernel                                 kernel
//!     tile loops       blocks                fixed loops                blocks along z
//!       [tiles of a sequential loop]           rows, steps, columns     register tiles
//!         point loops  threads
//!           the rest, in the original order
//! ```
//!
//! Inside a kernel, the iteration of each loop around a thread's work is an isl parameter. The
//! kernels of points follow PPCG (Verdoolaege, Juega, Cohen, Gómez, Tenllado and Catthoor,
//! "Polyhedral parallel code generation for CUDA", 2013).
//!
//! In this crate the *host* is the CPU, which launches the kernels, and a *product* is a matrix
//! product such as `C[i][j] += A[i][k] * B[k][j]`.
//!
//! [`map`] runs the passes in order. `host_loops` decides which loops stay on the host, with
//! `threads`, `products`, `panels` and `fusion`. `points` cuts each kernel's tiles, with `shared`,
//! `accumulators` and `reductions`. `copies` finds what travels between host and device.

mod accumulators;
mod attempt;
mod copies;
#[cfg(test)]
mod examples;
mod fusion;
mod host_loops;
mod kernel;
mod loops;
mod mapping;
mod options;
mod panels;
mod points;
mod products;
mod reductions;
mod shared;
mod stage;
mod summary;
mod threads;

pub use copies::{Resident, strided_dimensions};
pub use kernel::{Kernel, Points, Reduced, Reductions, RegisterTile, Shape, Staged};
pub use loops::{in_iteration, iteration_name};
pub use mapping::{Mapping, map};
pub use options::{Options, is_block};
pub use summary::Summary;
