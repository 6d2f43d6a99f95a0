//! The outline of a set of cells in a plane, by marching squares.
//!
//! Steps of one cell come out as a straight diagonal, and corners are round. The outlines of two
//! disjoint sets never cross.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use crate::drawing::{Point, at};

/// Column and row.
pub type Spot = [i64; 2];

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
        let across = step(step(self.from, ahead), self.way);
        match (cells.contains(&beside), cells.contains(&across)) {
            (false, _) => Exit {
                from: self.from,
                way: ahead,
            },
            (true, false) => Exit {
                from: beside,
                way: self.way,
            },
            (true, true) => Exit {
                from: across,
                way: [-ahead[0], -ahead[1]],
            },
        }
    }
}

/// Closed rings that pass `reach`, at most a half, from the centres of the cells. Holes run the
/// other way round.
pub fn rings(cells: &HashSet<Spot>, reach: f64) -> Vec<Vec<Point>> {
    let exits = cells
        .iter()
        .cartesian_product([[1, 0], [0, 1], [-1, 0], [0, -1]]);
    let exits = exits.filter(|(from, way)| !cells.contains(&step(**from, *way)));
    let exits = exits.map(|(from, way)| Exit { from: *from, way });
    let mut next: BTreeMap<Exit, Exit> = exits.map(|exit| (exit, exit.next(cells))).collect();
    let mut rings = Vec::new();
    while let Some((first, second)) = next.pop_first() {
        let walk = std::iter::successors(Some(second), |exit| next.remove(exit)).collect_vec();
        debug_assert_eq!(walk.last(), Some(&first));
        let is_concave = |from: &Exit, to: &Exit| from.from != to.from && from.way != to.way;
        let mut ring = Vec::new();
        for (before, from, to, after) in walk.iter().circular_tuple_windows() {
            let centre = point(from.from);
            let start = point(from.way);
            let end = point(to.way);
            ring.push(centre + start * reach);
            if from.from == to.from && !is_concave(before, from) && !is_concave(to, after) {
                let around = [(0.94, 0.42), (0.74, 0.74), (0.42, 0.94)];
                ring.extend(
                    around.map(|(first, second)| centre + (start * first + end * second) * reach),
                );
            }
        }
        rings.push(corners(ring));
    }
    rings
}

/// The ring without the points in the middle of straight stretches.
fn corners(ring: Vec<Point>) -> Vec<Point> {
    let turns = |(before, here, after): &(Point, Point, Point)| {
        let coming = *here - *before;
        let going = *after - *here;
        (coming.x * going.y - coming.y * going.x).abs() > 1e-6
    };
    ring.into_iter()
        .circular_tuple_windows()
        .filter(turns)
        .map(|(_, here, _)| here)
        .collect()
}

/// One polygon that fills the same area, with bridges of no width between the rings.
pub fn joined(rings: &[Vec<Point>]) -> Vec<Point> {
    let starts = rings.iter().filter_map(|ring| ring.first());
    let closed = rings
        .iter()
        .flat_map(|ring| ring.iter().chain(ring.first()));
    closed.chain(starts.rev().skip(1)).copied().collect()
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
            let own = rings(&inside, 0.4);
            let others = rings(&outside, 0.4);
            for cell in &square {
                assert_eq!(
                    winding(&own, point(*cell) + at(0.001, 0.002)),
                    i32::from(inside.contains(cell))
                );
            }
            for corner in own.iter().flatten() {
                assert_eq!(
                    winding(&others, *corner + at(0.001, 0.002)),
                    0,
                    "{inside:?}"
                );
            }
        }
    }
}
