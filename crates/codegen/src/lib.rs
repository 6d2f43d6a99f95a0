//! C for verified plans. This crate never knows how a plan was chosen.
//!
//! Everything is built as a tree of `tilewright_c`, and printed last. The modules, from the inside
//! out:
//!
//! - `loops` scans a schedule tree, and `layout` says where each element lives.
//! - `cpu`, `mpi` and `gpu` each turn their kind of [`Work`] into the function `tw_compute`.
//! - `region` puts that function behind run-time tests in the user's C file, `program` gives it a
//!   `main`, and `library` an interface.
//! - `runtime` holds the hand-written C that all of these call.

mod body;
mod callers_arrays;
mod cpu;
mod descriptors;
mod edits;
mod file;
mod fold;
mod gpu;
mod hooks;
mod inspector;
mod layout;
mod library;
mod loops;
mod mpi;
mod open_tiles;
mod program;
mod reductions;
mod region;
mod runtime;
mod site;
mod sketch;
mod splice;
#[cfg(test)]
mod tests;
mod work;

pub use callers_arrays::{ON_CALLERS_ARRAYS, on_callers_arrays};
pub use file::{Printed, SourceFile};
pub use gpu::{Api, Offload, Stay, check_portable, cuda_kernels};
pub use layout::described;
pub use library::{LibraryRegion, library, library_region};
pub use mpi::{phase_loops, share_of_block};
pub use program::whole_program;
pub use region::{RegionCode, region};
pub use runtime::{Part, Runtime};
pub use sketch::{plan_loops, set_loops, statement_text};
pub use splice::Splice;
pub use work::Work;
