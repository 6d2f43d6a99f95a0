//! A box of cells, dealt to the ranks of a grid.

use tilewright_isl::{Map, PwAff, Set, Space};
use tilewright_model::{Range, Result};

use crate::Grid;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TemplateId(pub usize);

impl TemplateId {
    /// One cell, on rank 0.
    pub const ROOT: TemplateId = TemplateId(0);
}

/// How one dimension is dealt to the `P` ranks along an axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// A cell is a subscript. Of the `N` cells in the span each rank owns `ceil(N / P)` in turn,
    /// and the first and last rank also own all before and after the span.
    Block,
    /// A cell is so many subscripts, and cell `c` belongs to rank `c mod P`.
    Cyclic(i64),
}

#[derive(Debug, Clone)]
pub struct Axis {
    pub cut: Cut,
    /// A set of subscripts, whose least and greatest bound the span.
    pub span: Set,
    /// The subscript at which cell 0 of a cyclic axis starts.
    pub origin: i64,
}

/// A rank owns one *block* of the cells, or one for each of its cells along the cyclic axes.
#[derive(Debug, Clone)]
pub struct Template {
    pub grid: Grid,
    pub axes: Vec<Axis>,
}

impl Axis {
    pub fn cell(&self, subscript: &PwAff) -> Result<PwAff> {
        Ok(match self.cut {
            Cut::Block => subscript.clone(),
            Cut::Cyclic(size) => subscript.plus(-self.origin)?.floor_div(size)?,
        })
    }

    /// The position of the cell's rank among `count`.
    fn position(&self, cell: &PwAff, count: i64, sizes: &[(String, i64)]) -> Result<PwAff> {
        let space = cell.domain_space()?;
        let span = self.span.at(sizes)?;
        let number = |block| PwAff::constant(&space, block);
        if count == 1 || self.cut == Cut::Block && span.is_empty()? {
            return Ok(number(0)?);
        } else if self.cut != Cut::Block {
            return Ok(cell.modulo(count)?);
        }
        let Range { first, last } = Range::of_coordinate(&span, 0)?;
        let offset = cell.sub(&first.on(&space)?)?;
        let size = last.sub(&first)?.floor_div(count)?.plus(1)?;
        if let Some(size) = size.as_constant()? {
            return Ok(offset
                .floor_div(size)?
                .max(&number(0)?)?
                .min(&number(count - 1)?)?);
        }
        let mut block = number(count - 1)?;
        for earlier in (0..count - 1).rev() {
            block = number(earlier)?.select(
                &offset.lt_set(&size.on(&space)?.scale(earlier + 1)?)?,
                &block,
            )?;
        }
        Ok(block)
    }
}

impl Template {
    pub(crate) fn root() -> Result<Template> {
        let span = PwAff::coordinate(&Space::anonymous(1)?, 0)?.zero_set()?;
        Ok(Template {
            grid: Grid::open(1),
            axes: vec![Axis {
                cut: Cut::Block,
                span,
                origin: 0,
            }],
        })
    }

    pub fn is_cyclic(&self) -> bool {
        self.axes.iter().any(|axis| axis.cut != Cut::Block)
    }

    /// `{ x -> cell : x in domain }`, given the subscript along each axis.
    pub(crate) fn cells<'a>(
        &self,
        domain: &Set,
        subscripts: impl IntoIterator<Item = &'a PwAff>,
    ) -> Result<Map> {
        let cells = self
            .axes
            .iter()
            .zip(subscripts)
            .map(|(axis, subscript)| axis.cell(subscript));
        Ok(Map::from_functions(
            domain,
            &cells.collect::<Result<Vec<_>>>()?,
        )?)
    }

    /// The parameters that stand for the first and last cell of a block along an axis.
    /// `role` tells several blocks in one set apart.
    pub fn bounds(&self, role: &str, axis: usize) -> [String; 2] {
        let ends = if self.axes[axis].cut == Cut::Block {
            ["first", "last"]
        } else {
            ["cell"; 2]
        };
        ends.map(|end| format!("tw_{role}_{end}{axis}"))
    }

    /// The cells of the block that the parameters of `role` name.
    pub fn block(&self, role: &str) -> Result<Set> {
        let space = Space::anonymous(self.axes.len())?;
        (0..self.axes.len()).try_fold(space.universe()?, |cells, axis| {
            let [first, last] = self
                .bounds(role, axis)
                .map(|name| PwAff::parameter(&Space::unit()?, &name));
            Ok(cells.intersect(
                &Range {
                    first: first?,
                    last: last?,
                }
                .constrain(&space, axis)?,
            )?)
        })
    }

    /// `{ cell -> its rank's coordinates on the grid }`. Parameters without a value in `sizes` stay symbolic.
    pub fn positions(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Map> {
        let space = Space::anonymous(self.axes.len())?;
        let mut positions = Vec::new();
        for (number, (axis, count)) in self.axes.iter().zip(self.grid.shape_on(ranks)).enumerate() {
            positions.push(axis.position(
                &PwAff::coordinate(&space, number)?,
                count as i64,
                sizes,
            )?);
        }
        Ok(Map::from_functions(&space.universe()?, &positions)?)
    }

    /// `{ cell -> [rank] }`.
    pub fn owner(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Map> {
        Ok(self
            .positions(ranks, sizes)?
            .apply_range(&self.grid.numbers(ranks)?)?)
    }
}
