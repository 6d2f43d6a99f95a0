//! A piece of the order that is still to be cut.
//!
//! Going inside a loop drops what that loop carries. Within one step of a Jacobi time loop, only
//! the flows from the first sweep to the second are left.

use std::collections::BTreeMap;

use tilewright_isl::{Map, Set};
use tilewright_model::{AccessId, Loop, Result, StatementId, Tree};
use tilewright_tiling::Constraints;

/// Values that may have to pass between ranks, on their way to one read.
#[derive(Clone)]
pub struct RemoteFlow {
    pub source: StatementId,
    pub read: AccessId,
    /// Whether the read goes through a view wherever it is not local.
    pub has_view: bool,
    /// `{ source instance -> reading instance }`.
    pub pairs: Map,
}

/// A subtree within one iteration of some loops, and what ties its instances together there.
#[derive(Clone)]
pub struct Part {
    pub outer: Vec<Loop>,
    pub tree: Tree,
    pub flows: Vec<RemoteFlow>,
    /// `None` while the part is too large.
    pub constraints: Option<Constraints>,
    /// How it came about, for `explain`.
    pub notes: Vec<String>,
}

fn instances_of(tree: &Tree) -> BTreeMap<StatementId, &Set> {
    let leaves = tree.leaves().into_iter();
    leaves
        .map(|leaf| (leaf.statement, &leaf.instances))
        .collect()
}

impl Part {
    /// The part with other leaves, whose instances are among its own.
    pub fn narrowed(&self, tree: Tree) -> Result<Part> {
        let before = instances_of(&self.tree);
        let after = instances_of(&tree);
        let mut has_whole_leaves = true;
        for (statement, instances) in &after {
            has_whole_leaves = has_whole_leaves && before[statement].is_subset(instances)?;
        }
        let mut flows = Vec::new();
        for flow in &self.flows {
            if let Some(sources) = after.get(&flow.source)
                && let Some(readers) = after.get(&flow.read.statement)
            {
                let pairs = flow
                    .pairs
                    .intersect_domain(sources)?
                    .intersect_range(readers)?;
                if has_whole_leaves || !pairs.is_empty()? {
                    flows.push(RemoteFlow { pairs, ..*flow });
                }
            }
        }
        let constraints = match &self.constraints {
            Some(all) if has_whole_leaves => Some(all.among(&tree.statements())),
            Some(all) => Some(all.restricted_to(&tree)?),
            None => None,
        };
        Ok(Part {
            outer: self.outer.clone(),
            tree,
            flows,
            constraints,
            notes: self.notes.clone(),
        })
    }

    /// The part within one iteration of a further loop.
    pub fn inside(&self, around: &Loop) -> Result<Part> {
        let mut flows = Vec::new();
        for flow in &self.flows {
            let same_iteration = around
                .of(flow.source)
                .eq_map(around.of(flow.read.statement))?;
            let pairs = flow.pairs.intersect(&same_iteration)?;
            if !pairs.is_empty()? {
                flows.push(RemoteFlow { pairs, ..*flow });
            }
        }
        let constraints = match &self.constraints {
            Some(all) => Some(all.within(around)?),
            None => None,
        };
        let mut outer = self.outer.clone();
        outer.push(around.clone());
        Ok(Part {
            outer,
            tree: self.tree.clone(),
            flows,
            constraints,
            notes: self.notes.clone(),
        })
    }

    pub fn noting(mut self, note: impl Into<String>) -> Part {
        self.notes.push(note.into());
        self
    }
}

/// The loops around all of the tree's statements.
pub fn common_loops(mut tree: &Tree) -> Vec<&Loop> {
    let mut loops = Vec::new();
    while let Tree::Loop(around, body) = tree {
        loops.push(around);
        tree = body;
    }
    loops
}
