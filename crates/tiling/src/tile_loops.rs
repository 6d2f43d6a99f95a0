//! The loops over the tiles of a permutable band, and threads over them.
//!
//! ```text
//! i, j    =>    i/32 parallel, j/32           if no dependence crosses i
//!               i/32 + j/32, i/32 parallel    if dependences cross both: a wavefront
//! ```
//!
//! In a permutable band no dependence runs backwards along any loop. So one that leaves its tile
//! along `i` or `j` raises the sum of the two tile numbers, and tiles with the same sum are
//! independent. This is the wavefront of Pluto (Bondhugula, Hartono, Ramanujam and Sadayappan, "A
//! practical automatic polyhedral parallelizer and locality optimizer", 2008). A tile needs only those
//! with no greater numbers, so a wavefront may start before the last one has ended.

use tilewright_model::{Loop, Mode, Result, Role, Scop};

use crate::constraints::Constraints;
use crate::place::Place;

/// The loops over the tiles of `members`, which have these `sizes`.
pub fn tile_loops(
    scop: &Scop,
    place: &Place,
    members: &[Loop],
    sizes: &[i64],
    constraints: &Constraints,
) -> Result<Vec<Loop>> {
    let mut tiles = Vec::new();
    for (member, size) in members.iter().zip(sizes) {
        tiles.push(member.tiles(*size)?);
    }
    if !place.may_start_threads {
        return Ok(tiles);
    }
    for (position, member) in members.iter().enumerate() {
        if let Some(reduced) = constraints.independent(scop, member)? {
            let parallel = Loop {
                mode: Mode::Parallel,
                reduced,
                ..tiles.remove(position)
            };
            tiles.insert(0, parallel);
            return Ok(tiles);
        }
    }
    if tiles.len() < 2 {
        return Ok(tiles);
    }
    let wavefronts = Loop {
        role: Role::Wavefronts,
        overlaps: constraints.reduce_only_within(&tiles[..2])?,
        ..sum(&tiles[1], &tiles[0])?
    };
    let in_wavefront = constraints.within(&wavefronts)?;
    if let Some(reduced) = in_wavefront.independent(scop, &tiles[0])? {
        tiles[1] = Loop {
            mode: Mode::Parallel,
            reduced,
            ..tiles[0].clone()
        };
        tiles[0] = wavefronts;
    }
    Ok(tiles)
}

/// The loop `inner + outer`. A statement that `outer` does not know keeps its iteration of `inner`.
pub fn sum(inner: &Loop, outer: &Loop) -> Result<Loop> {
    inner.map(|id, iteration| match outer.iteration.get(&id) {
        Some(outer_iteration) => iteration.add(outer_iteration),
        None => Ok(iteration.clone()),
    })
}

/// The end of a reason, which says how threads share these tiles.
pub fn describe_threads(tiles: &[Loop]) -> &'static str {
    match tiles.first() {
        Some(outer) if outer.role == Role::Wavefronts => {
            "; every loop carries a dependence, so threads share each wavefront of tiles"
        }
        Some(outer) if outer.mode == Mode::Parallel => {
            "; no dependence crosses the outer tile loop, so threads share it"
        }
        _ => "",
    }
}

/// `{ x -> floor(rows(x) / count) }`, as the loop over groups of rows that advance side by side.
pub fn groups_of(count: i64, rows: &Loop) -> Result<Loop> {
    Ok(Loop {
        role: Role::Interleaved(count),
        ..rows.map(|_, row| row.floor_div(count))?
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example, SQUARE, assert_same_map};
    use tilewright_model::StatementId;

    fn tiles_of(example: &Example) -> Result<Vec<Loop>> {
        let constraints = example.constraints();
        tile_loops(
            &example.scop,
            &example.root(),
            &example.loops(),
            &[4, 8],
            &constraints,
        )
    }

    #[test]
    fn the_loop_that_no_dependence_crosses_comes_first() -> Result<()> {
        let tiles = tiles_of(&Example::new(&[(SQUARE, "A[i][j] = A[i - 1][j];")]))?;
        assert_eq!(
            (tiles[0].role, tiles[0].mode),
            (Role::Tiles(8), Mode::Parallel)
        );
        assert_eq!(
            (tiles[1].role, tiles[1].mode),
            (Role::Tiles(4), Mode::Sequential)
        );
        Ok(())
    }

    #[test]
    fn a_wavefront_is_the_sum_of_two_tile_numbers() -> Result<()> {
        let example = examples::recurrence();
        let tiles = tiles_of(&example)?;
        let wavefront = tiles[0].of(StatementId(0)).to_map()?;
        assert_same_map(
            &wavefront.intersect_domain(&example.scop.statements[0].domain)?,
            "[N] -> { S[i, j] -> [floor(i/4) + floor(j/8)] : 1 <= i < N and 1 <= j < N }",
        );
        assert_eq!(tiles[1].mode, Mode::Parallel);
        Ok(())
    }
}
