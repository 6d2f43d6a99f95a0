//! A verified plan together with where it runs, and the function that computes it.

use tilewright_c::Item;
use tilewright_comm::{Distributed, Residence};
use tilewright_model::verify::Plan;
use tilewright_model::{Result, Scop};

use crate::cpu::{self, Threading};
use crate::gpu::{Offload, Stay};
use crate::mpi;

#[derive(Debug, Clone)]
pub enum Work {
    /// On one thread, in plain C.
    Serial(Plan),
    /// On OpenMP's threads.
    Threads(Plan),
    /// On MPI's ranks, each with OpenMP's threads or, given kernels for each phase, with a device.
    Ranks(Box<Distributed>, Vec<Offload>),
    /// On a GPU, through OpenCL or CUDA.
    Device(Box<Offload>),
}

impl Work {
    pub fn plan(&self) -> &Plan {
        match self {
            Work::Serial(plan) | Work::Threads(plan) => plan,
            Work::Ranks(distributed, _) => distributed.plan(),
            Work::Device(offload) => offload.mapping().plan(),
        }
    }

    /// The plans whose loops are printed: the one, or with ranks that of each phase.
    pub fn inner_plans(&self) -> Vec<&Plan> {
        match self {
            Work::Ranks(_, offloads) if !offloads.is_empty() => {
                offloads.iter().map(|it| it.mapping().plan()).collect()
            }
            Work::Ranks(distributed, _) if distributed.by_hand().is_none() => {
                let phases = distributed.phases().iter();
                phases.map(|phase| &phase.plan).collect()
            }
            _ => vec![self.plan()],
        }
    }

    /// What runs on a device: the whole region, or each of its phases.
    pub fn offloads(&self) -> &[Offload] {
        match self {
            Work::Device(offload) => std::slice::from_ref(offload),
            Work::Ranks(_, offloads) => offloads,
            Work::Serial(_) | Work::Threads(_) => &[],
        }
    }

    pub fn distributed(&self) -> Option<&Distributed> {
        match self {
            Work::Ranks(distributed, _) => Some(distributed),
            _ => None,
        }
    }

    /// Whether it leaves its arrays on the ranks, or on the device.
    pub fn is_resident(&self) -> bool {
        match self {
            Work::Ranks(distributed, _) => distributed.residence() == Residence::Resident,
            Work::Device(offload) => offload.stay() == Stay::UntilHooksAsk,
            Work::Serial(_) | Work::Threads(_) => false,
        }
    }

    pub(crate) fn scop(&self) -> &Scop {
        self.plan().scop()
    }

    /// The function `tw_compute<tag>`, which computes the region, and all that it needs. It takes
    /// the sizes and the arrays, or with ranks one context that holds both. `tag` tells the
    /// regions of one file apart.
    pub(crate) fn items(&self, tag: &str) -> Result<Vec<Item>> {
        match self {
            Work::Serial(plan) => cpu::items(plan, Threading::None, tag),
            Work::Threads(plan) => cpu::items(plan, Threading::OpenMp, tag),
            Work::Ranks(distributed, offloads) => mpi::items(distributed, offloads, tag),
            Work::Device(offload) => offload.items(tag),
        }
    }
}
