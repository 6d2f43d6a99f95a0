//! A program as a function on NumPy arrays.
//!
//! ```text
//! once    translate   the generated C, with an `entry` that Python can call, and an `Interface`
//!         (Python)    builds a shared library of it, and keeps both on disk
//! a call  arguments   types, strides and overlaps are checked
//!         sizes       the sizes follow from the shapes, and all shapes are checked against them
//!         function    the library runs, without the interpreter lock
//! ```
//!
//! The interface is a plain value, so a call needs neither isl nor the compiler.

mod arguments;
mod describe;
mod entry;
mod formula;
mod function;
mod interface;
mod sizes;
mod translate;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    function::note_process();
    module.add_class::<function::Function>()?;
    module.add_function(wrap_pyfunction!(translate::kernel_code, module)?)
}
