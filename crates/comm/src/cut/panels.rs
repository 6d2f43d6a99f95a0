//! Panels: a loop is tiled and moved outside the phase, so that views hold a slice of their
//! operands, and a rank's memory stays small.
//!
//! ```text
//! phase { i, j, k }    =>    k/256, phase { i, j, k }
//! ```
//!
//! For a matrix product this is SUMMA (van de Geijn and Watts, "SUMMA: Scalable Universal Matrix
//! Multiplication Algorithm", 1997).

use tilewright_isl::{Dim, Map};
use tilewright_model::{Access, Leaf, Loop, Result, Tree};

use super::Cutter;
use super::part::{Part, common_loops};
use crate::relations::{coordinate, is_determined};

/// The width of a panel, which is the number of steps that a register tile makes at a time.
const PANEL_STEPS: i64 = 256;

/// An access through a view of two or more dimensions, of which the outer loops bound none.
struct LargeView<'a> {
    leaf: &'a Leaf,
    access: &'a Access,
}

/// Whether each `elements(k)` is less wide than a panel along some dimension.
fn is_thin(elements: &Map) -> Result<bool> {
    let spread = elements.reverse()?.apply_range(elements)?.deltas()?;
    for dimension in 0..elements.dim(Dim::Out)? {
        // A width that does not fit a machine integer is no small one.
        if let Ok(Some(width)) = spread.greatest(dimension)
            && width < PANEL_STEPS
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Cutter<'_> {
    fn large_views<'p>(&'p self, part: &'p Part) -> Result<Vec<LargeView<'p>>> {
        let views = self.views(part)?;
        let mut large = Vec::new();
        for leaf in part.tree.leaves() {
            for id in views.keys().filter(|id| id.statement == leaf.statement) {
                let access = &self.scop[*id];
                if access.subscripts.len() < 2 {
                    continue;
                }
                let instances = leaf.iterations(&part.outer)?.reverse()?;
                if !is_thin(&instances.apply_range(&access.relation)?)? {
                    large.push(LargeView { leaf, access });
                }
            }
        }
        Ok(large)
    }

    pub(super) fn wants_panels(&self, part: &Part) -> Result<bool> {
        Ok(self.constraints_for_search(part).is_some() && !self.large_views(part)?.is_empty())
    }

    /// The part in panels along the best loop, or as one phase if none helps.
    pub(super) fn in_panels(&mut self, part: &Part) -> Result<Tree> {
        let Some(around) = self.best_loop_for_panels(part)? else {
            return self.as_one_phase(part);
        };
        let panels = around.tiles(PANEL_STEPS)?;
        let note = format!("remote operands come in panels of {PANEL_STEPS}");
        let phase = self.as_one_phase(&part.inside(&panels)?.noting(note))?;
        Ok(panels.around(phase))
    }

    fn best_loop_for_panels<'p>(&self, part: &'p Part) -> Result<Option<&'p Loop>> {
        let Some(constraints) = &part.constraints else {
            return Ok(None);
        };
        let large_views = self.large_views(part)?;
        let mut best = None;
        let mut best_score = 0;
        for around in common_loops(&part.tree) {
            let mut score = 0;
            for view in &large_views {
                score += self.score(view, around)?;
            }
            if score > best_score && constraints.allow(around)? {
                best = Some(around);
                best_score = score;
            }
        }
        Ok(best)
    }

    /// Two points for each dimension of the view that tiles of the loop would bound. Three if the
    /// owners cut that dimension, since a panel then comes from few of them.
    fn score(&self, view: &LargeView, around: &Loop) -> Result<usize> {
        if self.follows_cells(view.leaf, around)? {
            return Ok(0);
        }
        let iteration = view.leaf.iterations([around])?;
        let home = self.partition.home(view.access.array);
        let mut score = 0;
        for dimension in 0..view.access.subscripts.len() {
            if is_determined(&iteration, &coordinate(&view.access.relation, dimension)?)? {
                score += if home.axis_of(dimension).is_some() {
                    3
                } else {
                    2
                };
            }
        }
        Ok(score)
    }
}
