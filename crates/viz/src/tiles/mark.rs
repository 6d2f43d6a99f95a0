//! The mark of an instance. Each statement has a shape of its own: a disc, a square, a triangle, ..

use std::f64::consts::TAU;

use plotters::style::RGBColor;

use crate::drawing::{Drawing, Point, at};
use crate::palette::{INK, PAPER};

#[derive(Clone, Copy)]
struct Shape {
    /// 0 for a disc.
    corners: u32,
    /// How far round from the top the first corner is, as a share of the full circle.
    rotation: f64,
    /// The radius at which it looks as large as a disc of radius 1.
    size: f64,
}

const fn shape(corners: u32, rotation: f64, size: f64) -> Shape {
    Shape {
        corners,
        rotation,
        size,
    }
}

const SHAPES: [Shape; 6] = [
    shape(0, 0.0, 1.0),
    shape(4, 0.125, 1.28),
    shape(3, 0.0, 1.42),
    shape(4, 0.0, 1.3),
    shape(3, 0.5, 1.42),
    shape(5, 0.0, 1.18),
];

impl Shape {
    fn fill(self, drawing: &mut Drawing, radius: f64, colour: RGBColor) {
        if self.corners == 0 {
            drawing.dot(Point::default(), radius, colour);
            return;
        }
        let mut corners = Vec::new();
        for corner in 0..self.corners {
            let angle = TAU * (self.rotation + f64::from(corner) / f64::from(self.corners));
            let (sine, cosine) = angle.sin_cos();
            corners.push(at(sine, -cosine) * radius);
        }
        drawing.area(corners, colour);
    }
}

/// A statement's mark around the origin.
pub fn solid(statement: usize, radius: f64) -> Drawing {
    let shape = SHAPES[statement % SHAPES.len()];
    let mut mark = Drawing::default();
    shape.fill(&mut mark, radius * shape.size, INK);
    mark
}

/// The mark of an instance that was moved to another tile.
pub fn hollow(statement: usize, radius: f64) -> Drawing {
    let shape = SHAPES[statement % SHAPES.len()];
    let outer = radius * shape.size * 1.2;
    let rim = (0.36 * radius).max(0.7) * shape.size * shape.size;
    let mut mark = Drawing::default();
    shape.fill(&mut mark, outer, INK);
    shape.fill(&mut mark, outer - rim, PAPER);
    mark
}
