//! From phases to the operations of a rank's program.
//!
//! Every phase has the same outline, of which it keeps the steps that it needs:
//!
//! 1. Fetch or clear the views.
//! 2. In a pipeline, receive from the ranks upstream.
//! 3. Wait for the receives, and compute. If only a halo is awaited, the interior goes first.
//! 4. Reduce, write back or release the views.
//! 5. Receive from the other ranks, and send. The next phase waits for these receives.

use std::collections::{BTreeMap, BTreeSet};

use tilewright_isl::{Dim, Set};
use tilewright_model::{ArrayId, Result, Scop, Storage, Tree};
use tilewright_partition::Partition;

use crate::analysis::Residence;
use crate::exchange::{ExchangePoint, Transfers};
use crate::phase::{BlockOrder, Phase};
use crate::policy::{Distance, ViewKind, distance};
use crate::program::{
    ArrayStorage, Awaited, Body, Cells, Collective, Operation, PhaseProgram, RankProgram,
    Receivers, Senders, View, ViewId,
};
use crate::relations::unite_at;
use crate::routes::Route;
use crate::windows::Window;

/// The most loops that a lag covers, which is the run-time's `TW_MOST_DIMENSIONS`. A shorter lag
/// only makes a rank wait sooner.
const MAX_LAG_LOOPS: usize = 12;

/// All that decides a phase's operations.
pub struct Outline<'a> {
    pub number: usize,
    pub block_order: &'a BlockOrder,
    pub views: &'a [View],
    /// From [`halo_margins`].
    pub margins: Option<Vec<i64>>,
    /// From [`least_lags`].
    pub lag: &'a [i64],
    pub transfers: &'a Transfers,
}

impl Outline<'_> {
    pub fn operations(&self) -> Vec<Operation> {
        let point = ExchangePoint::After(self.number);
        let exchanges_values = has_transfers(self.transfers, point);
        let mut operations = Vec::new();
        for (id, kind) in self.views() {
            operations.push(match kind {
                ViewKind::ReadOnly | ViewKind::Redistributed => {
                    Operation::Collective(Collective::Fetch(id))
                }
                ViewKind::Halo => Operation::Collective(Collective::FetchHalo(id)),
                ViewKind::Reduced(_) => Operation::Clear(id),
            });
        }
        if exchanges_values && let BlockOrder::Pipelined(directions) = self.block_order {
            operations.push(Operation::Receive(
                point,
                Senders::Upstream(directions.clone()),
            ));
        }
        operations.extend(self.wait_and_compute());
        for (id, kind) in self.views() {
            operations.push(match kind {
                ViewKind::ReadOnly | ViewKind::Halo => Operation::Release(id),
                ViewKind::Redistributed => Operation::Collective(Collective::WriteBack(id)),
                ViewKind::Reduced(_) => Operation::Collective(Collective::Reduce(id)),
            });
        }
        if exchanges_values {
            operations.push(Operation::Receive(point, self.remaining_senders()));
            operations.push(Operation::Send(point));
        }
        operations.push(Operation::Wait(Awaited::OldSends));
        operations
    }

    fn views(&self) -> impl Iterator<Item = (ViewId, ViewKind)> {
        let phase = self.number;
        let numbered = self.views.iter().enumerate();
        numbered.map(move |(position, view)| (ViewId { phase, position }, view.kind))
    }

    fn wait_and_compute(&self) -> Vec<Operation> {
        let compute = |cells| Operation::Compute {
            phase: self.number,
            cells,
        };
        if let Some(margins) = self.margins.clone() {
            return vec![
                compute(Cells::Interior { margins }),
                Operation::Wait(Awaited::Receives),
                compute(Cells::Rim),
            ];
        }
        let awaited = match self.lag.len() {
            0 => Awaited::Receives,
            depth => Awaited::DueReceives { depth },
        };
        vec![Operation::Wait(awaited), compute(Cells::All)]
    }

    fn remaining_senders(&self) -> Senders {
        match self.block_order {
            BlockOrder::Pipelined(directions) => Senders::Downstream {
                directions: directions.clone(),
                lag: self.lag.to_vec(),
            },
            _ => Senders::All,
        }
    }
}

