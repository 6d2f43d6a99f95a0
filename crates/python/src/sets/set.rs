//! The operations on sets. Python's `Set` is isl's union set, and may span several spaces.

use tilewright_isl::{self as isl, Dim, Polynomial, PwAff, Set, UnionMap, UnionSet};

use super::crossing::misplaced_condition;
use crate::failure::{Failure, Result};

/// The most points that are listed.
const MOST_POINTS: f64 = 1e7;

operations! {
    /// The set in isl's own spelling.
    fn set_read(set: UnionSet) -> UnionSet { set }
    /// The tuples of either.
    fn set_union(one: UnionSet, other: UnionSet) -> UnionSet { one.union(&other)? }
    /// The tuples of both. A condition on the sizes restricts the other operand.
    fn set_intersect(one: UnionSet, other: UnionSet) -> UnionSet {
        match (as_condition(&one)?, as_condition(&other)?) {
            (None, Some(condition)) => one.intersect_params(&condition)?,
            (Some(condition), None) => other.intersect_params(&condition)?,
            _ => one.intersect(&other)?,
        }
    }
    /// The tuples of `one` alone.
    fn set_subtract(one: UnionSet, other: UnionSet) -> UnionSet {
        match (as_condition(&one)?, as_condition(&other)?) {
            (None, Some(condition)) => one.intersect_params(&condition.complement()?)?,
            _ => one.subtract(&other)?,
        }
    }
    /// `{ a -> b : a in domain and b in range }`.
    fn set_to(domain: UnionSet, range: UnionSet) -> UnionMap {
        if as_condition(&domain)?.is_some() || as_condition(&range)?.is_some() {
            return Err(misplaced_condition());
        }
        domain.to(&range)?
    }
    /// `{ b : a in set and a -> b in map }`.
    fn set_apply(set: UnionSet, map: UnionMap) -> UnionSet { set.apply(&map)? }
    /// `{ a -> a : a in set }`.
    fn set_identity(set: UnionSet) -> UnionMap { set.identity()? }
    /// `{ a -> b : [a -> b] in set }`.
    fn set_unwrap(set: UnionSet) -> UnionMap { set.unwrap()? }
    /// The sizes at which the set is not empty.
    fn set_params(set: UnionSet) -> UnionSet { set.params()?.to_union()? }
    /// A simpler set that agrees with this one inside `context`.
    fn set_gist(set: UnionSet, context: UnionSet) -> UnionSet {
        match as_condition(&context)? {
            Some(condition) => in_each_space(&set, |part| part.gist_params(&condition))?,
            None => set.gist(&context)?,
        }
    }
    /// The same set in fewer pieces.
    fn set_coalesce(set: UnionSet) -> UnionSet { in_each_space(&set, Set::coalesce)? }
    /// The first tuple of each space.
    fn set_lexmin(set: UnionSet) -> UnionSet { in_each_space(&set, Set::lexmin)? }
    /// The last tuple of each space.
    fn set_lexmax(set: UnionSet) -> UnionSet { in_each_space(&set, Set::lexmax)? }
    /// The least superset that equalities give.
    fn set_affine_hull(set: UnionSet) -> UnionSet { in_each_space(&set, Set::affine_hull)? }
    /// The convex hull in each space.
    fn set_polyhedral_hull(set: UnionSet) -> UnionSet { in_each_space(&set, Set::polyhedral_hull)? }
    /// The set without so many coordinates from `first` on.
    fn set_project_out(set: UnionSet, first: usize, count: usize) -> UnionSet {
        in_each_space(&set, |part| {
            let rest = part.project_out(Dim::Set, first, count)?;
            match part.name()? {
                Some(name) => rest.with_name(&name),
                None => Ok(rest),
            }
        })?
    }
    /// The set with the coordinates of these names as sizes.
    fn set_to_params(set: UnionSet, names: Vec<String>) -> UnionSet {
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        in_each_space(&set, |part| part.dims_to_params(&names))?
    }
    /// The set with expressions in place of some sizes.
    fn set_substitute(set: UnionSet, values: Vec<(String, PwAff)>) -> UnionSet {
        set.substitute(&values)?
    }
    /// Whether it has no tuple at any size.
    fn set_is_empty(set: UnionSet) -> bool { set.is_empty()? }
    /// Whether they have the same tuples at all sizes.
    fn set_is_equal(one: UnionSet, other: UnionSet) -> bool { one.is_equal(&other)? }
    /// Whether `other` has all tuples of `one`.
    fn set_is_subset(one: UnionSet, other: UnionSet) -> bool { one.is_subset(&other)? }
    /// The names of its sizes.
    fn set_parameters(set: UnionSet) -> Vec<String> { set.params()?.space()?.parameter_names()? }
    /// For each space in which it has tuples, their name and the part of the set.
    fn set_parts(set: UnionSet) -> Vec<(String, UnionSet)> {
        let mut parts = Vec::new();
        for part in inhabited_parts(&set)? {
            let is_condition = part.space()?.is_params()?;
            let name = if is_condition { None } else { part.name()? };
            parts.push((name.unwrap_or_default(), part.to_union()?));
        }
        parts
    }
    /// The points of a finite set of one space, in lexicographic order.
    fn set_points(set: UnionSet) -> Vec<Vec<i64>> {
        match without_sizes(&set)? {
            Some(only) => points(&only)?,
            None => Vec::new(),
        }
    }
    /// One point of a set of one space.
    fn set_sample(set: UnionSet) -> Option<Vec<i64>> {
        match without_sizes(&set)? {
            Some(only) => only.sample()?.map(|point| point.coordinates()).transpose()?,
            None => None,
        }
    }
    /// Whether a set of one space has the point.
    fn set_contains(set: UnionSet, point: Vec<i64>) -> bool {
        match without_sizes(&set)? {
            Some(only) if only.rank()? == point.len() => {
                let mut rest = only;
                for (position, coordinate) in point.into_iter().enumerate() {
                    rest = rest.fix(Dim::Set, position, coordinate)?;
                }
                !rest.is_empty()?
            }
            _ => false,
        }
    }
    /// The number of its points, as a formula in the sizes.
    fn set_card(set: UnionSet) -> Polynomial { tilewright_count::card(&set)? }
}

