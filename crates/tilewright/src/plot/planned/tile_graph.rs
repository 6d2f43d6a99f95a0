//! `R_TILE` of a plan, from the sets themselves: its tiles may hold billions of instances.
//!
//! With the dependences `D` and the tiles `T` of each instance, that is
//! `{ home(x) -> b : x -> y in D and b in T(y) and b not in T(x) }`. A tile that computes a value
//! itself does not wait for it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use tilewright_isl::{Dim, Map};
use tilewright_model::Result;
use tilewright_viz::graph::Graph;
use tilewright_viz::nest::Tile;

use super::{Frame, Link, Planned, PlannedTiles};
use crate::plot::defaults::Sizes;
use crate::plot::within;

impl Planned<'_> {
    /// The graph of the tiles in the frame's window, unless they are more than `most`.
    pub fn graph(
        &self,
        tiles: &PlannedTiles,
        links: &[Link],
        sizes: &Sizes,
        frame: &Frame,
        most: usize,
    ) -> Result<Graph> {
        if let Some(nest) = self.list(tiles, links, sizes, frame)? {
            within(nest.tilings[0].tiles.len() as f64, most as u64, "tiles")?;
            return Ok(Graph::of_listed_plan(&nest));
        }
        let wanted = self.in_window(sizes, frame)?;
        let mut all_ids = BTreeSet::new();
        // For each statement, all tiles and the home tile of each of its parts.
        let mut maps: Vec<Vec<[Map; 2]>> = vec![Vec::new(); wanted.len()];
        for part in &tiles.parts {
            let all = part.tiles.intersect_domain(&wanted[part.statement])?;
            let home = part.home.as_ref().unwrap_or(&part.tiles);
            let ids = all.range()?;
            within(
                all_ids.len() as f64 + ids.estimate_count()?,
                most as u64,
                "tiles",
            )?;
            ids.for_each_point(|id| {
                all_ids.insert(id.to_vec());
            })?;
            maps[part.statement].push([all, home.intersect_domain(&wanted[part.statement])?]);
        }
        let ids = all_ids.iter().collect_vec();
        let position = |id: &[i64]| ids.partition_point(|other| other[..] < *id);

        let mut r_tile = BTreeSet::new();
        for ((source, sink), relation) in united(links, sizes)? {
            let is_repeated = tiles
                .parts
                .iter()
                .any(|part| part.statement == source && part.home.is_some());
            for ([sink_tiles, _], [source_tiles, home]) in
                maps[sink].iter().cartesian_product(&maps[source])
            {
                let mut needed_in = relation.apply_range(sink_tiles)?;
                if is_repeated {
                    needed_in = needed_in.subtract(source_tiles)?;
                }
                let edges = needed_in.apply_domain(home)?;
                let length = edges.dim(Dim::In)?;
                edges.wrap()?.for_each_point(|edge| {
                    let (from, to) = edge.split_at(length);
                    if from != to {
                        r_tile.insert((position(from), position(to)));
                    }
                })?;
            }
        }
        let tile = |&id: &&Vec<i64>| Tile {
            id: id.clone(),
            level: None,
            rank: tiles.rank_at.map(|position| id[position] as usize),
        };
        Ok(Graph::of_plan(ids.iter().map(tile).collect(), r_tile))
    }
}

/// One relation for each pair of statements.
fn united(links: &[Link], sizes: &Sizes) -> Result<BTreeMap<(usize, usize), Map>> {
    let mut relations = BTreeMap::new();
    for link in links {
        let mut relation = link.dependence.relation.at(sizes)?;
        if let Some(known) = relations.get(&(link.source, link.sink)) {
            relation = relation.union(known)?.coalesce()?;
        }
        relations.insert((link.source, link.sink), relation);
    }
    Ok(relations)
}
