//! The numbers by which statements, arrays and accesses are known.
//!
//! Each one indexes a `Scop`, as in `scop[statement_id].domain`.

use serde::{Deserialize, Serialize};

/// A position in a scop's `statements`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StatementId(pub usize);

/// A position in a scop's `arrays`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ArrayId(pub usize);

/// One of a statement's accesses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AccessId {
    pub statement: StatementId,
    /// Its place in the statement's `accesses`.
    pub position: usize,
}
