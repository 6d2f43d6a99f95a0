//! What each operation of a rank's program moves between which ranks.
//!
//! Sends and all-to-alls move their transfers. A fetch moves a view's boxes from the owners to
//! their holders, and a reduction or a write-back moves them the other way.

use std::collections::BTreeMap;

use tilewright_isl::Dim;
use tilewright_model::{ArrayId, Result};

use super::Job;
use super::pairs::{Count, Pairs};
use crate::analysis::Residence;
use crate::exchange::ExchangePoint;
use crate::program::{Collective, Operation, Receivers, ViewId};
use crate::relations::{split, tuples_of};

/// One array's part in one operation.
pub struct Shipment {
    pub point: ExchangePoint,
    pub array: ArrayId,
    /// The number of loops around the operation.
    pub depth: usize,
    /// The rest of each tuple is `[iteration, block, element]`, where only a view has blocks.
    pub pairs: Pairs,
    pub receivers: Receivers,
}

#[derive(Clone, Copy)]
enum Way {
    FromOwners,
    ToOwners,
}

impl Shipment {
    /// The elements that are really sent, for each value of the first `depth` loops.
    pub fn counts(&self, ranks: usize, depth: usize) -> Result<Vec<Count>> {
        let mut counts = self.pairs.count(ranks, depth)?;
        if self.receivers == Receivers::AllButRoot {
            counts.retain(|count| count.receiver != 0);
        }
        Ok(counts)
    }
}

impl Job<'_> {
    /// In the order of their exchange points. At one point, values in place come before views.
    pub(super) fn shipments(&self) -> Result<Vec<Shipment>> {
        let mut in_place = Vec::new();
        let mut of_views = Vec::new();
        if self.distributed.by_hand().is_some() {
            in_place = self.ship_in_place(ExchangePoint::Inputs, Receivers::All)?;
        }
        for operation in self.distributed.program().operations() {
            match *operation {
                Operation::Send(point) => {
                    in_place.extend(self.ship_in_place(point, Receivers::All)?)
                }
                Operation::Collective(Collective::AllToAll(point, receivers)) => {
                    // From the second call on, rank 0's own copy of a resident array is out of date.
                    let is_resident = self.distributed.residence() == Residence::Resident;
                    let receivers = if is_resident {
                        Receivers::All
                    } else {
                        receivers
                    };
                    in_place.extend(self.ship_in_place(point, receivers)?);
                }
                Operation::Collective(
                    Collective::Fetch(view)
                    | Collective::Request(view)
                    | Collective::FetchHalo(view),
                ) => {
                    of_views.push(self.ship_view(view, Way::FromOwners)?);
                }
                Operation::Collective(Collective::Reduce(view) | Collective::WriteBack(view)) => {
                    of_views.push(self.ship_view(view, Way::ToOwners)?);
                }
                Operation::ReduceScalars(ref views) => {
                    for view in views {
                        of_views.push(self.ship_view(*view, Way::ToOwners)?);
                    }
                }
                // A receive is the other end of a send, and the rest stay on their rank.
                Operation::Receive(..)
                | Operation::Compute { .. }
                | Operation::Queue { .. }
                | Operation::EmptyQueue
                | Operation::AddToBatch { .. }
                | Operation::ComputeBatch
                | Operation::StartRound { .. }
                | Operation::FinishRelay { .. }
                | Operation::Expire { .. }
                | Operation::CatchUp(_)
                | Operation::Wait(_)
                | Operation::Clear(_)
                | Operation::Release(_) => {}
            }
        }
        let mut shipments = in_place;
        shipments.append(&mut of_views);
        shipments.sort_by_key(|shipment| match shipment.point {
            ExchangePoint::After(phase) => (ExchangePoint::Before(phase), shipment.point),
            point => (point, point),
        });
        Ok(shipments)
    }

    /// A shipment for each array that has transfers at this point.
    fn ship_in_place(&self, point: ExchangePoint, receivers: Receivers) -> Result<Vec<Shipment>> {
        let program = self.distributed.program();
        let depth = program.depth_at(point);
        let mut by_array = BTreeMap::new();
        for (channel, values) in program.transfers_at(point) {
            let senders = self.grid(channel.from).clone();
            let receivers = self.grid(channel.to).clone();
            let values = values.at(self.sizes)?;
            let ([iteration, from, to], element) =
                split(&values, [depth, senders.axes, receivers.axes])?;
            let sender = from.apply_range(&self.positions(channel.from)?)?;
            let receiver = to.apply_range(&self.positions(channel.to)?)?;
            let set =
                tuples_of(&values, &[&sender, &receiver, &iteration, &element])?.coalesce()?;
            Pairs {
                senders,
                receivers,
                set,
            }
            .add_to(&mut by_array, channel.array, self.ranks)?;
        }
        let shipment = |(array, pairs)| Shipment {
            point,
            array,
            depth,
            pairs,
            receivers,
        };
        Ok(by_array.into_iter().map(shipment).collect())
    }

    fn ship_view(&self, id: ViewId, way: Way) -> Result<Shipment> {
        let phase = &self.distributed.phases()[id.phase];
        let view = &self.distributed.program()[id];
        let home = self
            .distributed
            .partition()
            .owner(self.scop(), view.array)?;
        let owners = self.grid(home.template).clone();
        let holders = self.grid(phase.template).clone();

        let boxes = self.boxes(phase, view)?;
        let all = boxes.wrap()?.flatten()?;
        let ([holder, which_box], element) =
            split(&all, [holders.axes, boxes.dim(Dim::In)? - holders.axes])?;
        let owner_of = home
            .cell
            .without_name(Dim::In)?
            .apply_range(&self.positions(home.template)?)?;
        let owner = element.apply_range(&owner_of)?;
        let between = |sender, receiver| tuples_of(&all, &[sender, receiver, &which_box, &element]);
        let (point, pairs) = match way {
            Way::FromOwners => {
                let set = between(&owner, &holder)?.coalesce()?;
                (
                    ExchangePoint::Before(id.phase),
                    Pairs {
                        senders: owners,
                        receivers: holders,
                        set,
                    },
                )
            }
            Way::ToOwners => {
                let set = between(&holder, &owner)?.coalesce()?;
                (
                    ExchangePoint::After(id.phase),
                    Pairs {
                        senders: holders,
                        receivers: owners,
                        set,
                    },
                )
            }
        };
        Ok(Shipment {
            point,
            array: view.array,
            depth: phase.depth,
            pairs,
            receivers: Receivers::All,
        })
    }
}
