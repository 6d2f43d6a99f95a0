//! The cycles that a schedule takes, roughly.
//!
//! The estimate only has to tell vectors from chains of dependent operations, cache from memory,
//! and threads from none. It depends on nothing but the program and the options. For each
//! statement it adds two terms:
//!
//! ```text
//! computation    instances / threads x cycles of one instance
//! traffic        instances / threads x bytes of each large array / reuse / bytes a cycle
//! ```

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use tilewright_model::{
    ArrayId, Block, ExprKind, Loop, Mark, Mode, Path, Result, Role, Scop, Statement, Step, Tree,
};

use crate::options::Input;
use crate::place::Place;
use crate::sizes::long_dimensions;
use crate::strides::{Stride, step};

const NOMINAL_THREADS: f64 = 4.0;
/// The share of the threads that wavefronts keep busy.
const WAVEFRONT_EFFICIENCY: f64 = 0.8;
/// How much less than the others a size is taken to be, if the program says that it is less.
const SMALLER_SIZE_RATIO: i64 = 4;
const BYTES_PER_CYCLE: f64 = 4.0;
const CACHE_LINE_BYTES: f64 = 64.0;
/// How often a tile uses an element that it has loaded, if the tile has more loops than the array
/// has dimensions.
const USES_PER_LOAD: f64 = 32.0;

/// The operations that a core completes in a cycle, in each kind of innermost loop.
const REGISTER_TILE_RATE: f64 = 16.0;
const VECTOR_RATE: f64 = 12.0;
const INTERLEAVED_RATE: f64 = 4.0;
const SEQUENTIAL_RATE: f64 = 3.0;
/// The cycles that an iteration of a sequential loop waits for the one before it.
const LATENCY_CYCLES: f64 = 3.0;

/// The arrays with the most dimensions, which are taken not to fit in the cache.
pub fn largest_arrays(scop: &Scop, tree: &Tree) -> BTreeSet<ArrayId> {
    let statements = tree.statements().into_iter();
    let arrays = statements
        .flat_map(|id| scop.shared_accesses(id))
        .map(|access| access.array)
        .filter(|array| scop[*array].rank() > 0);
    BTreeSet::from_iter(arrays.max_set_by_key(|array| scop[*array].rank()))
}

/// The estimated cycles of `tree`, at the likely sizes.
pub fn estimate_cycles(input: Input, place: &Place, tree: &Tree) -> Result<f64> {
    let scop = input.scop;
    let largest = largest_arrays(scop, tree);
    let mut computation = 0.0;
    // Statements of one tile or innermost loop share what they load, so the greatest need counts.
    let mut traffic: BTreeMap<(ArrayId, Vec<usize>), f64> = BTreeMap::new();
    for path in tree.paths() {
        let statement = &scop[path.leaf.statement];
        let loops = path.loops().collect_vec();
        let depth = statement.iterators.len().saturating_sub(place.outer.len());
        let sizes = sizes_with_instances(input, statement)?;
        let instances = path.leaf.instances.at(&sizes)?.estimate_count()?;
        let block = register_block(tree, &path);
        let threads = if block.is_some_and(|block| block.is_threaded) {
            NOMINAL_THREADS
        } else {
            speed_up(place, &loops, depth)
        };
        let per_thread = instances / threads;
        if block.is_some() {
            computation += per_thread * operations(statement) / REGISTER_TILE_RATE;
            continue;
        }
        if loops.is_empty() {
            continue;
        }
        let instance = InstanceCost::of(scop, place, &path)?;
        computation += per_thread * instance.cycles;

        let untiled = loops
            .iter()
            .take_while(|around| !counts_tiles(around))
            .count();
        let tile_loops = loops.iter().filter(|around| counts_tiles(around)).count();
        let tiled = tile_loops.min(depth.saturating_sub(untiled));
        let shared_loop = route_to_loop(&path, untiled.min(loops.len() - 1));
        for access in scop.shared_accesses(path.leaf.statement) {
            if !largest.contains(&access.array) {
                continue;
            }
            let array = &scop[access.array];
            let reuse = if tiled > long_dimensions(access)? {
                USES_PER_LOAD
            } else {
                1.0
            };
            let wastes_lines = tiled < 2 && instance.jumps.contains(&access.array);
            let bytes = if wastes_lines {
                CACHE_LINE_BYTES
            } else {
                array.element.bytes() as f64
            };
            let cycles = traffic
                .entry((access.array, shared_loop.clone()))
                .or_default();
            *cycles = cycles.max(per_thread * bytes / reuse / BYTES_PER_CYCLE);
        }
    }
    Ok(computation + traffic.values().sum::<f64>())
}

/// The likely sizes, or sizes near them if the statement does not run there.
///
/// Sizes that nobody gave are all taken to be equal. A statement under `if (tile < n)` would then
/// cost nothing in any schedule, so one of the sizes is made smaller.
fn sizes_with_instances(input: Input, statement: &Statement) -> Result<Vec<(String, i64)>> {
    let likely = input.likely_sizes();
    if !statement.domain.at(&likely)?.is_empty()? {
        return Ok(likely);
    }
    for position in 0..likely.len() {
        let mut sizes = likely.clone();
        sizes[position].1 /= SMALLER_SIZE_RATIO;
        if !statement.domain.at(&sizes)?.is_empty()? {
            return Ok(sizes);
        }
    }
    Ok(likely)
}

