//! Colours that stay apart under the common kinds of colour blindness: eight light ones for
//! areas, viridis for what has an order, and a dark red for faults, which are also drawn heavier.
//!
//! For print, all areas take viridis, whose lightness rises evenly and so survives a grey copy.

use plotters::style::colors::colormaps::ViridisRGB;
use plotters::style::{RGBAColor, RGBColor};

use crate::{Palette, Rank};

pub const INK: RGBColor = RGBColor(0x1F, 0x26, 0x30);
pub const QUIET: RGBColor = RGBColor(0x5A, 0x63, 0x70);
pub const RULE: RGBColor = RGBColor(0xC4, 0xC9, 0xD0);
pub const PALE: RGBColor = RGBColor(0xF3, 0xF4, 0xF6);
pub const PAPER: RGBColor = RGBColor(0xFF, 0xFF, 0xFF);
pub const ARROW: RGBColor = RGBColor(0x3B, 0x55, 0x7A);
pub const WARNING: RGBColor = RGBColor(0xD1, 0x2B, 0x0A);

/// The earlier ones are the better ground for a red arrow.
pub const AREAS: [RGBColor; 8] = [
    RGBColor(0xBC, 0xDA, 0xF9),
    RGBColor(0xF6, 0xD6, 0x9C),
    RGBColor(0x5F, 0xD5, 0xBB),
    RGBColor(0xAF, 0x8B, 0xF3),
    RGBColor(0xC1, 0xD7, 0x54),
    RGBColor(0x6F, 0xA4, 0xBE),
    RGBColor(0xCF, 0x94, 0x59),
    RGBColor(0xF2, 0x75, 0x86),
];

/// Tiles need only differ from their neighbours, and so many greys can be told apart.
pub const TILE_COLOURS_IN_PRINT: usize = 5;

/// `share` of the way from one colour to the other.
pub fn mix(from: RGBColor, to: RGBColor, share: f64) -> RGBColor {
    let channel = |from: u8, to: u8| {
        (f64::from(from) + (f64::from(to) - f64::from(from)) * share).round() as u8
    };
    RGBColor(
        channel(from.0, to.0),
        channel(from.1, to.1),
        channel(from.2, to.2),
    )
}

/// Viridis, from dark at 0 to light at 1.
pub fn ramp(share: f64) -> RGBColor {
    ViridisRGB::get_color(share.clamp(0.0, 1.0))
}

/// The colour for words on `ground`.
pub fn legible_on(ground: RGBColor) -> RGBColor {
    if brightness(ground) > 125.0 {
        INK
    } else {
        PAPER
    }
}

/// From 0 for black to 255 for white.
fn brightness(RGBColor(red, green, blue): RGBColor) -> f64 {
    0.299 * f64::from(red) + 0.587 * f64::from(green) + 0.114 * f64::from(blue)
}

/// The grey that is as bright.
pub fn grey(RGBAColor(red, green, blue, opacity): RGBAColor) -> RGBAColor {
    let level = brightness(RGBColor(red, green, blue)).round() as u8;
    RGBAColor(level, level, level, opacity)
}

/// Colours for things numbered from 0, light enough to draw on.
#[derive(Debug, Clone, Copy)]
pub struct Scale {
    pub count: usize,
    is_ramp: bool,
    /// The share of white in them.
    tint: f64,
}

impl Scale {
    pub fn ordered(count: usize) -> Scale {
        Scale {
            count,
            is_ramp: true,
            tint: 0.3,
        }
    }

    /// Unlike colours while there are enough of them.
    pub fn unordered(count: usize, palette: Palette) -> Scale {
        let is_for_print = palette != Palette::Screen;
        Scale {
            count,
            is_ramp: is_for_print || count > AREAS.len(),
            tint: if is_for_print { 0.26 } else { 0.3 },
        }
    }

    /// For areas that nothing is drawn on.
    pub fn strong(self) -> Scale {
        Scale { tint: 0.0, ..self }
    }

    pub fn colour(self, number: usize) -> RGBColor {
        if !self.is_ramp {
            return mix(AREAS[number % AREAS.len()], PAPER, self.tint);
        }
        // The darkest part of the ramp is left out.
        let share = 0.15 + 0.85 * number as f64 / (self.count.max(2) - 1) as f64;
        mix(ramp(share), PAPER, self.tint + 0.12)
    }

    pub fn of_rank(self, rank: Rank) -> RGBColor {
        if let Rank::One(number) = rank {
            self.colour(number)
        } else {
            RULE
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    type Matrix = [[f64; 3]; 3];

    /// Normal sight, protanopia, deuteranopia and tritanopia on linear RGB, after Machado, Oliveira
    /// and Fernandes.
    const SIGHTS: [Matrix; 4] = [
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
        [
            [0.152, 1.053, -0.205],
            [0.115, 0.786, 0.099],
            [-0.004, -0.048, 1.052],
        ],
        [
            [0.367, 0.861, -0.228],
            [0.280, 0.673, 0.047],
            [-0.012, 0.043, 0.969],
        ],
        [
            [1.256, -0.077, -0.179],
            [-0.078, 0.931, 0.148],
            [0.005, 0.691, 0.304],
        ],
    ];
    /// Linear RGB to XYZ, relative to white.
    const XYZ: Matrix = [
        [0.434, 0.376, 0.190],
        [0.213, 0.715, 0.072],
        [0.018, 0.109, 0.873],
    ];

    fn lab(RGBColor(red, green, blue): RGBColor, sight: Matrix) -> [f64; 3] {
        let apply = |matrix: Matrix, vector: [f64; 3]| {
            matrix.map(|row| {
                row.iter()
                    .zip(vector)
                    .map(|(weight, value)| weight * value)
                    .sum::<f64>()
                    .clamp(0.0, 1.0)
            })
        };
        let linear = [red, green, blue]
            .map(|channel| ((f64::from(channel) / 255.0 + 0.055) / 1.055).powf(2.4));
        let [x, y, z] = apply(XYZ, apply(sight, linear)).map(f64::cbrt);
        [116.0 * y - 16.0, 500.0 * (x - y), 200.0 * (y - z)]
    }

    #[test]
    fn the_colours_for_print_differ_in_lightness_to_every_reader() {
        let scale = Scale::unordered(TILE_COLOURS_IN_PRINT, Palette::Print);
        for (dark, light) in (0..scale.count)
            .map(|number| scale.colour(number))
            .tuple_windows()
        {
            assert!(
                brightness(light) - brightness(dark) > 15.0,
                "{dark:?} and {light:?}"
            );
            for sight in SIGHTS {
                assert!(
                    lab(light, sight)[0] - lab(dark, sight)[0] > 6.0,
                    "{dark:?} under {sight:?}"
                );
            }
        }
    }

    #[test]
    fn areas_and_arrows_differ_to_colour_blind_readers() {
        let areas = (0..AREAS.len())
            .map(|number| Scale::unordered(AREAS.len(), Palette::Screen).colour(number));
        for (first, second) in areas
            .chain([ARROW, WARNING])
            .collect_vec()
            .into_iter()
            .tuple_combinations()
        {
            for sight in SIGHTS {
                let squares = lab(first, sight)
                    .into_iter()
                    .zip(lab(second, sight))
                    .map(|(left, right)| (left - right).powi(2));
                assert!(
                    squares.sum::<f64>().sqrt() > 12.0,
                    "{first:?} and {second:?} under {sight:?}"
                );
            }
        }
    }
}
