//! Redistribution: for one phase the written arrays are cut along a dimension that no dependence
//! crosses.
//!
//! A sweep down the columns of a matrix that lies in rows would be a pipeline. Instead each rank
//! can fetch whole columns, sweep them by itself, and write them back.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Map, Space};
use tilewright_model::{AccessId, ArrayId, Loop, Result, StatementId, Tree};
use tilewright_partition::{Template, TemplateId};
use tilewright_tiling::Constraints;

use super::Cutter;
use super::part::Part;
use crate::analysis::may_travel;
use crate::phase::{BlockOrder, Phase};
use crate::policy::ViewKind;

impl Cutter<'_> {
    pub(super) fn redistributed(
        &mut self,
        part: &Part,
        constraints: &Constraints,
    ) -> Result<Option<Tree>> {
        let scop = self.scop;
        if self.partition.stationary.is_some() {
            return Ok(None);
        }
        let statements = part.tree.statements();
        let written = self.written_arrays(&statements);
        for &array in &written {
            // Only its owners may ever hold it in place, since a view is written back to them
            // alone.
            if !self.policy.has_only_views(scop, array, &statements)
                || !self.policy.allows_views(scop, array)?
            {
                return Ok(None);
            }
        }
        for (dimension, cells) in self
            .loops_over_written_subscripts(&part.tree)
            .iter()
            .enumerate()
        {
            if self.stays_in_cell(&statements, &written, dimension, cells)?
                && constraints.independent(scop, cells)?.is_some()
            {
                return self.on_new_template(part, &written, cells).map(Some);
            }
        }
        Ok(None)
    }

    pub(super) fn written_arrays(&self, statements: &[StatementId]) -> Vec<ArrayId> {
        statements
            .iter()
            .flat_map(|statement| self.scop.shared_accesses(*statement))
            .filter(|access| access.writes())
            .map(|access| access.array)
            .unique()
            .collect()
    }

    /// Whether every access to a written array has its instance's cell as this subscript.
    pub(super) fn stays_in_cell(
        &self,
        statements: &[StatementId],
        written: &[ArrayId],
        dimension: usize,
        cells: &Loop,
    ) -> Result<bool> {
        for &statement in statements {
            for access in self.scop.shared_accesses(statement) {
                if !written.contains(&access.array) {
                    continue;
                }
                match access
                    .subscripts
                    .get(dimension)
                    .and_then(|subscript| subscript.affine())
                {
                    Some(subscript) if subscript.is_equal(cells.of(statement))? => {}
                    _ => return Ok(false),
                }
            }
        }
        Ok(true)
    }

    /// The part as a phase on a line of all ranks, which share the iterations of `cells`.
    fn on_new_template(&mut self, part: &Part, written: &[ArrayId], cells: &Loop) -> Result<Tree> {
        let mut phase = Phase {
            loops: part.outer.clone(),
            body: part.tree.clone(),
            template: TemplateId(self.partition.templates.len()),
            cells: BTreeMap::new(),
            block_order: BlockOrder::Concurrent,
            views: BTreeMap::new(),
            notes: part.notes.clone(),
        };
        phase
            .notes
            .push("the written arrays are redistributed for this phase".to_owned());
        let mut span = Space::anonymous(1)?.empty()?;
        for leaf in part.tree.leaves() {
            let cell = Map::from_functions(&leaf.instances, [cells.of(leaf.statement)])?;
            span = span.union(&cell.range()?)?.coalesce()?;
            phase.cells.insert(leaf.statement, cell);
            for id in self.scop.access_ids(leaf.statement) {
                if let Some(kind) = self.view_on_new_template(id, written)? {
                    phase.views.insert(id, kind);
                }
            }
        }
        self.partition.templates.push(Template::line(span));
        Ok(self.mark(phase))
    }

    fn view_on_new_template(
        &self,
        access: AccessId,
        written: &[ArrayId],
    ) -> Result<Option<ViewKind>> {
        let array = self.scop[access].array;
        if written.contains(&array) {
            return Ok(Some(ViewKind::Redistributed));
        }
        if may_travel(self.scop, array) && self.policy.allows_views(self.scop, array)? {
            return Ok(Some(ViewKind::ReadOnly));
        }
        Ok(None)
    }
}
