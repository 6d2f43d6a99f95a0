//! The wrappers of foreign code: NumPy's arrays, and the libraries that kernels are built into.
#![allow(unsafe_code)]

pub mod library;
pub mod numpy;
