//! A finished drawing as SVG, which plotters writes, and as PNG, which is that SVG rasterised.

use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use plotters::element::{Circle, PathElement, Polygon};
use plotters::prelude::{IntoDrawingArea, SVGBackend};
use plotters::style::text_anchor::{Pos, VPos};
use plotters::style::{Color, FontTransform};
use resvg::{tiny_skia, usvg};

use crate::drawing::{Drawing, Item, Point, at};
use crate::font::{UNITS, font};
use crate::{Error, Result};

/// plotters' size of a font over its em.
const SIZE_OF_EM: f64 = 1.24;
const MARGIN: f64 = 18.0;
/// A PNG has two pixels for each of the SVG's, while it stays below this many.
const MOST_PIXELS: f64 = 16e6;

pub struct Picture {
    title: String,
    drawing: Drawing,
}

fn escaped(words: &str) -> String {
    maud::html! { (words) }.into_string()
}

impl Picture {
    pub(crate) fn new(title: &str, drawing: Drawing) -> Picture {
        Picture {
            title: crate::drawing::printable(title),
            drawing,
        }
    }

    pub fn svg(&self) -> Result<String> {
        let size = self.drawing.size() + at(MARGIN, MARGIN) * 2.0;
        let width = size.x.ceil();
        let height = size.y.ceil();
        let canvas = ((width * UNITS) as u32, (height * UNITS) as u32);
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {} {}\" \
             role=\"img\" aria-label=\"{}\" stroke-linejoin=\"round\" stroke-linecap=\"round\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#FFFFFF\"/>\n",
            canvas.0,
            canvas.1,
            escaped(&self.title)
        );
        write_group(
            &mut svg,
            &self.drawing,
            at(MARGIN, MARGIN) - self.drawing.corners()[0],
            canvas,
        )?;
        Ok(svg + "</svg>\n")
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        static FONTS: LazyLock<Arc<usvg::fontdb::Database>> = LazyLock::new(|| {
            let mut fonts = usvg::fontdb::Database::new();
            for bytes in [dejavu::sans::regular(), dejavu::sans::bold()] {
                fonts.load_font_source(usvg::fontdb::Source::Binary(Arc::new(bytes)));
            }
            Arc::new(fonts)
        });
        let options = usvg::Options {
            fontdb: Arc::clone(&FONTS),
            ..usvg::Options::default()
        };
        let tree = usvg::Tree::from_str(&self.svg()?, &options).map_err(Error::rendering)?;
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

fn write_group(svg: &mut String, group: &Drawing, origin: Point, canvas: (u32, u32)) -> Result<()> {
    if !group.attributes.is_empty() {
        svg.push_str("<g");
        for (name, value) in &group.attributes {
            write!(svg, " {name}=\"{}\"", escaped(value)).map_err(Error::rendering)?;
        }
        svg.push('>');
    }
    let is_shape = |item: &Item| !matches!(item, Item::Group(..));
    for run in group
        .items
        .chunk_by(|first, second| is_shape(first) && is_shape(second))
    {
        match run {
            [Item::Group(shift, part)] => write_group(svg, part, origin + *shift, canvas)?,
            shapes => write_shapes(svg, shapes, origin, canvas)?,
        }
    }
    if !group.attributes.is_empty() {
        svg.push_str("</g>\n");
    }
    Ok(())
}

/// plotters knows no groups, so each run of shapes is a document of its own, whose contents are
/// kept.
fn write_shapes(
    svg: &mut String,
    shapes: &[Item],
    origin: Point,
    canvas: (u32, u32),
) -> Result<()> {
    let units = |length: f64| (length * UNITS).round();
    let place = |point: &Point| {
        (
            units(origin.x + point.x) as i32,
            units(origin.y + point.y) as i32,
        )
    };
    let places = |points: &[Point]| points.iter().map(place).collect::<Vec<_>>();
    let mut document = String::new();
    let area = SVGBackend::with_string(&mut document, canvas).into_drawing_area();
    for shape in shapes {
        let drawn = match shape {
            Item::Area(corners, colour) => {
                area.draw(&Polygon::new(places(corners), colour.filled()))
            }
            Item::Line(points, colour, width) => area.draw(&PathElement::new(
                places(points),
                colour.stroke_width(units(*width) as u32),
            )),
            Item::Dot(centre, radius, colour) => area.draw(&Circle::new(
                place(centre),
                units(*radius) as u32,
                colour.filled(),
            )),
            Item::Text(position, text) => {
                // plotters centres the small letters, and digits are taller.
                let lift = 0.09 * text.size;
                let (rotation, position) = if text.is_upright {
                    (FontTransform::Rotate270, *position + at(lift, 0.0))
                } else {
                    (FontTransform::None, *position + at(0.0, lift))
                };
                let style = font(text.font_style(), units(text.size) * SIZE_OF_EM)
                    .transform(rotation)
                    .color(&text.colour);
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
