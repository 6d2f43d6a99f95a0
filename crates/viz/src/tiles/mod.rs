//! The picture of a nest: its instances, its tiles, and the dependences that leave a tile.

mod arrows;
mod colours;
mod lattice;
mod outline;
mod solid;
mod stage;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::f64::consts::TAU;

use itertools::Itertools;
use plotters::style::RGBColor;

use crate::drawing::{Drawing, Point, Text, at, flow, text};
use crate::figure::{Legend, TICK, caption, figure};
use crate::nest::{Nest, Tiling};
use crate::palette::{AREAS, ARROW, INK, PAPER, QUIET, RULE, WARNING, mix};
use crate::{Error, Heading, Picture, Result, counted, grouped};
use arrows::Crossing;
use colours::Colours;
pub use lattice::Selection;
use lattice::{Cell, Lattice};
use outline::Spot;
use stage::{Stage, View};

/// The most tiles in a panel.
pub const MOST_TILES: usize = 20_000;
/// The most statements that the legend names.
const MOST_NAMED: usize = 12;
/// How much darker moved instances are where no points are drawn.
const MOVED_SHADE: f64 = 0.24;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Colouring {
    #[default]
    Tile,
    Statement,
    Level,
    Rank,
}

/// Which of the dependences that leave a tile are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Arrows {
    /// All, or a sample where they would hide the tiles.
    #[default]
    Auto,
    All,
    Illegal,
    None,
}

#[derive(Debug, Clone, Default)]
pub struct Style {
    pub selection: Selection,
    pub colouring: Colouring,
    pub arrows: Arrows,
    /// Draws tiles alone even where points would fit.
    pub tiles_only: bool,
}

/// A nest laid out, from which pictures of any of its tilings can be taken.
pub struct Scene<'a> {
    nest: &'a Nest,
    wanted: Arrows,
    lattice: Lattice,
    stage: Stage,
    colours: Colours<'a>,
    instance_in: HashMap<Cell, usize>,
    cell_of: Vec<Option<Cell>>,
}

/// What the panels have shown, for the legend.
#[derive(Default)]
struct Shown {
    legal: bool,
    illegal: bool,
    moved: bool,
    sample: bool,
}

