//! What travels between host and device: each array at most once each way, around all launches.
//!
//! In `T[i] = A[i]` followed by `B[i] = T[i]`, only `A` is copied in, since every read of `T` sees
//! a value that the region wrote. `T` and `B` are copied out.

use tilewright_isl::Set;
use tilewright_model::{Access, Array, ArrayId, Dataflow, Result, Scop, Storage, Stride};
use tilewright_tiling::Rationale;

use crate::attempt::attempt;
use crate::options::Input;

/// An array on the device, which holds the bounding box of `elements`.
#[derive(Debug, Clone)]
pub struct Resident {
    pub array: ArrayId,
    pub elements: Set,
    /// The elements that are read, unless every read sees a value that the region wrote.
    pub copied_in: Option<Set>,
    /// The elements that are written.
    pub copied_out: Option<Set>,
    /// Whether it is a scalar that is only read. Kernels get its value, and it needs no buffer.
    pub is_argument: bool,
}

/// How many of the array's leading dimensions have a stride that a kernel must be told.
pub fn strided_dimensions(array: &Array) -> usize {
    let binding = array.binding.as_ref();
    match binding.and_then(|binding| binding.strides.last()) {
        Some(Stride::Given) => array.rank(),
        _ => array.rank().saturating_sub(1),
    }
}

/// The arrays that live on the device while the region runs.
pub fn find_residents(input: Input, rationale: &mut Rationale) -> Result<Vec<Resident>> {
    let Input { scop, options } = input;
    let mut residents = Vec::new();
    for array in scop.array_ids() {
        let storage = scop[array].storage;
        if storage == Storage::Private {
            continue;
        }
        let Some(elements) = touched(scop, array, |_| true)? else {
            continue;
        };
        let mut copied_in = None;
        let mut copied_out = None;
        if storage == Storage::External || options.is_phase {
            copied_in = touched(scop, array, Access::reads)?;
            copied_out = touched(scop, array, Access::writes)?;
        }
        if copied_in.is_some() && copied_out.is_some() {
            let search = || Dataflow::of(scop, array);
            if let Some(dataflow) = attempt("finding the values to copy in", rationale, search)?
                && dataflow.live_in.is_empty()
            {
                copied_in = None;
            }
        }
        let is_argument = scop[array].rank() == 0 && copied_in.is_some() && copied_out.is_none();
        residents.push(Resident {
            is_argument,
            array,
            elements,
            copied_in,
            copied_out,
        });
    }
    Ok(residents)
}

/// The elements that the `wanted` accesses to the array reach. `None` if there is no such access.
fn touched(scop: &Scop, array: ArrayId, wanted: fn(&Access) -> bool) -> Result<Option<Set>> {
    let accesses = scop.accesses_to(array).map(|(_, access)| access);
    let accesses: Vec<_> = accesses.filter(|access| wanted(access)).collect();
    if accesses.is_empty() {
        return Ok(None);
    }
    let mut elements = scop[array].space()?.empty()?;
    for access in accesses {
        let reached = access.relation.range()?;
        if !reached.is_subset(&elements)? {
            elements = elements.union(&reached)?.coalesce()?;
        }
    }
    Ok(Some(elements))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{Example, LINE, assert_same_set};

    #[test]
    fn only_values_from_before_the_region_are_copied_in() -> Result<()> {
        let statements = [
            (LINE, "B[i] = A[i - 1];"),
            ("T[i] : 1 <= i < N", "C[i] += B[i];"),
        ];
        let mapping = Example::new(&statements).map()?;
        let residents = mapping.residents();
        let [input, between, updated] = residents else {
            panic!("{residents:?}");
        };
        assert_same_set(
            input.copied_in.as_ref().unwrap(),
            "[N] -> { A[i] : 0 <= i < N - 1 }",
        );
        assert!(input.copied_out.is_none());
        assert!(between.copied_in.is_none() && between.copied_out.is_some());
        assert!(updated.copied_in.is_some() && updated.copied_out.is_some());
        Ok(())
    }
}