/// The set as a condition on the sizes, if it is written as one: `[n] -> { : n > 0 }`.
pub fn as_condition(set: &UnionSet) -> Result<Option<Set>> {
    match &set.sets()?[..] {
        [only] if only.space()?.is_params()? => Ok(Some(only.clone())),
        _ => Ok(None),
    }
}

fn in_each_space(set: &UnionSet, change: impl Fn(&Set) -> isl::Result<Set>) -> Result<UnionSet> {
    // An empty set keeps its sizes too.
    let mut changed = set.subtract(&set.universe()?)?;
    for part in set.sets()? {
        changed = changed.union(&change(&part)?.to_union()?)?;
    }
    Ok(changed)
}

fn inhabited_parts(set: &UnionSet) -> Result<Vec<Set>> {
    let mut parts = Vec::new();
    for part in set.sets()? {
        if !part.is_empty()? {
            parts.push(part);
        }
    }
    Ok(parts)
}

/// The flat tuples of a set that lies in one space and depends on no size. `None` if it is empty.
fn without_sizes(set: &UnionSet) -> Result<Option<Set>> {
    let mut parts = inhabited_parts(set)?;
    if parts.len() > 1 {
        let message = "this has tuples of several spaces";
        return Err(Failure::invalid(message, "take one of its `parts()`"));
    }
    let Some(mut only) = parts.pop() else {
        return Ok(None);
    };
    if only.space()?.is_params()? {
        only = only.with_empty_tuple()?;
    }
    let only = only.flatten()?.drop_unused_params()?;
    let sizes = only.space()?.parameter_names()?;
    if let Some(first) = sizes.first() {
        let message = format!("this depends on {}", sizes.join(", "));
        let hint = format!("give each size a value, as in `.at({first}=8)`");
        return Err(Failure::invalid(&message, &hint));
    }
    Ok(Some(only))
}

fn points(set: &Set) -> Result<Vec<Vec<i64>>> {
    if !set.is_bounded()? {
        return Err(tilewright_count::Error::Unbounded.into());
    }
    // The loops that list the points count in 64 bits, and their bounds have coefficients.
    for position in 0..set.rank()? {
        let mut ends = set
            .least(position)?
            .into_iter()
            .chain(set.greatest(position)?);
        if ends.any(|end| end.unsigned_abs() > 1 << 48) {
            return Err(isl::Error::Overflow.into());
        }
    }
    if set.estimate_count()? > MOST_POINTS {
        let message = format!("this has over {MOST_POINTS:e} points to list");
        return Err(Failure::unsupported(
            &message,
            "`count()` gives their number",
        ));
    }
    Ok(set.points()?)
}
