//! Large phases for parts whose values in place cross ranks: deep halos, and pipelines.

use itertools::Itertools;
use tilewright_isl::{Map, PwAff};
use tilewright_model::{Loop, Result, StatementId, Tree};
use tilewright_tiling::{Constraints, least_slope};

use super::{Cutter, Part};
use crate::boxes::has_whole_rows;

/// The time steps of a phase, and the columns of a pipeline's stage, that the cost model is offered.
const STEPS: [i64; 3] = [8, 32, 256];
const PIPELINE_STEPS: [i64; 2] = [8, 32];
const STAGE_WIDTHS: [i64; 2] = [64, 512];

/// `slope time + sign space + shift(statement)`, along which no dependence runs backwards.
struct Edge {
    slope: i64,
    sign: i64,
    line: Loop,
    /// The greatest shift. The least is 0.
    most_shift: i64,
}

impl Edge {
    fn find(
        time: &Loop,
        space: &Loop,
        sign: i64,
        constraints: &Constraints,
    ) -> Result<Option<Edge>> {
        let space = space.map(|_, point| point.scale(sign))?;

        let Some((slope, line)) = least_slope(time, &space, constraints)? else {
            return Ok(None);
        };
        let mut most_shift = 0;
        for (id, function) in &line.iteration {
            let shift = function
                .sub(&time.of(*id).scale(slope)?)?
                .sub(space.of(*id))?
                .coalesce()?;
            let Some(shift) = shift.as_constant()? else {
                return Ok(None);
            };
            most_shift = most_shift.max(shift);
        }
        Ok(Some(Edge {
            slope,
            sign,
            line,
            most_shift,
        }))
    }

    /// The line with time counted from the start of its tile of `steps`.
    fn in_tile(&self, id: StatementId, tile: &Loop, steps: i64) -> tilewright_isl::Result<PwAff> {
        self.line
            .of(id)
            .sub(&tile.of(id).scale(self.slope * steps)?)
    }
}

