//! The dependences that leave their tile, and as many arrows for them as can be read.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Arrows;
use super::lattice::{Cell, gcd};
use super::stage::{Stage, View};
use crate::drawing::{Drawing, Point, arc, at};
use crate::nest::{Nest, Tiling};
use crate::palette::{ARROW, WARNING};

pub const LEGAL_WIDTH: f64 = 1.0;
pub const ILLEGAL_WIDTH: f64 = 1.7;
/// The most arrows in a panel, whatever is asked for.
pub const MOST_ARROWS: usize = 50_000;

/// A dependence that leaves its tile. Each pair is the source and then the sink.
#[derive(Debug, Clone, Copy)]
pub struct Crossing {
    instances: [usize; 2],
    cells: [Cell; 2],
    tiles: Option<[usize; 2]>,
    pub is_illegal: bool,
}

/// `{ x -> y in R : T(x) != T(y) }` among the instances that have a cell. Without tiles, all of
/// `R`.
pub fn crossings(nest: &Nest, tiling: Option<&Tiling>, cell_of: &[Option<Cell>]) -> Vec<Crossing> {
    let mut crossings = Vec::new();
    for &instances in &nest.dependences {
        let [Some(start), Some(end)] = instances.map(|instance| cell_of[instance]) else {
            continue;
        };
        let tiles = tiling.map(|tiling| instances.map(|instance| tiling.tile_of[instance]));
        let [source, sink] = instances;
        if tiling.is_some_and(|tiling| tiling.computes(tiling.tile_of[sink], source)) {
            continue;
        }
        crossings.push(Crossing {
            instances,
            cells: [start, end],
            tiles,
            is_illegal: tiling.is_some_and(|tiling| tiling.is_illegal(instances)),
        });
    }
    crossings
}

impl Crossing {
    fn length(&self, stage: &Stage) -> f64 {
        (stage.centre(self.cells[1]) - stage.centre(self.cells[0])).length()
    }

    fn middle(&self, stage: &Stage) -> Point {
        (stage.centre(self.cells[0]) + stage.centre(self.cells[1])) * 0.5
    }

    /// The arrow's path, from the rim of the source's mark to the rim of the sink's mark.
    fn path(&self, stage: &Stage, scale: f64) -> Vec<Point> {
        let [start, end] = self.cells;
        let from = stage.centre(start);
        let to = stage.centre(end);
        if start == end {
            return small_loop(from, 0.24 * stage.pitch());
        }
        // An arrow goes around the points that lie on its way.
        let passes_points = start[0] == end[0] && gcd(end[1] - start[1], end[2] - start[2]) > 1;
        let bend = if passes_points {
            (0.16 * (to - from).length()).min(0.45 * stage.pitch())
        } else {
            0.0
        };
        let mut path = arc(from, to, bend, 10);
        let last = path.len() - 1;
        path[0] = from + (path[1] - from).unit() * (stage.radius() + scale);
        path[last] = to + (path[last - 1] - to).unit() * (stage.radius() + 1.5 * scale);
        path
    }
}

/// The arrow from a cell to itself: most of a circle whose lowest point is `point`.
fn small_loop(point: Point, radius: f64) -> Vec<Point> {
    let mut path = Vec::new();
    for step in 1..=10 {
        let (sine, cosine) = (f64::from(step) * 0.55).sin_cos();
        path.push(point + at(sine, cosine - 1.0) * radius);
    }
    path
}

/// The crossings to draw in a panel with `points` instances. Illegal crossings come first.
pub fn choose(
    crossings: &[Crossing],
    wanted: Arrows,
    stage: &Stage,
    points: usize,
) -> Vec<Crossing> {
    // The pitch is the distance between neighbouring points. Arrows start to hide the points when
    // their total length reaches about one and a half pitches for each point.
    let per_point = if stage.view == View::Floors { 1.4 } else { 1.6 };
    let max_length = per_point * points.max(40) as f64 * stage.pitch();
    let total_length: f64 = crossings
        .iter()
        .map(|crossing| crossing.length(stage))
        .sum();
    let has_tiles = crossings.iter().all(|crossing| crossing.tiles.is_some());

    let mut chosen = crossings.to_vec();
    match wanted {
        Arrows::None => chosen.clear(),
        Arrows::Illegal => chosen.retain(|crossing| crossing.is_illegal),
        Arrows::Auto if has_tiles && total_length > max_length => {
            chosen = sample(crossings, stage, max_length);
        }
        Arrows::Auto | Arrows::All => {}
    }
    chosen.sort_by_key(|crossing| !crossing.is_illegal);
    chosen.truncate(MOST_ARROWS);
    chosen
}

/// Picks one crossing for each pair of tiles, until their total length passes `max_length`. Illegal
/// crossings are picked first, and then short crossings.
fn sample(crossings: &[Crossing], stage: &Stage, max_length: f64) -> Vec<Crossing> {
    let mut between_tiles = BTreeMap::<_, Vec<Crossing>>::new();
    for crossing in crossings {
        between_tiles
            .entry(crossing.tiles)
            .or_default()
            .push(*crossing);
    }
    let candidates = between_tiles
        .values()
        .filter_map(|crossings| typical(crossings, stage))
        .sorted_by_key(|crossing| (!crossing.is_illegal, crossing.length(stage) as u64));
    let mut chosen = Vec::new();
    let mut length_left = max_length;
    for crossing in candidates {
        chosen.push(crossing);
        length_left -= crossing.length(stage);
        if length_left < 0.0 {
            break;
        }
    }
    chosen
}

/// The crossing that best stands for all of `crossings`: it is short and near their centre.
fn typical(crossings: &[Crossing], stage: &Stage) -> Option<Crossing> {
    let centre = Point::mean(crossings.iter().map(|crossing| crossing.middle(stage)));
    let badness = |crossing: &Crossing| {
        2.0 * crossing.length(stage) + (crossing.middle(stage) - centre).length()
    };
    crossings
        .iter()
        .copied()
        .min_by(|first, second| badness(first).total_cmp(&badness(second)))
}

/// The arrows, with the illegal ones on top.
pub fn draw(nest: &Nest, chosen: &[Crossing], stage: &Stage, dashes_illegal: bool) -> Drawing {
    let mut arrows = Drawing::named("dependences");
    let scale = (stage.pitch() / 26.0).clamp(0.45, 1.25);
    for crossing in chosen.iter().rev() {
        let (class, colour, width) = if crossing.is_illegal {
            ("dependence illegal", WARNING, ILLEGAL_WIDTH)
        } else {
            ("dependence", ARROW, LEGAL_WIDTH)
        };
        let [source, sink] = crossing.instances;
        let mut arrow = Drawing::named(class)
            .with("data-from", nest.name(source))
            .with("data-to", nest.name(sink));
        arrow.is_dashed = dashes_illegal && crossing.is_illegal;
        let head = (5.0 + 1.6 * width) * scale;
        arrow.arrow(crossing.path(stage, scale), colour, width * scale, head);
        arrows.add(arrow);
    }
    arrows
}
