//! The sizes, the axes and the window at which a few tiles of a plan are seen.
//!
//! The tiles of `floor(t/32), floor(i/64)` want about 96 values of `t` and 192 of `i`. Sizes without
//! a value are chosen to give that. Where the program is far larger, the picture is a window on its
//! first iterations.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, PwAff, Set};
use tilewright_model::{self as model, Result};
use tilewright_viz::nest::Statement;
use tilewright_viz::tiles::Selection;

use super::Planned;
use super::tiles::Extent;
use crate::plot::convert::refused;
use crate::plot::defaults::{Sizes, Subject};

/// The most instances that are listed whole.
pub const MOST_INSTANCES: f64 = 60_000.0;
/// Tiles up to this long can be seen with their points in three dimensions.
const LONGEST_IN_SPACE: i64 = 8;
const TILES_ALONG_AN_AXIS: i64 = 3;
const SHORTEST_WINDOW: i64 = 16;
/// An axis gets a window if it is longer than this many of them.
const MOST_WINDOWS: i64 = 4;
/// The first slice is taken and not the middle one, if it has this many times as many instances.
const FULLER: f64 = 1.3;

/// The first and the last value of some iterators.
pub type Ranges = BTreeMap<String, [i64; 2]>;

/// What the user has said about a picture.
#[derive(Clone, Default)]
pub struct Wishes {
    pub selection: Selection,
    pub window: Vec<(String, [i64; 2])>,
}

/// The part of some statements' instances that is drawn.
pub struct Frame {
    pub axes: Vec<String>,
    pub ranges: Ranges,
    /// Narrower ranges, for some iterators.
    pub window: Ranges,
    /// For each iterator, the value at which it is sliced when it is no axis.
    pub slice: BTreeMap<String, i64>,
}

impl Planned<'_> {
    /// The axes that were asked for, or else the two iterators that a grid of ranks divides or that
    /// the plan cuts first. Small tiles get up to three.
    fn axes(&self, statements: &[Statement], selection: &Selection) -> Result<Vec<String>> {
        let (extents, divided) = self.cuts()?;
        let has_small_tiles = self.distributed().is_none()
            && extents
                .iter()
                .all(|extent| extent.length <= LONGEST_IN_SPACE);
        let cut = extents.into_iter().map(|extent| extent.iterator);
        let mut selection = selection.clone();
        selection.preferred = if divided.len() > 1 {
            divided
        } else {
            cut.chain(divided).unique().collect()
        };
        selection
            .preferred
            .retain(|name| selection.slice.iter().all(|(sliced, _)| sliced != name));
        if !has_small_tiles {
            selection.preferred.truncate(2);
        }
        let mut axes = selection.axes_of(statements).map_err(refused)?;
        if selection.axes.is_empty() && !has_small_tiles && axes.len() == 3 {
            let spare = axes
                .iter()
                .rposition(|axis| !selection.preferred.contains(axis));
            axes.remove(spare.unwrap_or(2));
        }
        Ok(axes)
    }

    /// A value for each parameter: the given one, or else one at which a few tiles are seen.
    pub fn sizes(&self, given: &[(String, i64)], selection: &Selection) -> Result<Sizes> {
        let (extents, _) = self.cuts()?;
        let tiled = extents.into_iter().filter(|extent| extent.length > 1);
        let sides = tiled.map(|extent| (extent.iterator, extent.length));
        let subject = Subject {
            statements: self.statements.iter().zip(&self.domains).collect(),
            axes: &self.axes(&self.statements, selection)?,
            sides: &sides.collect_vec(),
            slice: &selection.slice,
        };
        subject.sizes(&self.scop.parameters, given)
    }

    /// The frame for the statements at these positions.
    pub fn frame(&self, members: &[usize], sizes: &Sizes, wishes: &Wishes) -> Result<Frame> {
        let statements = members
            .iter()
            .map(|&member| self.statements[member].clone())
            .collect_vec();
        let mut filled = Vec::new();
        for (statement, &member) in statements.iter().zip(members) {
            let instances = self.domains[member].at(sizes)?;
            if !instances.is_empty()? {
                filled.push((statement, instances));
            }
        }
        let mut frame = Frame {
            axes: self.axes(&statements, &wishes.selection)?,
            ranges: ranges(&filled)?,
            window: wishes.window.iter().cloned().collect(),
            slice: wishes.selection.slice.iter().cloned().collect(),
        };
        if let Some(name) = frame
            .window
            .keys()
            .find(|name| !frame.ranges.contains_key(*name))
        {
            let message = format!("there is no iterator named `{name}`");
            let hint = format!("there are {}", frame.ranges.keys().join(", "));
            return Err(model::Error::invalid(None, message, hint));
        }
        let deepest = filled
            .iter()
            .rev()
            .max_by_key(|(statement, _)| statement.iterators.len());
        if let Some((statement, instances)) = deepest {
            if instances.estimate_count()? > MOST_INSTANCES {
                let (mut extents, divided) = self.cuts()?;
                extents.retain(|extent| !divided.contains(&extent.iterator));
                frame.narrow(&extents, statement, instances)?;
            }
            frame.choose_slice(statement, instances)?;
        }
        for (name, [first, last]) in &frame.ranges {
            frame
                .slice
                .entry(name.clone())
                .or_insert(first.midpoint(*last));
        }
        Ok(frame)
    }
}

