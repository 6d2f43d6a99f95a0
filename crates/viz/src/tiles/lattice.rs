//! A cell of its own for each instance: a floor, a row and a column.
//!
//! Iterators of one name share an axis. A statement outside a loop stands in the margin of that loop's
//! axis. Along the outermost axis, separate nests follow each other, and each iteration has a *lane*
//! for each statement that would cover an earlier one.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use crate::figure::round_values;
use crate::nest::{Instance, Nest, Statement};
use crate::{Error, Result};

/// Floor, row and column.
pub type Cell = [i64; 3];

/// The part of a nest to draw. What is left open is chosen.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Up to three iterators. The last runs across.
    pub axes: Vec<String>,
    /// Values for other iterators.
    pub slice: Vec<(String, i64)>,
    /// The iterators that make the best axes, where a nest has more than three.
    pub preferred: Vec<String>,
}

impl Selection {
    /// The axes that were asked for, or else up to three loops of the deepest statement that are not
    /// sliced: preferred ones first, then outer ones.
    pub fn axes_of(&self, statements: &[Statement]) -> Result<Vec<String>> {
        let known = statements
            .iter()
            .flat_map(|it| &it.iterators)
            .unique()
            .collect_vec();
        let named = self
            .axes
            .iter()
            .chain(self.slice.iter().map(|(name, _)| name))
            .collect_vec();
        if let Some(name) = named.iter().find(|name| !known.contains(name)) {
            let hint = if known.is_empty() {
                "none".to_owned()
            } else {
                known.iter().join(", ")
            };
            return Err(Error::refused(
                format!("there is no iterator named `{name}`"),
                format!("there are {hint}"),
            ));
        } else if let Some(name) = named.iter().duplicates().next() {
            let hint = "name each iterator once, in --axes or in --slice";
            return Err(Error::refused(format!("`{name}` is named twice"), hint));
        } else if self.axes.len() > 3 {
            return Err(Error::refused(
                "a picture has at most 3 axes",
                "fix the other iterators with --slice",
            ));
        } else if !self.axes.is_empty() {
            return Ok(self.axes.clone());
        }
        let free = |it: &Statement| {
            it.iterators
                .iter()
                .filter(|name| !named.contains(name))
                .cloned()
                .collect_vec()
        };
        let deepest = statements
            .iter()
            .rev()
            .map(free)
            .max_by_key(Vec::len)
            .unwrap_or_default();
        let best = deepest
            .into_iter()
            .enumerate()
            .sorted_by_key(|(_, name)| !self.preferred.contains(name))
            .take(3);
        Ok(best.sorted().map(|(_, name)| name).collect())
    }

    /// For each axis, the statement's iterator along it: the one of that name, or else a spare one
    /// that is never in a nest with it.
    fn along(
        &self,
        statement: &Statement,
        axes: &[String],
        all: &[Statement],
    ) -> Vec<Option<usize>> {
        // A shallow nest with names of its own lies along the inner axes.
        let own = all
            .iter()
            .filter(|it| it.group == statement.group)
            .collect_vec();
        let is_apart = own
            .iter()
            .all(|it| !it.iterators.iter().any(|name| axes.contains(name)));
        let depth = own
            .iter()
            .map(|it| it.iterators.len())
            .max()
            .filter(|_| is_apart)
            .unwrap_or(axes.len());
        let mut found: Vec<Option<usize>> = vec![None; axes.len().saturating_sub(depth)];
        for axis in &axes[found.len()..] {
            let is_spare = |name: &String| {
                !axes.contains(name)
                    && !self.slice.iter().any(|(sliced, _)| sliced == name)
                    && !all
                        .iter()
                        .any(|it| it.iterators.contains(name) && it.iterators.contains(axis))
            };
            let spare = statement
                .iterators
                .iter()
                .positions(is_spare)
                .find(|it| !found.contains(&Some(*it)));
            found.push(
                statement
                    .iterators
                    .iter()
                    .position(|name| name == axis)
                    .or(spare),
            );
        }
        found
    }
}

/// The values `first`, `first + step`, .. of an iterator, and the margins around them.
#[derive(Debug, Clone, Default)]
struct Span {
    start: i64,
    first: i64,
    step: i64,
    count: i64,
    margins: [bool; 2],
    lanes: i64,
}

/// Where an instance stands along an axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Position {
    Before,
    At(i64),
    After,
}

