//! The tile graph at fixed sizes, found exactly by listing the instances.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use tilewright_isl::off_the_clock;
use tilewright_model as model;
use tilewright_tiling::closure::{DEFAULT_SIZE, Instances, TileGraph};

use super::{Nest, Repair};
use crate::Error;

/// The most instances and dependences that are listed.
const MOST_LISTED: f64 = 6e7;
/// Sizes without a value shrink until there are no more than this.
const MOST_BY_DEFAULT: f64 = 2e6;

type Id = Vec<i64>;

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Tile {
    pub id: Vec<i64>,
    /// Its number of instances.
    pub points: usize,
    /// Its time in the free schedule: the longest path to it. `None` while the graph has a cycle.
    pub level: Option<usize>,
}

/// All lists are sorted.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Graph {
    pub sizes: BTreeMap<String, i64>,
    /// Whether the tiles may run in lexicographic order.
    pub legal: bool,
    pub tiles: Vec<Tile>,
    pub r_tile: Vec<(Id, Id)>,
    pub r_cycle: Vec<(Id, Id)>,
    pub on_cycle: Vec<Id>,
    /// The edges of one cycle, or else one backward edge, each with a dependence behind it.
    pub fault: Vec<String>,
    /// The share of the instances that the repair leaves in their tile.
    pub staying: f64,
    /// The most tiles on a path. `None` while the graph has a cycle.
    pub critical_path: Option<usize>,
    /// All instances over the most on a path of tiles.
    pub average_parallelism: Option<f64>,
    /// The number of weakly connected parts of `R`, which need no synchronisation.
    pub slices: usize,
}

impl Nest {
    /// The graph after the repair. A size without a value is taken to be a few tiles long.
    pub fn graph(&self, repair: Repair) -> Result<Graph, Error> {
        let sizes = self.step(|| {
            self.listed_sizes()?.ok_or_else(|| {
                let message =
                    format!("there are over {MOST_LISTED:e} instances and dependences to list");
                model::Error::unsupported(None, message, "give smaller sizes with --param")
            })
        })?;
        off_the_clock(|| self.graph_at(sizes, repair))
    }

    fn graph_at(&self, sizes: Vec<(String, i64)>, repair: Repair) -> Result<Graph, Error> {
        let listed = Instances::list(&self.tiles, &self.dependences, &sizes);
        let (instances, original) = self.step(|| listed)?;
        let repaired = match repair {
            Repair::None => original.clone(),
            Repair::Correct => instances.correct(&original),
            Repair::Merge => TileGraph::new(&instances, &original).merged(),
        };
        let graph = TileGraph::new(&instances, &repaired);
        let count = instances.all.len();
        let id = |tile: usize| graph.tiles[tile].id.clone();
        let staying = (0..count)
            .filter(|number| original.id(*number) == repaired.id(*number))
            .count();
        let (critical_path, average_parallelism) = graph.parallelism().unzip();
        let fault = graph
            .fault()
            .unwrap_or_default()
            .into_iter()
            .tuple_windows();
        Ok(Graph {
            sizes: sizes.into_iter().collect(),
            legal: graph.is_legal(),
            tiles: graph
                .tiles
                .iter()
                .map(|it| Tile {
                    id: it.id.clone(),
                    points: it.points,
                    level: it.level,
                })
                .collect(),
            r_tile: graph
                .r_tile
                .keys()
                .map(|(from, to)| (id(*from), id(*to)))
                .collect(),
            r_cycle: graph
                .r_cycle()
                .into_iter()
                .map(|(from, to)| (id(from), id(to)))
                .collect(),
            on_cycle: graph.on_cycle().into_iter().map(id).collect(),
            fault: fault
                .map(|pair| self.describe_edge(&instances, &graph, pair))
                .collect(),
            staying: if count == 0 {
                1.0
            } else {
                staying as f64 / count as f64
            },
            critical_path,
            average_parallelism,
            slices: instances.slices().into_iter().unique().count(),
        })
    }

    /// A value for every parameter. `None` if there is too much to list at the given ones.
    pub(super) fn listed_sizes(&self) -> model::Result<Option<Vec<(String, i64)>>> {
        let widest = self
            .tiles
            .sides
            .iter()
            .flatten()
            .copied()
            .max()
            .filter(|side| *side > 0);
        let mut length = 3 * widest.unwrap_or(DEFAULT_SIZE / 8);
        loop {
            let open = self
                .open_sizes()
                .into_iter()
                .map(|name| (name.clone(), length));
            let sizes = self.sizes.iter().cloned().chain(open).collect_vec();
            let mut count = 0.0;
            for relation in self
                .tiles
                .of
                .values()
                .chain(self.dependences.iter().map(|it| &it.relation))
            {
                count += relation.at(&sizes)?.wrap()?.estimate_count()?;
            }
            if count <= MOST_BY_DEFAULT || length <= 2 || self.open_sizes().is_empty() {
                return Ok((count <= MOST_LISTED).then_some(sizes));
            }
            length = length * 2 / 3;
        }
    }

    pub(super) fn open_sizes(&self) -> Vec<&String> {
        self.scop
            .parameters
            .iter()
            .filter(|name| self.sizes.iter().all(|(given, _)| given != *name))
            .collect()
    }

    fn describe_edge(
        &self,
        instances: &Instances,
        graph: &TileGraph,
        (from, to): (usize, usize),
    ) -> String {
        let edge = graph.r_tile[&(from, to)];
        let dependence = &self.dependences[edge.dependence as usize];
        let [source, sink] = [edge.source, edge.sink].map(|number| {
            let instance = &instances.all[number as usize];
            format!(
                "{}{:?}",
                self.scop[instance.statement].name, instance.coordinates
            )
        });
        let array = dependence
            .array
            .iter()
            .map(|array| format!(" on {}", self.scop[*array].name))
            .join("");
        let from = &graph.tiles[from].id;
        let to = &graph.tiles[to].id;
        let kind = dependence.kind.noun();
        format!("{from:?} -> {to:?}, by the {kind} dependence {source} -> {sink}{array}")
    }
}