pub fn ranges(statements: &[(&Statement, Set)]) -> Result<Ranges> {
    let mut ranges = Ranges::new();
    for (statement, instances) in statements {
        for (position, name) in statement.iterators.iter().enumerate() {
            if let (Some(first), Some(last)) =
                (instances.least(position)?, instances.greatest(position)?)
            {
                let known = ranges.entry(name.clone()).or_insert([first, last]);
                *known = [first.min(known[0]), last.max(known[1])];
            }
        }
    }
    Ok(ranges)
}

/// `{ x in set : first <= x[position] <= last }`.
pub fn between(set: &Set, position: usize, [first, last]: [i64; 2]) -> Result<Set> {
    let space = set.space()?;
    let coordinate = PwAff::coordinate(&space, position)?;
    let from_first = PwAff::constant(&space, first)?.le_set(&coordinate)?;
    let up_to_last = coordinate.le_set(&PwAff::constant(&space, last)?)?;
    Ok(set.intersect(&from_first)?.intersect(&up_to_last)?)
}

impl Frame {
    /// Gives each iterator with very many tiles a window on the first few.
    fn narrow(&mut self, extents: &[Extent], statement: &Statement, instances: &Set) -> Result<()> {
        for (position, name) in statement.iterators.iter().enumerate() {
            let Some(extent) = extents.iter().find(|extent| extent.iterator == *name) else {
                continue;
            };
            let rest = self.clipped(statement, instances)?;
            let wanted = (TILES_ALONG_AN_AXIS * extent.length).max(SHORTEST_WINDOW);
            if let (Some(first), Some(last)) = (rest.least(position)?, rest.greatest(position)?)
                && last - first >= MOST_WINDOWS * wanted
                && !self.slice.contains_key(name)
            {
                self.window
                    .entry(name.clone())
                    .or_insert([first, first + wanted - 1]);
            }
        }
        Ok(())
    }

    /// The values of an iterator that are in the window.
    pub fn shown(&self, iterator: &str) -> Option<[i64; 2]> {
        self.window
            .get(iterator)
            .or(self.ranges.get(iterator))
            .copied()
    }

    /// The statement's instances within the window.
    pub fn clipped(&self, statement: &Statement, instances: &Set) -> Result<Set> {
        let mut clipped = instances.clone();
        for (position, name) in statement.iterators.iter().enumerate() {
            if let Some(&range) = self.window.get(name) {
                clipped = between(&clipped, position, range)?;
            }
        }
        Ok(clipped)
    }

    /// Slices each iterator that is no axis in the middle, or at its start if far more is there.
    fn choose_slice(&mut self, statement: &Statement, instances: &Set) -> Result<()> {
        let mut rest = self.clipped(statement, instances)?;
        for (position, name) in statement.iterators.iter().enumerate() {
            if self.axes.contains(name) {
                continue;
            }
            let (Some(first), Some(last)) = (rest.least(position)?, rest.greatest(position)?)
            else {
                break;
            };
            let count_at = |value| rest.fix(Dim::Set, position, value)?.estimate_count();
            let middle = first.midpoint(last);
            let chosen = if count_at(first)? > FULLER * count_at(middle)? {
                first
            } else {
                middle
            };
            let value = *self.slice.entry(name.clone()).or_insert(chosen);
            rest = rest.fix(Dim::Set, position, value)?;
        }
        Ok(())
    }
}
