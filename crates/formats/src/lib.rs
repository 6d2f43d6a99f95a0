//! Files that describe a kernel or an order: kernel files, JSCoP, OpenScop, schedule trees,
//! schedule maps and sets.
//!
//! Reading starts with a [`Text`], which tells its own [`Format`]. From there it ends in one of two
//! values. A [`KernelFile`] is a program that can be analysed and tiled. A [`Scan`] is only a set
//! of instances with an order, which is enough to print loops.
//!
//! ```text
//! kernel file ---------- read_kernel ----------------------> KernelFile
//! JSCoP ---------------- Jscop::read, Jscop::to_kernel ----> KernelFile
//! OpenScop ------------- read_openscop --------------------> KernelFile
//! set, map, tree, JSCoP  Scan::read --> Scan, Scan::to_c --> loops
//! ```
//!
//! The other direction is [`Draft::write`], [`write_jscop`], [`write_openscop`] and [`schedule_tree`].

mod body;
pub mod examples;
mod jscop;
mod kernel;
mod kernel_file;
mod openscop;
mod order;
mod scan;
mod spelling;
mod text;
mod tree;

pub use jscop::{Jscop, write_jscop};
pub use kernel::KernelFile;
pub use kernel_file::{Draft, read_kernel, scan_sparse_kernel, with_order};
pub use openscop::{read_openscop, write_openscop};
pub use order::{ordered_by, schedule_tree, times};
pub use scan::{Order, Scan};
pub use spelling::{iterators, spelled, spelled_domain};
pub use text::{Format, Text};
