//! Work between two exchanges.

use std::collections::BTreeMap;

use tilewright_isl::{Dim, Map, Set};
use tilewright_model::{Access, Leaf, Loop, Result, Scop, StatementId, Tree};
use tilewright_partition::{Location, TemplateId};

use crate::policy::ViewKind;

/// Some instances, of which each iteration of the loops around them makes one *execution*.
#[derive(Debug, Clone)]
pub struct Phase {
    pub loops: Vec<Loop>,
    /// It has one leaf for a statement at most.
    pub body: Tree,
    pub template: TemplateId,
    /// `{ instance -> the cell that answers for its results }`.
    pub cells: BTreeMap<StatementId, Map>,
    /// `{ instance -> each cell that runs it }`, where that is more than its own.
    pub recomputed: BTreeMap<StatementId, Map>,
    /// If not empty, ranks take turns along each axis: upwards for 1, downwards for -1.
    pub turns: Vec<i64>,
    /// The accesses that are not made in place, by their statement and position.
    pub views: BTreeMap<(StatementId, usize), ViewKind>,
    /// Whether no two cells depend on each other in any way, so that they may run in any order.
    pub is_apart: bool,
    /// How it came about, for `explain`.
    pub notes: Vec<String>,
}

/// The parameter for the iteration of a loop around a phase.
pub fn when_name(position: usize) -> String {
    format!("tw_when{position}")
}

/// The same set, without floors in the pieces that do not need them.
pub fn simplified(set: &Set) -> Result<Set> {
    let mut all = set.space()?.empty()?;
    for piece in set.detect_equalities()?.pieces()? {
        let plain = piece.remove_divs()?;
        all = all.union(if plain.is_subset(&piece)? {
            &plain
        } else {
            &piece
        })?;
    }
    Ok(all.coalesce()?)
}

/// Whether `by(x) = by(y)` implies `function(x) = function(y)`.
pub fn is_determined(function: &Map, by: &Map) -> Result<bool> {
    Ok(by.reverse()?.apply_range(function)?.is_single_valued()?)
}

/// The map to one coordinate of its range.
pub fn coordinate(map: &Map, position: usize) -> Result<Map> {
    let rest = map.dim(Dim::Out)? - position - 1;
    Ok(map
        .project_out(Dim::Out, position + 1, rest)?
        .project_out(Dim::Out, 0, position)?
        .without_name(Dim::Out)?)
}

impl Phase {
    pub fn leaf(&self, statement: StatementId) -> Option<&Leaf> {
        self.body
            .leaves()
            .into_iter()
            .find(|leaf| leaf.statement == statement)
    }

    /// `{ instance -> its execution }`.
    pub fn when(&self, leaf: &Leaf) -> Result<Map> {
        leaf.iterations(&self.loops)
    }

    /// `{ instance -> each cell that runs it }`.
    pub fn executors(&self, statement: StatementId) -> Location {
        let cell = self
            .recomputed
            .get(&statement)
            .unwrap_or(&self.cells[&statement]);
        Location {
            template: self.template,
            cell: cell.clone(),
        }
    }

    /// Each access to memory that other instances can see, and its view.
    pub fn accesses<'a>(
        &'a self,
        scop: &'a Scop,
    ) -> impl Iterator<Item = (&'a Leaf, &'a Access, Option<ViewKind>)> {
        self.body.leaves().into_iter().flat_map(move |leaf| {
            let all = scop[leaf.statement].accesses.iter().enumerate();
            let shared = all.filter(move |(_, it)| {
                scop[it.array].storage != tilewright_model::Storage::Private
            });
            shared.map(move |(position, access)| {
                (
                    leaf,
                    access,
                    self.views.get(&(leaf.statement, position)).copied(),
                )
            })
        })
    }

    /// Whether one execution has only one cell along the axis.
    pub(crate) fn is_narrow(&self, axis: usize) -> Result<bool> {
        let mut cells: Option<Map> = None;
        for leaf in self.body.leaves() {
            let own = self
                .when(leaf)?
                .reverse()?
                .apply_range(&coordinate(&self.executors(leaf.statement).cell, axis)?)?;
            cells = Some(cells.map_or(Ok(own.clone()), |all| all.union(&own))?);
        }
        Ok(cells.map_or(Ok(true), |cells| cells.is_single_valued())?)
    }

    /// The executions that have an instance.
    pub(crate) fn executions(&self) -> Result<Set> {
        let none = tilewright_isl::Space::anonymous(self.loops.len())?.empty()?;
        self.body.leaves().into_iter().try_fold(none, |all, leaf| {
            Ok(all.union(&self.when(leaf)?.range()?)?.coalesce()?)
        })
    }

    /// An execution in the middle of all, at these sizes.
    pub fn typical(&self, sizes: &[(String, i64)]) -> Result<Option<Vec<i64>>> {
        let mut rest = self.executions()?.at(sizes)?;
        let mut when = Vec::new();
        for position in 0..self.loops.len() {
            let Some((least, most)) = rest.least(position)?.zip(rest.greatest(position)?) else {
                return Ok(None);
            };
            let middle = least.midpoint(most);
            when.push(if rest.fix(Dim::Set, position, middle)?.is_empty()? {
                least
            } else {
                middle
            });
            rest = rest.fix(Dim::Set, position, when[position])?;
        }
        Ok((!rest.is_empty()?).then_some(when))
    }
}
