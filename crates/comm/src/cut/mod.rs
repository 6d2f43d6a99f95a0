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
mod panels;
mod part;
mod pivots;
mod placement;
mod redistribute;
mod stencils;

use tilewright_model::{Mark, Result, Scop, Tree};
use tilewright_partition::Partition;
use tilewright_tiling::Constraints;

use crate::analysis::Analysis;
use crate::cost::Estimator;
use crate::phase::Phase;
use crate::policy::Policy;
use crate::scheme::Scheme;
use crate::setting::Setting;

pub use dependences::Dependences;
use part::Part;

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
        let analysis = Analysis {
            partition: self.partition,
            ..analysis.clone()
        };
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
        if can_be_phase && !self.wants_panels(&part)? {
            return self.as_one_phase(&part);
        }
        if let Some(constraints) = self.constraints_for_search(&part) {
            let components = constraints.components(&statements);
            if components.len() > 1 {
                let groups = components.iter().map(|component| part.tree.only(component));
                return self.cut_sequence(&part, &groups.collect::<Result<Vec<_>>>()?);
            }
        }
        if let Tree::Sequence(children) = &part.tree {
            self.cut_sequence(&part, children)
        } else if can_be_phase {
            self.in_panels(&part)
        } else {
            self.cut_connected(&part)
        }
    }

    /// Cuts a sequence of subtrees. Neighbouring subtrees share a phase where they can.
    fn cut_sequence(&mut self, part: &Part, mut rest: &[Tree]) -> Result<Tree> {
        let mut done = Vec::new();
        while !rest.is_empty() {
            let mut length = 1;
            let mut group = part.narrowed(rest[0].clone())?;
            while length < rest.len() {
                let longer = part.narrowed(Tree::sequence(rest[..=length].to_vec()))?;
                if !self.can_be_phase(&longer)? || self.wants_panels(&longer)? {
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
        let mut ways = Vec::new();
        let mut has_pivots = false;
        if let Some(constraints) = self.constraints_for_search(part)
            && part.tree.depth() > 0
        {
            if self.is_uniform(part)? && !self.template(part).is_cyclic() {
                ways = self.with_deep_halos(part, constraints)?;
                if ways.is_empty() {
                    ways = self.in_pipelines(part, constraints)?;
                }
            }
            if let Some(steps) = self.around_pivots(part, constraints)? {
                has_pivots = true;
                ways.push(steps);
            }
            ways.extend(self.redistributed(part, constraints)?);
        }
        if !has_pivots {
            ways.push(self.inside_outer_loop(part)?);
        }
        self.cheapest(ways)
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
