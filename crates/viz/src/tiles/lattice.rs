//! Gives each instance a cell of its own: a floor, a row and a column.
//!
//! Iterators of one name share an axis. A statement outside a loop stands in the *margin* of that
//! loop's axis. Along the outermost axis, separate nests follow each other, and each iteration has
//! a *lane* for each statement that would cover an earlier one:
//!
//! ```text
//! for t                 t = 1   . C C C      A stands in the margin of i.
//!   A                           A B B B      C would cover B, so it gets a lane of its own.
//!   for i: B            t = 0   . C C C
//!   for i: C                    A B B B
//! ```

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::selection::{AxisIterators, Selection};
use crate::figure::round_values;
use crate::nest::Nest;
use crate::{Error, Result};

/// Floor, row and column.
pub type Cell = [i64; 3];
/// The positions of the floor, the row and the column in a cell.
pub const FLOORS: usize = 0;
pub const ROWS: usize = 1;
pub const COLUMNS: usize = 2;

/// Along a longer axis, the reader cannot tell single cells apart.
const MOST_COUNTABLE_CELLS: i64 = 24;

/// Where an instance stands along an axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Position {
    Before,
    At(i64),
    After,
}

/// The part of an axis that holds the values `first`, `first + step`, .. and the margins around
/// them.
#[derive(Debug, Clone)]
struct Stretch {
    /// The stretch's first cell along the axis.
    start: i64,
    first: i64,
    step: i64,
    count: i64,
    has_margin_before: bool,
    has_margin_after: bool,
    /// How many cells each value and each margin takes.
    lanes: i64,
}

impl Stretch {
    /// The shortest stretch that has all `positions`. With `skips_gaps`, the values 0, 4, 8 are
    /// adjacent.
    fn around(positions: impl Iterator<Item = Position>, skips_gaps: bool) -> Stretch {
        let mut has_margin_before = false;
        let mut has_margin_after = false;
        let mut range = None;
        let mut spacing = 0;
        for position in positions {
            match position {
                Position::Before => has_margin_before = true,
                Position::After => has_margin_after = true,
                Position::At(value) => {
                    let (least, most) = range.unwrap_or((value, value));
                    spacing = gcd(spacing, value - least);
                    range = Some((value.min(least), value.max(most)));
                }
            }
        }
        let (first, last) = range.unwrap_or((0, -1));
        let step = if skips_gaps { spacing.max(1) } else { 1 };
        Stretch {
            start: 0,
            first,
            step,
            count: (last - first) / step + 1,
            has_margin_before,
            has_margin_after,
            lanes: 1,
        }
    }

    fn value(&self, index: i64) -> i64 {
        self.first + index * self.step
    }

    /// The cell of the position's first lane.
    fn cell(&self, position: Position) -> i64 {
        let margin = i64::from(self.has_margin_before);
        let slot = match position {
            Position::Before => 0,
            Position::At(value) => margin + (value - self.first) / self.step,
            Position::After => margin + self.count,
        };
        self.start + slot * self.lanes
    }

    /// The first cell after the stretch.
    fn end(&self) -> i64 {
        self.cell(Position::After) + i64::from(self.has_margin_after) * self.lanes
    }
}

pub fn gcd(first: i64, second: i64) -> i64 {
    if second == 0 {
        first.abs()
    } else {
        gcd(second, first % second)
    }
}

/// The iterator's values along one axis of the lattice.
#[derive(Debug, Clone, Default)]
pub struct Ruler {
    /// Empty for an axis that the nest lacks.
    pub name: String,
    /// The outermost axis has a stretch for each nest. Every other axis has a single stretch.
    stretches: Vec<Stretch>,
}

impl Ruler {
    pub fn length(&self) -> i64 {
        self.stretches.last().map_or(1, Stretch::end).max(1)
    }

    /// Whether several statements or nests follow each other along this axis.
    pub fn has_lanes(&self) -> bool {
        self.stretches.len() > 1 || self.stretches.iter().any(|stretch| stretch.lanes > 1)
    }

