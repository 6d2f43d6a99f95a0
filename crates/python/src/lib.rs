//! `tilewright._native`, the compiled part of the Python package.
//!
//! The classes that users see are written in Python, in `python/tilewright`. They hold plain values
//! and call the functions here, which `python/tilewright/_native.pyi` lists with their types.
//!
//! | Module | Its functions |
//! | --- | --- |
//! | `sets` | Operations on sets, maps, polynomials and schedules, and loop generation |
//! | `stages` | The pipeline, from a source and flags to JSON |
//! | `kernel` | Makes a program callable, checks the arguments of a call, and calls it |
//!
//! No isl object ever reaches Python: `worker` runs all of isl on threads of our own, and an object
//! crosses over as its text.

mod failure;
mod foreign;
mod kernel;
mod sets;
mod stages;
mod worker;

use std::ffi::OsString;
use std::process::ExitCode;

use pyo3::prelude::*;

/// Runs the `tilewright` command, and returns its exit status. A wrong call ends the process.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| tilewright::embedding::main_with(arguments));
    // An `ExitCode` does not tell its number.
    let number = (0..=u8::MAX).find(|number| ExitCode::from(*number) == status);
    number.unwrap_or(1)
}

/// The compiled part of Tilewright. Nothing in it is public.
#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    sets::register(module)?;
    stages::register(module)?;
    kernel::register(module)?;
    // PyO3 lists every name there, and none of them is public.
    module.delattr("__all__")
}
