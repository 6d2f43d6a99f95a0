//! Work between two exchanges, as the cutter plans it.
//!
//! A Jacobi sweep is a phase whose blocks are independent. A Gauss-Seidel sweep is one whose blocks
//! form a pipeline. Eight Jacobi steps are one phase too, if each rank also computes what its
//! neighbours would have sent it meanwhile.

use std::collections::BTreeMap;

use tilewright_isl::{Dim, Map, Set, Space};
use tilewright_model::{Access, AccessId, Leaf, Loop, Result, Scop, StatementId, Storage, Tree};
use tilewright_partition::{Location, TemplateId};
use tilewright_tiling::Constraints;

use crate::policy::ViewKind;
use crate::relations::coordinate;

/// The most loops around a phase whose counters the run-time can keep: its `TW_MOST_DIMENSIONS`.
pub const MOST_LOOPS_AROUND: usize = 12;

/// Instances that the ranks run between two exchanges.
///
/// Each iteration of `loops` is one *execution* of the phase. In a Jacobi stencil, `loops` is the
/// time loop, `body` is one sweep over `i`, and `cells` is `{ S[t, i] -> [i] }`.
#[derive(Debug, Clone)]
pub struct Phase {
    pub loops: Vec<Loop>,
    /// What one execution runs. The tree has at most one leaf for each statement.
    pub body: Tree,
    pub template: TemplateId,
    /// `{ instance -> the cell that sends its results }`.
    pub cells: BTreeMap<StatementId, Map>,
    pub block_order: BlockOrder,
    /// The accesses that are not made in place.
    pub views: BTreeMap<AccessId, ViewKind>,
    /// How the phase came about, for `explain`.
    pub notes: Vec<String>,
}

/// How the ranks' blocks depend on each other within one execution of a phase.
#[derive(Debug, Clone)]
pub enum BlockOrder {
    /// No two cells depend on each other in any way, so a rank may run its cells in any order.
    Independent,
    /// No value flows between cells. A cell may overwrite what another cell reads, so each rank
    /// keeps the order among its own cells.
    Concurrent,
    /// Each block waits for the blocks before it along every axis, as in a Gauss-Seidel sweep.
    Pipelined(Vec<Direction>),
    /// Along one axis each block runs an execution a round later than the block before it. The
    /// executions of the innermost loop share no element, and results pass through their owners.
    Relayed { axis: usize, direction: Direction },
    /// Each block recomputes what it needs of the other blocks, from a deep halo. For each
    /// statement this has `{ instance -> every cell that runs it }`.
    Overlapped(BTreeMap<StatementId, Map>),
}

/// The direction in which a pipeline runs along an axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From lower cells to higher ones.
    Up,
    Down,
}

/// One of a phase's accesses to memory that other instances can see.
#[derive(Clone, Copy)]
pub struct PhaseAccess<'a> {
    pub id: AccessId,
    pub access: &'a Access,
    pub leaf: &'a Leaf,
    /// `None` for an access in place.
    pub view: Option<ViewKind>,
}

impl Direction {
    pub const BOTH: [Direction; 2] = [Direction::Up, Direction::Down];

    /// The direction in which all dependences cross these cells, if they agree.
    pub(crate) fn of_dependences(cells: &Loop, constraints: &Constraints) -> Result<Option<Self>> {
        if constraints.allow(cells)? {
            return Ok(Some(Direction::Up));
        }
        if constraints.allow(&cells.map(|_, cell| cell.neg())?)? {
            return Ok(Some(Direction::Down));
        }
        Ok(None)
    }

    pub fn sign(self) -> i64 {
        match self {
            Direction::Up => 1,
            Direction::Down => -1,
        }
    }
}

impl Phase {
    pub fn leaf(&self, statement: StatementId) -> Option<&Leaf> {
        let mut leaves = self.body.leaves().into_iter();
        leaves.find(|leaf| leaf.statement == statement)
    }

    /// `{ instance -> its iteration of the loops around the phase }`.
    pub fn iteration(&self, leaf: &Leaf) -> Result<Map> {
        leaf.iterations(&self.loops)
    }

