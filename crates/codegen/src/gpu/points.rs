//! A kernel whose blocks take tiles, and whose threads take points.
//!
//! ```text
//! for each tile of this block
//!   for each tile of steps, if there are any
//!     load the staged boxes; barrier
//!     for each point of this thread: isl's loops, with the point as parameters
//!     barrier
//! ```

use itertools::Itertools;
use tilewright_c::lower::{Instance, Place, Subscript, index};
use tilewright_c::passes::{declare_if_used, keep_in_scalar};
use tilewright_c::{self as c, Expr, For, Stmt, Storage, Type, call, declare, name};
use tilewright_gpu::{Points, Reductions, Staged, in_iteration};
use tilewright_isl::ast::Expr as Index;
use tilewright_isl::{Set, Space};
use tilewright_model::{Leaf, Loop, Reduction, Result, Tree, Update};

use super::device::{
    Device, condition, first_of, grid_loop, last_of, thread_along, with_thread_number,
};
use super::partials::{self, Partial};
use super::portable;
use crate::body::{private_arrays, with_privates};
use crate::fold::Folded;
use crate::layout::long_constant;
use crate::loops::{Emitter, Scan, bind, counter, name_counters};

pub struct PointKernel<'a> {
    pub device: &'a Device<'a>,
    pub points: &'a Points,
    pub threads: [i64; 3],
    /// How many loops are on the host.
    pub depth: usize,
    pub context: &'a Set,
}

