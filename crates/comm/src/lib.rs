//! Send and Receive sets: which values travel between ranks, and when.
//!
//! A *value* is an element as one writer left it, or as it was at the start. It travels once to
//! each other rank that reads it. The order is cut into *phases* with no flow between ranks inside,
//! and one *exchange* follows each.

mod by_hand;
mod phases;
mod routes;
mod volume;

use std::collections::BTreeMap;

use tilewright_isl::Set;
use tilewright_model::verify::{Delivery, Plan, check_deliveries};
use tilewright_model::{ArrayId, Dataflow, Loop, Result, Scop, Tree};
use tilewright_partition::{Partition, Request, TemplateId, candidates};

pub use by_hand::{Endpoint, HandSchedule};
pub use volume::{Traffic, Volume, all_ranks};

use routes::Route;

/// Who holds the arrays before and after the region.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// Rank 0, which runs the user's program.
    DropIn,
    /// Their owners.
    WholeProgram,
}

/// When an exchange takes place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// From rank 0 to the owners.
    Scatter,
    /// From the owners to the readers of initial values.
    Inputs,
    After(usize),
    /// From the last writers to where the results belong.
    Gather,
}

/// Elements of one array that travel between the cells of two templates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Channel {
    pub stage: Stage,
    pub array: ArrayId,
    pub from: TemplateId,
    pub to: TemplateId,
}

/// For each channel, `{ [iterations of the loops around the phase, from cell, to cell, element] }`.
/// Bounding the two cells by two ranks' boxes gives the one's Send set and the other's Receive set.
pub type Transfers = BTreeMap<Channel, Set>;

/// A program's dataflow under a partition.
#[derive(Debug, Clone)]
pub struct Analysis {
    pub partition: Partition,
    pub driver: Driver,
    dataflows: Vec<(ArrayId, Dataflow)>,
}

/// A verified plan for separate memories.
#[derive(Debug, Clone)]
pub struct Distributed {
    plan: Plan,
    analysis: Analysis,
    transfers: Transfers,
    by_hand: Option<HandSchedule>,
}

/// Every rank gets its own copy of a scalar that is only read.
pub fn is_broadcast(scop: &Scop, array: ArrayId) -> bool {
    scop[array].rank() == 0 && !scop.is_written(array)
}

impl Analysis {
    /// Chooses, among the partitions that honour `request`, the one with the largest phases.
    pub fn new(scop: &Scop, request: &Request, driver: Driver) -> Result<Analysis> {
        let travels =
            |array: &ArrayId| scop[*array].storage != tilewright_model::Storage::Private && !is_broadcast(scop, *array);
        let dataflows = scop.array_ids().filter(travels).map(|array| Ok((array, Dataflow::of(scop, array)?)));
        let dataflows: Vec<_> = dataflows.collect::<Result<_>>()?;
        let mut options: Vec<_> = candidates(scop, request)?
            .into_iter()
            .map(|partition| Analysis { partition, driver, dataflows: dataflows.clone() })
            .collect();
        let mut best = (None, 0);
        for (position, option) in options.iter().enumerate().filter(|_| options.len() > 1) {
            let cut = option.phases(scop, &mut |_, part| Ok(part.clone()))?;
            let cost = (cut.marks().iter().map(|(_, loops, _)| loops.len()).max(), cut.marks().len());
            if best.0.is_none_or(|least| cost < least) {
                best = (Some(cost), position);
            }
        }
        Ok(options.swap_remove(best.1))
    }

    /// The original order with its phases marked, each in the order that `arrange` gives it.
    pub fn phases(&self, scop: &Scop, arrange: &mut dyn FnMut(&[Loop], &Tree) -> Result<Tree>) -> Result<Tree> {
        phases::cut(scop, &routes::remote_flows(self)?, arrange)
    }

    /// The transfers that the phases of `plan` call for.
    pub fn transfers(&self, plan: &Plan) -> Result<Transfers> {
        let mut transfers = Transfers::new();
        for route in routes::all(self, plan)? {
            let values = route.message()?;
            let known = transfers.remove(&route.channel).map_or(Ok(values.clone()), |known| known.union(&values))?;
            transfers.insert(route.channel, known.coalesce()?);
        }
        Ok(transfers)
    }

    /// Checks that `transfers` bring every value to its reader in time, and nothing else.
    pub fn verify(self, plan: Plan, transfers: Transfers) -> Result<Distributed> {
        let mut deliveries: BTreeMap<Channel, Vec<Delivery>> =
            transfers.keys().map(|channel| (*channel, Vec::new())).collect();
        for Route { channel, delivery, .. } in routes::all(&self, &plan)? {
            deliveries.entry(channel).or_default().push(delivery);
        }
        for (channel, deliveries) in &deliveries {
            check_deliveries(deliveries, transfers.get(channel), &plan.scop()[channel.array].space()?.universe()?)?;
        }
        Ok(Distributed { plan, analysis: self, transfers, by_hand: None })
    }
}

impl Distributed {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn partition(&self) -> &Partition {
        &self.analysis.partition
    }

    pub fn driver(&self) -> Driver {
        self.analysis.driver
    }

    pub fn transfers(&self) -> &Transfers {
        &self.transfers
    }

    /// The user's own order of Send, Receive and compute statements, which replaces the phases.
    pub fn by_hand(&self) -> Option<&HandSchedule> {
        self.by_hand.as_ref()
    }
}
