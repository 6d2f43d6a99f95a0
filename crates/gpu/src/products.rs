//! A product, of which each thread keeps several cells in registers while the steps pass.
//!
//! The loops of each kind are numbered through their bounding box, so any number of them becomes
//! one. A block takes a tile of rows and columns, and stages their operands some steps at a time.

use std::ops::Range;

use itertools::Itertools;
use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{
    Block, Expr, Frame, Leaf, Loop, Mark, Mode, Operand, Product, Result, Tree, Update,
};
use tilewright_tiling::Framing;

use crate::{Kernel, Mapper, SHARED_BYTES, Shape, in_iteration, iteration_name};

const BLOCK: [u32; 2] = [16, 16];

/// The bytes of one row of a thread's cells: 8 x 8 cells of 4 bytes, or 4 x 4 of 8.
const ROW_BYTES: i64 = 32;

/// A block has this many 32-bit registers, and its cells may take half.
const REGISTERS: i64 = 1 << 16;

/// How many steps are staged at a time, unless a tile size says otherwise, and at most.
/// Their operands pass through registers.
const STEPS: i64 = 8;
const MOST_STEPS: i64 = 32;

/// Keeps the rows of a staged operand aligned, and a column of it out of a single bank.
const PADDING: i64 = 4;

#[derive(Debug, Clone)]
pub struct RegisterTile {
    pub block: Block,
    pub frame: Frame,
    pub product: Product,
    /// The number of the access that is the cell.
    pub accumulator: usize,
    /// A thread's cells.
    pub outputs: Sides,
    /// A block's cells.
    pub sides: Sides,
    /// How many steps are staged at a time.
    pub steps: i64,
    /// Which rows, columns and cells of the bounding box have instances.
    pub has_row: Set,
    pub has_column: Set,
    pub has_cell: Set,
    /// The first rows and columns of the tiles that may have instances.
    pub has_tile: Set,
}

#[derive(Debug, Clone, Copy)]
pub struct Sides {
    pub rows: i64,
    pub columns: i64,
}

impl RegisterTile {
    /// The elements of one step of a staged operand, for a side of the block's tile.
    pub fn pitch(side: i64) -> i64 {
        side + PADDING
    }

    pub fn shared_bytes(&self) -> i64 {
        shared_bytes(&self.product, self.sides, self.steps)
    }
}

fn shared_bytes(product: &Product, sides: Sides, steps: i64) -> i64 {
    let bytes = |terms: &[Expr<Operand>], side| {
        terms
            .iter()
            .map(|term| (steps * RegisterTile::pitch(side) * term.ty.bytes() as i64 + 15) & !15)
            .sum::<i64>()
    };
    bytes(&product.of_rows, sides.rows) + bytes(&product.of_columns, sides.columns)
}

/// `{ x : a <= x <= b for some a, b in values }`.
fn interval(values: &Set) -> Result<Set> {
    let later = values.space()?.lex_lt()?;
    Ok(values
        .apply(&later)?
        .intersect(&values.apply(&later.reverse()?)?)?
        .union(values)?
        .coalesce()?)
}

/// The instances of one launch, in the frame's coordinates.
struct Points {
    set: Set,
    names: Vec<String>,
    /// The values of each coordinate.
    ranges: Vec<Set>,
}

impl Points {
    /// `set` as a condition on the coordinates' parameters, whatever those in `free` are.
    fn condition(&self, set: &Set, free: &[Range<usize>]) -> Result<Set> {
        let mut names = free.iter().flat_map(|range| &self.names[range.clone()]);
        Ok(names
            .try_fold(set.bind_leading(&self.names)?.params()?, |it, name| {
                it.project_out_param(name)
            })?
            .coalesce()?)
    }

    /// That the coordinates at these positions lie in the bounding box.
    fn in_box(&self, mut positions: impl Iterator<Item = usize>) -> Result<Set> {
        positions.try_fold(Set::always()?, |all, at| {
            Ok(all.intersect(
                &interval(&self.ranges[at])?
                    .bind_leading(&self.names[at..=at])?
                    .params()?,
            )?)
        })
    }

    /// The same as `condition`, for points of the bounding box.
    fn test(&self, set: &Set, free: &[Range<usize>]) -> Result<Set> {
        let bound = (0..self.names.len()).filter(|at| !free.iter().any(|range| range.contains(at)));
        Ok(self
            .condition(set, free)?
            .compute_divs()?
            .gist(&self.in_box(bound)?)?)
    }

    /// `{ p : p + d in set, for some d within a tile }`, or everything if a tile is no rectangle.
    fn corners(&self, block: &Block, sides: Sides) -> Result<Set> {
        let space = self.set.space()?;
        let mut back = space.universe()?;
        if block.rows > 1 || block.columns > 1 {
            return Ok(back);
        }
        let lengths = [
            vec![1; block.fixed],
            vec![sides.rows],
            vec![1; block.steps],
            vec![sides.columns],
        ]
        .concat();
        for (position, length) in lengths.into_iter().enumerate() {
            let move_by = PwAff::coordinate(&space, position)?;
            back = back.intersect(&move_by.plus(length - 1)?.non_negative_set()?)?;
            back = back.intersect(&move_by.neg()?.non_negative_set()?)?;
        }
        Ok(self.set.apply(&back.translation()?)?.remove_divs()?)
    }
}

