//! Cutting the order into phases that are as large as the flows between ranks allow.
//!
//! A *part* is a subtree of the order. A part without such flows is one phase. Any other part is
//! split into its strongly connected groups. For each group, the cost model chooses among deep
//! halos, a pipeline, steps around a pivot, a redistribution, and keeping the outer loop around
//! smaller phases. The last choice always works. For two Jacobi sweeps:
//!
//! ```text
//! t, { i { S0 }; i { S1 } }    =>    t, { phase { i { S0 } }; phase { i { S1 } } }
//!                              or    t/8, phase { t, { i { S0 }; i { S1 } } }      deep halos
//! ```

mod dependences;
mod groups;
mod panels;
mod part;
mod pivots;
mod placement;
mod redistribute;
mod relay;
mod stencils;

use tilewright_model::{Mark, Result, Role, Scop, Tree};
use tilewright_partition::Partition;
use tilewright_tiling::Constraints;

use crate::analysis::Analysis;
use crate::cost::Estimator;
use crate::deferral::is_sweep;
use crate::phase::Phase;
use crate::policy::Policy;
use crate::scheme::Scheme;
use crate::setting::Setting;

pub use dependences::Dependences;
use part::Part;

/// A sweep waits for about so many messages, one from each side.
const MESSAGES_IN_SWEEP: f64 = 2.0;
/// Deep halos are tried if the latency of messages is more than this part of a time loop's time.
const LATENCY_SHARE_FOR_DEEP_HALOS: f64 = 0.25;

pub struct Cutter<'a> {
    scop: &'a Scop,
    setting: &'a Setting,
    /// The cutter has its own copy of the partition, because a redistribution adds a template.
    partition: Partition,
    policy: Policy,
    dependences: Dependences,
    /// Every phase that was tried. `Mark::Phase` holds a position in this list.
    drafts: Vec<Draft>,
}

struct Draft {
    phase: Phase,
    /// The phase's time, once it has been estimated.
    seconds: Option<f64>,
}

impl<'a> Cutter<'a> {
    pub fn new(
        scop: &'a Scop,
        setting: &'a Setting,
        partition: Partition,
        policy: Policy,
        dependences: Dependences,
    ) -> Self {
        Cutter {
            scop,
            setting,
            partition,
            policy,
            dependences,
            drafts: Vec::new(),
        }
    }

    /// The region's order with a mark around each phase.
    pub fn cut_region(&mut self, analysis: &Analysis) -> Result<Tree> {
        self.cut(Part {
            outer: Vec::new(),
            tree: self.scop.order.clone(),
            flows: self.remote_flows(analysis)?,
            constraints: self.dependences.known().cloned(),
            notes: Vec::new(),
        })
    }

    /// The estimated time of all phases in a tree that this cutter made.
    pub fn seconds(&mut self, tree: &Tree) -> Result<f64> {
        let estimator = Estimator {
            scop: self.scop,
            partition: &self.partition,
            setting: self.setting,
        };
        let mut sum = 0.0;
        for (mark, ..) in tree.marks() {
            let Mark::Phase(number) = mark else { continue };
            let draft = &mut self.drafts[*number];
            let seconds = match draft.seconds {
                Some(known) => known,
                None => estimator.seconds(&draft.phase)?,
            };
            draft.seconds = Some(seconds);
            sum += seconds;
        }
        Ok(sum)
    }

    pub fn into_scheme(self, analysis: &Analysis, tree: &Tree) -> Scheme {
        let mut phases = Vec::new();
        let tree = self.renumber(tree, &mut phases);
        let analysis = analysis.under(self.scop, self.partition);
        Scheme {
            analysis,
            tree,
            phases,
        }
    }

    /// Collects the tree's phases, and numbers them in their order.
    fn renumber(&self, tree: &Tree, phases: &mut Vec<Phase>) -> Tree {
        match tree {
            Tree::Mark(Mark::Phase(number), body) => {
                phases.push(self.drafts[*number].phase.clone());
                Tree::Mark(Mark::Phase(phases.len() - 1), body.clone())
            }
            Tree::Loop(around, body) => around.clone().around(self.renumber(body, phases)),
            _ => Tree::sequence(
                tree.children()
                    .iter()
                    .map(|child| self.renumber(child, phases)),
            ),
        }
    }

    fn mark(&mut self, phase: Phase) -> Tree {
        let tree = Tree::Mark(Mark::Phase(self.drafts.len()), Box::new(phase.body.clone()));
        self.drafts.push(Draft {
            phase,
            seconds: None,
        });
        tree
    }

    /// The part as one phase under the partition's placement.
    fn as_one_phase(&mut self, part: &Part) -> Result<Tree> {
        let phase = self.phase(part)?;
        Ok(self.mark(phase))
    }

