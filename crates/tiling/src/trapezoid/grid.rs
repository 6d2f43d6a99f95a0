//! A time loop as a stencil on a grid: where each instance lies, and how far dependences reach.
//!
//! The deepest statement is the *sweep*, and its loops are the *axes* of the grid. Every other
//! statement lies where the element is that it writes or reads. So the ghost copy
//! `a[0][j] = a[n][j]` lies in row 0, and the source `a[n / 2][m / 2] += s[t]` in row `n / 2`.
//!
//! Along an axis, a dependence is *short* if its length has a small bound. The others are *long*,
//! as are those that wrap around a torus.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, Map, PwAff, Set};
use tilewright_model::{Access, ArrayId, Dependence, Leaf, Loop, Result, Scop, StatementId, Tree};

use crate::constraints::Constraints;

/// The longest distance along one axis that is taken for a stencil's.
const LONGEST_SHORT_DISTANCE: i64 = 8;
/// A loop with fewer iterations than this runs over fields or directions, and is no axis.
const SHORTEST_AXIS: i64 = 32;

/// The statement with the most axes, and among those the most accesses.
pub struct Sweep<'a> {
    pub leaf: &'a Leaf,
    /// The positions of the iterators that are axes, outermost first.
    pub iterators: Vec<usize>,
}

pub struct Axis {
    /// `{ instance -> its place along the axis }`.
    pub place: Loop,
    pub short: Constraints,
    pub long: Vec<Dependence>,
}

