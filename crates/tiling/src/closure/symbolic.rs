//! The tile graph and the correction of tiles, as relations with symbolic sizes.
//!
//! The names in capitals are TRACO's. For `R = { S[i] -> S[i + 1] }` and tiles of 4, the tile graph
//! `R_TILE` is `{ [t] -> [t + 1] }`, which has no cycle and needs no correction.

use std::collections::BTreeMap;

use tilewright_isl::closures::tightest;
use tilewright_isl::{Dim, Map, Set, Space, UnionMap};
use tilewright_model::Result;

use super::reach::Reach;
use super::shapes::Tiles;
use super::staying::Count;

/// The sets through which TRACO corrects a tile, each as `{ id -> instance }`.
#[derive(Debug, Clone)]
pub struct Correction {
    /// The instances of the tile as it was cut.
    pub tile: UnionMap,
    /// The instances of all tiles before this one.
    pub tile_lt: UnionMap,
    /// The instances of all tiles after this one.
    pub tile_gt: UnionMap,
    /// The instances that may stay: `TILE - R+(TILE_GT)`.
    pub tile_itr: UnionMap,
    /// The instances that move in from earlier tiles:
    /// `(R+(TILE_ITR) and TILE_LT) - R+(TILE_GT)`.
    pub tvld_lt: UnionMap,
    /// The corrected tile: `TILE_ITR or TVLD_LT`.
    pub tile_vld: UnionMap,
}

impl Tiles {
    fn id_space(&self) -> Result<Space> {
        Ok(Space::anonymous(self.sides.len())?)
    }

    /// A relation between ids, as a single map.
    fn between_ids(&self, relation: &UnionMap) -> Result<Map> {
        let mut pairs = self.id_space()?.empty()?.identity()?;
        for map in relation.maps()? {
            pairs = pairs.union(&map)?;
        }
        Ok(pairs.coalesce()?)
    }

    /// `R_TILE = { T(x) -> T(y) : x -> y in R and T(x) != T(y) }`.
    pub fn r_tile(&self, dependences: &UnionMap) -> Result<Map> {
        let tile_of = self.relation()?;
        let lifted = dependences.apply_domain(&tile_of)?.apply_range(&tile_of)?;
        let same_tile = self.id_space()?.universe()?.identity()?;
        Ok(self
            .between_ids(&lifted)?
            .subtract(&same_tile)?
            .coalesce()?)
    }

    /// `R_CYCLE = { a -> b : a before b and a -> b in R_TILE+ and b -> a in R_TILE }`, and the
    /// tiles on a cycle, `{ a : a -> a in R_TILE+ }`. Both are supersets unless the closure is
    /// exact.
    pub fn r_cycle(&self, r_tile: &Map) -> Result<(Reach, Set)> {
        let space = self.id_space()?;
        let backward = r_tile.reverse()?.intersect(&space.lex_lt()?)?;
        if backward.is_empty()? {
            let no_cycles = Reach {
                relation: backward.to_union()?,
                is_exact: true,
                method: String::new(),
            };
            return Ok((no_cycles, space.empty()?));
        }
        let best = tightest(&r_tile.to_union()?)?;
        let paths = self.between_ids(&best.closure.relation)?;
        let round_trips = paths.intersect(&space.universe()?.identity()?)?;
        let on_cycle = round_trips.domain()?.coalesce()?;
        let r_cycle = Reach {
            relation: paths.intersect(&backward)?.coalesce()?.to_union()?,
            is_exact: best.closure.is_exact,
            method: format!("of R_TILE, by {}", best.method()),
        };
        Ok((r_cycle, on_cycle))
    }

