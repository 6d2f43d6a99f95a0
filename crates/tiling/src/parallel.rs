//! Threads and vector lanes for a single loop.
//!
//! A loop that carries no dependence may run its iterations at once. The first such loop on a path
//! goes to the threads, and a later one to vector lanes if it is innermost.

use tilewright_model::{ExprKind, Loop, Mode, Result, Scop, StatementId, Stmt, Subscript, Tree};

use crate::constraints::Constraints;
use crate::options::Input;
use crate::place::Place;

/// Puts the loop around `body` on threads if the threads are not in use yet, or else in vector
/// lanes if the loop is innermost. A loop that carries a dependence stays as it is.
pub fn parallelise(
    scop: &Scop,
    place: &Place,
    around: &Loop,
    body: &Tree,
    constraints: &Constraints,
) -> Result<Loop> {
    if !place.may_start_threads && body.depth() == 0 {
        vectorise(scop, around, constraints)
    } else {
        on_threads(scop, place, around, constraints)
    }
}

/// The loop on threads, if the threads are not in use yet and the loop carries no dependence.
pub fn on_threads(
    scop: &Scop,
    place: &Place,
    around: &Loop,
    constraints: &Constraints,
) -> Result<Loop> {
    if !place.may_start_threads {
        return Ok(around.clone());
    }
    in_mode(Mode::Parallel, scop, around, constraints)
}

/// The innermost loop in vector lanes, if it carries no dependence.
pub fn vectorise(scop: &Scop, around: &Loop, constraints: &Constraints) -> Result<Loop> {
    in_mode(Mode::Vector, scop, around, constraints)
}

fn in_mode(mode: Mode, scop: &Scop, around: &Loop, constraints: &Constraints) -> Result<Loop> {
    let Some(reduced) = constraints.independent(scop, around)? else {
        return Ok(around.clone());
    };
    Ok(Loop {
        mode,
        reduced,
        ..around.clone()
    })
}

/// The innermost loop in vector lanes, if all that it carries is a reduction into one element of an
/// array, as `j` does in `y[i] += A[i][j] * x[j]`, and that may be reordered.
pub fn vectorise_reduction(
    input: Input,
    around: Loop,
    body: &Tree,
    constraints: &Constraints,
) -> Result<Loop> {
    let scop = input.scop;
    let (Tree::Leaf(leaf), Mode::Sequential) = (body, around.mode) else {
        return Ok(around);
    };
    let reordering = input.options.reordering;
    let Some(accumulator) = scop.reorderable_accumulator(leaf.statement, reordering) else {
        return Ok(around);
    };
    let cell = &scop[accumulator];
    if constraints.is_empty() || cell.subscripts.is_empty() {
        return Ok(around);
    }
    let same_cell = cell.relation.meets(&cell.relation)?;
    for dependence in &constraints.0 {
        if dependence.array != Some(cell.array) || !dependence.relation.is_subset(&same_cell)? {
            return Ok(around);
        }
    }
    // Another access to the cell would miss the partial results in the lanes, and a second cell of
    // the array would have none.
    for other in scop.access_ids(leaf.statement) {
        if other == accumulator || scop[other].array != cell.array {
            continue;
        }
        let meetings = cell.relation.meets(&scop[other].relation)?;
        if scop[other].writes() || !meetings.intersect(&same_cell)?.is_empty()? {
            return Ok(around);
        }
    }
    Ok(Loop {
        mode: Mode::Vector,
        reduced: vec![cell.array],
        ..around
    })
}

/// Whether the statement has no call, condition or index array. One of those can keep a C compiler
/// from vectorising all that shares its loop.
pub fn is_plain_arithmetic(scop: &Scop, id: StatementId) -> bool {
    let is_plain_step = |step: &Stmt<_>| {
        let Stmt::Expr(expr) = step else {
            return false;
        };
        expr.walk()
            .all(|part| !matches!(part.kind, ExprKind::Call(..) | ExprKind::Conditional(_)))
    };
    let statement = &scop[id];
    let accesses = statement.accesses.iter();
    let mut subscripts = accesses.flat_map(|access| &access.subscripts);
    let is_affine = |subscript: &Subscript| subscript.affine().is_some();
    statement.body.iter().all(is_plain_step) && subscripts.all(is_affine)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{Example, LINE, SQUARE};

    #[test]
    fn a_free_loop_gets_threads_first_and_vectors_second() -> Result<()> {
        for (body, threads, expected) in [
            ("A[i] = B[i];", true, Mode::Parallel),
            ("A[i] = B[i];", false, Mode::Vector),
            ("A[i] = A[i - 1];", true, Mode::Sequential),
        ] {
            let mut example = Example::new(&[(LINE, body)]);
            example.options.threads = threads;
            let around = parallelise(
                &example.scop,
                &example.root(),
                &example.loops()[0],
                &example.order().children()[0],
                &example.constraints(),
            )?;
            assert_eq!(around.mode, expected, "{body}");
        }
        Ok(())
    }

    #[test]
    fn only_an_exact_reduction_runs_in_lanes() -> Result<()> {
        for (element, expected) in [("int", Mode::Vector), ("double", Mode::Sequential)] {
            let example = Example::of_type(element, &[(SQUARE, "Y[i] += A[i][j];")]);
            let loops = example.loops();
            let body = Tree::Leaf(example.order().leaves()[0].clone());
            let in_row = example.constraints().within(&loops[0])?;
            let inner = vectorise_reduction(example.input(), loops[1].clone(), &body, &in_row)?;
            assert_eq!(inner.mode, expected, "{element}");
        }
        Ok(())
    }
}
