//! The picture of a nest: its instances, its tiles, and the dependences that leave a tile.
//!
//! `selection` picks up to three iterators, `lattice` gives each instance a cell, and `stage` puts
//! the cells on the page. A panel is then drawn in layers, from the bottom up: the ground and the
//! axes, the tiles (`patch`, or `solid` in three dimensions), the `arrows`, and a `mark` for each
//! instance. There is one panel for each tiling of the nest.

mod arrows;
mod colours;
mod lattice;
mod legend;
mod mark;
mod outline;
mod patch;
mod selection;
mod solid;
mod stage;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use crate::drawing::{Drawing, at, flow, text};
use crate::figure::{TICK_FONT_SIZE, caption, figure};
use crate::nest::{Nest, Order, Tiling};
use crate::palette::{AREAS, INK, QUIET, mix};
use crate::{Canvas, Error, Heading, Palette, Picture, Result, counted, grouped};
use colours::Colours;
use lattice::{Cell, FLOORS, Lattice, ROWS};
use legend::Shown;
use patch::ColouredCell;
pub use selection::Selection;
use solid::Look;
use stage::{Stage, View};

/// The most tiles in a panel.
pub const MOST_TILES: usize = 20_000;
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

/// A nest laid out.
struct Scene<'a> {
    canvas: &'a Canvas,
    nest: &'a Nest,
    arrows: Arrows,
    lattice: Lattice,
    stage: Stage,
    colours: Colours<'a>,
    instance_in: HashMap<Cell, usize>,
    cell_of: Vec<Option<Cell>>,
}

/// All tilings of the nest side by side.
pub fn picture(canvas: &Canvas, heading: &Heading, nest: &Nest, style: &Style) -> Result<Picture> {
    Ok(Scene::new(canvas, nest, style)?.picture(heading))
}

