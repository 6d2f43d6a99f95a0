//! One rank's program: operations over named storage.
//!
//! Every rank runs the same program on its own blocks. The generated code, the counts and `explain`
//! all read this one value, so they cannot disagree. A matrix product on a plane of ranks is:
//!
//! ```text
//! for each tile of 256 along k
//!   phase 0
//!     request A_view from the owners of A     Collective(Request(..))
//!     request B_view from the owners of B     Collective(Request(..))
//!     wait for all receives                   Wait(Receives)
//!     queue S0 ..                             Queue { kept: 1, .. }
//!     wait until few sends are pending        Wait(OldSends)
//! ```

mod listing;

use std::ops::Index;

use tilewright_isl::{Map, Set};
use tilewright_model::verify::Plan;
use tilewright_model::{ArrayId, Tree};
use tilewright_partition::TemplateId;

use crate::deferral::Deferral;
use crate::exchange::{Channel, ExchangePoint, Transfers};
use crate::expiry::Expiry;
use crate::hand_schedule::HandSchedule;
use crate::phase::Direction;
use crate::policy::ViewKind;
use crate::windows::Window;

#[derive(Debug, Clone)]
pub struct RankProgram {
    /// What a rank keeps from the start to the end. Views belong to their phases.
    pub storage: Vec<ArrayStorage>,
    /// The values in place that the operations move.
    pub transfers: Transfers,
    pub before: Vec<Operation>,
    pub body: Body,
    pub after: Vec<Operation>,
}

/// A rank's own blocks of an array, widened to the least box around them and the windows.
#[derive(Debug, Clone)]
pub struct ArrayStorage {
    pub array: ArrayId,
    pub windows: Vec<Window>,
}

#[derive(Debug, Clone)]
pub enum Body {
    Phases {
        /// The loops around the phases. Its marks number them.
        order: Tree,
        phases: Vec<PhaseProgram>,
    },
    /// A kernel file's own order of Send, Receive and compute statements. They move the transfers
    /// at [`ExchangePoint::Inputs`].
    ByHand(HandSchedule),
}

/// What a rank does in one execution of a phase.
#[derive(Debug, Clone)]
pub struct PhaseProgram {
    pub operations: Vec<Operation>,
    pub views: Vec<View>,
    /// The template whose blocks it runs on.
    pub template: TemplateId,
    /// The number of loops around the phase.
    pub depth: usize,
    /// What [`Operation::Compute`] runs: one execution as a program of its own, in which the
    /// counters of the loops around the phase are parameters and the views are arrays.
    pub plan: Plan,
    /// For each statement of `plan`, `{ instance -> each cell that runs it }`.
    pub executors: Vec<Map>,
    /// Like `executors`, but for the instances of all executions.
    pub all_executors: Vec<Map>,
    /// For a phase that computes its rim at once and its interior later.
    pub deferral: Option<Deferral>,
    /// For a phase that starts before its deep halos have arrived.
    pub core: Option<Core>,
    /// The windows of which it gives back what no later step reads.
    pub expiries: Vec<Expiry>,
    /// Whether its executions wait in a queue, so that the views of two steps exist at once.
    pub is_queued: bool,
    /// Whether its executions wait in a batch, so that the views of several steps exist at once.
    pub is_batched: bool,
    /// Whether a rank's threads share out its blocks of a cyclic template.
    pub has_threads_over_blocks: bool,
    /// How the phase came about, for `explain`.
    pub notes: Vec<String>,
}

/// The cells of a block that depend on nothing in its deep halos.
#[derive(Debug, Clone)]
pub struct Core {
    /// Along each axis, how far inside the block it starts.
    pub depths: Vec<i64>,
    /// The order of the thin parts around it. Unlike the phase's own plan it has no tiles, since isl
    /// would take minutes to cut those along so many faces.
    pub around: Plan,
}

