//! The plan that `compile` makes of a region, as pictures and the report show it.
//!
//! Nothing here plans anything. [`Planned::tiles`] reads each instance's tile off the very tree that
//! is printed, so a picture has the real sides: diamonds of 2048 are drawn 2048 wide. `frame` then
//! chooses sizes and a window in which a few of those tiles are seen, and `points` lists the
//! instances there, or a sample of them.

mod frame;
mod ids;
mod points;
mod tile_graph;
mod tiles;

use itertools::Itertools;
use tilewright_comm::Distributed;
use tilewright_driver::{Decision, Input, pipeline, settings};
use tilewright_isl::Set;
use tilewright_model::{
    self as model, ArrayId, Dependence, DependenceKind, Mark, Reordering, Result, Scop,
    StatementId, Tree, relaxed_dependences,
};
use tilewright_viz::counted;
use tilewright_viz::nest::Statement;

use super::convert::{spelling, statements};
use crate::{Error, Options, Target};
pub use frame::{Frame, Wishes, ranges};
pub use tiles::PlannedTiles;

pub struct Planned<'a> {
    pub decision: &'a Decision,
    /// The statements and arrays as the plan has them. It may have added some, such as copies.
    pub scop: &'a Scop,
    /// Those that are shown, in the order of the text.
    pub statements: Vec<Statement>,
    pub ids: Vec<StatementId>,
    pub domains: Vec<Set>,
    /// How many ranks are shown, if the plan is for ranks.
    pub ranks: usize,
    reordering: Reordering,
}

/// A dependence between two of the statements that are shown, which are named by their positions.
pub struct Link<'a> {
    /// The model that has its array.
    pub scop: &'a Scop,
    pub source: usize,
    pub sink: usize,
    pub dependence: Dependence,
}

/// The decision for a region, or why the region stays as it is.
pub fn decision_for<'a>(
    input: &Input,
    analysed: &'a pipeline::Analysed,
    region: usize,
) -> std::result::Result<&'a Decision, Error> {
    let span = input.region(region)?.span;
    let mut decisions = analysed.decisions.iter();
    if let Some(decision) = decisions.find(|decision| decision.original.span == span) {
        return Ok(decision);
    }
    let mut message = "this region stays as it is, and has no plan".to_owned();
    if let Some(declined) = analysed
        .declined
        .iter()
        .find(|declined| declined.span == span)
    {
        message += &format!(": {}", declined.reason.message);
    }
    let hint = "--original draws tiles of its loops all the same";
    Err(input.error(model::Error::unsupported(None, message, hint), Some(span)))
}

impl<'a> Planned<'a> {
    /// The plan's statements of these `names`, or all if there is none.
    pub fn new(
        decision: &'a Decision,
        options: &Options,
        ranks: usize,
        names: &[String],
    ) -> Result<Self> {
        let scop = decision.work.plan().scop();
        if let Some(name) = names
            .iter()
            .find(|name| scop.statement_named(name).is_none())
        {
            let known = scop
                .statements
                .iter()
                .map(|statement| &statement.name)
                .join(", ");
            let message = format!("the plan has no statement named `{name}`");
            return Err(model::Error::invalid(
                None,
                message,
                format!("it has {known}"),
            ));
        }
        let mut planned = Planned {
            decision,
            scop,
            statements: Vec::new(),
            ids: Vec::new(),
            domains: Vec::new(),
            ranks,
            reordering: settings::reordering(options),
        };
        for (id, mut statement) in statements(scop, &scop.order) {
            if !names.is_empty() && !names.contains(&statement.name) {
                continue;
            }
            statement.iterators.truncate(planned.own_depth(id));
            let domain = match planned.original(id) {
                Some(original) if planned.is_recomputed(id) => original.domain.clone(),
                _ => scop[id].domain.clone(),
            };
            planned.statements.push(statement);
            planned.ids.push(id);
            planned.domains.push(domain);
        }
        Ok(planned)
    }

