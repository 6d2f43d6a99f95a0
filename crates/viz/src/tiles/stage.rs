//! Where the cells of a lattice lie on the page, and the axes around them.

use super::lattice::{Cell, FLOORS, Lattice, ROWS, Ruler};
use crate::drawing::{Drawing, Point, at, text};
use crate::figure::{Axis, DOWN, LEFT, RIGHT, TICK_FONT_SIZE};
use crate::palette::{PALE, RULE};

/// The longest side, in pixels, of a plane that shows its instances as points.
const MAX_PLANE_SIDE: f64 = 900.0;
/// The least distance, in pixels, at which neighbouring points can be told apart.
const MIN_POINT_PITCH: f64 = 7.0;
/// A stack of floors with more rows in all, or with more columns, is drawn as a solid.
const MAX_STACKED_ROWS: i64 = 110;
const MAX_FLOOR_COLUMNS: i64 = 40;
/// The most points that are drawn on a plane whose cells are smaller than `MIN_POINT_PITCH`.
const MAX_CROWDED_POINTS: usize = 2000;
/// Empty cells are dotted if there are no more cells than this.
const MAX_DOTTED_CELLS: i64 = 2500;
/// The row of a floor's front edge, and the column of its left edge.
const NEAR: f64 = -0.6;
/// A floor with `n` rows has its back edge at row `n - FAR_INSET`, and likewise its right edge.
const FAR_INSET: f64 = 0.4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// One plane, seen from the front.
    Plane,
    /// Planes above each other, far enough apart to hide nothing.
    Floors,
    /// The surface of a solid.
    Solid,
}

/// The projection from cells `[floor, row, column]` to the page.
///
/// A plane of cells 30 pixels wide has the steps `(0, 0)`, `(0, -30)` and `(30, 0)`, so the cell
/// `[0, 1, 2]` is drawn at `(60, -30)`. On the page, y grows downwards.
pub struct Stage {
    pub view: View,
    pub has_points: bool,
    /// The offset on the page from one floor to the next, and likewise for rows and columns.
    pub steps: [Point; 3],
    size: Cell,
}

impl Stage {
    /// Chooses the view: a plane for two axes, floors while their points fit, and otherwise a
    /// solid.
    pub fn new(lattice: &Lattice, wants_points: bool, has_tiles: bool) -> Stage {
        let size @ [floors, rows, columns] = lattice.size();
        if !lattice.has_floors() {
            let has_room = rows.max(columns) as f64 * MIN_POINT_PITCH <= MAX_PLANE_SIDE;
            if wants_points && has_room {
                return Stage::square_plane(size);
            }
            // Without tiles there is nothing else to show, so a few points are drawn all the same.
            let has_points =
                wants_points && !has_tiles && lattice.placed.len() <= MAX_CROWDED_POINTS;
            return Stage::fitted_plane(size, has_points);
        }
        let stacked_rows = floors.saturating_mul(rows + 1);
        if wants_points && stacked_rows <= MAX_STACKED_ROWS && columns <= MAX_FLOOR_COLUMNS {
            Stage::floors(size)
        } else {
            Stage::solid(size)
        }
    }

    pub fn zoomed(self, zoom: f64) -> Stage {
        Stage {
            steps: self.steps.map(|step| step * zoom),
            ..self
        }
    }

    /// A plane of square cells, each large enough for a point.
    fn square_plane(size: Cell) -> Stage {
        let longest = size[1].max(size[2]) as f64;
        let pitch = if longest < 32.0 {
            (400.0 / longest).clamp(26.0, 64.0)
        } else {
            (MAX_PLANE_SIDE / longest).clamp(MIN_POINT_PITCH, 20.0)
        };
        Stage {
            view: View::Plane,
            has_points: true,
            steps: [Point::default(), at(0.0, -pitch), at(pitch, 0.0)],
            size,
        }
    }

    /// A plane of a fixed size. A long, thin plane is stretched so that its tiles stay distinct.
    fn fitted_plane(size: Cell, has_points: bool) -> Stage {
        let [_, rows, columns] = size.map(|length| length as f64);
        let pitch = |length: f64| (520.0 / rows.max(columns)).max((160.0 / length).min(40.0));
        Stage {
            view: View::Plane,
            has_points,
            steps: [
                Point::default(),
                at(0.0, -pitch(rows)),
                at(pitch(columns), 0.0),
            ],
            size,
        }
    }

    fn floors(size: Cell) -> Stage {
        let [floors, rows, columns] = size.map(|length| length as f64);
        let row_height = (700.0 / (floors * (rows + 1.0))).clamp(14.0, 22.0);
        let column_width = (2.8 * row_height).min(560.0 / columns);
        Stage {
            view: View::Floors,
            has_points: true,
            steps: [
                at(0.0, -row_height * (rows + 1.0)),
                at(1.15 * row_height, -row_height),
                at(column_width, 0.0),
            ],
            size,
        }
    }

