//! What all pictures share: a heading, axes and a legend. Lengths are in pixels.

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordi64;
use plotters::style::RGBColor;

use crate::drawing::{Drawing, Point, Text, at, flow, rectangle, text};
pub use crate::page::TICK_FONT_SIZE;
use crate::palette::{AREAS, INK, QUIET, Scale, mix};
use crate::{Canvas, Labels, Picture};

const TITLE_FONT_SIZE: f64 = 16.0;
pub const LABEL_FONT_SIZE: f64 = 12.5;
/// The size of the text in a legend, and of the facts under a caption.
const NOTE_FONT_SIZE: f64 = TICK_FONT_SIZE + 0.5;

/// The heading and the legend wrap at the picture's width, but at no less than this.
const MIN_WRAP_WIDTH: f64 = 520.0;
/// From the title down to the first line of notes, and from one line of notes to the next.
const TITLE_LINE_HEIGHT: f64 = 22.0;
const NOTE_LINE_HEIGHT: f64 = 18.0;
const FACT_LINE_HEIGHT: f64 = 16.0;
/// The gap above and below the body of a figure.
const BODY_GAP: f64 = 16.0;
const TICK_LENGTH: f64 = 4.0;
/// An axis on the left turns its name upright if the name is wider than this.
const MAX_LEVEL_NAME_WIDTH: f64 = 34.0;
/// The most colours in a legend's colour bar.
pub const COLOUR_BAR_STEPS: usize = 32;

#[derive(Debug, Clone, Default)]
pub struct Heading {
    pub title: String,
    /// Facts such as the sizes, which go under the title.
    pub notes: Vec<String>,
}

impl Heading {
    pub(crate) fn and(&self, notes: impl IntoIterator<Item = String>) -> Heading {
        Heading {
            title: self.title.clone(),
            notes: self.notes.iter().cloned().chain(notes).collect(),
        }
    }

    fn draw(&self, width: f64) -> Drawing {
        let mut heading = Drawing::named("heading");
        let mut y = 0.0;
        for line in broken(&self.title, width, title_text) {
            heading.write(at(0.0, y), title_text(&line));
            y += TITLE_LINE_HEIGHT;
        }
        let notes = self
            .notes
            .iter()
            .flat_map(|note| broken(note, width, note_text));
        for line in joined(notes, " · ", width, note_text) {
            heading.write(at(0.0, y), note_text(&line));
            y += NOTE_LINE_HEIGHT;
        }
        heading
    }
}

#[derive(Default)]
pub struct Legend {
    keys: Vec<Drawing>,
    remarks: Vec<String>,
}

impl Legend {
    /// Adds an entry: a small drawing, centred on its origin, with its meaning to the right.
    pub fn key(&mut self, mut sample: Drawing, meaning: &str) {
        sample.write(
            at(sample.corners()[1].x + 6.0, 0.0),
            text(meaning, NOTE_FONT_SIZE).starting(),
        );
        self.keys.push(sample);
    }

    pub fn swatch(&mut self, colour: RGBColor, meaning: &str) {
        let mut sample = Drawing::default();
        let corners = rectangle(at(-8.0, -6.0), at(8.0, 6.0));
        sample.area(corners.clone(), colour);
        sample.ring(corners, mix(colour, INK, 0.45), 0.8);
        self.key(sample, meaning);
    }

    pub fn arrow(&mut self, colour: RGBColor, width: f64, is_dashed: bool, meaning: &str) {
        let mut sample = Drawing::default();
        sample.is_dashed = is_dashed;
        sample.arrow(
            vec![at(-13.0, 0.0), at(13.0, 0.0)],
            colour,
            width,
            5.5 + 2.0 * width,
        );
        self.key(sample, meaning);
    }

    /// Adds a strip of colours, with the label `first` at its left and `last` at its right.
    pub fn bar(&mut self, colours: Vec<RGBColor>, first: &str, last: &str) {
        let mut sample = Drawing::default();
        let length = 128.0;
        sample.write(at(-6.0, 0.0), text(first, NOTE_FONT_SIZE).ending());
        for (position, colour) in colours.iter().enumerate() {
            let start = length * position as f64 / colours.len() as f64;
            sample.area(rectangle(at(start, -6.0), at(length, 6.0)), *colour);
        }
        self.key(sample, last);
    }

