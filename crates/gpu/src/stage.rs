//! A region as loops on the host around kernels, before the kernels get their tiles.

use tilewright_model::{Loop, Tree};

use crate::kernel::Kernel;

pub enum Stage {
    /// A loop that runs on the host and launches these stages in each iteration.
    Host(Loop, Vec<Stage>),
    Threads(Threads),
    /// A product, which needs no further decisions.
    Product(Box<MappedKernel>),
}

/// A kernel with a thread for each iteration of `loops`. Without loops it has one thread.
pub struct Threads {
    /// Independent loops, the last along x.
    pub loops: Vec<Loop>,
    /// What each thread runs.
    pub body: Tree,
}

/// A kernel and the subtree that it runs.
pub struct MappedKernel {
    pub kernel: Kernel,
    pub tree: Tree,
}

/// The sequential loops on the longest path through a stage. Less is better, field by field.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SequentialLoops {
    pub all: usize,
    /// Those that launch kernels.
    pub on_host: usize,
}

impl Stage {
    /// Whether any of its kernels has more than one thread.
    pub fn is_parallel(&self) -> bool {
        match self {
            Stage::Host(_, inner) => inner.iter().any(Stage::is_parallel),
            Stage::Threads(threads) => !threads.loops.is_empty(),
            Stage::Product(_) => true,
        }
    }

    pub fn sequential_loops(&self) -> SequentialLoops {
        match self {
            Stage::Host(_, inner) => {
                let longest = inner
                    .iter()
                    .map(Stage::sequential_loops)
                    .max()
                    .unwrap_or_default();
                SequentialLoops {
                    all: longest.all + 1,
                    on_host: longest.on_host + 1,
                }
            }
            Stage::Threads(threads) => SequentialLoops {
                all: threads.body.depth(),
                on_host: 0,
            },
            Stage::Product(_) => SequentialLoops { all: 1, on_host: 0 },
        }
    }
}
