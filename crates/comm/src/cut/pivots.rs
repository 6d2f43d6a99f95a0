//! Steps around a pivot, as in factorisations, triangular solves and Floyd-Warshall.
//!
//! A step holds the instances that read one cell's worth of far operands. Those are split by where
//! their own cell lies: before, at or after the pivot along each axis. For LU on a cyclic layout:
//!
//! ```text
//! k/b:  the diagonal block;  the blocks of its row;  those of its column;  the trailing blocks
//! ```

use itertools::Itertools;
use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;
use tilewright_isl::PwAff;
use tilewright_model::{Loop, Result, StatementId, Tree};
use tilewright_partition::Cut;
use tilewright_tiling::Constraints;

use super::{Cutter, Part};
use crate::phase::{is_determined, simplified};

/// Each further axis triples the pieces.
const MOST_AXES: usize = 2;

impl Cutter<'_> {
    pub(super) fn around_pivots(
        &mut self,
        part: &Part,
        constraints: &Constraints,
    ) -> Result<Option<Tree>> {
        let template = self.template(part).clone();
        let statements = part.tree.statements();
        let is_on_one = statements
            .iter()
            .map(|id| self.partition.placement(*id).template)
            .all_equal();
        if !is_on_one
            || template.axes.len() > MOST_AXES
            || part.links.iter().all(|link| link.staged.is_none())
        {
            return Ok(None);
        }
        let cells: Vec<_> = (0..template.axes.len())
            .map(|axis| self.along(part, axis))
            .try_collect()?;
        for (number, axis) in template.axes.iter().enumerate().rev() {
            let subscripts = statements
                .iter()
                .map(|id| Ok(self.pivot(*id, number)?.map(|pivot| (*id, pivot))));
            let Some(subscripts) = subscripts.collect::<Result<Option<_>>>()? else {
                continue;
            };
            let subscripts = Loop::sequential(subscripts);
            let pivots = subscripts
                .iteration
                .iter()
                .map(|(id, subscript)| Ok((*id, axis.cell(subscript)?)));
            let pivots = Loop::sequential(pivots.collect::<Result<_>>()?);
            let times = if axis.cut == Cut::Block {
                vec![&pivots]
            } else {
                vec![&pivots, &subscripts]
            };
            for (time, sign) in times.into_iter().cartesian_product([1, -1]) {
                let time = time.map(|_, point| point.scale(sign))?;
                if self.is_settled(part, &time)? || !constraints.allow(&time)? {
                    continue;
                }
                let step = part
                    .inside(&time)?
                    .noting("the loops are split before, at and after each pivot");
                if let Some(pieces) = self.pieces(&step, &cells, &pivots)? {
                    let pieces = pieces
                        .into_iter()
                        .map(|piece| self.cut(piece))
                        .collect::<Result<Vec<_>>>()?;
                    return Ok(Some(time.around(Tree::sequence(pieces))));
                }
            }
        }
        Ok(None)
    }

    /// Along one axis, the subscript of a far operand that the region produces, or else the statement's own.
    fn pivot(&self, id: StatementId, axis: usize) -> Result<Option<PwAff>> {
        let template = self.partition.placement(id).template;
        let along = |access: &tilewright_model::Access| {
            let home =
                Some(self.partition.home(access.array)).filter(|home| home.template == template)?;
            Some(home.cut_subscripts(access)?[axis].clone())
        };
        let Some(own) = self
            .scop
            .shared_accesses(id)
            .filter(|it| it.writes())
            .find_map(along)
        else {
            return Ok(None);
        };
        let staged = |it: &&tilewright_model::Access| {
            self.scop.is_written(it.array) && self.policy.has_view(self.scop, id, it)
        };
        for operand in self
            .scop
            .shared_accesses(id)
            .filter(staged)
            .filter_map(along)
        {
            if operand.sub(&own)?.as_constant()?.is_none() {
                return Ok(Some(operand));
            }
        }
        Ok(Some(own))
    }

    /// Whether the outer loops leave the loop only one iteration.
    fn is_settled(&self, part: &Part, around: &Loop) -> Result<bool> {
        part.tree
            .leaves()
            .into_iter()
            .try_fold(true, |is_settled, leaf| {
                Ok(is_settled
                    && is_determined(&leaf.iterations([around])?, &leaf.iterations(&part.outer)?)?)
            })
    }

    /// The pieces of a step in an order that keeps the dependences, if there is one and each is a phase.
    fn pieces(&self, step: &Part, cells: &[Loop], pivots: &Loop) -> Result<Option<Vec<Part>>> {
        let mut pieces = Vec::new();
        for sides in itertools::repeat_n([0, -1, 1], cells.len()).multi_cartesian_product() {
            let piece = step.tree.filter(&mut |leaf| {
                let mut instances = leaf.instances.clone();
                for (cell, side) in cells.iter().zip(&sides) {
                    let gap = cell.of(leaf.statement).sub(pivots.of(leaf.statement))?;
                    let wanted = if *side == 0 {
                        gap.zero_set()?
                    } else {
                        gap.scale(*side)?.plus(-1)?.non_negative_set()?
                    };
                    instances = instances.intersect(&wanted)?;
                }
                (!instances.is_empty()?)
                    .then(|| simplified(&instances))
                    .transpose()
            })?;
            pieces.extend((!piece.is_empty()).then_some(piece));
        }
        let mut graph = DiGraphMap::<usize, ()>::new();
        (0..pieces.len()).for_each(|number| _ = graph.add_node(number));
        for (from, to) in (0..pieces.len())
            .tuple_combinations()
            .flat_map(|(a, b)| [(a, b), (b, a)])
        {
            for (source, sink) in pieces[from]
                .leaves()
                .into_iter()
                .cartesian_product(pieces[to].leaves())
            {
                let all = step.constraints.iter().flat_map(Constraints::ordering);
                for it in
                    all.filter(|it| (it.source, it.sink) == (source.statement, sink.statement))
                {
                    if !graph.contains_edge(from, to)
                        && !it
                            .relation
                            .intersect_domain(&source.instances)?
                            .intersect_range(&sink.instances)?
                            .is_empty()?
                    {
                        graph.add_edge(from, to, ());
                    }
                }
            }
        }
        let Ok(order) = toposort(&graph, None) else {
            return Ok(None);
        };
        let parts: Vec<_> = order
            .into_iter()
            .map(|number| step.narrowed(pieces[number].clone()))
            .try_collect()?;
        let are_phases = parts.iter().try_fold(true, |all, part| {
            Ok::<_, tilewright_model::Error>(all && self.is_phase(part)?)
        })?;
        Ok(are_phases.then_some(parts))
    }
}