    /// The longest of its values, as text.
    pub fn widest(&self) -> String {
        self.stretches
            .iter()
            .flat_map(|stretch| [stretch.first, stretch.value(stretch.count - 1)])
            .map(|value| value.to_string())
            .max_by_key(String::len)
            .unwrap_or_default()
    }

    /// Ticks at round values, at least `room` cells apart. Each tick is the cell in the middle of a
    /// value's lanes, and that value.
    pub fn ticks(&self, room: f64) -> Vec<(f64, i64)> {
        let mut ticks = Vec::new();
        for stretch in self.stretches.iter().filter(|stretch| stretch.count > 0) {
            let most = ((stretch.count * stretch.lanes) as f64 / room) as usize;
            // Among so many cells, a round value need not have one of its own.
            let values = if stretch.step == 1 || stretch.count > MOST_COUNTABLE_CELLS {
                round_values(stretch.first, stretch.value(stretch.count - 1), most)
            } else {
                let indices = round_values(0, stretch.count - 1, most);
                indices
                    .into_iter()
                    .map(|index| stretch.value(index))
                    .collect()
            };
            for value in values {
                let slots = (value - stretch.first) as f64 / stretch.step as f64;
                let first_lane =
                    stretch.cell(Position::At(stretch.first)) as f64 + slots * stretch.lanes as f64;
                ticks.push((first_lane + (stretch.lanes - 1) as f64 / 2.0, value));
            }
        }
        ticks
    }
}

/// An instance with its cell.
#[derive(Debug, Clone, Copy)]
pub struct Placed {
    pub instance: usize,
    pub statement: usize,
    pub cell: Cell,
}

#[derive(Debug, Clone)]
pub struct Lattice {
    /// The instances in the slice, statement by statement.
    pub placed: Vec<Placed>,
    /// For the floors, the rows and the columns.
    pub rulers: [Ruler; 3],
    /// The value of each iterator that is no axis.
    pub slice: Vec<(String, i64)>,
}

impl Lattice {
    pub fn new(nest: &Nest, selection: &Selection) -> Result<Lattice> {
        let axes = selection.axes_of(&nest.statements)?;
        let mut on_axes = Vec::new();
        for statement in &nest.statements {
            // A nest with fewer than three axes lacks the floors first, and then the rows.
            let mut iterators = vec![None; 3 - axes.len()];
            iterators.extend(selection.axis_iterators(statement, &axes, &nest.statements));
            on_axes.push(iterators);
        }
        let slice = selection.slice_of(nest, &on_axes)?;
        let projection = Projection { nest, on_axes };
        let mut lattice = Lattice {
            placed: unplaced(nest, &slice.instances)?,
            rulers: [FLOORS, ROWS, COLUMNS].map(|axis| Ruler {
                name: projection.axis_name(axis),
                stretches: Vec::new(),
            }),
            slice: slice.values,
        };
        // A line of instances has its statements in rows, so the outermost axis is never the
        // columns.
        let outermost = if axes.len() == 3 { FLOORS } else { ROWS };
        for inner in outermost + 1..=COLUMNS {
            lattice.place_along_inner(inner, &projection);
        }
        let gap_between_nests = if axes.len() == 2 { 1 } else { 0 };
        lattice.place_along_outermost(outermost, gap_between_nests, &projection);
        Ok(lattice)
    }

    fn place_along_inner(&mut self, axis: usize, projection: &Projection) {
        let stretch = projection.stretch(&self.placed, axis);
        for placed in &mut self.placed {
            placed.cell[axis] = stretch.cell(projection.position(placed, axis));
        }
        self.rulers[axis].stretches.push(stretch);
    }

