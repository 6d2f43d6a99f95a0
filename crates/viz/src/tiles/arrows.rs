//! The dependences that leave their tile, and as many arrows for them as can be read.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Arrows;
use super::lattice::{Cell, gcd};
use super::stage::{Stage, View};
use crate::drawing::{Drawing, Point, arc};
use crate::nest::{Nest, Tiling};
use crate::palette::{ARROW, WARNING};

pub const LEGAL_WIDTH: f64 = 1.0;
pub const ILLEGAL_WIDTH: f64 = 1.7;
/// The most arrows in a panel, whatever is asked for.
pub const MOST: usize = 50_000;

#[derive(Debug, Clone, Copy)]
pub struct Crossing {
    ends: [usize; 2],
    cells: [Cell; 2],
    tiles: Option<[usize; 2]>,
    pub is_illegal: bool,
}

/// `{ x -> y in R : T(x) != T(y) }` among the instances that have a cell. Without tiles, all of `R`.
pub fn crossings(nest: &Nest, tiling: Option<&Tiling>, cell_of: &[Option<Cell>]) -> Vec<Crossing> {
    let crossing = |ends: &[usize; 2]| {
        let tiles = tiling.map(|tiling| ends.map(|end| tiling.tile_of[end]));
        let cells = [cell_of[ends[0]]?, cell_of[ends[1]]?];
        let is_illegal = tiling.is_some_and(|tiling| tiling.is_illegal(*ends));
        tiles
            .is_none_or(|[from, to]| from != to)
            .then_some(Crossing {
                ends: *ends,
                cells,
                tiles,
                is_illegal,
            })
    };
    nest.dependences.iter().filter_map(crossing).collect()
}

impl Crossing {
    fn length(&self, stage: &Stage) -> f64 {
        (stage.centre(self.cells[1]) - stage.centre(self.cells[0])).length()
    }
}

/// Those to draw. Left to itself it takes all if their ink does not hide the `points`, or else one
/// for each pair of tiles, illegal and short ones first.
pub fn choose(
    crossings: &[Crossing],
    wanted: Arrows,
    stage: &Stage,
    points: usize,
) -> Vec<Crossing> {
    let share = if stage.view == View::Floors { 1.4 } else { 1.6 };
    let mut ink = share * points.max(40) as f64 * stage.pitch();
    let fits = |some: &[Crossing]| some.iter().map(|it| it.length(stage)).sum::<f64>() <= ink;
    let mut chosen = match wanted {
        Arrows::None => Vec::new(),
        Arrows::Illegal => crossings
            .iter()
            .filter(|it| it.is_illegal)
            .copied()
            .collect(),
        Arrows::Auto if crossings.iter().all(|it| it.tiles.is_some()) && !fits(crossings) => {
            let mut pairs = BTreeMap::<_, Vec<&Crossing>>::new();
            crossings
                .iter()
                .for_each(|it| pairs.entry(it.tiles).or_default().push(it));
            let samples = pairs.values().filter_map(|pair| typical(pair, stage));
            let order = |it: &Crossing| (!it.is_illegal, it.length(stage) as u64);
            let is_left = |it: &Crossing| {
                ink -= it.length(stage);
                ink >= 0.0
            };
            samples
                .sorted_by_key(order)
                .take_while_inclusive(is_left)
                .collect()
        }
        Arrows::Auto | Arrows::All => crossings.to_vec(),
    };
    chosen.sort_by_key(|it| !it.is_illegal);
    chosen.truncate(MOST);
    chosen
}

/// A short one near the middle of all.
fn typical(crossings: &[&Crossing], stage: &Stage) -> Option<Crossing> {
    let middle = |it: &Crossing| (stage.centre(it.cells[0]) + stage.centre(it.cells[1])) * 0.5;
    let centre = crossings
        .iter()
        .fold(Point::default(), |sum, it| sum + middle(it))
        * (1.0 / crossings.len() as f64);
    let badness = |it: &Crossing| 2.0 * it.length(stage) + (middle(it) - centre).length();
    crossings
        .iter()
        .min_by(|first, second| badness(first).total_cmp(&badness(second)))
        .map(|it| **it)
}

/// The arrows, with the illegal ones on top.
pub fn draw(nest: &Nest, chosen: &[Crossing], stage: &Stage) -> Drawing {
    let mut arrows = Drawing::named("dependences");
    let pitch = stage.pitch();
    let radius = stage.radius();
    let scale = (pitch / 26.0).clamp(0.45, 1.25);
    for crossing in chosen.iter().rev() {
        let (class, colour, width) = match crossing.is_illegal {
            true => ("dependence illegal", WARNING, ILLEGAL_WIDTH),
            false => ("dependence", ARROW, LEGAL_WIDTH),
        };
        let [source, sink] = crossing.ends;
        let [start, end] = crossing.cells;
        let mut arrow = Drawing::named(class)
            .with("data-from", nest.name(source))
            .with("data-to", nest.name(sink));
        let from = stage.centre(start);
        let to = stage.centre(end);
        let path = if start == end {
            let around = (1..=10).map(|step| (f64::from(step) * 0.55).sin_cos());
            around
                .map(|(sine, cosine)| {
                    from + Point {
                        x: sine,
                        y: cosine - 1.0,
                    } * (0.24 * pitch)
                })
                .collect()
        } else {
            // An arrow goes around the points that lie on its way.
            let passes_points = gcd(end[1] - start[1], end[2] - start[2]) > 1 && start[0] == end[0];
            let bend = if passes_points {
                (0.16 * (to - from).length()).min(0.45 * pitch)
            } else {
                0.0
            };
            let mut path = arc(from, to, bend, 10);
            let last = path.len() - 1;
            path[0] = from + (path[1] - from).unit() * (radius + scale);
            path[last] = to + (path[last - 1] - to).unit() * (radius + 1.5 * scale);
            path
        };
        arrow.arrow(path, colour, width * scale, (5.0 + 1.6 * width) * scale);
        arrows.add(arrow);
    }
    arrows
}
