//! The verifier. It shares no logic with the schedulers, and back ends take only what it passed.

mod blocks;
mod order;
mod storage;

pub(crate) use order::conflicts;

use crate::{Reordering, Result, Scop, Tree};

/// How a plan would differ from the original, with an example.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("{instance} never runs{sizes}")]
    Dropped { instance: String, sizes: String },
    #[error("{instance} runs more often than in the original{sizes}")]
    Repeated { instance: String, sizes: String },
    #[error("{second} no longer runs after {first}, though {link}{sizes}")]
    Reversed {
        first: String,
        second: String,
        link: String,
        sizes: String,
    },
    #[error("{first} and {second} run in parallel, though {link}{sizes}")]
    Raced {
        first: String,
        second: String,
        link: String,
        sizes: String,
    },
    #[error("{reader} reads another value of {array} than in the original{sizes}")]
    WrongValue {
        reader: String,
        array: String,
        sizes: String,
    },
    #[error("{element} ends with another value than in the original{sizes}")]
    WrongResult { element: String, sizes: String },
    #[error("{reader} needs {element} from {source_of}, and it is not received in time{sizes}")]
    NotReceived {
        reader: String,
        element: String,
        source_of: String,
        sizes: String,
    },
    #[error("{element} is sent where no read asks for that value{sizes}")]
    Unasked { element: String, sizes: String },
}

/// A program whose storage was rewritten without changing any value that is read or left behind.
#[derive(Debug, Clone)]
pub struct Program {
    scop: Scop,
}

/// A program with an order that gives the original's result.
#[derive(Debug, Clone)]
pub struct Plan {
    scop: Scop,
    tree: Tree,
}

impl Program {
    /// The program as the user wrote it.
    pub fn original(scop: Scop) -> Program {
        Program { scop }
    }

    /// Checks `rewritten`, which has the statements, accesses and arrays of `original` under the
    /// same numbers, and may send accesses to further arrays and copy from those at the end.
    pub fn rewritten(original: &Scop, rewritten: Scop) -> Result<Program> {
        storage::check(original, &rewritten)?;
        Ok(Program { scop: rewritten })
    }

    pub fn scop(&self) -> &Scop {
        &self.scop
    }

    /// Checks that `tree` runs every instance once, keeps every two that touch one element in
    /// their order unless both only read it, and runs no such two in parallel.
    pub fn schedule(&self, tree: Tree, reordering: Reordering) -> Result<Plan> {
        order::check(&self.scop, &tree, reordering)?;
        blocks::check(&self.scop, &tree, &mut Vec::new())?;
        Ok(Plan {
            scop: self.scop.clone(),
            tree,
        })
    }
}

impl Plan {
    pub fn scop(&self) -> &Scop {
        &self.scop
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }
}
