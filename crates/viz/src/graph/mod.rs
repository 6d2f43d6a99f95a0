//! The graph of tiles, level by level, as a picture and as Graphviz text.
//!
//! `R_TILE` has an edge `a -> b` if some instance of tile `b` depends on one of tile `a`. A tile's
//! level is the length of the longest path to it, so the tiles of one level can run at once.

mod layout;

use std::collections::BTreeSet;
use std::f64::consts::PI;

use itertools::Itertools;
use plotters::style::RGBColor;

use crate::drawing::{Drawing, Point, at, printable, text};
use crate::figure::{Axis, LEFT, Legend, TICK_FONT_SIZE, figure, round_values};
use crate::nest::{Nest, Tile};
use crate::palette::{AREAS, ARROW, INK, PAPER, WARNING, mix};
use crate::{Canvas, Error, Heading, Picture, Result, counted, grouped};
use layout::Layout;

/// The most tiles and edges in a picture. Graphviz text has no limit.
pub const MOST_TILES: usize = 2_000;
pub const MOST_EDGES: usize = 20_000;
/// The most tiles that are drawn with their ids.
const MOST_NAMED_TILES: usize = 200;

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
enum EdgeKind {
    Forward,
    /// Into a tile that runs earlier.
    Backward,
    ClosesCycle,
}

struct EdgeStyle {
    class: &'static str,
    meaning: &'static str,
    colour: RGBColor,
    width: f64,
}

impl EdgeKind {
    fn style(self) -> EdgeStyle {
        match self {
            EdgeKind::Forward => EdgeStyle {
                class: "edge",
                meaning: "R_TILE",
                colour: ARROW,
                width: 1.0,
            },
            EdgeKind::Backward => EdgeStyle {
                class: "edge backward",
                meaning: "illegal: into an earlier tile",
                colour: WARNING,
                width: 1.4,
            },
            EdgeKind::ClosesCycle => EdgeStyle {
                class: "edge cycle",
                meaning: "b → a for each a → b in R_CYCLE",
                colour: WARNING,
                width: 1.9,
            },
        }
    }

    /// `group` with an arrow of this kind in it.
    fn arrow(self, mut group: Drawing, path: Vec<Point>, scale: f64) -> Drawing {
        let EdgeStyle { colour, width, .. } = self.style();
        group.is_dashed = self == EdgeKind::Backward;
        group.arrow(path, colour, width * scale, (6.0 + 1.6 * width) * scale);
        group
    }
}

impl Graph {
    /// The graph of a verified plan, in which no edge is a fault.
    pub fn of_plan(tiles: Vec<Tile>, r_tile: BTreeSet<(usize, usize)>) -> Graph {
        Graph {
            tiles,
            r_tile: r_tile.into_iter().collect(),
            r_cycle: BTreeSet::new(),
            on_cycle: BTreeSet::new(),
            runs_by_level: true,
        }
    }

    /// The same, from a plan's instances. A tile does not wait for what it computes itself.
    pub fn of_listed_plan(nest: &Nest) -> Graph {
        let tiling = &nest.tilings[0];
        let mut r_tile = BTreeSet::new();
        for &[source, sink] in &nest.dependences {
            let further = tiling.also_in.get(&sink).into_iter().flatten();
            for &tile in further.chain([&tiling.tile_of[sink]]) {
                if !tiling.computes(tile, source) {
                    r_tile.insert((tiling.tile_of[source], tile));
                }
            }
        }
        Graph::of_plan(tiling.tiles.clone(), r_tile)
    }

    fn kind(&self, &(from, to): &(usize, usize)) -> EdgeKind {
        if self.r_cycle.contains(&(to, from)) {
            EdgeKind::ClosesCycle
        } else if to < from && !self.runs_by_level {
            EdgeKind::Backward
        } else {
            EdgeKind::Forward
        }
    }

