//! The least boxes around sets of elements.
//!
//! A rank stores and fetches boxes, since those have a base and strides. The box around the
//! triangle `{ A[i, j] : 0 <= j <= i < n }` is the whole square.

use tilewright_isl::{Dim, Map, Set};
use tilewright_model::{ArrayId, Result, Scop};

use crate::relations::coordinate;

/// Whether the user's array is one piece of memory, with rows of a declared length.
pub fn is_rectangular(scop: &Scop, array: ArrayId) -> bool {
    let array = &scop[array];
    let is_flat = array
        .binding
        .as_ref()
        .is_none_or(|binding| binding.pointers == 0);
    is_flat && array.extents.iter().skip(1).all(Option::is_some)
}

/// Whether it is one piece of the user's memory whose rows have no declared length, as in
/// `A[i * n + j]`. Only what lies between the first and last element in use is known to exist.
pub fn has_open_rows(scop: &Scop, array: ArrayId) -> bool {
    let binding = scop[array].binding.as_ref();
    binding.is_some_and(|binding| binding.pointers == 0) && !is_rectangular(scop, array)
}

/// Whether any box around accesses to the array lies in the user's memory, even on ragged rows.
pub fn has_whole_rows(scop: &Scop, array: ArrayId) -> Result<bool> {
    if scop[array].binding.is_none() || is_rectangular(scop, array) {
        return Ok(true);
    }
    is_box(&used_elements(scop, array)?)
}

/// Whether the set is the product of an interval for each of its coordinates.
pub fn is_box(set: &Set) -> Result<bool> {
    Ok(bounding_box(set)?.is_subset(set)?)
}

pub fn used_elements(scop: &Scop, array: ArrayId) -> Result<Set> {
    let mut used = scop[array].space()?.empty()?;
    for (_, access) in scop.accesses_to(array) {
        used = used.union(&access.relation.range()?)?.coalesce()?;
    }
    Ok(used)
}

pub fn bounding_box(set: &Set) -> Result<Set> {
    Ok(bounding_boxes(&set.to_nothing()?.reverse()?)?.range()?)
}

/// `{ k -> e : e lies in the least box around relation(k) }`.
pub fn bounding_boxes(relation: &Map) -> Result<Map> {
    let mut boxes = relation.domain()?.to_nothing()?;
    let upwards: Map = "{ [a] -> [b] : a <= b }".parse()?;
    for dimension in 0..relation.dim(Dim::Out)? {
        let subscripts = coordinate(relation, dimension)?.coalesce()?;
        let above = subscripts.apply_range(&upwards)?.coalesce()?;
        let below = subscripts.apply_range(&upwards.reverse()?)?.coalesce()?;
        let between = above.intersect(&below)?.coalesce()?;
        boxes = boxes.flat_range_product(&between)?.coalesce()?;
    }
    match relation.name(Dim::Out)? {
        Some(name) => Ok(boxes.with_name(Dim::Out, &name)?),
        None => Ok(boxes),
    }
}
