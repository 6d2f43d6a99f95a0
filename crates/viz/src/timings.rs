//! The times of a sweep: a bar for each variant, with a whisker from its fastest run to its slowest.
//!
//! ```text
//! affine   16  ██████████├─┤   0.52 s, 2.7×
//!          32  ███████├┤       0.38 s, 3.7×
//! ```

use itertools::Itertools;
use plotters::style::RGBColor;

use crate::drawing::{Drawing, at, rectangle, text};
use crate::figure::{
    Axis, DOWN, Heading, LABEL_FONT_SIZE, Legend, TICK_FONT_SIZE, figure, round_values,
};
use crate::palette::{INK, PALE, QUIET, Scale, WARNING};
use crate::{Canvas, Palette, Picture};

const WIDTH: f64 = 420.0;
const ROW_HEIGHT: f64 = 20.0;
const BAR_HEIGHT: f64 = 14.0;
/// Between the rows that differ in more than the last option, and between the columns of labels.
const GAP: f64 = 10.0;

pub struct Bar {
    /// The value of each option.
    pub values: Vec<String>,
    /// The time of each run, or a few words on why there is none.
    pub seconds: Result<Vec<f64>, String>,
}

pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Spread {
    pub fn of(times: &[f64]) -> Option<Spread> {
        let sorted = times
            .iter()
            .copied()
            .sorted_by(f64::total_cmp)
            .collect_vec();
        Some(Spread {
            least: *sorted.first()?,
            median: sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]),
            most: *sorted.last()?,
        })
    }
}

/// `options` name the columns of the bars' values, and `original` has the original's times.
pub fn picture(heading: &Heading, options: &[&str], bars: &[Bar], original: &[f64]) -> Picture {
    let original = Spread::of(original);
    let all_times = bars.iter().flat_map(|bar| bar.seconds.iter().flatten());
    let longest = all_times.copied().fold(1e-6, f64::max);
    let last_values = bars
        .iter()
        .filter_map(|bar| bar.values.last())
        .unique()
        .collect_vec();
    let colours = Scale::unordered(last_values.len(), Palette::Screen).strong();
    let columns = label_columns(options, bars);

    let mut body = Drawing::default();
    for (name, x) in options.iter().zip(&columns) {
        body.write(
            at(*x, -ROW_HEIGHT),
            text(name, LABEL_FONT_SIZE).bold().starting(),
        );
    }
    let mut rows = Drawing::default();
    let mut y = -ROW_HEIGHT;
    let mut previous: &[String] = &[];
    for bar in bars {
        let repeated = bar
            .values
            .iter()
            .zip(previous)
            .take_while(|(one, other)| one == other)
            .count();
        let starts_group = !previous.is_empty() && repeated + 1 < bar.values.len();
        y += ROW_HEIGHT + if starts_group { GAP } else { 0.0 };
        for (value, x) in bar.values.iter().zip(&columns).skip(repeated) {
            rows.write(at(*x, y), text(value, LABEL_FONT_SIZE).starting());
        }
        let number = last_values
            .iter()
            .position(|value| Some(*value) == bar.values.last());
        let colour = colours.colour(number.unwrap_or(0));
        rows.place(
            at(0.0, y),
            row(bar, WIDTH / longest, colour, original.as_ref()),
        );
        previous = &bar.values;
    }
    body.add(time_axis(longest, y + ROW_HEIGHT));
    body.add(rows);

    let mut legend = Legend::default();
    legend.remark(
        "A bar is the median of the runs, and its whisker goes from the fastest to the slowest.",
    );
    let baseline = original.map(|spread| {
        format!(
            "the original takes {:.3} s, and × is the speed-up over it",
            spread.median
        )
    });
    figure(&Canvas::default(), &heading.and(baseline), body, legend)
}

/// Where each column of labels starts. They all lie to the left of the bars.
fn label_columns(options: &[&str], bars: &[Bar]) -> Vec<f64> {
    let mut starts = Vec::new();
    let mut left = 0.0;
    for (column, name) in options.iter().enumerate().rev() {
        let widths = bars
            .iter()
            .map(|bar| text(&bar.values[column], LABEL_FONT_SIZE).width());
        left -= 1.5 * GAP + widths.fold(text(name, LABEL_FONT_SIZE).bold().width(), f64::max);
        starts.insert(0, left);
    }
    starts
}

fn row(bar: &Bar, pixels_a_second: f64, colour: RGBColor, original: Option<&Spread>) -> Drawing {
    let mut row = Drawing::named("bar").with("data-name", bar.values.join(", "));
    let spread = match bar.seconds.as_ref().map(|times| Spread::of(times)) {
        Ok(Some(spread)) => spread,
        Ok(None) => return row,
        Err(why) => {
            row.write(
                at(4.0, 0.0),
                text(why, TICK_FONT_SIZE).starting().coloured(WARNING),
            );
            return row;
        }
    };
    let [least, median, most] =
        [spread.least, spread.median, spread.most].map(|time| time * pixels_a_second);
    row.area(
        rectangle(at(0.0, -BAR_HEIGHT / 2.0), at(median, BAR_HEIGHT / 2.0)),
        colour,
    );
    let mut whisker = Drawing::named("whisker");
    whisker.line(vec![at(least, 0.0), at(most, 0.0)], INK, 1.0);
    for end in [least, most] {
        whisker.line(vec![at(end, -4.0), at(end, 4.0)], INK, 1.0);
    }
    row.add(whisker);
    let mut label = format!("{:.3} s", spread.median);
    if let Some(original) = original {
        label += &format!(", {:.1}×", original.median / spread.median);
    }
    row.write(
        at(most + 7.0, 0.0),
        text(label, TICK_FONT_SIZE).starting().coloured(QUIET),
    );
    row
}

/// The axis below the bars, with a pale line up from each tick.
fn time_axis(longest: f64, y: f64) -> Drawing {
    let mut drawing = Drawing::default();
    let mut ticks = Vec::new();
    for microseconds in round_values(0, (longest * 1e6) as i64, 7) {
        let seconds = microseconds as f64 / 1e6;
        let x = WIDTH * seconds / longest;
        drawing.line(vec![at(x, -ROW_HEIGHT / 2.0), at(x, y)], PALE, 1.0);
        ticks.push((at(x, y), seconds.to_string()));
    }
    let axis = Axis {
        name: "seconds",
        ends: [at(0.0, y), at(WIDTH, y)],
        outward: DOWN,
        ticks,
    };
    drawing.add(axis.draw());
    drawing
}
