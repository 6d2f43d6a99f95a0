//! Charts of positive figures on a logarithmic axis.
//!
//! A chart has labels, such as kernels or numbers of ranks, and series of values, such as the times
//! of one compiler. It is saved as SVG, either as rows of dots or as lines.

use std::ops::Range;
use std::path::Path;

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::Result;

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const FONT: &str = "sans-serif";
const LABEL_FONT: (&str, u32) = (FONT, 14);
const MINOR_GRID: RGBAColor = RGBAColor(0, 0, 0, 0.04);
const MAJOR_GRID: RGBAColor = RGBAColor(0, 0, 0, 0.12);
const WIDTH: u32 = 760;

/// Each series has a value, or none, for each label.
pub struct Chart<'a> {
    pub title: &'a str,
    /// What the labels are.
    pub label_axis: &'a str,
    /// What the values are.
    pub value_axis: &'a str,
    pub labels: Vec<String>,
    pub series: Vec<Series>,
}

pub struct Series {
    pub name: String,
    pub values: Vec<Option<f64>>,
}

impl Series {
    /// One without values yet.
    pub fn new(name: &str) -> Series {
        Series {
            name: name.to_owned(),
            values: Vec::new(),
        }
    }

    /// The values that a logarithmic axis can show, each after the position of its label.
    fn points(&self) -> Vec<(i32, f64)> {
        let mut points = Vec::new();
        for (position, &value) in (0..).zip(&self.values) {
            if let Some(value) = value
                && value > 0.0
                && value.is_finite()
            {
                points.push((position, value));
            }
        }
        points
    }
}

/// A value as a tick shows it, such as `0.25` or `1e6`.
fn tick_text(value: &f64) -> String {
    if (0.01..1e5).contains(value) {
        ((value * 1e3).round() / 1e3).to_string()
    } else {
        format!("{value:.0e}")
    }
}

fn blank_page(path: &Path, height: u32) -> Result<DrawingArea<SVGBackend<'_>, Shift>> {
    plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| "the font is damaged")?;
    let page = SVGBackend::new(path, (WIDTH, height)).into_drawing_area();
    page.fill(&WHITE)?;
    Ok(page)
}

fn draw_legend<'a, 'page: 'a>(
    chart: &mut ChartContext<'a, SVGBackend<'page>, impl CoordTranslate>,
    position: SeriesLabelPosition,
) -> Result<()> {
    chart
        .configure_series_labels()
        .position(position)
        .background_style(WHITE)
        .border_style(BLACK.mix(0.2))
        .label_font(LABEL_FONT)
        .draw()?;
    Ok(())
}

impl Chart<'_> {
    /// A row of marks for each label.
    pub fn dots(&self, path: &Path) -> Result<()> {
        let label_rows = self.labels.len() as i32;
        // The legend gets rows of its own, where it hides no mark.
        let legend_rows = self.series.len() as i32 + 2;
        let rows = label_rows + legend_rows;
        // Labels are listed from the top, and rows are counted from the bottom.
        let flipped = |position: i32| label_rows - 1 - position;
        let page = blank_page(path, 108 + 22 * rows as u32)?;
        let mut chart = self
            .builder(&page, 150)
            .build_cartesian_2d(self.value_range().log_scale(), -legend_rows..label_rows)?;
        chart
            .configure_mesh()
            .y_labels(rows as usize + 1)
            .y_label_formatter(&|&row| self.label(flipped(row)))
            .x_label_formatter(&tick_text)
            .x_desc(self.value_axis)
            .y_max_light_lines(1)
            .light_line_style(MINOR_GRID)
            .bold_line_style(MAJOR_GRID)
            .label_style(LABEL_FONT)
            .draw()?;
        for (series, colour) in self.series.iter().zip(COLOURS.iter().cycle()) {
            let mark =
                |(position, value)| Circle::new((value, flipped(position)), 5, colour.filled());
            chart
                .draw_series(series.points().into_iter().map(mark))?
                .label(&series.name)
                .legend(|(x, y)| Circle::new((x + 8, y), 5, colour.filled()));
        }
        draw_legend(&mut chart, SeriesLabelPosition::LowerRight)?;
        Ok(page.present()?)
    }

    /// A line through the labels for each series.
    pub fn lines(&self, path: &Path) -> Result<()> {
        let page = blank_page(path, 440)?;
        let columns = self.labels.len() as i32;
        let mut chart = self
            .builder(&page, 70)
            .build_cartesian_2d(0..columns + 1, self.value_range().log_scale())?;
        chart
            .configure_mesh()
            .x_labels(columns as usize + 2)
            .x_label_formatter(&|&column| self.label(column))
            .y_label_formatter(&tick_text)
            .x_desc(self.label_axis)
            .y_desc(self.value_axis)
            .x_max_light_lines(1)
            .light_line_style(MINOR_GRID)
            .bold_line_style(MAJOR_GRID)
            .label_style(LABEL_FONT)
            .draw()?;
        for (series, colour) in self.series.iter().zip(COLOURS.iter().cycle()) {
            chart.draw_series([PathElement::new(series.points(), colour.stroke_width(2))])?;
            let mark = |point| Circle::new(point, 4, colour.filled());
            chart
                .draw_series(series.points().into_iter().map(mark))?
                .label(&series.name)
                .legend(|(x, y)| Circle::new((x + 8, y), 5, colour.filled()));
        }
        draw_legend(&mut chart, SeriesLabelPosition::UpperRight)?;
        Ok(page.present()?)
    }

    fn builder<'a, 'b, B: DrawingBackend>(
        &'b self,
        page: &'a DrawingArea<B, Shift>,
        left_margin: u32,
    ) -> ChartBuilder<'a, 'b, B> {
        let mut builder = ChartBuilder::on(page);
        builder
            .caption(self.title, (FONT, 18))
            .margin(14)
            .x_label_area_size(44)
            .y_label_area_size(left_margin);
        builder
    }

    /// The label at a position, or no text where the axis goes beyond the labels.
    fn label(&self, position: i32) -> String {
        let Ok(position) = usize::try_from(position) else {
            return String::new();
        };
        self.labels.get(position).cloned().unwrap_or_default()
    }

    /// A range that holds all values, with some room at both ends.
    fn value_range(&self) -> Range<f64> {
        let points = self.series.iter().flat_map(Series::points);
        let values = points.map(|(_, value)| value);
        let (least, most) = values.minmax().into_option().unwrap_or((1.0, 1.0));
        // A logarithmic axis gets ticks only if it spans a factor of ten.
        let margin = f64::max(1.5, (10.5 * least / most).sqrt());
        least / margin..most * margin
    }
}
