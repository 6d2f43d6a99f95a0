//! Tiles of the original loops.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tilewright_isl::{Dim, Map, PwAff, UnionMap};
use tilewright_model::{Error, Leaf, Path, Result, StatementId, Step, Tree, Witness};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Shape {
    /// `T(x)[n] = floor(x[n] / B[n])`, counted in the loop's direction.
    #[default]
    Rectangle,
    /// `ii = floor(i / B[0])`, and `jj = ceil((j - (i - B[0] ii)) / B[n])` for each inner loop `j`.
    Parallelogram,
    /// The user's own `{ instance -> tile }`, in isl notation.
    Map(String),
}

/// The tile of every instance. Tiles are meant to run in the lexicographic order of their ids.
#[derive(Debug, Clone)]
pub struct Tiles {
    /// `{ instance -> id }` for each statement.
    pub of: BTreeMap<StatementId, Map>,
    /// For each coordinate of an id, the side of the tile, or `None` for a position in the text.
    pub sides: Vec<Option<i64>>,
}

/// `{ instance -> [its iterations, padded with 0, its statement's number] }` for each statement.
pub fn common_space(order: &Tree) -> Result<BTreeMap<StatementId, Map>> {
    let embed = |path: &Path| {
        let Leaf {
            statement,
            instances,
        } = path.leaf;
        let constant = |value| PwAff::constant(&instances.space()?, value);
        let mut coordinates = path
            .loops()
            .map(|around| around.of(*statement).clone())
            .collect_vec();
        coordinates.resize(order.depth(), constant(0)?);
        coordinates.push(constant(statement.0 as i64)?);
        Ok((*statement, Map::from_functions(instances, &coordinates)?))
    };
    order.paths().iter().map(embed).collect()
}

impl Tiles {
    /// The id interleaves each loop's tile number with the statement's position in the text, padded
    /// with 0. Positions that never vary are left out. The last of `sizes` repeats.
    pub fn cut(order: &Tree, shape: &Shape, sizes: &[i64]) -> Result<Tiles> {
        if let Shape::Map(text) = shape {
            return Tiles::given(order, text);
        }
        let size = |depth: usize| {
            *sizes
                .get(depth)
                .or(sizes.last())
                .unwrap_or(&super::DEFAULT_SIZE)
        };
        let paths = order.paths();
        let depth = order.depth();
        let positions = paths.iter().map(|path| {
            let mut positions = vec![0; depth + 1];
            let mut level = 0;
            path.steps.iter().for_each(|step| match step {
                Step::Child(position) => positions[level] += *position as i64,
                Step::Loop(_) => level += 1,
            });
            positions
        });
        let positions = positions.collect_vec();
        let varies = |level: usize| !positions.iter().map(|all| all[level]).all_equal();
        let slots = (0..=depth).flat_map(|level| {
            [
                varies(level).then_some((level, false)),
                (level < depth).then_some((level, true)),
            ]
        });
        let slots = slots.flatten().collect_vec();
        let mut of = BTreeMap::new();
        for (path, positions) in paths.iter().zip(&positions) {
            let space = path.leaf.instances.space()?;
            let points = path
                .loops()
                .map(|it| it.of(path.leaf.statement))
                .collect_vec();
            let coordinate = |&(level, is_tile): &(usize, bool)| match (
                points.get(level).filter(|_| is_tile),
                shape,
            ) {
                (None, _) => PwAff::constant(&space, if is_tile { 0 } else { positions[level] }),
                (Some(point), Shape::Parallelogram) if level > 0 => point
                    .sub(&points[0].modulo(size(0))?)?
                    .plus(size(level) - 1)?
                    .floor_div(size(level)),
                (Some(point), _) => point.floor_div(size(level)),
            };
            let id: Vec<_> = slots.iter().map(coordinate).try_collect()?;
            of.insert(
                path.leaf.statement,
                Map::from_functions(&path.leaf.instances, &id)?,
            );
        }
        Ok(Tiles {
            of,
            sides: slots
                .iter()
                .map(|(level, is_tile)| is_tile.then(|| size(*level)))
                .collect(),
        })
    }

    fn given(order: &Tree, text: &str) -> Result<Tiles> {
        let wrong = |message: String| {
            Error::invalid(
                None,
                message,
                "map every instance to one tuple, as in `{ S[i, j] -> [floor(i/4), floor((i + j)/4)] }`",
            )
        };
        let maps = text
            .parse::<UnionMap>()
            .map_err(|error| wrong(format!("--tile-map: {error}")))?
            .maps()?;
        let length = maps
            .iter()
            .map(|map| map.dim(Dim::Out))
            .fold_ok(0, usize::max)?;
        let mut of = BTreeMap::new();
        for Leaf {
            statement,
            instances,
        } in order.leaves()
        {
            let name = instances.name()?;
            let mut tile = instances
                .space()?
                .empty()?
                .to_nothing()?
                .add_dims(Dim::Out, length)?;
            for map in maps.iter().filter(|map| {
                map.name(Dim::In).as_ref() == Ok(&name) && map.dim(Dim::In) == instances.rank()
            }) {
                let zeros =
                    vec![PwAff::constant(&instances.space()?, 0)?; length - map.dim(Dim::Out)?];
                tile = tile.union(
                    &map.flat_range_product(&Map::from_functions(instances, &zeros)?)?
                        .without_name(Dim::Out)?,
                )?;
            }
            let known = instances.space()?.parameter_names()?;
            let used = tile
                .wrap()?
                .drop_unused_params()?
                .space()?
                .parameter_names()?;
            if let Some(name) = used.iter().find(|name| !known.contains(name)) {
                return Err(wrong(format!(
                    "--tile-map uses `{name}`, which is no size of the statement"
                )));
            } else if let Some(mut witness) = Witness::of(&instances.subtract(&tile.domain()?)?)? {
                return Err(wrong(format!(
                    "--tile-map gives {} no tile{witness}",
                    witness.take(instances)?
                )));
            } else if !tile.is_single_valued()? {
                return Err(wrong(format!(
                    "--tile-map puts an instance of {} in several tiles",
                    name.unwrap_or_default()
                )));
            }
            of.insert(*statement, tile);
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
