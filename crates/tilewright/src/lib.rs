//! Tilewright reads affine loop nests, tiles them, spreads them over threads or MPI ranks, and
//! writes C that computes the same bits.
//!
//! ```
//! use tilewright::{Options, Target};
//!
//! let mut options = Options::default();
//! options.target = Target::Mpi;
//! options.distributions.push("C[block, *]".to_owned());
//! let compiled = tilewright::compile("../../data/datasets/matmul.toml", &options)?;
//! assert!(String::from_utf8_lossy(&compiled.code).contains("MPI_Isend"));
//! # Ok::<(), tilewright::Error>(())
//! ```

mod c_flags;
mod calc;
mod cc;
mod cli;
mod compile;
mod convert;
mod doctor;
#[doc(hidden)]
pub mod embedding;
mod explain;
mod flags;
mod formulas;
mod help;
mod interrupt;
mod loop_list;
mod loops;
mod output;
mod plot;
mod progress;
mod rank_loops;
mod report;
mod run;
pub mod stages;
mod supervisor;
mod sweep;
pub mod tiles;
mod traffic;
mod tune;

use std::path::Path;

use tilewright_driver::barrier::with_deep_stack;
use tilewright_driver::{Compilation, Input, pipeline};

#[doc(hidden)]
pub use cli::main;
#[doc(inline)]
pub use tilewright_driver::{
    Compiled, Device, Emit, Error, ErrorKind, Options, Parallelism, Shape, Target, Tiling,
};
/// Sets, maps and loop generation.
pub use tilewright_isl as isl;

/// Compiles a C file with `#pragma scop` regions, or a kernel file. [`stages`] does the same step
/// by step.
pub fn compile(file: impl AsRef<Path>, options: &Options) -> Result<Compiled, Error> {
    let file = file.as_ref();
    with_deep_stack(|| {
        Compilation::new(options.clone()).run(|compilation| {
            let input = Input::read(file, compilation)?;
            Ok(pipeline::translate(&input, compilation)?.compiled)
        })
    })
}
