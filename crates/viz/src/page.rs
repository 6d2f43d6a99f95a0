//! How a picture is to sit on a page: its width, its type, its labels and its colours.
//!
//! A figure for one column of a paper must be 85 mm wide and still have 8 pt type, so it cannot
//! simply be scaled down. Its cells, tables and gaps shrink by a `zoom`, and its words keep their
//! size. `Picture::fitted` looks for the zoom at which the picture fills the width.

/// The points (1/72 inch) in a pixel of CSS.
pub(crate) const POINTS_PER_PIXEL: f64 = 0.75;
/// The pixels of the smallest words, which are the numbers on the axes.
pub const TICK_FONT_SIZE: f64 = 11.0;
/// The pixels around a picture that stands alone, and around one that a document sets.
const MARGIN: f64 = 18.0;
const MARGIN_IN_DOCUMENT: f64 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Font {
    #[default]
    Sans,
    Serif,
}

/// The words around a picture. Its axes and the names of its panels are always written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Labels {
    #[default]
    All,
    /// The legend, and no heading.
    Legend,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Palette {
    /// Light colours that differ in hue.
    #[default]
    Screen,
    /// Colours that differ in lightness too, so that a grey copy keeps them apart.
    Print,
    /// That grey copy.
    Grey,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Page {
    /// In points.
    pub width: Option<f64>,
    /// The size in points of the numbers on the axes. All other words keep their ratio to it.
    pub font_size: Option<f64>,
    pub font: Font,
    pub labels: Labels,
    pub palette: Palette,
}

/// A page, and the factor on all lengths of a picture but those of its words.
#[derive(Debug, Clone, Copy)]
pub struct Canvas {
    pub(crate) page: Page,
    pub(crate) zoom: f64,
}

impl Default for Canvas {
    fn default() -> Canvas {
        Canvas {
            page: Page::default(),
            zoom: 1.0,
        }
    }
}

impl Canvas {
    /// `width`, or the page's if that is less.
    pub(crate) fn at_most(&self, width: f64) -> f64 {
        self.page.room().map_or(width, |room| room.min(width))
    }
}

impl Page {
    /// The points on paper for each pixel of the layout.
    pub(crate) fn scale(&self) -> f64 {
        self.font_size
            .map_or(POINTS_PER_PIXEL, |size| size / TICK_FONT_SIZE)
    }

    pub(crate) fn margin(&self) -> f64 {
        if self.width.is_some() {
            MARGIN_IN_DOCUMENT
        } else {
            MARGIN
        }
    }

    /// The pixels between the margins, if the width is given.
    pub(crate) fn room(&self) -> Option<f64> {
        Some((self.width? / self.scale() - 2.0 * self.margin() - 1.0).max(1.0))
    }
}
