//! One execution of a phase as a program of its own, whose views are arrays.
//!
//! The iterations of the loops around it are parameters. It goes through the same tiler, verifier
//! and printer as a region on one process.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, Map, Space};
use tilewright_model::verify::{Plan, Program};
use tilewright_model::{
    Access, Array, ArrayId, Leaf, Loop, Mode, Reordering, Result, Scop, StatementId, Storage, Tree,
};
use tilewright_partition::Partition;

use crate::phase::{Phase, coordinate, is_determined, simplified, when_name};
use crate::policy::{Distance, ViewKind, distance};
use crate::{Analysis, Window};

/// Orders a part of a program within one iteration of some loops, given likely values of the parameters.
pub type Arrange<'a> = dyn FnMut(&Scop, &[Loop], &Tree, &[(String, i64)]) -> Result<Tree> + 'a;

/// A box of an array's elements, in a buffer unless it is a halo.
#[derive(Debug, Clone)]
pub struct View {
    pub array: ArrayId,
    /// The array that stands for it in the phase's program.
    pub stand_in: ArrayId,
    pub kind: ViewKind,
    /// `{ cell -> element }`. A block holds the least box around its cells' elements.
    pub elements: Map,
    /// For each axis, whether all cells along it get the same elements: they form one collective.
    pub shared: Vec<bool>,
}

#[derive(Debug, Clone)]
pub struct Local {
    pub plan: Plan,
    pub views: Vec<View>,
    /// For each of its statements, `{ instance -> each cell that runs it }`.
    pub executors: Vec<Map>,
    /// If not empty, the cells so far from a block's faces may run before the halo arrives.
    pub margins: Vec<i64>,
}

impl View {
    pub fn describe(&self, scop: &Scop) -> String {
        let how = match (self.kind, self.shared.contains(&true)) {
            (ViewKind::Staged, true) => "broadcast or all-gathered",
            (ViewKind::Staged, false) => "fetched from its owners",
            (ViewKind::Reduced(_), _) => "reduced to its owners",
            (ViewKind::Halo, _) => "given a fresh halo",
            (ViewKind::Moved, _) => "moved there and back",
        };
        format!("{} is {how}", scop[self.array].name)
    }
}

/// The tree with each statement numbered by its position in `ids`.
fn renumbered(tree: &Tree, ids: &[StatementId], scop: &Scop) -> Tree {
    let new = |old: &StatementId| ids.iter().position(|it| it == old).map(StatementId);
    match tree {
        Tree::Leaf(leaf) => Tree::sequence(new(&leaf.statement).map(|id| {
            Tree::Leaf(Leaf {
                statement: id,
                instances: scop[id].domain.clone(),
            })
        })),
        Tree::Loop(around, body) => {
            let iteration = around
                .iteration
                .iter()
                .filter_map(|(id, function)| Some((new(id)?, function.clone())));
            Loop {
                iteration: iteration.collect(),
                ..around.clone()
            }
            .around(renumbered(body, ids, scop))
        }
        _ => Tree::sequence(
            tree.children()
                .iter()
                .map(|child| renumbered(child, ids, scop))
                .collect_vec(),
        ),
    }
}

/// Whether two accesses differ by constants, so that one box serves both well.
fn are_neighbours(first: &Access, second: &Access) -> bool {
    let mut pairs = first
        .subscripts
        .iter()
        .zip(&second.subscripts)
        .map(|(a, b)| a.affine().zip(b.affine()));
    pairs.all(|pair| {
        pair.is_some_and(|(a, b)| {
            a.sub(b)
                .and_then(|gap| gap.as_constant())
                .is_ok_and(|gap| gap.is_some())
        })
    })
}

