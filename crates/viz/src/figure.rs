//! What all pictures share: a heading, axes and a legend.

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordi64;
use plotters::style::RGBColor;

use crate::Picture;
use crate::drawing::{Drawing, Point, at, flow, rectangle, text};
use crate::palette::{INK, QUIET, mix};

/// Sizes of text.
pub const LABEL: f64 = 12.5;
pub const TICK: f64 = 11.0;
/// The legend under a narrow picture may be this wide.
const LEAST_WIDTH: f64 = 520.0;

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
}

#[derive(Default)]
pub struct Legend(Vec<Drawing>);

impl Legend {
    /// `sample` is drawn around its origin.
    pub fn key(&mut self, mut sample: Drawing, meaning: &str) {
        sample.write(
            at(sample.corners()[1].x + 6.0, 0.0),
            text(meaning, TICK + 0.5).starting(),
        );
        self.0.push(sample);
    }

    pub fn swatch(&mut self, colour: RGBColor, meaning: &str) {
        let mut sample = Drawing::default();
        let corners = rectangle(at(-8.0, -6.0), at(8.0, 6.0));
        sample.area(corners.clone(), colour);
        sample.ring(corners, mix(colour, INK, 0.45), 0.8);
        self.key(sample, meaning);
    }

    pub fn arrow(&mut self, colour: RGBColor, width: f64, meaning: &str) {
        let mut sample = Drawing::default();
        sample.arrow(
            vec![at(-13.0, 0.0), at(13.0, 0.0)],
            colour,
            width,
            5.5 + 2.0 * width,
        );
        self.key(sample, meaning);
    }

    /// A strip of colours between the meanings of its ends.
    pub fn bar(&mut self, colours: Vec<RGBColor>, first: &str, last: &str) {
        let mut sample = Drawing::default();
        let length = 128.0;
        sample.write(at(-6.0, 0.0), text(first, TICK + 0.5).ending());
        for (position, colour) in colours.iter().enumerate() {
            let start = length * position as f64 / colours.len() as f64;
            sample.area(rectangle(at(start, -6.0), at(length, 6.0)), *colour);
        }
        self.key(sample, last);
    }

    pub fn remark(&mut self, words: &str) {
        let mut remark = Drawing::default();
        remark.write(
            Point::default(),
            text(words, TICK + 0.5).starting().coloured(QUIET),
        );
        self.0.push(remark);
    }
}

/// The heading above `body`, and the legend below.
pub fn figure(heading: &Heading, body: Drawing, legend: Legend) -> Picture {
    let mut all = Drawing::default();
    let mut title = Drawing::named("heading");
    let mut keys = Drawing::named("legend");
    title.write(
        Point::default(),
        text(&heading.title, 16.0).bold().starting(),
    );
    let width = body.size().x.max(title.size().x).max(LEAST_WIDTH);
    let mut lines: Vec<String> = Vec::new();
    for note in &heading.notes {
        match lines
            .last_mut()
            .filter(|line| text(format!("{line} · {note}"), LABEL).width() <= width)
        {
            Some(line) => *line = format!("{line} · {note}"),
            None => lines.push(note.clone()),
        }
    }
    for (position, line) in lines.iter().enumerate() {
        title.write(
            at(0.0, 22.0 + 18.0 * position as f64),
            text(line, LABEL).starting().coloured(QUIET),
        );
    }
    keys.add(flow(legend.0, width, at(20.0, 7.0)));
    all.append(0.0, 0.0, title);
    all.append(
        (all.size().x.max(keys.size().x) - body.size().x).max(0.0) / 2.0,
        16.0,
        body,
    );
    all.append(0.0, 16.0, keys);
    Picture::new(&heading.title, all)
}

/// Writes a name and a line of facts above a panel, from `left` on.
pub fn caption(panel: &mut Drawing, left: f64, name: &str, facts: &[String]) {
    let mut words = Drawing::named("caption");
    let top = panel.corners()[0].y - 17.0 - 16.0 * facts.len() as f64;
    words.write(at(left, top), text(name, LABEL + 0.5).bold().starting());
    for (line, fact) in (1..).zip(facts) {
        words.write(
            at(left, top + 1.0 + 16.0 * f64::from(line)),
            text(fact, TICK + 0.5).starting().coloured(QUIET),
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
    /// The way from the line to its labels: left, right, up or down.
    pub outward: Point,
    pub ticks: Vec<(Point, String)>,
}

impl Axis<'_> {
    pub fn draw(self) -> Drawing {
        let Axis {
            name,
            ends: [start, end],
            outward,
            ticks,
        } = self;
        let mut axis = Drawing::named("axis").with("data-name", name);
        let mut reach = 8.0f64;
        let beside = |label: crate::drawing::Text| match outward.x {
            ..0.0 => label.ending(),
            0.0 => label,
            _ => label.starting(),
        };
        axis.line(vec![start, end], QUIET, 0.9);
        for (position, label) in ticks {
            let label = beside(text(label, TICK).coloured(QUIET));
            let distance = if outward.x == 0.0 { 13.0 } else { 7.0 };
            reach = reach.max(if outward.x == 0.0 {
                21.0
            } else {
                distance + label.width()
            });
            axis.line(vec![position, position + outward * 4.0], QUIET, 0.9);
            axis.write(position + outward * distance, label);
        }
        let name = text(name, LABEL + 1.0);
        let middle = (start + end) * 0.5;
        if outward.x < 0.0 && name.width() > 34.0 {
            axis.write(middle + outward * (reach + 14.0), name.upright());
        } else if !name.words.is_empty() {
            // Beside a slanted line, the labels above the name reach further out.
            let slant = if outward.x > 0.0 { 10.0 } else { 0.0 };
            axis.write(middle + outward * (reach + 12.0 + slant), beside(name));
        }
        axis
    }
}

pub const LEFT: Point = at(-1.0, 0.0);
pub const RIGHT: Point = at(1.0, 0.0);
pub const DOWN: Point = at(0.0, 1.0);

/// The axes of a table whose first row is on top, with cells of size `pitch` from the origin on.
pub fn table_axes(names: [&str; 2], ranges: [[i64; 2]; 2], pitch: Point) -> Drawing {
    let mut axes = Drawing::default();
    let [rows, columns] = ranges.map(|[first, last]| (last - first + 1) as f64);
    let sides = [
        (at(-3.0, 0.0), at(0.0, pitch.y), LEFT),
        (at(0.0, rows * pitch.y + 3.0), at(pitch.x, 0.0), DOWN),
    ];
    for (position, (start, step, outward)) in sides.into_iter().enumerate() {
        let [first, last] = ranges[position];
        let count = [rows, columns][position];
        let room = if position == 0 {
            16.0
        } else {
            10.0 + text(last.max(-10 * first), TICK).width()
        };
        let values = round_values(first, last, (count * step.length() / room) as usize);
        let ticks = values.iter().map(|value| {
            (
                start + step * ((value - first) as f64 + 0.5),
                value.to_string(),
            )
        });
        if !names[position].is_empty() {
            let ends = [start, start + step * count];
            axes.add(
                Axis {
                    name: names[position],
                    ends,
                    outward,
                    ticks: ticks.collect(),
                }
                .draw(),
            );
        }
    }
    axes
}
