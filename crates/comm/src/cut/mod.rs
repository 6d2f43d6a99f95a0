//! Cutting the order into phases that are as large as the flows between ranks allow.
//!
//! A part without such flows is one phase. Any other is distributed into its strongly connected
//! groups, and the cost model chooses for each among deep halos, a pipeline, steps around a pivot,
//! a redistribution, and keeping its outer loop.

mod moving;
mod panels;
mod pivots;
mod stencils;

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::Map;
use tilewright_model::{
    ArrayId, DependenceKind, Leaf, Loop, Mark, Result, Scop, StatementId, Tree,
};
use tilewright_partition::{Location, Partition};
use tilewright_tiling::Constraints;

use crate::cost::Estimator;
use crate::phase::{Phase, coordinate, is_determined};
use crate::policy::{Distance, Policy, ViewKind, distance};
use crate::{Analysis, Scheme, Setting};

/// The most statements whose dependences are found at once.
const MOST_AT_ONCE: usize = 24;

/// Values that may have to pass between ranks: `{ source instance -> sink instance }`.
#[derive(Clone)]
struct Link {
    source: StatementId,
    sink: StatementId,
    /// The sink's access, if it goes through a view wherever it is not local.
    staged: Option<usize>,
    pairs: Map,
}

/// A subtree within one iteration of some loops, and what ties its instances together there.
#[derive(Clone)]
struct Part {
    outer: Vec<Loop>,
    tree: Tree,
    links: Vec<Link>,
    /// `None` while the part is too large.
    constraints: Option<Constraints>,
    notes: Vec<String>,
}

struct Cutter<'a> {
    scop: &'a Scop,
    setting: &'a Setting,
    partition: Partition,
    policy: &'a Policy,
    /// Whether anything but the loops as they stand is tried.
    is_ambitious: bool,
    /// All that were made, with their cost once it is known. Marks name them by their position.
    phases: Vec<(Phase, Option<f64>)>,
}

/// The scheme, and its estimated seconds if `is_compared`.
pub fn cut(
    scop: &Scop,
    mut analysis: Analysis,
    policy: &Policy,
    setting: &Setting,
    is_compared: bool,
) -> Result<(Scheme, f64)> {
    let partition = analysis.partition.clone();
    let is_ambitious = setting.is_ambitious;
    let mut cutter = Cutter {
        scop,
        setting,
        partition,
        policy,
        is_ambitious,
        phases: Vec::new(),
    };
    let links = cutter.links(&analysis)?;
    let whole = Part {
        outer: Vec::new(),
        tree: scop.order.clone(),
        links,
        constraints: None,
        notes: Vec::new(),
    };
    let tree = cutter.cut(whole)?;
    let cost = if is_compared {
        cutter.cost(&tree)?
    } else {
        0.0
    };
    let mut phases = Vec::new();
    let tree = cutter.renumber(&tree, &mut phases);
    analysis.partition = cutter.partition;
    Ok((
        Scheme {
            analysis,
            tree,
            phases,
        },
        cost,
    ))
}

impl Part {
    /// The part with other leaves, which are among its own.
    fn narrowed(&self, tree: Tree) -> Result<Part> {
        let before: BTreeMap<_, _> = self
            .tree
            .leaves()
            .into_iter()
            .map(|it| (it.statement, &it.instances))
            .collect();
        let after: BTreeMap<_, _> = tree
            .leaves()
            .into_iter()
            .map(|it| (it.statement, &it.instances))
            .collect();
        let is_whole = after
            .iter()
            .all(|(id, instances)| before[id].is_subset(instances).unwrap_or(false));
        let mut links = Vec::new();
        for link in &self.links {
            let (Some(sources), Some(sinks)) = (after.get(&link.source), after.get(&link.sink))
            else {
                continue;
            };
            let pairs = link
                .pairs
                .intersect_domain(sources)?
                .intersect_range(sinks)?;
            links.extend((is_whole || !pairs.is_empty()?).then(|| Link {
                pairs,
                ..link.clone()
            }));
        }
        let narrow = |it: &Constraints| {
            if is_whole {
                Ok(it.among(&tree.statements()))
            } else {
                it.restricted_to(&tree)
            }
        };
        let constraints = self.constraints.as_ref().map(narrow).transpose()?;
        Ok(Part {
            outer: self.outer.clone(),
            tree,
            links,
            constraints,
            notes: self.notes.clone(),
        })
    }

