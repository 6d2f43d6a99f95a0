//! The sets behind the report's view of the ranks: owners, executions, and Send and Receive sets.

use itertools::Itertools;
use tilewright_codegen::set_loops;
use tilewright_comm::{Distributed, ExchangePoint, all_ranks};
use tilewright_driver::Decision;
use tilewright_isl::{Set, Space, with_budget};
use tilewright_model::{ArrayId, Result};
use tilewright_partition::Grid;
use tilewright_viz::messages::check_rank_count;
use tilewright_viz::report::Part;
use tilewright_viz::report::facts::{Array, Exchange, Phase, Ranks, Transfer};

use super::Reporter;
use super::sets::{in_disjoint_pieces, integer_set};
use crate::plot::convert::refused;
use crate::plot::messages::Volumes;
use crate::plot::ranks::{Concrete, skips_rank_zero, subscripts};

/// The isl operations for the loops of all Send and Receive sets, which the page can do without.
const OPERATIONS_FOR_LOOPS: u64 = 300_000;

impl Reporter<'_> {
    pub(super) fn on_ranks(
        &self,
        decision: &Decision,
        distributed: &Distributed,
        volumes: &Part<Volumes>,
    ) -> Result<Ranks> {
        check_rank_count(self.ranks).map_err(refused)?;
        let scop = distributed.plan().scop();
        let mut sizes = self.sizes_on_ranks.clone();
        sizes.retain(|(name, _)| scop.parameters.contains(name));
        let plan = Concrete {
            distributed,
            ranks: self.ranks,
            sizes: &sizes,
        };
        let mut arrays = Vec::new();
        for stored in &distributed.program().storage {
            arrays.extend(array(plan, stored.array)?);
        }
        // The sets name ranks on the user's grid, or else on the plan's with the most axes.
        let grids = distributed
            .partition()
            .templates
            .iter()
            .map(|template| &template.grid);
        let grid = self
            .input
            .request
            .grid
            .as_ref()
            .or(grids.max_by_key(|grid| grid.axes));
        let mut grid = grid.cloned().unwrap_or(Grid::open(1));
        let shape = grid.shape_on(self.ranks);
        grid.shape = Some(shape.clone());
        Ok(Ranks {
            count: self.ranks,
            shape,
            strides: grid.strides_on(self.ranks),
            arrays,
            phases: phases(plan)?,
            exchanges: self.part(
                "the Send and Receive sets",
                decision,
                exchanges(plan, &grid),
            ),
            sent: volumes
                .as_ref()
                .map(|volumes| volumes.sent.clone())
                .map_err(Clone::clone),
            sizes,
        })
    }
}

/// `None` for a scalar, and for an array without elements at these sizes.
fn array(plan: Concrete, id: ArrayId) -> Result<Option<Array>> {
    let scop = plan.distributed.plan().scop();
    let dimensions = 0..scop[id].rank();
    let elements = plan.elements(id)?;
    let mut bounds = Vec::new();
    for dimension in dimensions.clone() {
        match (elements.least(dimension)?, elements.greatest(dimension)?) {
            (Some(first), Some(last)) => bounds.push([first, last]),
            _ => return Ok(None),
        }
    }
    if bounds.is_empty() {
        return Ok(None);
    }
    let home = plan.distributed.partition().home(id);
    let mut owners = None;
    if !home.is_replicated {
        owners = Some(in_disjoint_pieces(
            &plan.owners(id, &elements)?.wrap()?,
            &[],
        )?);
    }
    let cut_ones_first = dimensions.sorted_by_key(|&dimension| home.axis_of(dimension).is_none());
    Ok(Some(Array {
        name: scop[id].name.clone(),
        subscripts: subscripts(scop, id),
        drawn: cut_ones_first.take(2).sorted().collect(),
        distribution: plan.distribution(id),
        bounds,
        owners,
    }))
}

fn phases(plan: Concrete) -> Result<Vec<Phase>> {
    let whole = plan.distributed.plan();
    let mut phases = Vec::new();
    for (phase, (_, loops, body)) in plan.distributed.phases().iter().zip(whole.tree().marks()) {
        let mut executions = Space::anonymous(phase.depth)?.empty()?;
        for leaf in body.leaves() {
            let of_leaf = leaf
                .iterations(loops.iter().copied())?
                .at(plan.sizes)?
                .range()?;
            executions = executions.union(&of_leaf)?.coalesce()?;
        }
        phases.push(Phase {
            statements: phase.statement_names(),
            summary: phase.summary(whole.scop()),
            executions: integer_set(&executions, &[])?,
        });
    }
    Ok(phases)
}

fn exchanges(plan: Concrete, grid: &Grid) -> Result<Vec<Exchange>> {
    let Concrete {
        distributed,
        ranks,
        sizes,
    } = plan;
    let on_grid = all_ranks(grid, ranks)?;
    let coordinates = (0..grid.axes).map(|axis| format!("r{axis}")).collect_vec();
    let transfer = |set: &Set| -> Result<Transfer> {
        Ok(Transfer {
            set: in_disjoint_pieces(set, &coordinates)?,
            formula: set.gist_params(&on_grid)?.to_string(),
            loops: None,
        })
    };
    let mut exchanges = Vec::new();
    let mut all_sets = Vec::new();
    for traffic in distributed.traffic(grid, ranks, sizes)? {
        let send = traffic.send.intersect_params(&on_grid)?.coalesce()?;
        let receive = traffic.receive.intersect_params(&on_grid)?.coalesce()?;
        let when = match traffic.point {
            ExchangePoint::Before(phase) => format!("before phase {phase}"),
            ExchangePoint::After(phase) => format!("after phase {phase}"),
            _ if distributed.by_hand().is_some() => "as the schedule says".to_owned(),
            _ => "before the loops".to_owned(),
        };
        exchanges.push(Exchange {
            phase: traffic.point.phase(),
            when,
            array: distributed.plan().scop()[traffic.array].name.clone(),
            skips_rank_zero: skips_rank_zero(distributed, traffic.point),
            send: transfer(&send)?,
            receive: transfer(&receive)?,
        });
        all_sets.push([send, receive]);
    }
    with_budget(OPERATIONS_FOR_LOOPS, || {
        for (exchange, [send, receive]) in exchanges.iter_mut().zip(&all_sets) {
            exchange.send.loops = set_loops(send, &on_grid).ok();
            exchange.receive.loops = set_loops(receive, &on_grid).ok();
        }
    });
    Ok(exchanges)
}
