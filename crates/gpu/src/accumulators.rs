//! Cells that a thread keeps in a register while one of its own loops updates them.
//!
//! ```text
//! thread i:  for j { y[i] += A[i][j] }    =>    r = y[i];  for j { r += A[i][j] }  y[i] = r
//! ```

use tilewright_model::{AccessId, Leaf, Loop, Mark, Result, Scop, Tree, Update};

use crate::loops::inside;

/// `tree`, which lies inside the `known` loops, with a mark on each outermost nest that does
/// nothing but update one cell.
pub fn mark_accumulators(scop: &Scop, known: &[Loop], tree: &Tree) -> Result<Tree> {
    match tree {
        Tree::Loop(around, body) => {
            if let [only] = tree.leaves()[..]
                && updates_one_cell(scop, known, only)?
            {
                return Ok(Tree::Mark(Mark::Accumulator, Box::new(tree.clone())));
            }
            let body = mark_accumulators(scop, &inside(known, around), body)?;
            Ok(around.clone().around(body))
        }
        Tree::Sequence(children) => {
            let mut marked = Vec::new();
            for child in children {
                marked.push(mark_accumulators(scop, known, child)?);
            }
            Ok(Tree::Sequence(marked))
        }
        Tree::Leaf(_) | Tree::Mark(..) => Ok(tree.clone()),
    }
}

/// Whether the leaf updates a single cell in each iteration of `known`.
pub fn updates_one_cell(scop: &Scop, known: &[Loop], leaf: &Leaf) -> Result<bool> {
    let Some(update) = Update::of(scop, &scop[leaf.statement]) else {
        return Ok(false);
    };
    let cell = AccessId {
        statement: leaf.statement,
        position: update.accumulator,
    };
    let instances_at = leaf.iterations(known)?.reverse()?;
    let cells_at = instances_at.apply_range(&scop[cell].relation)?;
    Ok(cells_at.is_single_valued()? && may_stay_in_registers(scop, known, leaf, cell)?)
}

/// Whether every instance of the leaf makes the access `cell`, and no other access reaches its
/// elements in the same iteration of `known`.
pub fn may_stay_in_registers(
    scop: &Scop,
    known: &[Loop],
    leaf: &Leaf,
    cell: AccessId,
) -> Result<bool> {
    let instances_at = leaf.iterations(known)?.reverse()?;
    for other in scop.access_ids(leaf.statement) {
        if other == cell || scop[other].array != scop[cell].array {
            continue;
        }
        let cells_at = instances_at.apply_range(&scop[cell].relation)?;
        let others_at = instances_at.apply_range(&scop[other].relation)?;
        if !cells_at.intersect(&others_at)?.is_empty()? {
            return Ok(false);
        }
    }
    Ok(leaf.instances.is_subset(&scop[cell].relation.domain()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{Example, SQUARE};
    use crate::loops::common_loops;

    #[test]
    fn a_cell_stays_in_a_register_unless_another_access_reads_it() -> Result<()> {
        for (body, marks) in [
            ("Y[i] += A[i][j];", 1),
            ("Y[i] += Y[j];", 0),
            ("Y[j] += A[i][j];", 0),
        ] {
            let scop = Example::new(&[(SQUARE, body)]).scop;
            let rows = &common_loops(&scop.order)[..1];
            let marked = mark_accumulators(&scop, rows, &scop.order.children()[0])?;
            assert_eq!(marked.marks().len(), marks, "{body}");
        }
        Ok(())
    }
}
