//! A verified plan together with where it runs, and the function that computes it.

use tilewright_c::Item;
use tilewright_comm::{Distributed, Residence};
use tilewright_model::verify::Plan;
use tilewright_model::{Result, Scop};

use crate::cpu::{self, Threading};
use crate::gpu::Offload;
use crate::mpi;

#[derive(Debug, Clone)]
pub enum Work {
    /// On one thread, in plain C.
    Serial(Plan),
    /// On OpenMP's threads.
    Threads(Plan),
    /// On MPI's ranks, each with OpenMP's threads.
    Ranks(Box<Distributed>),
    /// On a GPU, through OpenCL or CUDA.
    Device(Box<Offload>),
}

impl Work {
    pub fn plan(&self) -> &Plan {
        match self {
            Work::Serial(plan) | Work::Threads(plan) => plan,
            Work::Ranks(distributed) => distributed.plan(),
            Work::Device(offload) => offload.mapping().plan(),
        }
    }

    /// The plans whose loops are printed: the one, or with ranks that of each phase.
    pub fn inner_plans(&self) -> Vec<&Plan> {
        match self {
            Work::Ranks(distributed) if distributed.by_hand().is_none() => {
                let phases = distributed.phases().iter();
                phases.map(|phase| &phase.plan).collect()
            }
            _ => vec![self.plan()],
        }
    }

    pub fn offload(&self) -> Option<&Offload> {
        match self {
            Work::Device(offload) => Some(offload),
            _ => None,
        }
    }

    pub fn distributed(&self) -> Option<&Distributed> {
        match self {
            Work::Ranks(distributed) => Some(distributed),
            _ => None,
        }
    }

    /// Whether it leaves its arrays on the ranks.
    pub fn is_resident(&self) -> bool {
        self.distributed().map(Distributed::residence) == Some(Residence::Resident)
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
            Work::Ranks(distributed) => mpi::items(distributed, tag),
            Work::Device(offload) => offload.items(tag),
        }
    }
}
