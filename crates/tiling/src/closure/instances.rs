//! Instances and their dependences one by one, at fixed sizes.
//!
//! At `N = 3`, the statement `A[i] = A[i - 1]` for `0 <= i < N` is three instances and the edges
//! `0 -> 1` and `1 -> 2`. On such a graph the closure is plain reachability, so all that is found
//! here is exact. There may be tens of millions of edges, which is why numbers have 32 bits.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use tilewright_model::{Dependence, Result, StatementId};

use super::shapes::Tiles;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Instance {
    pub statement: StatementId,
    pub coordinates: Box<[i64]>,
}

/// A dependence between two instances, all three by number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub source: u32,
    pub sink: u32,
    pub dependence: u32,
}

#[derive(Debug, Clone)]
pub struct Instances {
    pub all: Vec<Instance>,
    /// Sorted by source.
    pub edges: Vec<Edge>,
}

/// A tile for each instance.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assignment {
    /// In lexicographic order. Some may have no instance.
    pub ids: Vec<Vec<i64>>,
    /// For each instance, a position in `ids`.
    pub tile_of: Vec<u32>,
}

/// The number of each instance, by its statement and its coordinates.
type Numbers = HashMap<StatementId, HashMap<Box<[i64]>, u32>>;

impl Instances {
    /// Lists the instances of `tiles` and the dependences among them. `sizes` must fix every
    /// parameter.
    pub fn list(
        tiles: &Tiles,
        dependences: &[Dependence],
        sizes: &[(String, i64)],
    ) -> Result<(Instances, Assignment)> {
        let mut all = Vec::new();
        let mut numbers = Numbers::new();
        // Until all are known, tiles are numbered in the order in which they turn up.
        let mut tile_numbers: HashMap<Vec<i64>, u32> = HashMap::new();
        let mut tile_of = Vec::new();
        for (&statement, relation) in &tiles.of {
            let numbers = numbers.entry(statement).or_default();
            relation.at(sizes)?.wrap()?.for_each_point(|point| {
                let (coordinates, id) = point.split_at(point.len() - tiles.sides.len());
                numbers.insert(coordinates.into(), all.len() as u32);
                all.push(Instance {
                    statement,
                    coordinates: coordinates.into(),
                });
                if let Some(known) = tile_numbers.get(id) {
                    tile_of.push(*known);
                } else {
                    let next = tile_numbers.len() as u32;
                    tile_numbers.insert(id.to_vec(), next);
                    tile_of.push(next);
                }
            })?;
        }
        let edges = list_edges(&numbers, dependences, sizes)?;
        Ok((
            Instances { all, edges },
            Assignment::sorted(tile_numbers, tile_of),
        ))
    }

    fn edges_from(&self, source: u32) -> impl Iterator<Item = &Edge> {
        let first = self.edges.partition_point(|edge| edge.source < source);
        self.edges[first..]
            .iter()
            .take_while(move |edge| edge.source == source)
    }

    /// `T'(x) = lexmax { T(y) : y = x or y -> x in R+ }`. From the last tile back, each claims all
    /// that it reaches and that no later tile has claimed.
    pub fn correct(&self, tiles: &Assignment) -> Assignment {
        let original_tile = |instance: u32| tiles.tile_of[instance as usize];
        let instances = 0..self.all.len() as u32;
        let mut claimed_by = vec![None; self.all.len()];
        for start in instances.sorted_by_key(|instance| Reverse(original_tile(*instance))) {
            let mut waiting = vec![start];
            while let Some(instance) = waiting.pop() {
                if claimed_by[instance as usize].is_none() {
                    claimed_by[instance as usize] = Some(original_tile(start));
                    waiting.extend(self.edges_from(instance).map(|edge| edge.sink));
                }
            }
        }
        Assignment {
            ids: tiles.ids.clone(),
            tile_of: claimed_by.into_iter().flatten().collect(),
        }
    }

    /// For each instance, the number of its slice: a weakly connected part of the dependences.
    pub fn slices(&self) -> Vec<u32> {
        let mut parts = UnionFind::new(self.all.len());
        for edge in &self.edges {
            parts.union(edge.source, edge.sink);
        }
        parts.into_labeling()
    }
}

/// One edge for each pair of numbered instances that a dependence relates, sorted.
fn list_edges(
    numbers: &Numbers,
    dependences: &[Dependence],
    sizes: &[(String, i64)],
) -> Result<Vec<Edge>> {
    let mut edges = Vec::new();
    for (position, dependence) in dependences.iter().enumerate() {
        let (Some(sources), Some(sinks)) = (
            numbers.get(&dependence.source),
            numbers.get(&dependence.sink),
        ) else {
            continue;
        };
        let source_rank = dependence.relation.domain()?.rank()?;
        dependence
            .relation
            .at(sizes)?
            .wrap()?
            .for_each_point(|pair| {
                let (source, sink) = pair.split_at(source_rank);
                if let (Some(&source), Some(&sink)) = (sources.get(source), sinks.get(sink)) {
                    edges.push(Edge {
                        source,
                        sink,
                        dependence: position as u32,
                    });
                }
            })?;
    }
    edges.sort_by_key(|edge| (edge.source, edge.sink));
    edges.dedup_by_key(|edge| (edge.source, edge.sink));
    Ok(edges)
}

impl Assignment {
    /// Renumbers the tiles in the order of their ids. `tile_of` holds values of `tile_numbers`.
    fn sorted(tile_numbers: HashMap<Vec<i64>, u32>, mut tile_of: Vec<u32>) -> Assignment {
        let mut new_number = vec![0; tile_numbers.len()];
        let mut ids = Vec::new();
        for (id, old_number) in tile_numbers.into_iter().sorted() {
            new_number[old_number as usize] = ids.len() as u32;
            ids.push(id);
        }
        for tile in &mut tile_of {
            *tile = new_number[*tile as usize];
        }
        Assignment { ids, tile_of }
    }

    /// The id of the tile of the instance with this number.
    pub fn id(&self, instance: usize) -> &[i64] {
        &self.ids[self.tile_of[instance] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{tiles_of, two_cycles};
    use super::*;
    use crate::examples::{Example, SQUARE};

    #[test]
    fn the_correction_moves_what_waits_for_a_later_tile() -> Result<()> {
        let example = two_cycles();
        let (instances, cut) = Instances::list(&tiles_of(&example), &example.constraints().0, &[])?;
        assert_eq!(instances.edges.len(), 4 * 3 + 3 * 3);
        let corrected = instances.correct(&cut);
        let moved =
            (0..instances.all.len()).filter(|number| cut.id(*number) != corrected.id(*number));
        let moved = moved.map(|number| instances.all[number].coordinates.to_vec());
        assert_eq!(moved.sorted().collect_vec(), [[1, 1], [3, 1]]);
        Ok(())
    }

    #[test]
    fn independent_rows_are_slices() -> Result<()> {
        let example = Example::new(&[(SQUARE, "A[i][j] = A[i][j - 1];")]);
        let sizes = [("N".to_owned(), 6)];
        let (instances, _) =
            Instances::list(&tiles_of(&example), &example.constraints().0, &sizes)?;
        assert_eq!(instances.slices().into_iter().unique().count(), 5);
        Ok(())
    }
}
