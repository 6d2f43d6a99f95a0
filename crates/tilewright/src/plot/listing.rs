//! The instances, dependences and tiles of a region, one by one, at the sizes of a picture.

use itertools::Itertools;
use tilewright_driver::{Input, settings};
use tilewright_isl::Dim;
use tilewright_model::{self as model, StatementId, Step};
use tilewright_tiling::closure::{self, Assignment, Instances, TileGraph, Tiles};
use tilewright_viz::tiles::Style;
use tilewright_viz::{self as viz, Heading, counted};

use super::defaults::{self, Sizes, Subject};
use super::{heading, planned, refusal, within};
use crate::tiles::{Nest, Repair, Selection};
use crate::{Error, Options};

/// The most instances and dependences behind a picture.
const MOST_INSTANCES: u64 = 1_000_000;
const MOST_DEPENDENCES: u64 = 20_000_000;

pub struct Listing<'a> {
    input: &'a Input,
    /// Where the region starts.
    start: usize,
    pub style: Style,
    pub(super) sizes: Sizes,
    /// In the order of the text.
    statements: Vec<(StatementId, viz::nest::Statement)>,
    pub(super) instances: Instances,
    tiles: Assignment,
    /// How the tiles were cut.
    shape: String,
    /// The compiler's method, if the tiles are those of a schedule.
    method: Option<&'static str>,
}

impl<'a> Listing<'a> {
    pub fn new(
        input: &'a Input,
        options: &Options,
        selection: &Selection,
        mut style: Style,
        warn: &dyn Fn(&[String]),
    ) -> Result<Listing<'a>, Error> {
        let mut nest = Nest::of(input, options, selection)?;
        let span = nest.scop.span;
        let statements = statements(&nest);
        let located = |error| input.error(error, Some(span));
        let plain = statements
            .iter()
            .map(|(_, statement)| statement.clone())
            .collect_vec();
        style.selection.preferred = carriers(&nest).map_err(located)?;
        let axes = style
            .selection
            .axes_of(&plain)
            .map_err(|error| refusal(&input.source, error))?;
        let tiler = settings::for_tiler(options, &input.sizes);
        let subject = Subject {
            statements: statements
                .iter()
                .map(|(id, statement)| (statement, &nest.scop[*id].domain))
                .collect(),
            axes: &axes,
            tile_sizes: &tiler.tile_sizes,
            slice: &style.selection.slice,
        };
        let choose = || -> model::Result<(Sizes, Vec<i64>)> {
            let sizes = subject.sizes(&nest.scop.parameters, &nest.sizes)?;
            within(subject.count(&sizes)?, MOST_INSTANCES, "instances")?;
            let given = Some(tiler.tile_sizes.clone()).filter(|given| !given.is_empty());
            let sides = given.map_or_else(|| defaults::tile_sizes(&nest.order, &sizes), Ok)?;
            Ok((sizes, sides))
        };
        let (sizes, sides) = choose().map_err(located)?;
        let method = match planned::is_wanted(options) {
            true => Some(planned::adopt(&mut nest, input, options, &sides, warn).map_err(located)?),
            false => None,
        };
        let mut list = || -> model::Result<(Instances, Assignment)> {
            if method.is_none() {
                nest.tiles = Tiles::cut(&nest.order, &tiler.closure.shape, &sides)?;
            }
            let pairs = nest
                .dependences
                .iter()
                .map(|it| it.relation.at(&sizes)?.wrap()?.estimate_count());
            within(
                pairs.sum::<Result<f64, _>>()?,
                MOST_DEPENDENCES,
                "dependences",
            )?;
            Instances::list(&nest.tiles, &nest.dependences, &sizes)
        };
        let (instances, tiles) = list().map_err(located)?;
        let lengths = nest.tiles.sides.iter().flatten().join(" × ");
        let shape = match (&tiler.closure.shape, method) {
            _ if lengths.is_empty() => "no loop is tiled".to_owned(),
            (_, Some(_)) => format!("tile size {}", sides.iter().join(", ")),
            (closure::Shape::Rectangle, _) => format!("tiles of {lengths}"),
            (closure::Shape::Parallelogram, _) => format!("parallelograms of {lengths}"),
            (closure::Shape::Map(_), _) => "tiles from --tile-map".to_owned(),
        };
        Ok(Listing {
            input,
            start: span.start,
            style,
            sizes,
            statements,
            instances,
            tiles,
            shape,
            method,
        })
    }

    pub fn heading(&self, what: &str) -> Heading {
        let mut heading = heading(what, &self.input.source, &self.sizes);
        let line = self.input.source.position(self.start).0;
        heading
            .notes
            .extend((self.input.scops().len() > 1).then(|| format!("region at line {line}")));
        heading.notes.extend([
            counted(self.instances.all.len(), "instance"),
            self.shape.clone(),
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
        let tiling = |graph: TileGraph, name: String, runs_by_level| viz::nest::Tiling {
            name,
            tiles: tiles_of(&graph),
            tile_of: graph.tile_of,
            runs_by_level,
        };
        let name = self.method.map_or("Original".to_owned(), |method| {
            format!("Scheduled: {method}")
        });
        let mut tilings = vec![tiling(original, name, false)];
        let is_merged = repair == Repair::Merge;
        tilings.extend(repaired.map(|it| {
            tiling(
                it,
                if is_merged { "Merged" } else { "Repaired" }.to_owned(),
                is_merged,
            )
        }));
        let position = |id| {
            self.statements
                .iter()
                .position(|(known, _)| *known == id)
                .unwrap_or_default()
        };
        let instance = |it: &closure::Instance| viz::nest::Instance {
            statement: position(it.statement),
            coordinates: it.coordinates.clone(),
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
            placement: None,
        }
    }

    pub fn graph(&self, repair: Repair) -> (viz::graph::Graph, Heading) {
        let original = TileGraph::new(&self.instances, &self.tiles);
        let repaired = self.repaired(&original, repair);
        let mut heading = self.heading("Tile graph");
        let runs_by_level = repair == Repair::Merge;
        heading.notes.extend(
            repaired
                .as_ref()
                .map(|_| if runs_by_level { "merged" } else { "repaired" }.to_owned()),
        );
        heading
            .notes
            .extend(self.method.map(|method| format!("scheduled: {method}")));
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

fn tiles_of(graph: &TileGraph) -> Vec<viz::nest::Tile> {
    graph
        .tiles
        .iter()
        .map(|tile| viz::nest::Tile {
            id: tile.id.clone(),
            level: tile.level,
        })
        .collect()
}

/// The iterators along which an instance depends on another of its statement.
fn carriers(nest: &Nest) -> model::Result<Vec<String>> {
    let mut found = Vec::new();
    for dependence in nest.dependences.iter().filter(|it| it.source == it.sink) {
        let distances = dependence.relation.deltas()?;
        for (position, name) in nest.scop[dependence.source].iterators.iter().enumerate() {
            if !distances.is_subset(&distances.fix(Dim::Set, position, 0)?)? {
                found.push(name.clone());
            }
        }
    }
    Ok(found)
}

fn statements(nest: &Nest) -> Vec<(StatementId, viz::nest::Statement)> {
    let describe = |path: &model::Path| {
        let statement = &nest.scop[path.leaf.statement];
        let group = if let Some(Step::Child(position)) = path.steps.first() {
            *position
        } else {
            0
        };
        let name = statement.name.clone();
        let iterators = statement.iterators.clone();
        (
            path.leaf.statement,
            viz::nest::Statement {
                name,
                iterators,
                group,
            },
        )
    };
    nest.order.paths().iter().map(describe).collect()
}
