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

mod budget;
mod c_flags;
mod calc;
mod cli;
mod convert;
mod doctor;
mod error;
mod explain;
mod input;
mod interrupt;
mod loops;
mod options;
mod output;
mod pipeline;
mod planner;
mod plot;
mod progress;
mod rank_loops;
mod ranks;
mod reorder;
mod report;
mod run;
pub mod stages;
mod stored;
pub mod tiles;
mod traffic;
mod tune;

use std::path::Path;

#[doc(hidden)]
pub use cli::main;
pub use error::{Error, ErrorKind};
pub use options::{Emit, Options, Parallelism, Shape, Target, Tiling};
/// Sets, maps and loop generation.
pub use tilewright_isl as isl;

/// A generated program.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Compiled {
    /// One self-contained C file. It is UTF-8 if the input was.
    pub code: Vec<u8>,
    /// The header of a library.
    pub header: Option<String>,
    /// For [`Target::Cuda`], a second file that `nvcc` builds together with the first. Its name must end in `.cu`.
    pub kernels: Option<String>,
    /// Each as a compiler would print it.
    pub warnings: Vec<String>,
}

/// Compiles a C file with `#pragma scop` regions, or a kernel file. [`stages`] does so step by step.
pub fn compile(file: impl AsRef<Path>, options: &Options) -> Result<Compiled, Error> {
    let file = file.as_ref();
    with_deep_stack(|| {
        budget::for_command(options.time_limit, || {
            let input = input::Input::read(file, options)?;
            pipeline::translate(&input, options).map(|translation| translation.compiled)
        })
    })
}

/// Long expressions are deep trees, and every stage walks them recursively.
fn with_deep_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(256 << 20)
            .spawn_scoped(scope, work);
        let thread = thread.map_err(|error| Error::system("cannot start a thread", &error))?;
        thread.join().unwrap_or_else(|panic| {
            let reason = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(Error::internal(reason.unwrap_or("no reason given")))
        })
    })
}
