//! One execution of a phase as a program of its own.
//!
//! The iteration of the loops around the phase becomes parameters, and each view becomes an array:
//!
//! ```text
//! k/256, phase { C[i][j] += A[i][k] * B[k][j] }
//!     =>   [p] -> { S[i, j, k] : 256p <= k < 256p + 256 }:  C[i][j] += A_view[i][k] * B_view[k][j]
//! ```
//!
//! That program goes through the same tiler, verifier and printer as a region on one process.

use itertools::Itertools;
use tilewright_isl::{Dim, Map, PwAff, Space};
use tilewright_model::{
    Access, AccessId, Array, ArrayId, Leaf, Loop, Result, Scop, StatementId, Storage, Tree,
};
use tilewright_partition::{Cut, Template};

use crate::analysis::{Analysis, Residence};
use crate::phase::Phase;
use crate::policy::ViewKind;
use crate::program::View;
use crate::relations::{is_determined, iteration_parameters, simplified};
use crate::windows::{Window, deep_halos};

/// Gives a phase its order.
pub type Arrange<'a> = dyn FnMut(Arrangement) -> Result<Tree> + 'a;

/// A part of a program that is to be ordered within one iteration of some loops.
pub struct Arrangement<'a> {
    pub scop: &'a Scop,
    pub outer: &'a [Loop],
    pub part: &'a Tree,
    /// Likely values of the parameters.
    pub sizes: &'a [(String, i64)],
    pub granularity: Granularity,
}

/// How much of a block the ordered part runs in one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Granularity {
    /// All of it, so the part wants tiles and threads.
    Block,
    /// A strip for the cache. The run-time cuts those, and gives them to threads.
    Strip,
    /// A thin slab beside the core, whose loops stay in their order.
    Slab,
}

/// One execution of a phase, in the original order.
pub struct LocalProgram {
    pub scop: Scop,
    pub views: Vec<View>,
    /// For each of its statements, `{ instance -> each cell that runs it }`.
    pub executors: Vec<Map>,
}

struct Builder<'a> {
    whole: &'a Scop,
    phase: &'a Phase,
    local: LocalProgram,
    /// For each view, the access of the whole program that it was made for.
    first_users: Vec<AccessId>,
}

impl LocalProgram {
    pub fn of(whole: &Scop, analysis: &Analysis, phase: &Phase) -> Result<LocalProgram> {
        let iteration = iteration_parameters(phase.loops.len());
        let scop = Scop {
            span: whole.span,
            parameters: [&whole.parameters[..], &iteration].concat(),
            assumptions: Vec::new(),
            arrays: whole.arrays.clone(),
            statements: Vec::new(),
            order: Tree::sequence([]),
            given_dependences: None,
            names: whole.names.clone(),
        };
        let mut builder = Builder {
            whole,
            phase,
            local: LocalProgram {
                scop,
                views: Vec::new(),
                executors: Vec::new(),
            },
            first_users: Vec::new(),
        };
        let mut leaves = phase.body.leaves();
        leaves.sort_by_key(|leaf| leaf.statement);
        for leaf in &leaves {
            builder.add_statement(leaf)?;
        }
        let mut local = builder.local;
        hide_unused_arrays(&mut local.scop);
        let statements = leaves.iter().map(|leaf| leaf.statement).collect_vec();
        local.scop.order = renumbered(&whole.order.only(&statements)?, &statements, &local.scop);
        for view in &mut local.views {
            find_shared_axes(phase, analysis.partition.template(phase.template), view)?;
            view.is_within_group = is_within_group(whole, analysis, phase, view)?;
        }
        for halo in deep_halos(whole, &analysis.partition, phase)? {
            local.views.push(halo_view(analysis, phase, halo)?);
        }
        Ok(local)
    }

    /// The order that `arrange` gives it, for a typical execution at these sizes.
    pub fn arranged(
        &self,
        phase: &Phase,
        sizes: &[(String, i64)],
        granularity: Granularity,
        arrange: &mut Arrange,
    ) -> Result<Tree> {
        // Loops that the parameters leave one iteration are none of the tiler's business.
        let mut fixed_loops = Vec::new();
        let mut part = &self.scop.order;
        while let Tree::Loop(around, body) = part
            && has_one_iteration(around, body)?
        {
            fixed_loops.push(around.clone());
            part = body;
        }
        let depth = phase.loops.len();
        let typical = phase.typical_execution(sizes)?.unwrap_or(vec![0; depth]);
        let mut likely = sizes.to_vec();
        likely.extend(iteration_parameters(depth).into_iter().zip(typical));
        let inner = arrange(Arrangement {
            scop: &self.scop,
            outer: &fixed_loops,
            part,
            sizes: &likely,
            granularity,
        })?;
        Ok(Tree::nest(fixed_loops, inner))
    }
}

