//! Large phases for stencils, whose values cross ranks without views: deep halos, and pipelines.
//!
//! Time runs upwards in these pictures, and `|` is the border between two ranks.
//!
//! ```text
//!   deep halos                      a skewed pipeline
//!
//!   0 0 0 0 | 1 1 1 1               0 1 1 1 | 1 1 1 1
//!   0 0 0 x | x 1 1 1               0 0 1 1 | 1 1 1 1
//!   0 0 x x | x x 1 1               0 0 0 1 | 1 1 1 1
//!   0 x x x | x x x 1               0 0 0 0 | 1 1 1 1
//! ```
//!
//! With deep halos both ranks compute each `x`, and need no message for four steps. In the skewed
//! pipeline the blocks slide back at each step, so that rank 0 never needs a value of rank 1.

use std::collections::BTreeMap;

use tilewright_isl::{self as isl, Map, PwAff};
use tilewright_model::{Leaf, Loop, Result, StatementId, Tree};
use tilewright_tiling::{Constraints, least_slope};

use super::Cutter;
use super::part::{Part, common_loops};
use crate::boxes::has_whole_rows;
use crate::phase::{BlockOrder, Direction};
use crate::policy::ViewKind;
use crate::relations::is_determined;

/// The numbers of time steps that are tried for a phase with deep halos. The cost model picks one.
const HALO_STEPS: [i64; 3] = [8, 32, 256];
/// The sizes that are tried for a pipeline's stage: 8 time steps by 64 columns, and 32 by 512.
const STAGE_STEPS: [i64; 2] = [8, 32];
const STAGE_WIDTHS: [i64; 2] = [64, 512];

/// A face of the cone of dependences: no dependence runs backwards along
/// `slope * time + direction * space + shift(statement)`.
///
/// `A[t + 1][i] = A[t][i - 1] + A[t][i + 1]` has the faces `t + i` and `t - i`, both of slope 1.
struct Face {
    slope: i64,
    direction: Direction,
    /// The whole expression, as a function of each statement's instances.
    line: Loop,
    /// The greatest shift of any statement. The least shift is 0.
    greatest_shift: i64,
}

/// Tiles of a time loop.
struct TimeTiles {
    tile: Loop,
    steps: i64,
}

impl TimeTiles {
    fn new(time: &Loop, steps: i64) -> Result<TimeTiles> {
        Ok(TimeTiles {
            tile: time.tiles(steps)?,
            steps,
        })
    }
}

impl Face {
    fn find(
        time: &Loop,
        space: &Loop,
        direction: Direction,
        constraints: &Constraints,
    ) -> Result<Option<Face>> {
        let space = space.map(|_, point| point.scale(direction.sign()))?;
        let Some((slope, line)) = least_slope(time, &space, constraints)? else {
            return Ok(None);
        };
        let mut greatest_shift = 0;
        for (&statement, function) in &line.iteration {
            let shift = function
                .sub(&time.of(statement).scale(slope)?)?
                .sub(space.of(statement))?
                .coalesce()?;
            let Some(shift) = shift.as_constant()? else {
                return Ok(None);
            };
            greatest_shift = greatest_shift.max(shift);
        }
        Ok(Some(Face {
            slope,
            direction,
            line,
            greatest_shift,
        }))
    }

    fn in_either_direction(
        time: &Loop,
        space: &Loop,
        constraints: &Constraints,
    ) -> Result<Option<Face>> {
        match Face::find(time, space, Direction::Up, constraints)? {
            Some(face) => Ok(Some(face)),
            None => Face::find(time, space, Direction::Down, constraints),
        }
    }

    /// The line, with time counted from the start of its tile.
    fn in_tile(&self, statement: StatementId, tiles: &TimeTiles) -> isl::Result<PwAff> {
        let at_start = tiles.tile.of(statement).scale(self.slope * tiles.steps)?;
        self.line.of(statement).sub(&at_start)
    }

