//! The verifier. It shares no logic with the schedulers, and back ends take only what it passed.
//!
//! ```text
//! Scop ── Program::original, or Program::rewritten ──> Program ── schedule(tree) ──> Plan
//! ```
//!
//! Each arrow is a check that holds for all sizes, and there is no other way to make a [`Plan`].
//! A failed check gives a [`Violation`], which names instances at a small size.

mod blocks;
mod examples;
mod order;
mod storage;
#[cfg(test)]
mod tests;

use crate::error::Result;
use crate::reduction::Reordering;
use crate::scop::Scop;
use crate::tree::Tree;
pub use crate::violation::Violation;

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
