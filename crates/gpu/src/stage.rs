//! The first form that a region takes on its way to the GPU: a tree of stages.
//!
//! The tree says which loops run on the host, which here means the CPU, and which loops become the
//! threads of a kernel. `host_loops` builds the tree, and `points` then tiles the threads' loops.

use tilewright_model::{Loop, Tree};

use crate::kernel::Kernel;

/// A loop on the CPU, or a kernel that the CPU launches.
///
/// ```c
/// for (i = 1; i < n; i++)
///   for (j = 0; j < n - 1; j++)
///     A[i][j] = A[i - 1][j] + A[i - 1][j + 1];
/// ```
///
/// Each row needs the row before it, so the CPU runs `i` and launches a thread for each `j`:
/// `Host(i, [Threads { loops: [j], body: the assignment }])`.
pub enum Stage {
    /// A loop that runs on the host and launches these stages in each iteration.
    Host(Loop, Vec<Stage>),
    Threads(Threads),
    /// A kernel for a matrix product. It has its tiles already, so `points` leaves it alone.
    Product(Box<MappedKernel>),
}

/// A kernel with a thread for each iteration of `loops`. Without loops it has one thread.
pub struct Threads {
    /// Loops whose iterations are independent. The last loop runs along `threadIdx.x`.
    pub loops: Vec<Loop>,
    /// What each thread runs.
    pub body: Tree,
}

/// A kernel and the subtree that it runs.
pub struct MappedKernel {
    pub kernel: Kernel,
    pub tree: Tree,
}

/// How many sequential loops are nested on the longest path through a stage.
///
/// The smaller value is the better one. The derived order compares `all` first, and `on_host`
/// breaks a tie.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SequentialLoops {
    /// The loops on the CPU and the loops inside a thread, together.
    pub all: usize,
    /// The loops on the CPU alone, which launch kernels in every iteration.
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
            // The one sequential loop is the sum over `k` in `C[i][j] += A[i][k] * B[k][j]`.
            Stage::Product(_) => SequentialLoops { all: 1, on_host: 0 },
        }
    }
}
