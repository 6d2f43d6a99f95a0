//! Tiles of the original loops, whether they are legal or not.
//!
//! A tile's id interleaves tile numbers with positions in the program's text, so that the order of
//! the ids follows the original order as far as it can:
//!
//! ```text
//! for i { for j { S }  T }        S[i, j] -> [i/32, 0, j/32]
//!                                 T[i]    -> [i/32, 1, 0]
//! ```
//!
//! [`tile_number`] says how each [`Shape`] cuts a loop. `docs/architecture.md` has the steps for
//! adding one.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Dim, Map, PwAff, Set, UnionMap};
use tilewright_model::{Error, Leaf, Path, Result, StatementId, Step, Tree, Witness};

use crate::options::{DEFAULT_SIZE, Shape};

/// The tile of every instance. Tiles are meant to run in the lexicographic order of their ids.
#[derive(Debug, Clone)]
pub struct Tiles {
    /// `{ instance -> id }` for each statement.
    pub of: BTreeMap<StatementId, Map>,
    /// For each coordinate of an id, the side of the tile, or `None` for a position in the text.
    pub sides: Vec<Option<i64>>,
}

/// What one coordinate of an id counts.
#[derive(Clone, Copy)]
enum Coordinate {
    /// The statement's position in the text, inside `depth` loops.
    Position { depth: usize },
    /// The tiles of the loop at this depth.
    Tile { depth: usize },
}

/// `{ instance -> [its iterations, padded with 0, its statement's number] }` for each statement.
pub fn common_space(order: &Tree) -> Result<BTreeMap<StatementId, Map>> {
    let mut embeddings = BTreeMap::new();
    for path in order.paths() {
        let statement = path.leaf.statement;
        let instances = &path.leaf.instances;
        let space = instances.space()?;
        let mut coordinates = iterations(&path);
        coordinates.resize(order.depth(), PwAff::constant(&space, 0)?);
        coordinates.push(PwAff::constant(&space, statement.0 as i64)?);
        embeddings.insert(statement, Map::from_functions(instances, &coordinates)?);
    }
    Ok(embeddings)
}

fn iterations(path: &Path) -> Vec<PwAff> {
    let statement = path.leaf.statement;
    path.loops()
        .map(|around| around.of(statement).clone())
        .collect()
}

/// For each loop of `path`, how far an instance is from the loop's first iteration. That is the
/// first in which any statement runs, in the same iteration of the loops around.
fn iterations_from_first(path: &Path, all: &[Path]) -> Result<Vec<PwAff>> {
    let loops = path.loops().collect_vec();
    let mut distances = Vec::new();
    for (depth, around) in loops.iter().enumerate() {
        let (outer, this) = (&loops[..depth], [*around]);
        let iterations_in = |leaf: &Leaf| -> Result<Map> {
            let instances_in = leaf.iterations(outer.iter().copied())?.reverse()?;
            Ok(instances_in.apply_range(&leaf.iterations(this)?)?)
        };
        let mut used = iterations_in(path.leaf)?;
        for other in all {
            if other.loops().any(|its| std::ptr::eq(its, *around)) {
                used = used.union(&iterations_in(other.leaf)?)?;
            }
        }
        let first = used.coalesce()?.lexmin()?.functions()?.remove(0);
        let first = first.after(&path.leaf.iterations(outer.iter().copied())?)?;
        let distance = around.of(path.leaf.statement).sub(&first)?;
        distances.push(distance.coalesce()?.gist(&path.leaf.instances)?);
    }
    Ok(distances)
}

/// The number of an instance's tile along the loop at `depth`. `counters` are the values of all
/// loop counters in that instance, outermost first, and `sides` the tile size of each loop.
fn tile_number(shape: &Shape, counters: &[PwAff], sides: &[i64], depth: usize) -> Result<PwAff> {
    let counter = &counters[depth];
    let side = sides[depth];
    match shape {
        Shape::Rectangle | Shape::FromBound => Ok(counter.floor_div(side)?),
        Shape::Parallelogram if depth == 0 => Ok(counter.floor_div(side)?),
        Shape::Parallelogram => {
            let row_in_tile = counters[0].modulo(sides[0])?;
            Ok(counter.sub(&row_in_tile)?.plus(side - 1)?.floor_div(side)?)
        }
        Shape::Map(_) => Err(Error::Internal(
            "a user's tiles are not cut loop by loop".to_owned(),
        )),
    }
}

