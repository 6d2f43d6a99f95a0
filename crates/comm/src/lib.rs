//! Send and Receive sets: which values travel between ranks, and when.
//!
//! A *value* is an element as one writer left it, or as it was at the start. The order is cut into
//! *phases*. Before one, ranks fill their views of remote elements. After it they hand back what they
//! changed there, and push each new value once to every other rank that reads it in place.

mod boxes;
mod by_hand;
mod choose;
mod cost;
mod cut;
mod deliveries;
mod local;
mod phase;
mod policy;
mod routes;
mod scheme;
mod shipments;
mod volume;

use std::collections::BTreeMap;

use tilewright_isl::Set;
use tilewright_model::verify::Plan;
use tilewright_model::{ArrayId, Dataflow, Flow, Reordering, Scop, Tree};
use tilewright_partition::{Partition, TemplateId};

pub use by_hand::{Endpoint, HandSchedule};
pub use choose::Candidate;
pub use cost::{Network, nominal_sizes};
pub use local::{Arrange, Local, View};
pub use phase::{Phase, coordinate, simplified, when_name};
pub use policy::ViewKind;
pub use scheme::Window;
pub use shipments::{Traffic, all_ranks};
pub use volume::{Round, Volume, lower_bound};

/// Who holds the arrays before and after the region.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    /// Rank 0, which runs the user's program.
    RankZero,
    /// Their owners.
    Owners,
    /// Their owners, between the regions of a loop in rank 0's program.
    OwnersInLoop,
}

/// When an exchange takes place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// From rank 0 to the owners.
    Scatter,
    /// From the owners to the readers of initial values in place.
    Inputs,
    /// From the owners to the views of a phase.
    Before(usize),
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
/// Bounding the two cells by two ranks' blocks gives the one's Send set and the other's Receive set.
pub type Transfers = BTreeMap<Channel, Set>;

/// What a plan is made for. It affects speed alone.
#[derive(Debug, Clone)]
pub struct Setting {
    /// A likely value for every parameter.
    pub sizes: Vec<(String, i64)>,
    pub ranks: usize,
    pub network: Network,
    pub reordering: Reordering,
    /// If not, the phases follow the loops as they stand, and only one partition is tried.
    pub is_ambitious: bool,
}

/// A program's dataflow under a partition.
#[derive(Debug, Clone)]
pub struct Analysis {
    pub partition: Partition,
    pub residence: Residence,
    dataflows: Vec<(ArrayId, Dataflow)>,
}

/// An order that is cut into phases, and not verified yet.
#[derive(Debug, Clone)]
pub struct Scheme {
    pub analysis: Analysis,
    /// Its marks number the phases.
    pub tree: Tree,
    pub phases: Vec<Phase>,
}

/// A verified plan for separate memories.
#[derive(Debug, Clone)]
pub struct Distributed {
    plan: Plan,
    analysis: Analysis,
    phases: Vec<(Phase, Local)>,
    transfers: Transfers,
    windows: Vec<Window>,
    lags: BTreeMap<usize, Vec<i64>>,
    by_hand: Option<HandSchedule>,
}

/// Every rank gets its own copy of a scalar that is only read.
pub fn is_broadcast(scop: &Scop, array: ArrayId) -> bool {
    scop[array].rank() == 0 && !scop.is_written(array)
}

/// Whether every rank can have the array's values from the start to the end.
fn is_copied(scop: &Scop, partition: &Partition, array: ArrayId) -> bool {
    partition.home(array).is_replicated && !scop.is_written(array)
}

impl Analysis {
    fn flows(&self) -> impl Iterator<Item = (ArrayId, &Flow)> {
        self.dataflows
            .iter()
            .flat_map(|(array, dataflow)| dataflow.flows.iter().map(|flow| (*array, flow)))
    }
}

impl Distributed {
    /// The order of the phases. Inside each, its own program's order counts.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn phases(&self) -> &[(Phase, Local)] {
        &self.phases
    }

    pub fn partition(&self) -> &Partition {
        &self.analysis.partition
    }

    /// Whether each rank's part of every array is one box, which may be copied whole from and to rank 0.
    pub fn is_in_boxes(&self) -> bool {
        let scop = self.plan.scop();
        let is_dense = |array: ArrayId| {
            let is_flat = scop[array]
                .binding
                .as_ref()
                .is_none_or(|binding| binding.pointers == 0);
            is_flat
                && scop[array].extents.iter().skip(1).all(Option::is_some)
                && !self.partition().home(array).is_replicated
        };
        !self.partition().templates.iter().any(|it| it.is_cyclic())
            && scop
                .array_ids()
                .filter(|it| scop[*it].binding.is_some())
                .all(is_dense)
    }

    pub fn residence(&self) -> Residence {
        self.analysis.residence
    }

    pub fn transfers(&self) -> &Transfers {
        &self.transfers
    }

    /// What ranks hold in place beyond their own elements.
    pub fn windows(&self) -> &[Window] {
        &self.windows
    }

    /// What goes against the turns of a phase in one execution is not read in that phase before the
    /// leading loops have advanced by this much, in lexicographic order.
    pub fn lag(&self, phase: usize) -> &[i64] {
        self.lags.get(&phase).map_or(&[], Vec::as_slice)
    }

    /// The user's own order of Send, Receive and compute statements, which replaces the phases.
    pub fn by_hand(&self) -> Option<&HandSchedule> {
        self.by_hand.as_ref()
    }
}
