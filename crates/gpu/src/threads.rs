//! Which loops of a kernel become its threads, and along which axes.
//!
//! Threads that are neighbours along x run together, and load memory fastest if they touch
//! neighbouring elements. So the loop along which the accesses move least goes to x:
//!
//! ```text
//! A[j][i] = B[j][i]        i, j    =>    j along y, i along x
//! ```

use itertools::Itertools;
use tilewright_model::{Loop, Result, Scop, Tree};
use tilewright_tiling::{Constraints, stride_along};

use crate::loops::{determines, prune};
use crate::reductions::only_operator;
use crate::stage::Threads;

/// A grid has three axes.
const AXES: usize = 3;

/// A kernel for `part` within one iteration of the `host` loops.
///
/// The independent loops among `candidates` become the threads. If there are more than three such
/// loops, the outermost run sequentially inside each thread. A loop that carries only reductions into
/// scalars counts as independent.
pub fn find_threads(
    scop: &Scop,
    host: &[Loop],
    candidates: &[Loop],
    part: &Tree,
    constraints: &Constraints,
) -> Result<Threads> {
    let mut known = host.to_vec();
    for around in candidates {
        let Some(reduced) = constraints.independent(scop, around)? else {
            continue;
        };
        let mut operators = reduced
            .iter()
            .map(|scalar| only_operator(scop, part, *scalar));
        if operators.all(|operator| operator.is_some()) && !determines(&known, around, part)? {
            known.push(Loop {
                reduced,
                ..around.clone()
            });
        }
    }
    let body = prune(&known, part)?;
    let mut parallel = known.split_off(host.len());
    if parallel.len() > 1 {
        let along_x = least_stride(scop, host, &parallel, &body)?;
        parallel[along_x..].rotate_left(1);
    }
    let loops = parallel.split_off(parallel.len().saturating_sub(AXES));
    for in_thread in &mut parallel {
        in_thread.reduced.clear();
    }
    Ok(Threads {
        loops,
        body: Tree::nest(parallel, body),
    })
}

/// The position of the loop along which the accesses of the deepest statements have the least
/// stride. A tie goes to the innermost loop.
fn least_stride(scop: &Scop, host: &[Loop], parallel: &[Loop], body: &Tree) -> Result<usize> {
    let paths = body.paths();
    let mut costs = vec![0; parallel.len()];
    for path in paths.iter().max_set_by_key(|path| path.loops().count()) {
        let loops = parallel.iter().chain(path.loops()).cloned().collect_vec();
        for (position, cost) in costs.iter_mut().enumerate() {
            *cost += stride_along(scop, host, path.leaf, &loops, position)?;
        }
    }
    let best = (0..parallel.len())
        .rev()
        .min_by_key(|position| costs[*position]);
    Ok(best.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use crate::examples::{Example, SQUARE};

    #[test]
    fn the_loop_along_rows_goes_to_x() {
        for (body, axes) in [
            ("A[i][j] = B[i][j];", ["j", "i"]),
            ("A[j][i] = B[j][i];", ["i", "j"]),
        ] {
            assert_eq!(Example::new(&[(SQUARE, body)]).kernels()[0].axes, axes);
        }
    }

    #[test]
    fn a_fourth_parallel_loop_runs_inside_the_threads() {
        let domain = "S[h, i, j, k] : 0 <= h < N and 0 <= i < N and 0 <= j < N and 0 <= k < N";
        let kernels = Example::new(&[(domain, "A[h][i][j][k] = 0;")]).kernels();
        assert_eq!(kernels[0].axes, ["k", "j", "i"]);
    }
}
