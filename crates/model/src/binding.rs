//! How an array of the user's lies in memory, and what else may reach it.
//!
//! `double A[n][m]` has no pointers to follow, and the strides `Given` and `Unit`. In `double **A`
//! the first subscript selects a pointer, and only the second has a stride.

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
    /// What any other pointer points at.
    Pointer,
}

impl Binding {
    /// Whether only a test at run time can tell that the two arrays lie apart.
    pub fn may_overlap(&self, other: &Binding) -> bool {
        let sharings = [self.sharing, other.sharing];
        if self.object == other.object || sharings.contains(&Sharing::Never) {
            return false;
        }
        // A plain pointer may even have been derived from a restricted one.
        sharings.contains(&Sharing::Pointer)
    }
}
