//! Reductions that many threads share. Each keeps a partial result, and a block joins those.
//!
//! ```text
//! for i { s += A[i] }                 a thread for each i; a second kernel joins the blocks' sums
//! for i { for k { M[i] += A[i][k] } }     i along y, k mod 32 along x; 32 threads share each M[i]
//! ```
//!
//! The second form gives a kernel with a single parallel loop enough threads to fill a GPU.

use itertools::Itertools;
use tilewright_model::{ArrayId, Leaf, Loop, ReductionOp, Result, Scop, Tree};
use tilewright_tiling::stride_along;

use crate::accumulators::updates_one_cell;
use crate::kernel::{Reduced, Reductions};
use crate::loops::inside;
use crate::options::Input;
use crate::stage::Threads;

/// The threads of a block whose rows each share a cell: a warp for each of four cells.
pub const SHARED_CELL_BLOCK_THREADS: &[u32] = &[32, 4];
/// A loop that is known to be no longer than this is not worth sharing.
const LONGEST_UNSHARED_LOOP: i64 = 64;

/// The one operator with which `part` reduces into the array, if it does nothing else with it.
pub fn only_operator(scop: &Scop, part: &Tree, array: ArrayId) -> Option<ReductionOp> {
    let mut operators = Vec::new();
    for id in part.statements() {
        let statement = &scop[id];
        for position in statement.accesses.iter().positions(|it| it.array == array) {
            let reduction = statement.reduction?;
            let is_scalar = scop[array].rank() == 0;
            if reduction.accumulator == position {
                operators.push(reduction.operator);
            } else if is_scalar {
                return None;
            }
        }
    }
    operators.into_iter().all_equal_value().ok()
}

/// What the threads' loops reduce.
pub fn of_threads(scop: &Scop, threads: &Threads) -> Reductions {
    let arrays = threads.loops.iter().flat_map(|around| &around.reduced);
    let mut reduced = Vec::new();
    for &array in arrays.unique() {
        if let Some(operator) = only_operator(scop, &threads.body, array) {
            reduced.push(Reduced { array, operator });
        }
    }
    match reduced[..] {
        [] => Reductions::None,
        [only] if scop[only.array].rank() > 0 => Reductions::Cells(only),
        _ => Reductions::Scalars(reduced),
    }
}

/// Adds the loop `k mod lanes`, if each thread would run nothing but a long reduction along `k`.
pub fn share_cells(input: Input, host: &[Loop], threads: &mut Threads) -> Result<()> {
    let Input { scop, options } = input;
    let ([cells], Tree::Loop(steps, body)) = (&threads.loops[..], &threads.body) else {
        return Ok(());
    };
    let Tree::Leaf(leaf) = &**body else {
        return Ok(());
    };
    let reordering = options.tiling.reordering;
    let Some(cell) = scop.reorderable_accumulator(leaf.statement, reordering) else {
        return Ok(());
    };
    let known = inside(host, cells);
    if !cells.reduced.is_empty() || scop[scop[cell].array].rank() == 0 {
        return Ok(());
    }
    if !updates_one_cell(scop, &known, leaf)? || is_short(&known, steps, leaf)? {
        return Ok(());
    }
    // Neighbouring threads would then take neighbouring steps, and no longer neighbouring cells.
    let loops = [cells.clone(), steps.clone()];
    if stride_along(scop, host, leaf, &loops, 1)? > stride_along(scop, host, leaf, &loops, 0)? {
        return Ok(());
    }
    let [lanes, ..] = options.block_threads(2, SHARED_CELL_BLOCK_THREADS);
    let mut lane = steps.map(|_, step| step.modulo(lanes))?;
    lane.reduced = vec![scop[cell].array];
    threads.loops.push(lane);
    Ok(())
}

/// Whether the loop has few iterations within any one of the `known` loops.
fn is_short(known: &[Loop], steps: &Loop, leaf: &Leaf) -> Result<bool> {
    let instances_at = leaf.iterations(known)?.reverse()?;
    let steps_at = instances_at.apply_range(&leaf.iterations([steps])?)?;
    let distances = steps_at.reverse()?.apply_range(&steps_at)?.deltas()?;
    let longest = distances.greatest(0)?;
    Ok(longest.is_some_and(|distance| distance < LONGEST_UNSHARED_LOOP))
}

#[cfg(test)]
mod tests {
    use tilewright_model::Reordering;

    use super::*;
    use crate::examples::{Example, SQUARE};

    fn reassociated(domain: &str, body: &str) -> Example {
        let mut example = Example::new(&[(domain, body)]);
        example.tiling.reordering = Reordering::All;
        example
    }

    #[test]
    fn a_sum_into_a_scalar_gets_threads_only_if_it_may_be_reordered() {
        let body = "Sum += A[i][j];";
        assert!(Example::new(&[(SQUARE, body)]).map().is_err());
        let points = reassociated(SQUARE, body).points();
        assert_eq!(points.sizes, [8, 32]);
        assert!(matches!(points.reductions, Reductions::Scalars(_)));
    }

    #[test]
    fn a_warp_shares_a_long_sum_along_a_row() {
        let is_shared = |domain, body| {
            let reductions = reassociated(domain, body).points().reductions;
            matches!(reductions, Reductions::Cells(_))
        };
        assert!(is_shared(SQUARE, "Y[i] += A[i][j];"));
        assert!(!is_shared(SQUARE, "Y[i] += A[j][i];"));
        let short = "S[i, j] : 1 <= i < N and i <= j < i + 3";
        assert!(!is_shared(short, "Y[i] += A[i][j - i];"));
    }
}
