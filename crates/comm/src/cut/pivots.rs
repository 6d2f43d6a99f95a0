//! Steps around a pivot, as in factorisations, triangular solves and Floyd-Warshall.
//!
//! A step holds the instances whose far operands lie in one cell, the pivot's. These instances are
//! split by where their own cell lies: before, at or after the pivot along each axis. The pieces
//! are then sorted by their dependences. For LU on a cyclic layout this gives the blocked
//! algorithm:
//!
//! ```text
//! k/b:  the diagonal block;  the blocks of its row;  those of its column;  the trailing blocks
//! ```

use std::cmp::Ordering;
use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;
use tilewright_isl::{PwAff, Set};
use tilewright_model::{Access, Leaf, Loop, Result, StatementId, Tree};
use tilewright_partition::Cut;
use tilewright_tiling::Constraints;

use super::Cutter;
use super::part::Part;
use crate::phase::Direction;
use crate::relations::{is_determined, simplified};

/// The most axes of a grid that is split at pivots. Each further axis would triple the pieces.
const MOST_AXES: usize = 2;

/// Where a cell may lie along one axis, compared with the pivot's.
const SIDES: [Ordering; 3] = [Ordering::Equal, Ordering::Less, Ordering::Greater];

impl Cutter<'_> {
    pub(super) fn around_pivots(
        &mut self,
        part: &Part,
        constraints: &Constraints,
    ) -> Result<Option<Tree>> {
        let template = self.template(part).clone();
        let feeds_views = part.flows.iter().any(|flow| flow.has_view);
        if !feeds_views || !self.is_on_one_template(part) || template.axes.len() > MOST_AXES {
            return Ok(None);
        }
        let cells = self.loops_over_cells(part)?;
        for (number, axis) in template.axes.iter().enumerate().rev() {
            let Some(pivot_subscripts) = self.loop_over_pivots(part, number)? else {
                continue;
            };
            let mut pivot_cells = pivot_subscripts.clone();
            for subscript in pivot_cells.iteration.values_mut() {
                *subscript = axis.cell(subscript)?;
            }
            // A step for each cell is best. If the dependences forbid that, a cyclic axis may still
            // allow a step for each subscript.
            let mut step_loops = vec![&pivot_cells];
            if axis.cut != Cut::Block {
                step_loops.push(&pivot_subscripts);
            }
            for (steps, direction) in step_loops.into_iter().cartesian_product(Direction::BOTH) {
                let steps = steps.map(|_, step| step.scale(direction.sign()))?;
                if is_settled(part, &steps)? || !constraints.allow(&steps)? {
                    continue;
                }
                let note = "the loops are split before, at and after each pivot";
                let step = part.inside(&steps)?.noting(note);
                let Some(pieces) = self.pieces(&step, &cells, &pivot_cells)? else {
                    continue;
                };
                let phases: Vec<Tree> = pieces
                    .into_iter()
                    .map(|piece| self.cut(piece))
                    .try_collect()?;
                return Ok(Some(steps.around(Tree::sequence(phases))));
            }
        }
        Ok(None)
    }

    /// The loop over the pivots' subscripts along an axis, if every statement has one.
    fn loop_over_pivots(&self, part: &Part, axis: usize) -> Result<Option<Loop>> {
        let mut iteration = BTreeMap::new();
        for statement in part.tree.statements() {
            let Some(pivot) = self.pivot(statement, axis)? else {
                return Ok(None);
            };
            iteration.insert(statement, pivot.clone());
        }
        Ok(Some(Loop::sequential(iteration)))
    }

    /// Along one axis, the subscript of a far operand that the region produces, or else of the
    /// written element. In `A[i][j] -= A[i][k] * A[k][j]` it is `k` along both axes.
    fn pivot(&self, statement: StatementId, axis: usize) -> Result<Option<&PwAff>> {
        let scop = self.scop;
        let mut writes = scop
            .shared_accesses(statement)
            .filter(|access| access.writes());
        let Some(written) = writes.find_map(|write| self.subscript_along(statement, write, axis))
        else {
            return Ok(None);
        };
        for id in scop.access_ids(statement) {
            if scop.is_written(scop[id].array)
                && self.policy.view(scop, id).is_some()
                && let Some(operand) = self.subscript_along(statement, &scop[id], axis)
                && operand.sub(written)?.as_constant()?.is_none()
            {
                return Ok(Some(operand));
            }
        }
        Ok(Some(written))
    }

    /// The access's subscript along an axis of the statement's template. `None` if the array lies
    /// on another template.
    fn subscript_along<'s>(
        &self,
        statement: StatementId,
        access: &'s Access,
        axis: usize,
    ) -> Option<&'s PwAff> {
        let home = self.partition.home(access.array);
        if home.template != self.partition.placement(statement).template {
            return None;
        }
        Some(home.cut_subscripts(access)?[axis])
    }

    /// The pieces of a step in an order that keeps the dependences, or `None` if there is no such
    /// order or some piece cannot be a phase.
    fn pieces(&self, step: &Part, cells: &[Loop], pivots: &Loop) -> Result<Option<Vec<Part>>> {
        let mut pieces = Vec::new();
        for sides in itertools::repeat_n(SIDES, cells.len()).multi_cartesian_product() {
            let piece = step
                .tree
                .filter(&mut |leaf| on_sides(leaf, cells, pivots, &sides))?;
            if !piece.is_empty() {
                pieces.push(piece);
            }
        }
        let Some(order) = dependence_order(step, &pieces)? else {
            return Ok(None);
        };
        let mut parts = Vec::new();
        for number in order {
            let part = step.narrowed(pieces[number].clone())?;
            if !self.can_be_phase(&part)? {
                return Ok(None);
            }
            parts.push(part);
        }
        Ok(Some(parts))
    }
}

