//! `R_TILE`, level by level, as a picture and as Graphviz text.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use plotters::style::RGBColor;

use crate::drawing::{Drawing, Point, arc, at, printable, text};
use crate::figure::{Axis, LEFT, Legend, TICK, figure, round_values};
use crate::nest::Tile;
use crate::palette::{AREAS, ARROW, INK, PAPER, WARNING, mix};
use crate::{Error, Heading, Picture, Result, counted, grouped};

/// The most tiles and edges in a picture. Graphviz text has no limit.
pub const MOST_TILES: usize = 2_000;
pub const MOST_EDGES: usize = 20_000;
/// The most tiles that are drawn with their ids.
const MOST_NAMED: usize = 200;

/// Tiles are named by their position in `tiles`, which is in lexicographic order.
#[derive(Debug, Clone)]
pub struct Graph {
    pub tiles: Vec<Tile>,
    pub r_tile: Vec<(usize, usize)>,
    /// Each `a -> b` stands for the edge `b -> a` that closes a cycle.
    pub r_cycle: BTreeSet<(usize, usize)>,
    pub on_cycle: BTreeSet<usize>,
    /// Whether tiles run level by level, so that an edge to an earlier tile is no fault.
    pub runs_by_level: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Forward,
    Backward,
    Closing,
}

impl Kind {
    /// Its class, colour and width.
    fn look(self) -> (&'static str, RGBColor, f64) {
        [
            ("edge", ARROW, 1.0),
            ("edge backward", WARNING, 1.4),
            ("edge cycle", WARNING, 1.9),
        ][self as usize]
    }
}

impl Graph {
    fn kind(&self, (from, to): (usize, usize)) -> Kind {
        match self.r_cycle.contains(&(to, from)) {
            true => Kind::Closing,
            false if to < from && !self.runs_by_level => Kind::Backward,
            false => Kind::Forward,
        }
    }

    /// The longest path to each tile over the edges that close no cycle. Without cycles, that is the free schedule.
    fn levels(&self) -> Vec<usize> {
        let open = self
            .r_tile
            .iter()
            .copied()
            .filter(|edge| self.kind(*edge) != Kind::Closing)
            .collect_vec();
        let mut waiting = open.iter().map(|(_, to)| *to).counts();
        let next = open.iter().copied().into_group_map();
        let mut ready = (0..self.tiles.len())
            .filter(|tile| !waiting.contains_key(tile))
            .collect_vec();
        let mut levels = vec![0; self.tiles.len()];
        while let Some(tile) = ready.pop() {
            for later in next.get(&tile).into_iter().flatten() {
                levels[*later] = levels[*later].max(levels[tile] + 1);
                let left = waiting
                    .entry(*later)
                    .and_modify(|left| *left -= 1)
                    .or_default();
                ready.extend((*left == 0).then_some(*later));
            }
        }
        levels
    }

    /// The tiles of each level, each near those that it depends on.
    fn rows(&self, levels: &[usize]) -> Vec<Vec<usize>> {
        let rows = (0..self.tiles.len())
            .map(|tile| (levels[tile], tile))
            .into_group_map();
        let mut rows = rows.into_iter().sorted().map(|(_, row)| row).collect_vec();
        let earlier = self
            .r_tile
            .iter()
            .filter(|(from, to)| levels[*from] < levels[*to]);
        let earlier = earlier.map(|(from, to)| (*to, *from)).into_group_map();
        let mut across = vec![0.0; levels.len()];
        for row in &mut rows {
            let pull = |tile: &usize| {
                earlier.get(tile).map_or(0.0, |all| {
                    all.iter().map(|it| across[*it]).sum::<f64>() / all.len() as f64
                })
            };
            row.sort_by(|first, second| pull(first).total_cmp(&pull(second)));
            row.iter()
                .enumerate()
                .for_each(|(place, tile)| across[*tile] = place as f64 - row.len() as f64 / 2.0);
        }
        rows
    }

