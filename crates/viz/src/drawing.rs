//! Shapes in named groups, with the box around them. Lengths are CSS pixels, and y grows downwards.

use std::ops::{Add, Mul, Sub};

use plotters::style::text_anchor::HPos;
use plotters::style::{Color, FontStyle, RGBAColor, RGBColor};

use crate::font;
use crate::palette::INK;

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

pub const fn at(x: f64, y: f64) -> Point {
    Point { x, y }
}

impl Add for Point {
    type Output = Point;
    fn add(self, other: Point) -> Point {
        at(self.x + other.x, self.y + other.y)
    }
}

impl Sub for Point {
    type Output = Point;
    fn sub(self, other: Point) -> Point {
        at(self.x - other.x, self.y - other.y)
    }
}

impl Mul<f64> for Point {
    type Output = Point;
    fn mul(self, factor: f64) -> Point {
        at(self.x * factor, self.y * factor)
    }
}

impl Point {
    pub fn mean(points: impl ExactSizeIterator<Item = Point>) -> Point {
        let count = points.len() as f64;
        points.fold(Point::default(), Add::add) * (1.0 / count)
    }

    pub fn length(self) -> f64 {
        self.x.hypot(self.y)
    }

    pub fn unit(self) -> Point {
        self * (1.0 / self.length().max(f64::MIN_POSITIVE))
    }

    /// A quarter turn to the left, as the reader sees it.
    pub fn turned(self) -> Point {
        at(self.y, -self.x)
    }
}

/// A curve from `from` to `to` whose middle lies `bend` to the left of the straight way.
pub fn arc(from: Point, to: Point, bend: f64, steps: usize) -> Vec<Point> {
    let side = (to - from).unit().turned() * bend;
    let steps = if bend == 0.0 { 1 } else { steps };
    let shares = (0..=steps).map(|step| step as f64 / steps as f64);
    shares
        .map(|share| from + (to - from) * share + side * (4.0 * share * (1.0 - share)))
        .collect()
}

#[derive(Clone)]
pub struct Text {
    pub words: String,
    pub size: f64,
    pub colour: RGBColor,
    pub anchor: HPos,
    pub is_bold: bool,
    pub is_upright: bool,
}

/// Words in ink, centred on their position.
pub fn text(words: impl ToString, size: f64) -> Text {
    let words = printable(&words.to_string());
    Text {
        words,
        size,
        colour: INK,
        anchor: HPos::Center,
        is_bold: false,
        is_upright: false,
    }
}

/// XML has no way to write most control characters.
pub fn printable(words: &str) -> String {
    words.replace(
        |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    )
}

impl Text {
    /// Starting at its position.
    pub fn starting(self) -> Text {
        Text {
            anchor: HPos::Left,
            ..self
        }
    }

    /// Ending at its position.
    pub fn ending(self) -> Text {
        Text {
            anchor: HPos::Right,
            ..self
        }
    }

    pub fn bold(self) -> Text {
        Text {
            is_bold: true,
            ..self
        }
    }

    /// Reading from the bottom up.
    pub fn upright(self) -> Text {
        Text {
            is_upright: true,
            ..self
        }
    }

    pub fn coloured(self, colour: RGBColor) -> Text {
        Text { colour, ..self }
    }

    pub fn font_style(&self) -> FontStyle {
        if self.is_bold {
            FontStyle::Bold
        } else {
            FontStyle::Normal
        }
    }

    pub fn width(&self) -> f64 {
        font::width(&self.words, self.font_style(), self.size)
    }
}

#[derive(Clone)]
pub enum Item {
    Area(Vec<Point>, RGBAColor),
    Line(Vec<Point>, RGBAColor, f64),
    Dot(Point, f64, RGBAColor),
    Text(Point, Text),
    /// Another drawing, with its origin at the point.
    Group(Point, Drawing),
}

#[derive(Clone, Default)]
pub struct Drawing {
    /// What the group says of itself in SVG: its class, and `data-` attributes.
    pub attributes: Vec<(&'static str, String)>,
    pub items: Vec<Item>,
    /// Whether all lines in it are.
    pub is_dashed: bool,
    corners: Option<[Point; 2]>,
}

impl Drawing {
    pub fn named(class: &str) -> Drawing {
        Drawing::default().with("class", class)
    }

    pub fn with(mut self, attribute: &'static str, value: impl ToString) -> Drawing {
        self.attributes
            .push((attribute, printable(&value.to_string())));
        self
    }

