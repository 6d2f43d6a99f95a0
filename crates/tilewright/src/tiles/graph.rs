//! The tile graph at fixed sizes, found exactly by listing the instances.
//!
//! The graph has an edge from one tile to another if a dependence leads from an instance of the
//! first to an instance of the second. Listing needs no transitive closure, so it cannot give up.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use tilewright_driver::Error;
use tilewright_driver::barrier::catch_panics;
use tilewright_isl::off_the_clock;
use tilewright_model as model;
use tilewright_tiling::closure::{DEFAULT_SIZE, Instances, TileGraph};

use super::{Nest, Repair};

/// The most instances and dependences that are listed.
const MOST_LISTED: f64 = 6e7;
/// Sizes without a value shrink until there are no more than this.
const MOST_BY_DEFAULT: f64 = 2e6;

/// A tile's coordinates.
type Id = Vec<i64>;

/// A node of the [`Graph`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Tile {
    /// Its coordinates.
    pub id: Vec<i64>,
    /// Its number of instances.
    pub points: usize,
    /// Its time in the free schedule: the longest path to it. `None` while the graph has a cycle.
    pub level: Option<usize>,
}

/// The tiles and the dependences among them. All lists are sorted.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Graph {
    /// The sizes at which the instances were listed.
    pub sizes: BTreeMap<String, i64>,
    /// Whether the tiles may run in lexicographic order.
    pub legal: bool,
    pub tiles: Vec<Tile>,
    /// The edges.
    pub r_tile: Vec<(Id, Id)>,
    /// The pairs `a -> b` where `a` comes first, a path leads from `a` to `b`, and an edge back.
    pub r_cycle: Vec<(Id, Id)>,
    /// The tiles that lie on a cycle.
    pub on_cycle: Vec<Id>,
    /// The edges of one cycle, or else one backward edge, each with a dependence behind it.
    pub fault: Vec<String>,
    /// The share of the instances that the repair leaves in their tile.
    pub staying: f64,
    /// The most tiles on a path. `None` while the graph has a cycle.
    pub critical_path: Option<usize>,
    /// The number of instances, divided by the most that lie on one path of tiles.
    pub average_parallelism: Option<f64>,
    /// The number of weakly connected parts of `R`, which need no synchronisation.
    pub slices: usize,
}

impl Nest {
    /// The graph after the repair. A size without a value is taken to be a few tiles long.
    pub fn graph(&self, repair: Repair) -> Result<Graph, Error> {
        let Some(sizes) = self.step(|| self.sizes_to_list())? else {
            let message =
                format!("there are over {MOST_LISTED:e} instances and dependences to list");
            let hint = "give smaller sizes with --param";
            return Err(self.locate(model::Error::unsupported(None, message, hint)));
        };
        // The user chose the sizes, so the time that listing takes is not held against the budget.
        let graph = catch_panics(|| Ok(off_the_clock(|| self.graph_at(sizes, repair))))?;
        graph.map_err(|error| self.locate(error))
    }

    fn graph_at(&self, sizes: Vec<(String, i64)>, repair: Repair) -> model::Result<Graph> {
        let (instances, original) = Instances::list(&self.tiles, &self.dependences, &sizes)?;
        let repaired = match repair {
            Repair::None => original.clone(),
            Repair::Correct => instances.correct(&original),
            Repair::Merge => TileGraph::new(&instances, &original).merged(),
        };
        let graph = TileGraph::new(&instances, &repaired);

        let instance_count = instances.all.len();
        let staying_count = (0..instance_count)
            .filter(|&instance| original.id(instance) == repaired.id(instance))
            .count();
        let staying = if instance_count == 0 {
            1.0
        } else {
            staying_count as f64 / instance_count as f64
        };
        let tiles = graph.tiles.iter().map(|tile| Tile {
            id: tile.id.clone(),
            points: tile.points,
            level: tile.level,
        });
        let mut fault = Vec::new();
        for (from, to) in graph
            .fault()
            .unwrap_or_default()
            .into_iter()
            .tuple_windows()
        {
            fault.push(self.describe_edge(&instances, &graph, from, to));
        }
        let (critical_path, average_parallelism) = graph.parallelism().unzip();
        let id_of = |tile: usize| graph.tiles[tile].id.clone();
        let ids_of = |(from, to): (usize, usize)| (id_of(from), id_of(to));
        Ok(Graph {
            sizes: sizes.into_iter().collect(),
            legal: graph.is_legal(),
            tiles: tiles.collect(),
            r_tile: graph.r_tile.keys().copied().map(ids_of).collect(),
            r_cycle: graph.r_cycle().into_iter().map(ids_of).collect(),
            on_cycle: graph.on_cycle().into_iter().map(id_of).collect(),
            fault,
            staying,
            critical_path,
            average_parallelism,
            slices: instances.slices().into_iter().unique().count(),
        })
    }

    /// A value for every parameter, or `None` if there is too much to list at the given values.
    ///
    /// A size without a value starts three tiles long, and shrinks until listing is quick.
    pub(super) fn sizes_to_list(&self) -> model::Result<Option<Vec<(String, i64)>>> {
        let open_sizes = self.open_sizes();
        let widest_side = match self.tiles.sides.iter().flatten().max() {
            Some(&side) if side > 0 => side,
            _ => DEFAULT_SIZE / 8,
        };
        let mut length = 3 * widest_side;
        loop {
            let mut sizes = self.sizes.clone();
            sizes.extend(open_sizes.iter().map(|&name| (name.clone(), length)));
            let count = self.count_to_list(&sizes)?;
            let can_shrink = length > 2 && !open_sizes.is_empty();
            if count <= MOST_BY_DEFAULT || !can_shrink {
                return Ok((count <= MOST_LISTED).then_some(sizes));
            }
            length = length * 2 / 3;
        }
    }

    /// About how many instances and dependences there are at these sizes.
    fn count_to_list(&self, sizes: &[(String, i64)]) -> model::Result<f64> {
        let dependences = self
            .dependences
            .iter()
            .map(|dependence| &dependence.relation);
        let mut count = 0.0;
        for relation in self.tiles.of.values().chain(dependences) {
            count += relation.at(sizes)?.wrap()?.estimate_count()?;
        }
        Ok(count)
    }

    /// The parameters that have no value.
    pub(super) fn open_sizes(&self) -> Vec<&String> {
        self.scop
            .parameters
            .iter()
            .filter(|name| self.sizes.iter().all(|(given, _)| given != *name))
            .collect()
    }

    /// As in "[0, 1] -> [0, 0], by the flow dependence S[0, 2] -> S[1, 1] on A".
    fn describe_edge(
        &self,
        instances: &Instances,
        graph: &TileGraph,
        from: usize,
        to: usize,
    ) -> String {
        let edge = graph.r_tile[&(from, to)];
        let dependence = &self.dependences[edge.dependence as usize];
        let name_of = |number: usize| {
            let instance = &instances.all[number];
            format!(
                "{}{:?}",
                self.scop[instance.statement].name, instance.coordinates
            )
        };
        let mut text = format!(
            "{:?} -> {:?}, by the {} dependence {} -> {}",
            graph.tiles[from].id,
            graph.tiles[to].id,
            dependence.kind.noun(),
            name_of(edge.source as usize),
            name_of(edge.sink as usize)
        );
        if let Some(array) = dependence.array {
            text += &format!(" on {}", self.scop[array].name);
        }
        text
    }
}
