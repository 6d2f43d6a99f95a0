//! What a kernel needs to be a program of its own: sizes, and the first values of its arrays.
//!
//! A region of a user's program gets both from that program. A kernel file has to state them, such
//! as `n = 100` and `A[i] = i % 7`.

use serde::{Deserialize, Serialize};
use tilewright_isl::Set;

use crate::access::Operand;
use crate::expr::Expr;

/// What makes a kernel a program of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WholeProgram {
    /// The default values of the parameters that have one.
    pub sizes: Vec<(String, i64)>,
    /// One for each array.
    pub contents: Vec<Contents>,
}

/// What one array holds at the start.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Contents {
    pub elements: Set,
    /// The first value of each element, as a function of its subscripts.
    pub initial: Expr<Operand>,
}
