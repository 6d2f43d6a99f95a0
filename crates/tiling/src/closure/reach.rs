//! The closure of the dependences, or a transitive superset of it that is simpler and quicker to
//! find.
//!
//! If `R` is `{ S[i] -> S[i + 2] }`, then `R+` is `{ S[i] -> S[i + 2k] : k > 0 }`. In general the
//! closure is not an affine relation, and isl may take minutes to approximate it. A superset serves
//! as well for correcting tiles, as long as it is transitive: it only moves more instances.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::closures::tightest;
use tilewright_isl::{Dim, Map, Set, UnionMap, fair_share, with_budget, with_share};
use tilewright_model::{Dependence, Error, Result, Scop, StatementId, Tree};

use super::shapes::common_space;

/// isl operations for one way to close the dependences: about a second.
const CLOSURE_OPERATIONS: u64 = 3_000_000;

/// How a closure was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Via {
    /// The tightest closure of the dependences between instances that one of several methods finds.
    Instances,
    /// The closure of the distances along the outer loop and one other, for each other loop. It
    /// ignores the loops' bounds, and suits dependences at constant distances.
    Axes,
    /// The closure of the distances between the cells that the instances write.
    Cells,
}

#[derive(Debug, Clone)]
pub struct Reach {
    /// `{ y -> x }` for all `y -> x` in `R+`, and perhaps more.
    pub relation: UnionMap,
    pub is_exact: bool,
    /// How it was found, in words.
    pub method: String,
}

impl Reach {
    fn superset(relation: UnionMap, method: &str) -> Reach {
        Reach {
            relation,
            is_exact: false,
            method: method.to_owned(),
        }
    }
}

