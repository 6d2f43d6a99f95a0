//! A product, of which each thread keeps several cells in registers while the steps pass.
//!
//! For `C[i][j] += A[i][k] * B[k][j]` on floats, a block of 16 x 16 threads takes 128 x 128 cells,
//! and each thread 8 x 8 of those. The block copies 8 steps of `A` and `B` to shared memory at a
//! time, so that a thread makes 64 updates for every 16 operands that it reads.
//!
//! The loops of each kind (rows, steps, columns) are numbered through their bounding box, so any
//! number of them becomes one. Tests then tell which points of the box have instances.

use std::ops::Range;

use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{AccessId, Block, Leaf, Loop, Mark, Mode, Product, Result, Tree, Update};
use tilewright_tiling::{Framing, product_framing};

use crate::accumulators::may_stay_in_registers;
use crate::kernel::{Kernel, RegisterTile, Shape, Sides, operand_bytes};
use crate::loops::{in_iteration, iteration_name};
use crate::options::{Input, Options, SHARED_BYTES};
use crate::stage::MappedKernel;

/// The threads of a block along x and y, unless the user gives a block.
const DEFAULT_BLOCK_THREADS: [u32; 2] = [16, 16];
/// The bytes of one row of a thread's cells: 8 x 8 cells of 4 bytes, or 4 x 4 of 8.
const ROW_BYTES: i64 = 32;
/// A block has 65536 registers of 4 bytes, and its cells may take half.
const MOST_CELL_BYTES: i64 = 4 * 65536 / 2;
/// How many steps are staged at a time, unless a tile size says otherwise.
const DEFAULT_STAGED_STEPS: i64 = 8;
/// The operands of the staged steps pass through registers, so there cannot be many.
const MOST_STAGED_STEPS: i64 = 32;

