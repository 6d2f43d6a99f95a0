//! The closure of the dependences, or a transitive superset of it that is quicker to find and simpler.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, Map, UnionMap, fair_share, with_budget, with_share};
use tilewright_model::{Dependence, Error, Result, Scop, StatementId, Tree};

use super::common_space;

/// isl operations for one way to close the dependences: about a second.
const BUDGET: u64 = 3_000_000;

/// How a closure was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Via {
    /// isl's closure of the dependences between instances.
    Instances,
    /// The closure of the distances along the outer loop and one other, for each other loop.
    /// It ignores the loops' bounds. For dependences at constant distances.
    Axes,
    /// The closure of the distances between the cells that the instances write.
    Cells,
}

#[derive(Debug, Clone)]
pub struct Reach {
    /// `{ y -> x }` for all `y -> x` in `R+`, and perhaps more.
    pub relation: UnionMap,
    pub is_exact: bool,
}

impl Via {
    pub fn describe(self) -> &'static str {
        ["over instances", "axis by axis", "over cells"][self as usize]
    }
}

/// The closure by the first of `ways` that applies and stays within its budget.
pub fn reach(scop: &Scop, order: &Tree, dependences: &[Dependence], ways: &[Via]) -> Result<Reach> {
    let mut failure = Error::no_method("no way to close the dependences applies");
    for (position, via) in ways.iter().enumerate() {
        let close = || match via {
            Via::Instances => Ok(Some(united(dependences)?.coalesce()?.closure()?)
                .map(|it| (it.relation, it.is_exact))),
            Via::Axes => {
                along_axes(order, dependences).map(|it| it.map(|relation| (relation, false)))
            }
            Via::Cells => {
                over_cells(scop, order, dependences).map(|it| it.map(|relation| (relation, false)))
            }
        };
        match with_share(fair_share(ways.len() - position), || {
            with_budget(BUDGET, close)
        }) {
            Ok(Some((relation, is_exact))) => return Ok(Reach { relation, is_exact }),
            Ok(None) => {}
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// `R`, as one relation.
pub fn united(dependences: &[Dependence]) -> Result<UnionMap> {
    Ok(UnionMap::from_maps(
        dependences.iter().map(|it| &it.relation),
    )?)
}

/// `{ a -> a + d : d is a distance of `pairs` at some sizes }`, between the same two tuples.
fn translations(pairs: &Map) -> Result<Map> {
    let distances = pairs
        .without_name(Dim::In)?
        .without_name(Dim::Out)?
        .deltas()?
        .without_params()?
        .remove_divs()?
        .coalesce()?;
    let moves = distances.translation()?;
    [Dim::In, Dim::Out]
        .into_iter()
        .try_fold(moves, |moves, side| {
            Ok(pairs
                .name(side)?
                .map_or(Ok(moves.clone()), |name| moves.with_name(side, &name))?)
        })
}

/// `{ y -> x : p(y) -> p(x) in p(R)* for each projection p }`, which is transitive since each term is.
fn along_axes(order: &Tree, dependences: &[Dependence]) -> Result<Option<UnionMap>> {
    let depth = order.depth();
    let mut all = None::<UnionMap>;
    if depth < 2
        || order
            .paths()
            .iter()
            .any(|path| path.loops().count() < depth)
    {
        return Ok(None);
    }
    let mut common = common_space(order)?;
    for map in common.values_mut() {
        *map = map.gist_domain(&map.domain()?)?;
    }
    for axis in 1..depth {
        let project = |map: &Map| {
            let plane = map
                .project_out(Dim::Out, axis + 1, depth - axis)?
                .project_out(Dim::Out, 1, axis - 1)?;
            plane.with_name(Dim::Out, &map.name(Dim::In)?.unwrap_or_default())
        };
        let planes: BTreeMap<StatementId, Map> = common
            .iter()
            .map(|(id, map)| Ok((*id, project(map)?)))
            .collect::<Result<_>>()?;
        let mut moves = Vec::new();
        for it in dependences {
            let pairs = translations(
                &it.relation
                    .apply_domain(&planes[&it.source])?
                    .apply_range(&planes[&it.sink])?,
            )?;
            if !pairs
                .without_name(Dim::In)?
                .without_name(Dim::Out)?
                .deltas()?
                .is_bounded()?
            {
                return Ok(None);
            }
            moves.push(pairs);
        }
        let back = UnionMap::from_maps(planes.values())?.reverse()?;
        let closed = UnionMap::from_maps(&moves)?
            .coalesce()?
            .closure()?
            .relation
            .coalesce()?
            .apply_domain(&back)?
            .apply_range(&back)?;
        all = Some(all.map_or(Ok(closed.clone()), |all| all.intersect(&closed))?);
    }
    Ok(all.map(|all| all.coalesce()).transpose()?)
}

/// With `S` the dependences within a cell, `X` the others, and `C` all pairs of instances whose
/// cells are in the reflexive closure of the distances of `X`, this is `S+ or C.X.S*`.
fn over_cells(scop: &Scop, order: &Tree, dependences: &[Dependence]) -> Result<Option<UnionMap>> {
    let mut cell_of = BTreeMap::new();
    for leaf in order.leaves() {
        let Ok(write) = scop
            .shared_accesses(leaf.statement)
            .filter(|it| it.writes())
            .exactly_one()
        else {
            return Ok(None);
        };
        let cell = write
            .relation
            .intersect_domain(&leaf.instances)?
            .without_name(Dim::Out)?;
        if !write.is_affine() || !leaf.instances.is_subset(&cell.domain()?)? {
            return Ok(None);
        }
        cell_of.insert(leaf.statement, cell);
    }
    let Ok(Ok(1..)) = cell_of
        .values()
        .map(|cell| cell.dim(Dim::Out))
        .all_equal_value()
    else {
        return Ok(None);
    };
    let cell = UnionMap::from_maps(cell_of.values())?;
    let all = united(dependences)?.coalesce()?;
    let same = cell.apply_range(&cell.reverse()?)?;
    let within = all.intersect(&same)?.coalesce()?.closure()?.relation;
    let across = all.subtract(&same)?.coalesce()?;
    let mut between = cell.range()?.identity()?;
    for pairs in across.apply_domain(&cell)?.apply_range(&cell)?.maps()? {
        let closed = translations(&pairs)?.to_union()?.closure()?.relation;
        // Cells that wait for each other would all fall into one tile.
        if !closed.intersect(&between)?.is_empty()? {
            return Ok(None);
        }
        between = between.union(&closed)?.coalesce()?;
    }
    let arriving = cell
        .apply_range(&between)?
        .apply_range(&across.apply_domain(&cell)?.coalesce()?)?
        .coalesce()?;
    Ok(Some(
        within
            .union(&arriving)?
            .union(&arriving.apply_range(&within)?)?
            .coalesce()?,
    ))
}
