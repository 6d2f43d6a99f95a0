//! The outline of a set of cells in a plane, by marching squares.
//!
//! An exit is a cell of the set together with a direction in which its neighbour is outside. Each
//! exit has one successor along the edge, so the exits form closed walks. Each walk becomes a ring
//! that passes a little way out from the centre of each cell, in the direction of the exit. A
//! single cell has four exits, and its ring is nearly a circle.
//!
//! Steps of one cell come out as a straight diagonal, and corners are round. The outlines of two
//! disjoint sets never cross.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use crate::drawing::{Point, at};

/// Column and row.
pub type Spot = [i64; 2];

const WAYS: [Spot; 4] = [[1, 0], [0, 1], [-1, 0], [0, -1]];

/// The points that round a corner, between the direction (1, 0) and the direction (0, 1).
const QUARTER_CIRCLE: [(f64, f64); 3] = [(0.94, 0.42), (0.74, 0.74), (0.42, 0.94)];

/// The way from a cell of the set to a neighbour outside it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Exit {
    from: Spot,
    way: Spot,
}

fn step(from: Spot, way: Spot) -> Spot {
    [from[0] + way[0], from[1] + way[1]]
}

fn point([x, y]: Spot) -> Point {
    at(x as f64, y as f64)
}

impl Exit {
    /// The next exit along the edge, with the set on the left.
    fn next(self, cells: &HashSet<Spot>) -> Exit {
        let ahead = [-self.way[1], self.way[0]];
        let beside = step(self.from, ahead);
        let across = step(beside, self.way);
        if !cells.contains(&beside) {
            // The edge turns left, around this cell.
            Exit {
                from: self.from,
                way: ahead,
            }
        } else if !cells.contains(&across) {
            // The edge goes straight on.
            Exit {
                from: beside,
                way: self.way,
            }
        } else {
            // The edge turns right, around the outside neighbour.
            Exit {
                from: across,
                way: [-ahead[0], -ahead[1]],
            }
        }
    }

    /// Whether the edge turns right between this exit and the next.
    fn is_concave_to(self, next: Exit) -> bool {
        self.from != next.from && self.way != next.way
    }
}

/// Closed rings that pass `reach`, at most a half, from the centres of the cells. Holes run the
/// other way round.
pub fn rings(cells: &HashSet<Spot>, reach: f64) -> Vec<Vec<Point>> {
    walks(cells).iter().map(|walk| ring(walk, reach)).collect()
}

/// All exits of the set, as closed walks along its edges.
fn walks(cells: &HashSet<Spot>) -> Vec<Vec<Exit>> {
    let mut successor_of = BTreeMap::new();
    for &from in cells {
        for way in WAYS {
            if !cells.contains(&step(from, way)) {
                let exit = Exit { from, way };
                successor_of.insert(exit, exit.next(cells));
            }
        }
    }
    let mut walks = Vec::new();
    while let Some((first, mut exit)) = successor_of.pop_first() {
        let mut walk = vec![exit];
        while let Some(successor) = successor_of.remove(&exit) {
            exit = successor;
            walk.push(exit);
        }
        debug_assert_eq!(exit, first);
        walks.push(walk);
    }
    walks
}

/// The corners of the ring that follows a walk.
fn ring(walk: &[Exit], reach: f64) -> Vec<Point> {
    let mut ring = Vec::new();
    for (before, exit, next, after) in walk.iter().copied().circular_tuple_windows() {
        let centre = point(exit.from);
        let outwards = point(exit.way);
        ring.push(centre + outwards * reach);
        let is_convex = exit.from == next.from;
        // A step of a staircase is not rounded, so that the staircase becomes a diagonal.
        let is_stair = before.is_concave_to(exit) || next.is_concave_to(after);
        if is_convex && !is_stair {
            for (out, along) in QUARTER_CIRCLE {
                ring.push(centre + (outwards * out + point(next.way) * along) * reach);
            }
        }
    }
    corners(ring)
}

/// The ring without the points in the middle of straight stretches.
fn corners(ring: Vec<Point>) -> Vec<Point> {
    let mut corners = Vec::new();
    for (before, here, after) in ring.into_iter().circular_tuple_windows() {
        let coming = here - before;
        let going = after - here;
        let cross_product = coming.x * going.y - coming.y * going.x;
        if cross_product.abs() > 1e-6 {
            corners.push(here);
        }
    }
    corners
}

/// One polygon that fills the same area, with bridges of no width between the rings.
pub fn joined(rings: &[Vec<Point>]) -> Vec<Point> {
    let mut polygon = Vec::new();
    let mut starts = Vec::new();
    for ring in rings {
        if let Some(&start) = ring.first() {
            polygon.extend(ring);
            polygon.push(start);
            starts.push(start);
        }
    }
    // The way back takes the same bridges, so that they enclose nothing.
    polygon.extend(starts.iter().rev().skip(1));
    polygon
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often the rings wind around the point.
    fn winding(rings: &[Vec<Point>], point: Point) -> i32 {
        let crossing = |(from, to): (&Point, &Point)| {
            let x = from.x + (to.x - from.x) * (point.y - from.y) / (to.y - from.y);
            if (from.y <= point.y) != (to.y <= point.y) && x > point.x {
                (to.y - from.y).signum() as i32
            } else {
                0
            }
        };
        joined(rings)
            .iter()
            .circular_tuple_windows()
            .map(crossing)
            .sum()
    }

    #[test]
    fn every_set_of_nine_cells_is_enclosed_and_keeps_clear_of_the_rest() {
        let square = (0..3)
            .cartesian_product(0..3)
            .map(|(x, y)| [x, y])
            .collect_vec();
        for members in square.iter().copied().powerset() {
            let inside: HashSet<Spot> = members.into_iter().collect();
            let outside = square
                .iter()
                .copied()
                .filter(|cell| !inside.contains(cell))
                .collect();
            let outline = rings(&inside, 0.4);
            let others = rings(&outside, 0.4);
            for cell in &square {
                assert_eq!(
                    winding(&outline, point(*cell) + at(0.001, 0.002)),
                    i32::from(inside.contains(cell))
                );
            }
            for corner in outline.iter().flatten() {
                assert_eq!(
                    winding(&others, *corner + at(0.001, 0.002)),
                    0,
                    "{inside:?}"
                );
            }
        }
    }
}
