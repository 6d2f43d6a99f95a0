//! A finished drawing as a file. plotters writes the SVG, and PNG and PDF are made from that.

mod tikz;

use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use plotters::element::{Circle, PathElement, Polygon};
use plotters::prelude::{IntoDrawingArea, SVGBackend};
use plotters::style::text_anchor::{Pos, VPos};
use plotters::style::{Color, FontTransform, RGBAColor};
use resvg::{tiny_skia, usvg};

use crate::drawing::{Drawing, Item, Point, at};
use crate::font::{self, UNITS};
use crate::page::POINTS_PER_PIXEL;
use crate::palette::grey;
use crate::{Canvas, Error, Font, Page, Palette, Result};

/// plotters' size of a font over its em.
const SIZE_OF_EM: f64 = 1.24;
/// The pixels of a dash, and of the gap after it.
const DASHES: [f64; 2] = [5.0, 3.5];
/// A PNG has two pixels for each of the SVG's, while it stays below this many.
const MOST_PIXELS: f64 = 16e6;

/// The zooms among which one is sought that fills a page's width, and the steps of that search.
const ZOOMS: [f64; 2] = [0.15, 4.0];
const BISECTION_STEPS: usize = 7;
const ZOOM_IF_NONE_FITS: f64 = 0.5;

pub struct Picture {
    title: String,
    drawing: Drawing,
    page: Page,
}

/// Where a drawing lies on its paper, and how it is printed there.
struct Sheet {
    /// In pixels of the layout, with the margins.
    size: Point,
    origin: Point,
    /// The points on paper for each pixel of the layout.
    scale: f64,
    font: Font,
    is_grey: bool,
}

impl Sheet {
    fn ink(&self, colour: RGBAColor) -> RGBAColor {
        if self.is_grey { grey(colour) } else { colour }
    }

    /// The size in plotters' units.
    fn units(&self) -> (u32, u32) {
        ((self.size.x * UNITS) as u32, (self.size.y * UNITS) as u32)
    }
}

fn escaped(words: &str) -> String {
    maud::html! { (words) }.into_string()
}

impl Picture {
    pub(crate) fn new(title: &str, drawing: Drawing, page: Page) -> Picture {
        Picture {
            title: crate::drawing::printable(title),
            drawing,
            page,
        }
    }

    /// The widest picture that `draw` makes within the page. If even its words are too wide, it is
    /// scaled down as a whole.
    pub fn fitted(page: Page, draw: impl Fn(&Canvas) -> Result<Picture>) -> Result<Picture> {
        let Some(room) = page.room() else {
            return draw(&Canvas { page, zoom: 1.0 });
        };
        let [mut small, mut large] = ZOOMS;
        let mut fitting = None;
        for _ in 0..BISECTION_STEPS {
            let zoom = (small * large).sqrt();
            let picture = draw(&Canvas { page, zoom })?;
            if picture.drawing.size().x > room {
                large = zoom;
            } else {
                small = zoom;
                fitting = Some(picture);
            }
        }
        match fitting {
            Some(picture) => Ok(picture),
            None => draw(&Canvas {
                page,
                zoom: ZOOM_IF_NONE_FITS,
            }),
        }
    }

    fn sheet(&self) -> Sheet {
        let margin = self.page.margin();
        let drawn = self.drawing.size();
        let mut size = at(drawn.x + 2.0 * margin, drawn.y + 2.0 * margin);
        size = at(size.x.ceil(), size.y.ceil());
        let mut scale = self.page.scale();
        let mut left = margin;
        if let Some(width) = self.page.width {
            size.x = size.x.max(width / scale);
            scale = width / size.x;
            left = (size.x - drawn.x) / 2.0;
        }
        Sheet {
            size,
            origin: at(left, margin) - self.drawing.corners()[0],
            scale,
            font: self.page.font,
            is_grey: self.page.palette == Palette::Grey,
        }
    }