    /// The longest path to each tile over the edges that close no cycle, found in topological
    /// order. Without cycles, that is the free schedule.
    fn levels(&self) -> Vec<usize> {
        let count = self.tiles.len();
        let mut successors = vec![Vec::new(); count];
        let mut unvisited_predecessors = vec![0; count];
        for edge @ &(from, to) in &self.r_tile {
            if self.kind(edge) != EdgeKind::ClosesCycle {
                successors[from].push(to);
                unvisited_predecessors[to] += 1;
            }
        }
        let mut ready = (0..count)
            .filter(|&tile| unvisited_predecessors[tile] == 0)
            .collect_vec();
        let mut levels = vec![0; count];
        while let Some(tile) = ready.pop() {
            for &successor in &successors[tile] {
                levels[successor] = levels[successor].max(levels[tile] + 1);
                unvisited_predecessors[successor] -= 1;
                if unvisited_predecessors[successor] == 0 {
                    ready.push(successor);
                }
            }
        }
        levels
    }

    fn has_names(&self) -> bool {
        self.tiles.len() <= MOST_NAMED_TILES
    }

    pub fn picture(&self, canvas: &Canvas, heading: &Heading) -> Result<Picture> {
        self.check_size()?;
        let widths = self
            .tiles
            .iter()
            .map(|tile| text(tile.name(), TICK_FONT_SIZE).width());
        let label_width = if self.has_names() {
            Some(widths.fold(0.0, f64::max))
        } else {
            None
        };
        let layout = Layout::new(self.levels(), &self.r_tile, label_width, canvas.zoom);

        let mut body = Drawing::default();
        // The faulty edges come last, so that they lie on top.
        for edge in self.r_tile.iter().sorted_by_key(|edge| self.kind(edge)) {
            body.add(self.edge(&layout, edge));
        }
        for (tile, &centre) in layout.centres.iter().enumerate() {
            body.place(centre, self.node(&layout, tile));
        }
        let left = body.corners()[0].x - 22.0;
        body.add(self.level_axis(&layout, left));

        let mut notes = vec![
            counted(self.tiles.len(), "tile"),
            counted(self.r_tile.len(), "edge"),
        ];
        if !self.r_cycle.is_empty() {
            notes.push(format!(
                "{} in R_CYCLE",
                counted(self.r_cycle.len(), "pair")
            ));
        }
        Ok(figure(canvas, &heading.and(notes), body, self.legend()))
    }

    fn check_size(&self) -> Result<()> {
        if self.tiles.len() > MOST_TILES || self.r_tile.len() > MOST_EDGES {
            let message = format!(
                "the graph has {} and {}, and at most {} and {} are drawn",
                counted(self.tiles.len(), "tile"),
                counted(self.r_tile.len(), "edge"),
                grouped(MOST_TILES as u64),
                grouped(MOST_EDGES as u64),
            );
            let hint = "give a larger --tile-size, or write Graphviz text to a .dot file";
            return Err(Error::refused(message, hint));
        }
        if self.tiles.is_empty() {
            let hint = "give other sizes with --param";
            return Err(Error::refused("there is no tile to draw", hint));
        }
        Ok(())
    }

    fn edge(&self, layout: &Layout, edge @ &(from, to): &(usize, usize)) -> Drawing {
        let kind = self.kind(edge);
        let group = Drawing::named(kind.style().class)
            .with("data-from", self.tiles[from].name())
            .with("data-to", self.tiles[to].name());
        // An edge that closes a cycle would lie on top of the edge that it reverses.
        let path = layout.route(from, to, kind == EdgeKind::ClosesCycle);
        kind.arrow(group, path, if self.has_names() { 1.0 } else { 0.6 })
    }

    fn node(&self, layout: &Layout, tile: usize) -> Drawing {
        let name = self.tiles[tile].name();
        let is_on_cycle = self.on_cycle.contains(&tile);
        let class = if is_on_cycle { "node cycle" } else { "node" };
        let mut node = rounded_box(layout.half_size, is_on_cycle)
            .with("class", class)
            .with("data-tile", &name)
            .with("data-row", layout.levels[tile]);
        if self.has_names() {
            node.write(Point::default(), text(name, TICK_FONT_SIZE));
        }
        node
    }

