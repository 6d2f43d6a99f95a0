//! Rectangular tiles for each permutable band of an order.
//!
//! ```text
//! i, j  permutable    =>    i/32, j/256, i, j
//! ```
//!
//! `sizes` chooses the sides, `tile_loops` makes the loops over tiles, and `points` orders the
//! loops inside a tile. What lies inside a band is searched for further bands.

use itertools::Itertools;
use tilewright_model::{Loop, Mode, Result, Tree};

use crate::constraints::{Band, Constraints};
use crate::one_pass::share_rows;
use crate::options::Input;
use crate::parallel::{parallelise, vectorise_reduction};
use crate::place::Place;
use crate::points::order_points;
use crate::rationale::Rationale;
use crate::sequence::map_children;
use crate::sizes::tile_sizes;
use crate::tile_loops::{describe_threads, tile_loops};

/// Tiles the bands of `order`, which is a valid order for `constraints`.
pub fn tile_bands(
    input: Input,
    place: &Place,
    order: &Tree,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let band = constraints.outer_band(order)?;
    if band.members.is_empty() {
        return map_children(order, |child| {
            let constraints = constraints.among(&child.statements());
            tile_bands(input, place, child, &constraints, rationale)
        });
    }
    if place.is_in_tile {
        return order_points(input, place, band, constraints, tile_bands, rationale);
    }
    if !is_worth_tiling(input, &band, constraints)? {
        return keep_lone_loop(input, place, &band, constraints, rationale);
    }
    let sizes = tile_sizes(input, place, &band, constraints)?;
    let tiles = tile_loops(input.scop, place, &band.members, &sizes, constraints)?;
    let reason = format!(
        "a permutable band of {}, in tiles of {}{}",
        band.members.len(),
        sizes.iter().join(" x "),
        describe_threads(&tiles)
    );
    rationale.note(input.scop, order, &reason);
    fill_tiles(input, place, tiles, band, constraints, rationale)
}

/// The loops `tiles` around the points of `band`. Any shape of tiles of a band can end with this.
pub fn fill_tiles(
    input: Input,
    place: &Place,
    tiles: Vec<Loop>,
    band: Band,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let place = place.inside_all(&tiles);
    let constraints = constraints.within_all(&tiles)?;
    if let Some(points) = share_rows(input.scop, &place, &band, &constraints)? {
        let reason = "one pass over memory, in which the statements take turns row by row";
        rationale.note(input.scop, band.body, reason);
        return Ok(Tree::nest(tiles, points));
    }
    let points = order_points(input, &place, band, &constraints, tile_bands, rationale)?;
    Ok(Tree::nest(tiles, points))
}

/// Tiles of a single loop change no order. They pay only if the loop is independent and has others
/// inside it, because a few of its iterations can then move inside those.
fn is_worth_tiling(input: Input, band: &Band, constraints: &Constraints) -> Result<bool> {
    let [only] = &band.members[..] else {
        return Ok(true);
    };
    if !input.options.tile_sizes.is_empty() {
        return Ok(true);
    }
    Ok(band.body.depth() > 0 && !constraints.are_carried_by(input.scop, only)?)
}

/// Leaves a band of one loop untiled, and tiles what is inside it.
fn keep_lone_loop(
    input: Input,
    place: &Place,
    band: &Band,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let body = band.body;
    let mut around = parallelise(input.scop, place, &band.members[0], body, constraints)?;
    if body.depth() == 0 {
        around = vectorise_reduction(input, around, body, constraints)?;
    }
    let reason = match around.mode {
        Mode::Sequential => "a band of one loop, which stays in order",
        Mode::Parallel => "a band of one loop, which runs in parallel",
        Mode::Vector => "a band of one loop, which is vectorised",
    };
    rationale.note(input.scop, body, reason);
    let constraints = constraints.within(&around)?;
    let body = tile_bands(input, &place.inside(&around), body, &constraints, rationale)?;
    Ok(around.around(body))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example};

    fn tiled(example: &Example) -> String {
        let constraints = example.constraints();
        let rationale = &mut Rationale::default();
        let tree = tile_bands(
            example.input(),
            &example.root(),
            example.order(),
            &constraints,
            rationale,
        );
        example.verified(&tree.unwrap())
    }

    #[test]
    fn a_permutable_band_gets_tiles_threads_and_vectors() {
        assert_eq!(
            tiled(&examples::copy().with_tile_sizes(&[4, 8])),
            "parallel tiles(4) tiles(8) loop vector loop S"
        );
    }

    #[test]
    fn loops_that_are_not_permutable_stay_untiled() {
        assert_eq!(tiled(&examples::stencil()), "loop parallel loop S");
    }
}