fn has_transfers(transfers: &Transfers, point: ExchangePoint) -> bool {
    transfers.keys().any(|channel| channel.point == point)
}

/// Puts the scatter, the inputs and the gather around the phases.
pub fn around_phases(
    storage: Vec<ArrayStorage>,
    transfers: Transfers,
    residence: Residence,
    order: Tree,
    phases: Vec<PhaseProgram>,
) -> RankProgram {
    let all_to_all =
        |point, receivers| Operation::Collective(Collective::AllToAll(point, receivers));
    let mut before = Vec::new();
    if has_transfers(&transfers, ExchangePoint::Scatter) {
        before.push(all_to_all(ExchangePoint::Scatter, Receivers::All));
    }
    if has_transfers(&transfers, ExchangePoint::Inputs) {
        let receivers = match residence {
            Residence::RankZero => Receivers::AllButRoot,
            Residence::Owners | Residence::OwnersInLoop => Receivers::All,
        };
        before.push(all_to_all(ExchangePoint::Inputs, receivers));
    }
    let mut after = vec![Operation::Wait(Awaited::Receives)];
    if has_transfers(&transfers, ExchangePoint::Gather) {
        after.push(all_to_all(ExchangePoint::Gather, Receivers::All));
    }
    after.push(Operation::Wait(Awaited::Sends));
    let body = Body::Phases { order, phases };
    RankProgram {
        storage,
        transfers,
        before,
        body,
        after,
    }
}

/// Storage for each array that the statements share, with its windows.
pub fn storage(scop: &Scop, windows: &[Window]) -> Vec<ArrayStorage> {
    let mut storage = Vec::new();
    for array in scop.array_ids() {
        if scop[array].storage == Storage::Private || scop.accesses_to(array).next().is_none() {
            continue;
        }
        let of_array = windows.iter().filter(|window| window.array == array);
        let windows = of_array.cloned().collect();
        storage.push(ArrayStorage { array, windows });
    }
    storage
}

/// The width of the halo along each axis, if a halo is all that the phase waits for and its cells
/// may run in any order.
pub fn halo_margins(
    scop: &Scop,
    partition: &Partition,
    phase: &Phase,
    written_remotely: &BTreeSet<ArrayId>,
) -> Result<Option<Vec<i64>>> {
    let is_independent = matches!(phase.block_order, BlockOrder::Independent);
    if !is_independent || partition.template(phase.template).is_cyclic() {
        return Ok(None);
    }
    let mut margins: Option<Vec<i64>> = None;
    for id in phase.accesses_in_place(scop) {
        let access = &scop[id];
        // Even a rank's own elements of such an array may be on their way to it.
        if written_remotely.contains(&access.array) {
            return Ok(None);
        }
        match distance(scop, partition, &phase.executors(id.statement), access)? {
            Distance::Halo(widths) => {
                let margins = margins.get_or_insert_with(|| widths.clone());
                for (margin, width) in margins.iter_mut().zip(widths) {
                    *margin = width.max(*margin);
                }
            }
            Distance::Far if scop.is_written(access.array) => return Ok(None),
            Distance::Local | Distance::Far => {}
        }
    }
    Ok(margins)
}

/// For each pipelined phase, how far its loops advance at least before it reads a value that went
/// upstream. That is as many leading coordinates of the lexicographically least lag as are
/// constant.
pub fn least_lags(routes: &[Route]) -> Result<BTreeMap<usize, Vec<i64>>> {
    let mut lags_of_phases = BTreeMap::new();
    for route in routes {
        if let ExchangePoint::After(phase) = route.channel.point
            && let Some(lags) = &route.lags
        {
            unite_at(&mut lags_of_phases, phase, lags.clone())?;
        }
    }
    let mut least_lags = BTreeMap::new();
    for (phase, lags) in lags_of_phases {
        least_lags.insert(phase, constant_prefix_of_least(lags)?);
    }
    Ok(least_lags)
}

fn constant_prefix_of_least(mut lags: Set) -> Result<Vec<i64>> {
    let mut least = Vec::new();
    for depth in 0..lags.rank()?.min(MAX_LAG_LOOPS) {
        let Some(value) = lags.least(depth)? else {
            break;
        };
        lags = lags.fix(Dim::Set, depth, value)?;
        least.push(value);
    }
    Ok(least)
}
