//! Ranks arranged in a grid.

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
    pub fn shape_on(&self, ranks: usize) -> Vec<usize> {
        self.shape.clone().unwrap_or_else(|| {
            let mut factors = Vec::new();
            let mut rest = ranks;
            for factor in 2..=ranks {
                while rest % factor == 0 {
                    factors.push(factor);
                    rest /= factor;
                }
            }
            let mut shape = vec![1; self.axes];
            for factor in factors.into_iter().rev() {
                shape
                    .iter_mut()
                    .min()
                    .into_iter()
                    .for_each(|shortest| *shortest *= factor);
            }
            shape.into_iter().sorted().rev().collect()
        })
    }

    /// `{ coordinates -> [rank] }`.
    pub fn numbers(&self, ranks: usize) -> isl::Result<Map> {
        let space = Space::anonymous(self.axes)?;
        let mut all = space.universe()?;
        for (axis, length) in self.shape_on(ranks).into_iter().enumerate() {
            let coordinate = PwAff::coordinate(&space, axis)?;
            let inside = coordinate.lt_set(&PwAff::constant(&space, length as i64)?)?;
            all = all
                .intersect(&coordinate.non_negative_set()?)?
                .intersect(&inside)?;
        }
        let coefficients = self
            .strides_on(ranks)
            .into_iter()
            .map(|stride| stride as i64)
            .collect();
        Map::from_functions(
            &all,
            [&Linear {
                coefficients,
                parameters: Vec::new(),
                constant: 0,
            }
            .to_function(&space)?],
        )
    }

    /// How far apart the numbers of neighbours along each axis are.
    pub fn strides_on(&self, ranks: usize) -> Vec<usize> {
        let shape = self.shape_on(ranks);
        let faster = |axis: usize| {
            if self.numbering == Numbering::Row {
                &shape[axis + 1..]
            } else {
                &shape[..axis]
            }
        };
        (0..self.axes)
            .map(|axis| faster(axis).iter().product())
            .collect()
    }
}

/// `3x4`, `3x4 row` or `3x4 col`.
impl FromStr for Grid {
    type Err = String;

    fn from_str(text: &str) -> Result<Grid, String> {
        let lower = text.trim().to_ascii_lowercase();
        let (shape, numbering) = match lower.strip_suffix("col") {
            Some(shape) => (shape, Numbering::Column),
            None => (lower.strip_suffix("row").unwrap_or(&lower), Numbering::Row),
        };
        let shape: Option<Vec<usize>> = shape
            .split('x')
            .map(|side| side.trim().parse().ok().filter(|side| *side > 0))
            .collect();
        let fits = |shape: &Vec<usize>| {
            shape
                .iter()
                .try_fold(1usize, |ranks, side| ranks.checked_mul(*side))
                .is_some_and(|ranks| ranks <= MOST_RANKS)
        };
        let shape = shape
            .filter(fits)
            .ok_or_else(|| format!("`{text}` is not a grid such as `4`, `3x2` or `3x2 col`"))?;
        Ok(Grid {
            numbering,
            ..Grid::fixed(shape)
        })
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            None if self.axes == 1 => write!(out, "a line of all ranks"),
            None => write!(out, "all ranks on {} axes", self.axes),
            Some(shape) => write!(
                out,
                "{}{}",
                shape.iter().join("x"),
                if self.numbering == Numbering::Column {
                    " col"
                } else {
                    ""
                }
            ),
        }
    }
}
