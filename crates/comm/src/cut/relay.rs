//! A relay: ordered sums pass from rank to rank in stages, and each rank holds just one stage.
//!
//! With `A` stationary and cut along `k`, every rank adds to all of `C[i][j]`, and the additions must
//! keep their order. In a pipeline each rank would keep all of `C` in place. In a relay it fetches
//! the columns of one stage, adds its part and writes them back, a round later than the rank before:
//!
//! ```text
//! round     0   1   2   3   4
//! rank 0    0   1   2   -   -       the stage that it runs
//! rank 1    -   0   1   2   -
//! rank 2    -   -   0   1   2
//! ```

use tilewright_model::{ArrayId, Loop, Result, Tree};
use tilewright_tiling::Constraints;

use super::Cutter;
use super::part::Part;
use crate::boxes::has_whole_rows;
use crate::phase::{BlockOrder, Direction, MOST_LOOPS_AROUND};
use crate::policy::{ViewKind, ViewsOf};

/// The subscripts in a stage.
const STAGE_WIDTH: i64 = 64;

impl Cutter<'_> {
    /// The part as a relay, if the layout asks for relays and ranks add to the same matrices in turn.
    pub(super) fn relayed(
        &mut self,
        part: &Part,
        constraints: &Constraints,
    ) -> Result<Option<Tree>> {
        if self.policy.views_of != ViewsOf::OrderedSums {
            return Ok(None);
        }
        let written = self.written_arrays(&part.tree.statements());
        if !self.may_be_relayed(part, &written)? {
            return Ok(None);
        }
        let Some((axis, direction)) = self.axis_of_relay(part, &written, constraints)? else {
            return Ok(None);
        };
        // Stages along a later dimension come from all owners of rows, and not from one at a time.
        for along in self.loops_over_written_subscripts(&part.tree).iter().rev() {
            if self.any_follows_cells(&part.tree, along)?
                || !self.cuts_apart(part, &written, along)?
            {
                continue;
            }
            let stages = along.tiles(STAGE_WIDTH)?;
            let note = "ranks relay the results, each a stage behind the one before";
            let mut phase = self.phase(&part.inside(&stages)?.noting(note))?;
            phase.block_order = BlockOrder::Relayed { axis, direction };
            for statement in part.tree.statements() {
                for id in self.scop.access_ids(statement) {
                    if written.contains(&self.scop[id].array) {
                        phase.views.insert(id, ViewKind::Redistributed);
                    }
                }
            }
            return Ok(Some(stages.around(self.mark(phase))));
        }
        Ok(None)
    }

    /// Whether the part can be a phase on blocks, and writes only matrices that may have views. A
    /// vector is small enough to be kept in place.
    fn may_be_relayed(&self, part: &Part, written: &[ArrayId]) -> Result<bool> {
        for &array in written {
            let home = self.partition.home(array);
            let is_in_boxes = !home.is_replicated && !home.is_mapped();
            if self.scop[array].rank() < 2 || !is_in_boxes || !has_whole_rows(self.scop, array)? {
                return Ok(false);
            }
        }
        let has_room_for_stages = part.outer.len() < MOST_LOOPS_AROUND;
        Ok(has_room_for_stages && !self.template(part).is_cyclic() && self.is_uniform(part)?)
    }

    /// The one axis along which cells share written elements, and the way that those go.
    fn axis_of_relay(
        &self,
        part: &Part,
        written: &[ArrayId],
        constraints: &Constraints,
    ) -> Result<Option<(usize, Direction)>> {
        let mut sharing = Vec::new();
        for (axis, cells) in self.loops_over_cells(part)?.into_iter().enumerate() {
            if !self.cuts_apart(part, written, &cells)? {
                sharing.push((axis, cells));
            }
        }
        let [(axis, cells)] = &sharing[..] else {
            return Ok(None);
        };
        let direction = Direction::of_dependences(cells, constraints)?;
        Ok(direction.map(|direction| (*axis, direction)))
    }

    /// Whether the loop's counter is the same subscript in all accesses to the written arrays.
    /// Different iterations then have boxes that do not meet.
    fn cuts_apart(&self, part: &Part, written: &[ArrayId], around: &Loop) -> Result<bool> {
        let statements = part.tree.statements();
        let dimensions = written.iter().map(|array| self.scop[*array].rank()).min();
        for dimension in 0..dimensions.unwrap_or(0) {
            if self.stays_in_cell(&statements, written, dimension, around)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