impl Tiles {
    /// Tiles of `order` with these `sizes`, of which the last repeats. Ids are padded with 0, and
    /// positions in the text that never vary are left out.
    pub fn cut(order: &Tree, shape: &Shape, sizes: &[i64]) -> Result<Tiles> {
        if let Shape::Map(text) = shape {
            return Tiles::given(order, text);
        }
        let deepest = order.depth();
        let mut loop_sides = sizes.to_vec();
        loop_sides.resize(deepest, sizes.last().copied().unwrap_or(DEFAULT_SIZE));
        let paths = order.paths();
        let positions = paths
            .iter()
            .map(|path| text_positions(path, deepest))
            .collect_vec();

        let mut coordinates = Vec::new();
        for depth in 0..=deepest {
            if !positions.iter().map(|of_path| of_path[depth]).all_equal() {
                coordinates.push(Coordinate::Position { depth });
            }
            if depth < deepest {
                coordinates.push(Coordinate::Tile { depth });
            }
        }

        let mut of = BTreeMap::new();
        for (path, positions) in paths.iter().zip(&positions) {
            let space = path.leaf.instances.space()?;
            let points = match shape {
                Shape::FromBound => iterations_from_first(path, &paths)?,
                _ => iterations(path),
            };
            let mut id = Vec::new();
            for coordinate in &coordinates {
                id.push(match *coordinate {
                    Coordinate::Position { depth } => PwAff::constant(&space, positions[depth])?,
                    Coordinate::Tile { depth } if depth < points.len() => {
                        tile_number(shape, &points, &loop_sides, depth)?
                    }
                    Coordinate::Tile { .. } => PwAff::constant(&space, 0)?,
                });
            }
            of.insert(
                path.leaf.statement,
                Map::from_functions(&path.leaf.instances, &id)?,
            );
        }
        let sides = coordinates.iter().map(|coordinate| match coordinate {
            Coordinate::Position { .. } => None,
            Coordinate::Tile { depth } => Some(loop_sides[*depth]),
        });
        Ok(Tiles {
            of,
            sides: sides.collect(),
        })
    }

    /// The tiles that `--tile-map` gives. Their sides are unknown, and count as 0.
    fn given(order: &Tree, text: &str) -> Result<Tiles> {
        let relation: UnionMap = text
            .parse()
            .map_err(|error| bad_tile_map(format!("--tile-map: {error}")))?;
        let maps = relation.maps()?;
        let mut length = 0;
        for map in &maps {
            length = length.max(map.dim(Dim::Out)?);
        }
        let mut of = BTreeMap::new();
        for leaf in order.leaves() {
            let tile_of = given_for(&leaf.instances, &maps, length)?;
            check_given(&leaf.instances, &tile_of)?;
            of.insert(leaf.statement, tile_of);
        }
        Ok(Tiles {
            of,
            sides: vec![Some(0); length],
        })
    }

    /// `{ instance -> id }`.
    pub fn relation(&self) -> Result<UnionMap> {
        Ok(UnionMap::from_maps(self.of.values())?)
    }
}

/// The leaf's position among its siblings outside all loops, inside one loop, and so on.
fn text_positions(path: &Path, deepest: usize) -> Vec<i64> {
    let mut positions = vec![0; deepest + 1];
    let mut depth = 0;
    for step in &path.steps {
        match step {
            Step::Child(position) => positions[depth] += *position as i64,
            Step::Loop(_) => depth += 1,
        }
    }
    positions
}

/// What the user's `maps` say of one statement's `instances`, with ids padded to `length`.
fn given_for(instances: &Set, maps: &[Map], length: usize) -> Result<Map> {
    let space = instances.space()?;
    let mut tile_of = space.empty()?.to_nothing()?.add_dims(Dim::Out, length)?;
    for map in maps {
        if map.name(Dim::In)? != instances.name()? || map.dim(Dim::In)? != instances.rank()? {
            continue;
        }
        let zeros = vec![PwAff::constant(&space, 0)?; length - map.dim(Dim::Out)?];
        let padded = map.flat_range_product(&Map::from_functions(instances, &zeros)?)?;
        tile_of = tile_of.union(&padded.without_name(Dim::Out)?)?;
    }
    Ok(tile_of)
}

