//! Counting and listing the points of a set.

use itertools::Itertools;
use tilewright_count as count;
use tilewright_isl::{self as isl, Dim, Point, PwAff, Set, Space, UnionMap, UnionSet};

use crate::value::{Fault, Outcome, Value, fixed_parameters};

/// The most points that `scan` lists.
const MOST_POINTS: i64 = 10_000;
/// A set whose loops take no more steps is counted by running them. That is quicker than a formula
/// if it has many floors.
const MOST_STEPS: f64 = 1e7;

/// An integer if each parameter has one value and the count fits in 64 bits. Otherwise a polynomial.
pub fn card(set: &UnionSet) -> Outcome {
    let Ok(sizes) = fixed_parameters(&set.params()?) else {
        return Ok(Value::Polynomial(count::card(set)?));
    };
    let mut parts = Vec::new();
    for part in set.sets()? {
        parts.push(part.at(&sizes)?.without_params()?);
    }
    Ok(match small_count(&parts)? {
        Some(count) => Value::Integer(count).printed_as(format!("{{ {count} }}")),
        None => Value::Polynomial(count::card(&UnionSet::from_sets(&parts)?)?),
    })
}

/// The number of points of sets without parameters, if it fits in 64 bits.
fn small_count(parts: &[Set]) -> Result<Option<i64>, Fault> {
    let mut sum = 0i128;
    for part in parts {
        if !part.is_bounded()? {
            return Err(count::Error::Unbounded.into());
        }
        let count = match part.count_within(MOST_STEPS) {
            Err(isl::Error::Budget | isl::Error::Overflow) => {
                i64::try_from(count::count(part)?.value_at(&[])?.floor()).ok()
            }
            count => Some(count?),
        };
        let Some(count) = count else {
            return Ok(None);
        };
        sum += i128::from(count);
    }
    Ok(i64::try_from(sum).ok())
}

/// `{ x -> the number of images of x }`. Parameters that have one value each are replaced by it.
pub fn card_of_images(map: &UnionMap) -> Outcome {
    let sizes = fixed_parameters(&map.wrap()?.params()?).unwrap_or_default();
    let mut parts = Vec::new();
    for part in map.maps()? {
        parts.push(part.at(&sizes)?);
    }
    let map = UnionMap::from_maps(&parts)?;
    Ok(Value::Polynomial(count::card_of_images(&map)?))
}

/// The set at the one value that each of its parameters has.
pub fn fixed(set: &Set) -> Result<Set, Fault> {
    let set = set.at(&fixed_parameters(set)?)?.without_params()?;
    if !set.is_bounded()? {
        return Err(count::Error::Unbounded.into());
    }
    Ok(set)
}

/// Replacements that give parameters these values.
pub fn constants(sizes: &[(String, i64)]) -> isl::Result<Vec<(String, PwAff)>> {
    let mut constants = Vec::new();
    for (name, value) in sizes {
        constants.push((name.clone(), PwAff::constant(&Space::unit()?, *value)?));
    }
    Ok(constants)
}

/// The points, in lexicographic order within each space.
fn points(set: &UnionSet) -> Result<Vec<Point>, Fault> {
    fixed_parameters(&set.params()?)?;
    let parts: Vec<Set> = set.sets()?.iter().map(fixed).try_collect()?;
    let count = small_count(&parts)?.ok_or(isl::Error::Overflow)?;
    if count > MOST_POINTS {
        let message = format!("there are {count} points, and at most {MOST_POINTS} are listed");
        return Err(Fault::Other(message));
    }
    let mut points = Vec::new();
    for part in parts {
        for coordinates in part.points()? {
            let mut singleton = part.space()?.universe()?;
            for (position, value) in coordinates.into_iter().enumerate() {
                singleton = singleton.fix(Dim::Set, position, value)?;
            }
            points.extend(singleton.sample()?);
        }
    }
    Ok(points)
}

/// Each point of a set as text, such as `S[1, 2]`.
fn tuples(set: &UnionSet) -> Result<Vec<String>, Fault> {
    let without_braces = |point: &Point| point.to_string().trim_matches(['{', '}', ' ']).to_owned();
    Ok(points(set)?.iter().map(without_braces).collect())
}

/// Such as `{ S[1]; S[2] }`.
pub fn listed_tuples(set: &UnionSet) -> Result<String, Fault> {
    Ok(format!("{{ {} }}", tuples(set)?.join("; ")))
}

/// Such as `{ S[1] -> S[2]; S[2] -> S[3] }`.
pub fn listed_pairs(map: &UnionMap) -> Result<String, Fault> {
    let wrapped = tuples(&map.wrap()?)?;
    // A wrapped pair prints as `[S[1] -> S[2]]`.
    let mut pairs = wrapped.iter().map(|pair| &pair[1..pair.len() - 1]);
    Ok(format!("{{ {} }}", pairs.join("; ")))
}
