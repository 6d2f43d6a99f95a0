//! A kernel in which each block takes a tile of the parallel loops, and each thread its points.
//!
//! ```text
//! i, j  { body }    =>    i/8, j/32, i, j  { body }
//! ```
//!
//! If the body starts with a loop `k`, a block may read more than shared memory holds. That loop is
//! then cut into tiles too, and the block stages one tile's data at a time:
//!
//! ```text
//! i  { k { y[i] += A[i][k] x[k] } }    =>    i/64, k/32, i  { k { .. } }
//! ```

use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{Loop, Mode, Result, Tree};
use tilewright_tiling::Rationale;

use crate::accumulators::mark_accumulators;
use crate::attempt::attempt;
use crate::kernel::{Kernel, Points, Reductions, Shape, Staged};
use crate::loops::{in_iteration, inside};
use crate::options::Input;
use crate::reductions::{self, SHARED_CELL_BLOCK_THREADS};
use crate::shared::{KernelLoops, stage_in_shared_memory};
use crate::stage::{MappedKernel, Threads};

/// The default threads of a block: a warp along x, and enough warps to hide memory's latency.
const DEFAULT_BLOCK_THREADS: &[u32] = &[32, 8];
/// The threads of a block if one parallel loop surrounds sequential loops. Such a kernel has few
/// threads that run long, and small blocks spread them over more of the GPU.
const NARROW_BLOCK_THREADS: &[u32] = &[64];
/// The tile sizes that are tried for a sequential loop, so that a tile's reads fit shared memory.
const STEP_TILE_SIZES: [i64; 2] = [32, 8];

/// What a block keeps in shared memory.
#[derive(Default)]
struct Staging {
    boxes: Vec<Staged>,
    /// The tiles of a thread's outermost sequential loop, if the boxes are loaded for each tile.
    step_tiles: Option<StepTiles>,
}

struct StepTiles {
    around: Loop,
    length: i64,
}

/// The kernel for these threads, within one iteration of the `host` loops.
pub fn map_points(
    input: Input,
    host: &[Loop],
    mut threads: Threads,
    rationale: &mut Rationale,
) -> Result<MappedKernel> {
    let Input { scop, options } = input;
    if options.may_stage {
        reductions::share_cells(input, host, &mut threads)?;
    }
    let reductions = reductions::of_threads(scop, &threads);
    let shares_cells = matches!(reductions, Reductions::Cells(_));
    let Threads {
        mut loops,
        mut body,
    } = threads;
    for around in &mut loops {
        around.mode = Mode::Parallel;
    }
    let axes = loops.len();
    let default_block = if shares_cells {
        SHARED_CELL_BLOCK_THREADS
    } else if axes == 1 && body.depth() > 0 {
        NARROW_BLOCK_THREADS
    } else {
        DEFAULT_BLOCK_THREADS
    };
    let block = options.block_threads(axes, default_block);

    let mut sizes = Vec::new();
    let mut tiles = Vec::new();
    for (position, around) in loops.iter().enumerate() {
        let axis = axes - 1 - position;
        // Threads join their results for each cell, so none may have several cells at a time.
        let given = options
            .tiling
            .given_size(position)
            .filter(|_| !shares_cells);
        let size = given.unwrap_or(block[axis]);
        sizes.push(size);
        tiles.push(around.tiles(size)?);
    }

    let mut staging = Staging::default();
    let may_stage = options.may_stage && reductions.all().is_empty();
    if may_stage && axes > 0 {
        let kernel_loops = KernelLoops {
            host,
            tiles: &tiles,
            points: &loops,
            body: &body,
        };
        staging = best_staging(input, kernel_loops, rationale)?;
    }
    let mut steps = None;
    if let Some(step_tiles) = staging.step_tiles {
        steps = Some(step_tiles.length);
        tiles.push(step_tiles.around);
    }
    let mut ranges = launch_ranges(host, &loops, &body)?;
    if shares_cells {
        // A second block along x would join its threads' results to the same cells.
        let lane = PwAff::coordinate(&Space::anonymous(1)?, 0)?;
        let in_block = lane.neg()?.plus(block[0] - 1)?.non_negative_set()?;
        ranges[axes - 1] = lane.non_negative_set()?.intersect(&in_block)?;
    }
    if may_stage {
        body = mark_accumulators(scop, &[host, &loops].concat(), &body)?;
    }
    let shape = Shape::Points(Points {
        sizes,
        steps,
        staged: staging.boxes,
        reductions,
    });
    Ok(MappedKernel {
        kernel: Kernel {
            threads: block,
            ranges,
            shape,
        },
        tree: Tree::nest([tiles, loops].concat(), body),
    })
}

