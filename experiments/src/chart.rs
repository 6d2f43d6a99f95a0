//! Charts of positive figures on a logarithmic axis.

use std::path::Path;

use itertools::Itertools;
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
}

fn short(value: &f64) -> String {
    if (0.01..1e5).contains(value) {
        ((value * 1e3).round() / 1e3).to_string()
    } else {
        format!("{value:.0e}")
    }
}

impl Chart<'_> {
    /// A row of marks for each label.
    pub fn dots(&self, path: &Path) -> Result<()> {
        let rows = self.labels.len() as i32;
        // The legend gets rows of its own, where it hides no mark.
        let spare = self.series.len() as i32 + 2;
        let area = self.area(path, (760, 108 + 22 * (rows + spare) as u32))?;
        let mut chart = self
            .builder(&area, 150)
            .build_cartesian_2d(self.range().log_scale(), -spare..rows)?;
        let label = |row: &i32| self.label(rows - 1 - row);
        let mut mesh = chart.configure_mesh();
        mesh.y_labels((rows + spare) as usize + 1)
            .y_label_formatter(&label)
            .x_label_formatter(&short)
            .x_desc(self.value_axis);
        mesh.y_max_light_lines(1)
            .light_line_style(BLACK.mix(0.04))
            .bold_line_style(BLACK.mix(0.12))
            .label_style((FONT, 14))
            .draw()?;
        for (Series { name, values }, colour) in self.series.iter().zip(COLOURS.iter().cycle()) {
            let marks = Self::points(values)
                .map(|(at, value)| Circle::new((value, rows - 1 - at), 5, colour.filled()));
            chart
                .draw_series(marks)?
                .label(name)
                .legend(|(x, y)| Circle::new((x + 8, y), 5, colour.filled()));
        }
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::LowerRight)
            .background_style(WHITE)
            .border_style(BLACK.mix(0.2))
            .label_font((FONT, 14))
            .draw()?;
        Ok(area.present()?)
    }

    /// A line through the labels for each series.
    pub fn lines(&self, path: &Path) -> Result<()> {
        let area = self.area(path, (760, 440))?;
        let count = self.labels.len() as i32;
        let mut chart = self
            .builder(&area, 70)
            .build_cartesian_2d(0..count + 1, self.range().log_scale())?;
        let label = |at: &i32| self.label(*at);
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(count as usize + 2)
            .x_label_formatter(&label)
            .y_label_formatter(&short)
            .x_desc(self.label_axis)
            .y_desc(self.value_axis);
        mesh.x_max_light_lines(1)
            .light_line_style(BLACK.mix(0.04))
            .bold_line_style(BLACK.mix(0.12))
            .label_style((FONT, 14))
            .draw()?;
        for (Series { name, values }, colour) in self.series.iter().zip(COLOURS.iter().cycle()) {
            chart.draw_series([PathElement::new(
                Self::points(values).collect_vec(),
                colour.stroke_width(2),
            )])?;
            let marks = Self::points(values).map(|point| Circle::new(point, 4, colour.filled()));
            chart
                .draw_series(marks)?
                .label(name)
                .legend(|(x, y)| Circle::new((x + 8, y), 5, colour.filled()));
        }
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperRight)
            .background_style(WHITE)
            .border_style(BLACK.mix(0.2))
            .label_font((FONT, 14))
            .draw()?;
        Ok(area.present()?)
    }

    fn area<'p>(
        &self,
        path: &'p Path,
        size: (u32, u32),
    ) -> Result<DrawingArea<SVGBackend<'p>, plotters::coord::Shift>> {
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| "the font is damaged")?;
        let area = SVGBackend::new(path, size).into_drawing_area();
        area.fill(&WHITE)?;
        Ok(area)
    }

    fn builder<'a, 'b, B: DrawingBackend>(
        &'b self,
        area: &'a DrawingArea<B, plotters::coord::Shift>,
        left: u32,
    ) -> ChartBuilder<'a, 'b, B> {
        let mut builder = ChartBuilder::on(area);
        builder
            .caption(self.title, (FONT, 18))
            .margin(14)
            .x_label_area_size(44)
            .y_label_area_size(left);
        builder
    }

    fn label(&self, at: i32) -> String {
        usize::try_from(at)
            .ok()
            .and_then(|at| self.labels.get(at))
            .cloned()
            .unwrap_or_default()
    }

    fn points(values: &[Option<f64>]) -> impl Iterator<Item = (i32, f64)> {
        (0..).zip(values).filter_map(|(at, value)| {
            Some((at, value.filter(|value| *value > 0.0 && value.is_finite())?))
        })
    }

    fn range(&self) -> std::ops::Range<f64> {
        let values = self
            .series
            .iter()
            .flat_map(|series| Self::points(&series.values))
            .map(|(_, value)| value);
        let (least, most) = values.minmax().into_option().unwrap_or((1.0, 1.0));
        least / 1.5..most * 1.5
    }
}
