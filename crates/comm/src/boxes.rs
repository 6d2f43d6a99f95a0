//! The least boxes around sets of elements.

use tilewright_isl::{Dim, Map, Set};
use tilewright_model::{ArrayId, Result, Scop};

/// Whether a box around some of the array's accesses lies in the user's memory, even on ragged rows.
pub fn has_whole_rows(scop: &Scop, array: ArrayId) -> Result<bool> {
    let Some(binding) = &scop[array].binding else {
        return Ok(true);
    };
    if binding.pointers == 0 && scop[array].extents.iter().skip(1).all(Option::is_some) {
        return Ok(true);
    }
    let used = used(scop, array)?;
    Ok(bounding_box(&used)?.is_subset(&used)?)
}

fn used(scop: &Scop, array: ArrayId) -> Result<Set> {
    let mut accesses = scop.accesses_to(array);
    accesses.try_fold(scop[array].space()?.empty()?, |all, (_, access)| {
        Ok(all.union(&access.relation.range()?)?.coalesce()?)
    })
}

/// The least box around all accesses to the array.
pub fn used_box(scop: &Scop, array: ArrayId) -> Result<Set> {
    bounding_box(&used(scop, array)?)
}

pub fn bounding_box(set: &Set) -> Result<Set> {
    Ok(bounding_boxes(&set.to_nothing()?.reverse()?)?.range()?)
}

/// `{ k -> e : e lies in the least box around relation(k) }`.
pub fn bounding_boxes(relation: &Map) -> Result<Map> {
    let rank = relation.dim(Dim::Out)?;
    let mut boxes = relation.domain()?.to_nothing()?;
    let upwards: Map = "{ [a] -> [b] : a <= b }".parse()?;
    for dimension in 0..rank {
        let values = relation.project_out(Dim::Out, dimension + 1, rank - dimension - 1)?;
        let values = values
            .project_out(Dim::Out, 0, dimension)?
            .without_name(Dim::Out)?
            .coalesce()?;
        let above = values.apply_range(&upwards)?.coalesce()?;
        let between = above.intersect(&values.apply_range(&upwards.reverse()?)?.coalesce()?)?;
        boxes = boxes.flat_range_product(&between.coalesce()?)?.coalesce()?;
    }
    Ok(relation
        .name(Dim::Out)?
        .map_or(Ok(boxes.clone()), |name| boxes.with_name(Dim::Out, &name))?)
}
