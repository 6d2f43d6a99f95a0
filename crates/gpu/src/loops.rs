//! Small questions about loops, which several passes ask.

use tilewright_isl::{Map, PwAff};
use tilewright_model::{Leaf, Loop, Result, Scop, Tree};
use tilewright_tiling::Constraints;

/// The parameter that names the iteration of the loop at this depth of the tree.
pub fn iteration_name(depth: usize) -> String {
    format!("c{depth}")
}

/// `{ x in leaf : loops[k](x) = the parameter of depth first + k }`.
pub fn in_iteration(leaf: &Leaf, loops: &[Loop], first: usize) -> Result<Leaf> {
    let space = leaf.instances.space()?;
    let mut instances = leaf.instances.clone();
    for (depth, around) in (first..).zip(loops) {
        let parameter = PwAff::parameter(&space, &iteration_name(depth))?;
        instances = instances.intersect(&around.of(leaf.statement).eq_set(&parameter)?)?;
    }
    Ok(Leaf {
        statement: leaf.statement,
        instances,
    })
}

/// The loops `outer` and then `around`.
pub fn inside(outer: &[Loop], around: &Loop) -> Vec<Loop> {
    [outer, std::slice::from_ref(around)].concat()
}

/// The loops around all of the tree.
pub fn common_loops(mut tree: &Tree) -> Vec<Loop> {
    let mut loops = Vec::new();
    while let Tree::Loop(around, body) = tree {
        loops.push(around.clone());
        tree = body;
    }
    loops
}

/// Whether the loop carries no dependence at all, not even that of a reduction.
pub fn is_independent(scop: &Scop, around: &Loop, constraints: &Constraints) -> Result<bool> {
    let reduced = constraints.independent(scop, around)?;
    Ok(reduced.is_some_and(|scalars| scalars.is_empty()))
}

/// Whether the `known` loops fix the iteration of `around`, as `t + i` and `t` together fix `i`:
/// whether `{ known(x) -> around(x) : x in body }` is a function.
pub fn determines(known: &[Loop], around: &Loop, body: &Tree) -> Result<bool> {
    let mut graphs: Vec<Map> = Vec::new();
    for leaf in body.leaves() {
        let instances_at = leaf.iterations(known)?.reverse()?;
        let graph = instances_at.apply_range(&leaf.iterations([around])?)?;
        // One statement often settles the matter, and is quicker to test than all together.
        if !graph.is_single_valued()? {
            return Ok(false);
        }
        graphs.push(graph);
    }
    let Some(mut united) = graphs.pop() else {
        return Ok(true);
    };
    for graph in &graphs {
        united = united.union(graph)?;
    }
    Ok(united.is_single_valued()?)
}

/// The tree without the loops that make a single iteration in each iteration of `known`.
pub fn prune(known: &[Loop], tree: &Tree) -> Result<Tree> {
    match tree {
        Tree::Loop(around, body) if determines(known, around, body)? => prune(known, body),
        Tree::Loop(around, body) => Ok(around.clone().around(prune(&inside(known, around), body)?)),
        Tree::Sequence(children) => {
            let mut pruned = Vec::new();
            for child in children {
                pruned.push(prune(known, child)?);
            }
            Ok(Tree::sequence(pruned))
        }
        Tree::Leaf(_) | Tree::Mark(..) => Ok(tree.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{Example, SQUARE, assert_same_set};

    #[test]
    fn a_loop_on_the_host_is_pruned_and_becomes_a_parameter() -> Result<()> {
        let example = Example::new(&[(SQUARE, "A[i][j] = B[i][j];")]);
        let order = &example.scop.order;
        let host = &common_loops(order)[..1];
        assert_eq!(prune(host, order)?.depth(), 1);
        assert_same_set(
            &in_iteration(order.leaves()[0], host, 0)?.instances,
            "[N, c0] -> { S[c0, j] : 1 <= c0 < N and 1 <= j < N }",
        );
        Ok(())
    }
}