/// Whether the outer loops leave the loop only one iteration.
fn is_settled(part: &Part, around: &Loop) -> Result<bool> {
    for leaf in part.tree.leaves() {
        if !is_determined(&leaf.iterations([around])?, &leaf.iterations(&part.outer)?)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The leaf's instances whose cell lies on these sides of the pivot, if there are any.
fn on_sides(leaf: &Leaf, cells: &[Loop], pivots: &Loop, sides: &[Ordering]) -> Result<Option<Set>> {
    let mut instances = leaf.instances.clone();
    for (cell, side) in cells.iter().zip(sides) {
        let gap = cell.of(leaf.statement).sub(pivots.of(leaf.statement))?;
        let on_side = match side {
            Ordering::Equal => gap.zero_set()?,
            Ordering::Less => gap.scale(-1)?.plus(-1)?.non_negative_set()?,
            Ordering::Greater => gap.plus(-1)?.non_negative_set()?,
        };
        instances = instances.intersect(&on_side)?;
    }
    if instances.is_empty()? {
        return Ok(None);
    }
    Ok(Some(simplified(&instances)?))
}

/// The positions of the pieces in an order that keeps the step's dependences, if there is one.
fn dependence_order(step: &Part, pieces: &[Tree]) -> Result<Option<Vec<usize>>> {
    let mut graph = DiGraphMap::<usize, ()>::new();
    for number in 0..pieces.len() {
        graph.add_node(number);
    }
    for (earlier, later) in (0..pieces.len()).tuple_combinations() {
        for (from, to) in [(earlier, later), (later, earlier)] {
            if must_precede(step, &pieces[from], &pieces[to])? {
                graph.add_edge(from, to, ());
            }
        }
    }
    Ok(toposort(&graph, None).ok())
}

fn must_precede(step: &Part, first: &Tree, second: &Tree) -> Result<bool> {
    for (source, sink) in first
        .leaves()
        .into_iter()
        .cartesian_product(second.leaves())
    {
        for dependence in step.constraints.iter().flat_map(Constraints::ordering) {
            if dependence.source != source.statement || dependence.sink != sink.statement {
                continue;
            }
            let from_first = dependence.relation.intersect_domain(&source.instances)?;
            if !from_first.intersect_range(&sink.instances)?.is_empty()? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
