//! Which loops stay on the host, and which become the threads of a kernel.
//!
//! Each strongly connected group of statements is a kernel if it has a loop that no dependence
//! crosses. Otherwise one loop goes to the host, and the groups inside it are tried again. Of the
//! ways to do that, the one with the fewest sequential loops wins.

use itertools::Itertools;
use tilewright_model::{Leaf, Loop, Result, StatementId, Tree};
use tilewright_tiling::Constraints;

use crate::{Kernel, Mapper};

/// A grid has three axes.
const AXES: usize = 3;

/// The most statements that share a kernel only to save launches.
const MOST_TO_FUSE: usize = 12;

pub enum Stage {
    Host(Loop, Vec<Stage>),
    /// A thread for each iteration of `loops`, the last along x. Without loops, one thread.
    Threads {
        loops: Vec<Loop>,
        body: Tree,
    },
    Product(Box<(Kernel, Tree)>),
}

impl Stage {
    pub fn is_parallel(&self) -> bool {
        match self {
            Stage::Host(_, inner) => inner.iter().any(Stage::is_parallel),
            Stage::Threads { loops, .. } => !loops.is_empty(),
            Stage::Product(_) => true,
        }
    }

    /// The most sequential loops around an instance, and how many of them launch kernels.
    fn span(&self) -> (usize, usize) {
        match self {
            Stage::Host(_, inner) => {
                let (all, launching) = inner.iter().map(Stage::span).max().unwrap_or_default();
                (all + 1, launching + 1)
            }
            Stage::Threads { body, .. } => (body.depth(), 0),
            Stage::Product(_) => (1, 0),
        }
    }
}

/// Whether `{ known(x) -> around(x) : x in body }` is a function.
pub fn determines(known: &[Loop], around: &Loop, body: &Tree) -> Result<bool> {
    let mut graphs = Vec::new();
    for leaf in body.leaves() {
        graphs.push(
            leaf.iterations(known)?
                .reverse()?
                .apply_range(&leaf.iterations([around])?)?,
        );
        if !graphs[graphs.len() - 1].is_single_valued()? {
            return Ok(false);
        }
    }
    let Some(first) = graphs.pop() else {
        return Ok(true);
    };
    Ok(graphs
        .iter()
        .try_fold(first, |all, graph| all.union(graph))?
        .is_single_valued()?)
}

/// The tree without the loops that make one iteration for each of those of `known`.
fn prune(known: &[Loop], tree: &Tree) -> Result<Tree> {
    Ok(match tree {
        Tree::Loop(around, body) if determines(known, around, body)? => prune(known, body)?,
        Tree::Loop(around, body) => around.clone().around(prune(&inside(known, around), body)?),
        Tree::Sequence(children) => Tree::sequence(
            children
                .iter()
                .map(|child| prune(known, child))
                .collect::<Result<Vec<_>>>()?,
        ),
        Tree::Leaf(_) | Tree::Mark(..) => tree.clone(),
    })
}

pub fn inside(outer: &[Loop], around: &Loop) -> Vec<Loop> {
    [outer, std::slice::from_ref(around)].concat()
}

/// The loops around all of the tree.
pub fn common_loops(mut tree: &Tree) -> Vec<Loop> {
    let mut loops = Vec::new();
    while let Tree::Loop(around, body) = tree {
        loops.push(around.clone());
        tree = body;
    }
    loops
}