/// The staging that serves the most accesses. A tie goes to the longest tiles of steps.
fn best_staging(input: Input, loops: KernelLoops, rationale: &mut Rationale) -> Result<Staging> {
    let mut boxes_for = |tiles: &[Loop]| -> Result<Vec<Staged>> {
        let search = || stage_in_shared_memory(input.scop, KernelLoops { tiles, ..loops });
        Ok(attempt("shared memory", rationale, search)?.unwrap_or_default())
    };
    let mut best = Staging {
        boxes: boxes_for(loops.tiles)?,
        step_tiles: None,
    };
    let Tree::Loop(steps, _) = loops.body else {
        return Ok(best);
    };
    let lengths = match input.options.tiling.given_size(loops.points.len()) {
        Some(given) => vec![given],
        None => STEP_TILE_SIZES.to_vec(),
    };
    for length in lengths {
        let around = steps.tiles(length)?;
        let boxes = boxes_for(&inside(loops.tiles, &around))?;
        if accesses_served(&boxes) > accesses_served(&best.boxes) {
            let step_tiles = Some(StepTiles { around, length });
            best = Staging { boxes, step_tiles };
        }
    }
    Ok(best)
}

fn accesses_served(boxes: &[Staged]) -> usize {
    boxes.iter().map(|staged| staged.accesses.len()).sum()
}

/// For each of the parallel `loops`, its iterations in one launch, or a few more.
fn launch_ranges(host: &[Loop], loops: &[Loop], body: &Tree) -> Result<Vec<Set>> {
    let mut ranges = vec![Space::anonymous(1)?.empty()?; loops.len()];
    for leaf in body.leaves() {
        let launch = in_iteration(leaf, host, 0)?;
        for (range, around) in ranges.iter_mut().zip(loops) {
            let exact = launch.iterations([around])?.range()?;
            // Forgetting strides adds a few iterations, and leaves simpler bounds for the grid.
            let iterations = exact.remove_divs()?;
            *range = range.union(&iterations)?.coalesce()?;
        }
    }
    Ok(ranges)
}

#[cfg(test)]
mod tests {
    use crate::examples::{Example, LINE, SQUARE, assert_same_set};

    #[test]
    fn a_tile_has_a_point_for_each_thread() {
        let example = Example::new(&[(SQUARE, "A[i][j] = B[i][j];")]);
        let kernel = example.first_kernel();
        assert_eq!(kernel.threads, [32, 8, 1]);
        assert_same_set(&kernel.ranges[0], "[N] -> { [i] : 1 <= i < N }");
        assert_eq!(example.points().sizes, [8, 32]);
    }

    #[test]
    fn a_single_axis_gets_all_threads() {
        let kernel = Example::new(&[(LINE, "A[i] = B[i];")]).first_kernel();
        assert_eq!(kernel.threads, [256, 1, 1]);
    }

    #[test]
    fn a_long_inner_loop_is_staged_a_tile_at_a_time() {
        let points = Example::new(&[(SQUARE, "Y[i] += A[i][j] * X[j];")]).points();
        assert_eq!(points.steps, Some(32));
        let sizes: Vec<_> = points
            .staged
            .into_iter()
            .map(|staged| staged.sizes)
            .collect();
        assert_eq!(sizes, [vec![32], vec![64, 32]]);
    }
}