    /// The part within one iteration of a further loop.
    fn inside(&self, around: &Loop) -> Result<Part> {
        let mut links = Vec::new();
        for link in &self.links {
            let pairs = link
                .pairs
                .intersect(&around.of(link.source).eq_map(around.of(link.sink))?)?;
            links.extend((!pairs.is_empty()?).then(|| Link {
                pairs,
                ..link.clone()
            }));
        }
        let constraints = self
            .constraints
            .as_ref()
            .map(|it| it.within(around))
            .transpose()?;
        let outer = [&self.outer[..], std::slice::from_ref(around)].concat();
        Ok(Part {
            outer,
            tree: self.tree.clone(),
            links,
            constraints,
            notes: self.notes.clone(),
        })
    }

    fn noting(mut self, note: impl Into<String>) -> Part {
        self.notes.push(note.into());
        self
    }

    /// The loops around all of its statements.
    fn common_loops(&self) -> Vec<&Loop> {
        let inner = |tree: &&'_ Tree| matches!(tree, Tree::Loop(..));
        let nest = std::iter::successors(Some(&self.tree), |tree| tree.children().first())
            .take_while(inner);
        nest.filter_map(|tree| {
            if let Tree::Loop(around, _) = tree {
                Some(around)
            } else {
                None
            }
        })
        .collect()
    }
}