    /// Whether the tiles may run in lexicographic order: `T(x) <= T(y)` for all `x -> y` in `R`.
    /// That takes no closure.
    pub fn is_legal(&self, dependences: &UnionMap) -> Result<bool> {
        for pairs in dependences.maps()? {
            let tiles_at = |side| {
                let mut tiles = self.of.values();
                tiles.find(|tile_of| tile_of.name(Dim::In) == pairs.name(side))
            };
            let (Some(source_tile), Some(sink_tile)) = (tiles_at(Dim::In), tiles_at(Dim::Out))
            else {
                continue;
            };
            let sink_first = sink_tile.lex_lt(source_tile)?;
            if !pairs.reverse()?.intersect(&sink_first)?.is_empty()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The steps of TRACO's correction, with `closure` as `R+`.
    pub fn correction(&self, closure: &UnionMap) -> Result<Correction> {
        let tile = self.relation()?.reverse()?;
        let ids = tile.domain()?;
        let order = self.id_space()?.lex_lt()?;
        let later_ids = order.to_union()?.intersect_domain(&ids)?;
        let earlier_ids = order.reverse()?.to_union()?.intersect_domain(&ids)?;
        let tile_lt = earlier_ids.apply_range(&tile)?.coalesce()?;
        let tile_gt = later_ids.apply_range(&tile)?.coalesce()?;
        let must_wait = tile_gt.apply_range(closure)?.coalesce()?;
        let tile_itr = tile.subtract(&must_wait)?.coalesce()?;
        let tvld_lt = tile_itr
            .apply_range(closure)?
            .intersect(&tile_lt)?
            .subtract(&must_wait)?
            .coalesce()?;
        let tile_vld = tile_itr.union(&tvld_lt)?.coalesce()?;
        Ok(Correction {
            tile,
            tile_lt,
            tile_gt,
            tile_itr,
            tvld_lt,
            tile_vld,
        })
    }

    /// `T'(x) = lexmax { T(y) : y = x or y -> x in closure }`, which is `TILE_VLD` the other way
    /// round. The closure may start at points beyond the loops' bounds, to which `T` extends.
    pub fn corrected(&self, closure: &UnionMap) -> Result<Tiles> {
        let mut unbounded = Vec::new();
        for tile_of in self.of.values() {
            unbounded.push(tile_of.gist_domain(&tile_of.domain()?)?);
        }
        let unbounded = UnionMap::from_maps(&unbounded)?;
        let mut of = BTreeMap::new();
        for (id, tile_of) in &self.of {
            let instances = tile_of.domain()?.to_union()?;
            let sources = closure.intersect_range(&instances)?.reverse()?;
            let mut needed = tile_of.clone();
            for source_tiles in sources.apply_range(&unbounded)?.maps()? {
                needed = needed.union(&source_tiles)?;
            }
            of.insert(*id, needed.coalesce()?.lexmax()?.coalesce()?);
        }
        Ok(Tiles {
            of,
            sides: self.sides.clone(),
        })
    }

    /// The share of the instances that have the same tile in both, at these sizes.
    pub fn share_in_common(&self, other: &Tiles, sizes: &[(String, i64)]) -> Result<Count> {
        let mut in_common = Vec::new();
        let mut all = Vec::new();
        for (tile_of, other_tile_of) in self.of.values().zip(other.of.values()) {
            in_common.push(tile_of.intersect(other_tile_of)?.domain()?);
            all.push(tile_of.domain()?);
        }
        Ok(Count::of(&in_common, sizes)?.share_of(Count::of(&all, sizes)?))
    }
}

#[cfg(test)]
mod tests {
    use super::super::reach::united;
    use super::super::tests::{tiles_of, two_cycles};
    use super::*;
    use crate::examples::{assert_same_map, assert_same_set};
    use tilewright_model::StatementId;

    #[test]
    fn each_row_of_tiles_is_a_cycle() -> Result<()> {
        let example = two_cycles();
        let tiles = tiles_of(&example);
        let dependences = united(&example.constraints().0)?;
        assert!(!tiles.is_legal(&dependences)?);
        let (r_cycle, _) = tiles.r_cycle(&tiles.r_tile(&dependences)?)?;
        assert_same_map(
            &r_cycle.relation.maps()?[0],
            "{ [t, 0] -> [t, 1] : 0 <= t <= 1 }",
        );
        Ok(())
    }

    #[test]
    fn the_correction_moves_two_instances_and_agrees_with_traco() -> Result<()> {
        let example = two_cycles();
        let tiles = tiles_of(&example);
        let dependences = united(&example.constraints().0)?;
        let closure = dependences.closure()?.relation;
        let corrected = tiles.corrected(&closure)?;
        assert!(corrected.is_legal(&dependences)?);
        let tile_of = &corrected.of[&StatementId(0)];
        let moved = tile_of.subtract(&tiles.of[&StatementId(0)])?.domain()?;
        assert_same_set(&moved, "{ S[1, 1]; S[3, 1] }");
        let by_traco = tiles.correction(&closure)?.tile_vld.reverse()?;
        assert!(by_traco.maps()?[0].is_equal(tile_of)?);
        Ok(())
    }
}
