//! The strategy that keeps the outer loop, and orders what is inside it separately.
//!
//! Within one iteration of the outer loop fewer dependences are left. A lone nest may then be
//! parallel on either side of a pivot, and several nests may each suit another strategy.
//!
//! ```text
//! t { sweep along rows; sweep along columns }    =>    t { tiles of the one; tiles of the other }
//! ```
//!
//! An outer loop that only [scratch arrays](crate::scratch) hold back goes to the threads.

use itertools::Itertools;
use tilewright_model::{ArrayId, Loop, Mark, Mode, Result, Tree};

use crate::constraints::Constraints;
use crate::in_order::mark_nests;
use crate::options::Input;
use crate::parallel::on_threads;
use crate::pivots::split_at_pivots;
use crate::place::Place;
use crate::rationale::Rationale;
use crate::scratch::Scratch;

/// A pass that finds an order for any part of the original order.
pub type Search = fn(Input, &Place, &Tree, &mut Rationale) -> Result<Tree>;

/// The outer loop of `part` around its body, which is split at pivots or else left to `search`.
/// `None` unless `part` is a loop.
pub fn keep_outer_loop(
    input: Input,
    place: &Place,
    part: &Tree,
    constraints: &Constraints,
    search: Search,
    rationale: &mut Rationale,
) -> Result<Option<Tree>> {
    let scop = input.scop;
    let Tree::Loop(outer, body) = part else {
        return Ok(None);
    };
    if input.options.is_one_process
        && let Some(scratch) = Scratch::of(scop, place, part, constraints)?
    {
        return on_copies(input, place, outer, scratch, search, rationale).map(Some);
    }
    let outer = on_threads(scop, place, outer, constraints)?;
    let place = place.inside(&outer);
    let constraints = constraints.within(&outer)?;
    rationale.note(scop, part, "their outer loop stays");
    if let Some(split) = split_at_pivots(scop, &place, body, &constraints)?
        && split.leaves().len() > body.leaves().len()
    {
        let reason = "split before, at and after the pivot, which frees the loops on either side";
        rationale.note(scop, part, reason);
        return Ok(Some(outer.around(split)));
    }
    let body = search(input, &place, body, rationale)?;
    Ok(Some(outer.around(body)))
}

/// The loop `outer` on threads, each of which has its own copies of the scratch arrays.
fn on_copies(
    input: Input,
    place: &Place,
    outer: &Loop,
    scratch: Scratch,
    search: Search,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let Scratch { arrays, body, last } = scratch;
    let names = arrays
        .iter()
        .map(|array| &input.scop[*array].name)
        .join(", ");
    let reason =
        format!("each thread has its own copy of {names}, so threads share the outer loop");
    rationale.note(input.scop, &body, &reason);

    let parallel = Loop {
        mode: Mode::Parallel,
        ..outer.clone()
    };
    let inside = place.inside(&parallel);
    let body = order_on_copies(input, &inside, &body, &arrays, search, rationale)?;
    let on_copies = parallel.around(Tree::Mark(Mark::Private(arrays), Box::new(body)));
    if last.is_empty() {
        return Ok(on_copies);
    }
    rationale.note(
        input.scop,
        &last,
        "the last iteration leaves its values in the arrays themselves",
    );
    let last = mark_nests(input, &place.inside(outer), &last, rationale)?;
    Ok(Tree::sequence([on_copies, outer.clone().around(last)]))
}

/// An order for what one thread runs. An inner loop that only reuses the copies stays as it is:
/// skewing it would gain nothing, since no values pass between its iterations.
fn order_on_copies(
    input: Input,
    place: &Place,
    part: &Tree,
    copies: &[ArrayId],
    search: Search,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let Tree::Loop(around, body) = part else {
        return search(input, place, part, rationale);
    };
    let conflicts = Constraints::conflicts(input, place, part)?;
    let is_on_copy = |array: Option<ArrayId>| array.is_some_and(|array| copies.contains(&array));
    let (on_copies, others) = conflicts
        .0
        .into_iter()
        .partition(|conflict| is_on_copy(conflict.array));
    let only_reuses_copies = Constraints(on_copies).are_carried_by(input.scop, around)?
        && !Constraints(others).are_carried_by(input.scop, around)?;
    if !only_reuses_copies || !matches!(**body, Tree::Sequence(_)) {
        return search(input, place, part, rationale);
    }
    let body = search(input, &place.inside(around), body, rationale)?;
    Ok(around.clone().around(body))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example};

    fn split(example: &Example, search: Search) -> String {
        let constraints = example.constraints();
        let place = example.root();
        let rationale = &mut Rationale::default();
        let tree = keep_outer_loop(
            example.input(),
            &place,
            example.order(),
            &constraints,
            search,
            rationale,
        );
        example.verified(&tree.unwrap().unwrap())
    }

    #[test]
    fn floyd_warshall_runs_in_parallel_around_its_pivot() {
        let outline = split(&examples::floyd_warshall(), |_, _, _, _| unreachable!());
        assert_eq!(outline.matches("parallel loop").count(), 2, "{outline}");
    }

    #[test]
    fn other_bodies_are_searched_within_the_outer_loop() {
        let search: Search = |_, place, body, _| {
            assert_eq!(place.outer.len(), 1);
            Ok(body.clone())
        };
        assert_eq!(
            split(&examples::chain_of_stencils(2), search),
            "loop { loop S0; loop S1 }"
        );
    }
}
