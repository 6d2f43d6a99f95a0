//! The tile graph at fixed sizes: its cycles, its free schedule and its parallelism.
//!
//! The graph has an edge between two tiles if a dependence leads from one to the other. Without
//! cycles, the *free schedule* runs each tile as soon as those before it are done. Its *level* is
//! then the length of the longest path to it:
//!
//! ```text
//! a -> b        levels    0 1
//! v    v                  1 2
//! c -> d
//! ```

use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;

use super::instances::{Assignment, Edge, Instances};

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
    /// For each tile, the first tile of its strongly connected component.
    component_of: Vec<usize>,
    /// The most instances in the tiles of one path.
    critical_path: usize,
}

impl TileGraph {
    pub fn new(instances: &Instances, assignment: &Assignment) -> TileGraph {
        let (tiles, tile_of) = nonempty_tiles(assignment);
        let mut r_tile = BTreeMap::new();
        for edge in &instances.edges {
            let from = tile_of[edge.source as usize];
            let to = tile_of[edge.sink as usize];
            if from != to {
                r_tile.entry((from, to)).or_insert(*edge);
            }
        }
        let mut graph = TileGraph {
            component_of: vec![0; tiles.len()],
            tiles,
            r_tile,
            tile_of,
            critical_path: 0,
        };
        let components = kosaraju_scc(&graph.digraph());
        for component in &components {
            let first = component.iter().min().copied().unwrap_or_default();
            for tile in component {
                graph.component_of[*tile] = first;
            }
        }
        let is_acyclic = components.len() == graph.tiles.len();
        if is_acyclic {
            graph.find_levels(components.into_iter().rev().flatten());
        }
        graph
    }

    fn digraph(&self) -> DiGraphMap<usize, ()> {
        let mut graph = DiGraphMap::from_edges(self.r_tile.keys().copied());
        for tile in 0..self.tiles.len() {
            graph.add_node(tile);
        }
        graph
    }

    /// Finds the longest paths, in tiles and in instances.
    fn find_levels(&mut self, topological_order: impl Iterator<Item = usize>) {
        let mut start = vec![0; self.tiles.len()];
        for tile in topological_order {
            let level = *self.tiles[tile].level.get_or_insert(0);
            let end = start[tile] + self.tiles[tile].points;
            self.critical_path = self.critical_path.max(end);
            for (&(_, next), _) in self.r_tile.range((tile, 0)..(tile + 1, 0)) {
                self.tiles[next].level = self.tiles[next].level.max(Some(level + 1));
                start[next] = start[next].max(end);
            }
        }
    }

    /// Whether the tiles may run in lexicographic order. An empty `R_CYCLE` is not enough for that.
    pub fn is_legal(&self) -> bool {
        self.backward_edges().next().is_none()
    }

    fn backward_edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.r_tile.keys().copied().filter(|(from, to)| to < from)
    }

    /// `{ a -> b : a before b and a -> b in R_TILE+ and b -> a in R_TILE }`.
    pub fn r_cycle(&self) -> Vec<(usize, usize)> {
        self.backward_edges()
            .filter(|(from, to)| self.component_of[*from] == self.component_of[*to])
            .map(|(from, to)| (to, from))
            .sorted()
            .collect()
    }

    /// `{ a : a -> a in R_TILE+ }`.
    pub fn on_cycle(&self) -> Vec<usize> {
        let component_sizes = self.component_of.iter().counts();
        (0..self.tiles.len())
            .filter(|tile| component_sizes[&self.component_of[*tile]] > 1)
            .collect()
    }

    /// Why the tiles are illegal, as a path whose last edge runs backwards. It is a cycle if there
    /// is one, and otherwise that edge alone.
    pub fn fault(&self) -> Option<Vec<usize>> {
        let Some(&(first, last)) = self.r_cycle().first() else {
            let (from, to) = self.backward_edges().next()?;
            return Some(vec![from, to]);
        };
        let (_, mut cycle) = astar(&self.digraph(), first, |tile| tile == last, |_| 1, |_| 0)?;
        cycle.push(first);
        Some(cycle)
    }

    /// The tiles with each strongly connected component merged into its first tile.
    pub fn merged(&self) -> Assignment {
        let merged_tile = |tile: &usize| self.component_of[*tile] as u32;
        Assignment {
            ids: self.tiles.iter().map(|tile| tile.id.clone()).collect(),
            tile_of: self.tile_of.iter().map(merged_tile).collect(),
        }
    }

    /// The number of levels, and the average parallelism: all instances over those on the critical
    /// path. `None` while there is a cycle.
    pub fn parallelism(&self) -> Option<(usize, f64)> {
        let last_level = self.tiles.iter().filter_map(|tile| tile.level).max()?;
        let average = self.tile_of.len() as f64 / self.critical_path as f64;
        Some((last_level + 1, average))
    }
}

/// The tiles that have instances, and for each instance the position of its tile among those.
fn nonempty_tiles(assignment: &Assignment) -> (Vec<Tile>, Vec<usize>) {
    let mut counts = vec![0; assignment.ids.len()];
    for tile in &assignment.tile_of {
        counts[*tile as usize] += 1;
    }
    let mut tiles = Vec::new();
    let mut positions = Vec::new();
    for (id, points) in assignment.ids.iter().zip(counts) {
        positions.push(tiles.len());
        if points > 0 {
            tiles.push(Tile {
                id: id.clone(),
                points,
                level: None,
            });
        }
    }
    let tile_of = assignment
        .tile_of
        .iter()
        .map(|tile| positions[*tile as usize]);
    (tiles, tile_of.collect())
}

#[cfg(test)]
mod tests {
    use super::super::tests::{tiles_of, two_cycles};
    use super::*;

    #[test]
    fn merging_or_correcting_removes_the_cycles() {
        let example = two_cycles();
        let dependences = example.constraints().0;
        let (instances, cut) = Instances::list(&tiles_of(&example), &dependences, &[]).unwrap();
        let graph = TileGraph::new(&instances, &cut);
        assert_eq!(graph.r_cycle(), [(0, 1), (2, 3)]);
        assert_eq!(graph.fault(), Some(vec![0, 1, 0]));
        assert_eq!(graph.parallelism(), None);

        let merged = TileGraph::new(&instances, &graph.merged());
        assert!(merged.is_legal());
        assert_eq!(merged.parallelism(), Some((2, 1.0)));

        let corrected = TileGraph::new(&instances, &instances.correct(&cut));
        assert!(corrected.is_legal());
        let points = corrected.tiles.iter().map(|tile| tile.points);
        assert_eq!(points.collect_vec(), [3, 5, 3, 5]);
    }
}
