//! Arrays, and the subscripts that they are declared to have.
//!
//! `double A[n][8]` has the extents `0 ..= n - 1` and `0 ..= 7`, so its elements are
//! `{ A[i, j] : 0 <= i < n and 0 <= j < 8 }`. The one extent of `double *x` is unknown.

use serde::{Deserialize, Serialize};
use tilewright_isl::{Dim, PwAff, Set, Space};

use crate::binding::{Binding, Sharing};
use crate::error::Result;
use crate::types::Type;

/// An array of numbers. A scalar is an array of no dimensions.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Array {
    pub name: String,
    pub element: Type,
    /// The declared subscripts of each dimension, where they are known.
    pub extents: Vec<Option<Range>>,
    pub storage: Storage,
    /// Whether the values left in it are read after the region.
    pub live_out: bool,
    /// Whether the user's own `reduction` clause allows its updates in any order.
    pub is_reduced_by_user: bool,
    /// Where the user's program keeps it.
    pub binding: Option<Binding>,
}

/// Who provides an array's memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storage {
    /// It has values before the region.
    External,
    /// The region allocates it.
    Temporary,
    /// A scalar with a separate copy for each statement instance.
    Private,
}

/// The integers from `first` to `last`, which are functions of the parameters.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Range {
    pub first: PwAff,
    pub last: PwAff,
}

impl Array {
    /// The number of dimensions, which is 0 for a scalar. This has nothing to do with an MPI rank.
    pub fn rank(&self) -> usize {
        self.extents.len()
    }

    pub fn space(&self) -> Result<Space> {
        Ok(Space::named(&self.name, self.rank())?)
    }

    /// A parameter that is declared with such sizes is only a pointer, and does not count.
    pub(crate) fn is_variable_of_constant_size(&self) -> Result<bool> {
        for extent in &self.extents {
            let Some(extent) = extent else {
                return Ok(false);
            };
            if extent.last.as_constant()?.is_none() {
                return Ok(false);
            }
        }
        let sharing = self.binding.as_ref().map(|binding| binding.sharing);
        Ok(matches!(sharing, Some(Sharing::Never | Sharing::Variable)))
    }

    /// Whether the last subscript counts from a pointer of the user's, as in `double *x` or `int **A`.
    pub(crate) fn has_pointer_for_each_row(&self) -> bool {
        let binding = self.binding.as_ref();
        binding.is_some_and(|binding| binding.strides.len() == 1)
    }

    /// The elements within the declared extents.
    pub fn elements(&self) -> Result<Set> {
        let space = self.space()?;
        let mut elements = space.universe()?;
        for (position, extent) in self.extents.iter().enumerate() {
            if let Some(extent) = extent {
                elements = elements.intersect(&extent.constrain(&space, position)?)?;
            }
        }
        Ok(elements)
    }
}

impl Range {
    /// The integers from 0 to `size - 1`.
    pub fn of_size(size: &PwAff) -> Result<Range> {
        Ok(Range {
            first: PwAff::constant(&Space::unit()?, 0)?,
            last: size.plus(-1)?,
        })
    }

    /// The least and greatest value of a coordinate. Undefined where the set is empty.
    pub fn of_coordinate(set: &Set, position: usize) -> Result<Range> {
        let later_coordinates = set.rank()? - position - 1;
        let prefixes = set.project_out(Dim::Set, position + 1, later_coordinates)?;
        let values = prefixes.project_out(Dim::Set, 0, position)?.coalesce()?;
        Ok(Range {
            first: values.dim_min(0)?.coalesce()?,
            last: values.dim_max(0)?.coalesce()?,
        })
    }

    /// `{ x : first <= x[position] <= last }` in `space`.
    pub fn constrain(&self, space: &Space, position: usize) -> Result<Set> {
        let coordinate = PwAff::coordinate(space, position)?;
        let from_first = self.first.on(space)?.le_set(&coordinate)?;
        let up_to_last = coordinate.le_set(&self.last.on(space)?)?;
        Ok(from_first.intersect(&up_to_last)?)
    }
}
