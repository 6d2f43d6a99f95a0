//! The verifier. It shares no logic with the schedulers, and back ends take only what it passed.
//!
//! ```text
//! Scop ── Program::original, or a checked rewrite ──> Program ── schedule(tree) ──> Plan
//! ```
//!
//! Each arrow is a check that holds for all sizes, and there is no other way to make a [`Plan`].
//! A failed check gives a [`Violation`], which names instances at a small size.

mod blocks;
mod copies;
mod examples;
mod forwarding;
mod open_tiles;
mod order;
mod recomputation;
mod snapshots;
mod storage;
#[cfg(test)]
mod tests;

use crate::error::Result;
use crate::ids::StatementId;
use crate::reduction::Reordering;
use crate::scop::Scop;
use crate::tree::Tree;
pub use crate::violation::Violation;
pub use forwarding::StandIn;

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

    /// Checks `repeated`, which has this program's statements, accesses and arrays, and in which
    /// statements may have further coordinates that make their instances run several times.
    pub fn recomputed(&self, repeated: Scop) -> Result<Program> {
        recomputation::check(&self.scop, &repeated)?;
        Ok(Program { scop: repeated })
    }

    /// Checks `with_copies`, which has this program's statements in their order, and further ones
    /// that copy elements to new arrays, from which some reads then take them.
    pub fn with_snapshots(&self, with_copies: Scop) -> Result<Program> {
        snapshots::check(&self.scop, &with_copies)?;
        Ok(Program { scop: with_copies })
    }

    /// Checks `rewritten`, which need not run this program's `copies`. Statements that have no
    /// stand-in keep their numbers, and each further statement is a copy.
    pub fn without_copies(
        &self,
        rewritten: Scop,
        copies: &[StatementId],
        stand_ins: &[StandIn],
    ) -> Result<Program> {
        forwarding::check(&self.scop, &rewritten, copies, stand_ins)?;
        Ok(Program { scop: rewritten })
    }

    pub fn scop(&self) -> &Scop {
        &self.scop
    }

    /// Checks that `tree` runs every instance once, keeps every two that touch one element in
    /// their order unless both only read it, and runs no such two in parallel.
    pub fn schedule(&self, tree: Tree, reordering: Reordering) -> Result<Plan> {
        order::check(&self.scop, &tree, reordering)?;
        open_tiles::check(&self.scop, &tree)?;
        copies::check(&self.scop, &tree)?;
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