/// Checks that each instance has exactly one tile, which depends only on the program's sizes.
fn check_given(instances: &Set, tile_of: &Map) -> Result<()> {
    let known = instances.space()?.parameter_names()?;
    let used = tile_of
        .wrap()?
        .drop_unused_params()?
        .space()?
        .parameter_names()?;
    if let Some(name) = used.iter().find(|name| !known.contains(name)) {
        let message = format!("--tile-map uses `{name}`, which is no size of the statement");
        return Err(bad_tile_map(message));
    }
    if let Some(mut witness) = Witness::of(&instances.subtract(&tile_of.domain()?)?)? {
        let instance = witness.take(instances)?;
        return Err(bad_tile_map(format!(
            "--tile-map gives {instance} no tile{witness}"
        )));
    }
    if !tile_of.is_single_valued()? {
        let name = instances.name()?.unwrap_or_default();
        let message = format!("--tile-map puts an instance of {name} in several tiles");
        return Err(bad_tile_map(message));
    }
    Ok(())
}

fn bad_tile_map(message: String) -> Error {
    let hint =
        "map every instance to one tuple, as in `{ S[i, j] -> [floor(i/4), floor((i + j)/4)] }`";
    Error::invalid(None, message, hint)
}

#[cfg(test)]
mod tests {
    use super::super::tests::two_cycles;
    use super::*;
    use crate::examples::{Example, assert_same_map};

    #[test]
    fn an_id_interleaves_tile_numbers_and_positions() -> Result<()> {
        let statements = [
            ("S[i, j] : 0 <= i < N and 0 <= j < N", "A[i] += B[i][j];"),
            ("T[i] : 0 <= i < N", "C[i] = A[i];"),
        ];
        let example = Example::ordered("S[i, j] -> [i, 0, j]; T[i] -> [i, 1, 0]", &statements);
        let tiles = Tiles::cut(example.order(), &Shape::Rectangle, &[4, 8])?;
        assert_eq!(tiles.sides, [Some(4), None, Some(8)]);
        let expected = "[N] -> { T[i] -> [floor(i/4), 1, 0] : 0 <= i < N }";
        assert_same_map(&tiles.of[&StatementId(1)], expected);
        Ok(())
    }

    #[test]
    fn a_parallelogram_leans_along_the_diagonal() -> Result<()> {
        let tiles = Tiles::cut(two_cycles().order(), &Shape::Parallelogram, &[2])?;
        assert_same_map(
            &tiles.of[&StatementId(0)],
            "{ S[i, j] -> [floor(i/2), ceil((j - i mod 2)/2)] : 0 <= i < 4 and 0 <= j < 4 }",
        );
        Ok(())
    }

    #[test]
    fn tiles_can_be_counted_from_each_lower_bound() -> Result<()> {
        let example = Example::new(&[("S[i, j] : 1 <= i < N and i < j < N", "A[i][j] = 0;")]);
        let tiles = Tiles::cut(example.order(), &Shape::FromBound, &[4])?;
        assert_same_map(
            &tiles.of[&StatementId(0)],
            "[N] -> { S[i, j] -> [floor((i - 1)/4), floor((j - i - 1)/4)] : 1 <= i < j < N }",
        );
        Ok(())
    }

    #[test]
    fn a_tile_map_must_give_each_instance_one_tile() {
        for (text, complaint) in [
            ("{ S[i, j] -> [i] : i > 0 }", "no tile"),
            ("{ S[i, j] -> [t] : 0 <= t <= i }", "in several tiles"),
            ("[M] -> { S[i, j] -> [i + M] }", "uses `M`"),
        ] {
            let error =
                Tiles::cut(two_cycles().order(), &Shape::Map(text.to_owned()), &[]).unwrap_err();
            assert!(matches!(error, Error::Invalid(_)));
            assert!(error.to_string().contains(complaint), "{error}");
        }
    }
}