    fn layout(&self) -> Layout {
        let levels = self.levels();
        let count = self.tiles.len();
        let rows = self.rows(&levels);
        let widest = self
            .tiles
            .iter()
            .map(|tile| text(tile.name(), TICK).width());
        let (half, gap) = match count <= MOST_NAMED {
            true => (
                at(widest.fold(0.0, f64::max) / 2.0 + 9.0, 11.0),
                at(22.0, 24.0),
            ),
            false => (at(4.5, 4.5), at(7.0, 14.0)),
        };
        // The one level of a graph without edges may take several lines.
        let line = if self.r_tile.is_empty() {
            (3 * count).isqrt().max(8)
        } else {
            count
        };
        let longest = rows.iter().map(Vec::len).max().unwrap_or(1).min(line) as f64;
        // Many edges need more room between the tiles, and so do edges that run far across.
        let crowding = (self.r_tile.len() as f64 / count as f64 / 2.0).clamp(1.0, 2.0);
        let pitch = (crowding * (420.0 / longest).min(130.0)).max(2.0 * half.x + gap.x);
        let mut centres = vec![Point::default(); count];
        for (number, tiles) in rows.iter().flat_map(|row| row.chunks(line).enumerate()) {
            for (place, tile) in tiles.iter().enumerate() {
                centres[*tile] = at(
                    pitch * (place as f64 - (tiles.len() - 1) as f64 / 2.0),
                    3.0 * half.y * number as f64,
                );
            }
        }
        let across: f64 = self
            .r_tile
            .iter()
            .map(|(from, to)| (centres[*from].x - centres[*to].x).abs())
            .sum();
        let most = (76.0 * crowding).max(1.2 * across / self.r_tile.len().max(1) as f64);
        let rise = (720.0 / rows.len() as f64).clamp(2.0 * half.y + gap.y, most);
        centres
            .iter_mut()
            .zip(&levels)
            .for_each(|(centre, level)| centre.y += rise * *level as f64);
        Layout {
            centres,
            half,
            rise,
            rows,
            levels,
        }
    }

    pub fn picture(&self, heading: &Heading) -> Result<Picture> {
        let sizes = [
            counted(self.tiles.len(), "tile"),
            counted(self.r_tile.len(), "edge"),
        ];
        if self.tiles.len() > MOST_TILES || self.r_tile.len() > MOST_EDGES {
            let [tiles, edges] = [MOST_TILES, MOST_EDGES].map(|most| grouped(most as u64));
            let message = format!(
                "the graph has {}, and at most {tiles} and {edges} are drawn",
                sizes.join(" and ")
            );
            return Err(Error::refused(
                message,
                "give a larger --tile-size, or write Graphviz text to a .dot file",
            ));
        } else if self.tiles.is_empty() {
            return Err(Error::refused(
                "there is no tile to draw",
                "give other sizes with --param",
            ));
        }
        let layout = self.layout();
        let mut body = Drawing::default();
        let has_names = self.tiles.len() <= MOST_NAMED;
        let half = layout.half;
        let rise = layout.rise;
        for edge in self
            .r_tile
            .iter()
            .copied()
            .sorted_by_key(|edge| self.kind(*edge))
        {
            body.add(self.edge(&layout, edge, has_names));
        }
        for (number, tile) in self.tiles.iter().enumerate() {
            let is_on_cycle = self.on_cycle.contains(&number);
            let mut node = node(
                Drawing::named(if is_on_cycle { "node cycle" } else { "node" }),
                half,
                is_on_cycle,
            );
            if has_names {
                node.write(Point::default(), text(tile.name(), TICK));
            }
            body.place(
                layout.centres[number],
                node.with("data-tile", tile.name())
                    .with("data-row", layout.levels[number]),
            );
        }
        let left = body.corners()[0].x - 22.0;
        let last = layout.rows.len() - 1;
        let marked = round_values(
            0,
            last as i64,
            (layout.rows.len() as f64 * rise / 30.0) as usize,
        );
        let ticks = marked
            .iter()
            .map(|level| (at(left, rise * *level as f64), level.to_string()))
            .collect();
        let name = if self.r_cycle.is_empty() {
            "level"
        } else {
            "level, apart from R_CYCLE"
        };
        let ends = [
            at(left, -half.y),
            at(
                left,
                layout
                    .centres
                    .iter()
                    .map(|centre| centre.y)
                    .fold(0.0, f64::max)
                    + half.y,
            ),
        ];
        body.add(
            Axis {
                name,
                ends,
                outward: LEFT,
                ticks,
            }
            .draw(),
        );
        let cycles = (!self.r_cycle.is_empty())
            .then(|| format!("{} in R_CYCLE", counted(self.r_cycle.len(), "pair")));
        Ok(figure(
            &heading.and(sizes.into_iter().chain(cycles)),
            body,
            self.legend(),
        ))
    }

