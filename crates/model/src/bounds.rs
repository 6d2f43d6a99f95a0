//! The subscripts that arrays have, and those that are used.

use serde::{Deserialize, Serialize};
use tilewright_isl::{Dim, PwAff, Set, Space};

use crate::{Access, Array, ArrayId, Error, Result, Scop, Storage, Witness};

/// The integers from `first` to `last`, which are functions of the parameters.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Range {
    pub first: PwAff,
    pub last: PwAff,
}

impl Range {
    /// `0 .. size`.
    pub fn of_size(size: &PwAff) -> Result<Range> {
        Ok(Range {
            first: PwAff::constant(&Space::unit()?, 0)?,
            last: size.plus(-1)?,
        })
    }

    /// The least and greatest value of a coordinate. Undefined where the set is empty.
    pub fn of_coordinate(set: &Set, position: usize) -> Result<Range> {
        let values = set.project_out(Dim::Set, position + 1, set.rank()? - position - 1)?;
        let values = values.project_out(Dim::Set, 0, position)?.coalesce()?;
        Ok(Range {
            first: values.dim_min(0)?.coalesce()?,
            last: values.dim_max(0)?.coalesce()?,
        })
    }

    /// `{ x : first <= x[position] <= last }` in `space`.
    pub fn constrain(&self, space: &Space, position: usize) -> Result<Set> {
        let coordinate = PwAff::coordinate(space, position)?;
        Ok(self
            .first
            .on(space)?
            .le_set(&coordinate)?
            .intersect(&coordinate.le_set(&self.last.on(space)?)?)?)
    }
}

impl Array {
    pub fn space(&self) -> Result<Space> {
        Ok(Space::named(&self.name, self.rank())?)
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

impl Scop {
    /// The affine subscripts of one dimension that the program uses, as a set of integers.
    pub fn used_subscripts(&self, array: ArrayId, dimension: usize) -> Result<Set> {
        let mut used = Space::anonymous(1)?.empty()?;
        for (_, access) in self.accesses_to(array) {
            let Some(subscript) = access.subscripts[dimension].affine() else {
                continue;
            };
            let mut relation = subscript
                .to_map()?
                .intersect_domain(&access.relation.domain()?)?;
            // Data are trusted to keep an access inside its row.
            if let Some(extent) = self[array].extents[dimension]
                .as_ref()
                .filter(|_| access.conditional && dimension > 0)
            {
                relation = relation.intersect_range(&extent.constrain(&used.space()?, 0)?)?;
            }
            let values = relation.range()?;
            if !values.is_subset(&used)? {
                used = used.union(&values)?.coalesce()?;
            }
        }
        Ok(used)
    }

    /// Takes the accesses that data steer to stay inside their arrays' declared extents.
    /// Fails at the first whose array has none, since its elements cannot be listed.
    pub fn confine(&mut self) -> Result<()> {
        for id in self.statement_ids() {
            for position in 0..self[id].accesses.len() {
                let access = &self[id].accesses[position];
                if access.is_affine() && !access.conditional {
                    continue;
                }
                let array = &self[access.array];
                let sure = self
                    .accesses_to(access.array)
                    .map(|(_, other)| other)
                    .filter(|other| other.is_affine() && !other.conditional);
                let touched = sure
                    .into_iter()
                    .try_fold(array.space()?.empty()?, |all, other| {
                        all.union(&other.relation.range()?)
                    })?;
                let is_temporary = array.storage != Storage::External && access.is_affine();
                if is_temporary || access.relation.range()?.is_subset(&touched)? {
                    continue;
                } else if array.extents.iter().any(Option::is_none) {
                    let message = format!(
                        "data decide which elements of {} this touches, and its size is not declared",
                        array.name
                    );
                    return Err(Error::unsupported(
                        access.span,
                        message,
                        "declare the size, as in `double x[n]`",
                    ));
                }
                self[id].accesses[position].relation =
                    access.relation.intersect_range(&array.elements()?)?;
            }
        }
        Ok(())
    }
}

/// Refuses an access that leaves `elements` at `sizes`, or at all sizes at which it happens.
pub fn check_bounds(
    scop: &Scop,
    array: ArrayId,
    elements: &Set,
    sizes: &[(String, i64)],
) -> Result<()> {
    for (_, access) in scop
        .accesses_to(array)
        .filter(|(_, access)| access.is_affine() && !access.conditional)
    {
        let outside = access
            .relation
            .subtract(&access.relation.intersect_range(elements)?)?
            .wrap()?;
        let stated = outside.at(sizes)?;
        if !sizes.is_empty() && stated.params()?.complement()?.is_empty()? {
            return refuse(access, &stated, sizes);
        }
        if access
            .relation
            .wrap()?
            .params()?
            .is_subset(&outside.params()?)?
        {
            refuse(access, &outside, &[])?;
        }
    }
    Ok(())
}

fn refuse(access: &Access, outside: &Set, sizes: &[(String, i64)]) -> Result<()> {
    let Some(mut witness) = Witness::of(outside)? else {
        return Ok(());
    };
    witness.parameters.extend_from_slice(sizes);
    let instance = witness.take(&access.relation.domain()?)?;
    let element = witness.take(&access.relation.range()?)?;
    let verb = if access.writes() { "writes" } else { "reads" };
    Err(Error::invalid(
        access.span,
        format!("{instance} {verb} {element}, which is outside the array{witness}"),
        "correct the loop bounds, the subscript or the array's declared size",
    ))
}