    /// Gives each nest a stretch of its own. The inner coordinates must be known already.
    fn place_along_outermost(&mut self, axis: usize, gap: i64, projection: &Projection) {
        let group = |placed: &Placed| projection.nest.statements[placed.statement].group;
        self.placed
            .sort_by_key(|placed| (group(placed), placed.statement));
        let mut start = 0;
        for members in self
            .placed
            .chunk_by_mut(|first, second| group(first) == group(second))
        {
            let lane_of = projection.lanes(members, axis);
            let mut stretch = projection.stretch(members, axis);
            stretch.start = start;
            stretch.lanes = lane_of.values().max().map_or(1, |last| last + 1);
            for placed in members {
                let first_lane = stretch.cell(projection.position(placed, axis));
                placed.cell[axis] = first_lane + lane_of[&placed.statement];
            }
            start = stretch.end() + gap;
            self.rulers[axis].stretches.push(stretch);
        }
    }

    pub fn size(&self) -> Cell {
        self.rulers.each_ref().map(Ruler::length)
    }

    pub fn has_floors(&self) -> bool {
        !self.rulers[FLOORS].name.is_empty()
    }
}

/// The instances, all in the cell at the origin.
fn unplaced(nest: &Nest, instances: &[usize]) -> Result<Vec<Placed>> {
    let mut placed = Vec::new();
    for &instance in instances {
        let coordinates = &nest.instances[instance].coordinates;
        if coordinates
            .iter()
            .any(|value| value.unsigned_abs() >= 1 << 48)
        {
            let message = "a coordinate is too large to draw";
            return Err(Error::refused(message, "keep all below 2^48"));
        }
        placed.push(Placed {
            instance,
            statement: nest.instances[instance].statement,
            cell: [0; 3],
        });
    }
    Ok(placed)
}

/// How a nest's iterators lie on the three axes.
struct Projection<'a> {
    nest: &'a Nest,
    /// For each statement, which of its iterators runs along each axis.
    on_axes: Vec<AxisIterators>,
}

impl Projection<'_> {
    /// The names of all iterators that run along an axis.
    fn axis_name(&self, axis: usize) -> String {
        let statements = self.nest.statements.iter().zip(&self.on_axes);
        statements
            .filter_map(|(statement, on_axes)| statement.iterators.get(on_axes[axis]?))
            .unique()
            .join(", ")
    }

    fn position(&self, placed: &Placed, axis: usize) -> Position {
        if let Some(iterator) = self.on_axes[placed.statement][axis] {
            return Position::At(self.nest.instances[placed.instance].coordinates[iterator]);
        }
        let statements = &self.nest.statements;
        let follows_loop = (0..placed.statement).any(|earlier| {
            statements[earlier].group == statements[placed.statement].group
                && self.on_axes[earlier][axis].is_some()
        });
        if follows_loop {
            Position::After
        } else {
            Position::Before
        }
    }

    fn stretch(&self, members: &[Placed], axis: usize) -> Stretch {
        // In a picture of a bare set, the gaps are what the reader wants to see.
        let skips_gaps = !self.nest.tilings.is_empty();
        let positions = members.iter().map(|placed| self.position(placed, axis));
        Stretch::around(positions, skips_gaps)
    }

    /// The lane of each statement of one nest. A statement shares the latest lane unless it would
    /// cover an instance there.
    fn lanes(&self, members: &[Placed], axis: usize) -> BTreeMap<usize, i64> {
        let spot = |placed: &Placed| (self.position(placed, axis), placed.cell);
        let mut lane_of = BTreeMap::new();
        let mut lane = 0;
        let mut taken = HashSet::new();
        let mut statements = members
            .chunk_by(|first, second| first.statement == second.statement)
            .peekable();
        while let Some(instances) = statements.next() {
            if instances.iter().any(|placed| taken.contains(&spot(placed))) {
                lane += 1;
                taken.clear();
            }
            lane_of.insert(instances[0].statement, lane);
            // Nothing can cover the last statement, and it may have millions of instances.
            if statements.peek().is_some() {
                taken.extend(instances.iter().map(spot));
            }
        }
        lane_of
    }
}