impl<'a> Sweep<'a> {
    /// `None` if no statement has an axis.
    pub fn of(scop: &Scop, time_loop: &'a Tree) -> Result<Option<Sweep<'a>>> {
        let mut sweeps = Vec::new();
        for leaf in time_loop.leaves() {
            sweeps.push(Sweep {
                leaf,
                iterators: long_iterators(leaf, time_loop)?,
            });
        }
        let weight = |sweep: &Sweep| {
            let accesses = scop.shared_accesses(sweep.leaf.statement);
            (sweep.iterators.len(), accesses.count())
        };
        let heaviest = sweeps.into_iter().rev().max_by_key(weight);
        Ok(heaviest.filter(|sweep| !sweep.iterators.is_empty()))
    }

    /// Whether some statement has fewer axes, as one on a boundary has.
    pub fn has_smaller_statements(&self, time_loop: &Tree) -> Result<bool> {
        for leaf in time_loop.leaves() {
            if long_iterators(leaf, time_loop)?.len() < self.iterators.len() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The axis with this number. `None` if some statement has no place along it.
    pub fn axis(
        &self,
        scop: &Scop,
        number: usize,
        time_loop: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Axis>> {
        let Some(place) = self.places(scop, self.iterators[number], time_loop)? else {
            return Ok(None);
        };
        let mut short = Vec::new();
        let mut long = Vec::new();
        for dependence in &constraints.0 {
            for relation in dependence.relation.pieces()? {
                let is_short = is_short(&place, dependence, &relation)?;
                let piece = Dependence {
                    relation,
                    ..dependence.clone()
                };
                if is_short { &mut short } else { &mut long }.push(piece);
            }
        }
        Ok(Some(Axis {
            place,
            short: Constraints(short),
            long,
        }))
    }

    /// Spreads the sweep's iterator to the arrays that it subscripts, from those to the statements
    /// that touch them, and so on.
    fn places(&self, scop: &Scop, iterator: usize, time_loop: &Tree) -> Result<Option<Loop>> {
        let own_place = PwAff::coordinate(&self.leaf.instances.space()?, iterator)?;
        let mut places = BTreeMap::from([(self.leaf.statement, own_place)]);
        let mut dimensions = BTreeMap::new();
        note_dimensions(
            scop,
            self.leaf.statement,
            &places[&self.leaf.statement],
            &mut dimensions,
        )?;

        let mut waiting = time_loop.statements();
        waiting.retain(|id| *id != self.leaf.statement);
        while !waiting.is_empty() {
            let mut still_waiting = Vec::new();
            for id in &waiting {
                let Some(place) = place_by_arrays(scop, *id, &dimensions)? else {
                    still_waiting.push(*id);
                    continue;
                };
                note_dimensions(scop, *id, &place, &mut dimensions)?;
                places.insert(*id, place);
            }
            if still_waiting.len() == waiting.len() {
                return Ok(None);
            }
            waiting = still_waiting;
        }
        Ok(Some(Loop::sequential(places)))
    }
}

/// The positions of the leaf's iterators, inside the time loop, that may have many iterations.
fn long_iterators(leaf: &Leaf, time_loop: &Tree) -> Result<Vec<usize>> {
    let paths = time_loop.paths();
    let path = paths
        .iter()
        .find(|path| path.leaf.statement == leaf.statement);
    let inner_loops = path.map_or(0, |path| path.loops().count() - 1);
    let rank = leaf.instances.rank()?;
    let mut long = Vec::new();
    for position in rank.saturating_sub(inner_loops)..rank {
        if !has_few_values(&leaf.instances, position)? {
            long.push(position);
        }
    }
    Ok(long)
}

fn has_few_values(instances: &Set, position: usize) -> Result<bool> {
    let ends = instances
        .least(position)?
        .zip(instances.greatest(position)?);
    Ok(ends.is_some_and(|(least, greatest)| greatest - least < SHORTEST_AXIS))
}

/// Adds the dimension of each of the statement's arrays that moves along with its `place`.
fn note_dimensions(
    scop: &Scop,
    statement: StatementId,
    place: &PwAff,
    dimensions: &mut BTreeMap<ArrayId, usize>,
) -> Result<()> {
    for iterator in 0..scop[statement].iterators.len() {
        if !place.involves(Dim::In, iterator, 1)? {
            continue;
        }
        for access in scop.shared_accesses(statement) {
            if let Some(dimension) = dimension_along(access, iterator)? {
                dimensions.entry(access.array).or_insert(dimension);
            }
        }
    }
    Ok(())
}

/// The one dimension whose subscript has the iterator in a formula, and not only in a condition.
fn dimension_along(access: &Access, iterator: usize) -> Result<Option<usize>> {
    let mut moving = Vec::new();
    for (dimension, subscript) in access.subscripts.iter().enumerate() {
        let Some(function) = subscript.affine() else {
            continue;
        };
        for (_, formula) in function.pieces()? {
            if formula.involves(Dim::In, iterator, 1)? {
                moving.push(dimension);
            }
        }
    }
    Ok(moving.into_iter().all_equal_value().ok())
}

/// The statement's first subscript in one of the `dimensions` that has no cases. Writes come first.
fn place_by_arrays(
    scop: &Scop,
    statement: StatementId,
    dimensions: &BTreeMap<ArrayId, usize>,
) -> Result<Option<PwAff>> {
    let accesses = scop.shared_accesses(statement);
    for access in accesses.sorted_by_key(|access| !access.writes()) {
        let dimension = dimensions.get(&access.array);
        let subscript = dimension.and_then(|dimension| access.subscripts[*dimension].affine());
        let Some(subscript) = subscript else {
            continue;
        };
        let subscript = subscript.gist(&scop[statement].domain)?.coalesce()?;
        if let [(_, formula)] = &subscript.pieces()?[..] {
            return Ok(Some(formula.clone()));
        }
        // C's `n / 2` has a case for negative sizes.
        if !subscript.involves(Dim::In, 0, scop[statement].iterators.len())? {
            return Ok(Some(subscript));
        }
    }
    Ok(None)
}

/// Whether the distances of `relation`, a part of the dependence, are bounded and small.
fn is_short(place: &Loop, dependence: &Dependence, relation: &Map) -> Result<bool> {
    let from_places = relation.apply_domain(&place.of(dependence.source).to_map()?)?;
    let distances = from_places
        .apply_range(&place.of(dependence.sink).to_map()?)?
        .deltas()?;
    let ends = distances.least(0)?.zip(distances.greatest(0)?);
    Ok(ends.is_some_and(|(least, greatest)| greatest.max(-least) <= LONGEST_SHORT_DISTANCE))
}
