//! Panels: a loop is tiled and moved outside the phase, so that views hold a slice of their operands.
//!
//! ```text
//! phase { i, j, k }    =>    k/256, phase { i, j, k }      which for a matrix product is SUMMA
//! ```

use tilewright_isl::Dim;
use tilewright_model::{Access, Leaf, Loop, Result, Tree};

use super::{Cutter, Part};
use crate::phase::{coordinate, is_determined};

/// As many steps as a register tile makes at a time.
const WIDTH: i64 = 256;

impl Cutter<'_> {
    /// The accesses through views of two or more dimensions, of which the outer loops bound none.
    fn unbounded<'p>(&'p self, part: &'p Part) -> Result<Vec<(&'p Leaf, &'p Access)>> {
        let views = self.views(part)?;
        let mut found = Vec::new();
        for leaf in part.tree.leaves() {
            let when = leaf.iterations(&part.outer)?;
            for (_, position) in views.keys().filter(|(id, _)| *id == leaf.statement) {
                let access = &self.scop[leaf.statement].accesses[*position];
                let elements = when.reverse()?.apply_range(&access.relation)?;
                let spread = elements.reverse()?.apply_range(&elements)?.deltas()?;
                let mut widths =
                    (0..elements.dim(Dim::Out)?).map(|it| spread.greatest(it).ok().flatten());
                if access.subscripts.len() > 1
                    && widths.all(|width| width.is_none_or(|width| width >= WIDTH))
                {
                    found.push((leaf, access));
                }
            }
        }
        Ok(found)
    }

    pub(super) fn wants_panels(&self, part: &Part) -> Result<bool> {
        Ok(part.constraints.is_some() && !self.unbounded(part)?.is_empty())
    }

    /// Tiles the loop that bounds the most views, best along a dimension that their owners cut.
    pub(super) fn in_panels(&mut self, part: &Part) -> Result<Tree> {
        let (unbounded, mut best): (_, Option<(usize, &Loop)>) = (self.unbounded(part)?, None);
        for around in part.common_loops() {
            let mut score = 0;
            for (leaf, access) in &unbounded {
                let point = leaf.iterations([around])?;
                let home = self.partition.home(access.array);
                let is_free = !self.follows_cells(leaf, around)?;
                for dimension in (0..access.subscripts.len()).filter(|_| is_free) {
                    let bounds = is_determined(&point, &coordinate(&access.relation, dimension)?)?;
                    score += usize::from(bounds)
                        * (2 + usize::from(home.dimensions.contains(&dimension)));
                }
            }
            let is_legal = || {
                part.constraints
                    .as_ref()
                    .map_or(Ok(false), |it| it.allow(around))
            };
            if score > best.map_or(0, |(score, _)| score) && is_legal()? {
                best = Some((score, around));
            }
        }
        let Some((_, around)) = best else {
            return Ok(self.mark(self.phase(part)?));
        };
        let panels = around.tiles(WIDTH)?;
        let inner = part
            .inside(&panels)?
            .noting(format!("remote operands come in panels of {WIDTH}"));
        Ok(panels.around(self.mark(self.phase(&inner)?)))
    }

    /// Whether the loop's iteration settles the cell along some axis, so that a tile of it would idle ranks.
    pub(super) fn follows_cells(&self, leaf: &Leaf, around: &Loop) -> Result<bool> {
        let cell = self.placement(leaf)?.cell;
        let point = leaf.iterations([around])?;
        for axis in 0..cell.dim(Dim::Out)? {
            let along = coordinate(&cell, axis)?;
            if is_determined(&along, &point)?
                && !is_determined(&along, &leaf.instances.to_nothing()?)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