    pub fn svg(&self) -> Result<String> {
        let sheet = self.sheet();
        let pixels =
            |length: f64| (length * sheet.scale / POINTS_PER_PIXEL * 100.0).round() / 100.0;
        let (width, height) = (pixels(sheet.size.x), pixels(sheet.size.y));
        let (columns, rows) = sheet.units();
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {columns} {rows}\" \
             role=\"img\" aria-label=\"{}\" stroke-linejoin=\"round\" stroke-linecap=\"round\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#FFFFFF\"/>\n",
            escaped(&self.title)
        );
        write_group(&mut svg, &self.drawing, sheet.origin, &sheet)?;
        Ok(svg + "</svg>\n")
    }

    pub fn tikz(&self) -> Result<String> {
        tikz::document(&self.title, &self.drawing, &self.sheet())
    }

    /// Its words stay text, in a font that the file holds.
    pub fn pdf(&self) -> Result<Vec<u8>> {
        let page = svg2pdf::PageOptions {
            dpi: (72.0 / POINTS_PER_PIXEL) as f32,
        };
        svg2pdf::to_pdf(&self.parsed()?, svg2pdf::ConversionOptions::default(), page)
            .map_err(Error::rendering)
    }

    /// The SVG as a renderer takes it, with the built-in fonts.
    fn parsed(&self) -> Result<usvg::Tree> {
        static FONTS: LazyLock<Arc<usvg::fontdb::Database>> = LazyLock::new(|| {
            let mut fonts = usvg::fontdb::Database::new();
            for (_, _, bytes) in font::faces() {
                fonts.load_font_source(usvg::fontdb::Source::Binary(Arc::new(bytes)));
            }
            Arc::new(fonts)
        });
        let options = usvg::Options {
            fontdb: Arc::clone(&FONTS),
            ..usvg::Options::default()
        };
        usvg::Tree::from_str(&self.svg()?, &options).map_err(Error::rendering)
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        let tree = self.parsed()?;
        let width = f64::from(tree.size().width());
        let height = f64::from(tree.size().height());
        let scale = (MOST_PIXELS / (width * height)).sqrt().min(2.0);
        let pixels = tiny_skia::Pixmap::new((width * scale) as u32, (height * scale) as u32);
        let mut pixels = pixels.ok_or_else(|| Error::rendering("it has no area"))?;
        resvg::render(
            &tree,
            tiny_skia::Transform::from_scale(scale as f32, scale as f32),
            &mut pixels.as_mut(),
        );
        pixels.encode_png().map_err(Error::rendering)
    }
}

fn write_group(svg: &mut String, group: &Drawing, origin: Point, sheet: &Sheet) -> Result<()> {
    let has_element = group.is_dashed || !group.attributes.is_empty();
    if has_element {
        svg.push_str("<g");
        for (name, value) in &group.attributes {
            write!(svg, " {name}=\"{}\"", escaped(value)).map_err(Error::rendering)?;
        }
        if group.is_dashed {
            let [on, off] = DASHES.map(|length| length * UNITS);
            write!(svg, " stroke-dasharray=\"{on} {off}\"").map_err(Error::rendering)?;
        }
        svg.push('>');
    }
    let is_shape = |item: &Item| !matches!(item, Item::Group(..));
    for run in group
        .items
        .chunk_by(|first, second| is_shape(first) && is_shape(second))
    {
        match run {
            [Item::Group(shift, part)] => write_group(svg, part, origin + *shift, sheet)?,
            shapes => write_shapes(svg, shapes, origin, sheet)?,
        }
    }
    if has_element {
        svg.push_str("</g>\n");
    }
    Ok(())
}

/// plotters knows no groups, so each run of shapes is a document of its own, whose contents are
/// kept.
fn write_shapes(svg: &mut String, shapes: &[Item], origin: Point, sheet: &Sheet) -> Result<()> {
    let units = |length: f64| (length * UNITS).round();
    let place = |point: &Point| {
        (
            units(origin.x + point.x) as i32,
            units(origin.y + point.y) as i32,
        )
    };
    let places = |points: &[Point]| points.iter().map(place).collect::<Vec<_>>();
    let mut document = String::new();
    let area = SVGBackend::with_string(&mut document, sheet.units()).into_drawing_area();
    for shape in shapes {
        let drawn = match shape {
            Item::Area(corners, colour) => {
                area.draw(&Polygon::new(places(corners), sheet.ink(*colour).filled()))
            }
            Item::Line(points, colour, width) => area.draw(&PathElement::new(
                places(points),
                sheet.ink(*colour).stroke_width(units(*width) as u32),
            )),
            Item::Dot(centre, radius, colour) => area.draw(&Circle::new(
                place(centre),
                units(*radius) as u32,
                sheet.ink(*colour).filled(),
            )),
            Item::Text(position, text) => {
                // plotters centres the small letters, and digits are taller.
                let lift = 0.09 * text.size;
                let (rotation, position) = if text.is_upright {
                    (FontTransform::Rotate270, *position + at(lift, 0.0))
                } else {
                    (FontTransform::None, *position + at(0.0, lift))
                };
                let style =
                    font::font(sheet.font, text.font_style(), units(text.size) * SIZE_OF_EM)
                        .transform(rotation)
                        .color(&sheet.ink(text.colour.to_rgba()));
                area.draw_text(
                    &text.words,
                    &style.pos(Pos::new(text.anchor, VPos::Center)),
                    place(&position),
                )
            }
            Item::Group(..) => Ok(()),
        };
        drawn.map_err(Error::rendering)?;
    }
    area.present().map_err(Error::rendering)?;
    drop(area);
    let contents = document
        .split_once('\n')
        .and_then(|(_, rest)| rest.strip_suffix("</svg>\n"));
    let contents = contents.ok_or_else(|| Error::rendering("plotters wrote no SVG element"))?;
    svg.push_str(
        &contents
            .replace(" opacity=\"1\"", "")
            .replace(" stroke=\"none\" stroke-width=\"0\"", ""),
    );
    Ok(())
}
