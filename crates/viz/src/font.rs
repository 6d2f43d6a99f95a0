//! The font, which is part of the program so that a picture is the same on every machine.

use std::sync::Once;

use plotters::style::{FontDesc, FontFamily, FontStyle, register_font};

use crate::Font;

/// plotters takes whole coordinates, so it draws in this many units to a pixel.
pub const UNITS: f64 = 10.0;
/// DejaVu's ascent plus descent over its em, which is what plotters measures by.
const HEIGHT_OF_EM: f64 = 2384.0 / 2048.0;

/// Viewers without the first font have the second, whose letters are about as wide.
fn family(font: Font) -> &'static str {
    match font {
        Font::Sans => "DejaVu Sans, Verdana, sans-serif",
        Font::Serif => "DejaVu Serif, Georgia, serif",
    }
}

pub fn faces() -> [(Font, FontStyle, &'static [u8]); 4] {
    [
        (Font::Sans, FontStyle::Normal, dejavu::sans::regular()),
        (Font::Sans, FontStyle::Bold, dejavu::sans::bold()),
        (Font::Serif, FontStyle::Normal, dejavu::serif::regular()),
        (Font::Serif, FontStyle::Bold, dejavu::serif::bold()),
    ]
}

pub fn font(font: Font, style: FontStyle, size: f64) -> FontDesc<'static> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        for (font, style, bytes) in faces() {
            let registered = register_font(family(font), style, bytes);
            assert!(registered.is_ok(), "the built-in font is damaged");
        }
    });
    FontDesc::new(FontFamily::Name(family(font)), size, style)
}

/// The width of `words` in pixels, in whichever font they are wider. So a layout suits both.
pub fn width(words: &str, style: FontStyle, size: f64) -> f64 {
    let [sans, serif] = [Font::Sans, Font::Serif].map(|family| {
        let measured = font(family, style, size * UNITS * HEIGHT_OF_EM).box_size(words);
        measured.map_or(0.0, |(width, _)| f64::from(width) / UNITS)
    });
    sans.max(serif)
}