impl Cutter<'_> {
    fn links(&self, analysis: &Analysis) -> Result<Vec<Link>> {
        let mut links = Vec::new();
        for (array, flow) in analysis.flows() {
            let source = flow.source;
            let sink = flow.sink;
            let from = self.partition.placement(source);
            let to = self.partition.placement(sink);
            let reads = self.scop[sink]
                .accesses
                .iter()
                .enumerate()
                .filter(|(_, it)| it.array == array && it.reads());
            for (position, access) in reads {
                let view = self.policy.view(self.scop, sink, position);
                let mut pairs = flow
                    .relation
                    .intersect_range(&access.relation.wrap()?)?
                    .range_factor_domain()?;
                if matches!(view, Some(ViewKind::Reduced(_))) {
                    continue;
                } else if view.is_none() && from.template == to.template {
                    pairs = pairs.subtract(&from.cell.meets(&to.cell)?)?.coalesce()?;
                }
                links.extend((!pairs.is_empty()?).then(|| Link {
                    source,
                    sink,
                    staged: view.map(|_| position),
                    pairs,
                }));
            }
        }
        Ok(links)
    }

    fn placement(&self, leaf: &Leaf) -> Result<Location> {
        let Location { template, cell } = self.partition.placement(leaf.statement);
        Ok(Location {
            template: *template,
            cell: cell.intersect_domain(&leaf.instances)?,
        })
    }

    /// The loop over the cells along one axis.
    fn along(&self, part: &Part, axis: usize) -> Result<Loop> {
        let cell = |id: StatementId| {
            let function = self
                .partition
                .placement(id)
                .cell
                .functions()?
                .swap_remove(axis);
            Ok((id, function.gist(&self.scop[id].domain)?))
        };
        Ok(Loop::sequential(
            part.tree
                .statements()
                .into_iter()
                .map(cell)
                .collect::<Result<_>>()?,
        ))
    }

    /// The views of the part's accesses, under the partition's placement.
    fn views(&self, part: &Part) -> Result<BTreeMap<(StatementId, usize), ViewKind>> {
        let mut views = BTreeMap::new();
        for leaf in part.tree.leaves() {
            for (position, access) in self.scop[leaf.statement].accesses.iter().enumerate() {
                if let Some(kind) = self.policy.view(self.scop, leaf.statement, position)
                    && distance(self.scop, &self.partition, &self.placement(leaf)?, access)?
                        != Distance::Local
                {
                    views.insert((leaf.statement, position), kind);
                }
            }
        }
        Ok(views)
    }

    /// Whether the part could be a phase if its values in place arrived in time: it lies on one
    /// template, and touches nothing that it also has in a view.
    fn is_uniform(&self, part: &Part) -> Result<bool> {
        let statements = part.tree.statements();
        if !statements
            .iter()
            .map(|id| self.partition.placement(*id).template)
            .all_equal()
        {
            return Ok(false);
        }
        let views = self.views(part)?;
        let is_fed = |link: &Link| {
            link.staged
                .is_some_and(|position| views.contains_key(&(link.sink, position)))
        };
        let is_shared = |((id, position), kind): (&(StatementId, usize), &ViewKind)| {
            let users = || {
                self.scop
                    .accesses_to(self.scop[*id].accesses[*position].array)
            };
            *kind != ViewKind::Staged
                && users().any(|(other, _)| other != *id && statements.contains(&other))
        };
        Ok(!part.links.iter().any(is_fed) && !views.iter().any(is_shared))
    }

    /// Whether no dependence in place joins two cells.
    fn is_apart(&self, part: &Part) -> Result<bool> {
        let Some(constraints) = &part.constraints else {
            return Ok(false);
        };
        let is_in_views = |array: ArrayId| {
            self.policy
                .remote(self.scop, array)
                .all(|(id, access)| self.policy.has_view(self.scop, id, access))
        };
        for it in constraints
            .0
            .iter()
            .filter(|it| it.kind == DependenceKind::Given || !it.array.is_some_and(is_in_views))
        {
            let [from, to] = [it.source, it.sink].map(|id| &self.partition.placement(id).cell);
            if !it.relation.is_subset(&from.meets(to)?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A rank runs the blocks of a cyclic template one after another, so those must be apart.
    fn is_phase(&self, part: &Part) -> Result<bool> {
        Ok(part.links.iter().all(|link| link.staged.is_some())
            && self.is_uniform(part)?
            && (!self.template(part).is_cyclic() || self.is_apart(part)?))
    }

    fn template(&self, part: &Part) -> &tilewright_partition::Template {
        self.partition
            .template(self.partition.placement(part.tree.statements()[0]).template)
    }

    /// The part as a phase under the partition's placement.
    fn phase(&self, part: &Part) -> Result<Phase> {
        let leaves = part.tree.leaves();
        let cells = leaves
            .iter()
            .map(|leaf| Ok((leaf.statement, self.placement(leaf)?.cell)));
        let mut phase = Phase {
            loops: part.outer.clone(),
            body: part.tree.clone(),
            template: self.partition.placement(leaves[0].statement).template,
            cells: cells.collect::<Result<_>>()?,
            recomputed: BTreeMap::new(),
            turns: Vec::new(),
            views: self.views(part)?,
            is_apart: self.is_apart(part)?,
            notes: part.notes.clone(),
        };
        // An input that every execution would fetch again is better sent once, and kept.
        for (leaf, (id, position)) in leaves
            .iter()
            .cartesian_product(phase.views.keys().copied().collect_vec())
        {
            let access = &self.scop[id].accesses[position];
            if id == leaf.statement
                && !self.scop.is_written(access.array)
                && !phase.loops.is_empty()
            {
                let when = phase.when(leaf)?;
                let is_panel = |depth| {
                    coordinate(&when, depth).and_then(|it| is_determined(&it, &access.relation))
                };
                if access.subscripts.len() < 2
                    || !(0..phase.loops.len()).any(|it| is_panel(it).unwrap_or(false))
                {
                    phase.views.remove(&(id, position));
                }
            }
        }
        Ok(phase)
    }

    fn mark(&mut self, phase: Phase) -> Tree {
        let tree = Tree::Mark(Mark::Phase(self.phases.len()), Box::new(phase.body.clone()));
        self.phases.push((phase, None));
        tree
    }

    fn cut(&mut self, mut part: Part) -> Result<Tree> {
        let statements = part.tree.statements();
        if statements.is_empty() {
            return Ok(part.tree);
        } else if part.constraints.is_none() && statements.len() <= MOST_AT_ONCE {
            let found = Constraints::of(
                self.scop,
                &part.outer,
                &part.tree,
                self.setting.reordering,
                &|_| false,
            )?;
            part.constraints = Some(found);
        }
        let is_phase = self.is_phase(&part)?;
        if is_phase && !(self.is_ambitious && self.wants_panels(&part)?) {
            return Ok(self.mark(self.phase(&part)?));
        }
        let components = part
            .constraints
            .as_ref()
            .filter(|_| self.is_ambitious)
            .map(|it| it.components(&statements));
        match (components.filter(|it| it.len() > 1), &part.tree) {
            (Some(components), tree) => {
                let groups = components
                    .iter()
                    .map(|it| tree.only(it))
                    .collect::<Result<Vec<_>>>()?;
                self.sequence(&part, &groups)
            }
            (None, Tree::Sequence(children)) => self.sequence(&part, children),
            _ if is_phase => self.in_panels(&part),
            _ => self.cheapest(&part),
        }
    }

    /// Neighbours share a phase where they can.
    fn sequence(&mut self, part: &Part, mut rest: &[Tree]) -> Result<Tree> {
        let mut done = Vec::new();
        while !rest.is_empty() {
            let mut length = 1;
            let mut group = part.narrowed(rest[0].clone())?;
            while length < rest.len() {
                let longer = part.narrowed(Tree::sequence(rest[..=length].to_vec()))?;
                if !self.is_phase(&longer)? || self.is_ambitious && self.wants_panels(&longer)? {
                    break;
                }
                (length, group) = (length + 1, longer);
            }
            done.push(self.cut(group)?);
            rest = &rest[length..];
        }
        Ok(Tree::sequence(done))
    }

    /// The best way to cut a strongly connected part.
    fn cheapest(&mut self, part: &Part) -> Result<Tree> {
        let mut ways = Vec::new();
        let mut has_steps = false;
        if let Some(constraints) = part
            .constraints
            .as_ref()
            .filter(|_| self.is_ambitious && part.tree.depth() > 0)
        {
            if self.is_uniform(part)? && !self.template(part).is_cyclic() {
                ways.extend(self.with_deep_halos(part, constraints)?);
                if ways.is_empty() {
                    ways.extend(self.in_pipelines(part, constraints)?);
                }
            }
            let steps = self.around_pivots(part, constraints)?;
            has_steps = steps.is_some();
            ways.extend(steps);
            ways.extend(self.redistributed(part, constraints)?);
        }
        ways.extend(match &part.tree {
            _ if has_steps => None,
            Tree::Loop(around, body) => Some(around.clone().around(self.cut(Part {
                tree: (**body).clone(),
                ..part.inside(around)?
            })?)),
            _ => Some(self.mark(self.phase(part)?)),
        });
        let mut best = (f64::INFINITY, 0);
        for (position, tree) in ways.iter().enumerate().filter(|_| ways.len() > 1) {
            best = [best, (self.cost(tree)?, position)]
                .into_iter()
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .unwrap_or(best);
        }
        Ok(ways.swap_remove(best.1))
    }

    fn cost(&mut self, tree: &Tree) -> Result<f64> {
        let estimator = Estimator {
            scop: self.scop,
            partition: &self.partition,
            setting: self.setting,
        };
        let mut sum = 0.0;
        for (mark, ..) in tree.marks() {
            let Mark::Phase(number) = mark else { continue };
            let (phase, known) = &mut self.phases[*number];
            sum += *known.insert(known.map_or_else(|| estimator.seconds(phase), Ok)?);
        }
        Ok(sum)
    }

    /// Numbers the tree's phases in their order.
    fn renumber(&self, tree: &Tree, phases: &mut Vec<Phase>) -> Tree {
        match tree {
            Tree::Mark(Mark::Phase(number), body) => {
                phases.push(self.phases[*number].0.clone());
                Tree::Mark(Mark::Phase(phases.len() - 1), body.clone())
            }
            Tree::Loop(around, body) => around.clone().around(self.renumber(body, phases)),
            _ => Tree::sequence(
                tree.children()
                    .iter()
                    .map(|child| self.renumber(child, phases))
                    .collect_vec(),
            ),
        }
    }
}
