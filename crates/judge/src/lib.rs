//! The original program is the judge: what tests and experiments need to build and run C programs.

mod application;
pub mod differential;
mod generator;
pub mod mutants;
pub mod programs;
pub mod random;
mod simulation;