impl PointKernel<'_> {
    /// The body of the kernel that runs `tree`.
    pub fn body(&self, tree: &Tree) -> Result<Vec<Stmt>> {
        let Points {
            sizes,
            steps,
            staged,
            reductions,
        } = self.points;
        let partials = Partial::all(self.device, reductions.all())?;
        let threads: i64 = self.threads.iter().product();
        let axes = sizes.len();
        let tile_loops = axes + usize::from(steps.is_some());
        let mut loops = Vec::new();
        let mut inside = tree;
        while let Tree::Loop(around, body) = inside
            && loops.len() < tile_loops + axes
        {
            loops.push(around.clone());
            inside = body;
        }
        // A point determines its tile, so a thread's loops need not know of that.
        let of_point = inside.filter(&mut |leaf| {
            let instances = in_iteration(leaf, &loops[axes..], self.depth + axes)?.instances;
            Ok(Some(instances.detect_equalities()?.coalesce()?))
        })?;
        let scan = Scan {
            first_counter: self.depth + tile_loops + axes,
            ..Scan::of(self.device.scop)
        };
        let mut body = scan.tree(&of_point, self.context, &mut ThreadEmitter(self))?;
        if let Reductions::Cells(_) = reductions {
            let leaf = inside.leaves()[0];
            let of_cell = in_iteration(leaf, &loops[axes..loops.len() - 1], self.depth + axes)?;
            body = self.with_shared_cell(&partials, &of_cell, body)?;
        }
        for position in (0..axes).rev() {
            body = self.point_loop(position, &counter(self.depth + tile_loops + position), body);
        }
        if !staged.is_empty() {
            body = self.after_staging(body)?;
            if steps.is_some() {
                body = self.step_loop(inside, &loops[..tile_loops], &body)?;
            }
        }
        for (position, size) in sizes.iter().enumerate().rev() {
            let first = call!("tw_floor_div", &first_of(position), *size);
            let last = call!("tw_floor_div", &last_of(position), *size);
            let tile = counter(self.depth + position);
            body = vec![grid_loop(
                &tile,
                axes - 1 - position,
                Some(first),
                last,
                body,
            )];
        }
        name_counters(self.device.scop, self.depth, &loops, &mut body)?;
        if let Reductions::Scalars(_) = reductions {
            body = partials::for_each_block(&partials, threads, body);
        }

        let mut whole = Vec::new();
        whole.extend(partials.iter().map(|it| it.declare_shared(threads)));
        for (number, staged) in staged.iter().enumerate() {
            let element = self.device.element_type(staged.array)?;
            let ty = staged
                .padded()
                .into_iter()
                .rev()
                .fold(element, Type::array_of);
            let copy = declare(ty, self.device.shared(staged.array, number));
            whole.push(copy.stored(Storage::Shared).into());
        }
        whole.extend(with_thread_number(self.threads, body));
        Ok(whole)
    }

    /// `body` on a partial result, which the threads along x then join to the cell of `leaf`.
    fn with_shared_cell(
        &self,
        partials: &[Partial],
        leaf: &Leaf,
        body: Vec<Stmt>,
    ) -> Result<Vec<Stmt>> {
        let Some(cell) = OnlyCell::of(self.device, leaf, self.context)? else {
            return Ok(Vec::new());
        };
        let mut whole = partials.iter().map(Partial::declare_own).collect_vec();
        whole.extend(body);
        let lane = thread_along(0);
        whole.extend(partials::join_threads(
            partials,
            lane.clone(),
            self.threads[0],
        ));
        let joins = partials.iter().map(|it| it.join_to(cell.element.clone()));
        let tests = [lane.equals(0)].into_iter().chain(cell.exists.clone());
        whole.extend(c::if_all(tests, joins.collect()));
        Ok(whole)
    }

    /// `body` for the points of a tile that fall to this thread, along one axis.
    fn point_loop(&self, position: usize, point: &str, body: Vec<Stmt>) -> Vec<Stmt> {
        let size = self.points.sizes[position];
        let axis = self.points.sizes.len() - 1 - position;
        let start = Expr::from(size) * &counter(self.depth + position);
        let first = start.clone() + thread_along(axis);
        if size == self.threads[axis] {
            return declare_if_used(vec![long_constant(point, first)], body);
        }
        let in_tile = name(point).less(start + size);
        vec![For::new(point, first, in_tile, self.threads[axis], body).into()]
    }

    /// `body` between two barriers, after the block has filled its staged boxes.
    fn after_staging(&self, body: Vec<Stmt>) -> Result<Vec<Stmt>> {
        let mut tile = Vec::new();
        for (number, staged) in self.points.staged.iter().enumerate() {
            let array = &self.device.scop[staged.array].name;
            tile.push(c::comment(format!(
                "Copy a box of {array} to shared memory."
            )));
            tile.push(self.load(number, staged)?);
        }
        tile.push(Stmt::Barrier);
        tile.extend(body);
        tile.push(Stmt::Barrier);
        Ok(tile)
    }

    /// The loop over the tiles of steps. All threads of a block make the same iterations, as
    /// barriers need.
    fn step_loop(&self, tree: &Tree, tiles: &[Loop], body: &[Stmt]) -> Result<Vec<Stmt>> {
        let (blocks, steps) = tiles.split_at(tiles.len() - 1);
        let mut shadow = Space::anonymous(1)?.empty()?;
        for leaf in tree.leaves() {
            let in_block = in_iteration(leaf, blocks, self.depth)?;
            shadow = shadow.union(&in_block.iterations(steps)?.range()?.remove_divs()?)?;
        }
        let hull = shadow.hull()?;
        let scanned = if hull.is_bounded()? { hull } else { shadow };
        let scan = Scan {
            first_counter: self.depth + blocks.len(),
            ..Scan::default()
        };
        scan.points(&scanned.with_name("Steps")?, self.context, |tile| {
            Ok(bind(&[counter(scan.first_counter)], tile, body.to_vec()))
        })
    }

    /// The subscripts of a staged box's first element.
    fn origin(&self, staged: &Staged) -> Result<Vec<Index>> {
        let subscript = |first| Ok(Index::of_function(first, &Set::always()?)?);
        staged.origin.iter().map(subscript).collect()
    }

    /// The loop that fills a staged box. Neighbouring threads load neighbouring elements.
    fn load(&self, number: usize, staged: &Staged) -> Result<Stmt> {
        let mut constants = Vec::new();
        let mut copy = name(self.device.shared(staged.array, number));
        let mut subscripts = Vec::new();
        for (dimension, first) in self.origin(staged)?.into_iter().enumerate() {
            let inner: i64 = staged.sizes[dimension + 1..].iter().product();
            let mut position = name("tw_element");
            if inner > 1 {
                position = position / inner;
            }
            if dimension > 0 {
                position = position % staged.sizes[dimension];
            }
            let offset = format!("tw_offset{dimension}");
            let subscript = format!("tw_subscript{dimension}");
            constants.push(declare(Type::INT.constant(), &offset).with_value(position));
            constants.push(long_constant(
                &subscript,
                index::sum([first, index::name(&offset)]),
            ));
            copy = copy.at(&offset);
            subscripts.push(subscript);
        }
        let exists = staged.elements.bind_leading(&subscripts)?.params()?;
        let exists = condition(&exists, self.context)?;
        let subscripts = subscripts.iter().map(index::name).collect_vec();
        let source = self
            .device
            .element(staged.array, &Subscript::all_affine(&subscripts));
        let load = c::if_all(exists, vec![copy.memory().assign(source).into()]);

        let in_box = name("tw_element").less(staged.sizes.iter().product::<i64>());
        let threads: i64 = self.threads.iter().product();
        let body = declare_if_used(constants, load);
        Ok(For::new("tw_element", "tw_thread", in_box, threads, body)
            .counted_in_int()
            .into())
    }
}

