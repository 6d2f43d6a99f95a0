//! The coloured area of one tile, and its id on it.

use std::collections::HashSet;

use itertools::Itertools;
use plotters::style::RGBColor;

use super::lattice::{COLUMNS, Cell, FLOORS, ROWS};
use super::outline::{self, Spot};
use super::stage::Stage;
use crate::drawing::{Drawing, Point, Text, text};
use crate::figure::TICK_FONT_SIZE;
use crate::palette::{INK, QUIET, mix};

/// How many places near a tile's middle are tried for its id.
const MAX_LABEL_TRIES: usize = 64;

#[derive(Clone, Copy)]
pub struct ColouredCell {
    pub cell: Cell,
    pub colour: RGBColor,
}

/// Draws the cells of one tile, floor by floor.
pub fn draw(drawing: &mut Drawing, stage: &Stage, mut members: Vec<ColouredCell>) {
    members.sort_by_key(|member| member.cell[FLOORS]);
    for floor in members.chunk_by(|first, second| first.cell[FLOORS] == second.cell[FLOORS]) {
        draw_floor(drawing, stage, floor);
    }
}

fn draw_floor(drawing: &mut Drawing, stage: &Stage, members: &[ColouredCell]) {
    let whole = rings(stage, members);
    let colours = members
        .iter()
        .map(|member| member.colour)
        .dedup()
        .unique()
        .collect_vec();
    let rim = if let [colour] = colours[..] {
        drawing.area(outline::joined(&whole), colour);
        mix(colour, INK, 0.45)
    } else {
        for colour in colours {
            let mut part = members.to_vec();
            part.retain(|member| member.colour == colour);
            drawing.area(outline::joined(&rings(stage, &part)), colour);
        }
        QUIET
    };
    let is_roomy = stage.has_points && stage.pitch() > 16.0;
    for ring in whole {
        drawing.ring(ring, rim, if is_roomy { 1.0 } else { 0.7 });
    }
}

/// The outline on the page of some cells of one floor.
fn rings(stage: &Stage, members: &[ColouredCell]) -> Vec<Vec<Point>> {
    let floor = members[0].cell[FLOORS] as f64;
    // Where points are drawn, a gap between the tiles sets them off.
    let reach = if stage.has_points { 0.41 } else { 0.5 };
    let spots: HashSet<Spot> = members
        .iter()
        .map(|member| [member.cell[COLUMNS], member.cell[ROWS]])
        .collect();
    let mut rings = outline::rings(&spots, reach);
    for point in rings.iter_mut().flatten() {
        *point = stage.at([floor, point.y, point.x]);
    }
    rings
}

/// Places the tile's id in the gap between four of its points, as near the tile's middle as there
/// is room. `None` if there is no room.
pub fn label(stage: &Stage, members: &[ColouredCell], name: &str) -> Option<(Point, Text)> {
    let label = text(name, TICK_FONT_SIZE - 1.0);
    if stage.has_points && stage.pitch() < label.size + 2.0 * stage.radius() + 2.0 {
        return None;
    }
    // A label that is larger than a cell needs more cells around those four points.
    let extra_cells =
        |length: f64, step: Point| ((length / step.length() - 1.2) / 2.0).ceil().max(0.0) as i64;
    let extra_rows = extra_cells(label.size + 4.0, stage.steps[ROWS]);
    let extra_columns = extra_cells(label.width() + 4.0, stage.steps[COLUMNS]);
    let cells: HashSet<Cell> = members.iter().map(|member| member.cell).collect();
    let has_room = |[floor, row, column]: Cell| {
        (row - extra_rows..=row + extra_rows + 1)
            .cartesian_product(column - extra_columns..=column + extra_columns + 1)
            .all(|(row, column)| cells.contains(&[floor, row, column]))
    };

    let middle = Point::mean(members.iter().map(|member| stage.centre(member.cell)));
    let corner = |member: &ColouredCell| stage.centre(member.cell) + stage.at([0.0, 0.5, 0.5]);
    let distance = |member: &ColouredCell| (corner(member) - middle).length();
    let best = members
        .iter()
        .sorted_by(|first, second| distance(first).total_cmp(&distance(second)))
        .take(MAX_LABEL_TRIES)
        .find(|member| has_room(member.cell))?;
    Some((corner(best), label.coloured(mix(best.colour, INK, 0.8))))
}
