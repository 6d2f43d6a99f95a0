//! How an array of the user's lies in memory, and what else may reach it.

use serde::{Deserialize, Serialize};

/// Where the user keeps an array.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Binding {
    /// How many leading subscripts select a pointer from a table.
    pub pointers: usize,
    /// The distance between neighbours along each further dimension.
    pub strides: Vec<Stride>,
    /// Arrays of one object are different members of a struct, and cannot overlap.
    pub object: usize,
    pub sharing: Sharing,
}

/// The distance between neighbours along one dimension.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stride {
    /// They follow each other in memory.
    Unit,
    /// It is known when the region runs.
    Given,
}

/// Whether another name may reach the same memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sharing {
    /// A variable whose address is never taken.
    Never,
    /// A variable, which only a pointer can reach.
    Variable,
    /// What a `restrict` parameter points at.
    Restricted,
    Pointer,
}

impl Binding {
    pub fn may_overlap(&self, other: &Binding) -> bool {
        use Sharing::*;
        match (self.sharing, other.sharing) {
            _ if self.object == other.object => false,
            (Never, _) | (_, Never) | (Variable | Restricted, Variable | Restricted) => false,
            // A plain pointer may have been derived from the restricted one.
            (Pointer, _) | (_, Pointer) => true,
        }
    }
}
