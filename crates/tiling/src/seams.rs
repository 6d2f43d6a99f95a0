//! Cuts an innermost loop where a subscript changes its form, as at a periodic boundary.
//!
//! A conditional in a subscript keeps the C compiler from loading whole vectors. Within each piece
//! the subscript is linear. For `A[i] = B[i == 0 ? n - 1 : i - 1]`:
//!
//! ```text
//! i    =>    { i = 0;  i > 0 }
//! ```
//!
//! Only independent loops are cut, so the pieces may run in any order.

use itertools::Itertools;
use tilewright_isl::Set;
use tilewright_model::{Leaf, Loop, Mark, Mode, Result, Scop, Stmt, Tree};

use crate::rationale::Rationale;

/// The most pieces into which a loop is cut.
const MOST_PIECES: usize = 9;

/// The tree with each parallel or vectorised loop around a lone statement cut at its seams.
pub fn split_at_seams(scop: &Scop, tree: &Tree, rationale: &mut Rationale) -> Result<Tree> {
    match tree {
        Tree::Loop(around, body) => match &**body {
            Tree::Leaf(leaf) => split_loop(scop, around, leaf, rationale),
            _ => Ok(around
                .clone()
                .around(split_at_seams(scop, body, rationale)?)),
        },
        Tree::Sequence(children) => {
            let mut split = Vec::new();
            for child in children {
                split.push(split_at_seams(scop, child, rationale)?);
            }
            Ok(Tree::Sequence(split))
        }
        Tree::Mark(mark @ Mark::Private(_), body) => {
            let body = split_at_seams(scop, body, rationale)?;
            Ok(Tree::Mark(mark.clone(), Box::new(body)))
        }
        Tree::Leaf(_) | Tree::Mark(..) => Ok(tree.clone()),
    }
}

fn split_loop(scop: &Scop, around: &Loop, leaf: &Leaf, rationale: &mut Rationale) -> Result<Tree> {
    let loop_over = |instances| {
        let statement = leaf.statement;
        around.clone().around(Tree::Leaf(Leaf {
            statement,
            instances,
        }))
    };
    let whole = loop_over(leaf.instances.clone());
    if around.mode == Mode::Sequential || !around.reduced.is_empty() {
        return Ok(whole);
    }
    let pieces = pieces_of_one_form(scop, leaf)?;
    if !(2..=MOST_PIECES).contains(&pieces.len()) {
        return Ok(whole);
    }
    rationale.note(
        scop,
        &whole,
        "the inner loop is split where its body changes its form",
    );
    Ok(Tree::sequence(pieces.into_iter().map(loop_over)))
}

/// The parts of the leaf in which the last subscript of each access has a single form.
fn pieces_of_one_form(scop: &Scop, leaf: &Leaf) -> Result<Vec<Set>> {
    let accesses = scop[leaf.statement].accesses.iter();
    let mut pieces = vec![leaf.instances.clone()];
    for subscript in accesses.filter_map(|access| access.subscripts.last()?.affine()) {
        let forms = subscript.pieces()?;
        if forms.len() < 2 || !leaf.instances.is_subset(&subscript.domain()?)? {
            continue;
        }
        let form_domains = forms.into_iter().map(|(domain, _)| domain).collect_vec();
        pieces = refine(&pieces, &form_domains)?;
    }
    // The one instance that leaves a scalar's last value must not slow down the others.
    for part in &scop[leaf.statement].body {
        if let Stmt::When(chosen, _) = part {
            let others = leaf.instances.subtract(chosen)?;
            pieces = refine(&pieces, &[others, chosen.clone()])?;
        }
    }
    Ok(pieces)
}

/// The intersections of a piece and a part that are not empty.
fn refine(pieces: &[Set], parts: &[Set]) -> Result<Vec<Set>> {
    let mut finer = Vec::new();
    for (piece, part) in pieces.iter().cartesian_product(parts) {
        let common = piece.intersect(part)?;
        if !common.is_empty()? {
            finer.push(common);
        }
    }
    Ok(finer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{Example, LINE, assert_same_set};

    fn split_in_mode(mode: Mode) -> Tree {
        let example = Example::new(&[(LINE, "A[i] = B[i == 1 ? N - 1 : i - 1];")]);
        let around = Loop {
            mode,
            ..example.loops().remove(0)
        };
        let tree = around.around(example.order().children()[0].clone());
        split_at_seams(&example.scop, &tree, &mut Rationale::default()).unwrap()
    }

    #[test]
    fn a_periodic_boundary_gets_a_loop_of_its_own() {
        let tree = split_in_mode(Mode::Vector);
        let leaves = tree.leaves();
        assert_eq!(leaves.len(), 2);
        assert_same_set(&leaves[0].instances, "[N] -> { S[1] : N > 1 }");
        assert_same_set(&leaves[1].instances, "[N] -> { S[i] : 1 < i < N }");
    }

    #[test]
    fn a_sequential_loop_stays_whole() {
        assert_eq!(split_in_mode(Mode::Sequential).leaves().len(), 1);
    }
}
