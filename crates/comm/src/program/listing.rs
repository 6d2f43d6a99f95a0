//! A rank's program in words: one line for each array, loop and operation.
//!
//! `explain` prints the whole listing, and the generated C has each operation's line as a comment.

use itertools::Itertools;
use tilewright_isl::Dim;
use tilewright_model::{Loop, Mark, Result, Role, Scop, Tree};
use tilewright_partition::Partition;

use super::{
    ArrayStorage, Awaited, Body, Cells, Collective, Interiors, Operation, PhaseProgram,
    RankProgram, Senders, View, ViewId,
};
use crate::analysis::is_broadcast;
use crate::batches::STEPS_IN_BATCH;
use crate::exchange::ExchangePoint;
use crate::policy::ViewKind;

impl RankProgram {
    pub(crate) fn listing(&self, scop: &Scop, partition: &Partition) -> Result<String> {
        let mut lines = Vec::new();
        for stored in &self.storage {
            lines.push(stored.describe(scop, partition));
        }
        for operation in &self.before {
            lines.push(self.describe(scop, operation));
        }
        match &self.body {
            Body::Phases { order, .. } => self.list_tree(scop, order, "", &mut lines)?,
            Body::ByHand(_) => {
                lines.push(
                    "send, receive and compute as the kernel file's schedule says".to_owned(),
                );
            }
        }
        for operation in &self.after {
            lines.push(self.describe(scop, operation));
        }
        Ok(lines.iter().map(|line| format!("{line}\n")).join(""))
    }

    fn list_tree(
        &self,
        scop: &Scop,
        tree: &Tree,
        indent: &str,
        lines: &mut Vec<String>,
    ) -> Result<()> {
        match tree {
            Tree::Mark(Mark::Phase(number), _) => {
                lines.push(format!("{indent}phase {number}"));
                for operation in &self.phases()[*number].operations {
                    lines.push(format!("{indent}  {}", self.describe(scop, operation)));
                }
            }
            Tree::Loop(around, body) => {
                lines.push(format!("{indent}{}", describe_loop(scop, around, body)?));
                self.list_tree(scop, body, &format!("{indent}  "), lines)?;
            }
            _ => {
                for child in tree.children() {
                    self.list_tree(scop, child, indent, lines)?;
                }
            }
        }
        Ok(())
    }

    /// The operation's line in the listing.
    pub fn describe(&self, scop: &Scop, operation: &Operation) -> String {
        match operation {
            Operation::Compute { phase, cells } => {
                let statements = self.phases()[*phase].statement_names();
                match cells {
                    Cells::All => format!("compute {statements}"),
                    Cells::Core => format!("compute {statements} where no halo is needed"),
                    Cells::AroundCore => format!("compute the rest of {statements}"),
                    Cells::Rim => {
                        format!("compute the rim of {statements}, and defer its interior")
                    }
                }
            }
            Operation::Queue { phase, kept } => {
                let statements = self.phases()[*phase].statement_names();
                format!("queue {statements}, and compute all but the last {kept} in the queue")
            }
            Operation::EmptyQueue => "compute all that is queued".to_owned(),
            Operation::AddToBatch { phase, most } => {
                let statements = self.phases()[*phase].statement_names();
                format!(
                    "add {statements} to the batch, and compute that if it has {most} executions"
                )
            }
            Operation::ComputeBatch => "compute the batch, strip by strip".to_owned(),
            Operation::StartRound { axis, .. } => {
                format!("go back one stage for each rank upstream along axis {axis}")
            }
            Operation::FinishRelay { except: None } => "finish the relay's stages".to_owned(),
            Operation::FinishRelay { .. } => {
                "finish the stages of another phase's relay".to_owned()
            }
            Operation::Expire { phase, position } => {
                let array = &scop[self.phases()[*phase].expiries[*position].array].name;
                format!(
                    "give back the memory of the remote elements of {array} that are no longer read"
                )
            }
            Operation::CatchUp(Interiors::IfDue) => {
                "compute the deferred interiors, if they are due".to_owned()
            }
            Operation::CatchUp(Interiors::Now) => "compute the deferred interiors".to_owned(),
            Operation::Send(point) => {
                format!(
                    "send new values of {} to their readers",
                    self.arrays_at(scop, *point)
                )
            }
            Operation::Receive(point, senders) => {
                let from = match senders {
                    Senders::All => "their writers",
                    Senders::Upstream(_) => "the ranks upstream",
                    Senders::Downstream { .. } => "the ranks downstream",
                };
                format!(
                    "receive new values of {} from {from}",
                    self.arrays_at(scop, *point)
                )
            }
            Operation::Collective(collective) => self.describe_collective(scop, *collective),
            Operation::Wait(Awaited::Receives) => "wait for all receives".to_owned(),
            Operation::Wait(Awaited::DueReceives { .. }) => {
                "wait for the receives that this step reads".to_owned()
            }
            Operation::Wait(Awaited::Halo(view)) => format!("wait for {}", self.view_name(*view)),
            Operation::Wait(Awaited::OldSends) => "wait until few sends are pending".to_owned(),
            Operation::Wait(Awaited::Sends) => "wait for all sends".to_owned(),
            Operation::ReduceScalars(views) => {
                let names = views.iter().map(|view| self.view_name(*view));
                format!("reduce {} to rank 0, in one collective", names.format(", "))
            }
            Operation::Clear(view) => format!("clear {}", self.view_name(*view)),
            Operation::Release(view) => format!("release {}", self.view_name(*view)),
        }
    }

