//! Where the nodes of a layered graph stand, and how its edges run between them.
//!
//! Each level is a row. Within a row, the nodes are sorted by the mean position of their
//! predecessors, which keeps edges short: this is one sweep of the barycentre heuristic of
//! Sugiyama, Tagawa and Toda (1981). An edge is a parabola that bends just enough to miss the nodes
//! on its way.

use itertools::Itertools;

use crate::drawing::{Point, arc, at};

/// The size in pixels that the graph aims at. A graph with many nodes grows beyond it.
const PREFERRED_WIDTH: f64 = 420.0;
const PREFERRED_HEIGHT: f64 = 720.0;
/// How far apart a graph with few edges spreads its nodes, within a level and between levels.
const MAX_UNCROWDED_PITCH: f64 = 130.0;
const MAX_UNCROWDED_RISE: f64 = 76.0;
/// An edge that passes closer to a node than this counts as crossing the node.
const EDGE_CLEARANCE: f64 = 3.0;
/// The gap between the end of an edge and its node.
const ARROW_END_GAP: f64 = 1.5;
const BISECTION_STEPS: usize = 12;

pub struct Layout {
    pub centres: Vec<Point>,
    /// From the centre of a node to the corner of its box.
    pub half_size: Point,
    /// The distance from one level to the next.
    pub rise: f64,
    /// The nodes of each level, from left to right.
    pub rows: Vec<Vec<usize>>,
    /// The level of each node.
    pub levels: Vec<usize>,
    has_labels: bool,
}

impl Layout {
    /// `label_width` is the width of the widest label, or `None` if the nodes are plain dots.
    pub fn new(
        levels: Vec<usize>,
        edges: &[(usize, usize)],
        label_width: Option<f64>,
        zoom: f64,
    ) -> Layout {
        let count = levels.len();
        let rows = rows(&levels, edges);
        let (half_size, gap) = match label_width {
            Some(width) => (at(width / 2.0 + 9.0, 11.0), at(22.0, 24.0)),
            None => (at(4.5, 4.5), at(7.0, 14.0)),
        };
        // A graph without edges has a single level, which wraps into lines to stay compact.
        let max_in_line = if edges.is_empty() {
            (3 * count).isqrt().max(8)
        } else {
            count
        };
        let longest_line = rows
            .iter()
            .map(Vec::len)
            .max()
            .unwrap_or(1)
            .min(max_in_line);
        // Many edges need more room between the nodes.
        let crowding = (edges.len() as f64 / count as f64 / 2.0).clamp(1.0, 2.0);
        let roomy_pitch =
            crowding * (PREFERRED_WIDTH / longest_line as f64).min(MAX_UNCROWDED_PITCH);
        let pitch = (zoom * roomy_pitch).max(2.0 * half_size.x + gap.x);

        let mut centres = vec![Point::default(); count];
        for row in &rows {
            for (line, nodes) in row.chunks(max_in_line).enumerate() {
                let middle = (nodes.len() - 1) as f64 / 2.0;
                for (place, &node) in nodes.iter().enumerate() {
                    let x = pitch * (place as f64 - middle);
                    centres[node] = at(x, 3.0 * half_size.y * line as f64);
                }
            }
        }

        // Edges that run far across need more room between the levels.
        let width_of = |&(from, to): &(usize, usize)| (centres[from].x - centres[to].x).abs();
        let total_width: f64 = edges.iter().map(width_of).sum();
        let max_rise =
            (MAX_UNCROWDED_RISE * crowding).max(1.2 * total_width / edges.len().max(1) as f64);
        let roomy_rise = (PREFERRED_HEIGHT / rows.len() as f64).min(max_rise);
        let rise = (zoom.min(1.0) * roomy_rise).max(2.0 * half_size.y + gap.y);
        for (centre, &level) in centres.iter_mut().zip(&levels) {
            centre.y += rise * level as f64;
        }
        Layout {
            centres,
            half_size,
            rise,
            rows,
            levels,
            has_labels: label_width.is_some(),
        }
    }

    /// Whether `point` is within `margin` of the node, which is a box with round ends.
    fn covers(&self, node: usize, point: Point, margin: f64) -> bool {
        let offset = point - self.centres[node];
        let radius = self.half_size.y;
        let past_straight_part = (offset.x.abs() - self.half_size.x + radius).max(0.0);
        at(past_straight_part, offset.y).length() < radius + margin
    }

