//! The shape of a nest whose cells stay in vector registers.
//!
//! Its loops come in four groups. For a batch of matrix products,
//! `C[b][i][j] += A[b][i][k] * B[b][k][j]`, `b` is *fixed*, `i` counts *rows*, `k` counts *steps*
//! and `j` counts *columns*.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// How many loops of each kind a frame has, and how a product in it is cut for the caches.
/// The fixed loops are those just around the mark. The others are inside it, in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Block {
    pub fixed: usize,
    pub rows: usize,
    pub steps: usize,
    pub columns: usize,
    /// The steps and columns whose operands are packed at a time.
    pub packed_steps: i64,
    pub packed_columns: i64,
    /// The vectors in a row of a register tile, on a processor with 32 registers.
    pub vectors: i64,
    /// The width of a vector, or `None` for the width on the processor that the code is built for.
    pub vector_bytes: Option<i64>,
    /// Whether threads share the cells.
    pub is_threaded: bool,
}

impl Block {
    pub fn row_range(&self) -> Range<usize> {
        self.fixed..self.fixed + self.rows
    }

    pub fn step_range(&self) -> Range<usize> {
        self.row_range().end..self.row_range().end + self.steps
    }

    pub fn column_range(&self) -> Range<usize> {
        self.step_range().end..self.step_range().end + self.columns
    }
}
