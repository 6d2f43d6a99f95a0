//! A kernel whose blocks take tiles, and whose threads take points.
//!
//! ```text
//! for each tile of this block
//!   for each tile of steps, if there are any
//!     load the staged boxes; barrier
//!     for each point of this thread: isl's loops, with the point as parameters
//!     barrier
//! ```

use std::cell::RefCell;

use itertools::Itertools;
use tilewright_gpu::{Points, Staged, in_iteration};
use tilewright_isl::ast::Expr;
use tilewright_isl::{Set, Space};
use tilewright_model::{ArrayId, Leaf, Loop, Result, StatementId, Tree, Update};

use super::device::{
    AXES, Device, condition, ends, grid_loop, guarded, with_constants, with_thread_number,
};
use super::portable;
use crate::body::{Instance, with_private_variables};
use crate::code::Code;
use crate::fold::Folded;
use crate::index;
use crate::loops::{PrintLeaf, Scan, bind, counter};

const ACCUMULATOR: &str = "tw_cell";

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
    pub fn print(&self, mut tree: &Tree) -> Result<Code> {
        let Points {
            sizes,
            steps,
            staged,
        } = self.points;
        let axes = sizes.len();
        let tiles = sizes.len() + usize::from(steps.is_some());
        let mut loops = Vec::new();
        while let Tree::Loop(around, body) = tree
            && loops.len() < tiles + axes
        {
            loops.push(around.clone());
            tree = body;
        }
        // A point determines its tile, so a thread's loops need not know of that.
        let own = tree.filter(&mut |leaf| {
            let instances = in_iteration(leaf, &loops[axes..], self.depth + axes)?.instances;
            Ok(Some(instances.detect_equalities()?.coalesce()?))
        })?;
        let mut code = self.thread(&own, self.depth + tiles + axes)?;
        for position in (0..axes).rev() {
            code = self.point_loop(position, &counter(self.depth + tiles + position), code);
        }
        if !staged.is_empty() {
            let mut tile = Code::default();
            for (number, staged) in staged.iter().enumerate() {
                tile.append(&self.load(number, staged)?);
            }
            tile.line("TW_BARRIER();");
            tile.append(&code);
            tile.line("TW_BARRIER();");
            code = if steps.is_some() {
                self.step_loop(tree, &loops[..tiles], &tile)?
            } else {
                tile
            };
        }
        for (position, size) in sizes.iter().enumerate().rev() {
            let [first, last] = ends(position).map(|end| format!("tw_floor_div({end}, {size})"));
            code = grid_loop(
                &counter(self.depth + position),
                axes - 1 - position,
                Some(&first),
                &last,
                &code,
            );
        }
        let mut whole = Code::default();
        for (number, staged) in staged.iter().enumerate() {
            let ty = self.device.element_type(staged.array)?;
            let name = self.device.shared(staged.array, number);
            whole.line(format!(
                "TW_SHARED {ty} {name}[{}];",
                staged.padded().iter().join("][")
            ));
        }
        whole.append(&with_thread_number(self.threads, code));
        Ok(whole)
    }

    /// The points of a tile that fall to this thread, along one axis.
    fn point_loop(&self, position: usize, name: &str, body: Code) -> Code {
        let size = self.points.sizes[position];
        let axis = self.points.sizes.len() - 1 - position;
        let start = format!("{size} * {}", counter(self.depth + position));
        let threads = self.threads[axis];
        let own = format!("{start} + TW_THREAD_{}", AXES[axis]);
        let mut code = Code::default();
        if size == threads {
            return with_constants("long", &[(name.to_owned(), own)], body);
        }
        code.block(
            &format!("for (long {name} = {own}; {name} < {start} + {size}; {name} += {threads})"),
            &body,
        );
        code
    }

    /// The loop over the tiles of steps. All threads of a block make the same iterations, as barriers need.
    fn step_loop(&self, tree: &Tree, tiles: &[Loop], body: &Code) -> Result<Code> {
        let (blocks, steps) = tiles.split_at(tiles.len() - 1);
        let mut shadow = Space::anonymous(1)?.empty()?;
        for leaf in tree.leaves() {
            shadow = shadow.union(
                &in_iteration(leaf, blocks, self.depth)?
                    .iterations(steps)?
                    .range()?
                    .remove_divs()?,
            )?;
        }
        let hull = shadow.hull()?;
        let scanned = Tree::alone(
            StatementId(0),
            &if hull.is_bounded()? { hull } else { shadow }.with_name("Steps")?,
        )?;
        let first_counter = self.depth + blocks.len();
        let print = &mut |_: &Leaf, coordinates: &[Expr], code: &mut Code| {
            bind(&[counter(first_counter)], coordinates, body, code);
            Ok(())
        };
        Code::build(|code| {
            Scan {
                first_counter,
                ..Scan::PLAIN
            }
            .print(&scanned, self.context, print, code)
        })
    }

    fn origin(&self, staged: &Staged) -> Result<Vec<Expr>> {
        staged
            .origin
            .iter()
            .map(|first| Ok(Expr::of_function(first, &Set::always()?)?))
            .collect()
    }

    /// Neighbouring threads load neighbouring elements.
    fn load(&self, number: usize, staged: &Staged) -> Result<Code> {
        let names = |prefix| {
            (0..staged.sizes.len())
                .map(|it| format!("tw_{prefix}{it}"))
                .collect_vec()
        };
        let offsets = names("d");
        let subscripts = names("s");
        let offset = |(dimension, size): (usize, &i64)| {
            let inner: i64 = staged.sizes[dimension + 1..].iter().product();
            let divided = if inner > 1 {
                format!("tw_e / {inner}")
            } else {
                "tw_e".to_owned()
            };
            (
                offsets[dimension].clone(),
                if dimension > 0 {
                    format!("{divided} % {size}")
                } else {
                    divided
                },
            )
        };
        let at = self.origin(staged)?.into_iter().zip(&offsets);
        let at = at.map(|(first, offset)| index::to_c(&index::sum([first, index::name(offset)])));
        let source = self.device.element(
            staged.array,
            &subscripts.iter().map(index::name).collect_vec(),
        );
        let copy = format!(
            "{}[{}] = {source};",
            self.device.shared(staged.array, number),
            offsets.join("][")
        );
        let exists = condition(
            &staged.elements.bind_leading(&subscripts)?.params()?,
            self.context,
        )?;
        let body = with_constants(
            "long",
            &subscripts.into_iter().zip(at).collect_vec(),
            guarded(exists, Code::of(copy)),
        );
        let body = with_constants(
            "int",
            &staged.sizes.iter().enumerate().map(offset).collect_vec(),
            body,
        );
        let [count, threads] =
            [&staged.sizes[..], &self.threads].map(|it| it.iter().product::<i64>());
        let mut code = Code::default();
        code.block(
            &format!("for (int tw_e = tw_thread; tw_e < {count}; tw_e += {threads})"),
            &body,
        );
        Ok(code)
    }

    /// The work of one point.
    fn thread(&self, tree: &Tree, first_counter: usize) -> Result<Code> {
        // The access that is in a register, while the nest around it is printed.
        let kept = RefCell::new(None);
        let print = &mut |leaf: &Leaf, at: &[Expr], code: &mut Code| {
            self.instance(leaf, *kept.borrow(), at, code)
        };
        let unit = &mut |nest: &Folded, scan: &Scan, context: &Set, print: &mut PrintLeaf| {
            let leaf = nest.body.leaves()[0];
            kept.replace(
                Update::of(self.device.scop, &self.device.scop[leaf.statement])
                    .map(|it| it.accumulator),
            );
            let loops = |known: &Set, print: &mut PrintLeaf| {
                Code::build(|code| scan.print(&nest.body, known, print, code))
            };
            let runs = leaf.instances.params()?.coalesce()?;
            let accumulator = *kept.borrow();
            let code = match accumulator.filter(|_| runs.is_disjoint(context) == Ok(false)) {
                Some(position) => {
                    let known = context.intersect(&runs.remove_divs()?.hull()?)?;
                    guarded(
                        condition(&runs, context)?,
                        self.in_register(leaf, position, &known, &loops(&known, print)?)?,
                    )
                }
                None => loops(context, print)?,
            };
            kept.replace(None);
            Ok(code)
        };
        Code::build(|code| {
            Scan {
                first_counter,
                ..Scan::PLAIN
            }
            .print_units(tree, self.context, print, unit, code)
        })
    }

    /// `loops` between a load and a store of the one element that the leaf's access has.
    fn in_register(
        &self,
        leaf: &Leaf,
        position: usize,
        context: &Set,
        loops: &Code,
    ) -> Result<Code> {
        let access = &self.device.scop[leaf.statement].accesses[position];
        let element = leaf.instances.apply(&access.relation)?;
        let mut subscripts = Vec::new();
        for dimension in 0..element.rank()? {
            let domain = element.params()?.intersect(context)?;
            subscripts.push(Expr::of_function_on(
                &element.dim_min(dimension)?.coalesce()?,
                &domain,
                context,
            )?);
        }
        let cell = self.device.element(access.array, &subscripts);
        let mut inner = Code::default();
        let mut code = Code::default();
        inner.line(format!(
            "{} {ACCUMULATOR} = {cell};",
            self.device.element_type(access.array)?
        ));
        inner.append(loops);
        inner.line(format!("{cell} = {ACCUMULATOR};"));
        code.block("", &inner);
        Ok(code)
    }

    fn instance(
        &self,
        leaf: &Leaf,
        kept: Option<usize>,
        coordinates: &[Expr],
        code: &mut Code,
    ) -> Result<()> {
        let scop = self.device.scop;
        let statement = &self.device.scop[leaf.statement];
        let staged = &self.points.staged;
        // The staged boxes, and then the register, stand as further arrays.
        let mut accesses = portable::accesses(&statement.accesses)?;
        let first = scop.arrays.len();
        for (position, access) in accesses.iter_mut().enumerate() {
            let number = staged
                .iter()
                .position(|it| it.accesses.contains(&(leaf.statement, position)));
            let number = number.or((kept == Some(position)).then_some(staged.len()));
            access.array = number.map_or(access.array, |number| ArrayId(first + number));
        }
        let origins: Vec<_> = staged.iter().map(|it| self.origin(it)).try_collect()?;
        let element = |array: ArrayId, subscripts: &[Expr]| match array.0.checked_sub(first) {
            None => self.device.element(array, subscripts),
            Some(number) if number == staged.len() => ACCUMULATOR.to_owned(),
            Some(number) => {
                let offset = |(subscript, first): (&Expr, &Expr)| {
                    index::to_c(&index::sum([
                        subscript.clone(),
                        index::times(Expr::Integer(-1), first.clone()),
                    ]))
                };
                let offsets = subscripts
                    .iter()
                    .zip(&origins[number])
                    .map(offset)
                    .join("][");
                format!(
                    "{}[{offsets}]",
                    self.device.shared(staged[number].array, number)
                )
            }
        };
        let instance = Instance {
            domain: &leaf.instances,
            accesses: &accesses,
            coordinates,
            element: &element,
        };
        let declare = |array| {
            Ok(Some(format!(
                "{} {} = 0;",
                self.device.element_type(array)?,
                self.device.variable(array)
            )))
        };
        with_private_variables(
            scop,
            statement,
            declare,
            &instance.block(&portable::body(&statement.body)?)?,
            code,
        )
    }
}
