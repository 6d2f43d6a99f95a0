//! The tile graph at fixed sizes: its cycles, its free schedule and its parallelism.

use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;

use super::{Assignment, Edge, Instances};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tile {
    pub id: Vec<i64>,
    pub points: usize,
    /// The longest path to it in `R_TILE`. `None` while the graph has a cycle.
    pub level: Option<usize>,
}

/// Tiles are named by their position in `tiles`, which is in lexicographic order.
#[derive(Debug, Clone)]
pub struct TileGraph {
    pub tiles: Vec<Tile>,
    /// `R_TILE`, with one of the dependences behind each pair.
    pub r_tile: BTreeMap<(usize, usize), Edge>,
    /// The tile of each instance.
    pub tile_of: Vec<usize>,
    /// The first tile of each tile's strongly connected set.
    leaders: Vec<usize>,
    /// The most instances on a path.
    span: usize,
}

impl TileGraph {
    pub fn new(instances: &Instances, assignment: &Assignment) -> TileGraph {
        let mut points = vec![0; assignment.ids.len()];
        let mut tiles = Vec::new();
        let mut position = Vec::new();
        assignment
            .tile_of
            .iter()
            .for_each(|tile| points[*tile as usize] += 1);
        for (id, points) in assignment.ids.iter().zip(points) {
            position.push(tiles.len());
            tiles.extend((points > 0).then(|| Tile {
                id: id.clone(),
                points,
                level: None,
            }));
        }
        let tile_of = assignment
            .tile_of
            .iter()
            .map(|tile| position[*tile as usize])
            .collect_vec();
        let mut r_tile = BTreeMap::new();
        for edge in &instances.edges {
            let from = tile_of[edge.source as usize];
            let to = tile_of[edge.sink as usize];
            if from != to {
                r_tile.entry((from, to)).or_insert(*edge);
            }
        }
        let mut graph = TileGraph {
            leaders: vec![0; tiles.len()],
            tiles,
            r_tile,
            tile_of,
            span: 0,
        };
        let components = kosaraju_scc(&graph.digraph());
        for component in &components {
            let first = component.iter().min().copied().unwrap_or_default();
            component
                .iter()
                .for_each(|tile| graph.leaders[*tile] = first);
        }
        if components.len() == graph.tiles.len() {
            graph.schedule(components.into_iter().rev().flatten());
        }
        graph
    }

    fn digraph(&self) -> DiGraphMap<usize, ()> {
        let mut graph = DiGraphMap::from_edges(self.r_tile.keys().copied());
        (0..self.tiles.len()).for_each(|tile| _ = graph.add_node(tile));
        graph
    }

    fn schedule(&mut self, order: impl Iterator<Item = usize>) {
        let mut before = vec![0; self.tiles.len()];
        for tile in order {
            let level = *self.tiles[tile].level.get_or_insert(0);
            let done = before[tile] + self.tiles[tile].points;
            self.span = self.span.max(done);
            for ((_, next), _) in self.r_tile.range((tile, 0)..(tile + 1, 0)) {
                self.tiles[*next].level = self.tiles[*next].level.max(Some(level + 1));
                before[*next] = before[*next].max(done);
            }
        }
    }

    /// Whether the tiles may run in lexicographic order. An empty `R_CYCLE` is not enough for that.
    pub fn is_legal(&self) -> bool {
        self.r_tile.keys().all(|(from, to)| from < to)
    }

    /// `{ a -> b : a before b and a -> b in R_TILE+ and b -> a in R_TILE }`.
    pub fn r_cycle(&self) -> Vec<(usize, usize)> {
        let closing = self
            .r_tile
            .keys()
            .filter(|(from, to)| to < from && self.leaders[*from] == self.leaders[*to]);
        closing.map(|(from, to)| (*to, *from)).sorted().collect()
    }

    /// `{ a : a -> a in R_TILE+ }`.
    pub fn on_cycle(&self) -> Vec<usize> {
        let sizes = self.leaders.iter().counts();
        (0..self.tiles.len())
            .filter(|tile| sizes[&self.leaders[*tile]] > 1)
            .collect()
    }

    /// Tiles along edges of which the last runs backwards: a cycle if there is one, or else that edge alone.
    pub fn fault(&self) -> Option<Vec<usize>> {
        let Some(&(first, last)) = self.r_cycle().first() else {
            return self
                .r_tile
                .keys()
                .find(|(from, to)| to < from)
                .map(|(from, to)| vec![*from, *to]);
        };
        let (_, path) = astar(&self.digraph(), first, |tile| tile == last, |_| 1, |_| 0)?;
        Some([path, vec![first]].concat())
    }

    /// Each strongly connected set of tiles as its first tile.
    pub fn merged(&self) -> Assignment {
        let ids = self.tiles.iter().map(|tile| tile.id.clone()).collect();
        Assignment {
            ids,
            tile_of: self
                .tile_of
                .iter()
                .map(|tile| self.leaders[*tile] as u32)
                .collect(),
        }
    }

    /// The most tiles on a path, and all instances over the most on a path. `None` while there is a cycle.
    pub fn parallelism(&self) -> Option<(usize, f64)> {
        let levels = self.tiles.iter().filter_map(|tile| tile.level).max()?;
        Some((levels + 1, self.tile_of.len() as f64 / self.span as f64))
    }
}
