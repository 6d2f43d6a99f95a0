//! A region's dataflow under a partition, from which all communication follows.

use tilewright_model::{ArrayId, Dataflow, Flow, Scop};
use tilewright_partition::{Partition, Template};

use crate::boxes::is_rectangular;

/// Who holds the arrays before and after the region.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    /// Rank 0, which runs the user's program.
    RankZero,
    /// Their owners.
    Owners,
    /// Their owners, until rank 0's program asks for them.
    Resident,
}

#[derive(Debug, Clone)]
pub struct Analysis {
    pub partition: Partition,
    pub residence: Residence,
    /// For each array whose values may travel.
    pub(crate) dataflows: Vec<(ArrayId, Dataflow)>,
}

impl Analysis {
    /// The same dataflow under another partition. An array can stay on the ranks only if each has a
    /// box of it, so with any other layout all come from rank 0 and go back there.
    pub(crate) fn under(&self, scop: &Scop, partition: Partition) -> Analysis {
        let is_in_boxes = |array: ArrayId| {
            let Some(binding) = &scop[array].binding else {
                return true;
            };
            let is_affine = scop
                .accesses_to(array)
                .all(|(_, access)| access.is_affine());
            binding.pointers == 0
                && (is_affine || is_rectangular(scop, array))
                && !partition.home(array).is_replicated
                && !partition.home(array).is_mapped()
        };
        let can_stay = !partition.templates.iter().any(Template::is_cyclic)
            && scop.array_ids().all(is_in_boxes);
        let residence = match self.residence {
            Residence::Resident if !can_stay => Residence::RankZero,
            wanted => wanted,
        };
        Analysis {
            partition,
            residence,
            dataflows: self.dataflows.clone(),
        }
    }

    pub(crate) fn flows(&self) -> impl Iterator<Item = (ArrayId, &Flow)> {
        self.dataflows
            .iter()
            .flat_map(|(array, dataflow)| dataflow.flows.iter().map(|flow| (*array, flow)))
    }

    pub(crate) fn flows_of(&self, array: ArrayId) -> impl Iterator<Item = &Flow> {
        self.dataflows
            .iter()
            .filter(move |(analysed, _)| *analysed == array)
            .flat_map(|(_, dataflow)| &dataflow.flows)
    }
}

/// Every rank gets its own copy of a scalar that is only read.
pub fn is_broadcast(scop: &Scop, array: ArrayId) -> bool {
    scop[array].rank() == 0 && !scop.is_written(array)
}

/// Whether the array's values may have to pass from rank to rank.
pub fn may_travel(scop: &Scop, array: ArrayId) -> bool {
    scop[array].storage != tilewright_model::Storage::Private && !is_broadcast(scop, array)
}

/// Whether every rank can have the array's values from the start to the end.
pub fn is_copied(scop: &Scop, partition: &Partition, array: ArrayId) -> bool {
    partition.home(array).is_replicated && !scop.is_written(array)
}
