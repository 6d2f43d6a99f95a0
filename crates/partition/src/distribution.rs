//! The distributions of arrays over ranks that the user asked for.
//!
//! `A[block, *] onto 4` cuts the rows of `A` into four blocks and leaves each row whole. The
//! formats mean what they mean to `MPI_Type_create_darray`. Any other layout is an *owner map* in isl
//! notation, such as `{ A[i, j] -> [(i + j) mod 4] }`, which gives each element its rank.

use std::str::FromStr;

use itertools::Itertools;
use tilewright_isl::{Dim, Map};
use tilewright_model::{Error, Result, Scop, Span};

use crate::{Cut, Grid};

const MOST_RANKS_ON_AXIS: i64 = 4096;

/// How one array is to be dealt to the ranks. `A[block, *]` has `cuts: [Some(Block), None]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Distribution {
    pub array: String,
    /// `None` for a dimension that stays whole. If no dimension is cut, every rank has a copy.
    pub cuts: Vec<Option<Cut>>,
    /// `{ element -> its rank's coordinates }`, in place of cuts.
    pub owner_map: Option<String>,
    pub grid: Option<Grid>,
    /// Where the distribution is written, if it comes from a file.
    pub span: Option<Span>,
}

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// Of two distributions for the same array, the later wins.
    pub distributions: Vec<Distribution>,
    pub grid: Option<Grid>,
    pub ranks: Option<usize>,
    /// The array whose elements' owners compute the statements that use it.
    pub stationary: Option<String>,
}

/// One dimension's format. `*` gives `None`.
fn parse_cut(text: &str) -> std::result::Result<Option<Cut>, String> {
    let format = text.split_whitespace().join("").to_ascii_lowercase();
    match format.as_str() {
        "*" => return Ok(None),
        "block" => return Ok(Some(Cut::Block)),
        "cyclic" => return Ok(Some(Cut::Cyclic(1))),
        _ => {}
    }
    if let Some(rest) = format.strip_prefix("cyclic(")
        && let Some(digits) = rest.strip_suffix(')')
        && let Ok(size @ 1..) = digits.parse::<i32>()
    {
        return Ok(Some(Cut::Cyclic(size.into())));
    }
    Err(format!(
        "`{format}` is not `block`, `cyclic`, `cyclic(8)` or `*`"
    ))
}

impl FromStr for Distribution {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        if text.contains('{') {
            return Distribution::of_owner_map(text);
        }
        let malformed = || {
            format!(
                "`{text}` is not a distribution such as `A[block, *]` or `A[block, block] onto 4x3 col`"
            )
        };
        let (array, rest) = text.split_once('[').ok_or_else(malformed)?;
        let (formats, rest) = rest.split_once(']').ok_or_else(malformed)?;
        let grid = match rest.trim().to_ascii_lowercase().as_str() {
            "" => None,
            onto => Some(onto.strip_prefix("onto").ok_or_else(malformed)?.parse()?),
        };
        Ok(Distribution {
            array: array.trim().to_owned(),
            cuts: formats.split(',').map(parse_cut).try_collect()?,
            owner_map: None,
            grid,
            span: None,
        })
    }
}

impl Distribution {
    /// The grid has as many ranks along each axis as the map gives values there.
    fn of_owner_map(text: &str) -> std::result::Result<Self, String> {
        let read = || -> tilewright_isl::Result<_> {
            let map: Map = text.parse()?;
            let mut shape = Vec::new();
            for axis in 0..map.dim(Dim::Out)? {
                let owners = map.range()?;
                shape.push(match (owners.least(axis)?, owners.greatest(axis)?) {
                    (Some(0..), Some(last @ ..MOST_RANKS_ON_AXIS)) => last as usize + 1,
                    _ => 0,
                });
            }
            let is_grid = !shape.is_empty() && !shape.contains(&0) && map.is_single_valued()?;
            Ok((
                map.name(Dim::In)?.filter(|_| is_grid),
                map.dim(Dim::In)?,
                shape,
            ))
        };
        let (array, rank, shape) = read().map_err(|error| error.to_string())?;
        let Some(array) = array else {
            return Err(format!(
                "an owner map gives each element of an array one tuple of numbers from 0 to {}, \
                 as in `{{ A[i, j] -> [(i + j) mod 4] }}`",
                MOST_RANKS_ON_AXIS - 1
            ));
        };
        Ok(Distribution {
            array,
            cuts: vec![None; rank],
            owner_map: Some(text.to_owned()),
            grid: Some(shape.iter().join("x").parse()?),
            span: None,
        })
    }

    /// The dimensions that are cut.
    pub fn dimensions(&self) -> Vec<usize> {
        self.cuts.iter().positions(Option::is_some).collect()
    }

    /// Refuses the distribution unless it has a format for each dimension of the array, and a cut
    /// for each axis of its grid.
    fn check_shape(&self, array_dimensions: usize) -> Result<()> {
        let name = &self.array;
        let refuse = |problem: String| {
            let hint = "write `block`, `cyclic`, `cyclic(8)` or `*` for each dimension, and cut one per axis of the grid";
            Err(Error::invalid(self.span, problem, hint))
        };
        if self.cuts.len() != array_dimensions {
            return refuse(format!(
                "{name} has {array_dimensions} dimensions, and its distribution names {}",
                self.cuts.len()
            ));
        }
        let axes = self.dimensions().len();
        if let Some(grid) = &self.grid
            && self.owner_map.is_none()
            && grid.axes != axes
        {
            return refuse(format!(
                "{name} is cut along {axes} dimensions, and its grid has {} axes",
                grid.axes
            ));
        }
        Ok(())
    }
}

impl Request {
    /// The number of ranks, if anything fixes it.
    pub fn fixed_ranks(&self) -> Option<usize> {
        let of_arrays = self.distributions.iter().flat_map(|given| &given.grid);
        let mut grids = self.grid.iter().chain(of_arrays);
        self.ranks.or_else(|| grids.find_map(Grid::ranks))
    }

    /// The grid for an array that is cut along `axes` dimensions and has no grid of its own.
    pub fn grid_for(&self, axes: usize) -> Grid {
        match &self.grid {
            Some(grid) if grid.axes == axes => grid.clone(),
            _ => Grid::open(axes),
        }
    }

    /// Refuses what does not fit the program's arrays, or the number of ranks.
    pub fn check(&self, scop: &Scop) -> Result<()> {
        if let Some(grid) = &self.grid {
            self.check_ranks(grid, None)?;
        }
        for distribution in &self.distributions {
            // Another region of the file may have the array.
            let Some(array) = scop.array_named(&distribution.array) else {
                continue;
            };
            distribution.check_shape(scop[array].rank())?;
            if let Some(grid) = &distribution.grid {
                self.check_ranks(grid, distribution.span)?;
            }
        }
        Ok(())
    }

    fn check_ranks(&self, grid: &Grid, span: Option<Span>) -> Result<()> {
        if let Some(on_grid) = grid.ranks()
            && let Some(all) = self.fixed_ranks()
            && on_grid != all
        {
            return Err(Error::invalid(
                span,
                format!("the grid {grid} has {on_grid} ranks, and the program has {all}"),
                "give every grid the same number of ranks",
            ));
        }
        Ok(())
    }
}