impl Phase {
    /// The phase's program in the original order, its views, and the executors of its statements.
    fn program(&self, whole: &Scop) -> Result<(Scop, Vec<View>, Vec<Map>)> {
        let ids = self.body.statements().into_iter().sorted().collect_vec();
        let names = (0..self.loops.len()).map(when_name).collect_vec();
        let mut scop = Scop {
            span: whole.span,
            parameters: [&whole.parameters[..], &names].concat(),
            assumptions: Vec::new(),
            arrays: whole.arrays.clone(),
            statements: Vec::new(),
            order: Tree::sequence([]),
            given_dependences: None,
            names: whole.names.clone(),
        };
        let now = Space::anonymous(names.len())?
            .universe()?
            .equate_leading(&names)?;
        let mut views = Vec::<View>::new();
        let mut executors = Vec::new();
        let mut makers = Vec::<(StatementId, &Access)>::new();
        for leaf in ids.iter().filter_map(|id| self.leaf(*id)) {
            let id = leaf.statement;
            let mut statement = whole[leaf.statement].clone();
            statement.domain = simplified(&self.when(leaf)?.intersect_range(&now)?.domain()?)?;
            statement.restrict(&statement.domain.clone())?;
            let runs_on = self
                .executors(id)
                .cell
                .intersect_domain(&statement.domain)?;
            for (position, (access, original)) in statement
                .accesses
                .iter_mut()
                .zip(&whole[id].accesses)
                .enumerate()
            {
                let Some(kind) = self.views.get(&(id, position)).copied() else {
                    continue;
                };
                let elements =
                    simplified(&access.relation.apply_domain(&runs_on)?.wrap()?)?.unwrap()?;
                let serves = |(maker, other): &(StatementId, &Access)| {
                    other.array == access.array
                        && (kind == ViewKind::Moved
                            || *maker == id && are_neighbours(other, original))
                };
                let number = makers.iter().position(serves).unwrap_or(views.len());
                if number == views.len() {
                    let array = &whole[access.array];
                    let name = scop.names.fresh(&format!("{}_view", array.name));
                    let extents = vec![None; array.rank()];
                    let storage = Storage::Temporary;
                    scop.arrays.push(Array {
                        name,
                        element: array.element,
                        extents,
                        storage,
                        live_out: true,
                        binding: None,
                    });
                    let stand_in = ArrayId(scop.arrays.len() - 1);
                    views.push(View {
                        array: access.array,
                        stand_in,
                        kind,
                        elements: elements.clone(),
                        shared: Vec::new(),
                    });
                    makers.push((id, original));
                }
                views[number].elements = views[number].elements.union(&elements)?.coalesce()?;
                access.array = views[number].stand_in;
                access.relation = access
                    .relation
                    .with_name(Dim::Out, &scop[access.array].name)?;
            }
            scop.statements.push(statement);
            executors.push(runs_on);
        }
        // So that the printed function is not given the arrays that it has no use for.
        for array in scop
            .array_ids()
            .filter(|it| scop.accesses_to(*it).next().is_none())
            .collect_vec()
        {
            scop[array].storage = Storage::Temporary;
        }
        scop.order = renumbered(&whole.order.only(&ids)?, &ids, &scop);
        views.iter_mut().try_for_each(|view| self.share(view))?;
        Ok((scop, views, executors))
    }

    /// Finds the axes on which the view's elements do not depend, and frees it of them.
    fn share(&self, view: &mut View) -> Result<()> {
        let cells = view.elements.domain()?;
        for axis in 0..cells.rank()? {
            let others = (0..cells.rank()?).filter(|other| *other != axis);
            let all = cells.space()?.universe()?;
            let along = others.into_iter().try_fold(all.to(&all)?, |pairs, it| {
                pairs.equate(Dim::In, it, Dim::Out, it)
            })?;
            let free = simplified(&along.apply_range(&view.elements)?.wrap()?)?.unwrap()?;
            let is_shared = view.kind != ViewKind::Moved
                && !self.is_narrow(axis)?
                && free.intersect_domain(&cells)?.is_subset(&view.elements)?;
            if is_shared {
                view.elements = free;
            }
            view.shared.push(is_shared);
        }
        Ok(())
    }