impl Span {
    fn around(positions: impl Iterator<Item = Position>, skips_gaps: bool) -> Span {
        let mut margins = [false; 2];
        let mut known = None;
        for position in positions {
            match position {
                Position::At(value) => {
                    let (least, most, step) = known.unwrap_or((value, value, 0));
                    known = Some((value.min(least), value.max(most), gcd(step, value - least)));
                }
                margin => margins[usize::from(margin == Position::After)] = true,
            }
        }
        let (first, last, step) = known.unwrap_or((0, -1, 1));
        let step = if skips_gaps { step.max(1) } else { 1 };
        Span {
            start: 0,
            first,
            step,
            count: (last - first) / step + 1,
            margins,
            lanes: 1,
        }
    }

    /// The cell of the position's first lane.
    fn cell(&self, position: Position) -> i64 {
        let slot = match position {
            Position::Before => 0,
            Position::At(value) => i64::from(self.margins[0]) + (value - self.first) / self.step,
            Position::After => i64::from(self.margins[0]) + self.count,
        };
        self.start + slot * self.lanes
    }

    fn end(&self) -> i64 {
        self.cell(Position::After) + i64::from(self.margins[1]) * self.lanes
    }
}

pub fn gcd(first: i64, second: i64) -> i64 {
    if second == 0 {
        first.abs()
    } else {
        gcd(second, first % second)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Ruler {
    /// Empty for an axis that the nest lacks.
    pub name: String,
    spans: Vec<Span>,
}

impl Ruler {
    pub fn length(&self) -> i64 {
        self.spans.last().map_or(1, Span::end).max(1)
    }

    /// Whether statements take turns along it.
    pub fn has_lanes(&self) -> bool {
        self.spans.len() > 1 || self.spans.iter().any(|span| span.lanes > 1)
    }

    /// The longest of its values, as text.
    pub fn widest(&self) -> String {
        let ends = self
            .spans
            .iter()
            .flat_map(|it| [it.first, it.first + (it.count - 1) * it.step]);
        ends.map(|value| value.to_string())
            .max_by_key(String::len)
            .unwrap_or_default()
    }

    /// Round values at least `room` cells apart, each in the middle of its lanes.
    pub fn ticks(&self, room: f64) -> Vec<(f64, i64)> {
        let mut ticks = Vec::new();
        for span in self.spans.iter().filter(|span| span.count > 0) {
            let most = ((span.count * span.lanes) as f64 / room) as usize;
            let values = match span.step {
                1 => round_values(span.first, span.first + span.count - 1, most),
                step => round_values(0, span.count - 1, most)
                    .iter()
                    .map(|slot| span.first + slot * step)
                    .collect(),
            };
            let middle =
                |value| span.cell(Position::At(value)) as f64 + (span.lanes - 1) as f64 / 2.0;
            ticks.extend(values.into_iter().map(|value| (middle(value), value)));
        }
        ticks
    }
}

#[derive(Debug, Clone)]
pub struct Lattice {
    /// The instances in the slice, each with its cell.
    pub cells: Vec<(usize, Cell)>,
    pub rulers: [Ruler; 3],
    /// The value of each iterator that is no axis.
    pub slice: Vec<(String, i64)>,
}

impl Lattice {
    pub fn new(nest: &Nest, selection: &Selection) -> Result<Lattice> {
        let axes = selection.axes_of(&nest.statements)?;
        let along = nest
            .statements
            .iter()
            .map(|it| selection.along(it, &axes, &nest.statements))
            .collect_vec();
        let (shown, slice) = sliced(nest, selection, &along)?;
        if shown
            .iter()
            .flat_map(|it| &nest.instances[*it].coordinates)
            .any(|value| value.unsigned_abs() >= 1 << 48)
        {
            return Err(Error::refused(
                "a coordinate is too large to draw",
                "keep all below 2^48",
            ));
        }
        // A line of instances has its statements in rows, so the outermost axis is never the columns.
        let outermost = usize::from(axes.len() < 3);
        let first_axis = 3 - axes.len();
        let position = |instance: usize, ruler: usize| {
            let Instance {
                statement,
                coordinates,
            } = &nest.instances[instance];
            let Some(axis) = ruler.checked_sub(first_axis) else {
                return Position::Before;
            };
            let is_in_group =
                |other: &usize| nest.statements[*other].group == nest.statements[*statement].group;
            match along[*statement][axis] {
                Some(iterator) => Position::At(coordinates[iterator]),
                None if (0..*statement)
                    .filter(is_in_group)
                    .any(|it| along[it][axis].is_some()) =>
                {
                    Position::After
                }
                None => Position::Before,
            }
        };
        let skips_gaps = !nest.tilings.is_empty();
        let mut rulers: [Ruler; 3] = Default::default();
        for (axis, ruler) in rulers[first_axis..].iter_mut().enumerate() {
            let names = nest
                .statements
                .iter()
                .zip(&along)
                .filter_map(|(it, along)| it.iterators.get(along[axis]?));
            ruler.name = names.unique().join(", ");
        }
        let mut cells = shown
            .iter()
            .map(|instance| (*instance, [0; 3]))
            .collect_vec();
        for inner in outermost + 1..3 {
            let span = Span::around(shown.iter().map(|it| position(*it, inner)), skips_gaps);
            cells
                .iter_mut()
                .for_each(|(instance, cell)| cell[inner] = span.cell(position(*instance, inner)));
            rulers[inner].spans.push(span);
        }
        let statement = |instance: usize| nest.instances[instance].statement;
        let group = |instance: usize| nest.statements[statement(instance)].group;
        cells.sort_by_key(|(instance, _)| (group(*instance), statement(*instance)));
        for members in cells.chunk_by_mut(|first, second| group(first.0) == group(second.0)) {
            let mut span = Span::around(
                members.iter().map(|(it, _)| position(*it, outermost)),
                skips_gaps,
            );
            let gap = i64::from(axes.len() == 2);
            span.start = rulers[outermost]
                .spans
                .last()
                .map_or(0, |last| last.end() + gap);
            let mut taken = HashSet::new();
            let mut lanes = BTreeMap::new();
            for own in members.chunk_by(|first, second| statement(first.0) == statement(second.0)) {
                let spots = || {
                    own.iter()
                        .map(|(instance, cell)| (position(*instance, outermost), *cell))
                };
                if spots().any(|spot| taken.contains(&spot)) {
                    span.lanes += 1;
                    taken.clear();
                }
                taken.extend(spots().take(if own.len() == members.len() {
                    0
                } else {
                    own.len()
                }));
                lanes.insert(statement(own[0].0), span.lanes - 1);
            }
            for (instance, cell) in members {
                cell[outermost] =
                    span.cell(position(*instance, outermost)) + lanes[&statement(*instance)];
            }
            rulers[outermost].spans.push(span);
        }
        Ok(Lattice {
            cells,
            rulers,
            slice,
        })
    }

    pub fn size(&self) -> Cell {
        [0, 1, 2].map(|axis| self.rulers[axis].length())
    }

    pub fn has_floors(&self) -> bool {
        !self.rulers[0].name.is_empty()
    }
}

type Slice = Vec<(String, i64)>;

/// The instances that are drawn, and the slice that they lie in. An iterator that is neither an
/// axis nor sliced takes the value at which there are most instances.
fn sliced(
    nest: &Nest,
    selection: &Selection,
    along: &[Vec<Option<usize>>],
) -> Result<(Vec<usize>, Slice)> {
    let hidden = nest.statements.iter().zip(along).map(|(statement, along)| {
        statement
            .iterators
            .iter()
            .enumerate()
            .filter(|(position, _)| !along.contains(&Some(*position)))
            .collect_vec()
    });
    let hidden = hidden.collect_vec();
    let mut slice = Vec::new();
    let mut shown = (0..nest.instances.len()).collect_vec();
    let given = selection.slice.iter().map(|(name, _)| name);
    for name in given
        .chain(hidden.iter().flatten().map(|(_, name)| *name))
        .unique()
    {
        let value_of = |instance: &usize| {
            let Instance {
                statement,
                coordinates,
            } = &nest.instances[*instance];
            hidden[*statement]
                .iter()
                .find(|(_, own)| *own == name)
                .map(|(position, _)| coordinates[*position])
        };
        let counts = shown.iter().filter_map(value_of).counts();
        let fullest = counts
            .iter()
            .max_by_key(|(value, count)| (**count, -**value))
            .map(|(value, _)| *value);
        let given = selection
            .slice
            .iter()
            .find(|(given, _)| given == name)
            .map(|(_, value)| *value);
        let Some(value) = given.or(fullest) else {
            continue;
        };
        if !counts.contains_key(&value) {
            let range = counts.keys().minmax().into_option();
            let hint = range
                .map(|(least, most)| format!("at these sizes {name} runs from {least} to {most}"));
            let hint = hint.unwrap_or_else(|| "give larger sizes with --param".to_owned());
            return Err(Error::refused(
                format!("no instance has {name} = {value}"),
                hint,
            ));
        }
        shown.retain(|instance| value_of(instance).is_none_or(|own| own == value));
        slice.push((name.clone(), value));
    }
    Ok((shown, slice))
}