impl Mapper<'_> {
    /// `None` unless the part is one product whose cells all make the same steps.
    pub(crate) fn product(&self, host: &[Loop], part: &Tree) -> Result<Option<(Kernel, Tree)>> {
        let [path] = &part.paths()[..] else {
            return Ok(None);
        };
        let leaf = path.leaf;
        let statement = &self.scop[path.leaf.statement];
        let (Some(framing), Some(update)) = (
            self.tiler.product_framing(host, path)?,
            Update::of(self.scop, statement),
        ) else {
            return Ok(None);
        };
        let Some(product) = update.product(statement, &framing.frame, &framing.block)? else {
            return Ok(None);
        };
        // Operands are loaded ahead of time, whatever the conditions around them say.
        for access in &statement.accesses {
            if !leaf.instances.is_subset(&access.relation.domain()?)? {
                return Ok(None);
            }
        }
        if !self.is_only_way(host, leaf, update.accumulator)? {
            return Ok(None);
        }
        let block = framing.block;
        let tree = nest(&framing, leaf);
        let set = in_iteration(leaf, host, 0)?
            .iterations(tree.paths()[0].loops())?
            .range()?
            .coalesce()?;
        let space = Space::anonymous(set.rank()?)?;
        let values = |position| {
            Ok(set
                .apply(&PwAff::coordinate(&space, position)?.to_map()?)?
                .coalesce()?)
        };
        let ranges = (0..set.rank()?).map(values).collect::<Result<_>>()?;
        let points = Points {
            names: (0..set.rank()?)
                .map(|it| iteration_name(host.len() + it))
                .collect(),
            set,
            ranges,
        };

        let rows = block.row_range();
        let steps = block.step_range();
        let columns = block.column_range();
        let only_steps = std::slice::from_ref(&steps);
        let all_steps = points
            .condition(&points.set, only_steps)?
            .intersect(&points.in_box(steps.clone())?)?;
        let threads = self.block(2, &BLOCK);
        let (true, Some((outputs, length))) = (
            all_steps.is_subset(&points.condition(&points.set, &[])?)?,
            self.tile_shape(&product, threads),
        ) else {
            return Ok(None);
        };
        let sides = Sides {
            rows: outputs.rows * threads[1],
            columns: outputs.columns * threads[0],
        };
        let tile = RegisterTile {
            has_row: points.test(&points.set, &[steps.clone(), columns])?,
            has_column: points.test(&points.set, &[steps.clone(), rows])?,
            has_cell: points.test(&points.set, only_steps)?,
            has_tile: points.test(&points.corners(&block, sides)?, only_steps)?,
            block,
            frame: framing.frame,
            product,
            accumulator: update.accumulator,
            outputs,
            sides,
            steps: length,
        };
        Ok(Some((
            Kernel {
                threads,
                ranges: points.ranges,
                shape: Shape::Product(Box::new(tile)),
            },
            tree,
        )))
    }

    /// A thread's cells and the staged steps: the wanted ones, cut down until they fit.
    fn tile_shape(&self, product: &Product, threads: [i64; 3]) -> Option<(Sides, i64)> {
        let most = ROW_BYTES / product.lane_bytes();
        let side = |position, threads: i64| {
            self.given_size(position)
                .map_or(most, |size| (size / threads).clamp(1, most))
        };
        let mut outputs = Sides {
            rows: side(0, threads[1]),
            columns: side(1, threads[0]),
        };
        let mut steps = self.given_size(2).unwrap_or(STEPS).min(MOST_STEPS);
        loop {
            let sides = Sides {
                rows: outputs.rows * threads[1],
                columns: outputs.columns * threads[0],
            };
            let has_registers =
                sides.rows * sides.columns * product.lane_bytes() / 4 <= REGISTERS / 2;
            match (
                has_registers,
                shared_bytes(product, sides, steps) <= SHARED_BYTES,
            ) {
                (true, true) => return Some((outputs, steps)),
                (true, false) if steps > STEPS => steps = (steps / 2).max(STEPS),
                _ if outputs.columns > 1 && outputs.columns >= outputs.rows => outputs.columns /= 2,
                _ if outputs.rows > 1 => outputs.rows /= 2,
                _ if steps > 1 => steps /= 2,
                _ => return None,
            }
        }
    }
}

fn nest(framing: &Framing, leaf: &Leaf) -> Tree {
    let loops = |functions: &[PwAff], mode| {
        let around = |function: &PwAff| Loop {
            mode,
            ..Loop::sequential([(leaf.statement, function.clone())].into())
        };
        functions.iter().map(around).collect_vec()
    };
    let apart = Mode::Parallel;
    let in_order = Mode::Sequential;
    let inner = [
        loops(&framing.rows, apart),
        loops(&framing.steps, in_order),
        loops(&framing.columns, apart),
    ]
    .concat();
    let body = Tree::nest(inner, Tree::Leaf(leaf.clone()));
    Tree::nest(
        loops(&framing.fixed, apart),
        Tree::Mark(Mark::Registers(framing.block), Box::new(body)),
    )
}
