//! A loop nest at fixed sizes, instance by instance.

use itertools::Itertools;

use crate::Rank;

#[derive(Debug, Clone, Default)]
pub struct Nest {
    /// In the order of the text.
    pub statements: Vec<Statement>,
    pub instances: Vec<Instance>,
    /// Each from one instance to another, by their positions.
    pub dependences: Vec<[usize; 2]>,
    /// The tiles as they were cut, then as they were repaired. None for a bare set or map.
    pub tilings: Vec<Tiling>,
    pub placement: Option<Placement>,
}

#[derive(Debug, Clone)]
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
    /// Whether tiles run level by level, so that no dependence between them is illegal.
    pub runs_by_level: bool,
}

#[derive(Debug, Clone)]
pub struct Tile {
    pub id: Vec<i64>,
    /// Its level in the free schedule. `None` while the tiles form a cycle.
    pub level: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct Placement {
    pub ranks: usize,
    /// For each instance, who runs it.
    pub rank_of: Vec<Rank>,
}

impl Nest {
    /// `S[1, 2]`.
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

    /// Whether `x -> y` has `T(y)` before `T(x)`.
    pub fn is_illegal(&self, [source, sink]: [usize; 2]) -> bool {
        !self.runs_by_level && self.tile_of[sink] < self.tile_of[source]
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
    /// `0,1`.
    pub fn name(&self) -> String {
        self.id.iter().join(",")
    }
}