/// A box of an array's elements that a rank has for one execution, in a buffer unless it is a halo.
#[derive(Debug, Clone)]
pub struct View {
    pub array: ArrayId,
    /// The array that stands for the view in the phase's plan.
    pub stand_in: ArrayId,
    pub kind: ViewKind,
    /// `{ cell -> element }`. A block holds the least box around its cells' elements.
    pub elements: Map,
    /// For each axis, whether all cells along it get the same elements: they form one collective.
    pub shared: Vec<bool>,
    /// Whether the owners of a block's elements are all in that collective.
    pub is_within_group: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ViewId {
    pub phase: usize,
    /// The position among the phase's views.
    pub position: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Operation {
    /// Runs a phase's statements on some of the rank's cells.
    Compute {
        phase: usize,
        cells: Cells,
    },
    /// Leaves the blocks of this execution, and its views, in a queue. It then computes the oldest
    /// executions there until `kept` are left.
    Queue {
        phase: usize,
        kept: usize,
    },
    /// Computes all queued executions.
    EmptyQueue,
    /// Leaves this execution, and its views, in a batch. It computes the batch once that has `most`
    /// executions.
    AddToBatch {
        phase: usize,
        most: usize,
    },
    /// Takes each strip of the rank's block through all executions of the batch.
    ComputeBatch,
    /// In a relay, gives this execution to the first rank along the axis, and to each other rank the
    /// one that the rank before it had last. The phase's further operations work on that.
    StartRound {
        phase: usize,
        axis: usize,
        direction: Direction,
    },
    /// Runs rounds of the current relay until its last rank is done, unless it is that of the phase
    /// `except`.
    FinishRelay {
        except: Option<usize>,
    },
    /// Gives back the memory of a window's elements that this step and the later ones do not read.
    Expire {
        phase: usize,
        /// Among the phase's expiries.
        position: usize,
    },
    /// Runs the interiors that earlier executions have deferred.
    CatchUp(Interiors),
    /// Packs the rank's Send set for each peer, and starts to send it.
    Send(ExchangePoint),
    /// Starts to receive the rank's Receive sets. A [`Operation::Wait`] unpacks them.
    Receive(ExchangePoint, Senders),
    /// An exchange in which all ranks take part. A rank goes on when its own part is complete.
    Collective(Collective),
    Wait(Awaited),
    /// Combines the partial results of several scalars on rank 0 in one collective, and frees their
    /// views.
    ReduceScalars(Vec<ViewId>),
    /// Makes a view that holds its reduction's identity.
    Clear(ViewId),
    /// Frees a view that has nothing to return to the owners.
    Release(ViewId),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cells {
    /// All of the rank's blocks.
    All,
    /// The cells near the block's edges. The others are the interior, which is deferred.
    Rim,
    /// The cells that depend on nothing in a deep halo, with all instances that they depend on.
    Core,
    /// The block's other instances.
    AroundCore,
}

/// When the deferred interiors run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interiors {
    /// If the rim of the running execution would otherwise be too narrow.
    IfDue,
    Now,
}

/// The ranks that a receive is from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Senders {
    All,
    /// The ranks before this rank in a pipeline that runs in these directions.
    Upstream(Vec<Direction>),
    /// All other ranks. The phase does not read what they send until the outer loops around it have
    /// advanced by `lag`, in lexicographic order.
    Downstream {
        directions: Vec<Direction>,
        lag: Vec<i64>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Collective {
    /// Every rank sends and receives its sets, straight from and into the arrays.
    AllToAll(ExchangePoint, Receivers),
    /// Makes a view, and fills it from the owners.
    Fetch(ViewId),
    /// Only starts that. An owner first computes its queued blocks, or its strips of a batch, that
    /// have elements of the view.
    Request(ViewId),
    /// Starts to fill the storage around the rank's own elements from their owners.
    FetchHalo(ViewId),
    /// Combines a view's partial results into the owners' elements, and frees it.
    Reduce(ViewId),
    /// Replaces the owners' elements by the elements of a view, and frees it.
    WriteBack(ViewId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receivers {
    All,
    /// Rank 0 has the values already in the user's arrays, unless a resident array is newer.
    AllButRoot,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Awaited {
    /// All receives that have been started.
    Receives,
    /// All receives, except from downstream ranks whose lag has not passed yet. The lag is measured
    /// over the given number of loops.
    DueReceives {
        depth: usize,
    },
    /// The elements of a deep halo.
    Halo(ViewId),
    /// The oldest sends, until the rank is not too far ahead of its receivers.
    OldSends,
    Sends,
}

impl RankProgram {
    /// Empty for a schedule by hand.
    pub fn phases(&self) -> &[PhaseProgram] {
        match &self.body {
            Body::Phases { phases, .. } => phases,
            Body::ByHand(_) => &[],
        }
    }

    /// All operations, in the order of the program's text.
    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        let in_phases = self.phases().iter().flat_map(|phase| &phase.operations);
        self.before.iter().chain(in_phases).chain(&self.after)
    }

    pub fn transfers_at(&self, point: ExchangePoint) -> impl Iterator<Item = (&Channel, &Set)> {
        self.transfers
            .iter()
            .filter(move |(channel, _)| channel.point == point)
    }

    /// The number of loops around an exchange.
    pub fn depth_at(&self, point: ExchangePoint) -> usize {
        point
            .phase()
            .map_or(0, |number| self.phases()[number].depth)
    }

    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.storage.iter().flat_map(|stored| &stored.windows)
    }
}

impl PhaseProgram {
    /// Whether the ranks along some axis run it each a round later than the one before.
    pub fn is_relayed(&self) -> bool {
        let mut operations = self.operations.iter();
        operations.any(|operation| matches!(operation, Operation::StartRound { .. }))
    }
}

impl Index<ViewId> for RankProgram {
    type Output = View;

    fn index(&self, id: ViewId) -> &View {
        &self.phases()[id.phase].views[id.position]
    }
}
