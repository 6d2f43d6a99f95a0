//! Tiles of a region's original loops, with its instances and dependences one by one.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_driver::{Input, settings};
use tilewright_isl::Dim;
use tilewright_model::{self as model, Dependence, Scop, StatementId};
use tilewright_tiling::closure::{self, Assignment, Instances, TileGraph, Tiles};
use tilewright_viz::nest::Order;
use tilewright_viz::tiles::Style;
use tilewright_viz::{self as viz, Heading, counted};

use super::convert::{refused, statements};
use super::defaults::{self, Sizes, Subject};
use super::{region_heading, within};
use crate::tiles::{Nest, Repair, Selection};
use crate::{Error, Options};

/// The most instances and dependences behind a picture.
const MOST_INSTANCES: u64 = 1_000_000;
const MOST_DEPENDENCES: u64 = 20_000_000;

pub struct Listing<'a> {
    input: &'a Input,
    nest: Nest,
    pub style: Style,
    pub(super) sizes: Sizes,
    /// In the order of the text.
    statements: Vec<(StatementId, viz::nest::Statement)>,
    pub(super) instances: Instances,
    tiles: Assignment,
    /// How the tiles were cut.
    shape: String,
}

/// For each iterator, the tile size of its depth. The last size repeats.
pub fn sides_by_name(statements: &[viz::nest::Statement], sizes: &[i64]) -> Vec<(String, i64)> {
    let mut sides = Vec::new();
    for (depth, name) in statements
        .iter()
        .flat_map(|statement| statement.iterators.iter().enumerate())
    {
        sides.extend(
            sizes
                .get(depth)
                .or(sizes.last())
                .map(|&side| (name.clone(), side)),
        );
    }
    sides
}

impl<'a> Listing<'a> {
    pub fn new(
        input: &'a Input,
        options: &Options,
        selection: &Selection,
        mut style: Style,
        given: &Sizes,
    ) -> Result<Listing<'a>, Error> {
        let mut nest = Nest::of(input, options, selection)?;
        let span = nest.scop.span;
        let statements = statements(&nest.scop, &nest.order);
        let located = |error| input.error(error, Some(span));
        let plain = statements
            .iter()
            .map(|(_, statement)| statement.clone())
            .collect_vec();
        style.selection.preferred = carriers(&nest.scop, &nest.dependences).map_err(located)?;
        let axes = style
            .selection
            .axes_of(&plain)
            .map_err(refused)
            .map_err(located)?;
        let tiler = settings::for_tiler(options, &input.sizes);
        let domains = statements
            .iter()
            .map(|(id, statement)| (statement, &nest.scop[*id].domain));
        let subject = Subject {
            statements: domains.collect(),
            axes: &axes,
            sides: &sides_by_name(&plain, &tiler.tile_sizes),
            slice: &style.selection.slice,
        };
        let sizes = choose_sizes(&subject, &nest.scop, given).map_err(located)?;
        let mut sides = tiler.tile_sizes.clone();
        if sides.is_empty() {
            sides = defaults::tile_sizes(&nest.order, &sizes).map_err(located)?;
        }
        nest.tiles = Tiles::cut(&nest.order, &tiler.closure.shape, &sides).map_err(located)?;
        let (instances, tiles) = list(&nest, &sizes).map_err(located)?;

