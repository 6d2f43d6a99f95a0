//! The remote elements that a rank keeps in place, beside its own.
//!
//! If cell `i` reads `A[i - 1]` and `A[i + 1]`, its window is `{ [i] -> A[k] : |k - i| <= 1 }`, and
//! a rank with the cells 8 to 15 stores `A[7]` to `A[16]`.

use tilewright_isl::Map;
use tilewright_model::{Access, ArrayId, Result, Scop};
use tilewright_partition::{Location, Partition, TemplateId};

use crate::analysis::is_copied;
use crate::distance::{Distance, distance};
use crate::phase::Phase;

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