    /// The top left and the bottom right of all that is drawn.
    pub fn corners(&self) -> [Point; 2] {
        self.corners.unwrap_or_default()
    }

    pub fn size(&self) -> Point {
        self.corners()[1] - self.corners()[0]
    }

    /// Makes room for a box around `centre`.
    pub fn cover(&mut self, centre: Point, reach: Point) {
        let low = centre - reach;
        let high = centre + reach;
        let [least, most] = self.corners.unwrap_or([low, high]);
        self.corners = Some([
            at(least.x.min(low.x), least.y.min(low.y)),
            at(most.x.max(high.x), most.y.max(high.y)),
        ]);
    }

    pub fn area(&mut self, corners: Vec<Point>, colour: impl Color) {
        for &corner in &corners {
            self.cover(corner, Point::default());
        }
        self.items.push(Item::Area(corners, colour.to_rgba()));
    }

    pub fn line(&mut self, points: Vec<Point>, colour: impl Color, width: f64) {
        for &point in &points {
            self.cover(point, at(width, width) * 0.5);
        }
        self.items.push(Item::Line(points, colour.to_rgba(), width));
    }

    /// A line that returns to its start.
    pub fn ring(&mut self, mut points: Vec<Point>, colour: impl Color, width: f64) {
        points.extend(points.first().copied());
        self.line(points, colour, width);
    }

    pub fn dot(&mut self, centre: Point, radius: f64, colour: impl Color) {
        self.cover(centre, at(radius, radius));
        self.items.push(Item::Dot(centre, radius, colour.to_rgba()));
    }

    /// `position` is halfway up the letters.
    pub fn write(&mut self, position: Point, text: Text) {
        let length = text.width() / 2.0;
        let height = 0.62 * text.size;
        let shift = match text.anchor {
            HPos::Left => length,
            HPos::Center => 0.0,
            HPos::Right => -length,
        };
        if text.is_upright {
            self.cover(position - at(0.0, shift), at(height, length));
        } else {
            self.cover(position + at(shift, 0.0), at(length, height));
        }
        self.items.push(Item::Text(position, text));
    }

    /// A line with a head of length `head` at its end.
    pub fn arrow(&mut self, mut path: Vec<Point>, colour: RGBColor, width: f64, head: f64) {
        let Some(tip) = path.pop() else { return };
        // The shaft must not show beside the head.
        while path.len() > 1
            && path
                .last()
                .is_some_and(|last| (tip - *last).length() < head)
        {
            path.pop();
        }
        let Some(heading) = path.last().map(|last| (tip - *last).unit()) else {
            return;
        };
        let base = tip - heading * head;
        let side = heading.turned() * (0.36 * head);
        path.push(tip - heading * (0.75 * head));
        self.line(path, colour, width);
        self.area(
            vec![tip, base + side, tip - heading * (0.8 * head), base - side],
            colour,
        );
    }

    pub fn add(&mut self, part: Drawing) {
        self.place(Point::default(), part);
    }

    /// Adds `part` with its origin at `origin`.
    pub fn place(&mut self, origin: Point, part: Drawing) {
        if let Some([low, high]) = part.corners {
            self.cover(origin + (low + high) * 0.5, (high - low) * 0.5);
            self.items.push(Item::Group(origin, part));
        }
    }

    /// Adds `part` below all else, `gap` apart and with its left edge at `left`.
    pub fn append(&mut self, left: f64, gap: f64, part: Drawing) {
        let top = self.corners.map_or(0.0, |[_, high]| high.y + gap);
        self.place(at(left, top) - part.corners()[0], part);
    }
}

/// The corners of the rectangle between two opposite ones.
pub fn rectangle(first: Point, second: Point) -> Vec<Point> {
    vec![first, at(second.x, first.y), second, at(first.x, second.y)]
}

/// The parts from left to right, with their origins level, in as many lines as `width` calls for.
pub fn flow(parts: impl IntoIterator<Item = Drawing>, width: f64, gap: Point) -> Drawing {
    let mut all = Drawing::default();
    let mut line = Drawing::default();
    for part in parts {
        if !line.items.is_empty() && line.size().x + gap.x + part.size().x > width {
            all.append(0.0, gap.y, std::mem::take(&mut line));
        }
        let left = if line.items.is_empty() {
            0.0
        } else {
            line.corners()[1].x + gap.x
        };
        line.place(at(left - part.corners()[0].x, 0.0), part);
    }
    all.append(0.0, gap.y, line);
    all
}