impl<'a> Scene<'a> {
    fn new(canvas: &'a Canvas, nest: &'a Nest, style: &Style) -> Result<Scene<'a>> {
        let lattice = Lattice::new(nest, &style.selection)?;
        check_size(nest, &lattice)?;
        let mut instance_in = HashMap::with_capacity(lattice.placed.len());
        let mut cell_of = vec![None; nest.instances.len()];
        for placed in &lattice.placed {
            instance_in.insert(placed.cell, placed.instance);
            cell_of[placed.instance] = Some(placed.cell);
        }
        let wants_points = !style.tiles_only && !nest.is_sample;
        Ok(Scene {
            canvas,
            nest,
            arrows: style.arrows,
            stage: Stage::new(&lattice, wants_points, !nest.tilings.is_empty()).zoomed(canvas.zoom),
            colours: Colours::new(nest, style.colouring, canvas.page.palette, &instance_in)?,
            lattice,
            instance_in,
            cell_of,
        })
    }

    /// Without colour, dashes tell an illegal arrow from the others.
    fn dashes_illegal(&self) -> bool {
        self.canvas.page.palette != Palette::Screen
    }

    /// Whether the instance is not just where it was cut: it has moved, or it is computed again.
    fn stands_out(&self, tiling: &Tiling, instance: usize) -> bool {
        self.nest.is_moved(tiling, instance) || tiling.also_in.contains_key(&instance)
    }

    fn picture(&self, heading: &Heading) -> Picture {
        let tilings = &self.nest.tilings.iter().collect_vec();
        let mut shown = Shown::default();
        let mut panels = Vec::new();
        for tiling in tilings {
            panels.push(self.panel(Some(tiling), &mut shown));
        }
        if panels.is_empty() {
            panels.push(self.panel(None, &mut shown));
        }
        let mut heading = heading.clone();
        if !self.lattice.slice.is_empty() {
            let values = self.lattice.slice.iter();
            let values = values
                .map(|(name, value)| format!("{name} = {value}"))
                .join(", ");
            let mut note = format!("slice at {values}");
            if !self.nest.is_sample {
                note += "; the counts are of all instances";
            }
            heading.notes.push(note);
        }
        // Wide panels go below each other.
        let is_wide = panels[0].size().x > 2.2 * panels[0].size().y;
        let line_width = if is_wide { 0.0 } else { f64::INFINITY };
        let body = flow(panels, line_width, at(36.0, 22.0));
        figure(self.canvas, &heading, body, self.legend(tilings, &shown))
    }

    fn panel(&self, tiling: Option<&Tiling>, shown: &mut Shown) -> Drawing {
        let stage = &self.stage;
        let mut panel = Drawing::named("panel");
        panel.add(stage.ground(&|cell| self.instance_in.contains_key(cell)));
        panel.add(stage.axes(&self.lattice));
        panel.add(self.tiles(tiling));

        let mut crossings = Vec::new();
        let mut drawn = Vec::new();
        if stage.has_points {
            crossings = arrows::crossings(self.nest, tiling, &self.cell_of);
            drawn = arrows::choose(&crossings, self.arrows, stage, self.lattice.placed.len());
            panel.add(arrows::draw(
                self.nest,
                &drawn,
                stage,
                self.dashes_illegal(),
            ));
            panel.add(self.points(tiling));
            panel.add(self.lane_names());
        }
        shown.legal_arrow |= drawn.iter().any(|crossing| !crossing.is_illegal);
        shown.illegal_arrow |= drawn.iter().any(|crossing| crossing.is_illegal);
        shown.only_some_arrows |= self.arrows == Arrows::Auto && drawn.len() < crossings.len();

        if let Some(tiling) = tiling {
            let mut placed = self.lattice.placed.iter();
            shown.moved_instance |=
                placed.any(|placed| self.nest.is_moved(tiling, placed.instance));
            shown.repeated_instance |= !tiling.also_in.is_empty();
            let mut legality = self.legality(tiling);
            if !drawn.is_empty() && drawn.len() < crossings.len() {
                let all = counted(crossings.len(), "arrow");
                legality += &format!("; {} of {all}", grouped(drawn.len() as u64));
            }
            let left = stage.at([0.0, -0.5, -0.5]).x;
            caption(
                &mut panel,
                left,
                &tiling.name,
                &[wavefronts(tiling, self.nest.is_sample), legality],
            );
        }
        panel
    }

    /// Whether the tiling of the whole nest is legal, in words.
    fn legality(&self, tiling: &Tiling) -> String {
        if tiling.order == Order::Planned {
            return "verified".to_owned();
        }
        let nest = self.nest;
        let illegal = nest
            .dependences
            .iter()
            .filter(|&&ends| tiling.is_illegal(ends))
            .count();
        if illegal > 0 {
            return counted(illegal, "illegal dependence");
        }
        let instances = nest.instances.len();
        let moved = (0..instances)
            .filter(|&instance| nest.is_moved(tiling, instance))
            .count();
        if moved == 0 {
            return "legal".to_owned();
        }
        let moved = grouped(moved as u64);
        format!("legal, {moved} of {} moved", counted(instances, "instance"))
    }

    /// Without a tiling, all instances count as one tile.
    fn look(&self, tiling: Option<&Tiling>, instance: usize) -> Look {
        let Some(tiling) = tiling else {
            return Look {
                tile: 0,
                colour: AREAS[0],
            };
        };
        let mut colour = self.colours.of(tiling, instance);
        if !self.stage.has_points && self.stands_out(tiling, instance) && !self.colours.are_ranks()
        {
            colour = mix(colour, INK, MOVED_SHADE);
        }
        Look {
            tile: tiling.tile_of[instance],
            colour,
        }
    }

    /// The layer of coloured areas.
    fn tiles(&self, tiling: Option<&Tiling>) -> Drawing {
        let stage = &self.stage;
        if stage.view == View::Solid {
            let look = |instance| self.look(tiling, instance);
            let group = |tile| tile_group("faces", tiling, tile);
            return solid::surface(stage, &self.instance_in, &look, &group);
        }
        let mut layer = Drawing::named("tiles");
        if tiling.is_none() && stage.has_points {
            return layer;
        }
        let mut cells_of = BTreeMap::<usize, Vec<ColouredCell>>::new();
        for placed in &self.lattice.placed {
            let Look { tile, colour } = self.look(tiling, placed.instance);
            let cell = placed.cell;
            cells_of
                .entry(tile)
                .or_default()
                .push(ColouredCell { cell, colour });
        }
        let mut labels = BTreeMap::new();
        if let Some(tiling) = tiling
            && stage.view == View::Plane
        {
            for (&tile, cells) in &cells_of {
                if let Some(label) = patch::label(stage, cells, &tiling.tiles[tile].name()) {
                    labels.insert(tile, label);
                }
            }
        }
        // A few ids among many tiles without would seem to single them out.
        if 3 * labels.len() < 2 * cells_of.len() {
            labels.clear();
        }
        for (tile, cells) in cells_of {
            let mut group = tile_group("tile", tiling, tile);
            patch::draw(&mut group, stage, cells);
            if let Some((position, label)) = labels.remove(&tile) {
                group.write(position, label);
            }
            layer.add(group);
        }
        layer
    }

    /// The layer of marks, in a group for each tile.
    fn points(&self, tiling: Option<&Tiling>) -> Drawing {
        let radius = self.stage.radius();
        let mut groups = BTreeMap::new();
        for placed in &self.lattice.placed {
            let is_moved = tiling.is_some_and(|tiling| self.nest.is_moved(tiling, placed.instance));
            let further_tiles = tiling.and_then(|tiling| {
                let tiles = tiling.also_in.get(&placed.instance)?.iter();
                Some(tiles.map(|&tile| tiling.tiles[tile].name()).join(" "))
            });
            let point = if is_moved {
                mark::hollow(placed.statement, radius).with("class", "instance moved")
            } else if let Some(tiles) = further_tiles {
                let point =
                    mark::hollow(placed.statement, radius).with("class", "instance repeated");
                point.with("data-also-in", tiles)
            } else {
                mark::solid(placed.statement, radius).with("class", "instance")
            };
            let point = point.with("data-name", self.nest.name(placed.instance));
            let tile = tiling.map_or(0, |tiling| tiling.tile_of[placed.instance]);
            let group = groups
                .entry(tile)
                .or_insert_with(|| tile_group("instances", tiling, tile));
            group.place(self.stage.centre(placed.cell), point);
        }
        let mut layer = Drawing::default();
        for group in groups.into_values() {
            layer.add(group);
        }
        layer
    }

    /// The statements of each floor, or of each row of a nest of one loop, where they differ.
    fn lane_names(&self) -> Drawing {
        let stage = &self.stage;
        let mut layer = Drawing::named("lanes");
        let lanes_are_rows = stage.view == View::Plane;
        let axis = if lanes_are_rows { ROWS } else { FLOORS };
        let ruler = &self.lattice.rulers[axis];
        if !ruler.has_lanes() || (lanes_are_rows && !ruler.name.is_empty()) {
            return layer;
        }
        let mut statements_in = BTreeMap::<i64, BTreeSet<usize>>::new();
        for placed in &self.lattice.placed {
            statements_in
                .entry(placed.cell[axis])
                .or_default()
                .insert(placed.statement);
        }
        let [_, rows, columns] = self.lattice.size().map(|length| length as f64);
        for (lane, statements) in statements_in {
            let position = if lanes_are_rows {
                stage.at([0.0, lane as f64, columns - 0.5]) + at(6.0, 0.0)
            } else {
                stage.at([lane as f64, -0.6, -0.6]) + at(0.0, stage.steps[ROWS].y * (rows - 0.4))
            };
            let mut names = statements
                .iter()
                .map(|&statement| &self.nest.statements[statement].name);
            layer.write(
                position,
                text(names.join(", "), TICK_FONT_SIZE)
                    .coloured(QUIET)
                    .starting(),
            );
        }
        layer
    }
}

