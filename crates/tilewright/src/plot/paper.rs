//! The options of a figure for a paper. The doc comments of the fields are their help text.

use clap::{Args, ValueEnum};
use tilewright_viz::{self as viz, Page};

/// The size of the smallest words in a figure whose width is given, in points.
const FONT_SIZE_IN_DOCUMENT: f64 = 7.0;
/// The points in each unit of length.
const UNITS: [(&str, f64); 5] = [
    ("mm", 72.0 / 25.4),
    ("cm", 72.0 / 2.54),
    ("in", 72.0),
    ("pt", 1.0),
    ("px", 0.75),
];

#[derive(Args, Clone, Copy)]
pub struct Paper {
    /// Make the picture this wide, in mm, cm, in, pt or px; its words keep their size
    #[arg(long, value_name = "85mm", value_parser = width)]
    width: Option<f64>,
    /// The size of the numbers on the axes [default: 7pt with --width, and else 8.25pt]
    #[arg(long, value_name = "8pt", value_parser = font_size)]
    font_size: Option<f64>,
    /// The kind of font; TikZ takes the document's font of that kind
    #[arg(long, value_enum, ignore_case = true, default_value = "sans")]
    font: Font,
    /// The words around the picture
    #[arg(long, value_enum, ignore_case = true, default_value = "all")]
    labels: Labels,
    /// The colours; colour-blind readers can tell apart those of each palette
    #[arg(long, value_enum, ignore_case = true, default_value = "screen")]
    palette: Palette,
}

#[derive(Clone, Copy, ValueEnum)]
enum Font {
    Sans,
    Serif,
}

#[derive(Clone, Copy, ValueEnum)]
enum Labels {
    All,
    /// No heading, for a figure that gets a caption
    Legend,
    /// Neither heading nor legend
    None,
}

#[derive(Clone, Copy, ValueEnum)]
enum Palette {
    Screen,
    /// Colours that a grey copy keeps apart
    Print,
    #[value(alias = "gray")]
    Grey,
}

/// A length with its unit, in points.
fn length(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    UNITS.iter().find_map(|(unit, points)| {
        let number: f64 = text.strip_suffix(unit)?.trim().parse().ok()?;
        Some(number * points)
    })
}

fn width(text: &str) -> Result<f64, &'static str> {
    let points = length(text).filter(|points| (56.0..=5670.0).contains(points));
    points.ok_or("write a length from 2cm to 200cm, as in 85mm or 3.3in")
}

fn font_size(text: &str) -> Result<f64, &'static str> {
    let points = length(text).or(text.trim().parse().ok());
    let points = points.filter(|points| (3.0..=72.0).contains(points));
    points.ok_or("write a size from 3pt to 72pt")
}

impl Paper {
    pub fn page(self) -> Page {
        Page {
            width: self.width,
            font_size: self.font_size.or(self.width.map(|_| FONT_SIZE_IN_DOCUMENT)),
            font: match self.font {
                Font::Sans => viz::Font::Sans,
                Font::Serif => viz::Font::Serif,
            },
            labels: match self.labels {
                Labels::All => viz::Labels::All,
                Labels::Legend => viz::Labels::Legend,
                Labels::None => viz::Labels::None,
            },
            palette: match self.palette {
                Palette::Screen => viz::Palette::Screen,
                Palette::Print => viz::Palette::Print,
                Palette::Grey => viz::Palette::Grey,
            },
        }
    }
}
