//! Places as arrays of numbers, and the extents that they are declared with.
//!
//! All places with one origin are one array. So each member of an array of structs is an array of
//! its own: `p[i].x` and `p[i].y` become `p_x[i]` and `p_y[i]`.

use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{Array, ArrayId, Error, Range, Result, Storage};

use super::Extractor;
use crate::syntax::{Expr, Place, Step};

const HIGHEST_RANK: usize = 12;

/// How many leading subscripts select a pointer: none in `A[i][j]` of an array, one in that of a
/// `double **`. `None` if strides cannot describe the rest of the way, as in `p[i].next->x`.
pub(super) fn pointer_levels(place: &Place) -> Option<usize> {
    let Some(first_index) = place.steps.iter().position(Step::is_index) else {
        return Some(0);
    };
    let later_steps = &place.steps[first_index + 1..];
    let levels = later_steps
        .iter()
        .take_while(|step| step.is_index() && step.follows_pointer())
        .count();
    for step in &later_steps[levels..] {
        if step.follows_pointer() || (levels > 0 && step.is_member()) {
            return None;
        }
    }
    Some(levels)
}

impl Extractor {
    /// The array that `place` is an element of. It is added if it is new. `mention` names `place`.
    pub(super) fn array(&mut self, place: &Place, mention: &Expr) -> Result<ArrayId> {
        let origin = place.origin();
        if let Some(position) = self.origins.iter().position(|known| *known == origin) {
            return Ok(ArrayId(position));
        }
        let variable = &self.variables[place.root.0];
        let is_behind_pointer = place.is_behind_pointer();
        if pointer_levels(place).is_none() || (variable.is_inside && is_behind_pointer) {
            let message = "this goes through a pointer that differs from element to element";
            let hint = "use an array, a pointer to rows, or rows behind pointers as in `double **`";
            return Err(Error::unsupported(mention.span, message, hint));
        }
        let rank = place.indices().count() + self.shapes.strides(&origin).len();
        if rank > HIGHEST_RANK {
            let message = format!("this array has more than {HIGHEST_RANK} dimensions");
            return Err(Error::unsupported(mention.span, message, "merge some"));
        }
        self.arrays.push(Array {
            name: self.names.fresh(&place.label(&self.variables)),
            element: mention.ty,
            extents: vec![None; rank],
            storage: if variable.is_inside {
                Storage::Temporary
            } else {
                Storage::External
            },
            live_out: is_behind_pointer || variable.is_read_later,
            is_reduced_by_user: variable.is_reduced_by_user,
            binding: None,
        });
        self.origins.push(origin);
        Ok(ArrayId(self.arrays.len() - 1))
    }

    /// Gives each array the extents that its declaration shows.
    pub(super) fn declare_extents(&mut self) -> Result<()> {
        let everywhere = Space::anonymous(0)?.universe()?;
        self.known_values.clear();
        for (array, origin) in self.origins.clone().into_iter().enumerate() {
            let mut index_steps: Vec<_> = (0..origin.steps.len())
                .filter(|step| origin.steps[*step].is_index())
                .collect();
            // The declared size of a flat dimension is that of all its rows together.
            if !self.shapes.strides(&origin).is_empty() {
                index_steps.pop();
            }
            for (dimension, step) in index_steps.into_iter().enumerate() {
                if let Some(size) = self.declared_size(&origin, step, &everywhere)? {
                    self.arrays[array].extents[dimension] =
                        Some(Range::of_size(&size.of_params()?)?);
                }
            }
        }
        Ok(())
    }

    /// The number of elements among which the origin's step at this position chooses.
    fn declared_size(
        &mut self,
        origin: &Place,
        step: usize,
        everywhere: &Set,
    ) -> Result<Option<PwAff>> {
        if let Step::Index {
            length: Some(length),
            ..
        } = origin.steps[step]
        {
            // A size of 1 or 0 is the old way to leave the size open.
            if length <= 1 {
                return Ok(None);
            }
            return Ok(Some(PwAff::constant(&everywhere.space()?, length)?));
        }
        // The variable's declaration says nothing about the sizes of a member.
        if origin.steps[..step].iter().any(Step::is_member) {
            return Ok(None);
        }
        match self.variables[origin.root.0]
            .sizes
            .get(step)
            .cloned()
            .flatten()
        {
            Some(size) => self.value_without_assuming(&size, everywhere),
            None => Ok(None),
        }
    }

    /// The value of `expr`, unless the model would have to assume something more for it.
    fn value_without_assuming(&mut self, expr: &Expr, domain: &Set) -> Result<Option<PwAff>> {
        let assumed = std::mem::take(&mut self.assumptions);
        let value = self.value(expr, domain)?;
        let needed = std::mem::replace(&mut self.assumptions, assumed);

        let mut ruled_out = Space::unit()?.empty()?;
        for assumption in &self.assumptions {
            ruled_out = ruled_out.union(&assumption.broken)?;
        }
        for assumption in needed {
            if !assumption.broken.is_subset(&ruled_out)? {
                return Ok(None);
            }
        }
        Ok(value)
    }
}