    pub fn distributed(&self) -> Option<&'a Distributed> {
        self.decision.work.distributed()
    }

    fn position(&self, id: StatementId) -> Option<usize> {
        self.ids.iter().position(|&known| known == id)
    }

    /// The statement as the user wrote it, unless the plan has made it up.
    fn original(&self, id: StatementId) -> Option<&'a model::Statement> {
        let original = &self.decision.original;
        Some(&original[original.statement_named(&self.scop[id].name)?])
    }

    /// The number of the statement's iterators, without those that number overlapped tiles.
    fn own_depth(&self, id: StatementId) -> usize {
        let depth = self.scop[id].iterators.len();
        self.original(id)
            .map_or(depth, |original| original.iterators.len().min(depth))
    }

    fn is_recomputed(&self, id: StatementId) -> bool {
        self.own_depth(id) < self.scop[id].iterators.len()
    }

    /// What made the plan, such as `diamond tiling for openmp`.
    pub fn describe(&self, target: Target) -> String {
        let method = self.decision.method_name();
        match self.distributed() {
            Some(_) => format!(
                "method {method}, for mpi on {}",
                counted(self.ranks, "rank")
            ),
            None if target == Target::Mpi => format!("method {method}, on rank 0 alone"),
            None => format!("method {method}, for {}", spelling(&target)),
        }
    }

    /// What the plan leaves to the run-time, and a picture therefore cannot show.
    pub fn remarks(&self) -> Vec<String> {
        let plans = self.decision.work.inner_plans();
        let has_mark = |wanted: fn(&Mark) -> bool| {
            plans
                .iter()
                .any(|plan| marks(plan.tree()).into_iter().any(wanted))
        };
        let phases = self.distributed().map_or(&[][..], Distributed::phases);
        let remarks = [
            (
                plans.iter().all(|plan| plan.tree().tiled_depth() == 0) && phases.is_empty(),
                "no loop is tiled: an area is one run of a nest",
            ),
            (
                has_mark(|mark| matches!(mark, Mark::Registers(_))),
                "the program cuts each product into register tiles when it runs",
            ),
            (
                has_mark(|mark| matches!(mark, Mark::OpenTiles(_))),
                "TILEWRIGHT_TILE_SIZES can give the tiles other sides",
            ),
            (
                phases.iter().any(|phase| phase.deferral.is_some()),
                "a rank computes the rim of its block in the step shown, and the interior later",
            ),
            (
                phases.iter().any(|phase| phase.is_queued),
                "a rank queues its blocks in the step shown, and may compute them later",
            ),
            (
                phases.iter().any(|phase| phase.is_batched),
                "a rank collects several of the steps shown, and computes them strip by strip",
            ),
            (
                phases.iter().any(|phase| phase.core.is_some()),
                "if most of a block needs no halo, that core runs first, and the rest without tiles",
            ),
            (
                !phases.is_empty() && !self.decision.work.offloads().is_empty(),
                "a rank's device cuts each phase into blocks of threads, which `explain` lists",
            ),
        ];
        let holding = remarks.into_iter().filter(|(holds, _)| *holds);
        holding.map(|(_, remark)| remark.to_owned()).collect()
    }

    /// The dependences that the plan keeps. Where ranks or tiles have copies of an array, nobody
    /// waits to overwrite it, and only the flow of values is left.
    pub fn links(&self) -> Result<Vec<Link<'a>>> {
        let recomputes = self.scop.statement_ids().any(|id| self.is_recomputed(id));
        let scop = if recomputes {
            &self.decision.original
        } else {
            self.scop
        };
        let mut private: Vec<ArrayId> = Vec::new();
        for mark in marks(self.decision.work.plan().tree()) {
            if let Mark::Private(arrays) = mark {
                private.extend(arrays);
            }
        }
        let has_copies = |array: Option<ArrayId>| {
            recomputes
                || self.distributed().is_some()
                || array.is_some_and(|array| private.contains(&array))
        };
        let position = |id: StatementId| {
            self.statements
                .iter()
                .position(|shown| shown.name == scop[id].name)
        };
        let mut links = Vec::new();
        for dependence in relaxed_dependences(scop, &scop.order, self.reordering, &|_| true)? {
            let is_kept = match dependence.kind {
                DependenceKind::Flow | DependenceKind::Given => true,
                DependenceKind::Anti | DependenceKind::Output => !has_copies(dependence.array),
                DependenceKind::Reduction => false,
            };
            if is_kept
                && let Some((source, sink)) =
                    position(dependence.source).zip(position(dependence.sink))
            {
                links.push(Link {
                    scop,
                    source,
                    sink,
                    dependence,
                });
            }
        }
        Ok(links)
    }
}

/// All marks of the tree, inner ones too.
fn marks(tree: &Tree) -> Vec<&Mark> {
    let mut found = tree.children().iter().flat_map(marks).collect_vec();
    if let Tree::Mark(mark, _) = tree {
        found.push(mark);
    }
    found
}
