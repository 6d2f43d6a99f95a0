//! The tile graph and the correction of tiles, as relations with symbolic sizes.

use std::collections::BTreeMap;

use tilewright_isl::{Closure, Dim, Map, Set, Space, UnionMap};
use tilewright_model::Result;

use super::Tiles;

/// The sets through which TRACO corrects a tile, each as `{ id -> instance }`.
#[derive(Debug, Clone)]
pub struct Correction {
    pub tile: UnionMap,
    /// The instances of all tiles before this one, and of all after it.
    pub tile_lt: UnionMap,
    pub tile_gt: UnionMap,
    /// `TILE - R+(TILE_GT)`.
    pub tile_itr: UnionMap,
    /// `(R+(TILE_ITR) and TILE_LT) - R+(TILE_GT)`.
    pub tvld_lt: UnionMap,
    /// `TILE_ITR or TVLD_LT`.
    pub tile_vld: UnionMap,
}

impl Tiles {
    fn space(&self) -> Result<Space> {
        Ok(Space::anonymous(self.sides.len())?)
    }

    /// The part of `relation` that lies between ids.
    fn between_ids(&self, relation: &UnionMap) -> Result<Map> {
        let none = self.space()?.empty()?.identity()?;
        Ok(relation
            .maps()?
            .iter()
            .try_fold(none, |all, map| all.union(map))?
            .coalesce()?)
    }

    /// `R_TILE = { T(x) -> T(y) : x -> y in R and T(x) != T(y) }`.
    pub fn r_tile(&self, dependences: &UnionMap) -> Result<Map> {
        let tile = self.relation()?;
        let lifted = self.between_ids(&dependences.apply_domain(&tile)?.apply_range(&tile)?)?;
        Ok(lifted
            .subtract(&self.space()?.universe()?.identity()?)?
            .coalesce()?)
    }

    /// `R_CYCLE = { a -> b : a before b and a -> b in R_TILE+ and b -> a in R_TILE }`, and the
    /// tiles on a cycle, `{ a : a -> a in R_TILE+ }`. Both are supersets unless the closure is exact.
    pub fn r_cycle(&self, r_tile: &Map) -> Result<(Closure, Set)> {
        let backward = r_tile.reverse()?.intersect(&self.space()?.lex_lt()?)?;
        if backward.is_empty()? {
            return Ok((
                Closure {
                    relation: backward.to_union()?,
                    is_exact: true,
                },
                self.space()?.empty()?,
            ));
        }
        let Closure { relation, is_exact } = r_tile.to_union()?.closure()?;
        let closed = self.between_ids(&relation)?;
        let on_cycle = closed
            .intersect(&self.space()?.universe()?.identity()?)?
            .domain()?
            .coalesce()?;
        Ok((
            Closure {
                relation: closed.intersect(&backward)?.coalesce()?.to_union()?,
                is_exact,
            },
            on_cycle,
        ))
    }

    /// Whether the tiles may run in lexicographic order. It takes no closure.
    pub fn is_legal(&self, dependences: &UnionMap) -> Result<bool> {
        for pairs in dependences.maps()? {
            let of = |side| {
                self.of
                    .values()
                    .find(|map| map.name(Dim::In) == pairs.name(side))
            };
            if let (Some(source), Some(sink)) = (of(Dim::In), of(Dim::Out))
                && !pairs
                    .reverse()?
                    .intersect(&sink.lex_lt(source)?)?
                    .is_empty()?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn correction(&self, closure: &UnionMap) -> Result<Correction> {
        let tile = self.relation()?.reverse()?;
        let before = self
            .space()?
            .lex_lt()?
            .to_union()?
            .intersect_domain(&tile.domain()?)?;
        let after = self
            .space()?
            .lex_lt()?
            .reverse()?
            .to_union()?
            .intersect_domain(&tile.domain()?)?;
        let tile_lt = after.apply_range(&tile)?.coalesce()?;
        let tile_gt = before.apply_range(&tile)?.coalesce()?;
        let too_early = tile_gt.apply_range(closure)?.coalesce()?;
        let tile_itr = tile.subtract(&too_early)?.coalesce()?;
        let tvld_lt = tile_itr
            .apply_range(closure)?
            .intersect(&tile_lt)?
            .subtract(&too_early)?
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

    /// `T'(x) = lexmax { T(y) : y = x or y -> x in closure }`, which is `TILE_VLD` the other way round.
    /// The closure may start at points beyond the loops' bounds, to which `T` extends.
    pub fn corrected(&self, closure: &UnionMap) -> Result<Tiles> {
        let extended = self
            .of
            .values()
            .map(|tile| tile.gist_domain(&tile.domain()?))
            .collect::<tilewright_isl::Result<Vec<_>>>()?;
        let extended = UnionMap::from_maps(&extended)?;
        let mut of = BTreeMap::new();
        for (id, own) in &self.of {
            let sources = closure
                .intersect_range(&own.domain()?.to_union()?)?
                .reverse()?
                .apply_range(&extended)?;
            let all = sources
                .maps()?
                .iter()
                .try_fold(own.clone(), |all, tiles| all.union(tiles))?;
            of.insert(*id, all.coalesce()?.lexmax()?.coalesce()?);
        }
        Ok(Tiles {
            of,
            sides: self.sides.clone(),
        })
    }

    /// About the share of the instances that have the same tile in both, at these sizes.
    pub fn share_in_common(&self, other: &Tiles, sizes: &[(String, i64)]) -> Result<f64> {
        let mut same = 0.0;
        let mut all = 0.0;
        for (own, others) in self.of.values().zip(other.of.values()) {
            same += own
                .intersect(others)?
                .domain()?
                .at(sizes)?
                .coalesce()?
                .estimate_count()?;
            all += own.domain()?.at(sizes)?.estimate_count()?;
        }
        Ok(if all > 0.0 { same / all } else { 1.0 })
    }
}
