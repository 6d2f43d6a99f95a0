//! What the checker is given, and how it can fail.

use tilewright_c::Item;
use tilewright_model::{self as model, ArrayId, Reordering, Scop};

/// The code of one region, and the program that it must be equal to.
pub struct Subject<'a> {
    pub original: &'a Scop,
    /// The model that the code was made from. It has the original's arrays under the same numbers,
    /// and may have more. Only the arrays' shapes are taken from it.
    pub planned: &'a Scop,
    /// The arrays that the code has descriptors for, in the order of those.
    pub described: Vec<ArrayId>,
    /// The generated functions, as they are printed.
    pub items: &'a [Item],
    /// The run-time's declarations and definitions, without a GPU's driver.
    pub declarations: String,
    pub definitions: String,
    pub entry: Entry<'a>,
    pub ranks: Ranks,
    /// Which reductions the code may run in another order.
    pub reordering: Reordering,
    /// The sizes that the user has named. The checker tries those, beside its own.
    pub sizes: &'a [(String, i64)],
}

/// How the code is called.
#[derive(Debug, Clone, Copy)]
pub enum Entry<'a> {
    /// The function that takes a region's place in a C file.
    Region(&'a str),
    /// The same for a region whose arrays stay on the ranks from one call to the next.
    ResidentRegion(&'a str),
    /// `tw_compute(sizes, arrays)`, on one process.
    OnOneProcess,
    /// `tw_divide` and `tw_compute`, on ranks that start and end with their own elements. The
    /// names end in the number of the region, if the file has several.
    OnOwners(Option<usize>),
}

/// How many ranks the code runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ranks {
    /// It does not use MPI.
    None,
    Any,
    Exactly(usize),
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The code is not equal to the original. That is a fault of ours.
    #[error("{0}")]
    Wrong(String),
    /// The program cannot be run on tags, so nothing is known.
    #[error("{0}")]
    CannotCheck(String),
    #[error(transparent)]
    Model(#[from] model::Error),
    /// A file could not be written, or the compiler not be started.
    #[error(transparent)]
    System(#[from] std::io::Error),
}

impl From<tilewright_isl::Error> for Failure {
    fn from(error: tilewright_isl::Error) -> Self {
        Failure::Model(error.into())
    }
}

impl Subject<'_> {
    /// The model that has all accesses to the array.
    pub(crate) fn model_of(&self, array: ArrayId) -> &Scop {
        if array.0 < self.original.arrays.len() {
            self.original
        } else {
            self.planned
        }
    }

    /// How often the code is called. A second call finds resident arrays on the ranks.
    pub(crate) fn calls(&self) -> usize {
        match self.entry {
            Entry::ResidentRegion(_) => 2,
            _ => 1,
        }
    }
}
