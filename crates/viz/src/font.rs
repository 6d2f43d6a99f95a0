//! The font, which is part of the program so that a picture is the same on every machine.

use std::sync::Once;

use plotters::style::{FontDesc, FontFamily, FontStyle, register_font};

/// Viewers without the first font have the second, whose letters are as wide.
const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
/// plotters takes whole coordinates, so it draws in this many units to a pixel.
pub const UNITS: f64 = 10.0;
/// DejaVu's ascent plus descent over its em, which is what plotters measures by.
const HEIGHT_OF_EM: f64 = 2384.0 / 2048.0;

pub fn font(style: FontStyle, size: f64) -> FontDesc<'static> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        let regular = register_font(FAMILY, FontStyle::Normal, dejavu::sans::regular());
        let bold = register_font(FAMILY, FontStyle::Bold, dejavu::sans::bold());
        assert!(
            regular.is_ok() && bold.is_ok(),
            "the built-in font is damaged"
        );
    });
    FontDesc::new(FontFamily::Name(FAMILY), size, style)
}

/// The width of `words` in pixels.
pub fn width(words: &str, style: FontStyle, size: f64) -> f64 {
    let measured = font(style, size * UNITS * HEIGHT_OF_EM).box_size(words);
    measured.map_or(0.0, |(width, _)| f64::from(width) / UNITS)
}