impl<'a> Scene<'a> {
    pub fn new(nest: &'a Nest, style: &Style) -> Result<Scene<'a>> {
        let lattice = Lattice::new(nest, &style.selection)?;
        if lattice.cells.is_empty() {
            return Err(Error::refused(
                "there is no instance to draw",
                "give other sizes with --param",
            ));
        }
        for tiling in &nest.tilings {
            let count = lattice
                .cells
                .iter()
                .map(|(instance, _)| tiling.tile_of[*instance])
                .dedup()
                .unique()
                .count();
            if count > MOST_TILES {
                let message = format!(
                    "{} are more than the {} that are drawn",
                    counted(count, "tile"),
                    grouped(MOST_TILES as u64)
                );
                return Err(Error::refused(
                    message,
                    "give a larger --tile-size, or smaller sizes with --param",
                ));
            }
        }
        let instance_in = lattice
            .cells
            .iter()
            .map(|(instance, cell)| (*cell, *instance))
            .collect();
        let mut cell_of = vec![None; nest.instances.len()];
        lattice
            .cells
            .iter()
            .for_each(|(instance, cell)| cell_of[*instance] = Some(*cell));
        let stage = Stage::new(&lattice, !style.tiles_only, !nest.tilings.is_empty());
        let colours = Colours::new(nest, style.colouring, &instance_in)?;
        Ok(Scene {
            nest,
            wanted: style.arrows,
            lattice,
            stage,
            colours,
            instance_in,
            cell_of,
        })
    }

    pub(crate) fn has_points(&self) -> bool {
        self.stage.has_points
    }

    /// Whether the instance is drawn as a point.
    pub(crate) fn shows(&self, instance: usize) -> bool {
        self.stage.has_points && self.cell_of[instance].is_some()
    }

    /// All tilings side by side.
    pub fn picture(&self, heading: &Heading) -> Picture {
        self.picture_of(heading, &self.nest.tilings.iter().collect_vec())
    }

    pub(crate) fn picture_of(&self, heading: &Heading, tilings: &[&Tiling]) -> Picture {
        let mut shown = Shown::default();
        let mut panels = tilings
            .iter()
            .map(|tiling| self.panel(Some(tiling), &mut shown))
            .collect_vec();
        if panels.is_empty() {
            panels.push(self.panel(None, &mut shown));
        }
        let slice = self
            .lattice
            .slice
            .iter()
            .map(|(name, value)| format!("{name} = {value}"))
            .join(", ");
        let heading = heading.and(
            (!slice.is_empty())
                .then(|| format!("slice at {slice}; the counts are of all instances")),
        );
        let is_wide = panels[0].size().x > 2.2 * panels[0].size().y;
        let body = flow(
            panels,
            if is_wide { 0.0 } else { f64::INFINITY },
            at(36.0, 22.0),
        );
        figure(&heading, body, self.legend(tilings, &shown))
    }

    fn panel(&self, tiling: Option<&Tiling>, shown: &mut Shown) -> Drawing {
        let mut panel = Drawing::named("panel");
        let stage = &self.stage;
        panel.add(stage.ground(&|cell| self.instance_in.contains_key(cell)));
        panel.add(stage.axes(&self.lattice));
        panel.add(self.tiles(tiling));
        let crossings = if stage.has_points {
            arrows::crossings(self.nest, tiling, &self.cell_of)
        } else {
            Vec::new()
        };
        let chosen = arrows::choose(&crossings, self.wanted, stage, self.lattice.cells.len());
        shown.legal |= chosen.iter().any(|it| !it.is_illegal);
        shown.illegal |= chosen.iter().any(|it| it.is_illegal);
        shown.sample |= self.wanted == Arrows::Auto && chosen.len() < crossings.len();
        panel.add(arrows::draw(self.nest, &chosen, stage));
        if stage.has_points {
            panel.add(self.points(tiling));
            panel.add(self.lane_names());
        }
        if let Some(tiling) = tiling {
            shown.moved |= self
                .lattice
                .cells
                .iter()
                .any(|(instance, _)| self.nest.is_moved(tiling, *instance));
            let left = stage.at([0.0, -0.5, -0.5]).x;
            caption(
                &mut panel,
                left,
                &tiling.name,
                &self.facts(tiling, &crossings, chosen.len()),
            );
        }
        panel
    }

    /// What is true of the whole nest, and how much of it the arrows show.
    fn facts(&self, tiling: &Tiling, crossings: &[Crossing], drawn: usize) -> Vec<String> {
        let nest = self.nest;
        let tiles = counted(tiling.tiles.len(), "tile");
        let illegal = nest
            .dependences
            .iter()
            .filter(|ends| tiling.is_illegal(**ends))
            .count();
        let moved = (0..nest.instances.len())
            .filter(|instance| nest.is_moved(tiling, *instance))
            .count();
        let order = match tiling.levels() {
            Some(levels) => format!("{tiles} in {}", counted(levels, "wavefront")),
            None => format!("{tiles}, some on a cycle"),
        };
        let mut facts = vec![order];
        facts.push(match (illegal, moved) {
            (0, 0) => "legal".to_owned(),
            (0, _) => {
                format!(
                    "legal, {} of {} moved",
                    grouped(moved as u64),
                    counted(nest.instances.len(), "instance")
                )
            }
            _ => counted(illegal, "illegal dependence"),
        });
        if drawn > 0 && drawn < crossings.len() {
            facts[1] += &format!(
                "; {} of {}",
                grouped(drawn as u64),
                counted(crossings.len(), "arrow")
            );
        }
        facts
    }

    fn tiles(&self, tiling: Option<&Tiling>) -> Drawing {
        let look = |instance: usize| {
            let Some(tiling) = tiling else {
                return (0, AREAS[0]);
            };
            let is_shaded = !self.stage.has_points && self.nest.is_moved(tiling, instance);
            let shade = if is_shaded { MOVED_SHADE } else { 0.0 };
            (
                tiling.tile_of[instance],
                mix(self.colours.of(tiling, instance), INK, shade),
            )
        };
        if self.stage.view == View::Solid {
            return solid::surface(&self.stage, &self.instance_in, &look, &|tile| {
                of_tile("faces", tiling, tile)
            });
        }
        let (mut all, mut members) = (Drawing::named("tiles"), BTreeMap::<usize, Vec<_>>::new());
        for (instance, cell) in self
            .lattice
            .cells
            .iter()
            .filter(|_| tiling.is_some() || !self.stage.has_points)
        {
            let (tile, colour) = look(*instance);
            members.entry(tile).or_default().push((*cell, colour));
        }
        let named = tiling.filter(|_| self.stage.view == View::Plane);
        let label = |(tile, members): (&usize, &Vec<_>)| {
            Some((*tile, self.label(members, &named?.tiles[*tile].name())?))
        };
        let mut labels: BTreeMap<_, _> = members.iter().filter_map(label).collect();
        // A few ids among many tiles without would seem to single them out.
        if 3 * labels.len() < 2 * members.len() {
            labels.clear();
        }
        for (tile, mut members) in members {
            let mut drawing = of_tile("tile", tiling, tile);
            members.sort_by_key(|(cell, _)| cell[0]);
            for floor in members.chunk_by(|first, second| first.0[0] == second.0[0]) {
                self.patch(&mut drawing, floor);
            }
            labels
                .remove(&tile)
                .into_iter()
                .for_each(|(spot, label)| drawing.write(spot, label));
            all.add(drawing);
        }
        all
    }

    /// One tile's part of one floor.
    fn patch(&self, drawing: &mut Drawing, members: &[(Cell, RGBColor)]) {
        let stage = &self.stage;
        let floor = members[0].0[0] as f64;
        let first = members[0].1;
        let reach = if stage.has_points { 0.41 } else { 0.5 };
        let rings = |colour: Option<RGBColor>| {
            let own = members
                .iter()
                .filter(|(_, own)| colour.is_none_or(|colour| colour == *own));
            let spots: HashSet<Spot> = own.map(|([_, row, column], _)| [*column, *row]).collect();
            let on_page = |ring: Vec<Point>| {
                ring.iter()
                    .map(|it| stage.at([floor, it.y, it.x]))
                    .collect_vec()
            };
            outline::rings(&spots, reach)
                .into_iter()
                .map(on_page)
                .collect_vec()
        };
        let whole = rings(None);
        let colours = members.iter().map(|it| it.1).dedup().unique().collect_vec();
        if let [colour] = colours[..] {
            drawing.area(outline::joined(&whole), colour);
        } else {
            colours
                .iter()
                .for_each(|colour| drawing.area(outline::joined(&rings(Some(*colour))), *colour));
        }
        let edge = if colours.len() == 1 {
            mix(first, INK, 0.45)
        } else {
            QUIET
        };
        let width = if stage.has_points && stage.pitch() > 16.0 {
            1.0
        } else {
            0.7
        };
        whole
            .into_iter()
            .for_each(|ring| drawing.ring(ring, edge, width));
    }

    /// The tile's id between four of its points, near its middle, if there is room.
    fn label(&self, members: &[(Cell, RGBColor)], name: &str) -> Option<(Point, Text)> {
        let stage = &self.stage;
        let label = text(name, TICK - 1.0);
        let cells: HashSet<Cell> = members.iter().map(|(cell, _)| *cell).collect();
        let sum = members
            .iter()
            .fold(Point::default(), |sum, (cell, _)| sum + stage.centre(*cell));
        let middle = sum * (1.0 / members.len() as f64);
        let extra = |length: f64, step: Point| {
            ((length / step.length() - 1.2) / 2.0).ceil().max(0.0) as i64
        };
        let rows = extra(label.size + 4.0, stage.steps[1]);
        let columns = extra(label.width() + 4.0, stage.steps[2]);
        if stage.has_points && stage.pitch() < label.size + 2.0 * stage.radius() + 2.0 {
            return None;
        }
        let spots = members.iter().map(|(cell, colour)| {
            (
                cell,
                stage.centre(*cell) + stage.at([0.0, 0.5, 0.5]),
                colour,
            )
        });
        let spots = spots.sorted_by(|first, second| {
            (first.1 - middle)
                .length()
                .total_cmp(&(second.1 - middle).length())
        });
        let has_room = |[floor, row, column]: &Cell| {
            let mut around = (row - rows..=row + rows + 1)
                .cartesian_product(column - columns..=column + columns + 1);
            around.all(|(row, column)| cells.contains(&[*floor, row, column]))
        };
        let (_, spot, colour) = spots.take(64).find(|(cell, ..)| has_room(cell))?;
        Some((spot, label.coloured(mix(*colour, INK, 0.8))))
    }

    fn points(&self, tiling: Option<&Tiling>) -> Drawing {
        let mut all = Drawing::default();
        let mut tiles = BTreeMap::new();
        for (instance, cell) in &self.lattice.cells {
            let (tile, is_moved) = tiling.map_or((0, false), |it| {
                (it.tile_of[*instance], self.nest.is_moved(it, *instance))
            });
            let class = if is_moved {
                "instance moved"
            } else {
                "instance"
            };
            let mut point = Drawing::named(class).with("data-name", self.nest.name(*instance));
            mark(
                &mut point,
                self.nest.instances[*instance].statement,
                self.stage.radius(),
                is_moved,
            );
            tiles
                .entry(tile)
                .or_insert_with(|| of_tile("instances", tiling, tile))
                .place(self.stage.centre(*cell), point);
        }
        tiles.into_values().for_each(|points| all.add(points));
        all
    }

    /// The statements of each floor, or of each row of a nest of one loop, where they differ.
    fn lane_names(&self) -> Drawing {
        let mut names = Drawing::named("lanes");
        let [_, rows, columns] = self.lattice.size();
        let axis = usize::from(self.stage.view == View::Plane);
        let lanes = self
            .lattice
            .cells
            .iter()
            .map(|(it, cell)| (cell[axis], self.nest.instances[*it].statement));
        let lanes = lanes.dedup().sorted().dedup().chunk_by(|(lane, _)| *lane);
        let name = |(_, statement): (i64, usize)| &self.nest.statements[statement].name;
        let lanes = lanes
            .into_iter()
            .map(|(lane, members)| (lane as f64, members.map(name).join(", ")))
            .collect_vec();
        let ruler = &self.lattice.rulers[axis];
        let is_needed = ruler.has_lanes() && (axis == 0 || ruler.name.is_empty());
        for (lane, statements) in lanes.iter().filter(|_| is_needed) {
            let label = text(statements, TICK).coloured(QUIET).starting();
            match axis {
                0 => names.write(
                    self.stage.at([*lane, -0.6, -0.6])
                        + at(0.0, self.stage.steps[1].y * (rows as f64 - 0.4)),
                    label,
                ),
                _ => names.write(
                    self.stage.at([0.0, *lane, columns as f64 - 0.5]) + at(6.0, 0.0),
                    label,
                ),
            }
        }
        names
    }

    fn legend(&self, tilings: &[&Tiling], shown: &Shown) -> Legend {
        let mut legend = Legend::default();
        let key = |legend: &mut Legend, statement: usize, is_moved: bool, meaning: &str| {
            let mut sample = Drawing::default();
            mark(&mut sample, statement, 3.8, is_moved);
            legend.key(sample, meaning);
        };
        let statements = self
            .lattice
            .cells
            .iter()
            .map(|(it, _)| self.nest.instances[*it].statement)
            .dedup()
            .collect_vec();
        if !self.stage.has_points {
            legend.remark(if self.stage.view == View::Solid {
                "surface only"
            } else {
                "points are not drawn"
            });
        } else if statements.len() > MOST_NAMED {
            key(
                &mut legend,
                0,
                false,
                &format!("instances of {}", counted(statements.len(), "statement")),
            );
        } else {
            for (number, it) in statements
                .iter()
                .map(|number| (*number, &self.nest.statements[*number]))
            {
                key(
                    &mut legend,
                    number,
                    false,
                    &format!("{}[{}]", it.name, it.iterators.join(", ")),
                );
            }
        }
        match (shown.moved, self.stage.has_points) {
            (true, true) => key(&mut legend, 0, true, "moved to another tile"),
            (true, false) => {
                legend.swatch(mix(RULE, INK, MOVED_SHADE), "darker: moved to another tile")
            }
            (false, _) => {}
        }
        if !tilings.is_empty() {
            self.colours.explain(&mut legend, tilings);
        }
        if shown.legal {
            let meaning = if tilings.is_empty() {
                "pair of the map"
            } else {
                "dependence that leaves its tile"
            };
            legend.arrow(ARROW, arrows::LEGAL_WIDTH, meaning);
        }
        if shown.illegal {
            legend.arrow(
                WARNING,
                arrows::ILLEGAL_WIDTH,
                "illegal: into an earlier tile",
            );
        }
        if shown.sample && tilings.is_empty() {
            legend.remark(&format!(
                "only the first {} are drawn",
                counted(arrows::MOST, "pair")
            ));
        } else if shown.sample {
            legend.remark("at most one arrow is drawn from one tile to another");
        }
        legend
    }
}

/// A group for something of one tile.
fn of_tile(class: &str, tiling: Option<&Tiling>, tile: usize) -> Drawing {
    let Some(tile) = tiling.map(|tiling| &tiling.tiles[tile]) else {
        return Drawing::named(class);
    };
    let group = Drawing::named(class).with("data-tile", tile.name());
    tile.level
        .into_iter()
        .fold(group, |group, level| group.with("data-level", level))
}

/// A statement's mark around the origin: a disc, a square, a triangle and so on. A moved instance's is hollow.
fn mark(drawing: &mut Drawing, statement: usize, radius: f64, is_hollow: bool) {
    // Corners, the turn of the first, and the size that looks as large as the disc.
    let shapes = [
        (0, 0.0, 1.0),
        (4, 0.125, 1.28),
        (3, 0.0, 1.42),
        (4, 0.0, 1.3),
        (3, 0.5, 1.42),
        (5, 0.0, 1.18),
    ];
    let (corners, turn, size) = shapes[statement % shapes.len()];
    let outer = radius * size * if is_hollow { 1.2 } else { 1.0 };
    let rim = (0.36 * radius).max(0.7) * size * size;
    for (radius, colour) in [(outer, INK), (outer - rim, PAPER)]
        .into_iter()
        .take(1 + usize::from(is_hollow))
    {
        let angles = (0..corners)
            .map(|corner| (TAU * (turn + f64::from(corner) / f64::from(corners))).sin_cos());
        match corners {
            0 => drawing.dot(Point::default(), radius, colour),
            _ => drawing.area(
                angles
                    .map(|(sine, cosine)| at(sine, -cosine) * radius)
                    .collect(),
                colour,
            ),
        }
    }
}
