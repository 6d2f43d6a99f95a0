//! Files that describe a kernel in isl notation.

mod body;
mod fields;
mod kernel;
mod statements;

pub use kernel::{KernelFile, read_kernel};
