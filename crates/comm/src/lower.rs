//! From phases to the operations of a rank's program.
//!
//! Every phase has the same outline, of which it keeps the steps that it needs:
//!
//! 1. Compute what earlier executions have deferred or queued, and let windows expire. In a relay,
//!    go back to this rank's stage.
//! 2. Fetch or clear the views.
//! 3. In a pipeline, receive from the ranks upstream.
//! 4. Wait for the receives, and compute the blocks or their rims. With deep halos, a block's core
//!    runs first, and the rest once they have arrived.
//! 5. Receive from the other ranks, and send. The next phase waits for these receives.
//! 6. Reduce, write back or release the views. In a pipeline, a rank can join a reduction only once
//!    it has what the ranks upstream send, so this comes last.
//!
//! With [look-ahead](crate::look_ahead) a phase only requests its views, and queues its blocks. In a
//! [batch](crate::batches) it does the same with its strips.

use std::collections::BTreeMap;

use tilewright_isl::{Dim, Set};
use tilewright_model::{Result, Scop, Storage, Tree};

use crate::analysis::Residence;
use crate::batches::Batches;
use crate::exchange::{ExchangePoint, Transfers};
use crate::look_ahead::LookAhead;
use crate::phase::{BlockOrder, MOST_LOOPS_AROUND};
use crate::policy::ViewKind;
use crate::program::{
    ArrayStorage, Awaited, Body, Cells, Collective, Interiors, Operation, PhaseProgram,
    RankProgram, Receivers, Senders, View, ViewId,
};
use crate::relations::unite_at;
use crate::routes::Route;
use crate::windows::Window;

/// All that decides a phase's operations.
pub struct Outline<'a> {
    pub scop: &'a Scop,
    pub number: usize,
    pub block_order: &'a BlockOrder,
    pub views: &'a [View],
    /// Whether this phase defers its interior.
    pub defers: bool,
    /// Whether any phase does.
    pub follows_deferrals: bool,
    /// Whether it computes the core of a block before its deep halos have arrived.
    pub has_core: bool,
    /// Whether some other phase is a relay.
    pub follows_relay: bool,
    pub look_ahead: &'a LookAhead,
    pub batches: &'a Batches,
    /// How many windows expire in it.
    pub expiries: usize,
    /// From [`least_lags`].
    pub lag: &'a [i64],
    pub transfers: &'a Transfers,
}