        let lengths = nest.tiles.sides.iter().flatten().join(" × ");
        let shape = match &tiler.closure.shape {
            _ if lengths.is_empty() => "no loop is tiled".to_owned(),
            closure::Shape::Rectangle => format!("tiles of {lengths}"),
            closure::Shape::FromBound => format!("tiles of {lengths} from the lower bounds"),
            closure::Shape::Parallelogram => format!("parallelograms of {lengths}"),
            closure::Shape::Map(_) => "tiles from --tile-map".to_owned(),
        };
        Ok(Listing {
            input,
            nest,
            style,
            sizes,
            statements,
            instances,
            tiles,
            shape,
        })
    }

    pub fn heading(&self, what: &str) -> Heading {
        let mut heading = region_heading(what, self.input, &self.nest.scop, &self.sizes);
        heading.notes.extend([
            counted(self.instances.all.len(), "instance"),
            self.shape.clone(),
            "on the original loops, not as compiled".to_owned(),
        ]);
        heading
    }

    /// The tile graph after the repair, unless that changes nothing.
    fn repaired(&self, original: &TileGraph, repair: Repair) -> Option<TileGraph> {
        let tiles = match repair {
            Repair::Correct if !original.is_legal() => self.instances.correct(&self.tiles),
            Repair::Merge if !original.is_legal() => original.merged(),
            _ => return None,
        };
        Some(TileGraph::new(&self.instances, &tiles))
    }

    /// The tiles as they were cut, and as they are repaired if they are illegal.
    pub fn nest(&self, repair: Repair) -> viz::nest::Nest {
        let original = TileGraph::new(&self.instances, &self.tiles);
        let repaired = self.repaired(&original, repair);
        let tiling = |graph: TileGraph, name: &str, order| viz::nest::Tiling {
            name: name.to_owned(),
            tiles: tiles_of(&graph),
            tile_of: graph.tile_of,
            also_in: BTreeMap::new(),
            order,
        };
        let mut tilings = vec![tiling(original, "Original", Order::ById)];
        match repaired {
            Some(graph) if repair == Repair::Merge => {
                tilings.push(tiling(graph, "Merged", Order::ByLevel))
            }
            Some(graph) => tilings.push(tiling(graph, "Repaired", Order::ById)),
            None => {}
        }
        let position = |id| {
            self.statements
                .iter()
                .position(|(known, _)| *known == id)
                .unwrap_or_default()
        };
        let instance = |listed: &closure::Instance| viz::nest::Instance {
            statement: position(listed.statement),
            coordinates: listed.coordinates.clone(),
        };
        viz::nest::Nest {
            statements: self
                .statements
                .iter()
                .map(|(_, statement)| statement.clone())
                .collect(),
            instances: self.instances.all.iter().map(instance).collect(),
            dependences: self
                .instances
                .edges
                .iter()
                .map(|edge| [edge.source as usize, edge.sink as usize])
                .collect(),
            tilings,
            ..viz::nest::Nest::default()
        }
    }

    pub fn graph(&self, repair: Repair) -> (viz::graph::Graph, Heading) {
        let original = TileGraph::new(&self.instances, &self.tiles);
        let repaired = self.repaired(&original, repair);
        let mut heading = self.heading("Tile graph");
        let runs_by_level = repair == Repair::Merge;
        if repaired.is_some() {
            let note = if runs_by_level { "merged" } else { "repaired" };
            heading.notes.push(note.to_owned());
        }
        let graph = repaired.unwrap_or(original);
        let graph = viz::graph::Graph {
            tiles: tiles_of(&graph),
            r_tile: graph.r_tile.keys().copied().collect(),
            r_cycle: graph.r_cycle().into_iter().collect(),
            on_cycle: graph.on_cycle().into_iter().collect(),
            runs_by_level,
        };
        (graph, heading)
    }
}

/// The sizes of the picture, unless they give too many instances.
fn choose_sizes(subject: &Subject, scop: &Scop, given: &Sizes) -> model::Result<Sizes> {
    let sizes = subject.sizes(&scop.parameters, given)?;
    within(subject.count(&sizes)?, MOST_INSTANCES, "instances")?;
    Ok(sizes)
}

/// The instances with their dependences and their tiles, unless the dependences are too many.
fn list(nest: &Nest, sizes: &Sizes) -> model::Result<(Instances, Assignment)> {
    let mut pairs = 0.0;
    for dependence in &nest.dependences {
        pairs += dependence.relation.at(sizes)?.wrap()?.estimate_count()?;
    }
    within(pairs, MOST_DEPENDENCES, "dependences")?;
    Instances::list(&nest.tiles, &nest.dependences, sizes)
}

fn tiles_of(graph: &TileGraph) -> Vec<viz::nest::Tile> {
    graph
        .tiles
        .iter()
        .map(|tile| viz::nest::Tile {
            id: tile.id.clone(),
            level: tile.level,
            rank: None,
        })
        .collect()
}

/// The iterators along which an instance depends on another of its statement.
pub fn carriers(scop: &Scop, dependences: &[Dependence]) -> model::Result<Vec<String>> {
    let mut found = Vec::new();
    for dependence in dependences
        .iter()
        .filter(|dependence| dependence.source == dependence.sink)
    {
        let distances = dependence.relation.deltas()?;
        for (position, name) in scop[dependence.source].iterators.iter().enumerate() {
            if !distances.is_subset(&distances.fix(Dim::Set, position, 0)?)? {
                found.push(name.clone());
            }
        }
    }
    Ok(found)
}
