//! A box of cells, dealt to the ranks of a grid.
//!
//! Ten subscripts on three ranks:
//!
//! ```text
//! subscript        0 1 2 3 4 5 6 7 8 9
//! block       cell 0 1 2 3 4 5 6 7 8 9    rank 0 0 0 0 1 1 1 1 2 2
//! cyclic(2)   cell 0 0 1 1 2 2 3 3 4 4    rank 0 0 1 1 2 2 0 0 1 1
//! ```

use std::fmt;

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
    /// Each subscript is a cell. The span's `N` cells are cut into consecutive blocks of
    /// `ceil(N / P)`, one for each rank. The first rank also owns the cells before the span, and
    /// the last rank owns the cells after it.
    Block,
    /// `Cyclic(n)` makes a cell of every `n` subscripts, and cell `c` belongs to rank `c mod P`.
    Cyclic(i64),
}

#[derive(Debug, Clone)]
pub struct Axis {
    pub cut: Cut,
    /// A set of subscripts. The span runs from the least of them to the greatest.
    pub span: Set,
    /// The subscript at which cell 0 of a cyclic axis starts.
    pub origin: i64,
}

/// A box of cells with an axis for each axis of the grid of ranks.
///
/// If no axis is cyclic, each rank owns a single *block* of cells. Along a cyclic axis a block is
/// one cell wide, and a rank owns many blocks.
#[derive(Debug, Clone)]
pub struct Template {
    pub grid: Grid,
    pub axes: Vec<Axis>,
}

impl fmt::Display for Cut {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cut::Block => write!(out, "block"),
            Cut::Cyclic(1) => write!(out, "cyclic"),
            Cut::Cyclic(size) => write!(out, "cyclic({size})"),
        }
    }
}

impl Axis {
    pub fn cell(&self, subscript: &PwAff) -> Result<PwAff> {
        Ok(match self.cut {
            Cut::Block => subscript.clone(),
            Cut::Cyclic(size) => subscript.plus(-self.origin)?.floor_div(size)?,
        })
    }

    /// Whether the two axes give every subscript to the same rank.
    pub fn deals_like(&self, other: &Axis) -> Result<bool> {
        if self.cut != other.cut || self.origin != other.origin {
            return Ok(false);
        }
        Ok(self.cut != Cut::Block || self.span.is_equal(&other.span)?)
    }

    /// Which of the `count` ranks along this axis owns `cell`, from 0 to `count - 1`. A block has
    /// `given_size` cells, if there is one.
    fn position(
        &self,
        cell: &PwAff,
        count: i64,
        sizes: &[(String, i64)],
        given_size: Option<&PwAff>,
    ) -> Result<PwAff> {
        let space = cell.domain_space()?;
        let span = self.span.at(sizes)?;
        let constant = |value| PwAff::constant(&space, value);
        if count == 1 || self.cut == Cut::Block && span.is_empty()? {
            return Ok(constant(0)?);
        }
        if self.cut != Cut::Block {
            return Ok(cell.modulo(count)?);
        }
        let Range { first, last } = Range::of_coordinate(&span, 0)?;
        let offset = cell.sub(&first.on(&space)?)?;
        // This is `ceil(N / count)` for the span's `N = last - first + 1` cells.
        let even_size = last.sub(&first)?.floor_div(count)?.plus(1)?;
        let block_size = given_size.unwrap_or(&even_size);
        if let Some(block_size) = block_size.as_constant()? {
            let position = offset.floor_div(block_size)?;
            return Ok(position.max(&constant(0)?)?.min(&constant(count - 1)?)?);
        }
        // Division by a parameter is not affine, so each rank gets a piece of its own.
        let mut position = constant(count - 1)?;
        for earlier in (0..count - 1).rev() {
            let end = block_size.on(&space)?.scale(earlier + 1)?;
            position = constant(earlier)?.select(&offset.lt_set(&end)?, &position)?;
        }
        Ok(position)
    }
}

impl Template {
    /// Blocks of a span, on a line of all ranks.
    pub fn line(span: Set) -> Template {
        Template {
            grid: Grid::open(1),
            axes: vec![Axis {
                cut: Cut::Block,
                span,
                origin: 0,
            }],
        }
    }

    pub(crate) fn root() -> Result<Template> {
        let zero = PwAff::coordinate(&Space::anonymous(1)?, 0)?.zero_set()?;
        Ok(Template::line(zero))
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
        let mut cell = Vec::new();
        for (axis, subscript) in self.axes.iter().zip(subscripts) {
            cell.push(axis.cell(subscript)?);
        }
        Ok(Map::from_functions(domain, &cell)?)
    }

    /// The parameters that stand for the first and last cell of a block along an axis. On a cyclic
    /// axis they are the same. The names include `role`, as in `tw_ROLE_first0`, so that one set
    /// can speak of several blocks.
    pub fn bounds(&self, role: &str, axis: usize) -> [String; 2] {
        let ends = match self.axes[axis].cut {
            Cut::Block => ["first", "last"],
            Cut::Cyclic(_) => ["cell", "cell"],
        };
        ends.map(|end| format!("tw_{role}_{end}{axis}"))
    }

    /// The cells of the block that the parameters of `role` name.
    pub fn block(&self, role: &str) -> Result<Set> {
        let space = Space::anonymous(self.axes.len())?;
        let mut cells = space.universe()?;
        for axis in 0..self.axes.len() {
            let [first, last] = self.bounds(role, axis);
            let range = Range {
                first: PwAff::parameter(&Space::unit()?, &first)?,
                last: PwAff::parameter(&Space::unit()?, &last)?,
            };
            cells = cells.intersect(&range.constrain(&space, axis)?)?;
        }
        Ok(cells)
    }

    /// `{ cell -> its rank's coordinates on the grid }`. Parameters without a value in `sizes` stay
    /// symbolic.
    pub fn positions(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Map> {
        self.positions_in_blocks(ranks, sizes, &[])
    }

    /// The same, where blocks have the given size along each of the first axes.
    pub fn positions_in_blocks(
        &self,
        ranks: usize,
        sizes: &[(String, i64)],
        block_sizes: &[PwAff],
    ) -> Result<Map> {
        let space = Space::anonymous(self.axes.len())?;
        let shape = self.grid.shape_on(ranks);
        let mut positions = Vec::new();
        for (number, (axis, count)) in self.axes.iter().zip(shape).enumerate() {
            let cell = PwAff::coordinate(&space, number)?;
            positions.push(axis.position(&cell, count as i64, sizes, block_sizes.get(number))?);
        }
        Ok(Map::from_functions(&space.universe()?, &positions)?)
    }

    /// `{ cell -> [rank] }`.
    pub fn owner(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Map> {
        let positions = self.positions(ranks, sizes)?;
        Ok(positions.apply_range(&self.grid.numbers(ranks)?)?)
    }
}