    /// The flattest curve from rim to rim that crosses the fewest other nodes.
    pub fn route(&self, from: usize, to: usize, must_bend: bool) -> Vec<Point> {
        let start = self.centres[from];
        let end = self.centres[to];
        let upper = self.levels[from].min(self.levels[to]);
        let lower = self.levels[from].max(self.levels[to]);
        let nodes_between = self.rows[upper..lower]
            .iter()
            .skip(1)
            .flatten()
            .collect_vec();
        let steps = (6 * (lower - upper)).clamp(8, 48);
        let count_crossed = |&bend: &f64| {
            // A straight arc has only its two ends, and here the points between them are needed.
            let bend = if bend == 0.0 { f64::MIN_POSITIVE } else { bend };
            let path = arc(start, end, bend, steps * 2);
            let is_crossed = |node: usize| {
                path.iter()
                    .any(|&point| self.covers(node, point, EDGE_CLEARANCE))
            };
            nodes_between
                .iter()
                .filter(|&&&node| is_crossed(node))
                .count()
        };
        let bends = self.bends(lower - upper, must_bend);
        let bend = bends
            .into_iter()
            .min_by_key(count_crossed)
            .unwrap_or_default();

        let mut path = self.starting_at_rim(from, &arc(start, end, bend, steps));
        path.reverse();
        path = self.starting_at_rim(to, &path);
        path.reverse();
        path
    }

    /// The bends to try for an edge whose ends are `levels` levels apart, the flattest first.
    fn bends(&self, levels: usize, must_bend: bool) -> Vec<f64> {
        let unit = 0.7 * self.half_size.x + 5.0 + 1.5 * levels.min(12) as f64;
        let mut bends = Vec::new();
        if !must_bend {
            bends.push(0.0);
        }
        for multiple in [1.0, 2.0, 3.0, 4.0] {
            bends.extend([multiple * unit, -multiple * unit]);
        }
        // A graph that is too large for labels is also too large for trying bends on each edge.
        if !self.has_labels {
            bends.truncate(1);
        }
        bends
    }

    /// Cuts off the start of `path` that lies inside `node`. Bisection finds where the path
    /// crosses the node's rim.
    fn starting_at_rim(&self, node: usize, path: &[Point]) -> Vec<Point> {
        let is_inside = |point: Point| self.covers(node, point, ARROW_END_GAP);
        let count_inside = path.iter().take_while(|&&point| is_inside(point)).count();
        let first_outside = count_inside.clamp(1, path.len() - 1);
        let mut inside = path[first_outside - 1];
        let mut outside = path[first_outside];
        for _ in 0..BISECTION_STEPS {
            let middle = (inside + outside) * 0.5;
            if is_inside(middle) {
                inside = middle;
            } else {
                outside = middle;
            }
        }
        [&[outside], &path[first_outside..]].concat()
    }
}

/// The nodes of each level, in their own order.
pub fn by_level(levels: &[usize]) -> Vec<Vec<usize>> {
    let count = levels.iter().max().map_or(0, |last| last + 1);
    let mut rows = vec![Vec::new(); count];
    for (node, &level) in levels.iter().enumerate() {
        rows[level].push(node);
    }
    rows
}

/// The nodes of each level, sorted so that a node stands near its predecessors.
fn rows(levels: &[usize], edges: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); levels.len()];
    for &(from, to) in edges {
        if levels[from] < levels[to] {
            predecessors[to].push(from);
        }
    }
    let mut rows = by_level(levels);
    let mut position = vec![0.0; levels.len()];
    for row in &mut rows {
        let barycentre = |node: usize| {
            if predecessors[node].is_empty() {
                return 0.0;
            }
            let sum: f64 = predecessors[node].iter().map(|&from| position[from]).sum();
            sum / predecessors[node].len() as f64
        };
        row.sort_by(|&left, &right| barycentre(left).total_cmp(&barycentre(right)));
        for (place, &node) in row.iter().enumerate() {
            position[node] = place as f64 - row.len() as f64 / 2.0;
        }
    }
    rows
}