impl Outline<'_> {
    pub fn operations(&self) -> Vec<Operation> {
        let point = ExchangePoint::After(self.number);
        let exchanges_values = has_transfers(self.transfers, point);
        let mut operations = Vec::new();
        if self.defers {
            operations.push(Operation::CatchUp(Interiors::IfDue));
        } else if self.follows_deferrals {
            operations.push(Operation::CatchUp(Interiors::Now));
        }
        let phase = self.number;
        let is_queued = self.look_ahead.phases.contains(&phase);
        let is_batched = self.batches.phases.contains(&phase);
        if !is_queued && !self.look_ahead.phases.is_empty() {
            operations.insert(0, Operation::EmptyQueue);
        }
        if !is_batched && !self.batches.phases.is_empty() {
            operations.insert(0, Operation::ComputeBatch);
        }
        if self.follows_relay {
            operations.insert(
                0,
                Operation::FinishRelay {
                    except: Some(phase),
                },
            );
        }
        if let BlockOrder::Relayed { axis, direction } = *self.block_order {
            operations.push(Operation::StartRound {
                phase,
                axis,
                direction,
            });
        }
        if is_queued {
            let kept = self.look_ahead.kept();
            operations.extend(self.request_and(Operation::Queue { phase, kept }));
            return operations;
        }
        if is_batched {
            let most = self.batches.executions;
            operations.extend(self.request_and(Operation::AddToBatch { phase, most }));
            return operations;
        }
        operations.extend((0..self.expiries).map(|position| Operation::Expire { phase, position }));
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
        if exchanges_values {
            operations.push(Operation::Receive(point, self.remaining_senders()));
            operations.push(Operation::Send(point));
        }
        let joined = self.scalar_sums();
        if !joined.is_empty() {
            operations.push(Operation::ReduceScalars(joined.clone()));
        }
        for (id, kind) in self.views().filter(|(id, _)| !joined.contains(id)) {
            operations.push(match kind {
                ViewKind::ReadOnly | ViewKind::Halo => Operation::Release(id),
                ViewKind::Redistributed => Operation::Collective(Collective::WriteBack(id)),
                ViewKind::Reduced(_) => Operation::Collective(Collective::Reduce(id)),
            });
        }
        operations.push(Operation::Wait(Awaited::OldSends));
        operations
    }

    /// Requests the views, and leaves the computing to `postponement`.
    fn request_and(&self, postponement: Operation) -> Vec<Operation> {
        let request = |(id, _)| Operation::Collective(Collective::Request(id));
        let mut operations: Vec<_> = self.views().map(request).collect();
        operations.push(Operation::Wait(Awaited::Receives));
        operations.push(postponement);
        operations.push(Operation::Wait(Awaited::OldSends));
        operations
    }

    fn views(&self) -> impl Iterator<Item = (ViewId, ViewKind)> {
        let phase = self.number;
        let numbered = self.views.iter().enumerate();
        numbered.map(move |(position, view)| (ViewId { phase, position }, view.kind))
    }

    /// The views that reduce into a scalar, if there are several.
    fn scalar_sums(&self) -> Vec<ViewId> {
        let mut sums = Vec::new();
        for (id, kind) in self.views() {
            let is_scalar = self.scop[self.views[id.position].array].rank() == 0;
            if is_scalar && matches!(kind, ViewKind::Reduced(_)) {
                sums.push(id);
            }
        }
        if sums.len() < 2 {
            sums.clear();
        }
        sums
    }

    fn wait_and_compute(&self) -> Vec<Operation> {
        let phase = self.number;
        let compute = |cells| Operation::Compute { phase, cells };
        let awaited = match self.lag.len() {
            0 => Awaited::Receives,
            depth => Awaited::DueReceives { depth },
        };
        let mut operations = vec![Operation::Wait(awaited)];
        if self.has_core {
            operations.push(compute(Cells::Core));
        }
        let halos = self.views().filter(|(_, kind)| *kind == ViewKind::Halo);
        operations.extend(halos.map(|(id, _)| Operation::Wait(Awaited::Halo(id))));
        operations.push(compute(if self.has_core {
            Cells::AroundCore
        } else if self.defers {
            Cells::Rim
        } else {
            Cells::All
        }));
        operations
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
            Residence::RankZero | Residence::Resident => Receivers::AllButRoot,
            Residence::Owners => Receivers::All,
        };
        before.push(all_to_all(ExchangePoint::Inputs, receivers));
    }
    let mut after = Vec::new();
    if phases.iter().any(PhaseProgram::is_relayed) {
        after.push(Operation::FinishRelay { except: None });
    }
    if phases.iter().any(|phase| phase.is_queued) {
        after.push(Operation::EmptyQueue);
    }
    if phases.iter().any(|phase| phase.is_batched) {
        after.push(Operation::ComputeBatch);
    }
    if phases.iter().any(|phase| phase.deferral.is_some()) {
        after.push(Operation::CatchUp(Interiors::Now));
    }
    after.push(Operation::Wait(Awaited::Receives));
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
    // A shorter lag only makes a rank wait sooner.
    for depth in 0..lags.rank()?.min(MOST_LOOPS_AROUND) {
        let Some(value) = lags.least(depth)? else {
            break;
        };
        lags = lags.fix(Dim::Set, depth, value)?;
        least.push(value);
    }
    Ok(least)
}
