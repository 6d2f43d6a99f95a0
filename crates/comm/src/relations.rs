//! Small operations on sets and maps, and the parameters that stand for an iteration or a rank.

use std::collections::BTreeMap;

use tilewright_isl::{Dim, Map, PwAff, Set, Space};
use tilewright_model::Result;
use tilewright_partition::Grid;

/// The parameter for the iteration of the loop at this depth around a phase.
pub fn iteration_parameter(depth: usize) -> String {
    format!("tw_iteration{depth}")
}

pub fn iteration_parameters(count: usize) -> Vec<String> {
    (0..count).map(iteration_parameter).collect()
}

/// The parameters `r0`, `r1`, .. for a rank's coordinates.
pub fn rank_parameters(count: usize) -> Vec<String> {
    (0..count).map(|axis| format!("r{axis}")).collect()
}

/// The values of `r0`, `r1`, .. that are a rank of the grid.
pub fn all_ranks(grid: &Grid, ranks: usize) -> Result<Set> {
    let coordinates = grid.numbers(ranks)?.domain()?;
    let names = rank_parameters(grid.axes);
    Ok(coordinates.bind_leading(&names)?.params()?)
}

/// `{ [rank] -> [its first `count` coordinates] }`. An axis that the grid lacks is 0.
pub fn rank_coordinates(grid: &Grid, ranks: usize, count: usize) -> Result<Map> {
    let on_grid = grid.numbers(ranks)?.reverse()?;
    let zero = PwAff::constant(&Space::anonymous(1)?, 0)?;
    let zeros = vec![zero; count.saturating_sub(grid.axes)];
    let padding = Map::from_functions(&on_grid.domain()?, &zeros)?;
    Ok(on_grid.flat_range_product(&padding)?)
}

/// The same set, without floors in the pieces that do not need them.
pub fn simplified(set: &Set) -> Result<Set> {
    let mut all = set.space()?.empty()?;
    for piece in set.detect_equalities()?.pieces()? {
        let plain = piece.remove_divs()?;
        let is_same = plain.is_subset(&piece)?;
        all = all.union(if is_same { &plain } else { &piece })?;
    }
    Ok(all.coalesce()?)
}

/// Whether `by(x) = by(y)` implies `function(x) = function(y)`.
pub fn is_determined(function: &Map, by: &Map) -> Result<bool> {
    Ok(by.reverse()?.apply_range(function)?.is_single_valued()?)
}

/// The map to one coordinate of its range.
pub fn coordinate(map: &Map, position: usize) -> Result<Map> {
    let rest = map.dim(Dim::Out)? - position - 1;
    Ok(map
        .project_out(Dim::Out, position + 1, rest)?
        .project_out(Dim::Out, 0, position)?
        .without_name(Dim::Out)?)
}

/// `{ [a(v), b(v), ..] }` for maps `a`, `b`, .. from the same values.
pub fn tuples(parts: &[&Map]) -> Result<Set> {
    tuples_of(&parts[0].domain()?, parts)
}

/// `{ [a(v), b(v), ..] : v in values }`.
pub fn tuples_of(values: &Set, parts: &[&Map]) -> Result<Set> {
    let mut joined = values.to_nothing()?;
    for part in parts {
        joined = joined.flat_range_product(part)?;
    }
    Ok(joined.range()?.without_name()?)
}

/// The maps from tuples like the set's to their consecutive parts of these lengths, and to the
/// rest.
///
/// They hold for all tuples, and not just the set's: a product of `k` maps that each had the set's
/// `p` pieces would have `p^k`.
pub fn split<const N: usize>(set: &Set, lengths: [usize; N]) -> Result<([Map; N], Map)> {
    let all = set.space()?.universe()?;
    let mut rest = all.identity()?.without_name(Dim::Out)?;
    let mut parts = Vec::new();
    for length in lengths {
        parts.push(rest.project_out(Dim::Out, length, rest.dim(Dim::Out)? - length)?);
        rest = rest.project_out(Dim::Out, 0, length)?;
    }
    let parts = std::array::from_fn(|position| parts[position].clone());
    Ok((parts, rest))
}

/// Adds `more` to the set under a key, and returns that set.
pub fn unite_at<K: Ord>(sets: &mut BTreeMap<K, Set>, key: K, more: Set) -> Result<&mut Set> {
    let united = match sets.remove(&key) {
        Some(known) => known.union(&more)?,
        None => more,
    };
    Ok(sets.entry(key).or_insert(united))
}
