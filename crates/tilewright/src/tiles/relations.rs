//! The relations of tiling by closure, with symbolic sizes.

use clap::ValueEnum;
use tilewright_isl::{UnionMap, UnionSet};
use tilewright_model as model;
use tilewright_tiling::closure::{Correction, Reach, Via, common_space, reach, united};

use super::Nest;
use crate::Error;

/// `T(x)` is the tile of instance `x`. The sets of one tile are given as `{ id -> instance }`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Relation {
    /// Each instance to its iterations, padded with 0, and its statement's number
    CommonSpace,
    /// The direct flow, anti and output dependences
    R,
    /// R in the common space
    CommonR,
    /// The transitive closure of R
    RPlus,
    /// All powers of R, as `{ [k] -> [x -> y] }`
    RPower,
    /// `{ T(x) -> T(y) : x -> y in R and T(x) != T(y) }`
    RTile,
    /// `{ a -> b : a before b and a -> b in R_TILE+ and b -> a in R_TILE }`
    RCycle,
    /// `{ a -> a in R_TILE+ }`
    OnCycle,
    /// The instances of a tile
    Tile,
    /// Those of all tiles before it
    TileLt,
    /// Those of all tiles after it
    TileGt,
    /// `TILE - R+(TILE_GT)`
    TileItr,
    /// `(R+(TILE_ITR) and TILE_LT) - R+(TILE_GT)`
    TvldLt,
    /// `TILE_ITR or TVLD_LT`, the corrected tile
    TileVld,
}

/// A relation, at the sizes that have a value.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Answer {
    pub relation: UnionMap,
    /// If not, it rests on a superset of a closure.
    pub is_exact: bool,
}

impl Relation {
    /// As the literature writes it.
    pub fn name(self) -> String {
        let flag = self
            .to_possible_value()
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default();
        flag.to_ascii_uppercase().replace('-', "_")
    }
}

impl Nest {
    /// Fails if isl finds no closed form within its budget.
    pub fn relation(&self, wanted: Relation) -> Result<Answer, Error> {
        let corrected = |part: fn(Correction) -> UnionMap| {
            let Reach {
                relation, is_exact, ..
            } = self.closure()?;
            Ok((part(self.tiles.correction(&relation)?), is_exact))
        };
        let uncorrected = |part: fn(Correction) -> UnionMap| {
            Ok((
                part(self.tiles.correction(&UnionMap::from_maps([])?)?),
                true,
            ))
        };
        self.answer(|| {
            let r = united(&self.dependences)?;
            match wanted {
                Relation::CommonSpace => Ok((
                    UnionMap::from_maps(common_space(&self.order)?.values())?,
                    true,
                )),
                Relation::R => Ok((r, true)),
                Relation::CommonR => {
                    let common = UnionMap::from_maps(common_space(&self.order)?.values())?;
                    Ok((r.apply_domain(&common)?.apply_range(&common)?, true))
                }
                Relation::RPlus => {
                    let Reach {
                        relation, is_exact, ..
                    } = self.closure()?;
                    let all = self.instances()?;
                    Ok((
                        relation.intersect_domain(&all)?.intersect_range(&all)?,
                        is_exact,
                    ))
                }
                Relation::RPower => {
                    Ok(r.coalesce()?.power().map(|it| (it.relation, it.is_exact))?)
                }
                Relation::RTile => Ok((self.tiles.r_tile(&r)?.to_union()?, true)),
                Relation::RCycle | Relation::OnCycle => {
                    let (cycles, on_cycle) = self.tiles.r_cycle(&self.tiles.r_tile(&r)?)?;
                    let relation = if wanted == Relation::RCycle {
                        cycles.relation
                    } else {
                        on_cycle.identity()?.to_union()?
                    };
                    Ok((relation, cycles.is_exact))
                }
                Relation::Tile => Ok((self.tiles.relation()?.reverse()?, true)),
                Relation::TileLt => uncorrected(|it| it.tile_lt),
                Relation::TileGt => uncorrected(|it| it.tile_gt),
                Relation::TileItr => corrected(|it| it.tile_itr),
                Relation::TvldLt => corrected(|it| it.tvld_lt),
                Relation::TileVld => corrected(|it| it.tile_vld),
            }
        })
    }

    /// `R^k`, the pairs that a path of exactly `k` dependences joins. It is always exact.
    pub fn power(&self, k: u32) -> Result<Answer, Error> {
        self.answer(|| {
            let r = united(&self.dependences)?;
            let none = self.instances()?.identity()?;
            Ok((
                (0..k).try_fold(none, |paths, _| paths.apply_range(&r)?.coalesce())?,
                true,
            ))
        })
    }

    /// Whether the tiles may run in lexicographic order at all sizes. It takes no closure.
    pub fn is_always_legal(&self) -> Result<bool, Error> {
        self.step(|| self.tiles.is_legal(&united(&self.dependences)?))
    }

    /// About the share of the instances that correction leaves in their tile, without listing them.
    pub(super) fn estimate_share(&self) -> Result<f64, Error> {
        self.step(|| {
            let closure = reach(
                &self.scop,
                &self.order,
                &self.dependences,
                &[Via::Axes, Via::Cells, Via::Instances],
            )?;
            self.tiles
                .share_in_common(&self.tiles.corrected(&closure.relation)?, &self.sizes)
        })
    }

    fn answer(
        &self,
        find: impl FnOnce() -> model::Result<(UnionMap, bool)>,
    ) -> Result<Answer, Error> {
        self.step(|| {
            let (relation, is_exact) = find()?;
            let fixed = relation
                .maps()?
                .iter()
                .map(|map| map.at(&self.sizes)?.coalesce())
                .collect::<Result<Vec<_>, _>>()?;
            Ok(Answer {
                relation: UnionMap::from_maps(&fixed)?,
                is_exact,
            })
        })
    }

    fn closure(&self) -> model::Result<Reach> {
        reach(
            &self.scop,
            &self.order,
            &self.dependences,
            &[Via::Instances, Via::Axes, Via::Cells],
        )
    }

    fn instances(&self) -> model::Result<UnionSet> {
        Ok(UnionSet::from_sets(
            self.order.leaves().into_iter().map(|leaf| &leaf.instances),
        )?)
    }
}
