//! The visible surface of a solid of cells, with lines where tiles meet.
//!
//! Each cell is a cube. Its top, front and right are drawn unless another cell covers them, and the
//! cubes are painted from back to front.

use std::collections::HashMap;

use itertools::Itertools;
use plotters::style::RGBColor;

use super::lattice::Cell;
use super::stage::Stage;
use crate::drawing::Drawing;
use crate::palette::{INK, PAPER, mix};

/// The tile of an instance, and its colour.
#[derive(Clone, Copy, PartialEq)]
pub struct Look {
    pub tile: usize,
    pub colour: RGBColor,
}

struct Face {
    axis: usize,
    /// The direction out of the cell along the axis: 1 or -1.
    way: i64,
    /// The face is shaded by mixing `light_share` of `light` into the tile's colour.
    light: RGBColor,
    light_share: f64,
}

/// The top, the front and the right of a cell.
const FACES: [Face; 3] = [
    Face {
        axis: 0,
        way: 1,
        light: PAPER,
        light_share: 0.35,
    },
    Face {
        axis: 1,
        way: -1,
        light: PAPER,
        light_share: 0.0,
    },
    Face {
        axis: 2,
        way: 1,
        light: INK,
        light_share: 0.16,
    },
];

fn shifted(mut cell: Cell, axis: usize, distance: i64) -> Cell {
    cell[axis] += distance;
    cell
}

/// Draws the visible faces of the solid.
///
/// `cells` gives the instance in each cell, and `look` gives an instance's tile and colour. `group`
/// makes the drawing that collects the faces of a tile.
pub fn surface(
    stage: &Stage,
    cells: &HashMap<Cell, usize>,
    look: &dyn Fn(usize) -> Look,
    group: &dyn Fn(usize) -> Drawing,
) -> Drawing {
    let surface = Surface { stage, cells, look };
    let exposed = cells
        .iter()
        .filter(|(cell, _)| FACES.iter().any(|face| surface.is_open(**cell, face)));
    // From the back, the bottom and the left, so that what is nearer covers the rest.
    let exposed = exposed.sorted_by_key(|([floor, row, column], _)| (-row, *floor, *column));
    let mut solid = Drawing::named("solid");
    let exposed = exposed.map(|(&cell, &instance)| (cell, look(instance)));
    for (tile, run) in &exposed.chunk_by(|(_, look)| look.tile) {
        let mut faces = group(tile);
        for (cell, look) in run {
            for face in FACES.iter().filter(|face| surface.is_open(cell, face)) {
                surface.draw_face(&mut faces, cell, look, face);
            }
        }
        solid.add(faces);
    }
    solid
}

struct Surface<'a> {
    stage: &'a Stage,
    cells: &'a HashMap<Cell, usize>,
    look: &'a dyn Fn(usize) -> Look,
}

impl Surface<'_> {
    fn is_open(&self, cell: Cell, face: &Face) -> bool {
        !self.cells.contains_key(&shifted(cell, face.axis, face.way))
    }

    /// The look of a cell, if there is one and its `face` is visible.
    fn visible_look(&self, cell: Cell, face: &Face) -> Option<Look> {
        let &instance = self.cells.get(&cell)?;
        if !self.is_open(cell, face) {
            return None;
        }
        Some((self.look)(instance))
    }

    fn draw_face(&self, drawing: &mut Drawing, cell: Cell, look: Look, face: &Face) {
        // The two axes within the face, and its four sides in order, each as an axis and a way.
        let first = (face.axis + 1) % 3;
        let second = (face.axis + 2) % 3;
        let sides = [(first, -1), (second, -1), (first, 1), (second, 1)];
        let neighbours = sides.map(|(axis, way)| self.visible_look(shifted(cell, axis, way), face));
        let offset_of = |side: usize| {
            let (axis, way) = sides[side];
            let mut reach = 0.5;
            // Like faces overlap by half a pixel, or the page would show through their joint.
            if neighbours[side] == Some(look) {
                reach += (0.5 / self.stage.steps[axis].length()).min(0.5);
            }
            way as f64 * reach
        };
        // Each corner is where two sides meet. Side `k` runs from corner `k` to the next.
        let corners = [(0, 3), (0, 1), (2, 1), (2, 3)].map(|(first_side, second_side)| {
            let mut position = cell.map(|coordinate| coordinate as f64);
            position[face.axis] += 0.5 * face.way as f64;
            position[first] += offset_of(first_side);
            position[second] += offset_of(second_side);
            self.stage.at(position)
        });
        drawing.area(
            corners.to_vec(),
            mix(look.colour, face.light, face.light_share),
        );
        for (side, neighbour) in neighbours.iter().enumerate() {
            if neighbour.is_none_or(|neighbour| neighbour.tile != look.tile) {
                let edge = vec![corners[side], corners[(side + 1) % 4]];
                drawing.line(edge, mix(look.colour, INK, 0.7), 0.9);
            }
        }
    }
}