    fn solid(size: Cell) -> Stage {
        let [floors, rows, columns] = size.map(|length| length as f64);
        let longest = floors.max(rows).max(columns);
        let pitch = |length: f64| (300.0 / longest).max((140.0 / length).min(40.0));
        Stage {
            view: View::Solid,
            has_points: false,
            steps: [
                at(0.0, -pitch(floors)),
                at(0.5, -0.4) * pitch(rows),
                at(pitch(columns), 0.0),
            ],
            size,
        }
    }

    /// Where a floor, row and column are on the page. The three may be fractions.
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

    /// The size of an instance's mark.
    pub fn radius(&self) -> f64 {
        if self.pitch() < MIN_POINT_PITCH {
            (0.3 * self.pitch()).max(1.2)
        } else {
            (0.125 * self.pitch()).clamp(1.6, 5.0)
        }
    }

    /// What lies under the tiles: the floors, and a pale dot in each empty cell.
    pub fn ground(&self, is_taken: &dyn Fn(&Cell) -> bool) -> Drawing {
        let mut ground = Drawing::named("ground");
        let [floors, rows, columns] = self.size;
        if self.view == View::Floors {
            let back = rows as f64 - FAR_INSET;
            let right = columns as f64 - FAR_INSET;
            let corners = [(NEAR, NEAR), (NEAR, right), (back, right), (back, NEAR)];
            for floor in 0..floors {
                let outline = corners.map(|(row, column)| self.at([floor as f64, row, column]));
                ground.area(outline.to_vec(), PALE);
                ground.ring(outline.to_vec(), RULE, 0.6);
            }
        }
        let has_room = self.has_points && self.pitch() >= MIN_POINT_PITCH;
        if has_room && floors * rows * columns <= MAX_DOTTED_CELLS {
            let radius = (0.42 * self.radius()).max(1.0);
            for cell in itertools::iproduct!(0..floors, 0..rows, 0..columns).map(Cell::from) {
                if !is_taken(&cell) {
                    ground.dot(self.centre(cell), radius, RULE);
                }
            }
        }
        ground
    }

    pub fn axes(&self, lattice: &Lattice) -> Drawing {
        let mut axes = Drawing::default();
        for (axis, ruler) in lattice.rulers.iter().enumerate() {
            if !ruler.name.is_empty() {
                axes.add(self.axis(axis, ruler));
            }
        }
        axes
    }

    /// The position of an axis's value 0, and the direction from the axis to its labels.
    fn axis_line(&self, axis: usize) -> ([f64; 3], Point) {
        let [_, rows, columns] = self.size.map(|length| length as f64);
        // A floor is named at half its height.
        let mid_floor = (rows + 0.2) / 2.0 / (rows + 1.0);
        match (self.view, axis) {
            (View::Plane, ROWS) => ([0.0, 0.0, -0.5], LEFT),
            (View::Plane, _) => ([0.0, -0.5, 0.0], DOWN),
            (View::Floors, FLOORS) => ([mid_floor, NEAR, NEAR], LEFT),
            (View::Floors, ROWS) => ([0.0, 0.0, columns - FAR_INSET], RIGHT),
            (View::Floors, _) => ([0.0, NEAR, 0.0], DOWN),
            (View::Solid, FLOORS) => ([0.0, -0.5, -0.5], LEFT),
            (View::Solid, ROWS) => ([-0.5, 0.0, columns - 0.5], RIGHT),
            (View::Solid, _) => ([-0.5, -0.5, 0.0], DOWN),
        }
    }

    fn axis(&self, axis: usize, ruler: &Ruler) -> Drawing {
        let (through, outward) = self.axis_line(axis);
        let step = self.steps[axis];
        let origin = self.at(through) + outward * 5.0;
        let along = |cell: f64| origin + step * cell;
        let cells_for_a_label = if outward == DOWN {
            (text(ruler.widest(), TICK_FONT_SIZE).width() + 10.0) / step.x
        } else if self.view == View::Floors {
            12.0 / step.y.abs()
        } else {
            20.0 / step.y.abs()
        };
        let mut ticks = Vec::new();
        for (cell, value) in ruler.ticks(cells_for_a_label) {
            ticks.push((along(cell), value.to_string()));
        }
        let line = Axis {
            name: &ruler.name,
            ends: [along(-0.5), along(self.size[axis] as f64 - 0.5)],
            outward,
            ticks,
        };
        line.draw()
    }
}
