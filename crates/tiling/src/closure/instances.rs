//! Instances and their dependences one by one, at fixed sizes. All that is found here is exact.

use std::collections::HashMap;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use tilewright_model::{Dependence, Result, StatementId};

use super::Tiles;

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

impl Instances {
    /// Lists the instances of `tiles` and the dependences among them. `sizes` must fix every parameter.
    pub fn list(
        tiles: &Tiles,
        dependences: &[Dependence],
        sizes: &[(String, i64)],
    ) -> Result<(Instances, Assignment)> {
        let (mut all, mut numbers) = (
            Vec::new(),
            HashMap::<StatementId, HashMap<Box<[i64]>, u32>>::new(),
        );
        let (mut ids, mut tile_of) = (HashMap::<Vec<i64>, u32>::new(), Vec::new());
        for (statement, tile) in &tiles.of {
            let numbers = numbers.entry(*statement).or_default();
            tile.at(sizes)?.wrap()?.for_each_point(|point| {
                let (coordinates, id) = point.split_at(point.len() - tiles.sides.len());
                numbers.insert(coordinates.into(), all.len() as u32);
                all.push(Instance {
                    statement: *statement,
                    coordinates: coordinates.into(),
                });
                let next = ids.len() as u32;
                tile_of.push(
                    ids.get(id)
                        .copied()
                        .unwrap_or_else(|| *ids.entry(id.to_vec()).or_insert(next)),
                );
            })?;
        }
        let mut edges = Vec::new();
        for (dependence, it) in (0..).zip(dependences) {
            let (Some(sources), Some(sinks)) = (numbers.get(&it.source), numbers.get(&it.sink))
            else {
                continue;
            };
            let rank = it.relation.domain()?.rank()?;
            it.relation.at(sizes)?.wrap()?.for_each_point(|pair| {
                let ends = sources.get(&pair[..rank]).zip(sinks.get(&pair[rank..]));
                edges.extend(ends.map(|(source, sink)| Edge {
                    source: *source,
                    sink: *sink,
                    dependence,
                }));
            })?;
        }
        edges.sort_by_key(|edge| (edge.source, edge.sink));
        edges.dedup_by_key(|edge| (edge.source, edge.sink));
        let (ids, found): (Vec<_>, Vec<_>) = ids.into_iter().sorted().unzip();
        let mut position = vec![0; found.len()];
        (0..)
            .zip(found)
            .for_each(|(sorted, found)| position[found as usize] = sorted);
        tile_of
            .iter_mut()
            .for_each(|tile| *tile = position[*tile as usize]);
        Ok((Instances { all, edges }, Assignment { ids, tile_of }))
    }

    /// `T'(x) = lexmax { T(y) : y = x or y -> x in R+ }`: from the last tile back, each claims all that it reaches.
    pub fn correct(&self, tiles: &Assignment) -> Assignment {
        let mut tile_of = vec![None; self.all.len()];
        for start in (0..self.all.len() as u32)
            .sorted_by_key(|number| std::cmp::Reverse(tiles.tile_of[*number as usize]))
        {
            let mut waiting = vec![start];
            while let Some(next) = waiting.pop() {
                if tile_of[next as usize].is_none() {
                    tile_of[next as usize] = Some(tiles.tile_of[start as usize]);
                    let leaving =
                        self.edges[self.edges.partition_point(|edge| edge.source < next)..].iter();
                    waiting.extend(
                        leaving
                            .take_while(|edge| edge.source == next)
                            .map(|edge| edge.sink),
                    );
                }
            }
        }
        Assignment {
            ids: tiles.ids.clone(),
            tile_of: tile_of.into_iter().flatten().collect(),
        }
    }

    /// For each instance, the number of its slice: a weakly connected part of the dependences.
    pub fn slices(&self) -> Vec<u32> {
        let mut parts = UnionFind::new(self.all.len());
        self.edges
            .iter()
            .for_each(|edge| _ = parts.union(edge.source, edge.sink));
        parts.into_labeling()
    }
}

impl Assignment {
    pub fn id(&self, instance: usize) -> &[i64] {
        &self.ids[self.tile_of[instance] as usize]
    }
}