/// Emits the work of one point.
struct ThreadEmitter<'a>(&'a PointKernel<'a>);

impl Emitter for ThreadEmitter<'_> {
    fn instance(&mut self, leaf: &Leaf, coordinates: &[Index]) -> Result<Vec<Stmt>> {
        let kernel = self.0;
        let device = kernel.device;
        let statement = &device.scop[leaf.statement];
        let staged = &kernel.points.staged;
        let origins: Vec<_> = staged
            .iter()
            .map(|copy| kernel.origin(copy))
            .try_collect()?;
        let is_reduced = |reduction: &Reduction| {
            let array = statement.accesses[reduction.accumulator].array;
            let reduced = kernel.points.reductions.all();
            reduced.iter().any(|reduced| reduced.array == array)
        };
        let reduction = statement.reduction.filter(is_reduced);
        let locate = |place: &Place| {
            if reduction.is_some_and(|reduction| reduction.accumulator == place.access) {
                return name(device.partial(place.array)).memory();
            }
            let serves = |copy: &Staged| copy.accesses.contains(&(leaf.statement, place.access));
            let Some(number) = staged.iter().position(serves) else {
                return device.element(place.array, &place.subscripts);
            };
            let mut copy = name(device.shared(place.array, number));
            // Only affine accesses are staged.
            for (subscript, first) in place.subscripts.iter().zip(&origins[number]) {
                if let Subscript::Affine(subscript) = subscript {
                    copy = copy.at(index::difference(subscript, first));
                }
            }
            copy.memory()
        };
        let instance = Instance {
            domain: &leaf.instances,
            accesses: &portable::accesses(&statement.accesses)?,
            coordinates,
            locate: &locate,
        };
        let mut privates = Vec::new();
        for array in private_arrays(device.scop, statement) {
            privates.push(declare(device.element_type(array)?, device.variable(array)));
        }
        let body = match reduction {
            Some(reduction) => reduction.without_overflow(&statement.body),
            None => statement.body.clone(),
        };
        let body = instance.block(&portable::body(&body)?)?;
        Ok(with_privates(statement, privates, body))
    }

    /// A nest that updates one cell, which stays in a register meanwhile.
    fn folded(&mut self, nest: &Folded, scan: &Scan, context: &Set) -> Result<Vec<Stmt>> {
        let device = self.0.device;
        let leaf = nest.body.leaves()[0];
        let Some(cell) = OnlyCell::of(device, leaf, context)? else {
            return scan.inside(nest, context, self);
        };
        let loops = scan.inside(nest, &cell.known, self)?;
        let array = device.scop[leaf.statement].accesses[cell.access].array;
        let ty = device.element_type(array)?;
        let body = keep_in_scalar(loops, cell.access, cell.element, ty, "tw_cell");
        Ok(c::if_all(cell.exists, body))
    }
}

/// The one element that all instances of a leaf update.
struct OnlyCell {
    /// The position of the access among the statement's.
    access: usize,
    element: Expr,
    /// The test for whether there is an instance, unless there always is.
    exists: Option<Expr>,
    /// What is known where there is one.
    known: Set,
}

impl OnlyCell {
    /// `None` if the leaf has no instance in `context`, or its statement is no update.
    fn of(device: &Device, leaf: &Leaf, context: &Set) -> Result<Option<OnlyCell>> {
        let statement = &device.scop[leaf.statement];
        let runs = leaf.instances.params()?.coalesce()?;
        let accumulator = match Update::of(device.scop, statement) {
            Some(update) if !runs.is_disjoint(context)? => update.accumulator,
            _ => return Ok(None),
        };
        let known = context.intersect(&runs.remove_divs()?.hull()?)?;
        let access = &statement.accesses[accumulator];
        let only_element = leaf.instances.apply(&access.relation)?;
        let domain = only_element.params()?.intersect(&known)?;
        let mut subscripts = Vec::new();
        for dimension in 0..only_element.rank()? {
            let subscript = only_element.dim_min(dimension)?.coalesce()?;
            subscripts.push(Index::of_function_on(&subscript, &domain, &known)?);
        }
        Ok(Some(OnlyCell {
            access: accumulator,
            element: device.element(access.array, &Subscript::all_affine(&subscripts)),
            exists: condition(&runs, context)?,
            known,
        }))
    }
}