impl Builder<'_> {
    fn add_statement(&mut self, leaf: &Leaf) -> Result<()> {
        let names = iteration_parameters(self.phase.loops.len());
        let now = Space::anonymous(names.len())?
            .universe()?
            .equate_leading(&names)?;
        let instances = simplified(
            &self
                .phase
                .iteration(leaf)?
                .intersect_range(&now)?
                .domain()?,
        )?;
        let mut statement = self.whole[leaf.statement].clone();
        statement.domain = instances.clone();
        statement.restrict(&instances)?;
        let executors = self.phase.executors(leaf.statement).cell;
        let executors = executors.intersect_domain(&statement.domain)?;
        for id in self.whole.access_ids(leaf.statement) {
            let Some(&kind) = self.phase.views.get(&id) else {
                continue;
            };
            let access = &mut statement.accesses[id.position];
            let elements = access.relation.apply_domain(&executors)?;
            let elements = simplified(&elements.wrap()?)?.unwrap()?;
            access.array = self.add_to_view(id, kind, elements)?;
            let name = &self.local.scop[access.array].name;
            access.relation = access.relation.with_name(Dim::Out, name)?;
        }
        self.local.scop.statements.push(statement);
        self.local.executors.push(executors);
        Ok(())
    }

    /// Widens a view that suits the access, or makes one. Returns the array that stands for it.
    fn add_to_view(&mut self, id: AccessId, kind: ViewKind, elements: Map) -> Result<ArrayId> {
        let position = match self.suitable_view(id, kind)? {
            Some(position) => position,
            None => self.new_view(id, kind, elements.clone()),
        };
        let view = &mut self.local.views[position];
        view.elements = view.elements.union(&elements)?.coalesce()?;
        Ok(view.stand_in)
    }

    /// A redistributed array must have a single view. Other accesses share one if they belong to
    /// one statement and lie close together.
    fn suitable_view(&self, id: AccessId, kind: ViewKind) -> Result<Option<usize>> {
        let access = &self.whole[id];
        for (position, user) in self.first_users.iter().enumerate() {
            let other = &self.whole[*user];
            if other.array != access.array {
                continue;
            }
            if kind == ViewKind::Redistributed
                || user.statement == id.statement && differ_by_constants(other, access)?
            {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    fn new_view(&mut self, id: AccessId, kind: ViewKind, elements: Map) -> usize {
        let array = self.whole[id].array;
        let original = &self.whole[array];
        let scop = &mut self.local.scop;
        let stand_in = ArrayId(scop.arrays.len());
        scop.arrays.push(Array {
            name: scop.names.fresh(&format!("{}_view", original.name)),
            element: original.element,
            extents: vec![None; original.rank()],
            storage: Storage::Temporary,
            live_out: true,
            is_reduced_by_user: false,
            binding: None,
        });
        self.local.views.push(View {
            array,
            stand_in,
            kind,
            elements,
            shared: Vec::new(),
            is_within_group: false,
        });
        self.first_users.push(id);
        self.local.views.len() - 1
    }
}

fn differ_by_constants(first: &Access, second: &Access) -> Result<bool> {
    for (one, other) in first.subscripts.iter().zip(&second.subscripts) {
        let (Some(one), Some(other)) = (one.affine(), other.affine()) else {
            return Ok(false);
        };
        if one.sub(other)?.as_constant()?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn has_one_iteration(around: &Loop, body: &Tree) -> Result<bool> {
    for leaf in body.leaves() {
        if !is_determined(&leaf.iterations([around])?, &leaf.instances.to_nothing()?)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The printed function is then not given the arrays that it has no use for.
fn hide_unused_arrays(scop: &mut Scop) {
    for array in scop.array_ids().collect_vec() {
        if scop.accesses_to(array).next().is_none() {
            scop[array].storage = Storage::Temporary;
        }
    }
}

/// The tree with each statement numbered by its position in `statements`.
fn renumbered(tree: &Tree, statements: &[StatementId], local: &Scop) -> Tree {
    let new_id = |old: StatementId| statements.iter().position(|id| *id == old).map(StatementId);
    match tree {
        Tree::Leaf(leaf) => match new_id(leaf.statement) {
            Some(statement) => Tree::Leaf(Leaf {
                statement,
                instances: local[statement].domain.clone(),
            }),
            None => Tree::sequence([]),
        },
        Tree::Loop(around, body) => {
            let iteration = around
                .iteration
                .iter()
                .filter_map(|(old, function)| Some((new_id(*old)?, function.clone())))
                .collect();
            Loop {
                iteration,
                ..around.clone()
            }
            .around(renumbered(body, statements, local))
        }
        _ => {
            let children = tree.children().iter();
            Tree::sequence(children.map(|child| renumbered(child, statements, local)))
        }
    }
}

/// Finds the axes on which the view's elements do not depend, and frees it of them. In a matrix
/// product, all cells `[i, j]` of a row need the same elements of `A`.
///
/// Along a cyclic axis it is enough that each cell's elements include its neighbour's, as in a
/// triangle. One box for the whole line is then far smaller than one for each of a rank's blocks.
fn find_shared_axes(phase: &Phase, template: &Template, view: &mut View) -> Result<()> {
    let cells = view.elements.domain()?;
    let axes = cells.rank()?;
    for axis in 0..axes {
        let all = cells.space()?.universe()?;
        let mut in_line = all.to(&all)?;
        for other in (0..axes).filter(|other| *other != axis) {
            in_line = in_line.equate(Dim::In, other, Dim::Out, other)?;
        }
        let of_whole_line = simplified(&in_line.apply_range(&view.elements)?.wrap()?)?.unwrap()?;
        let may_be_shared = view.kind != ViewKind::Redistributed
            && !phase.is_relayed_along(axis)
            && !phase.is_narrow(axis)?;
        let may_be_wider = view.kind == ViewKind::ReadOnly && template.axes[axis].cut != Cut::Block;
        let is_shared = may_be_shared
            && (of_whole_line
                .intersect_domain(&cells)?
                .is_subset(&view.elements)?
                || may_be_wider && are_nested(&view.elements, &in_line, axis)?);
        if is_shared {
            view.elements = of_whole_line;
        }
        view.shared.push(is_shared);
    }
    Ok(())
}

/// Whether along the axis each cell has all elements of the cells before it, or all of those after.
fn are_nested(elements: &Map, in_line: &Map, axis: usize) -> Result<bool> {
    let cells = elements.domain()?;
    let position = PwAff::coordinate(&cells.space()?, axis)?;
    let to_earlier = position.gt_map(&position)?.intersect(in_line)?;
    for to_others in [to_earlier.reverse()?, to_earlier] {
        let of_others = to_others.intersect_domain(&cells)?.apply_range(elements)?;
        if of_others.is_subset(elements)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether along each axis that the view does not share, its elements lie on their reader's rank.
fn is_within_group(scop: &Scop, analysis: &Analysis, phase: &Phase, view: &View) -> Result<bool> {
    let partition = &analysis.partition;
    let owner = partition.owner(scop, view.array)?;
    let [readers, owners] = [phase.template, owner.template].map(|id| partition.template(id));
    // A template of resident arrays is cut where those were cut before.
    let may_differ = analysis.residence == Residence::Resident && owner.template != phase.template;
    if may_differ || readers.grid != owners.grid {
        return Ok(false);
    }
    let gaps = view.elements.apply_range(&owner.cell)?.deltas()?;
    for axis in view.shared.iter().positions(|is_shared| !is_shared) {
        let is_own_cell = gaps.is_subset(&gaps.fix(Dim::Set, axis, 0)?)?;
        if !is_own_cell || !readers.axes[axis].deals_like(&owners.axes[axis])? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The view that fetches a deep halo: in every execution, or only in the first if no later one
/// reads a value that was written outside it.
fn halo_view(analysis: &Analysis, phase: &Phase, halo: Window) -> Result<View> {
    let mut executions = phase.executions()?;
    if !reads_earlier_results(analysis, phase, halo.array)? {
        executions = executions.lexmin()?;
    }
    let names = iteration_parameters(phase.loops.len());
    let is_fetched = simplified(&executions)?.bind_leading(&names)?.params()?;
    let elements = halo.elements.intersect_params(&is_fetched)?;
    Ok(View {
        array: halo.array,
        stand_in: halo.array,
        kind: ViewKind::Halo,
        shared: vec![false; elements.dim(Dim::In)?],
        is_within_group: false,
        elements,
    })
}

/// Whether an execution reads a value of the array that was written outside it.
fn reads_earlier_results(analysis: &Analysis, phase: &Phase, array: ArrayId) -> Result<bool> {
    for flow in analysis.flows_of(array) {
        let Some(sink) = phase.leaf(flow.sink) else {
            continue;
        };
        let pairs = flow.instances()?.intersect_range(&sink.instances)?;
        let stays_inside = match phase.leaf(flow.source) {
            Some(source) => pairs.is_subset(&phase.same_execution(source, sink)?)?,
            None => pairs.is_empty()?,
        };
        if !stays_inside {
            return Ok(true);
        }
    }
    Ok(false)
}