    fn edge(&self, layout: &Layout, (from, to): (usize, usize), has_names: bool) -> Drawing {
        let kind = self.kind((from, to));
        let scale = if has_names { 1.0 } else { 0.6 };
        let (class, colour, width) = kind.look();
        let edge = Drawing::named(class).with("data-from", self.tiles[from].name());
        let mut edge = edge.with("data-to", self.tiles[to].name());
        if kind == Kind::Backward {
            edge = edge.with("stroke-dasharray", "50 35");
        }
        edge.arrow(
            layout.route(from, to, kind == Kind::Closing),
            colour,
            width * scale,
            (6.0 + 1.6 * width) * scale,
        );
        edge
    }

    fn legend(&self) -> Legend {
        let mut legend = Legend::default();
        let kinds = self.r_tile.iter().map(|edge| self.kind(*edge));
        let sample = |is_on_cycle| node(Drawing::default(), at(12.0, 7.0), is_on_cycle);
        if self.on_cycle.len() < self.tiles.len() {
            legend.key(sample(false), "tile");
        }
        if !self.on_cycle.is_empty() {
            legend.key(sample(true), "tile on a cycle");
        }
        for kind in kinds.sorted().dedup() {
            let (_, colour, width) = kind.look();
            let mut sample = Drawing::default();
            if kind == Kind::Backward {
                sample = sample.with("stroke-dasharray", "50 35");
            }
            sample.arrow(
                vec![at(-14.0, 0.0), at(14.0, 0.0)],
                colour,
                width,
                6.0 + 1.6 * width,
            );
            let meanings = [
                "R_TILE",
                "illegal: into an earlier tile",
                "b → a for each a → b in R_CYCLE",
            ];
            legend.key(sample, meanings[kind as usize]);
        }
        legend
    }

    pub fn graphviz(&self, heading: &Heading) -> String {
        let quoted = |words: &str| {
            format!(
                "\"{}\"",
                printable(words)
                    .replace('\\', "\\\\")
                    .replace('"', "\\\"")
                    .replace('&', "&amp;")
            )
        };
        let hex = |RGBColor(red, green, blue)| format!("\"#{red:02X}{green:02X}{blue:02X}\"");
        let name = |tile: usize| quoted(&self.tiles[tile].name());
        let label = quoted(
            &[&heading.title]
                .into_iter()
                .chain(&heading.notes)
                .join(", "),
        );
        let mut lines = vec![
            format!("label={label}; labelloc=t;"),
            format!(
                "node [shape=box, style=\"rounded,filled\", fillcolor={}];",
                hex(fill(false))
            ),
            format!("edge [color={}];", hex(ARROW)),
        ];
        let mut rows = BTreeMap::<usize, Vec<usize>>::new();
        self.levels()
            .into_iter()
            .enumerate()
            .for_each(|(tile, level)| rows.entry(level).or_default().push(tile));
        lines.extend(rows.values().map(|row| {
            format!(
                "{{ rank=same; {}; }}",
                row.iter().map(|it| name(*it)).join("; ")
            )
        }));
        let marks = format!("class=cycle, color={}, penwidth=2", hex(WARNING));
        lines.extend(
            self.on_cycle
                .iter()
                .map(|tile| format!("{} [{marks}, fillcolor={}];", name(*tile), hex(fill(true)))),
        );
        for (from, to) in self.r_tile.iter().copied() {
            let marks = match self.kind((from, to)) {
                Kind::Forward => String::new(),
                Kind::Backward => {
                    format!(" [class=backward, color={}, style=dashed]", hex(WARNING))
                }
                Kind::Closing => format!(" [{marks}, constraint=false]"),
            };
            lines.push(format!("{} -> {}{marks};", name(from), name(to)));
        }
        format!("digraph R_TILE {{\n  {}\n}}\n", lines.join("\n  "))
    }
}