    /// The part's dependences, if they are known and the setting allows a search.
    fn constraints_for_search<'p>(&self, part: &'p Part) -> Option<&'p Constraints> {
        if !self.setting.is_ambitious {
            return None;
        }
        part.constraints.as_ref()
    }

    fn cut(&mut self, mut part: Part) -> Result<Tree> {
        let statements = part.tree.statements();
        if statements.is_empty() {
            return Ok(part.tree);
        }
        if part.constraints.is_none() {
            part.constraints = self
                .dependences
                .of_part(self.scop, &part.outer, &part.tree)?;
        }
        let can_be_phase = self.can_be_phase(&part)?;
        let components = match self.constraints_for_search(&part) {
            Some(constraints) => self.groups(&statements, constraints),
            None => Vec::new(),
        };
        let may_be_split = components.len() > 1;
        if can_be_phase
            && !self.wants_panels(&part)?
            && !(may_be_split && self.spoils_sweep(&part)?)
        {
            return self.as_one_phase(&part);
        }
        if may_be_split {
            let groups = components.iter().map(|component| part.tree.only(component));
            return self.cut_sequence(&part, &groups.collect::<Result<Vec<_>>>()?);
        }
        if let Tree::Sequence(children) = &part.tree {
            self.cut_sequence(&part, children)
        } else if can_be_phase {
            self.in_panels(&part)
        } else {
            self.cut_connected(&part)
        }
    }

    /// Whether a repeated part, as one phase, would have to keep an order among its cells. Its
    /// interior could then not be deferred. That is so for a sweep and the copy that follows it.
    fn spoils_sweep(&self, part: &Part) -> Result<bool> {
        let is_repeated = !part.outer.is_empty() && self.constraints_for_search(part).is_some();
        Ok(is_repeated && self.views(part)?.is_empty() && !self.has_independent_cells(part)?)
    }

    /// Cuts a sequence of subtrees. Neighbouring subtrees share a phase where they can.
    fn cut_sequence(&mut self, part: &Part, mut rest: &[Tree]) -> Result<Tree> {
        let mut done = Vec::new();
        while !rest.is_empty() {
            let mut length = 1;
            let mut group = part.narrowed(rest[0].clone())?;
            while length < rest.len() {
                let longer = part.narrowed(Tree::sequence(rest[..=length].to_vec()))?;
                if !self.can_be_phase(&longer)?
                    || self.wants_panels(&longer)?
                    || self.spoils_sweep(&longer)?
                {
                    break;
                }
                group = longer;
                length += 1;
            }
            done.push(self.cut(group)?);
            rest = &rest[length..];
        }
        Ok(Tree::sequence(done))
    }

    /// The best way to cut a strongly connected part.
    fn cut_connected(&mut self, part: &Part) -> Result<Tree> {
        let Some(constraints) = self.constraints_for_search(part) else {
            return self.inside_outer_loop(part);
        };
        if part.tree.depth() == 0 {
            return self.inside_outer_loop(part);
        }
        if let Some(relay) = self.relayed(part, constraints)? {
            return Ok(relay);
        }
        let by_steps = match self.around_pivots(part, constraints)? {
            Some(steps) => steps,
            None => self.inside_outer_loop(part)?,
        };
        let has_only_sweeps = self.has_only_sweeps(&by_steps)? && !self.has_far_flows(part)?;
        let mut ways = Vec::new();
        if self.is_uniform(part)? && !self.template(part).is_cyclic() {
            if !has_only_sweeps || self.is_bound_by_latency(&by_steps)? {
                ways = self.with_deep_halos(part, constraints)?;
            }
            if ways.is_empty() && !has_only_sweeps {
                ways = self.in_pipelines(part, constraints)?;
            }
        }
        if !has_only_sweeps {
            ways.extend(self.redistributed(part, constraints)?);
        }
        ways.push(by_steps);
        self.cheapest(ways)
    }

    fn phases_of<'t>(&'t self, tree: &'t Tree) -> impl Iterator<Item = &'t Phase> {
        let marks = tree.marks().into_iter();
        marks.filter_map(|(mark, ..)| match mark {
            Mark::Phase(number) => Some(&self.drafts[*number].phase),
            _ => None,
        })
    }

    /// Whether the tree is a time loop around sweeps, each of which keeps all ranks busy.
    fn has_only_sweeps(&self, tree: &Tree) -> Result<bool> {
        let Tree::Loop(time, _) = tree else {
            return Ok(false);
        };
        let are_sweeps = self
            .phases_of(tree)
            .all(|phase| is_sweep(phase, &self.partition));
        Ok(are_sweeps && time.role == Role::Points && !self.has_narrow_main_phase(tree)?)
    }

    /// Whether a phase with one of the deepest statements has a single cell along some axis.
    fn has_narrow_main_phase(&self, tree: &Tree) -> Result<bool> {
        let depth = |tree: &Tree| {
            let statements = tree.statements().into_iter();
            statements.map(|id| self.scop[id].iterators.len()).max()
        };
        for phase in self
            .phases_of(tree)
            .filter(|phase| depth(&phase.body) == depth(tree))
        {
            for axis in 0..self.partition.template(phase.template).axes.len() {
                if phase.is_narrow(axis)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether fewer messages would be worth the memory and the extra work of deep halos.
    fn is_bound_by_latency(&mut self, tree: &Tree) -> Result<bool> {
        let mut waiting = 0.0;
        for phase in self.phases_of(tree) {
            let executions = phase
                .executions()?
                .at(&self.setting.sizes)?
                .estimate_count()?;
            waiting += executions * MESSAGES_IN_SWEEP * self.setting.network.latency;
        }
        Ok(waiting > LATENCY_SHARE_FOR_DEEP_HALOS * self.seconds(tree)?)
    }

    fn inside_outer_loop(&mut self, part: &Part) -> Result<Tree> {
        let Tree::Loop(around, body) = &part.tree else {
            return self.as_one_phase(part);
        };
        let inner = Part {
            tree: (**body).clone(),
            ..part.inside(around)?
        };
        Ok(around.clone().around(self.cut(inner)?))
    }

    /// The way with the least estimated time. In a tie, the first wins.
    fn cheapest(&mut self, mut ways: Vec<Tree>) -> Result<Tree> {
        let mut best = 0;
        if ways.len() > 1 {
            let mut least = f64::INFINITY;
            for (position, way) in ways.iter().enumerate() {
                let seconds = self.seconds(way)?;
                if seconds < least {
                    best = position;
                    least = seconds;
                }
            }
        }
        Ok(ways.swap_remove(best))
    }
}