impl Cutter<'_> {
    /// Phases of several time steps. A rank also computes all that its cells depend on within one:
    /// `{ x -> c : edge(x) <= edge(last step, c) for both edges along each axis }`.
    pub(super) fn with_deep_halos(
        &mut self,
        part: &Part,
        constraints: &Constraints,
    ) -> Result<Vec<Tree>> {
        let (Tree::Loop(time, _), mut edges) = (&part.tree, Vec::new()) else {
            return Ok(Vec::new());
        };
        let accumulates = self
            .views(part)?
            .values()
            .any(|kind| *kind != crate::ViewKind::Staged);
        let mut accesses = part
            .tree
            .statements()
            .into_iter()
            .flat_map(|id| self.scop.shared_accesses(id));
        let is_ragged = accesses.any(|it| !has_whole_rows(self.scop, it.array).unwrap_or(false));
        if accumulates
            || is_ragged
            || part
                .tree
                .leaves()
                .into_iter()
                .any(|leaf| self.follows_cells(leaf, time).unwrap_or(true))
        {
            return Ok(Vec::new());
        }
        for (axis, sign) in (0..self.template(part).axes.len()).cartesian_product([1, -1]) {
            let Some(edge) = Edge::find(time, &self.along(part, axis)?, sign, constraints)? else {
                return Ok(Vec::new());
            };
            edges.push(edge);
        }
        let mut ways = Vec::new();
        for steps in STEPS {
            let tile = time.tiles(steps)?;
            let note = format!(
                "ranks exchange deep halos once in {steps} steps, and compute their overlap twice"
            );
            let mut phase = self.phase(&part.inside(&tile)?.noting(note))?;
            for leaf in part.tree.leaves() {
                let mut executors = leaf.instances.to_nothing()?;
                for sides in edges.chunks(2) {
                    let reach = |edge: &Edge| {
                        let end = edge.slope * (steps - 1) + edge.most_shift;
                        let bound = edge
                            .in_tile(leaf.statement, &tile, steps)?
                            .plus(-end)?
                            .to_map()?;
                        bound.apply_range(
                            &format!("{{ [bound] -> [c] : {}c >= bound }}", edge.sign)
                                .parse::<Map>()?,
                        )
                    };
                    executors = executors
                        .flat_range_product(&reach(&sides[0])?.intersect(&reach(&sides[1])?)?)?;
                }
                phase.recomputed.insert(leaf.statement, executors);
            }
            phase.is_apart = false;
            ways.push(tile.around(self.mark(phase)));
        }
        Ok(ways)
    }

    /// Phases in which ranks take turns. A rank goes on to the next stage while its neighbour does this one.
    pub(super) fn in_pipelines(
        &mut self,
        part: &Part,
        constraints: &Constraints,
    ) -> Result<Vec<Tree>> {
        let axes: Vec<_> = (0..self.template(part).axes.len())
            .map(|axis| self.along(part, axis))
            .try_collect()?;
        let mut signs = Vec::new();
        for cells in &axes {
            let sign = if constraints.allow(cells)? { 1 } else { -1 };
            signs.extend(
                (sign > 0 || constraints.allow(&cells.map(|_, cell| cell.neg())?)?).then_some(sign),
            );
        }
        if signs.len() < axes.len() {
            return self.in_skewed_pipelines(part, constraints, &axes);
        }
        let mut choices = vec![Vec::new()];
        if let Some(across) = self
            .crosswise(part)?
            .into_iter()
            .find(|it| constraints.allow(it).unwrap_or(false))
        {
            choices = STAGE_WIDTHS
                .iter()
                .map(|width| Ok(vec![across.tiles(*width)?]))
                .collect::<Result<_>>()?;
        }
        let mut ways = Vec::new();
        for loops in choices {
            let stage = loops
                .iter()
                .try_fold(part.clone(), |part, around| part.inside(around))?;
            let note = if loops.is_empty() {
                "ranks take turns"
            } else {
                "ranks form a pipeline"
            };
            let phase = crate::Phase {
                turns: signs.clone(),
                is_apart: false,
                ..self.phase(&stage.noting(note))?
            };
            ways.push(Tree::nest(loops, self.mark(phase)));
        }
        Ok(ways)
    }

    /// For sweeps such as Gauss-Seidel's. Within a tile of time steps the blocks slide back, so
    /// that all values flow one way.
    fn in_skewed_pipelines(
        &mut self,
        part: &Part,
        constraints: &Constraints,
        axes: &[Loop],
    ) -> Result<Vec<Tree>> {
        let Tree::Loop(time, body) = &part.tree else {
            return Ok(Vec::new());
        };
        let mut written = part
            .tree
            .statements()
            .into_iter()
            .flat_map(|id| self.scop.shared_accesses(id))
            .filter(|it| it.writes());
        if written.any(|it| self.policy.has_views(self.scop, it.array))
            || part
                .tree
                .leaves()
                .into_iter()
                .any(|leaf| self.follows_cells(leaf, time).unwrap_or(true))
        {
            return Ok(Vec::new());
        }
        let edge = |space: &Loop| match Edge::find(time, space, 1, constraints)? {
            None => Edge::find(time, space, -1, constraints),
            found => Ok(found),
        };
        let Some(edges) = axes.iter().map(edge).collect::<Result<Option<Vec<_>>>>()? else {
            return Ok(Vec::new());
        };
        let inner = self.crosswise(&Part {
            tree: (**body).clone(),
            ..part.clone()
        })?;
        let Some(across) = inner
            .iter()
            .find_map(|space| edge(space).transpose())
            .transpose()?
        else {
            return Ok(Vec::new());
        };
        let mut ways = Vec::new();
        for (steps, width) in PIPELINE_STEPS.into_iter().zip(STAGE_WIDTHS) {
            let tile = time.tiles(steps)?;
            let stages = across
                .line
                .map(|id, _| across.in_tile(id, &tile, steps))?
                .tiles(width)?;
            let note = format!("ranks form a pipeline of tiles that are {steps} steps by {width}");
            let mut phase = self.phase(&part.inside(&tile)?.inside(&stages)?.noting(note))?;
            for leaf in part.tree.leaves() {
                let cell =
                    |edge: &Edge| edge.in_tile(leaf.statement, &tile, steps)?.scale(edge.sign);
                let cell: Vec<_> = edges.iter().map(cell).try_collect()?;
                phase
                    .cells
                    .insert(leaf.statement, Map::from_functions(&leaf.instances, &cell)?);
            }
            (phase.turns, phase.is_apart) = (edges.iter().map(|edge| edge.sign).collect(), false);
            ways.push(Tree::nest([tile, stages], self.mark(phase)));
        }
        Ok(ways)
    }

    /// Directions that cross no cell's border: common loops, and the written arrays' subscripts.
    fn crosswise(&self, part: &Part) -> Result<Vec<Loop>> {
        let statements = part.tree.statements();
        let own = |around: &Loop| {
            Loop::sequential(
                statements
                    .iter()
                    .map(|id| (*id, around.of(*id).clone()))
                    .collect(),
            )
        };
        let mut directions = part.common_loops().into_iter().map(own).collect_vec();
        directions.extend(self.written_subscripts(part));
        let is_free = |around: &Loop| {
            part.tree
                .leaves()
                .into_iter()
                .all(|leaf| self.follows_cells(leaf, around).is_ok_and(|it| !it))
        };
        Ok(directions.into_iter().filter(is_free).collect())
    }

    /// For each dimension that all statements write at an affine position, the loop over that subscript.
    pub(super) fn written_subscripts(&self, part: &Part) -> Vec<Loop> {
        let along = |dimension: usize| {
            let subscript = |id: StatementId| {
                let write = self
                    .scop
                    .shared_accesses(id)
                    .find(|it| it.writes() && !it.conditional)?;
                Some((id, write.subscripts.get(dimension)?.affine()?.clone()))
            };
            part.tree
                .statements()
                .into_iter()
                .map(subscript)
                .collect::<Option<_>>()
                .map(Loop::sequential)
        };
        (0..).map_while(along).collect()
    }
}