fn fill(is_on_cycle: bool) -> RGBColor {
    if is_on_cycle {
        mix(WARNING, PAPER, 0.86)
    } else {
        mix(AREAS[0], PAPER, 0.3)
    }
}

/// A box with round ends around the origin.
fn node(mut node: Drawing, half: Point, is_on_cycle: bool) -> Drawing {
    let end = |side: f64| {
        let angles = (0..=8).map(|step| (f64::from(step) * std::f64::consts::PI / 8.0).sin_cos());
        angles
            .map(move |(sine, cosine)| at(half.x - half.y + half.y * sine, half.y * cosine) * side)
    };
    let outline = end(1.0).chain(end(-1.0)).collect_vec();
    let (rim, width) = if is_on_cycle {
        (WARNING, 1.8)
    } else {
        (mix(AREAS[0], INK, 0.4), 0.9)
    };
    node.area(outline.clone(), fill(is_on_cycle));
    node.ring(outline, rim, width);
    node
}

struct Layout {
    centres: Vec<Point>,
    /// From the centre of a node to the corner of its box.
    half: Point,
    /// From one level to the next.
    rise: f64,
    rows: Vec<Vec<usize>>,
    levels: Vec<usize>,
}

impl Layout {
    fn covers(&self, tile: usize, point: Point, margin: f64) -> bool {
        let offset = point - self.centres[tile];
        at(
            (offset.x.abs() - self.half.x + self.half.y).max(0.0),
            offset.y,
        )
        .length()
            < self.half.y + margin
    }

    /// The flattest curve from rim to rim that crosses the fewest other nodes.
    fn route(&self, from: usize, to: usize, must_bend: bool) -> Vec<Point> {
        let start = self.centres[from];
        let end = self.centres[to];
        let upper = self.levels[from].min(self.levels[to]);
        let lower = self.levels[from].max(self.levels[to]);
        let between = self.rows[upper..lower]
            .iter()
            .skip(1)
            .flatten()
            .collect_vec();
        let steps = (6 * (lower - upper)).clamp(8, 48);
        let crossed = |bend: &f64| {
            let path = arc(start, end, *bend, steps * 2);
            let path = if path.len() == 2 {
                arc(start, end, f64::MIN_POSITIVE, steps * 2)
            } else {
                path
            };
            between
                .iter()
                .filter(|tile| path.iter().any(|point| self.covers(***tile, *point, 3.0)))
                .count()
        };
        let unit = 0.7 * self.half.x + 5.0 + 1.5 * (lower - upper).min(12) as f64;
        let bends =
            (0..=4).flat_map(|times| [1.0, -1.0].map(|side| side * f64::from(times) * unit));
        let bends =
            bends
                .skip(if must_bend { 2 } else { 1 })
                .take(if self.centres.len() > MOST_NAMED {
                    1
                } else {
                    9
                });
        let path = arc(
            start,
            end,
            bends.min_by_key(crossed).unwrap_or_default(),
            steps,
        );
        let leave = |tile: usize, path: Vec<Point>| {
            let inside = path
                .iter()
                .take_while(|point| self.covers(tile, **point, 1.5))
                .count()
                .clamp(1, path.len() - 1);
            let mut within = path[inside - 1];
            let mut without = path[inside];
            for _ in 0..12 {
                let middle = (within + without) * 0.5;
                *(if self.covers(tile, middle, 1.5) {
                    &mut within
                } else {
                    &mut without
                }) = middle;
            }
            [without]
                .into_iter()
                .chain(path[inside..].iter().copied())
                .rev()
                .collect_vec()
        };
        leave(to, leave(from, path))
    }
}
