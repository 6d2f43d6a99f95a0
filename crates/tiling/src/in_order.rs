//! The loops in their given order, on threads and in vector lanes where no dependence forbids it.
//!
//! ```text
//! t, i, j    =>    t, i parallel, j vectorised         for a Jacobi sweep
//! ```
//!
//! This needs neither dataflow nor isl's scheduler, so it is the plan that a search starts from and
//! falls back to. It is also what a user's own schedule gets, with tiles of its permutable bands if
//! sizes are given.

use itertools::Itertools;
use tilewright_isl::with_share;
use tilewright_model::{Error, Loop, Mode, Result, Scop, Tree};

use crate::constraints::Constraints;
use crate::options::{Input, Options};
use crate::parallel::{on_threads, parallelise};
use crate::place::Place;
use crate::rationale::Rationale;
use crate::sequence::{map_children, map_children_fairly};
use crate::sizes::tile_sizes;
use crate::tile_loops::{describe_threads, tile_loops};

/// `part` in its own order, within one iteration of the `outer` loops. On success, the reasons for
/// it are added to `rationale`.
pub fn in_order(
    scop: &Scop,
    options: &Options,
    outer: &[Loop],
    part: &Tree,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let input = Input { scop, options };
    let mut reasons = Rationale::default();
    let tree = mark_nests(input, &Place::new(options, outer), part, &mut reasons)?;
    rationale.absorb(reasons);
    Ok(tree)
}

/// Analyses each nest by itself. One for which the budget does not suffice stays sequential.
pub fn mark_nests(
    input: Input,
    place: &Place,
    part: &Tree,
    rationale: &mut Rationale,
) -> Result<Tree> {
    if !matches!(part, Tree::Loop(..)) {
        return map_children_fairly(part, |child| mark_nests(input, place, child, rationale));
    }
    let marked = with_share(0.8, || {
        let conflicts = Constraints::conflicts(input, place, part)?;
        mark_loops(input, place, part, &conflicts, rationale)
    });
    if let Err(Error::GaveUp(failure)) = marked {
        rationale.budget_exceeded = true;
        rationale.note(
            input.scop,
            part,
            &format!("{failure}, so the loops run as they stand"),
        );
        return Ok(part.clone());
    }
    marked
}

/// Gives each loop of `order` its mode.
pub fn mark_loops(
    input: Input,
    place: &Place,
    order: &Tree,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let Tree::Loop(around, body) = order else {
        return map_children(order, |child| {
            let constraints = constraints.among(&child.statements());
            mark_loops(input, place, child, &constraints, rationale)
        });
    };
    if !input.options.tile_sizes.is_empty() && !place.is_in_tile {
        return tile_outer_band(input, place, order, constraints, rationale);
    }
    // An innermost loop inside a tile is too short to start threads for, again and again.
    let is_short = place.may_start_threads && body.depth() == 0 && has_tile_loop(&place.outer)?;
    let around = if is_short {
        parallelise(
            input.scop,
            &place.without_threads(),
            around,
            body,
            constraints,
        )?
    } else {
        parallelise(input.scop, place, around, body, constraints)?
    };
    if around.mode == Mode::Parallel {
        let number = place.outer.len() + 1;
        let reason =
            format!("no dependence crosses loop {number} of the nest, so threads share it");
        rationale.note(input.scop, order, &reason);
    }
    mark_inside(input, place, around, body, constraints, rationale)
}

/// The loop `around`, whose mode is settled, around the marked `body`.
fn mark_inside(
    input: Input,
    place: &Place,
    around: Loop,
    body: &Tree,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let constraints = constraints.within(&around)?;
    let body = mark_loops(input, &place.inside(&around), body, &constraints, rationale)?;
    Ok(around.around(body))
}

/// Tiles the outermost permutable band, and keeps the order inside a tile.
fn tile_outer_band(
    input: Input,
    place: &Place,
    order: &Tree,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let band = constraints.outer_band(order)?;
    // A band of one loop gains nothing from tiles, so those go to the loops inside it.
    if let [only] = &band.members[..]
        && band.body.depth() > 0
    {
        let around = on_threads(input.scop, place, only, constraints)?;
        return mark_inside(input, place, around, band.body, constraints, rationale);
    }
    let sizes = tile_sizes(input, place, &band, constraints)?;
    let tiles = tile_loops(input.scop, place, &band.members, &sizes, constraints)?;
    let reason = format!(
        "a permutable band of {} in the given order, in tiles of {}{}",
        band.members.len(),
        sizes.iter().join(" x "),
        describe_threads(&tiles)
    );
    rationale.note(input.scop, order, &reason);
    let place = place.inside_all(&tiles).in_tile();
    let points = mark_loops(
        input,
        &place,
        order,
        &constraints.within_all(&tiles)?,
        rationale,
    )?;
    Ok(Tree::nest(tiles, points))
}

/// Whether one of the loops divides, as those over a user's own tiles do.
fn has_tile_loop(loops: &[Loop]) -> Result<bool> {
    for function in loops.iter().flat_map(|around| around.iteration.values()) {
        if function.linear()?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example};
    use tilewright_isl::with_budget;

    fn marked(example: &Example, rationale: &mut Rationale) -> Tree {
        in_order(
            &example.scop,
            &example.options,
            &[],
            example.order(),
            rationale,
        )
        .unwrap()
    }

    #[test]
    fn loops_keep_their_order_and_get_their_modes() {
        for (example, expected) in [
            (examples::copy(), "parallel loop vector loop S"),
            (examples::stencil(), "loop parallel loop S"),
            (examples::recurrence(), "loop loop S"),
            (
                examples::recurrence().with_tile_sizes(&[4]),
                "wavefronts parallel tiles(4) loop loop S",
            ),
        ] {
            let tree = marked(&example, &mut Rationale::default());
            assert_eq!(example.verified(&tree), expected);
        }
    }

    #[test]
    fn a_nest_stays_sequential_when_the_budget_runs_out() {
        let example = examples::stencil();
        let mut rationale = Rationale::default();
        let tree = with_budget(20, || marked(&example, &mut rationale));
        assert_eq!(example.verified(&tree), "loop loop S");
        assert!(rationale.budget_exceeded);
    }
}
