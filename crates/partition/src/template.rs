//! A box of cells, cut into blocks over a grid.

use tilewright_isl::{Map, PwAff, Set, Space};
use tilewright_model::{Range, Result};

use crate::Grid;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TemplateId(pub usize);

impl TemplateId {
    /// One cell, on rank 0.
    pub const ROOT: TemplateId = TemplateId(0);
}

/// Along an axis of `P` ranks whose span has `N` cells, each rank owns `ceil(N / P)` of them in
/// turn. The first and last rank also own all that lies before and after the span.
#[derive(Debug, Clone)]
pub struct Template {
    pub grid: Grid,
    /// For each axis, a set of integers whose least and greatest bound the span.
    pub spans: Vec<Set>,
}

impl Template {
    pub(crate) fn root() -> Result<Template> {
        let origin = PwAff::coordinate(&Space::anonymous(1)?, 0)?.zero_set()?;
        Ok(Template { grid: Grid::open(1), spans: vec![origin] })
    }

    /// `{ cell -> [rank] }` for a given number of ranks. Parameters without a value in `sizes` stay symbolic.
    pub fn owner(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Map> {
        let space = Space::anonymous(self.spans.len())?;
        let mut rank = PwAff::constant(&space, 0)?;
        let (shape, strides) = (self.grid.shape_on(ranks), self.grid.strides_on(ranks));
        for (axis, span) in self.spans.iter().enumerate() {
            let coordinate = block_of(&PwAff::coordinate(&space, axis)?, &span.at(sizes)?, shape[axis] as i64)?;
            rank = rank.add(&coordinate.scale(strides[axis] as i64)?)?;
        }
        Ok(rank.to_map()?)
    }
}

/// The number of the block that `cell` lies in.
fn block_of(cell: &PwAff, span: &Set, blocks: i64) -> Result<PwAff> {
    let (space, Range { first, last }) = (cell.domain_space()?, Range::of_coordinate(span, 0)?);
    let number = |block| PwAff::constant(&space, block);
    if span.is_empty()? || blocks == 1 {
        return Ok(number(0)?);
    }
    let (offset, size) = (cell.sub(&first.on(&space)?)?, last.sub(&first)?.floor_div(blocks)?.plus(1)?);
    if let Some(size) = size.as_constant()? {
        return Ok(offset.floor_div(size)?.max(&number(0)?)?.min(&number(blocks - 1)?)?);
    }
    let mut block = number(blocks - 1)?;
    for earlier in (0..blocks - 1).rev() {
        block = number(earlier)?.select(&offset.lt_set(&size.on(&space)?.scale(earlier + 1)?)?, &block)?;
    }
    Ok(block)
}