fn counts_tiles(around: &Loop) -> bool {
    matches!(around.role, Role::Tiles(_) | Role::Wavefronts)
}

/// The children taken from the root to the path's loop at `depth`, which identify that loop.
fn route_to_loop(path: &Path, depth: usize) -> Vec<usize> {
    let mut route = Vec::new();
    let mut loops_passed = 0;
    for step in &path.steps {
        if let Step::Loop(_) = step {
            if loops_passed == depth {
                break;
            }
            loops_passed += 1;
        }
        route.push(step.child());
    }
    route
}

/// The register tiles in which the path's leaf runs, if any.
fn register_block<'a>(root: &'a Tree, path: &Path) -> Option<&'a Block> {
    let mut node = root;
    for step in &path.steps {
        if let Tree::Mark(Mark::Registers(block), _) = node {
            return Some(block);
        }
        node = &node.children()[step.child()];
    }
    None
}

/// How much faster threads make a statement that has these `loops` and `depth` free iterators.
fn speed_up(place: &Place, loops: &[&Loop], depth: usize) -> f64 {
    let Some(parallel) = loops
        .iter()
        .position(|around| around.mode == Mode::Parallel)
    else {
        return 1.0;
    };
    let outside = &loops[..parallel];
    let sequential = outside
        .iter()
        .filter(|around| around.role == Role::Points)
        .count();
    // If the threads start again for each row, starting them costs about as much as they gain.
    let starts_repeatedly = sequential + place.outer.len() > 0;
    if starts_repeatedly && depth <= sequential + 1 {
        return 1.0;
    }
    if outside
        .last()
        .is_some_and(|around| around.role == Role::Wavefronts)
    {
        return NOMINAL_THREADS * WAVEFRONT_EFFICIENCY;
    }
    NOMINAL_THREADS
}

/// The operators, calls and assignments in the statement's body.
fn operations(statement: &Statement) -> f64 {
    let expressions = statement.body.iter().flat_map(|part| part.expressions());
    let terms = expressions.flat_map(|expression| expression.walk());
    let operations = terms.filter(|term| {
        matches!(
            term.kind,
            ExprKind::Binary(..) | ExprKind::Call(..) | ExprKind::Assign(..)
        )
    });
    operations.count() as f64
}

/// What one instance of a statement costs.
#[derive(Default)]
struct InstanceCost {
    /// The cycles that the instance takes if its data is in the cache.
    cycles: f64,
    /// The array of each access that reaches another cache line in each innermost iteration.
    jumps: Vec<ArrayId>,
}

impl InstanceCost {
    fn of(scop: &Scop, place: &Place, path: &Path) -> Result<InstanceCost> {
        let points = path.loops().filter(|around| around.role == Role::Points);
        let mut points = points.cloned().collect_vec();
        // Jammed rows are unrolled, so the loop around them is the innermost one.
        let is_jammed = matches!(&points[..], [.., columns, _rows] if columns.mode == Mode::Vector);
        if is_jammed {
            let last = points.len() - 1;
            points.swap(last - 1, last);
        }
        let Some(innermost) = points.last() else {
            return Ok(InstanceCost::default());
        };
        let step = step(place, path.leaf, &points, points.len() - 1)?;
        let mut work = operations(&scop[path.leaf.statement]);
        let mut jumps = Vec::new();
        let mut needs_branch = false;
        for access in scop.shared_accesses(path.leaf.statement) {
            work += 1.0;
            let stride = Stride::of(access, &step)?;
            if stride == Stride::Jump {
                jumps.push(access.array);
            }
            // Under a mask, vectors load only neighbouring elements.
            needs_branch |=
                access.conditional && !access.subscripts.is_empty() && stride != Stride::One;
        }
        let is_interleaved = path
            .loops()
            .any(|around| matches!(around.role, Role::Interleaved(_)));
        let cycles = if is_interleaved && !is_jammed {
            work / INTERLEAVED_RATE
        } else if innermost.mode == Mode::Sequential || needs_branch {
            work / SEQUENTIAL_RATE + LATENCY_CYCLES
        } else {
            work / VECTOR_RATE + jumps.len() as f64
        };
        Ok(InstanceCost { cycles, jumps })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example, SQUARE};
    use crate::in_order::in_order;
    use crate::rationale::Rationale;

    fn cycles(example: &Example, tree: &Tree) -> f64 {
        estimate_cycles(example.input(), &example.root(), tree).unwrap()
    }

    #[test]
    fn threads_and_vectors_save_cycles() -> Result<()> {
        let example = examples::copy();
        let rationale = &mut Rationale::default();
        let parallel = in_order(
            &example.scop,
            &example.options,
            &[],
            example.order(),
            rationale,
        )?;
        assert!(NOMINAL_THREADS * cycles(&example, &parallel) < cycles(&example, example.order()));
        Ok(())
    }

    #[test]
    fn a_statement_that_runs_at_smaller_sizes_only_has_a_cost() {
        let example = Example::new(&[("S[i] : 0 <= i < N < 500", "A[i] = 2 * A[i];")]);
        assert!(cycles(&example, example.order()) > 0.0);
    }

    #[test]
    fn walking_down_columns_costs_more_than_along_rows() {
        let by_rows = examples::copy();
        let by_columns = Example::new(&[(SQUARE, "A[j][i] = B[j][i];")]);
        assert!(cycles(&by_columns, by_columns.order()) > 2.0 * cycles(&by_rows, by_rows.order()));
    }
}
