//! C text for verified plans. It never knows how a plan was chosen.

mod body;
mod code;
mod descriptors;
mod fold;
mod gpu;
mod index;
mod inspector;
mod layout;
mod loops;
mod mpi;
mod pragmas;
mod printer;
mod program;
mod region;
mod registers;
mod runtime;
mod site;
mod splice;

use tilewright_comm::Distributed;
use tilewright_model::verify::Plan;
use tilewright_model::{Result, Scop};

pub use body::statement_text;
pub use gpu::{Api, Offload, check_portable, cuda_kernels};
pub use loops::{plan_loops, set_loops};
pub use mpi::library::library;
pub use mpi::phase_loops;
pub use program::whole_program;
pub use region::{Region, region};
pub use splice::splice;

use code::Code;
use printer::{Dialect, Printer};

/// A verified plan, and where it runs.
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
            Work::Ranks(distributed) if distributed.by_hand().is_none() => distributed
                .phases()
                .iter()
                .map(|(_, local)| &local.plan)
                .collect(),
            _ => vec![self.plan()],
        }
    }

    fn scop(&self) -> &Scop {
        self.plan().scop()
    }

    /// Defines `tw_compute<tag>(tw_size, tw_arrays)`, or with ranks `tw_compute<tag>(team)`, which
    /// computes the region, and what that needs.
    fn functions(&self, tag: &str, code: &mut Code) -> Result<()> {
        let plan = match self {
            Work::Serial(plan) | Work::Threads(plan) => plan,
            Work::Ranks(distributed) => return mpi::functions(distributed, tag, code),
            Work::Device(offload) => return offload.functions(tag, code),
        };
        let dialect = if matches!(self, Work::Threads(_)) {
            Dialect::OpenMp
        } else {
            Dialect::C
        };
        let printer = Printer::new(plan.scop(), tag, dialect);
        let mut body = Code::default();
        printer.tree(plan.tree(), &tilewright_isl::Set::always()?, &mut body)?;

        code.append(&printer.helpers.borrow());
        let signature = format!(
            "TW_LOOPS void tw_compute{tag}(const long *tw_size, const tw_array *tw_arrays)"
        );
        printer.layouts.function(&signature, &[], &body, code);
        Ok(())
    }
}
