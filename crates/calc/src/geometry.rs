//! The shape of a set: its vertices and its width.

use tilewright_isl::{self as isl, Dim, Linear, Map, Set, Space, UnionSet, iscc};

use crate::points::fixed;
use crate::value::{Fault, Outcome, Value};

fn only_space(set: &UnionSet) -> Result<Set, Fault> {
    match &set.sets()?[..] {
        [only] => Ok(only.clone()),
        _ => Err(Fault::Other(
            "this needs a set with points in exactly one space".to_owned(),
        )),
    }
}

/// The rational vertices of a convex set, each with the parameter values at which it is one.
pub fn vertices(set: &UnionSet) -> Outcome {
    let set = only_space(set)?.coalesce()?;
    let convex = set.remove_divs()?;
    if convex.piece_count() != Ok(1) || !convex.is_subset(&set)? {
        let message = "this needs a convex set without strides, which `poly` gives";
        return Err(Fault::Other(message.to_owned()));
    }
    let vertices = iscc::vertices(&convex)?;
    let texts = vertices.iter().map(|point| Value::Text(point.to_string()));
    Ok(Value::List(texts.collect()))
}

/// The least `max c.x - min c.x` of the set's points `x`, over integer vectors `c` other than 0.
///
/// The best `c` for a few differences of points is tried on all of them. If one is longer in that
/// direction, it joins the few.
pub fn lattice_width(set: &UnionSet) -> Outcome {
    let set = fixed(&only_space(set)?)?.flatten()?.without_name()?;
    let differences = set.to(&set)?.deltas()?;
    let mut candidates = widths_and_directions(set.rank()?)?;
    loop {
        let Some(width) = candidates.least(0)? else {
            return Ok(Value::Integer(0));
        };
        let best = some_point(&candidates.fix(Dim::Set, 0, width)?)?;
        let length = linear(best[1..].to_vec()).to_function(&differences.space()?)?;
        let lengths = Map::from_functions(&differences, [&length])?;
        let longest = lengths.range()?.lexmax()?;
        if some_point(&longest)?[0] <= width {
            return Ok(Value::Integer(width));
        }
        let difference = some_point(&lengths.intersect_range(&longest)?.domain()?)?;
        for sign in [1, -1] {
            let mut coefficients = vec![1];
            coefficients.extend(difference.iter().map(|entry| sign * entry));
            let spare = linear(coefficients).to_function(&candidates.space()?)?;
            candidates = candidates.intersect(&spare.non_negative_set()?)?;
        }
    }
}

/// `{ [width, c] : width >= 0 and c != 0 }`.
fn widths_and_directions(rank: usize) -> isl::Result<Set> {
    let directions = Space::anonymous(rank)?.universe()?;
    let mut origin = directions.clone();
    for position in 0..rank {
        origin = origin.fix(Dim::Set, position, 0)?;
    }
    let widths: Set = "{ [width] : width >= 0 }".parse()?;
    widths.flat_product(&directions.subtract(&origin)?)
}

fn linear(coefficients: Vec<i64>) -> Linear {
    Linear {
        coefficients,
        parameters: Vec::new(),
        constant: 0,
    }
}

fn some_point(set: &Set) -> Result<Vec<i64>, Fault> {
    match set.sample()? {
        Some(point) => Ok(point.coordinates()?),
        None => Err(Fault::Other("this has no points".to_owned())),
    }
}
