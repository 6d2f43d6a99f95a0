//! The loops inside a tile of several statements that pass over their arrays once.
//!
//! Such a tile waits for memory, and is larger than the cache. So the statements take turns row by
//! row, and a later one finds the row that an earlier one has used. Plain arithmetic shares the
//! innermost loop too, since the processor then fetches from all arrays at the same time:
//!
//! ```text
//! for i                           for i
//!   for j: r[i][j] -= q[i][j]       for j, vectorised
//! for i                      =>       r[i][j] -= q[i][j]
//!   for j: sum += r[i][j]             sum += r[i][j]
//! ```

use itertools::Itertools;
use tilewright_model::{Loop, Result, Scop, StatementId, Tree};

use crate::constraints::{Band, Constraints};
use crate::parallel::{is_plain_arithmetic, vectorise};
use crate::place::Place;
use crate::points::join_interleaved;
use crate::sizes::{bytes_per_point, passes_once};
use crate::strides::best_innermost;

/// With more arrays of doubles in one loop, their lines would evict each other from the first cache.
const MOST_BYTES_PER_POINT: i64 = 8 * 8;

/// The band's loops around all of its statements. `None` unless each statement has the band's loops
/// and no others, passes along the rows of its arrays once, and can do so in vectors.
pub fn share_rows(
    scop: &Scop,
    place: &Place,
    band: &Band,
    constraints: &Constraints,
) -> Result<Option<Tree>> {
    let statements = band.body.statements();
    let depth = place.point_loops().count() + band.members.len();
    let fills_band = |id: &StatementId| scop[*id].iterators.len() == depth;
    if statements.len() < 2 || band.members.len() < 2 || !statements.iter().all(fills_band) {
        return Ok(None);
    }
    let Some(innermost) = best_innermost(scop, place, band, constraints)? else {
        return Ok(None);
    };
    if !passes_once(scop, place, band, innermost)? {
        return Ok(None);
    }

    let mut rows = band.members.clone();
    let columns = rows.remove(innermost);
    let in_row = constraints.within_all(&rows)?;
    let components = join_interleaved(scop, in_row.components(&statements), &in_row)?;
    let mut groups: Vec<Vec<StatementId>> = Vec::new();
    for group in components {
        if in_row.among(&group).are_carried_by(scop, &columns)? {
            return Ok(None);
        }
        if let Some(previous) = groups.last_mut()
            && may_share_loop(scop, band, &columns, &in_row, [previous, &group])?
        {
            previous.extend(group);
        } else {
            groups.push(group);
        }
    }

    let mut nests = Vec::new();
    for group in &groups {
        let in_vectors = vectorise(scop, &columns, &in_row.among(group))?;
        nests.push(in_vectors.around(band.body.only(group)?));
    }
    Ok(Some(Tree::nest(rows, Tree::sequence(nests))))
}

/// Whether two groups in one loop over `columns` would be vectorised as well as each is alone.
fn may_share_loop(
    scop: &Scop,
    band: &Band,
    columns: &Loop,
    in_row: &Constraints,
    groups: [&[StatementId]; 2],
) -> Result<bool> {
    let both = groups.concat();
    let body = band.body.only(&both)?;
    if !both.iter().all(|id| is_plain_arithmetic(scop, *id))
        || bytes_per_point(scop, &body)? > MOST_BYTES_PER_POINT
        || in_row.among(&both).are_carried_by(scop, columns)?
    {
        return Ok(false);
    }
    // Statements with other bounds would need a condition inside the loop.
    for (one, other) in body.leaves().into_iter().tuple_windows() {
        let ones = one.iterations(&band.members)?.range()?;
        let others = other.iterations(&band.members)?.range()?;
        if !ones.is_equal(&others)? {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{Example, SQUARE};

    /// The loops around `A = A + B` and a second statement in the same nest.
    fn shared_with(domain: &str, body: &str) -> Option<String> {
        shared([(SQUARE, "A[i][j] = A[i][j] + B[i][j];"), (domain, body)])
    }

    fn shared(statements: [(&str, &str); 2]) -> Option<String> {
        let example = Example::ordered("S[i, j] -> [i, j, 0]; T[i, j] -> [i, j, 1]", &statements);
        let constraints = example.constraints();
        let band = constraints.outer_band(example.order()).unwrap();
        let tree = share_rows(&example.scop, &example.root(), &band, &constraints).unwrap();
        tree.map(|tree| example.verified(&tree))
    }

    const SAME_BOUNDS: &str = "T[i, j] : 1 <= i < N and 1 <= j < N";

    #[test]
    fn plain_arithmetic_shares_the_innermost_loop() {
        let loops = shared_with(SAME_BOUNDS, "C[i][j] = 2 * A[i][j];");
        assert_eq!(loops.unwrap(), "loop vector loop { S; T }");
    }

    #[test]
    fn a_neighbour_a_call_or_other_bounds_share_only_the_rows() {
        for (domain, body) in [
            (SAME_BOUNDS, "C[i][j] = A[i][j - 1];"),
            (SAME_BOUNDS, "C[i][j] = exp(A[i][j]);"),
            ("T[i, j] : 1 <= i < N and 2 <= j < N", "C[i][j] = A[i][j];"),
        ] {
            let loops = shared_with(domain, body);
            assert_eq!(loops.unwrap(), "loop { vector loop S; vector loop T }");
        }
    }

    #[test]
    fn interleaved_stores_share_the_innermost_loop_despite_calls() {
        let loops = shared([
            (
                "S[i, j] : 0 <= i < N and 0 <= 2j < N - 1",
                "A[i][2 * j] = cos(B[i][j]);",
            ),
            (
                "T[i, j] : 0 <= i < N and 0 <= 2j < N - 1",
                "A[i][2 * j + 1] = sin(B[i][j]);",
            ),
        ]);
        assert_eq!(loops.unwrap(), "loop vector loop { S; T }");
    }

    #[test]
    fn a_chain_or_a_walk_down_columns_is_left_to_the_general_order() {
        for body in ["C[i][j] = C[i][j - 1] + A[i][j];", "C[j][i] = A[i][j];"] {
            assert_eq!(shared_with(SAME_BOUNDS, body), None, "{body}");
        }
    }
}