    fn level_axis(&self, layout: &Layout, x: f64) -> Drawing {
        let levels = layout.rows.len();
        let most_ticks = (levels as f64 * layout.rise / 30.0) as usize;
        let mut ticks = Vec::new();
        for level in round_values(0, levels as i64 - 1, most_ticks) {
            ticks.push((at(x, layout.rise * level as f64), level.to_string()));
        }
        let name = if self.r_cycle.is_empty() {
            "level"
        } else {
            "level, apart from R_CYCLE"
        };
        let lowest = layout
            .centres
            .iter()
            .map(|centre| centre.y)
            .fold(0.0, f64::max);
        let half_height = layout.half_size.y;
        let axis = Axis {
            name,
            ends: [at(x, -half_height), at(x, lowest + half_height)],
            outward: LEFT,
            ticks,
        };
        axis.draw()
    }

    fn legend(&self) -> Legend {
        let mut legend = Legend::default();
        if self.on_cycle.len() < self.tiles.len() {
            legend.key(rounded_box(at(12.0, 7.0), false), "tile");
        }
        if !self.on_cycle.is_empty() {
            legend.key(rounded_box(at(12.0, 7.0), true), "tile on a cycle");
        }
        let kinds: BTreeSet<_> = self.r_tile.iter().map(|edge| self.kind(edge)).collect();
        for kind in kinds {
            let path = vec![at(-14.0, 0.0), at(14.0, 0.0)];
            legend.key(
                kind.arrow(Drawing::default(), path, 1.0),
                kind.style().meaning,
            );
        }
        legend
    }

    pub fn graphviz(&self, heading: &Heading) -> String {
        let name = |tile: usize| dot_string(&self.tiles[tile].name());
        let label = [&heading.title]
            .into_iter()
            .chain(&heading.notes)
            .join(", ");
        let plain_fill = dot_colour(fill(false));
        let cycle_fill = dot_colour(fill(true));
        let warning = dot_colour(WARNING);
        let on_cycle = format!("class=cycle, color={warning}, penwidth=2");
        let mut lines = vec![
            format!("label={}; labelloc=t;", dot_string(&label)),
            format!("node [shape=box, style=\"rounded,filled\", fillcolor={plain_fill}];"),
            format!("edge [color={}];", dot_colour(ARROW)),
        ];
        for row in layout::by_level(&self.levels()) {
            let names = row.into_iter().map(name).join("; ");
            lines.push(format!("{{ rank=same; {names}; }}"));
        }
        for &tile in &self.on_cycle {
            lines.push(format!(
                "{} [{on_cycle}, fillcolor={cycle_fill}];",
                name(tile)
            ));
        }
        for edge @ &(from, to) in &self.r_tile {
            let attributes = match self.kind(edge) {
                EdgeKind::Forward => String::new(),
                EdgeKind::Backward => format!(" [class=backward, color={warning}, style=dashed]"),
                EdgeKind::ClosesCycle => format!(" [{on_cycle}, constraint=false]"),
            };
            lines.push(format!("{} -> {}{attributes};", name(from), name(to)));
        }
        format!("digraph R_TILE {{\n  {}\n}}\n", lines.join("\n  "))
    }
}

fn dot_string(words: &str) -> String {
    let escaped = printable(words)
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;");
    format!("\"{escaped}\"")
}

fn dot_colour(RGBColor(red, green, blue): RGBColor) -> String {
    format!("\"#{red:02X}{green:02X}{blue:02X}\"")
}

fn fill(is_on_cycle: bool) -> RGBColor {
    if is_on_cycle {
        mix(WARNING, PAPER, 0.86)
    } else {
        mix(AREAS[0], PAPER, 0.3)
    }
}

/// A box with round ends around the origin.
fn rounded_box(half_size: Point, is_on_cycle: bool) -> Drawing {
    let radius = half_size.y;
    let mut outline = Vec::new();
    for side in [1.0, -1.0] {
        for step in 0..=8 {
            let (sine, cosine) = (f64::from(step) * PI / 8.0).sin_cos();
            outline.push(at(half_size.x - radius + radius * sine, radius * cosine) * side);
        }
    }
    let mut node = Drawing::default();
    node.area(outline.clone(), fill(is_on_cycle));
    if is_on_cycle {
        node.ring(outline, WARNING, 1.8);
    } else {
        node.ring(outline, mix(AREAS[0], INK, 0.4), 0.9);
    }
    node
}
