//! The relations of tiling by closure, with symbolic sizes.
//!
//! The names are those of Bielecki and Pałkowski, "Tiling arbitrarily nested loops by means of the
//! transitive closure of dependence graphs" (2016). A tile gives up the instances that depend on a
//! later tile, and each of those moves to the last tile that it depends on.

use clap::ValueEnum;
use tilewright_driver::Error;
use tilewright_isl::{UnionMap, UnionSet};
use tilewright_model as model;
use tilewright_tiling::closure::{Correction, Count, Reach, Via, common_space, reach, united};

use super::Nest;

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
    /// The closure that it rests on and its method, in words. Empty if it needs none.
    pub closure: String,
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

impl Answer {
    fn exact(relation: UnionMap) -> Answer {
        Answer {
            relation,
            is_exact: true,
            closure: String::new(),
        }
    }
}

impl Nest {
    /// Fails if isl finds no closed form within its budget.
    pub fn relation(&self, wanted: Relation) -> Result<Answer, Error> {
        self.step(|| self.at_given_sizes(self.symbolic(wanted)?))
    }

    /// `R^k`, the pairs that a path of exactly `k` dependences joins. It is always exact.
    pub fn power(&self, k: u32) -> Result<Answer, Error> {
        self.step(|| {
            let dependences = united(&self.dependences)?;
            let mut paths = self.instances()?.identity()?;
            for _ in 0..k {
                paths = paths.apply_range(&dependences)?.coalesce()?;
            }
            self.at_given_sizes(Answer::exact(paths))
        })
    }

    /// Whether the tiles may run in lexicographic order at all sizes. It takes no closure.
    pub fn is_always_legal(&self) -> Result<bool, Error> {
        self.step(|| self.tiles.is_legal(&united(&self.dependences)?))
    }

    /// What share of the instances correction leaves in their tile, without listing them.
    pub(super) fn count_staying(&self) -> Result<Count, Error> {
        self.step(|| {
            // These are the ways in which `compile` corrects tiles.
            let ways = [Via::Axes, Via::Cells, Via::Instances];
            let closure = reach(&self.scop, &self.order, &self.dependences, &ways)?;
            let corrected = self.tiles.corrected(&closure.relation)?;
            self.tiles.share_in_common(&corrected, &self.sizes)
        })
    }

    /// The relation with every size as a parameter.
    fn symbolic(&self, wanted: Relation) -> model::Result<Answer> {
        let dependences = united(&self.dependences)?;
        Ok(match wanted {
            Relation::CommonSpace => Answer::exact(self.common_space()?),
            Relation::R => Answer::exact(dependences),
            Relation::CommonR => {
                let common = self.common_space()?;
                Answer::exact(dependences.apply_domain(&common)?.apply_range(&common)?)
            }
            Relation::RPlus => {
                let closure = self.closure()?;
                let instances = self.instances()?;
                let from_instances = closure.relation.intersect_domain(&instances)?;
                Answer {
                    relation: from_instances.intersect_range(&instances)?,
                    is_exact: closure.is_exact,
                    closure: closure.method,
                }
            }
            Relation::RPower => {
                let power = dependences.coalesce()?.power()?;
                Answer {
                    relation: power.relation,
                    is_exact: power.is_exact,
                    closure: String::new(),
                }
            }
            Relation::RTile => Answer::exact(self.tiles.r_tile(&dependences)?.to_union()?),
            Relation::RCycle | Relation::OnCycle => {
                let (cycles, on_cycle) = self.tiles.r_cycle(&self.tiles.r_tile(&dependences)?)?;
                let relation = if wanted == Relation::RCycle {
                    cycles.relation
                } else {
                    on_cycle.identity()?.to_union()?
                };
                Answer {
                    relation,
                    is_exact: cycles.is_exact,
                    closure: cycles.method,
                }
            }
            Relation::Tile => Answer::exact(self.tiles.relation()?.reverse()?),
            Relation::TileLt => Answer::exact(self.correction_without_closure()?.tile_lt),
            Relation::TileGt => Answer::exact(self.correction_without_closure()?.tile_gt),
            Relation::TileItr => self.part_of_correction(|correction| correction.tile_itr)?,
            Relation::TvldLt => self.part_of_correction(|correction| correction.tvld_lt)?,
            Relation::TileVld => self.part_of_correction(|correction| correction.tile_vld)?,
        })
    }

    fn at_given_sizes(&self, answer: Answer) -> model::Result<Answer> {
        let mut maps = Vec::new();
        for map in answer.relation.maps()? {
            maps.push(map.at(&self.sizes)?.coalesce()?);
        }
        Ok(Answer {
            relation: UnionMap::from_maps(&maps)?,
            ..answer
        })
    }

    fn part_of_correction(&self, part: fn(Correction) -> UnionMap) -> model::Result<Answer> {
        let closure = self.closure()?;
        Ok(Answer {
            relation: part(self.tiles.correction(&closure.relation)?),
            is_exact: closure.is_exact,
            closure: closure.method,
        })
    }

    /// The correction as if there were no dependences. `TILE_LT` and `TILE_GT` need none.
    fn correction_without_closure(&self) -> model::Result<Correction> {
        self.tiles.correction(&UnionMap::from_maps([])?)
    }

    /// `R+`, exact if isl can find it, and otherwise a superset.
    fn closure(&self) -> model::Result<Reach> {
        let ways = [Via::Instances, Via::Axes, Via::Cells];
        reach(&self.scop, &self.order, &self.dependences, &ways)
    }

    fn common_space(&self) -> model::Result<UnionMap> {
        Ok(UnionMap::from_maps(common_space(&self.order)?.values())?)
    }

    fn instances(&self) -> model::Result<UnionSet> {
        let leaves = self.order.leaves();
        Ok(UnionSet::from_sets(
            leaves.iter().map(|leaf| &leaf.instances),
        )?)
    }
}
