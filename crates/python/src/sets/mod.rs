//! isl for Python: each operation is a function from texts to a text.
//!
//! ```text
//! operations! {
//!     /// The tuples of either.
//!     fn set_union(one: UnionSet, other: UnionSet) -> UnionSet { one.union(&other)? }
//! }
//! ```
//!
//! This declares `_native.set_union(one: str, other: str) -> str`, which runs on a worker. The
//! module `crossing` turns the texts into objects and back.

/// Declares a Python function for each operation, and a `register` for all of them.
macro_rules! operations {
    ($($(#[$doc:meta])* fn $name:ident($($operand:ident: $type:ty),*) -> $result:ty $body:block)*) => {
        $(
            $(#[$doc])*
            #[pyo3::pyfunction]
            fn $name(
                py: pyo3::Python<'_>,
                $($operand: <$type as super::crossing::Crossing>::Plain),*
            ) -> pyo3::PyResult<<$result as super::crossing::Crossing>::Plain> {
                use super::crossing::Crossing;
                crate::worker::calculate(py, move || {
                    $(let $operand = <$type>::from_plain($operand)?;)*
                    let result: $result = $body;
                    result.into_plain()
                })
            }
        )*

        pub fn register(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
            use pyo3::prelude::*;
            $(module.add_function(wrap_pyfunction!($name, module)?)?;)*
            Ok(())
        }
    };
}

mod crossing;
mod loops;
mod map;
mod polynomial;
mod schedule;
mod set;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    set::register(module)?;
    map::register(module)?;
    polynomial::register(module)?;
    schedule::register(module)?;
    loops::register(module)
}
