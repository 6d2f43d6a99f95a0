//! Tile sizes from the caches.

use itertools::Itertools;
use tilewright_model::{Loop, Result, Tree};

use crate::constraints::Constraints;
use crate::{Place, Tiler};

/// The processor that the program will run on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Machine {
    /// Bytes of one core's first-level data cache.
    pub level_1: i64,
    /// Bytes of one core's second-level cache.
    pub level_2: i64,
}

impl Default for Machine {
    fn default() -> Self {
        Machine { level_1: 32 << 10, level_2: 1 << 20 }
    }
}

impl Tiler<'_> {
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
            return Ok((0..members.len()).map(|position| *given.get(position).unwrap_or(last)).collect());
        }
        let inner = if body.depth() == 0 { self.innermost(place, members, body, constraints)? } else { None };
        let Some(inner) = inner else { return Ok(vec![32; members.len()]) };

        let accesses = body.statements().into_iter().flat_map(|id| self.scop.shared_accesses(id));
        let arrays = accesses
            .map(|access| &self.scop[access.array])
            .unique_by(|array| &array.name)
            .max_set_by_key(|array| array.rank());
        let bytes_a_point = arrays.iter().map(|array| array.element.bytes() as i64).sum::<i64>().max(1);
        let rank = arrays.first().map_or(1, |array| array.rank()).clamp(1, members.len());
        let Machine { level_1, level_2 } = self.options.machine;
        let row = power_of_two(level_1 / 2 / bytes_a_point).clamp(256, 2048);
        let rows = (level_2 / 2 / bytes_a_point / row).max(1) as f64;
        let side = match rank {
            1 => 32,
            _ => power_of_two(rows.powf(1.0 / (rank - 1) as f64).ceil() as i64).clamp(8, 32),
        };
        Ok((0..members.len()).map(|position| if position == inner { row } else { side }).collect())
    }
}

/// The greatest power of two that is not above `bound`.
fn power_of_two(bound: i64) -> i64 {
    1 << bound.max(1).ilog2()
}
