//! Unroll and jam, for a sweep over one matrix whose rows all use the same vector.
//!
//! Row by row, such a sweep fetches the whole vector again for each row. If a few rows share the
//! loop over the columns, they fetch it once, and the processor prefetches all of them together.
//! For `A[i][j] -= u[i] * v[j]` or `y[j] += A[i][j] * x[i]`:
//!
//! ```text
//! i, j    =>    i/4, j vectorised, i
//! ```
//!
//! Stencils are left alone. They read several rows already, and more of those only slow them down.

use tilewright_model::{Loop, Mode, Result, Role, Scop, Tree};

use crate::constraints::{Band, Constraints};
use crate::parallel::{is_plain_arithmetic, vectorise};
use crate::place::Place;
use crate::strides::{Stride, step};
use crate::tile_loops::groups_of;

/// More rows gain little, and may compete for the same sets of the first cache.
pub const JAMMED_ROWS: i64 = 4;

/// The loops over groups, columns and rows, if the band is `rows, columns` around such a sweep,
/// and fills a tile.
pub fn jam_rows(
    scop: &Scop,
    place: &Place,
    band: &Band,
    constraints: &Constraints,
) -> Result<Option<[Loop; 3]>> {
    let [rows, columns] = &band.members[..] else {
        return Ok(None);
    };
    let Tree::Leaf(leaf) = band.body else {
        return Ok(None);
    };
    // Only a tile that is nothing but this sweep has long rows. On short ones the groups cost more.
    let around = place.outer.last();
    let is_whole_tile = around.is_some_and(|around| matches!(around.role, Role::Tiles(_)));
    if !is_whole_tile || !is_plain_arithmetic(scop, leaf.statement) {
        return Ok(None);
    }
    let next_row = step(place, leaf, &band.members, 0)?;
    let next_column = step(place, leaf, &band.members, 1)?;
    let mut matrices = 0;
    let mut vectors = 0;
    for access in scop.shared_accesses(leaf.statement) {
        let along_row = Stride::of(access, &next_column)?;
        let down_column = Stride::of(access, &next_row)?;
        match (along_row, down_column) {
            (Stride::Zero, _) => {}
            (Stride::One, Stride::Zero) => vectors += 1,
            (Stride::One, Stride::Jump) => matrices += 1,
            _ => return Ok(None),
        }
    }
    if matrices != 1 || vectors == 0 {
        return Ok(None);
    }

    let groups = groups_of(JAMMED_ROWS, rows)?;
    let in_vectors = vectorise(scop, columns, &constraints.within(&groups)?)?;
    if in_vectors.mode != Mode::Vector || !in_vectors.reduced.is_empty() {
        return Ok(None);
    }
    Ok(Some([groups, in_vectors, rows.clone()]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{Example, SQUARE};

    fn jammed(body: &str) -> Option<String> {
        let example = Example::new(&[(SQUARE, body)]);
        let constraints = example.constraints();
        let band = constraints.outer_band(example.order()).unwrap();
        let tiles = band.members[0].tiles(32).unwrap();
        let place = example.root().inside(&tiles);
        let loops = jam_rows(&example.scop, &place, &band, &constraints).unwrap()?;
        Some(example.verified(&tiles.around(Tree::nest(loops, band.body.clone()))))
    }

    #[test]
    fn rows_that_read_or_update_one_vector_are_jammed() {
        for body in [
            "A[i][j] -= B[i][0] * C[0][j];",
            "C[0][j] += A[i][j] * B[i][0];",
        ] {
            let loops = jammed(body).unwrap();
            assert_eq!(
                loops, "tiles(32) interleaved(4) vector loop loop S",
                "{body}"
            );
        }
    }

    #[test]
    fn other_sweeps_are_not() {
        for body in [
            "A[i][j] *= B[i][0];",
            "A[i][j] = C[0][j] * (B[i - 1][j] + B[i][j]);",
            "A[i][j] += exp(C[0][j]);",
            "C[0][i] += A[i][j] * B[0][j];",
            "C[0][j] = C[0][j - 1] + A[i][j];",
        ] {
            assert_eq!(jammed(body), None, "{body}");
        }
    }
}