/// The closure by the first of `ways` that applies and stays within its budget.
pub fn reach(scop: &Scop, order: &Tree, dependences: &[Dependence], ways: &[Via]) -> Result<Reach> {
    let mut failure = Error::no_method("no way to close the dependences applies");
    for (position, via) in ways.iter().enumerate() {
        let close = || match via {
            Via::Instances => over_instances(dependences).map(Some),
            Via::Axes => along_axes(order, dependences),
            Via::Cells => over_cells(scop, order, dependences),
        };
        let share = fair_share(ways.len() - position);
        match with_share(share, || with_budget(CLOSURE_OPERATIONS, close)) {
            Ok(Some(closure)) => return Ok(closure),
            Ok(None) => {}
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// `R`, as one relation.
pub fn united<'a>(dependences: impl IntoIterator<Item = &'a Dependence>) -> Result<UnionMap> {
    let relations = dependences
        .into_iter()
        .map(|dependence| &dependence.relation);
    Ok(UnionMap::from_maps(relations)?)
}

fn over_instances(dependences: &[Dependence]) -> Result<Reach> {
    let best = tightest(&united(dependences)?.coalesce()?)?;
    Ok(Reach {
        method: format!("over instances, by {}", best.method()),
        relation: best.closure.relation,
        is_exact: best.closure.is_exact,
    })
}

/// `{ b - a : a -> b in pairs }`, whatever the two tuples are called.
fn distances(pairs: &Map) -> Result<Set> {
    Ok(pairs
        .without_name(Dim::In)?
        .without_name(Dim::Out)?
        .deltas()?)
}

/// `{ a -> a + d : d is a distance of pairs at some sizes }`, between the same two tuples.
fn translations(pairs: &Map) -> Result<Map> {
    let distances = distances(pairs)?
        .without_params()?
        .remove_divs()?
        .coalesce()?;
    let mut moves = distances.translation()?;
    for side in [Dim::In, Dim::Out] {
        if let Some(name) = pairs.name(side)? {
            moves = moves.with_name(side, &name)?;
        }
    }
    Ok(moves)
}

/// `{ y -> x : p(y) -> p(x) in p(R)+ for each p }`, where each `p` projects onto the outer loop and
/// one other. That is transitive since each term is. `None` unless all statements are equally deep
/// and all distances are bounded.
fn along_axes(order: &Tree, dependences: &[Dependence]) -> Result<Option<Reach>> {
    let depth = order.depth();
    if depth < 2
        || order
            .paths()
            .iter()
            .any(|path| path.loops().count() < depth)
    {
        return Ok(None);
    }
    let mut embeddings = common_space(order)?;
    for embedding in embeddings.values_mut() {
        *embedding = embedding.gist_domain(&embedding.domain()?)?;
    }
    let mut intersection: Option<UnionMap> = None;
    for axis in 1..depth {
        let mut projections = BTreeMap::new();
        for (id, embedding) in &embeddings {
            let projection = embedding
                .project_out(Dim::Out, axis + 1, depth - axis)?
                .project_out(Dim::Out, 1, axis - 1)?
                .with_name(Dim::Out, &embedding.name(Dim::In)?.unwrap_or_default())?;
            projections.insert(*id, projection);
        }
        let Some(closed) = close_projected(&projections, dependences)? else {
            return Ok(None);
        };
        intersection = Some(match intersection {
            Some(so_far) => so_far.intersect(&closed)?,
            None => closed,
        });
    }
    let Some(intersection) = intersection else {
        return Ok(None);
    };
    Ok(Some(Reach::superset(
        intersection.coalesce()?,
        "axis by axis",
    )))
}

/// `{ y -> x : p(y) -> p(x) in p(R)+ }` for one projection `p`, if its distances are bounded.
fn close_projected(
    projections: &BTreeMap<StatementId, Map>,
    dependences: &[Dependence],
) -> Result<Option<UnionMap>> {
    let mut moves = Vec::new();
    for dependence in dependences {
        let projected = dependence
            .relation
            .apply_domain(&projections[&dependence.source])?
            .apply_range(&projections[&dependence.sink])?;
        let anywhere = translations(&projected)?;
        if !distances(&anywhere)?.is_bounded()? {
            return Ok(None);
        }
        moves.push(anywhere);
    }
    let instances_at = UnionMap::from_maps(projections.values())?.reverse()?;
    let closure = UnionMap::from_maps(&moves)?.coalesce()?.closure()?;
    let closed = closure.relation.coalesce()?;
    Ok(Some(
        closed
            .apply_domain(&instances_at)?
            .apply_range(&instances_at)?,
    ))
}

/// With `S` the dependences within a cell, `X` the others, and `C` all pairs of instances whose
/// cells are in the reflexive closure of the distances of `X`, this is `S+ or C.X.S*`.
fn over_cells(scop: &Scop, order: &Tree, dependences: &[Dependence]) -> Result<Option<Reach>> {
    let Some(cell_of) = written_cells(scop, order)? else {
        return Ok(None);
    };
    let all = united(dependences)?.coalesce()?;
    let same_cell = cell_of.apply_range(&cell_of.reverse()?)?;
    let within = all.intersect(&same_cell)?.coalesce()?.closure()?.relation;
    let across = all.subtract(&same_cell)?.coalesce()?;
    let mut between_cells = cell_of.range()?.identity()?;
    for pairs in across
        .apply_domain(&cell_of)?
        .apply_range(&cell_of)?
        .maps()?
    {
        let closed = translations(&pairs)?.to_union()?.closure()?.relation;
        // Cells that wait for each other would all fall into one tile.
        if !closed.intersect(&between_cells)?.is_empty()? {
            return Ok(None);
        }
        between_cells = between_cells.union(&closed)?.coalesce()?;
    }
    let arriving = cell_of
        .apply_range(&between_cells)?
        .apply_range(&across.apply_domain(&cell_of)?.coalesce()?)?
        .coalesce()?;
    let closed = within
        .union(&arriving)?
        .union(&arriving.apply_range(&within)?)?;
    Ok(Some(Reach::superset(closed.coalesce()?, "over cells")))
}

/// `{ instance -> the subscripts that it writes }`. `None` unless every instance writes exactly one
/// known element, and all those elements have the same number of subscripts, which is not 0.
fn written_cells(scop: &Scop, order: &Tree) -> Result<Option<UnionMap>> {
    let mut cell_of = BTreeMap::new();
    let mut ranks = Vec::new();
    for leaf in order.leaves() {
        let writes = scop
            .shared_accesses(leaf.statement)
            .filter(|access| access.writes());
        let Ok(write) = writes.exactly_one() else {
            return Ok(None);
        };
        let cell = write
            .relation
            .intersect_domain(&leaf.instances)?
            .without_name(Dim::Out)?;
        if !write.is_affine() || !leaf.instances.is_subset(&cell.domain()?)? {
            return Ok(None);
        }
        ranks.push(cell.dim(Dim::Out)?);
        cell_of.insert(leaf.statement, cell);
    }
    let Ok(1..) = ranks.into_iter().all_equal_value() else {
        return Ok(None);
    };
    Ok(Some(UnionMap::from_maps(cell_of.values())?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example, LINE, assert_same_map};

    fn closure_of(example: &Example, via: Via) -> Result<Reach> {
        reach(
            &example.scop,
            example.order(),
            &example.constraints().0,
            &[via],
        )
    }

    #[test]
    fn the_closure_of_a_step_is_all_its_multiples() -> Result<()> {
        let example = Example::new(&[(LINE, "A[i + 1] = A[i - 1];")]);
        let closure = closure_of(&example, Via::Instances)?;
        assert!(closure.is_exact);
        let expected = "[N] -> { S[i] -> S[j] : 1 <= i < j < N and (j - i) mod 2 = 0 }";
        assert_same_map(&closure.relation.maps()?[0], expected);
        Ok(())
    }

    #[test]
    fn the_quicker_ways_give_supersets() -> Result<()> {
        let example = examples::recurrence();
        let exact = closure_of(&example, Via::Instances)?.relation;
        for via in [Via::Axes, Via::Cells] {
            assert!(
                exact.is_subset(&closure_of(&example, via)?.relation)?,
                "{via:?}"
            );
        }
        Ok(())
    }

    #[test]
    fn unbounded_distances_have_no_closure_along_axes() {
        let example = Example::new(&[(examples::SQUARE, "A[i][j] = A[i - 1][N - j];")]);
        assert!(matches!(
            closure_of(&example, Via::Axes),
            Err(Error::GaveUp(_))
        ));
    }
}
