//! Files that describe a kernel or an order in isl notation: kernel files, JSCoP, schedule trees,
//! schedule maps and sets.

mod body;
mod fields;
mod jscop;
mod kernel;
mod order;
mod outline;
mod scan;
mod sparse;
mod statements;
mod text;
mod tree;
mod write_kernel;

pub use jscop::{Jscop, write_jscop};
pub use kernel::{KernelFile, read_kernel};
pub use order::{iterators, ordered_by, schedule_tree, times};
pub use scan::{Order, Scan};
pub use sparse::scan_sparse_kernel;
pub use text::{Format, Text};
pub use write_kernel::{Draft, with_order};