    /// `{ x -> [c] : line(x) <= line(the tile's last step, c) }`: along one axis, the cells whose
    /// results may depend on an instance, as far as this face tells.
    fn dependent_cells(&self, statement: StatementId, tiles: &TimeTiles) -> Result<Map> {
        let at_end = self.slope * (tiles.steps - 1) + self.greatest_shift;
        let bound = self.in_tile(statement, tiles)?.plus(-at_end)?.to_map()?;
        let beyond = format!("{{ [bound] -> [c] : {}c >= bound }}", self.direction.sign());
        Ok(bound.apply_range(&beyond.parse::<Map>()?)?)
    }
}

/// `{ instance -> each cell that depends on it within its tile }`, given both faces along each
/// axis.
fn overlapped_executors(leaf: &Leaf, cone: &[[Face; 2]], tiles: &TimeTiles) -> Result<Map> {
    let mut executors = leaf.instances.to_nothing()?;
    for [up, down] in cone {
        let above = up.dependent_cells(leaf.statement, tiles)?;
        let below = down.dependent_cells(leaf.statement, tiles)?;
        executors = executors.flat_range_product(&above.intersect(&below)?)?;
    }
    Ok(executors)
}

impl Cutter<'_> {
    /// Phases of several time steps, in which a rank also computes all that its cells depend on.
    pub(super) fn with_deep_halos(
        &mut self,
        part: &Part,
        constraints: &Constraints,
    ) -> Result<Vec<Tree>> {
        let Tree::Loop(time, _) = &part.tree else {
            return Ok(Vec::new());
        };
        if !self.may_recompute(part, time)? || self.any_follows_cells(&part.tree, time)? {
            return Ok(Vec::new());
        }
        let mut cone = Vec::new();
        for cells in self.loops_over_cells(part)? {
            if let Some(up) = Face::find(time, &cells, Direction::Up, constraints)?
                && let Some(down) = Face::find(time, &cells, Direction::Down, constraints)?
            {
                cone.push([up, down]);
            } else {
                return Ok(Vec::new());
            }
        }
        let mut ways = Vec::new();
        for steps in HALO_STEPS {
            let tiles = TimeTiles::new(time, steps)?;
            let note = format!(
                "ranks exchange deep halos once in {steps} steps, and compute their overlap twice"
            );
            let mut phase = self.phase(&part.inside(&tiles.tile)?.noting(note))?;
            let mut executors = BTreeMap::new();
            for leaf in part.tree.leaves() {
                executors.insert(leaf.statement, overlapped_executors(leaf, &cone, &tiles)?);
            }
            phase.block_order = BlockOrder::Overlapped(executors);
            ways.push(tiles.tile.around(self.mark(phase)));
        }
        Ok(ways)
    }

    /// Whether several ranks may compute the same instances of the part. A reduction would count
    /// such an instance twice. The box of a halo must lie inside the array, and must not have a row
    /// for every step, as that of `A[t][i]` would.
    fn may_recompute(&self, part: &Part, time: &Loop) -> Result<bool> {
        if self
            .views(part)?
            .values()
            .any(|kind| *kind != ViewKind::ReadOnly)
        {
            return Ok(false);
        }
        for leaf in part.tree.leaves() {
            for access in self.scop.shared_accesses(leaf.statement) {
                let has_time_levels = access.subscripts.len() > 1
                    && is_determined(&leaf.iterations([time])?, &access.relation)?;
                if has_time_levels || !has_whole_rows(self.scop, access.array)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Phases in which each rank waits for the ranks upstream.
    ///
    /// If a loop runs along the borders between blocks, its tiles are the pipeline's stages. A rank
    /// then works on the next stage while its downstream neighbour works on the current stage.
    pub(super) fn in_pipelines(
        &mut self,
        part: &Part,
        constraints: &Constraints,
    ) -> Result<Vec<Tree>> {
        let axes = self.loops_over_cells(part)?;
        let mut directions = Vec::new();
        for cells in &axes {
            match Direction::of_dependences(cells, constraints)? {
                Some(direction) => directions.push(direction),
                None => return self.in_skewed_pipelines(part, constraints, &axes),
            }
        }
        let block_order = BlockOrder::Pipelined(directions);
        let mut allowed = Vec::new();
        for along in self.loops_along_borders(&part.tree)? {
            if constraints.allow(&along)? {
                allowed.push(along);
            }
        }
        // A table that is filled by diagonals keeps its window for good, unless the stages follow
        // a subscript. The loops over those come last.
        if allowed.len() > 1 && self.has_far_flows(part)? {
            allowed.reverse();
        }
        if let Some(along) = allowed.first() {
            let mut ways = Vec::new();
            for width in STAGE_WIDTHS {
                let stages = along.tiles(width)?;
                let mut phase =
                    self.phase(&part.inside(&stages)?.noting("ranks form a pipeline"))?;
                phase.block_order = block_order.clone();
                ways.push(stages.around(self.mark(phase)));
            }
            return Ok(ways);
        }
        let mut phase = self.phase(&part.clone().noting("ranks take turns"))?;
        phase.block_order = block_order;
        Ok(vec![self.mark(phase)])
    }

    /// Pipelines for sweeps such as Gauss-Seidel's, whose values flow both ways. Within a tile of
    /// time steps the blocks slide back, so that all values flow one way.
    fn in_skewed_pipelines(
        &mut self,
        part: &Part,
        constraints: &Constraints,
        axes: &[Loop],
    ) -> Result<Vec<Tree>> {
        let Tree::Loop(time, body) = &part.tree else {
            return Ok(Vec::new());
        };
        // Sliding blocks write what they do not own, which rules out views of those arrays.
        let written = self.written_arrays(&part.tree.statements());
        let has_views = written
            .iter()
            .any(|array| self.policy.has_views(self.scop, *array));
        if has_views || self.any_follows_cells(&part.tree, time)? {
            return Ok(Vec::new());
        }
        let mut faces = Vec::new();
        for cells in axes {
            match Face::in_either_direction(time, cells, constraints)? {
                Some(face) => faces.push(face),
                None => return Ok(Vec::new()),
            }
        }
        for space in self.loops_along_borders(body)? {
            let Some(along) = Face::in_either_direction(time, &space, constraints)? else {
                continue;
            };
            let mut ways = Vec::new();
            for (steps, width) in STAGE_STEPS.into_iter().zip(STAGE_WIDTHS) {
                let tiles = TimeTiles::new(time, steps)?;
                ways.push(self.skewed_pipeline(part, &faces, &along, tiles, width)?);
            }
            return Ok(ways);
        }
        Ok(Vec::new())
    }

    /// The cells follow `faces`, and the stages are tiles of `along`.
    fn skewed_pipeline(
        &mut self,
        part: &Part,
        faces: &[Face],
        along: &Face,
        tiles: TimeTiles,
        width: i64,
    ) -> Result<Tree> {
        let skewed = along
            .line
            .map(|statement, _| along.in_tile(statement, &tiles))?;
        let stages = skewed.tiles(width)?;
        let note = format!(
            "ranks form a pipeline of tiles that are {} steps by {width}",
            tiles.steps
        );
        let mut phase = self.phase(&part.inside(&tiles.tile)?.inside(&stages)?.noting(note))?;
        for leaf in part.tree.leaves() {
            let mut cell = Vec::new();
            for face in faces {
                cell.push(
                    face.in_tile(leaf.statement, &tiles)?
                        .scale(face.direction.sign())?,
                );
            }
            phase
                .cells
                .insert(leaf.statement, Map::from_functions(&leaf.instances, &cell)?);
        }
        phase.block_order =
            BlockOrder::Pipelined(faces.iter().map(|face| face.direction).collect());
        Ok(Tree::nest([tiles.tile, stages], self.mark(phase)))
    }

    /// The common loops, and the loops over the written subscripts, that do not cross the borders
    /// between blocks.
    fn loops_along_borders(&self, tree: &Tree) -> Result<Vec<Loop>> {
        let statements = tree.statements();
        let mut candidates = Vec::new();
        for around in common_loops(tree) {
            let iteration = statements.iter().map(|id| (*id, around.of(*id).clone()));
            candidates.push(Loop::sequential(iteration.collect()));
        }
        candidates.extend(self.loops_over_written_subscripts(tree));
        let mut loops = Vec::new();
        for around in candidates {
            if !self.any_follows_cells(tree, &around)? {
                loops.push(around);
            }
        }
        Ok(loops)
    }
}
