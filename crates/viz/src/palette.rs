//! Colours that stay apart under the common kinds of colour blindness: Paul Tol's light scheme for
//! areas, viridis for what has an order, and a dark red for faults, which are also drawn heavier.

use plotters::style::RGBColor;
use plotters::style::colors::colormaps::ViridisRGB;

use crate::Rank;
use crate::figure::Legend;

pub const INK: RGBColor = RGBColor(0x1F, 0x26, 0x30);
pub const QUIET: RGBColor = RGBColor(0x5A, 0x63, 0x70);
pub const RULE: RGBColor = RGBColor(0xC4, 0xC9, 0xD0);
pub const PALE: RGBColor = RGBColor(0xF3, 0xF4, 0xF6);
pub const PAPER: RGBColor = RGBColor(0xFF, 0xFF, 0xFF);
pub const ARROW: RGBColor = RGBColor(0x3B, 0x55, 0x7A);
pub const WARNING: RGBColor = RGBColor(0xD1, 0x2B, 0x0A);

pub const AREAS: [RGBColor; 8] = [
    RGBColor(0x77, 0xAA, 0xDD),
    RGBColor(0xEE, 0xDD, 0x88),
    RGBColor(0x44, 0xBB, 0x99),
    RGBColor(0xFF, 0xAA, 0xBB),
    RGBColor(0x99, 0xDD, 0xFF),
    RGBColor(0xBB, 0xCC, 0x33),
    RGBColor(0xEE, 0x88, 0x66),
    RGBColor(0xAA, 0xAA, 0x00),
];

/// `share` of the way from one colour to the other.
pub fn mix(from: RGBColor, to: RGBColor, share: f64) -> RGBColor {
    let channel = |from: u8, to: u8| (f64::from(from) + (f64::from(to) - f64::from(from)) * share).round() as u8;
    RGBColor(channel(from.0, to.0), channel(from.1, to.1), channel(from.2, to.2))
}

/// Viridis, from dark at 0 to light at 1.
pub fn ramp(share: f64) -> RGBColor {
    ViridisRGB::get_color(share.clamp(0.0, 1.0))
}

/// The colour for words on `ground`.
pub fn legible_on(ground: RGBColor) -> RGBColor {
    let brightness = 0.299 * f64::from(ground.0) + 0.587 * f64::from(ground.1) + 0.114 * f64::from(ground.2);
    if brightness > 125.0 { INK } else { PAPER }
}

/// Colours for things numbered from 0, light enough to draw on.
#[derive(Debug, Clone, Copy)]
pub struct Scale {
    count: usize,
    is_ramp: bool,
}

impl Scale {
    pub fn ordered(count: usize) -> Scale {
        Scale { count, is_ramp: true }
    }

    /// Unlike colours while there are enough of them.
    pub fn unordered(count: usize) -> Scale {
        Scale { count, is_ramp: count > AREAS.len() }
    }

    pub fn colour(self, number: usize) -> RGBColor {
        match self.is_ramp {
            true => mix(ramp(0.1 + 0.9 * number as f64 / (self.count.max(2) - 1) as f64), PAPER, 0.42),
            false => mix(AREAS[number % AREAS.len()], PAPER, 0.25),
        }
    }

    pub fn of_rank(self, rank: Rank) -> RGBColor {
        if let Rank::One(number) = rank { self.colour(number) } else { RULE }
    }

    /// A key for each number, or a bar from the first to the last where they are many.
    pub fn explain(self, legend: &mut Legend, noun: &str) {
        if self.count <= AREAS.len() {
            (0..self.count).for_each(|number| legend.swatch(self.colour(number), &format!("{noun} {number}")));
        } else {
            let steps = self.count.min(32);
            let colours = (0..steps).map(|step| self.colour(step * (self.count - 1) / (steps - 1)));
            legend.bar(colours.collect(), &format!("{noun} 0"), &(self.count - 1).to_string());
        }
    }
}
