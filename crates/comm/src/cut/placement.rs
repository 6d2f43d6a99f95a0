//! What the partition's placement means for a part: which values change cells, which accesses have
//! views, and whether the part can be a phase as it is.
//!
//! `B[i] = A[i - 1] + A[i + 1]` can be a phase. With `A[i]` on the left it cannot, since a value
//! would pass from one cell to the next in the middle of the phase.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::Dim;
use tilewright_model::{AccessId, DependenceKind, Leaf, Loop, Result, Tree};
use tilewright_partition::{Location, Template, TemplateId};

use super::Cutter;
use super::part::{Part, RemoteFlow};
use crate::analysis::Analysis;
use crate::distance::{Distance, distance};
use crate::phase::{BlockOrder, Phase};
use crate::policy::ViewKind;
use crate::relations::{coordinate, is_determined};

impl Cutter<'_> {
    /// The flows whose values may change cells, or pass through a view.
    pub(super) fn remote_flows(&self, analysis: &Analysis) -> Result<Vec<RemoteFlow>> {
        let mut flows = Vec::new();
        for (array, flow) in analysis.flows() {
            let from = self.partition.placement(flow.source);
            let to = self.partition.placement(flow.sink);
            for read in self.scop.access_ids(flow.sink) {
                let access = &self.scop[read];
                let view = self.policy.view(self.scop, read);
                let is_reduced = matches!(view, Some(ViewKind::Reduced(_)));
                if access.array != array || !access.reads() || is_reduced {
                    continue;
                }
                let values = flow.relation.intersect_range(&access.relation.wrap()?)?;
                let mut pairs = values.range_factor_domain()?;
                if view.is_none() && from.template == to.template {
                    pairs = pairs.subtract(&from.cell.meets(&to.cell)?)?.coalesce()?;
                }
                if !pairs.is_empty()? {
                    let has_view = view.is_some();
                    flows.push(RemoteFlow {
                        source: flow.source,
                        read,
                        has_view,
                        pairs,
                    });
                }
            }
        }
        Ok(flows)
    }

    /// Whether a value goes in place to a cell beyond any halo, as in a dynamic program.
    pub(super) fn has_far_flows(&self, part: &Part) -> Result<bool> {
        for flow in part.flows.iter().filter(|flow| !flow.has_view) {
            let placement = self.partition.placement(flow.read.statement);
            let read = &self.scop[flow.read];
            if distance(self.scop, &self.partition, placement, read)? == Distance::Far {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn placement(&self, leaf: &Leaf) -> Result<Location> {
        let Location { template, cell } = self.partition.placement(leaf.statement);
        Ok(Location {
            template: *template,
            cell: cell.intersect_domain(&leaf.instances)?,
        })
    }

    fn template_id(&self, part: &Part) -> TemplateId {
        self.partition.placement(part.tree.statements()[0]).template
    }

    /// The template of the part's first statement.
    pub(super) fn template(&self, part: &Part) -> &Template {
        self.partition.template(self.template_id(part))
    }

    pub(super) fn is_on_one_template(&self, part: &Part) -> bool {
        let statements = part.tree.statements().into_iter();
        statements
            .map(|statement| self.partition.placement(statement).template)
            .all_equal()
    }

    /// For each axis of the part's template, the loop over the cells along it.
    pub(super) fn loops_over_cells(&self, part: &Part) -> Result<Vec<Loop>> {
        let mut loops = vec![Loop::sequential(BTreeMap::new()); self.template(part).axes.len()];
        for statement in part.tree.statements() {
            let cell = self.partition.placement(statement).cell.functions()?;
            for (along, function) in loops.iter_mut().zip(cell) {
                along
                    .iteration
                    .insert(statement, function.gist(&self.scop[statement].domain)?);
            }
        }
        Ok(loops)
    }

    /// For each dimension that all statements write at an affine position, the loop over that
    /// subscript.
    pub(super) fn loops_over_written_subscripts(&self, tree: &Tree) -> Vec<Loop> {
        let along = |dimension: usize| {
            let mut iteration = BTreeMap::new();
            for statement in tree.statements() {
                let mut accesses = self.scop.shared_accesses(statement);
                let write = accesses.find(|access| access.writes() && !access.conditional)?;
                iteration.insert(
                    statement,
                    write.subscripts.get(dimension)?.affine()?.clone(),
                );
            }
            Some(Loop::sequential(iteration))
        };
        (0..).map_while(along).collect()
    }

    /// Whether the loop's iteration settles the cell along some axis, so that a tile of it would
    /// leave ranks idle.
    pub(super) fn follows_cells(&self, leaf: &Leaf, around: &Loop) -> Result<bool> {
        let cell = self.placement(leaf)?.cell;
        let iteration = leaf.iterations([around])?;
        for axis in 0..cell.dim(Dim::Out)? {
            let along = coordinate(&cell, axis)?;
            if is_determined(&along, &iteration)?
                && !is_determined(&along, &leaf.instances.to_nothing()?)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn any_follows_cells(&self, tree: &Tree, around: &Loop) -> Result<bool> {
        for leaf in tree.leaves() {
            if self.follows_cells(leaf, around)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The views of the part's accesses. An access that is local within the part needs none.
    pub(super) fn views(&self, part: &Part) -> Result<BTreeMap<AccessId, ViewKind>> {
        let mut views = BTreeMap::new();
        for leaf in part.tree.leaves() {
            for id in self.scop.access_ids(leaf.statement) {
                let Some(kind) = self.policy.view(self.scop, id) else {
                    continue;
                };
                let placement = self.placement(leaf)?;
                if distance(self.scop, &self.partition, &placement, &self.scop[id])?
                    != Distance::Local
                {
                    views.insert(id, kind);
                }
            }
        }
        Ok(views)
    }

    /// Whether the part could be a phase if its values in place arrived in time: it lies on one
    /// template, no value that it produces is read through a view, and an array that one statement
    /// writes through a view is used by no other statement.
    pub(super) fn is_uniform(&self, part: &Part) -> Result<bool> {
        if !self.is_on_one_template(part) {
            return Ok(false);
        }
        let views = self.views(part)?;
        if part.flows.iter().any(|flow| views.contains_key(&flow.read)) {
            return Ok(false);
        }
        let statements = part.tree.statements();
        for (id, kind) in views {
            let mut users = self
                .scop
                .accesses_to(self.scop[id].array)
                .map(|(user, _)| user);
            if kind != ViewKind::ReadOnly
                && users.any(|user| user != id.statement && statements.contains(&user))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether it is known that no dependence in place joins two cells.
    pub(super) fn has_independent_cells(&self, part: &Part) -> Result<bool> {
        let Some(constraints) = &part.constraints else {
            return Ok(false);
        };
        for dependence in &constraints.0 {
            if dependence.kind != DependenceKind::Given
                && let Some(array) = dependence.array
                && self.policy.has_only_views(self.scop, array, &[])
            {
                continue;
            }
            let from = &self.partition.placement(dependence.source).cell;
            let to = &self.partition.placement(dependence.sink).cell;
            if !dependence.relation.is_subset(&from.meets(to)?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn can_be_phase(&self, part: &Part) -> Result<bool> {
        let has_flow_in_place = part.flows.iter().any(|flow| !flow.has_view);
        if has_flow_in_place || !self.is_uniform(part)? {
            return Ok(false);
        }
        // A rank runs its blocks of a cyclic template one after another.
        Ok(!self.template(part).is_cyclic() || self.has_independent_cells(part)?)
    }

    /// The part as a phase under the partition's placement.
    pub(super) fn phase(&self, part: &Part) -> Result<Phase> {
        let mut phase = Phase {
            loops: part.outer.clone(),
            body: part.tree.clone(),
            template: self.template_id(part),
            cells: BTreeMap::new(),
            block_order: BlockOrder::Concurrent,
            views: self.views(part)?,
            notes: part.notes.clone(),
        };
        if self.partition.is_spread_sum(part.tree.statements()[0]) {
            let grid = &self.template(part).grid;
            let note = format!("the sums are cut into layers, on {grid}");
            phase.notes.push(note);
        }
        if self.has_independent_cells(part)? {
            phase.block_order = BlockOrder::Independent;
        }
        for leaf in part.tree.leaves() {
            phase
                .cells
                .insert(leaf.statement, self.placement(leaf)?.cell);
            for id in self.scop.access_ids(leaf.statement) {
                if phase.views.contains_key(&id) && self.is_better_kept(&phase, leaf, id)? {
                    phase.views.remove(&id);
                }
            }
        }
        Ok(phase)
    }

    /// An input that every execution would fetch again is better sent once, and kept in place.
    /// The exception is a matrix of which each execution reads a different panel.
    fn is_better_kept(&self, phase: &Phase, leaf: &Leaf, id: AccessId) -> Result<bool> {
        let access = &self.scop[id];
        if self.scop.is_written(access.array) || phase.loops.is_empty() {
            return Ok(false);
        }
        if access.subscripts.len() < 2 {
            return Ok(true);
        }
        let iteration = phase.iteration(leaf)?;
        for depth in 0..phase.loops.len() {
            if is_determined(&coordinate(&iteration, depth)?, &access.relation)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
