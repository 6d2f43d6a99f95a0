//! Tile sizes from the caches.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tilewright_model::{Block, Loop, Product, Result, Tree};

use crate::constraints::Constraints;
use crate::frames::Framing;
use crate::{Place, Tiler};

/// The rows of a register tile and the bytes of a vector, at most.
const TILE_ROWS: i64 = 8;
const WIDEST_VECTOR: i64 = 64;

/// The processor that the program will run on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    /// Bytes of one core's first-level data cache.
    pub level_1: i64,
    /// Bytes of one core's second-level cache.
    pub level_2: i64,
    /// `None` leaves the width of a vector to the C compiler's target.
    pub vector_bytes: Option<i64>,
}

impl Default for Machine {
    fn default() -> Self {
        Machine {
            level_1: 32 << 10,
            level_2: 1 << 20,
            vector_bytes: None,
        }
    }
}

impl Machine {
    /// The operands of a register tile's rows take half the first-level cache, and those of a
    /// task's columns half the second.
    pub(crate) fn shape(&self, block: &mut Block, product: &Product) {
        let bytes = |terms: &[tilewright_model::Expr<_>]| {
            terms
                .iter()
                .map(|term| term.ty.bytes() as i64)
                .sum::<i64>()
                .max(4)
        };
        block.vectors = if product.of_columns.len() == 1 { 3 } else { 2 };
        block.vector_bytes = self.vector_bytes;
        block.packed_steps = (self.level_1 / 2 / TILE_ROWS / bytes(&product.of_rows)).clamp(8, 512);
        block.packed_columns =
            (self.level_2 / 2 / block.packed_steps / bytes(&product.of_columns)).max(1);
    }
}

impl Tiler<'_> {
    /// The levels of tiles of cells for updates that reach register tiles, and for those that do not.
    pub(crate) fn cell_sizes<'a>(
        &self,
        updates: impl Iterator<Item = &'a Framing>,
    ) -> [Vec<[i64; 2]>; 2] {
        let widths =
            updates.filter_map(|it| Some(it.block.vectors * WIDEST_VECTOR / it.lane_bytes?));
        let width = widths.max().unwrap_or(32);
        let fits = (self.options.machine.level_2 as f64 / 28.0).sqrt() as i64;
        let given = |position: usize| {
            self.options
                .tile_sizes
                .get(position)
                .or(self.options.tile_sizes.last())
                .copied()
        };
        let top = [0, 1].map(|position| given(position).unwrap_or((fits / width).max(1) * width));
        let mut square = vec![top];
        square.extend(
            (top[0] > width && top.iter().all(|size| size % width == 0)).then_some([width; 2]),
        );
        square.push([1, square[square.len() - 1][1]]);
        let wide = [given(0).unwrap_or(32), given(1).unwrap_or(128)];
        [square, vec![wide, [1, wide[1]]]]
    }

    /// The unit-stride loop gets a long side, so that vectors and prefetchers get going. The
    /// others share what is left of half the second-level cache.
    pub(crate) fn tile_sizes(
        &self,
        place: &Place,
        members: &[Loop],
        body: &Tree,
        constraints: &Constraints,
    ) -> Result<Vec<i64>> {
        let given = &self.options.tile_sizes;
        if let Some(last) = given.last() {
            return Ok((0..members.len())
                .map(|position| *given.get(position).unwrap_or(last))
                .collect());
        }
        let inner = if body.depth() == 0 {
            self.innermost(place, members, body, constraints)?
        } else {
            None
        };
        let Some(inner) = inner else {
            let short = if members.len() == 1 { 8 } else { 32 };
            let size = |position| {
                Ok(if self.is_unit_stride(place, members, position, body)? {
                    256
                } else {
                    short
                })
            };
            return (0..members.len()).map(size).collect();
        };

        let accesses = body
            .statements()
            .into_iter()
            .flat_map(|id| self.scop.shared_accesses(id));
        let arrays = accesses
            .map(|access| &self.scop[access.array])
            .unique_by(|array| &array.name)
            .max_set_by_key(|array| array.rank());
        let bytes_a_point = arrays
            .iter()
            .map(|array| array.element.bytes() as i64)
            .sum::<i64>()
            .max(1);
        let rank = arrays
            .first()
            .map_or(1, |array| array.rank())
            .clamp(1, members.len());
        let Machine {
            level_1, level_2, ..
        } = self.options.machine;
        let row = power_of_two(level_1 / 2 / bytes_a_point).clamp(256, 2048);
        let rows = (level_2 / 2 / bytes_a_point / row).max(1) as f64;
        let side = match rank {
            1 => 32,
            _ => power_of_two(rows.powf(1.0 / (rank - 1) as f64).ceil() as i64).clamp(8, 32),
        };
        Ok((0..members.len())
            .map(|position| if position == inner { row } else { side })
            .collect())
    }
}

/// The greatest power of two that is not above `bound`.
fn power_of_two(bound: i64) -> i64 {
    1 << bound.max(1).ilog2()
}
