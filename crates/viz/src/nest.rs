//! A loop nest at fixed sizes, instance by instance.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::Rank;

/// Everything that a picture of tiles shows.
///
/// `for (i = 1; i < 4; i++) A[i] = A[i - 1];` has one statement, three instances with the
/// coordinates `[1]`, `[2]` and `[3]`, and the dependences `[0, 1]` and `[1, 2]`.
#[derive(Debug, Clone, Default)]
pub struct Nest {
    /// The statements in the order of the source text.
    pub statements: Vec<Statement>,
    pub instances: Vec<Instance>,
    /// The source and the sink of each dependence, as positions in `instances`.
    pub dependences: Vec<[usize; 2]>,
    /// The tiles as they were cut, then as they were repaired. Empty for a bare set or map.
    pub tilings: Vec<Tiling>,
    pub placement: Option<Placement>,
    /// Whether `instances` are only some, at even distances, and `dependences` are left out.
    pub is_sample: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Statement {
    pub name: String,
    pub iterators: Vec<String>,
    /// Statements that share their outermost loop share this number.
    pub group: usize,
}

#[derive(Debug, Clone)]
pub struct Instance {
    pub statement: usize,
    pub coordinates: Box<[i64]>,
}

#[derive(Debug, Clone)]
pub struct Tiling {
    pub name: String,
    /// In lexicographic order.
    pub tiles: Vec<Tile>,
    /// For each instance, a position in `tiles`.
    pub tile_of: Vec<usize>,
    /// The further tiles of the instances that are computed more than once.
    pub also_in: BTreeMap<usize, Vec<usize>>,
    pub order: Order,
}

/// The order in which tiles run. Only the first can make a dependence illegal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    ById,
    ByLevel,
    /// That of a verified plan. A tile's level is then its step in the plan.
    Planned,
}

#[derive(Debug, Clone)]
pub struct Tile {
    pub id: Vec<i64>,
    /// Its level in the free schedule. `None` while the tiles form a cycle.
    pub level: Option<usize>,
    /// The rank that runs it, in a plan for ranks.
    pub rank: Option<usize>,
}

/// When a plan runs some of its tiles. Tiles with the same *step* may run at once.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// For each coordinate of an id, whether threads or ranks share its values.
    pub is_parallel: Vec<bool>,
    /// In a pipeline, how many steps each rank starts late, and the coordinate that counts those.
    pub delays: Vec<i64>,
    pub delayed: usize,
}

impl Timing {
    /// Steps run in lexicographic order. `rank_at` is the coordinate of the id that is its rank.
    pub fn step(&self, id: &[i64], rank_at: Option<usize>) -> Vec<i64> {
        let coordinates = id.iter().zip(&self.is_parallel);
        let mut step = coordinates
            .map(|(&value, &is_parallel)| if is_parallel { 0 } else { value })
            .collect_vec();
        if let Some(delay) = rank_at.and_then(|position| self.delays.get(id[position] as usize)) {
            step[self.delayed] += delay;
        }
        step
    }
}

#[derive(Debug, Clone)]
pub struct Placement {
    pub ranks: usize,
    /// For each instance, the rank that runs it.
    pub rank_of: Vec<Rank>,
}

impl Nest {
    /// The name of an instance, such as `S[1, 2]`.
    pub fn name(&self, instance: usize) -> String {
        let Instance {
            statement,
            coordinates,
        } = &self.instances[instance];
        format!(
            "{}[{}]",
            self.statements[*statement].name,
            coordinates.iter().join(", ")
        )
    }

    /// Whether `tiling` has the instance in another tile than the first tiling has.
    pub fn is_moved(&self, tiling: &Tiling, instance: usize) -> bool {
        self.tilings
            .first()
            .is_some_and(|original| original.tile(instance).id != tiling.tile(instance).id)
    }
}

impl Tiling {
    pub fn tile(&self, instance: usize) -> &Tile {
        &self.tiles[self.tile_of[instance]]
    }

    /// Whether the tile at this position computes the instance.
    pub fn computes(&self, tile: usize, instance: usize) -> bool {
        let further = self.also_in.get(&instance);
        self.tile_of[instance] == tile || further.is_some_and(|tiles| tiles.contains(&tile))
    }

    /// What one of its levels is called.
    pub fn level_noun(&self) -> &'static str {
        match self.order {
            Order::Planned => "step",
            Order::ById | Order::ByLevel => "level",
        }
    }

    /// Whether the tile of a dependence's sink runs before the tile of its source.
    pub fn is_illegal(&self, [source, sink]: [usize; 2]) -> bool {
        self.order == Order::ById && self.tile_of[sink] < self.tile_of[source]
    }

    /// The number of wavefronts, unless the tiles form a cycle.
    pub fn levels(&self) -> Option<usize> {
        self.tiles
            .iter()
            .filter_map(|tile| tile.level)
            .max()
            .map(|last| last + 1)
    }
}

impl Tile {
    /// The tile's id as text, such as `0,1`.
    pub fn name(&self) -> String {
        self.id.iter().join(",")
    }
}
