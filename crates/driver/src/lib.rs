//! The driver runs the stages of the compiler in order. The command line, the library and the
//! pictures are its clients.
//!
//! A client makes a [`Compilation`] from the user's [`Options`], and does its work inside
//! [`Compilation::run`], which sets the budget and turns a panic into an error:
//!
//! ```
//! use tilewright_driver::{Compilation, Input, Options, pipeline};
//!
//! let compiled = Compilation::new(Options::default()).run(|compilation| {
//!     let input = Input::read("../../data/datasets/matmul.toml".as_ref(), compilation)?;
//!     Ok(pipeline::translate(&input, compilation)?.compiled)
//! })?;
//! assert!(String::from_utf8_lossy(&compiled.code).contains("#pragma omp"));
//! # Ok::<(), tilewright_driver::Error>(())
//! ```
//!
//! Start reading at [`pipeline`], which lists the stages.
//!
//! The crate `tilewright` re-exports [`Options`], its enums, [`Compiled`] and [`Error`]. A public
//! method on one of those would be a promise to users, so what only we need are free functions.

pub mod barrier;
pub mod budget;
pub mod c_compiler;
mod c_file;
mod calibration;
mod code;
mod compilation;
mod decision;
mod error;
mod fallback;
pub mod fates;
mod input;
mod library;
pub mod options;
pub mod pipeline;
mod planner;
mod privatise;
pub mod progress;
mod ranks;
pub mod reorder;
mod request;
mod script;
mod search;
pub mod settings;
pub mod source;
mod stored;
pub mod tuning;
pub mod verification;

pub use code::Code;
pub use compilation::Compilation;
pub use decision::{Decision, Declined, Method};
pub use error::{Error, ErrorKind, internal_error, located_error, system_error};
pub use input::{Contents, Input};
pub use options::{Device, Emit, Options, Parallelism, Shape, Target, Tiling};
pub use pipeline::Compiled;