impl Mapper<'_> {
    /// The stages of `part` within one iteration of the `host` loops.
    pub(crate) fn stages(
        &mut self,
        host: &[Loop],
        part: &Tree,
        constraints: &Constraints,
        may_reorder: bool,
    ) -> Result<Vec<Stage>> {
        let mut stages = Vec::new();
        for component in constraints.components(&part.statements()) {
            let group = prune(host, &part.only(&component)?)?;
            for next in self.group(host, &group, &constraints.among(&component), may_reorder)? {
                let fused = stages
                    .last()
                    .map(|last| self.fuse(last, &next, constraints))
                    .transpose()?
                    .flatten();
                stages.truncate(stages.len() - usize::from(fused.is_some()));
                stages.push(fused.unwrap_or(next));
            }
        }
        Ok(stages)
    }

    /// One kernel for two single threads, or for two bodies of one nest that share no value between threads.
    fn fuse(
        &self,
        first: &Stage,
        second: &Stage,
        constraints: &Constraints,
    ) -> Result<Option<Stage>> {
        let (
            Stage::Threads { loops, body },
            Stage::Threads {
                loops: others,
                body: next,
            },
        ) = (first, second)
        else {
            return Ok(None);
        };
        let both = Tree::sequence([body.clone(), next.clone()]);
        let statements = both.statements();
        let is_plain = both.depth() == 0 && statements.len() == both.leaves().len();
        if loops.len() != others.len()
            || statements.len() > MOST_TO_FUSE
            || !(loops.is_empty() || is_plain)
        {
            return Ok(None);
        }
        for (own, other) in loops.iter().zip(others) {
            let is_shared = |id: &StatementId| {
                let functions = own.iteration.get(id).zip(other.iteration.get(id));
                functions.is_some_and(|(own, other)| own.is_obviously_equal(other).unwrap_or(false))
            };
            if !statements.iter().all(is_shared)
                || !self.is_independent(own, &constraints.among(&statements))?
            {
                return Ok(None);
            }
        }
        Ok(Some(Stage::Threads {
            loops: loops.clone(),
            body: both,
        }))
    }

    fn is_independent(&self, around: &Loop, constraints: &Constraints) -> Result<bool> {
        Ok(constraints
            .independent(self.scop, around)?
            .is_some_and(|reduced| reduced.is_empty()))
    }

    /// The stages of one strongly connected group.
    fn group(
        &mut self,
        host: &[Loop],
        part: &Tree,
        constraints: &Constraints,
        may_reorder: bool,
    ) -> Result<Vec<Stage>> {
        if self.options.may_stage
            && let Some(Some(product)) =
                self.attempt("a register tile", |mapper| mapper.product(host, part))?
        {
            return Ok(vec![Stage::Product(Box::new(product))]);
        }
        let own = self.threads(host, &common_loops(part), part, constraints)?;
        let Tree::Loop(outer, _) = part else {
            return Ok(vec![own]);
        };
        // One parallel loop around a deep nest is too few threads, if there is a way to more.
        if matches!(&own, Stage::Threads { loops, body } if loops.len() > 1 || loops.len() == 1 && body.depth() < 2)
        {
            return Ok(vec![own]);
        }
        if self.options.may_reorder
            && !own.is_parallel()
            && !host.is_empty()
            && let Some(pieces) = self.pieces(host, part, constraints)?
        {
            return Ok(pieces);
        }
        if part.depth() == 1 {
            return Ok(vec![own]);
        }
        let mut ways = vec![self.on_host(host, outer, part, constraints, false)?];
        let is_open = |ways: &[Stage]| may_reorder && ways.iter().all(|way| way.span().0 > 1);
        if is_open(&ways) {
            let band = self.attempt("skewing", |mapper| {
                mapper.tiler.outer_band(host, part, constraints)
            })?;
            let band = band.unwrap_or_default();
            ways.push(self.threads(host, &band, part, constraints)?);
            for around in band.iter().cloned().chain(wavefronts(&band, part)?) {
                if is_open(&ways) && !determines(host, &around, part)? {
                    ways.push(self.on_host(host, &around, part, constraints, false)?);
                }
            }
        }
        if is_open(&ways) && part.depth() > 2 {
            ways.push(self.on_host(host, outer, part, constraints, true)?);
        }
        let best = [own]
            .into_iter()
            .chain(ways)
            .min_by_key(|way| (!way.is_parallel(), way.is_parallel().then(|| way.span())));
        Ok(best.into_iter().collect())
    }

    fn on_host(
        &mut self,
        host: &[Loop],
        around: &Loop,
        part: &Tree,
        constraints: &Constraints,
        may_reorder: bool,
    ) -> Result<Stage> {
        let inner = self.stages(
            &inside(host, around),
            part,
            &constraints.within(around)?,
            may_reorder,
        )?;
        Ok(Stage::Host(around.clone(), inner))
    }

    /// A kernel for each piece of a nest whose loops are independent on either side of a pivot.
    fn pieces(
        &mut self,
        host: &[Loop],
        nest: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Vec<Stage>>> {
        let pieces = self.attempt("splitting", |mapper| {
            mapper.tiler.pivot_pieces(host, nest, constraints)
        })?;
        let mut stages = Vec::new();
        for Leaf { instances, .. } in pieces.unwrap_or_default() {
            if !instances.is_empty()? {
                let piece = prune(host, &nest.filter(&mut |_| Ok(Some(instances.clone())))?)?;
                stages.push(self.threads(
                    host,
                    &common_loops(&piece),
                    &piece,
                    &constraints.restricted_to(&piece)?,
                )?);
            }
        }
        Ok(stages.iter().any(Stage::is_parallel).then_some(stages))
    }

    /// A kernel whose threads are the independent ones of `candidates`. That along which the
    /// accesses move least comes last, so that neighbouring threads touch neighbouring elements.
    fn threads(
        &self,
        host: &[Loop],
        candidates: &[Loop],
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Stage> {
        let mut known = host.to_vec();
        for around in candidates {
            if self.is_independent(around, constraints)? && !determines(&known, around, part)? {
                known.push(around.clone());
            }
        }
        let body = prune(&known, part)?;
        let mut loops = known.split_off(host.len());
        if loops.len() > 1 {
            let paths = body.paths();
            let mut costs = vec![0; loops.len()];
            for path in paths.iter().max_set_by_key(|path| path.loops().count()) {
                let all = loops.iter().chain(path.loops()).cloned().collect_vec();
                for (position, cost) in costs.iter_mut().enumerate() {
                    *cost += self.tiler.stride_along(host, path.leaf, &all, position)?;
                }
            }
            let fastest = (0..loops.len())
                .rev()
                .min_by_key(|position| costs[*position])
                .unwrap_or_default();
            loops[fastest..].rotate_left(1);
        }
        let spare = loops
            .drain(..loops.len().saturating_sub(AXES))
            .collect_vec();
        Ok(Stage::Threads {
            loops,
            body: Tree::nest(spare, body),
        })
    }
}

/// The sums of the first two, three, .. loops of a permutable band.
fn wavefronts(band: &[Loop], part: &Tree) -> Result<Vec<Loop>> {
    let mut sums = Vec::<Loop>::new();
    let statements = part.statements();
    for member in band {
        let mut own = member.clone();
        own.iteration.retain(|id, _| statements.contains(id));
        sums.push(sums.last().map_or(Ok(own), |sum| {
            sum.map(|id, function| function.add(member.of(id)))
        })?);
    }
    Ok(sums.into_iter().skip(1).collect())
}