    /// Adds a swatch for each number of the scale, such as "rank 0". A scale with many numbers gets
    /// one colour bar instead.
    pub fn scale(&mut self, scale: Scale, noun: &str) {
        if scale.count <= AREAS.len() {
            for number in 0..scale.count {
                self.swatch(scale.colour(number), &format!("{noun} {number}"));
            }
            return;
        }
        let last = scale.count - 1;
        let steps = scale.count.min(COLOUR_BAR_STEPS);
        let colours = (0..steps).map(|step| scale.colour(step * last / (steps - 1)));
        self.bar(colours.collect(), &format!("{noun} 0"), &last.to_string());
    }

    pub fn remark(&mut self, words: &str) {
        self.remarks.push(words.to_owned());
    }

    fn draw(mut self, width: f64) -> Drawing {
        let style = |words: &str| text(words, NOTE_FONT_SIZE).starting().coloured(QUIET);
        for line in self
            .remarks
            .iter()
            .flat_map(|remark| broken(remark, width, style))
        {
            let mut remark = Drawing::default();
            remark.write(Point::default(), style(&line));
            self.keys.push(remark);
        }
        let mut legend = Drawing::named("legend");
        legend.add(flow(self.keys, width, at(20.0, 7.0)));
        legend
    }
}

/// The heading above `body`, and the legend below, as far as the page wants them.
pub fn figure(canvas: &Canvas, heading: &Heading, body: Drawing, legend: Legend) -> Picture {
    let title_width = title_text(&heading.title).width();
    let width = canvas.at_most(body.size().x.max(title_width).max(MIN_WRAP_WIDTH));
    let labels = canvas.page.labels;
    let mut all = Drawing::default();
    if labels == Labels::All {
        all.append(0.0, 0.0, heading.draw(width));
    }
    let mut keys = Drawing::default();
    if labels != Labels::None {
        keys = legend.draw(width);
    }
    let spare_width = all.size().x.max(keys.size().x) - body.size().x;
    all.append(spare_width.max(0.0) / 2.0, BODY_GAP, body);
    all.append(0.0, BODY_GAP, keys);
    Picture::new(&heading.title, all, canvas.page)
}

fn title_text(words: &str) -> Text {
    text(words, TITLE_FONT_SIZE).bold().starting()
}

fn note_text(words: &str) -> Text {
    text(words, LABEL_FONT_SIZE).starting().coloured(QUIET)
}

/// The words in lines of at most `width`, as far as they have blanks to break at.
fn broken(words: &str, width: f64, style: impl Fn(&str) -> Text) -> Vec<String> {
    joined(words.split(' ').map(String::from), " ", width, style)
}

/// The parts with `separator` between them, in lines of at most `width`.
fn joined(
    parts: impl Iterator<Item = String>,
    separator: &str,
    width: f64,
    style: impl Fn(&str) -> Text,
) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for part in parts {
        if let Some(line) = lines.last_mut() {
            let longer = format!("{line}{separator}{part}");
            if style(&longer).width() <= width {
                *line = longer;
                continue;
            }
        }
        lines.push(part);
    }
    lines
}

/// Writes a name and a line of facts above a panel, from `left` on.
pub fn caption(panel: &mut Drawing, left: f64, name: &str, facts: &[String]) {
    let mut words = Drawing::named("caption");
    let top = panel.corners()[0].y - 17.0 - FACT_LINE_HEIGHT * facts.len() as f64;
    words.write(
        at(left, top),
        text(name, LABEL_FONT_SIZE + 0.5).bold().starting(),
    );
    for (line, fact) in (1..).zip(facts) {
        words.write(
            at(left, top + 1.0 + FACT_LINE_HEIGHT * f64::from(line)),
            text(fact, NOTE_FONT_SIZE).starting().coloured(QUIET),
        );
    }
    panel.add(words);
}

