//! A user's tiles that come in a few kinds, such as the two rows of a honeycomb.
//!
//! A hexagonal tiling is `{ S[t, i] -> [T, p, S] }` with the *phase* `p` in `0..=1`. Tiles of one
//! phase are independent. Within a phase, `T` and `S` are each one floor. isl does not see that, and
//! writes them in dozens of cases, on which each later step would take minutes. So the map is split
//! by its phases, and a single formula is sought for each coordinate in each.

use std::ops::RangeInclusive;

use itertools::Itertools;
use tilewright_isl::plain::side_by_side;
use tilewright_isl::{Dim, Map, PwAff};
use tilewright_model::Result;

/// A coordinate of the ids with no more values than this, at any size, counts phases.
const MOST_PHASES: i64 = 4;

/// The values of a coordinate of the ids, if it counts phases. In a program without sizes, none does.
pub fn phases(tile_of: &Map, position: usize) -> Result<Option<RangeInclusive<i64>>> {
    if tile_of.domain()?.drop_unused_params()?.dim(Dim::Param)? == 0 {
        return Ok(None);
    }
    let ids = tile_of.range()?;
    Ok(match ids.least(position)?.zip(ids.greatest(position)?) {
        Some((least, greatest)) if greatest - least < MOST_PHASES => Some(least..=greatest),
        _ => None,
    })
}

/// The coordinates of the ids, with one case for each phase if that is possible.
pub fn functions(tile_of: &Map) -> Result<Vec<PwAff>> {
    let mut all: Vec<PwAff> = Vec::new();
    for part in split(tile_of)? {
        let Some(of_phase) = single_formulas(&part)? else {
            return Ok(tile_of.functions()?);
        };
        if all.is_empty() {
            all = of_phase;
            continue;
        }
        for (function, more) in all.iter_mut().zip(&of_phase) {
            *function = side_by_side(function, more)?;
        }
    }
    Ok(all)
}

/// The map for each value of the first coordinate that has several phases, or else all of it.
fn split(tile_of: &Map) -> Result<Vec<Map>> {
    let ids = tile_of.space()?.range()?.universe()?;
    for position in 0..ids.rank()? {
        if let Some(values) = phases(tile_of, position)?
            && values.start() < values.end()
        {
            let part = |value| tile_of.intersect_range(&ids.fix(Dim::Set, position, value)?);
            return Ok(values.map(part).try_collect()?);
        }
    }
    Ok(vec![tile_of.clone()])
}

/// One formula for each coordinate, on the instances of one phase.
fn single_formulas(tile_of: &Map) -> Result<Option<Vec<PwAff>>> {
    let mut formulas: Vec<PwAff> = Vec::new();
    while formulas.len() < tile_of.dim(Dim::Out)? {
        let Some(formula) = next_formula(tile_of, &formulas)? else {
            return Ok(None);
        };
        formulas.push(formula);
    }
    // Written through the formulas, the phase is one convex set.
    let all = tile_of.space()?.domain()?.universe()?;
    let phase = Map::from_functions(&all, &formulas)?
        .intersect(tile_of)?
        .domain()?;
    let restricted = formulas
        .iter()
        .map(|formula| formula.intersect_domain(&phase));
    Ok(Some(restricted.try_collect()?))
}

/// Each upper bound on the next coordinate, in the instance and the `earlier` coordinates, is a
/// floor. In a tiling, one of them usually is the coordinate itself.
fn next_formula(tile_of: &Map, earlier: &[PwAff]) -> Result<Option<PwAff>> {
    let later = tile_of.dim(Dim::Out)? - earlier.len() - 1;
    let up_to_here = tile_of.project_out(Dim::Out, earlier.len() + 1, later)?;
    let points = up_to_here.remove_divs()?.wrap()?.flatten()?;
    let last = points.rank()? - 1;
    let rows = points.identity()?;
    let values = rows.project_out(Dim::Out, 0, last)?;
    let bounds = values.apply_domain(&rows.project_out(Dim::Out, last, 1)?)?;
    let Ok(greatest) = bounds.lexmax().and_then(|greatest| greatest.functions()) else {
        return Ok(None);
    };
    let all = tile_of.space()?.domain()?.universe()?;
    let known = all
        .identity()?
        .flat_range_product(&Map::from_functions(&all, earlier)?)?;
    for (_, bound) in greatest[0].pieces()? {
        let formula = bound.after(&known.without_name(Dim::Out)?)?;
        let with_it = Map::from_functions(&all, earlier.iter().chain([&formula]))?;
        if up_to_here.is_subset(&with_it)? {
            return Ok(Some(formula));
        }
    }
    Ok(None)
}