    /// `{ a -> b : a and b lie in the same execution }`.
    pub fn same_execution(&self, from: &Leaf, to: &Leaf) -> Result<Map> {
        Ok(self.iteration(from)?.meets(&self.iteration(to)?)?)
    }

    /// Whether `other` lies in the innermost loop around this phase, which must have one.
    pub fn has_in_its_loop(&self, other: &Phase) -> bool {
        let Some(around) = other.loops.get(self.loops.len() - 1) else {
            return false;
        };
        let mut statements = self.cells.keys();
        statements.all(|statement| around.iteration.contains_key(statement))
    }

    pub fn is_relayed_along(&self, along: usize) -> bool {
        matches!(self.block_order, BlockOrder::Relayed { axis, .. } if axis == along)
    }

    pub fn is_overlapped(&self) -> bool {
        matches!(self.block_order, BlockOrder::Overlapped(_))
    }

    /// `{ instance -> the cell that sends its results }`.
    pub fn placement(&self, statement: StatementId) -> Location {
        Location {
            template: self.template,
            cell: self.cells[&statement].clone(),
        }
    }

    /// `{ instance -> each cell that runs it }`.
    pub fn executors(&self, statement: StatementId) -> Location {
        match &self.block_order {
            BlockOrder::Overlapped(executors) => Location {
                template: self.template,
                cell: executors[&statement].clone(),
            },
            _ => self.placement(statement),
        }
    }

    pub fn accesses<'a>(&'a self, scop: &'a Scop) -> Vec<PhaseAccess<'a>> {
        let mut accesses = Vec::new();
        for leaf in self.body.leaves() {
            for id in scop.access_ids(leaf.statement) {
                let access = &scop[id];
                if scop[access.array].storage != Storage::Private {
                    let view = self.views.get(&id).copied();
                    accesses.push(PhaseAccess {
                        id,
                        access,
                        leaf,
                        view,
                    });
                }
            }
        }
        accesses
    }

    pub fn accesses_in_place(&self, scop: &Scop) -> Vec<AccessId> {
        let accesses = self.accesses(scop).into_iter();
        let in_place = accesses.filter(|used| used.view.is_none());
        in_place.map(|used| used.id).collect()
    }

    /// Whether one execution has only one cell along the axis.
    pub fn is_narrow(&self, axis: usize) -> Result<bool> {
        let mut cells: Option<Map> = None;
        for leaf in self.body.leaves() {
            let along = coordinate(&self.executors(leaf.statement).cell, axis)?;
            let of_leaf = self.iteration(leaf)?.reverse()?.apply_range(&along)?;
            cells = Some(match cells {
                Some(known) => known.union(&of_leaf)?,
                None => of_leaf,
            });
        }
        match cells {
            Some(cells) => Ok(cells.is_single_valued()?),
            None => Ok(true),
        }
    }

    /// The iterations of the loops around the phase that have an instance.
    pub fn executions(&self) -> Result<Set> {
        let mut executions = Space::anonymous(self.loops.len())?.empty()?;
        for leaf in self.body.leaves() {
            let of_leaf = self.iteration(leaf)?.range()?;
            executions = executions.union(&of_leaf)?.coalesce()?;
        }
        Ok(executions)
    }

    /// The iteration of `loops` that lies midway through the executions, at these sizes.
    pub fn typical_execution(&self, sizes: &[(String, i64)]) -> Result<Option<Vec<i64>>> {
        let mut rest = self.executions()?.at(sizes)?;
        let mut iteration = Vec::new();
        for depth in 0..self.loops.len() {
            let (Some(least), Some(most)) = (rest.least(depth)?, rest.greatest(depth)?) else {
                return Ok(None);
            };
            let mut value = least.midpoint(most);
            if rest.fix(Dim::Set, depth, value)?.is_empty()? {
                value = least;
            }
            rest = rest.fix(Dim::Set, depth, value)?;
            iteration.push(value);
        }
        if rest.is_empty()? {
            return Ok(None);
        }
        Ok(Some(iteration))
    }
}