/// The kernel for `part` within one iteration of the `host` loops. `None` unless the part is one
/// product whose cells all make the same steps.
pub fn map_product(input: Input, host: &[Loop], part: &Tree) -> Result<Option<MappedKernel>> {
    let Input { scop, options } = input;
    let [path] = &part.paths()[..] else {
        return Ok(None);
    };
    let leaf = path.leaf;
    let statement = &scop[leaf.statement];
    let Some(framing) = product_framing(scop, options.tiling, host, path)? else {
        return Ok(None);
    };
    let Some(update) = Update::of(scop, statement) else {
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
    let cell = AccessId {
        statement: leaf.statement,
        position: update.accumulator,
    };
    if !may_stay_in_registers(scop, host, leaf, cell)? {
        return Ok(None);
    }

    let block = framing.block;
    let tree = product_tree(&framing, leaf);
    let launch = Launch::new(host, &tree, block)?;
    if !launch.has_all_steps()? {
        return Ok(None);
    }
    let threads = options.block_threads(2, &DEFAULT_BLOCK_THREADS);
    let Some(size) = TileSize::fitting(options, &product, threads) else {
        return Ok(None);
    };
    let sides = size.block_sides(threads);
    let tile = RegisterTile {
        has_row: launch.test(&launch.points, block.column_range())?,
        has_column: launch.test(&launch.points, block.row_range())?,
        has_cell: launch.test(&launch.points, 0..0)?,
        has_tile: launch.test(&launch.tile_corners(sides)?, 0..0)?,
        block,
        frame: framing.frame,
        product,
        accumulator: update.accumulator,
        outputs: size.outputs,
        sides,
        steps: size.steps,
    };
    let kernel = Kernel {
        threads,
        ranges: launch.ranges,
        shape: Shape::Product(Box::new(tile)),
    };
    Ok(Some(MappedKernel { kernel, tree }))
}

/// `fixed, [register tiles] rows, steps, columns`, with all but the steps in parallel.
fn product_tree(framing: &Framing, leaf: &Leaf) -> Tree {
    let nest = |functions: &[PwAff], mode: Mode, body: Tree| {
        let loops = functions.iter().map(|function| Loop {
            mode,
            ..Loop::sequential([(leaf.statement, function.clone())].into())
        });
        Tree::nest(loops, body)
    };
    let columns = nest(&framing.columns, Mode::Parallel, Tree::Leaf(leaf.clone()));
    let steps = nest(&framing.steps, Mode::Sequential, columns);
    let rows = nest(&framing.rows, Mode::Parallel, steps);
    let marked = Tree::Mark(Mark::Registers(framing.block), Box::new(rows));
    nest(&framing.fixed, Mode::Parallel, marked)
}

/// How much of a product one thread takes at a time.
struct TileSize {
    /// A thread's cells.
    outputs: Sides,
    /// The steps that are staged at a time.
    steps: i64,
}

impl TileSize {
    /// The wanted size, cut down until it fits the registers and the shared memory of a block.
    fn fitting(options: &Options, product: &Product, threads: [i64; 3]) -> Option<TileSize> {
        let mut size = TileSize::wanted(options, product, threads);
        loop {
            let sides = size.block_sides(threads);
            let fits_registers =
                sides.rows * sides.columns * product.lane_bytes() <= MOST_CELL_BYTES;
            if fits_registers && operand_bytes(product, sides, size.steps) <= SHARED_BYTES {
                return Some(size);
            }
            let Sides { rows, columns } = size.outputs;
            if fits_registers && size.steps > DEFAULT_STAGED_STEPS {
                size.steps = (size.steps / 2).max(DEFAULT_STAGED_STEPS);
            } else if columns > 1 && columns >= rows {
                size.outputs.columns /= 2;
            } else if rows > 1 {
                size.outputs.rows /= 2;
            } else if size.steps > 1 {
                size.steps /= 2;
            } else {
                return None;
            }
        }
    }

    /// The user's tile sizes are a block's rows, its columns and the steps.
    fn wanted(options: &Options, product: &Product, threads: [i64; 3]) -> TileSize {
        let longest = ROW_BYTES / product.lane_bytes();
        let side = |position: usize, threads: i64| match options.tiling.given_size(position) {
            Some(block_side) => (block_side / threads).clamp(1, longest),
            None => longest,
        };
        TileSize {
            outputs: Sides {
                rows: side(0, threads[1]),
                columns: side(1, threads[0]),
            },
            steps: options
                .tiling
                .given_size(2)
                .unwrap_or(DEFAULT_STAGED_STEPS)
                .min(MOST_STAGED_STEPS),
        }
    }

    /// The cells of a block, whose columns run along x.
    fn block_sides(&self, threads: [i64; 3]) -> Sides {
        Sides {
            rows: self.outputs.rows * threads[1],
            columns: self.outputs.columns * threads[0],
        }
    }
}

/// The instances of one launch, in the coordinates fixed, rows, steps and columns.
struct Launch {
    block: Block,
    points: Set,
    /// The parameter that stands for each coordinate inside the kernel.
    names: Vec<String>,
    /// The values of each coordinate.
    ranges: Vec<Set>,
}

impl Launch {
    fn new(host: &[Loop], tree: &Tree, block: Block) -> Result<Launch> {
        let path = &tree.paths()[0];
        let launched = in_iteration(path.leaf, host, 0)?;
        let points = launched.iterations(path.loops())?.range()?.coalesce()?;
        let rank = points.rank()?;
        let space = Space::anonymous(rank)?;
        let mut names = Vec::new();
        let mut ranges = Vec::new();
        for position in 0..rank {
            let coordinate = PwAff::coordinate(&space, position)?.to_map()?;
            ranges.push(points.apply(&coordinate)?.coalesce()?);
            names.push(iteration_name(host.len() + position));
        }
        Ok(Launch {
            block,
            points,
            names,
            ranges,
        })
    }

    /// Whether each cell that has instances makes every step of the bounding box.
    fn has_all_steps(&self) -> Result<bool> {
        let steps: Vec<_> = self.block.step_range().collect();
        let cells = self.condition(&self.points, &steps)?;
        let with_any_step = cells.intersect(&self.in_bounding_box(&steps)?)?;
        Ok(with_any_step.is_subset(&self.condition(&self.points, &[])?)?)
    }

    /// The condition on the coordinates' parameters that `set` has such a point, for some values of
    /// the coordinates at the positions `free`.
    fn condition(&self, set: &Set, free: &[usize]) -> Result<Set> {
        let mut condition = set.bind_leading(&self.names)?.params()?;
        for position in free {
            condition = condition.project_out_param(&self.names[*position])?;
        }
        Ok(condition.coalesce()?)
    }

    /// The condition that the coordinates at these positions lie in the bounding box.
    fn in_bounding_box(&self, positions: &[usize]) -> Result<Set> {
        let mut condition = Set::always()?;
        for &position in positions {
            let name = std::slice::from_ref(&self.names[position]);
            let in_range = interval(&self.ranges[position])?
                .bind_leading(name)?
                .params()?;
            condition = condition.intersect(&in_range)?;
        }
        Ok(condition)
    }

    /// [`Launch::condition`] with the steps and `also_free` free, made simpler by the knowledge
    /// that the other coordinates lie in the bounding box.
    fn test(&self, set: &Set, also_free: Range<usize>) -> Result<Set> {
        let free: Vec<_> = self.block.step_range().chain(also_free).collect();
        let bound: Vec<_> = (0..self.names.len())
            .filter(|position| !free.contains(position))
            .collect();
        let condition = self.condition(set, &free)?.compute_divs()?;
        Ok(condition.gist(&self.in_bounding_box(&bound)?)?)
    }

    /// `{ p : p + d in points, for some d within a tile }`. With several row or column loops a tile
    /// is no rectangle, and this is everything.
    fn tile_corners(&self, sides: Sides) -> Result<Set> {
        let space = self.points.space()?;
        if self.block.rows > 1 || self.block.columns > 1 {
            return Ok(space.universe()?);
        }
        let mut lengths = vec![1; self.names.len()];
        lengths[self.block.row_range().start] = sides.rows;
        lengths[self.block.column_range().start] = sides.columns;
        // From a point to its tile's corner, each coordinate moves by 1 - length to 0.
        let mut moves = space.universe()?;
        for (position, length) in lengths.into_iter().enumerate() {
            let distance = PwAff::coordinate(&space, position)?;
            moves = moves.intersect(&distance.plus(length - 1)?.non_negative_set()?)?;
            moves = moves.intersect(&distance.neg()?.non_negative_set()?)?;
        }
        Ok(self.points.apply(&moves.translation()?)?.remove_divs()?)
    }
}

/// `{ x : a <= x <= b for some a, b in values }`.
fn interval(values: &Set) -> Result<Set> {
    let less = values.space()?.lex_lt()?;
    let above_one = values.apply(&less)?;
    let below_one = values.apply(&less.reverse()?)?;
    Ok(above_one.intersect(&below_one)?.union(values)?.coalesce()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{Example, assert_same_set};

    const CUBE: &str = "S[i, j, k] : 0 <= i < N and 0 <= j < N and 0 <= k < N";

    fn tile_of(domain: &str, tile_sizes: &[i64]) -> Option<Box<RegisterTile>> {
        let mut example = Example::new(&[(domain, "C[i][j] += A[i][k] * B[k][j];")]);
        example.tiling.tile_sizes = tile_sizes.to_vec();
        match example.first_kernel().shape {
            Shape::Product(tile) => Some(tile),
            Shape::Points(_) => None,
        }
    }

    #[test]
    fn a_thread_keeps_four_by_four_doubles() {
        let tile = tile_of(CUBE, &[]).unwrap();
        assert_eq!(
            tile.outputs,
            Sides {
                rows: 4,
                columns: 4
            }
        );
        assert_eq!(
            tile.sides,
            Sides {
                rows: 64,
                columns: 64
            }
        );
        assert_eq!(tile.steps, 8);
    }

    #[test]
    fn given_sizes_are_cut_down_to_what_fits() {
        let tile = tile_of(CUBE, &[1000]).unwrap();
        assert_eq!(tile.steps, 8);
        assert!(tile.shared_bytes() <= SHARED_BYTES);
    }

    #[test]
    fn a_triangle_of_cells_is_tested_inside_its_box() {
        let tile = tile_of("S[i, j, k] : 0 <= j <= i < N and 0 <= k < N", &[]).unwrap();
        assert_same_set(&tile.has_cell, "[N, c0, c2] -> { : c2 <= c0 }");
    }

    #[test]
    fn cells_with_different_steps_are_no_register_tile() {
        assert!(tile_of("S[i, j, k] : 0 <= k <= i < N and 0 <= j < N", &[]).is_none());
    }
}
