//! Index set splitting around a pivot: one iteration that is all that keeps a loop in order.
//!
//! In step `k` of Floyd-Warshall, `A[i][j] = min(A[i][j], A[i][k] + A[k][j])`, every row reads row
//! `k`, which the same step writes. The rows before it and those after it are each independent:
//!
//! ```text
//! i    =>    { i < k parallel;  i = k;  i > k parallel }
//! ```
//!
//! The places to try are where a subscript that is read equals the one that is written. For the
//! general idea see Griebl, Feautrier and Lengauer, "Index set splitting", 2000.

use itertools::Itertools;
use tilewright_isl::{PwAff, Set};
use tilewright_model::{Leaf, Loop, Result, Scop, Tree};

use crate::constraints::Constraints;
use crate::parallel::parallelise;
use crate::place::Place;

/// Some instances of a statement, which get a loop of their own.
#[derive(Clone)]
struct Piece {
    instances: Set,
    /// A pivot is a single iteration, which is not worth starting threads for.
    is_pivot: bool,
}

/// `nest` with every loop independent, if need be on either side of a pivot. `None` if that cannot
/// be had, or if `nest` has more than one statement.
pub fn split_at_pivots(
    scop: &Scop,
    place: &Place,
    nest: &Tree,
    constraints: &Constraints,
) -> Result<Option<Tree>> {
    let (around, body) = match nest {
        Tree::Leaf(_) => return Ok(Some(nest.clone())),
        Tree::Loop(around, body) => (around, body),
        Tree::Sequence(_) | Tree::Mark(..) => return Ok(None),
    };
    let [leaf] = nest.leaves()[..] else {
        return Ok(None);
    };
    for mut pieces in ways_to_split(scop, leaf)? {
        for piece in &mut pieces {
            piece.instances = piece.instances.intersect(&leaf.instances)?;
        }
        if may_run_in_order(&pieces, constraints)?
            && let Some(split) = parallel_pieces(scop, place, around, body, &pieces, constraints)?
        {
            return Ok(Some(split));
        }
    }
    Ok(None)
}

/// The leaves, in order, that [`split_at_pivots`] gives within one iteration of `outer`. There are
/// none if it does not apply.
pub fn pivot_pieces(
    scop: &Scop,
    outer: &[Loop],
    nest: &Tree,
    constraints: &Constraints,
) -> Result<Vec<Leaf>> {
    let Some(split) = split_at_pivots(scop, &Place::sequential(outer), nest, constraints)? else {
        return Ok(Vec::new());
    };
    Ok(split.leaves().into_iter().cloned().collect())
}

/// First the leaf as one piece, and then three pieces around each pivot, in both directions.
fn ways_to_split(scop: &Scop, leaf: &Leaf) -> Result<Vec<Vec<Piece>>> {
    let side = |instances| Piece {
        instances,
        is_pivot: false,
    };
    let mut ways = vec![vec![side(leaf.instances.clone())]];
    for gap in subscript_gaps(scop, leaf)? {
        let above = side(gap.plus(-1)?.non_negative_set()?);
        let pivot = Piece {
            instances: gap.zero_set()?,
            is_pivot: true,
        };
        let below = side(gap.non_negative_set()?.complement()?);
        ways.push(vec![below.clone(), pivot.clone(), above.clone()]);
        ways.push(vec![above, pivot, below]);
    }
    Ok(ways)
}

/// The differences, unless constant, between a written subscript and the same subscript of another
/// access to that array. Floyd-Warshall has `j - k` and `i - k`.
fn subscript_gaps(scop: &Scop, leaf: &Leaf) -> Result<Vec<PwAff>> {
    let accesses = &scop[leaf.statement].accesses;
    let writes = accesses.iter().filter(|access| access.writes());
    let mut gaps = Vec::new();
    for (write, other) in writes.cartesian_product(accesses) {
        if write.array != other.array {
            continue;
        }
        for (written, read) in write.subscripts.iter().zip(&other.subscripts) {
            let (Some(written), Some(read)) = (written.affine(), read.affine()) else {
                continue;
            };
            let gap = written.sub(read)?;
            if gap.as_constant()?.is_none() {
                gaps.push(gap);
            }
        }
    }
    Ok(gaps)
}

/// Whether no dependence leads from a piece to an earlier one.
fn may_run_in_order(pieces: &[Piece], constraints: &Constraints) -> Result<bool> {
    for (earlier, later) in pieces.iter().tuple_combinations() {
        if !constraints
            .between(&later.instances, &earlier.instances)?
            .is_empty()
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A copy of the loop for each piece, with the loops inside split in their turn. `None` if a loop
/// still carries a dependence.
fn parallel_pieces(
    scop: &Scop,
    place: &Place,
    around: &Loop,
    body: &Tree,
    pieces: &[Piece],
    constraints: &Constraints,
) -> Result<Option<Tree>> {
    let mut nests = Vec::new();
    for piece in pieces {
        let body = body.filter(&mut |_| Ok(Some(piece.instances.clone())))?;
        let constraints = constraints.restricted_to(&body)?;
        if constraints.are_carried_by(scop, around)? {
            return Ok(None);
        }
        let place = if piece.is_pivot {
            place.without_threads()
        } else {
            place.clone()
        };
        let around = parallelise(scop, &place, around, &body, &constraints)?;
        let constraints = constraints.within(&around)?;
        let Some(inner) = split_at_pivots(scop, &place.inside(&around), &body, &constraints)?
        else {
            return Ok(None);
        };
        nests.push(around.around(inner));
    }
    Ok(Some(Tree::sequence(nests)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example, assert_same_set};

    /// The pieces of what is inside the example's outer loop.
    fn pieces_of(example: &Example) -> Vec<Leaf> {
        let outer = &example.loops()[..1];
        let constraints = example.constraints().within_all(outer).unwrap();
        pivot_pieces(
            &example.scop,
            outer,
            &example.order().children()[0],
            &constraints,
        )
        .unwrap()
    }

    #[test]
    fn a_loop_is_split_before_at_and_after_its_pivot() {
        let domain = "S[k, i] : 0 <= k < N and 0 <= i < N";
        let pieces = pieces_of(&Example::new(&[(domain, "A[i] = A[i] + A[k];")]));
        assert_eq!(pieces.len(), 3);
        assert_same_set(&pieces[0].instances, "[N] -> { S[k, i] : 0 <= i < k < N }");
        assert_same_set(&pieces[1].instances, "[N] -> { S[k, k] : 0 <= k < N }");
        assert_same_set(&pieces[2].instances, "[N] -> { S[k, i] : 0 <= k < i < N }");
    }

    #[test]
    fn a_free_loop_stays_whole_and_a_chain_has_no_pivot() {
        assert_eq!(pieces_of(&examples::stencil()).len(), 1);
        assert_eq!(pieces_of(&examples::recurrence()).len(), 0);
    }
}
