//! The visible surface of a solid of cells, with lines where tiles meet.

use std::collections::HashMap;

use itertools::Itertools;
use plotters::style::RGBColor;

use super::lattice::Cell;
use super::stage::Stage;
use crate::drawing::Drawing;
use crate::palette::{INK, PAPER, mix};

/// The top, the front and the right of a cell: the axis, the way out along it, and the light that falls on it.
const FACES: [(usize, i64, RGBColor, f64); 3] = [(0, 1, PAPER, 0.35), (1, -1, PAPER, 0.0), (2, 1, INK, 0.16)];

fn shifted(mut cell: Cell, axis: usize, distance: i64) -> Cell {
    cell[axis] += distance;
    cell
}

/// `cells` gives the instance in each cell, and `look` an instance's tile and colour.
pub fn surface(stage: &Stage, cells: &HashMap<Cell, usize>, look: &dyn Fn(usize) -> (usize, RGBColor)) -> Drawing {
    let is_open = |cell: Cell, (axis, way): (usize, i64)| !cells.contains_key(&shifted(cell, axis, way));
    let exposed = cells.iter().filter(|(cell, _)| FACES.iter().any(|face| is_open(**cell, (face.0, face.1))));
    // From the back, the bottom and the left, so that what is nearer covers the rest.
    let exposed = exposed.sorted_by_key(|([floor, row, column], _)| (-row, *floor, *column));
    let mut solid = Drawing::named("solid");
    for (cell, instance) in exposed {
        let (tile, colour) = look(*instance);
        for (axis, way, light, share) in FACES.into_iter().filter(|face| is_open(*cell, (face.0, face.1))) {
            let (first, second) = ((axis + 1) % 3, (axis + 2) % 3);
            let look_beside = |along: usize, distance: i64| {
                let beside = shifted(*cell, along, distance);
                cells.get(&beside).filter(|_| is_open(beside, (axis, way))).map(|other| look(*other))
            };
            let sides = [(first, -1), (second, -1), (first, 1), (second, 1)];
            let is_edge = sides.map(|(along, distance)| look_beside(along, distance).is_none_or(|it| it.0 != tile));
            // A face overlaps those that continue it, or the page would show between them.
            let reach = [0, 1, 2, 3].map(|side| {
                let is_continued = !is_edge[side] && look_beside(sides[side].0, sides[side].1) == Some((tile, colour));
                0.5 + if is_continued { (0.5 / stage.steps[sides[side].0].length()).min(0.5) } else { 0.0 }
            });
            let corners = [(0, 3), (0, 1), (2, 1), (2, 3)].map(|(side, other)| {
                let mut position = cell.map(|coordinate| coordinate as f64);
                position[axis] += 0.5 * way as f64;
                position[first] += reach[side] * sides[side].1 as f64;
                position[second] += reach[other] * sides[other].1 as f64;
                stage.at(position)
            });
            solid.area(corners.to_vec(), mix(colour, light, share));
            for side in (0..4).filter(|side| is_edge[*side]) {
                solid.line(vec![corners[side], corners[(side + 1) % 4]], mix(colour, INK, 0.7), 0.9);
            }
        }
    }
    solid
}
