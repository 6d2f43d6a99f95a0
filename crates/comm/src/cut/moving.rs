//! Redistribution: for one phase the written arrays are cut along a dimension that no dependence crosses.

use itertools::Itertools;
use tilewright_isl::{Map, Space};
use tilewright_model::{Result, Storage, Tree};
use tilewright_partition::{Axis, Cut, Grid, Template, TemplateId};
use tilewright_tiling::Constraints;

use super::{Cutter, Part};
use crate::policy::ViewKind;
use crate::{Phase, is_broadcast};

impl Cutter<'_> {
    pub(super) fn redistributed(
        &mut self,
        part: &Part,
        constraints: &Constraints,
    ) -> Result<Option<Tree>> {
        let scop = self.scop;
        let statements = part.tree.statements();
        let accesses = statements
            .iter()
            .flat_map(|id| scop.shared_accesses(*id).map(|access| (*id, access)))
            .collect_vec();
        let written = accesses
            .iter()
            .filter(|(_, it)| it.writes())
            .map(|(_, it)| it.array)
            .unique()
            .collect_vec();
        if self.partition.stationary.is_some()
            || !written.iter().all(|it| {
                self.policy
                    .may_move(scop, *it, &statements)
                    .unwrap_or(false)
            })
        {
            return Ok(None);
        }
        for (dimension, cells) in self.written_subscripts(part).into_iter().enumerate() {
            let is_on_cell = |(id, access): &(_, &tilewright_model::Access)| {
                let subscript = access.subscripts.get(dimension).and_then(|it| it.affine());
                !written.contains(&access.array)
                    || subscript.is_some_and(|it| it.is_equal(cells.of(*id)).unwrap_or(false))
            };
            if !accesses.iter().all(is_on_cell) || constraints.independent(scop, &cells)?.is_none()
            {
                continue;
            }
            let mut phase = Phase {
                template: TemplateId(self.partition.templates.len()),
                is_apart: false,
                ..self.phase(
                    &part
                        .clone()
                        .noting("the written arrays are redistributed for this phase"),
                )?
            };
            let mut span = Space::anonymous(1)?.empty()?;
            phase.views.clear();
            for leaf in part.tree.leaves() {
                let cell = Map::from_functions(&leaf.instances, [cells.of(leaf.statement)])?;
                span = span.union(&cell.range()?)?.coalesce()?;
                phase.cells.insert(leaf.statement, cell);
                for (position, access) in scop[leaf.statement].accesses.iter().enumerate() {
                    let travels = scop[access.array].storage != Storage::Private
                        && !is_broadcast(scop, access.array);
                    if written.contains(&access.array) {
                        phase
                            .views
                            .insert((leaf.statement, position), ViewKind::Moved);
                    } else if travels && self.policy.may_stage(scop, access.array)? {
                        phase
                            .views
                            .insert((leaf.statement, position), ViewKind::Staged);
                    }
                }
            }
            self.partition.templates.push(Template {
                grid: Grid::open(1),
                axes: vec![Axis {
                    cut: Cut::Block,
                    span,
                    origin: 0,
                }],
            });
            return Ok(Some(self.mark(phase)));
        }
        Ok(None)
    }
}
