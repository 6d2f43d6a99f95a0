//! The visible surface of a solid of cells, with lines where tiles meet.

use std::collections::HashMap;

use itertools::Itertools;
use plotters::style::RGBColor;

use super::lattice::Cell;
use super::stage::Stage;
use crate::drawing::Drawing;
use crate::palette::{INK, PAPER, mix};

/// A tile and a colour.
type Look = (usize, RGBColor);

struct Face {
    axis: usize,
    /// The way out of the cell along the axis.
    way: i64,
    /// What is mixed into its colour, and how much of that.
    light: (RGBColor, f64),
}

/// The top, the front and the right of a cell.
const FACES: [Face; 3] = [
    Face {
        axis: 0,
        way: 1,
        light: (PAPER, 0.35),
    },
    Face {
        axis: 1,
        way: -1,
        light: (PAPER, 0.0),
    },
    Face {
        axis: 2,
        way: 1,
        light: (INK, 0.16),
    },
];

fn shifted(mut cell: Cell, axis: usize, distance: i64) -> Cell {
    cell[axis] += distance;
    cell
}

/// `cells` gives the instance in each cell, `look` an instance's tile and colour, and `group` a
/// group for faces of a tile.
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
    for (tile, run) in &exposed
        .map(|(cell, instance)| (*cell, look(*instance)))
        .chunk_by(|(_, (tile, _))| *tile)
    {
        let mut faces = group(tile);
        for (cell, own) in run {
            FACES
                .iter()
                .filter(|face| surface.is_open(cell, face))
                .for_each(|face| surface.face(&mut faces, cell, own, face));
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

    fn face(&self, drawing: &mut Drawing, cell: Cell, (tile, colour): Look, face: &Face) {
        let first = (face.axis + 1) % 3;
        let second = (face.axis + 2) % 3;
        let sides = [(first, -1), (second, -1), (first, 1), (second, 1)];
        let beside = sides.map(|(along, distance)| {
            let other = shifted(cell, along, distance);
            self.cells
                .get(&other)
                .filter(|_| self.is_open(other, face))
                .map(|instance| (self.look)(*instance))
        });
        // A face overlaps those that continue it, or the page would show between them.
        let reach = |side: usize| {
            let overlap = (0.5 / self.stage.steps[sides[side].0].length()).min(0.5);
            sides[side].1 as f64
                * (0.5
                    + if beside[side] == Some((tile, colour)) {
                        overlap
                    } else {
                        0.0
                    })
        };
        let corners = [(0, 3), (0, 1), (2, 1), (2, 3)].map(|(side, other)| {
            let mut position = cell.map(|coordinate| coordinate as f64);
            position[face.axis] += 0.5 * face.way as f64;
            position[first] += reach(side);
            position[second] += reach(other);
            self.stage.at(position)
        });
        drawing.area(corners.to_vec(), mix(colour, face.light.0, face.light.1));
        for side in (0..4).filter(|side| beside[*side].is_none_or(|(other, _)| other != tile)) {
            drawing.line(
                vec![corners[side], corners[(side + 1) % 4]],
                mix(colour, INK, 0.7),
                0.9,
            );
        }
    }
}