/// Refuses a picture of nothing, and one of too many tiles.
fn check_size(nest: &Nest, lattice: &Lattice) -> Result<()> {
    if lattice.placed.is_empty() {
        let hint = "give other sizes with --param";
        return Err(Error::refused("there is no instance to draw", hint));
    }
    for tiling in &nest.tilings {
        let tiles = lattice
            .placed
            .iter()
            .map(|placed| tiling.tile_of[placed.instance]);
        let count = tiles.dedup().unique().count();
        if count > MOST_TILES {
            let most = grouped(MOST_TILES as u64);
            let message = format!(
                "{} are more than the {most} that are drawn",
                counted(count, "tile")
            );
            let hint = "give a larger --tile-size, or smaller sizes with --param";
            return Err(Error::refused(message, hint));
        }
    }
    Ok(())
}

/// `12 tiles in 6 wavefronts`.
fn wavefronts(tiling: &Tiling, is_sample: bool) -> String {
    let tiles = counted(tiling.tiles.len(), "tile");
    match tiling.levels() {
        Some(steps) if is_sample => format!("{tiles} in view, in {}", counted(steps, "step")),
        Some(steps) if tiling.order == Order::Planned => {
            format!("{tiles} in {}", counted(steps, "step"))
        }
        Some(levels) => format!("{tiles} in {}", counted(levels, "wavefront")),
        None => format!("{tiles}, some on a cycle"),
    }
}

/// An empty group that says which tile its contents belong to.
fn tile_group(class: &str, tiling: Option<&Tiling>, tile: usize) -> Drawing {
    let mut group = Drawing::named(class);
    if let Some(tiling) = tiling {
        let tile = &tiling.tiles[tile];
        group = group.with("data-tile", tile.name());
        if let Some(level) = tile.level {
            group = group.with("data-level", level);
        }
        if let Some(rank) = tile.rank {
            group = group.with("data-rank", rank);
        }
    }
    group
}