    /// The phase's program, arranged and verified. `is_held` tells whether an array's owners have its current values.
    pub(crate) fn localise(
        &self,
        (whole, analysis): (&Scop, &Analysis),
        is_held: &dyn Fn(ArrayId) -> bool,
        (sizes, reordering): (&[(String, i64)], Reordering),
        arrange: &mut Arrange,
    ) -> Result<Local> {
        let (scop, mut views, executors) = self.program(whole)?;
        let partition = &analysis.partition;
        for Window {
            array, elements, ..
        } in self.halos(whole, partition)?
        {
            let names = (0..self.loops.len()).map(when_name).collect_vec();
            let executions = if self.inherits(analysis, array)? {
                self.executions()?
            } else {
                self.executions()?.lexmin()?
            };
            let elements = elements
                .intersect_params(&simplified(&executions)?.bind_leading(&names)?.params()?)?;
            views.push(View {
                array,
                stand_in: array,
                kind: ViewKind::Halo,
                shared: vec![false; elements.dim(Dim::In)?],
                elements,
            });
        }
        let mut outer = Vec::new();
        let mut part = &scop.order;
        while let Tree::Loop(around, body) = part
            && body.leaves().into_iter().all(|leaf| {
                let point = leaf.iterations([around]);
                point
                    .and_then(|point| is_determined(&point, &leaf.instances.to_nothing()?))
                    .unwrap_or(false)
            })
        {
            outer.push(around.clone());
            part = body;
        }
        let when = self
            .typical(sizes)?
            .unwrap_or_else(|| vec![0; self.loops.len()]);
        let likely = sizes
            .iter()
            .cloned()
            .chain((0..).map(when_name).zip(when))
            .collect_vec();
        let tree = Tree::nest(outer.clone(), arrange(&scop, &outer, part, &likely)?);

        let margins = self.margins(whole, partition, is_held)?;
        let program = Program::original(scop);
        let is_reordered = !margins.is_empty() || partition.template(self.template).is_cyclic();
        for axis in (0..partition.template(self.template).axes.len())
            .filter(|_| is_reordered || !self.turns.is_empty())
        {
            // The verifier confirms that the cells may run in turn, or in any order.
            let sign = self.turns.get(axis).copied();
            let cell = |(id, runs_on): (usize, &Map)| {
                Ok((
                    StatementId(id),
                    coordinate(runs_on, axis)?.functions()?[0].scale(sign.unwrap_or(1))?,
                ))
            };
            let mut cells = Loop::sequential(
                executors
                    .iter()
                    .enumerate()
                    .map(cell)
                    .collect::<Result<BTreeMap<_, _>>>()?,
            );
            cells.mode = if sign.is_some() {
                Mode::Sequential
            } else {
                Mode::Parallel
            };
            cells.reduced = views
                .iter()
                .filter(|it| matches!(it.kind, ViewKind::Reduced(_)))
                .map(|it| it.stand_in)
                .collect();
            program.schedule(cells.around(program.scop().order.clone()), reordering)?;
        }
        Ok(Local {
            plan: program.schedule(tree, reordering)?,
            views,
            executors,
            margins,
        })
    }

    /// Whether an execution reads a value of the array that was written outside it. If not, its halo is fetched once.
    fn inherits(&self, analysis: &Analysis, array: ArrayId) -> Result<bool> {
        for (_, flow) in analysis.flows().filter(|(own, _)| *own == array) {
            let Some(sink) = self.leaf(flow.sink) else {
                continue;
            };
            let pairs = flow.instances()?.intersect_range(&sink.instances)?;
            match self.leaf(flow.source) {
                Some(source)
                    if pairs.is_subset(&self.when(source)?.meets(&self.when(sink)?)?)? => {}
                _ if pairs.is_empty()? => {}
                _ => return Ok(true),
            }
        }
        Ok(false)
    }

    /// The widths of the halo, if all that the phase waits for is a halo.
    fn margins(
        &self,
        scop: &Scop,
        partition: &Partition,
        is_held: &dyn Fn(ArrayId) -> bool,
    ) -> Result<Vec<i64>> {
        let mut margins = Vec::new();
        if !self.is_apart || partition.template(self.template).is_cyclic() {
            return Ok(margins);
        }
        for (leaf, access, _) in self.accesses(scop).filter(|(.., view)| view.is_none()) {
            match distance(scop, partition, &self.executors(leaf.statement), access)? {
                _ if !is_held(access.array) => return Ok(Vec::new()),
                Distance::Halo(widths) => {
                    margins = widths
                        .into_iter()
                        .zip_longest(margins)
                        .map(|it| it.reduce(i64::max))
                        .collect()
                }
                Distance::Far if scop.is_written(access.array) => return Ok(Vec::new()),
                Distance::Local | Distance::Far => {}
            }
        }
        Ok(margins)
    }
}
