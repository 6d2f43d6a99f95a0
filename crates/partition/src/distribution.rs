//! What the user asked for: `A[block, *] onto 4`.

use std::str::FromStr;

use tilewright_model::{Error, Result, Scop, Span};

use crate::{Cut, Grid};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Distribution {
    pub array: String,
    /// `None` for a dimension that stays whole. If all do, every rank has a copy.
    pub cuts: Vec<Option<Cut>>,
    pub grid: Option<Grid>,
    /// Where a file gave it.
    pub span: Option<Span>,
}

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// A later one for the same array wins.
    pub distributions: Vec<Distribution>,
    pub grid: Option<Grid>,
    pub ranks: Option<usize>,
    /// The array whose elements' owners compute the statements that use it.
    pub stationary: Option<String>,
}

impl FromStr for Distribution {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let malformed = || {
            format!(
                "`{text}` is not a distribution such as `A[block, *]` or `A[block, block] onto 4x3 col`"
            )
        };
        let (array, rest) = text.split_once('[').ok_or_else(malformed)?;
        let (formats, rest) = rest.split_once(']').ok_or_else(malformed)?;
        let cut = |format: &str| {
            let format = format
                .split_whitespace()
                .collect::<String>()
                .to_ascii_lowercase();
            let size = format
                .strip_prefix("cyclic(")
                .and_then(|rest| rest.strip_suffix(')')?.parse::<i32>().ok());
            match (format.as_str(), size) {
                ("*", _) => Ok(None),
                ("block", _) => Ok(Some(Cut::Block)),
                ("cyclic", _) => Ok(Some(Cut::Cyclic(1))),
                (_, Some(size @ 1..)) => Ok(Some(Cut::Cyclic(size.into()))),
                _ => Err(format!(
                    "`{format}` is not `block`, `cyclic`, `cyclic(8)` or `*`"
                )),
            }
        };
        let grid = match rest.trim().to_ascii_lowercase().as_str() {
            "" => None,
            onto => Some(onto.strip_prefix("onto").ok_or_else(malformed)?.parse()?),
        };
        let cuts = formats
            .split(',')
            .map(cut)
            .collect::<std::result::Result<_, _>>()?;
        Ok(Distribution {
            array: array.trim().to_owned(),
            cuts,
            grid,
            span: None,
        })
    }
}

impl Distribution {
    pub fn dimensions(&self) -> Vec<usize> {
        (0..self.cuts.len())
            .filter(|dimension| self.cuts[*dimension].is_some())
            .collect()
    }
}

impl Request {
    /// The number of ranks, if anything fixes it.
    pub fn fixed_ranks(&self) -> Option<usize> {
        let grids = self
            .grid
            .iter()
            .chain(self.distributions.iter().filter_map(|it| it.grid.as_ref()));
        self.ranks
            .or_else(|| grids.into_iter().find_map(Grid::ranks))
    }

    /// The grid for an array with so many cut dimensions that names none of its own.
    pub fn grid_for(&self, axes: usize) -> Grid {
        self.grid
            .clone()
            .filter(|grid| grid.axes == axes)
            .unwrap_or_else(|| Grid::open(axes))
    }

    /// Refuses what does not fit the program's arrays, or the number of ranks.
    pub fn check(&self, scop: &Scop) -> Result<()> {
        let fits = |grid: &Grid, span: Option<Span>| match (grid.ranks(), self.fixed_ranks()) {
            (Some(own), Some(all)) if own != all => {
                let message = format!("the grid {grid} has {own} ranks, and the program has {all}");
                Err(Error::invalid(
                    span,
                    message,
                    "give every grid the same number of ranks",
                ))
            }
            _ => Ok(()),
        };
        self.grid.iter().try_for_each(|grid| fits(grid, None))?;
        for distribution in &self.distributions {
            let Distribution {
                array: name,
                cuts,
                grid,
                span,
            } = distribution;
            let Some(array) = scop.array_named(name) else {
                continue;
            };
            let rank = scop[array].rank();
            let axes = distribution.dimensions().len();
            let problem = match grid {
                _ if cuts.len() != rank => {
                    format!(
                        "{name} has {rank} dimensions, and its distribution names {}",
                        cuts.len()
                    )
                }

                Some(grid) if grid.axes != axes => {
                    format!(
                        "{name} is cut along {axes} dimensions, and its grid has {} axes",
                        grid.axes
                    )
                }
                _ => {
                    grid.iter().try_for_each(|grid| fits(grid, *span))?;
                    continue;
                }
            };
            return Err(Error::invalid(
                *span,
                problem,
                "write `block`, `cyclic`, `cyclic(8)` or `*` for each dimension, and cut one per axis of the grid",
            ));
        }
        Ok(())
    }
}
