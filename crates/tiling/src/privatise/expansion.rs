//! Which loops become new dimensions of a web's array.
//!
//! A loop qualifies if no value crosses it and its iterations reuse the same elements. To keep the
//! memory in proportion, the chosen loops must also sweep one of the user's arrays together. So in
//! `for t { for i { s = A[i]; B[i] = s } }` the scalar becomes `s[i]`, and never `s[t][i]`.

use std::cmp::Reverse;

use itertools::Itertools;
use tilewright_isl::{Dim, PwAff};
use tilewright_model::{Access, ArrayId, Dataflow, Result, Scop, StatementId, Subscript, Tree};

/// A new subscript: the sum of the iterators at these depths, each times its factor.
pub type Sum = Vec<(usize, i64)>;

/// The leading subscripts that `array` gets in `web`. Of more than `most`, the last are taken.
pub fn subscripts_to_add(
    scop: &Scop,
    array: ArrayId,
    web: &[StatementId],
    dataflow: &Dataflow,
    most: usize,
) -> Result<Vec<Sum>> {
    let reusing = reusing_loops(scop, array, web, dataflow)?;
    let mut choices = Vec::new();
    for id in linked_by_scalars(scop, array, web) {
        for access in &scop[id].accesses {
            if access.array != array {
                choices.push((swept_by(access, &reusing)?, access));
            }
        }
    }
    let best = choices
        .into_iter()
        .min_by_key(|(loops, access)| (Reverse(loops.len()), !access.writes(), loops.clone()));
    let Some((mut loops, access)) = best else {
        return Ok(Vec::new());
    };
    if loops.len() <= most
        && let Some(sums) = as_triangle(access, &loops)?
    {
        return Ok(sums);
    }
    let kept = loops.split_off(loops.len().saturating_sub(most));
    Ok(kept.into_iter().map(|depth| vec![(depth, 1)]).collect())
}

/// The access's own subscripts, if each adds or subtracts one more of `loops`. So a scalar beside
/// `W[i][i + span]` becomes `s[i][i + span]`, and the two can share tiles of cells.
fn as_triangle(access: &Access, loops: &[usize]) -> Result<Option<Vec<Sum>>> {
    if access.subscripts.len() != loops.len() {
        return Ok(None);
    }
    let mut sums = Vec::new();
    for (position, subscript) in access.subscripts.iter().enumerate() {
        let Some(linear) = subscript.affine().map(PwAff::linear).transpose()?.flatten() else {
            return Ok(None);
        };
        let mut sum: Sum = linear.coefficients.into_iter().enumerate().collect();
        sum.retain(|(_, factor)| *factor != 0);
        let is_known = |(depth, factor): &(usize, i64)| {
            loops[..=position].contains(depth) && factor.abs() == 1
        };
        if !sum.iter().all(is_known) || sum.iter().all(|(depth, _)| *depth != loops[position]) {
            return Ok(None);
        }
        sums.push(sum);
    }
    Ok(Some(sums))
}

/// The depths of the loops around the whole web that no value crosses, and that occur in no
/// subscript of the array.
fn reusing_loops(
    scop: &Scop,
    array: ArrayId,
    web: &[StatementId],
    dataflow: &Dataflow,
) -> Result<Vec<usize>> {
    let mut flows = Vec::new();
    for flow in dataflow
        .flows
        .iter()
        .filter(|flow| web.contains(&flow.sink))
    {
        flows.push(flow.instances()?);
    }
    let subscripts: Vec<_> = web
        .iter()
        .flat_map(|id| &scop[*id].accesses)
        .filter(|access| access.array == array)
        .flat_map(|access| &access.subscripts)
        .filter_map(Subscript::affine)
        .collect();
    let mut reusing = Vec::new();
    let mut tree = &scop.order.only(web)?;
    let mut depth = 0;
    while let Tree::Loop(_, body) = tree {
        for flow in &flows {
            if !flow.is_subset(&flow.equate(Dim::In, depth, Dim::Out, depth)?)? {
                return Ok(reusing);
            }
        }
        let mut is_in_subscript = false;
        for subscript in &subscripts {
            is_in_subscript |= subscript.involves(Dim::In, depth, 1)?;
        }
        if !is_in_subscript {
            reusing.push(depth);
        }
        tree = body;
        depth += 1;
    }
    Ok(reusing)
}

/// The `loops` along which the access keeps reaching new elements. Along `t`, `A[t]` does so,
/// and `A[t % 2]` does not. They come in the order of the subscripts, so that the new array lies in
/// memory as the user's does.
fn swept_by(access: &Access, loops: &[usize]) -> Result<Vec<usize>> {
    let iterators = access.relation.dim(Dim::In)?;
    let mut swept = Vec::new();
    for subscript in access.subscripts.iter().filter_map(Subscript::affine) {
        if subscript.linear()?.is_none() {
            continue;
        }
        for &depth in loops {
            if depth < iterators && subscript.involves(Dim::In, depth, 1)? {
                swept.push(depth);
            }
        }
    }
    Ok(swept.into_iter().unique().collect())
}

/// The web, and the statements of its outermost loop that share other written scalars with it,
/// directly or through each other. A web that touches only scalars finds its arrays in those.
fn linked_by_scalars(scop: &Scop, array: ArrayId, web: &[StatementId]) -> Vec<StatementId> {
    let nest = outermost_loop(&scop.order, web[0])
        .map(Tree::statements)
        .unwrap_or_default();
    let mut linked = web.to_vec();
    let mut waiting = web.to_vec();
    while let Some(id) = waiting.pop() {
        for access in &scop[id].accesses {
            let scalar = access.array;
            if scalar == array || scop[scalar].rank() > 0 || !scop.is_written(scalar) {
                continue;
            }
            for (user, _) in scop.accesses_to(scalar) {
                if nest.contains(&user) && !linked.contains(&user) {
                    linked.push(user);
                    waiting.push(user);
                }
            }
        }
    }
    linked
}

fn outermost_loop(tree: &Tree, statement: StatementId) -> Option<&Tree> {
    if let Tree::Loop(..) = tree {
        return tree.statements().contains(&statement).then_some(tree);
    }
    tree.children()
        .iter()
        .find_map(|child| outermost_loop(child, statement))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::Example;

    #[test]
    fn a_time_loop_is_no_dimension() -> Result<()> {
        let statements = [
            ("S[t, i] : 0 <= t < N and 0 <= i < N", "s = A[i];"),
            ("T[t, i] : 0 <= t < N and 0 <= i < N", "B[i] = s;"),
        ];
        let example = Example::ordered("S[t, i] -> [t, i, 0]; T[t, i] -> [t, i, 1]", &statements);
        let scop = &example.scop;
        let scalar = scop.array_named("s").unwrap();
        let web = scop.order.statements();
        assert_eq!(
            subscripts_to_add(scop, scalar, &web, &Dataflow::of(scop, scalar)?, 2)?,
            [[(1, 1)]]
        );
        Ok(())
    }
}
