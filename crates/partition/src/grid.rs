//! Ranks arranged in a grid.
//!
//! A grid gives each rank coordinates. Six ranks as `2x3`, and as `2x3 col`:
//!
//! ```text
//! 0 1 2        0 2 4
//! 3 4 5        1 3 5
//! ```

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use tilewright_isl::{self as isl, Linear, Map, PwAff, Space};

/// The most ranks in a grid.
const MOST_RANKS: usize = 1 << 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Numbering {
    /// The last coordinate varies fastest.
    #[default]
    Row,
    /// The first coordinate varies fastest.
    Column,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grid {
    pub axes: usize,
    /// The ranks along each axis. `None` leaves them to the run, in the most even shape.
    pub shape: Option<Vec<usize>>,
    pub numbering: Numbering,
}

impl Grid {
    pub fn open(axes: usize) -> Grid {
        Grid {
            axes,
            shape: None,
            numbering: Numbering::Row,
        }
    }

    pub fn fixed(shape: Vec<usize>) -> Grid {
        Grid {
            axes: shape.len(),
            shape: Some(shape),
            numbering: Numbering::Row,
        }
    }

    pub fn ranks(&self) -> Option<usize> {
        self.shape.as_ref().map(|shape| shape.iter().product())
    }

    /// The ranks along each axis. An open grid deals the prime factors of `ranks`, largest first,
    /// to its shortest axis, and sorts the axes by length, as Open MPI's `MPI_Dims_create` does.
    /// So 12 = 3 * 2 * 2 ranks on two axes are 4 by 3.
    pub fn shape_on(&self, ranks: usize) -> Vec<usize> {
        if let Some(shape) = &self.shape {
            return shape.clone();
        }
        let mut shape = vec![1; self.axes];
        for factor in prime_factors(ranks).into_iter().rev() {
            if let Some(shortest) = shape.iter_mut().min() {
                *shortest *= factor;
            }
        }
        shape.into_iter().sorted().rev().collect()
    }

    /// `{ coordinates -> [rank] }`.
    pub fn numbers(&self, ranks: usize) -> isl::Result<Map> {
        let space = Space::anonymous(self.axes)?;
        let mut on_grid = space.universe()?;
        for (axis, length) in self.shape_on(ranks).into_iter().enumerate() {
            let coordinate = PwAff::coordinate(&space, axis)?;
            let before_end = coordinate.lt_set(&PwAff::constant(&space, length as i64)?)?;
            on_grid = on_grid
                .intersect(&coordinate.non_negative_set()?)?
                .intersect(&before_end)?;
        }
        let strides = self.strides_on(ranks);
        let number = Linear {
            coefficients: strides.iter().map(|stride| *stride as i64).collect(),
            parameters: Vec::new(),
            constant: 0,
        };
        Map::from_functions(&on_grid, [&number.to_function(&space)?])
    }

    /// How far apart the numbers of neighbours along each axis are.
    pub fn strides_on(&self, ranks: usize) -> Vec<usize> {
        let shape = self.shape_on(ranks);
        let stride = |axis: usize| match self.numbering {
            Numbering::Row => shape[axis + 1..].iter().product::<usize>(),
            Numbering::Column => shape[..axis].iter().product(),
        };
        (0..self.axes).map(stride).collect()
    }
}

/// In ascending order.
fn prime_factors(number: usize) -> Vec<usize> {
    let mut factors = Vec::new();
    let mut rest = number;
    for factor in 2..=number {
        while rest.is_multiple_of(factor) {
            factors.push(factor);
            rest /= factor;
        }
    }
    factors
}

/// The sides of `3x4`, if they are positive and give no more than [`MOST_RANKS`].
fn parse_shape(text: &str) -> Option<Vec<usize>> {
    let mut shape = Vec::new();
    let mut ranks = 1usize;
    for side in text.split('x') {
        let side: usize = side.trim().parse().ok()?;
        ranks = ranks.checked_mul(side)?;
        if !(1..=MOST_RANKS).contains(&ranks) {
            return None;
        }
        shape.push(side);
    }
    Some(shape)
}

/// `3x4`, `3x4 row` or `3x4 col`.
impl FromStr for Grid {
    type Err = String;

    fn from_str(text: &str) -> Result<Grid, String> {
        let lower = text.trim().to_ascii_lowercase();
        let (sides, numbering) = match lower.strip_suffix("col") {
            Some(sides) => (sides, Numbering::Column),
            None => (lower.strip_suffix("row").unwrap_or(&lower), Numbering::Row),
        };
        let Some(shape) = parse_shape(sides) else {
            return Err(format!(
                "`{text}` is not a grid such as `4`, `3x2` or `3x2 col`"
            ));
        };
        Ok(Grid {
            numbering,
            ..Grid::fixed(shape)
        })
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.shape, self.numbering) {
            (None, _) if self.axes == 1 => write!(out, "a line of all ranks"),
            (None, _) => write!(out, "all ranks on {} axes", self.axes),
            (Some(shape), Numbering::Row) => write!(out, "{}", shape.iter().join("x")),
            (Some(shape), Numbering::Column) => write!(out, "{} col", shape.iter().join("x")),
        }
    }
}
