//! A loop nest at fixed sizes, instance by instance.

use itertools::Itertools;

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

    /// Whether the tile of a dependence's sink runs before the tile of its source.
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
    /// The tile's id as text, such as `0,1`.
    pub fn name(&self) -> String {
        self.id.iter().join(",")
    }
}