/// At most `most` round numbers from `first` to `last`.
pub fn round_values(first: i64, last: i64, most: usize) -> Vec<i64> {
    if last - first < most as i64 {
        return (first..=last).collect();
    }
    let found = RangedCoordi64::from(first..last).key_points(most.max(2));
    if found.is_empty() { vec![first] } else { found }
}

/// A line with ticks and a name.
pub struct Axis<'a> {
    pub name: &'a str,
    pub ends: [Point; 2],
    /// The way from the line to its labels: `LEFT`, `RIGHT` or `DOWN`.
    pub outward: Point,
    pub ticks: Vec<(Point, String)>,
}

impl Axis<'_> {
    pub fn draw(&self) -> Drawing {
        let [start, end] = self.ends;
        let outward = self.outward;
        let mut axis = Drawing::named("axis").with("data-name", self.name);
        axis.line(vec![start, end], QUIET, 0.9);
        // How far from the line the labels end.
        let mut reach = 8.0f64;
        for (position, label) in &self.ticks {
            let label = self.facing_outward(text(label, TICK_FONT_SIZE).coloured(QUIET));
            let (distance, extent) = if outward == DOWN {
                (13.0, 8.0)
            } else {
                (7.0, label.width())
            };
            reach = reach.max(distance + extent);
            axis.line(
                vec![*position, *position + outward * TICK_LENGTH],
                QUIET,
                0.9,
            );
            axis.write(*position + outward * distance, label);
        }
        let name = text(self.name, LABEL_FONT_SIZE + 1.0);
        let middle = (start + end) * 0.5;
        if outward == LEFT && name.width() > MAX_LEVEL_NAME_WIDTH {
            axis.write(middle + outward * (reach + 14.0), name.upright());
        } else if !name.words.is_empty() {
            // Beside a slanted line, the labels above the name reach further out.
            let slant = if outward == RIGHT { 10.0 } else { 0.0 };
            let position = middle + outward * (reach + 12.0 + slant);
            axis.write(position, self.facing_outward(name));
        }
        axis
    }

    /// The label anchored so that it grows away from the line.
    fn facing_outward(&self, label: Text) -> Text {
        if self.outward == LEFT {
            label.ending()
        } else if self.outward == RIGHT {
            label.starting()
        } else {
            label
        }
    }
}

pub const LEFT: Point = at(-1.0, 0.0);
pub const RIGHT: Point = at(1.0, 0.0);
pub const DOWN: Point = at(0.0, 1.0);

/// The rows or the columns of a table.
#[derive(Clone, Copy)]
pub struct TableSide<'a> {
    /// The name on this side's axis. A side with an empty name gets no axis.
    pub name: &'a str,
    pub first: i64,
    pub last: i64,
}

impl TableSide<'_> {
    pub fn count(&self) -> f64 {
        (self.last - self.first + 1) as f64
    }

    /// This side's axis from `start` on. Each cell is a `step` long, and ticks are `room` apart
    /// or more.
    fn axis(&self, start: Point, step: Point, outward: Point, room: f64) -> Drawing {
        let most_ticks = (self.count() * step.length() / room) as usize;
        let mut ticks = Vec::new();
        for value in round_values(self.first, self.last, most_ticks) {
            let middle = start + step * ((value - self.first) as f64 + 0.5);
            ticks.push((middle, value.to_string()));
        }
        let axis = Axis {
            name: self.name,
            ends: [start, start + step * self.count()],
            outward,
            ticks,
        };
        axis.draw()
    }
}

/// The axes of a table whose first row is on top, with cells of size `pitch` from the origin on.
pub fn table_axes(rows: TableSide, columns: TableSide, pitch: Point) -> Drawing {
    let mut axes = Drawing::default();
    if !rows.name.is_empty() {
        axes.add(rows.axis(at(-3.0, 0.0), at(0.0, pitch.y), LEFT, 16.0));
    }
    if !columns.name.is_empty() {
        // A minus sign is about as wide as a digit, so -25 is measured as 250.
        let widest = text(columns.last.max(-10 * columns.first), TICK_FONT_SIZE).width();
        let start = at(0.0, rows.count() * pitch.y + 3.0);
        axes.add(columns.axis(start, at(pitch.x, 0.0), DOWN, 10.0 + widest));
    }
    axes
}