    fn describe_collective(&self, scop: &Scop, collective: Collective) -> String {
        let with_owners = |verb: &str, view: ViewId, preposition: &str| {
            let array = &scop[self[view].array].name;
            format!(
                "{verb} {} {preposition} the owners of {array}",
                self.view_name(view)
            )
        };
        match collective {
            Collective::AllToAll(point, _) => {
                let arrays = self.arrays_at(scop, point);
                match point {
                    ExchangePoint::Scatter => format!("scatter {arrays} from rank 0"),
                    ExchangePoint::Gather => format!("gather the results in {arrays}"),
                    _ => format!("exchange initial values of {arrays}"),
                }
            }
            Collective::Fetch(view) => with_owners("fetch", view, "from"),
            Collective::Request(view) => with_owners("request", view, "from"),
            Collective::FetchHalo(view) => format!("request {}", self.view_name(view)),
            Collective::Reduce(view) => with_owners("reduce", view, "to"),
            Collective::WriteBack(view) => with_owners("write", view, "back to"),
        }
    }

    fn view_name(&self, id: ViewId) -> String {
        let name = &self.phases()[id.phase].plan.scop()[self[id].stand_in].name;
        match self[id].kind {
            ViewKind::Halo => format!("the halo of {name}"),
            _ => name.clone(),
        }
    }

    fn arrays_at(&self, scop: &Scop, point: ExchangePoint) -> String {
        let arrays = self.transfers_at(point).map(|(channel, _)| channel.array);
        arrays.dedup().map(|array| &scop[array].name).join(", ")
    }
}

/// Names the loop after the counters that its first statement's iteration depends on.
fn describe_loop(scop: &Scop, around: &Loop, body: &Tree) -> Result<String> {
    let mut counters = Vec::new();
    if let Some(&statement) = body.statements().first() {
        for (position, counter) in scop[statement].iterators.iter().enumerate() {
            if around.of(statement).involves(Dim::In, position, 1)? {
                counters.push(counter);
            }
        }
    }
    let unit = match around.role {
        Role::Tiles(size) => format!("tile of {size}"),
        _ => "step".to_owned(),
    };
    if counters.is_empty() {
        return Ok(format!("for each {unit}"));
    }
    Ok(format!(
        "for each {unit} along {}",
        counters.iter().join(", ")
    ))
}

impl ArrayStorage {
    fn describe(&self, scop: &Scop, partition: &Partition) -> String {
        let home = partition.home(self.array);
        let is_copy = home.is_replicated || is_broadcast(scop, self.array);
        let held = match (home.dimensions.is_empty(), self.windows.is_empty()) {
            _ if is_copy => "a copy on every rank",
            _ if home.is_mapped() => "room for all elements on every rank",
            (true, true) => "on rank 0",
            (true, false) => "on rank 0, and on the others what they use",
            (false, true) => "own blocks",
            (false, false) => "own blocks, and a window of remote elements",
        };
        format!("storage {}: {held}", scop[self.array].name)
    }
}

impl PhaseProgram {
    pub fn statement_names(&self) -> String {
        let statements = &self.plan.scop().statements;
        statements
            .iter()
            .map(|statement| &statement.name)
            .join(", ")
    }

    /// Its statements, how it came about and what travels for it, in one line.
    pub fn summary(&self, scop: &Scop) -> String {
        let mut parts = vec![self.statement_names()];
        parts.extend(self.notes.iter().cloned());
        parts.extend(self.views.iter().map(|view| view.describe(scop)).unique());
        match &self.deferral {
            Some(deferral) if deferral.spans_steps => parts.push(
                "the interiors of several steps run together, in strips that threads share, while \
                 the halo is on its way"
                    .to_owned(),
            ),
            Some(_) => parts.push("the interior runs while the halo is on its way".to_owned()),
            None => {}
        }
        if self.is_queued && !self.views.is_empty() {
            parts.push("its views travel while earlier steps are computed".to_owned());
        }
        if self.core.is_some() {
            parts.push("the core of a block runs while the halo is on its way".to_owned());
        }
        if self.is_batched {
            parts.push(format!(
                "each strip of a block makes {STEPS_IN_BATCH} steps at a time, and threads share \
                 the strips"
            ));
        }
        for expiry in &self.expiries {
            let array = &scop[expiry.array].name;
            parts.push(format!("the window of {array} expires behind it"));
        }
        if self.has_threads_over_blocks {
            parts.push("threads share a rank's blocks".to_owned());
        }
        parts.join("; ")
    }
}

impl View {
    fn describe(&self, scop: &Scop) -> String {
        let how = match self.kind {
            ViewKind::ReadOnly if self.shared.contains(&true) => "broadcast or all-gathered",
            ViewKind::ReadOnly => "fetched from its owners",
            ViewKind::Reduced(_) => "reduced to its owners",
            ViewKind::Halo => "given a fresh halo",
            ViewKind::Redistributed => "moved there and back",
        };
        format!("{} is {how}", scop[self.array].name)
    }
}
