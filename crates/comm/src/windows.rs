//! The remote elements that a rank keeps in place, beside its own.
//!
//! If cell `i` reads `A[i - 1]` and `A[i + 1]`, its window is `{ [i] -> A[k] : |k - i| <= 1 }`, and
//! a rank with the cells 8 to 15 stores `A[7]` to `A[16]`.

use tilewright_isl::Map;
use tilewright_model::{Access, ArrayId, Result, Scop};
use tilewright_partition::{Location, Partition, TemplateId};

use crate::analysis::{is_broadcast, is_copied};
use crate::distance::{Distance, distance, width};
use crate::phase::Phase;

/// A halo that is deeper leaves no block any cells that could run before it.
const MAX_HALO_DEPTH: i64 = 1 << 20;

/// Elements that cells of one template access in place, and may not own. A rank stores the least
/// box around these and its own.
#[derive(Debug, Clone)]
pub struct Window {
    pub array: ArrayId,
    pub template: TemplateId,
    /// `{ cell -> element }`.
    pub elements: Map,
    /// Whether it reaches around a ring. The box then has a gap that takes no memory, since nothing
    /// touches it.
    pub wraps: bool,
}

/// Adds an access to `windows`, unless it is local.
pub fn widen(
    windows: &mut Vec<Window>,
    scop: &Scop,
    partition: &Partition,
    executors: &Location,
    access: &Access,
) -> Result<()> {
    let wraps = match distance(scop, partition, executors, access)? {
        Distance::Local => return Ok(()),
        Distance::Halo(reaches) => reaches.iter().any(|reach| reach.wrapping_cells > 0),
        Distance::Proportional | Distance::Far => false,
    };
    let array = access.array;
    let template = executors.template;
    // Forgetting strides only adds elements, and makes the set quicker to bound.
    let elements = access
        .relation
        .apply_domain(&executors.cell)?
        .remove_divs()?;
    let is_same = |window: &&mut Window| window.array == array && window.template == template;
    match windows.iter_mut().find(is_same) {
        Some(known) => {
            known.elements = known.elements.union(&elements)?.coalesce()?;
            known.wraps |= wraps;
        }
        None => windows.push(Window {
            array,
            template,
            elements,
            wraps,
        }),
    }
    Ok(())
}

/// The elements that an overlapped phase reads in place. The phase fetches whole boxes around them
/// from the owners, because isl would take minutes over the shape of the exact set.
pub fn deep_halos(scop: &Scop, partition: &Partition, phase: &Phase) -> Result<Vec<Window>> {
    let mut halos = Vec::new();
    if !phase.is_overlapped() {
        return Ok(halos);
    }
    for id in phase.accesses_in_place(scop) {
        let access = &scop[id];
        if access.reads() && !is_copied(scop, partition, access.array) {
            widen(
                &mut halos,
                scop,
                partition,
                &phase.executors(id.statement),
                access,
            )?;
        }
    }
    Ok(halos)
}

/// Along each axis, the greatest distance from a cell that runs an instance of an overlapped phase to
/// the owner of an element that it accesses in place. Cells further inside a block need no halo, and
/// may run while that is on its way. `None` if there is no such bound.
pub fn halo_depths(scop: &Scop, partition: &Partition, phase: &Phase) -> Result<Option<Vec<i64>>> {
    if !phase.is_overlapped() {
        return Ok(None);
    }
    let mut depths = vec![0; partition.template(phase.template).axes.len()];
    for id in phase.accesses_in_place(scop) {
        let access = &scop[id];
        if is_broadcast(scop, access.array) || is_copied(scop, partition, access.array) {
            continue;
        }
        let owner = partition.owner(scop, access.array)?;
        if owner.template != phase.template {
            return Ok(None);
        }
        let owners = access.relation.apply_range(&owner.cell)?;
        let gaps = owners
            .apply_domain(&phase.executors(id.statement).cell)?
            .deltas()?;
        for (axis, depth) in depths.iter_mut().enumerate() {
            let Some(width) = width(&gaps, axis, MAX_HALO_DEPTH)? else {
                return Ok(None);
            };
            *depth = width.max(*depth);
        }
    }
    Ok(Some(depths))
}
