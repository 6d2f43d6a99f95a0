//! Where the cells of a lattice lie on the page, and the axes around them.

use itertools::Itertools;

use super::lattice::{Cell, Lattice};
use crate::drawing::{Drawing, Point, at, text};
use crate::figure::{Axis, DOWN, LEFT, RIGHT, TICK};
use crate::palette::{PALE, RULE};

/// The longest side of a plane with points, and the least distance between those.
const LONGEST: f64 = 900.0;
const LEAST_PITCH: f64 = 7.0;
/// The most rows in a stack of floors, and the most columns.
const MOST_STACKED: i64 = 110;
const MOST_COLUMNS: i64 = 40;
/// The most points that are drawn closer than that.
const MOST_SCATTERED: usize = 2000;
/// Empty cells are dotted if there are no more cells than this.
const MOST_DOTTED: i64 = 2500;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// One plane, seen from the front.
    Plane,
    /// Planes above each other, far enough apart to hide nothing.
    Floors,
    /// The surface of a solid.
    Solid,
}

pub struct Stage {
    pub view: View,
    pub has_points: bool,
    /// From one floor, row and column to the next.
    pub steps: [Point; 3],
    size: Cell,
}

impl Stage {
    /// Without tiles there is nothing else to show, so a few points are drawn however far apart they lie.
    pub fn new(lattice: &Lattice, wants_points: bool, has_tiles: bool) -> Stage {
        let size = lattice.size();
        let [floors, rows, columns] = size.map(|length| length as f64);
        if !lattice.has_floors() {
            let longest = rows.max(columns);
            let has_room = wants_points && longest * LEAST_PITCH <= LONGEST;
            let has_points =
                has_room || wants_points && !has_tiles && lattice.cells.len() <= MOST_SCATTERED;
            let even =
                (400.0 / longest).clamp(if longest < 32.0 { 26.0 } else { LEAST_PITCH }, 64.0);
            let even = if longest < 32.0 {
                even
            } else {
                even.max((LONGEST / longest).min(20.0))
            };
            // A long thin space is stretched, so that its tiles can be told apart.
            let fitted = |length: f64| (520.0 / longest).max((160.0 / length).min(40.0));
            let (across, up) = if has_room {
                (even, even)
            } else {
                (fitted(columns), fitted(rows))
            };
            let steps = [Point::default(), at(0.0, -up), at(across, 0.0)];
            return Stage {
                view: View::Plane,
                has_points,
                steps,
                size,
            };
        }
        let stacked = floors * (rows + 1.0);
        if wants_points && stacked <= MOST_STACKED as f64 && size[2] <= MOST_COLUMNS {
            let depth = (700.0 / stacked).clamp(14.0, 22.0);
            let across = (2.8 * depth).min(560.0 / columns);
            let steps = [
                at(0.0, -depth * (rows + 1.0)),
                at(1.15 * depth, -depth),
                at(across, 0.0),
            ];
            return Stage {
                view: View::Floors,
                has_points: true,
                steps,
                size,
            };
        }
        let pitch =
            |length: f64| (300.0 / floors.max(rows).max(columns)).max((140.0 / length).min(40.0));
        let steps = [
            at(0.0, -pitch(floors)),
            at(0.5, -0.4) * pitch(rows),
            at(pitch(columns), 0.0),
        ];
        Stage {
            view: View::Solid,
            has_points: false,
            steps,
            size,
        }
    }

    pub fn at(&self, position: [f64; 3]) -> Point {
        self.steps[0] * position[0] + self.steps[1] * position[1] + self.steps[2] * position[2]
    }

    pub fn centre(&self, cell: Cell) -> Point {
        self.at(cell.map(|coordinate| coordinate as f64))
    }

    /// The distance between neighbouring points.
    pub fn pitch(&self) -> f64 {
        self.steps[1].length().min(self.steps[2].length())
    }

    pub fn radius(&self) -> f64 {
        if self.pitch() < LEAST_PITCH {
            2.5
        } else {
            (0.125 * self.pitch()).clamp(1.6, 5.0)
        }
    }

    /// What lies under the tiles: the floors, and a pale dot in each empty cell.
    pub fn ground(&self, is_taken: &dyn Fn(&Cell) -> bool) -> Drawing {
        let mut ground = Drawing::named("ground");
        let [floors, rows, columns] = self.size;
        let back = rows as f64 - 0.4;
        let right = columns as f64 - 0.4;
        for floor in (0..floors).filter(|_| self.view == View::Floors) {
            let corners = [(-0.6, -0.6), (-0.6, right), (back, right), (back, -0.6)];
            let corners = corners
                .map(|(row, column)| self.at([floor as f64, row, column]))
                .to_vec();
            ground.area(corners.clone(), PALE);
            ground.ring(corners, RULE, 0.6);
        }
        if self.has_points && self.pitch() >= LEAST_PITCH && floors * rows * columns <= MOST_DOTTED
        {
            let cells = itertools::iproduct!(0..floors, 0..rows, 0..columns).map(Cell::from);
            let radius = (0.42 * self.radius()).max(1.0);
            cells
                .filter(|cell| !is_taken(cell))
                .for_each(|cell| ground.dot(self.centre(cell), radius, RULE));
        }
        ground
    }

    pub fn axes(&self, lattice: &Lattice) -> Drawing {
        let [floors, rows, columns] = self.size.map(|length| length as f64);
        let near = -0.6;
        let slack = 5.0;
        // Each axis by a point on it, and the way to its labels.
        let lines = match self.view {
            View::Plane => [
                None,
                Some(([0.0, 0.0, -0.5], LEFT)),
                Some(([0.0, -0.5, 0.0], DOWN)),
            ],
            View::Floors => [
                Some(([0.0, near, near], LEFT)),
                Some(([0.0, 0.0, columns - 0.4], RIGHT)),
                Some(([0.0, near, 0.0], DOWN)),
            ],
            View::Solid => [
                Some(([0.0, -0.5, -0.5], LEFT)),
                Some(([-0.5, 0.0, columns - 0.5], RIGHT)),
                Some(([-0.5, -0.5, 0.0], DOWN)),
            ],
        };
        let mut axes = Drawing::default();
        for (axis, (ruler, line)) in lattice.rulers.iter().zip(lines).enumerate() {
            let Some((mut through, outward)) = line.filter(|_| !ruler.name.is_empty()) else {
                continue;
            };
            if self.view == View::Floors && axis == 0 {
                // A floor is named at half its height.
                through[0] = (rows + 0.2) / 2.0 / (rows + 1.0);
            }
            let origin = self.at(through) + outward * slack;
            let along = |cell: f64| origin + self.steps[axis] * cell;
            let room = match outward == DOWN {
                true => (text(ruler.widest(), TICK).width() + 10.0) / self.steps[axis].x,
                false => {
                    (if self.view == View::Floors {
                        12.0
                    } else {
                        20.0
                    }) / self.steps[axis].y.abs()
                }
            };
            let ticks = ruler
                .ticks(room)
                .into_iter()
                .map(|(cell, value)| (along(cell), value.to_string()));
            let ends = [along(-0.5), along([floors, rows, columns][axis] - 0.5)];
            axes.add(
                Axis {
                    name: &ruler.name,
                    ends,
                    outward,
                    ticks: ticks.collect_vec(),
                }
                .draw(),
            );
        }
        axes
    }
}
