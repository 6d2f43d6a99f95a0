//! The search for a fast order.
//!
//! The statements are distributed into the strongly connected groups of their dependences. Each
//! group gets the strategy with the fewest estimated cycles, and neighbours are fused again where
//! they share large arrays and that pays.
//!
//! ```text
//! i { j { C = 0; k { C += A B } } }    =>    { affine tiles of C = 0; register tiles of C += A B }
//! ```
//!
//! If the budget does not suffice for a part as a whole, its outer loop or sequence stays as it is,
//! and the search starts again on what is inside.

mod choice;
mod cost;
mod side_by_side;
mod strategies;

use tilewright_isl::{with_budget, with_share};
use tilewright_model::{ArrayId, Error, Loop, Result, Scop, Tree};

use crate::BUDGET;
use crate::cells::has_register_tiles;
use crate::constraints::Constraints;
use crate::options::{Input, Options, Strategy};
use crate::parallel::parallelise;
use crate::place::Place;
use crate::rationale::Rationale;
use crate::seams::split_at_seams;
use crate::sequence::map_children_fairly;
use crate::split::Search;

use choice::choose;
use cost::largest_arrays;
use strategies::{Outcome, attempt, costs_matter};

/// The most statements that are fused for the sake of the cache.
const MOST_TO_FUSE: usize = 8;
/// Fusion must bring the estimated cycles below this part of what they are without it.
const FUSED_COST_LIMIT: f64 = 0.95;

/// Statements that one strategy orders together, and all that it may read.
#[derive(Clone, Copy)]
struct Group<'a> {
    input: Input<'a>,
    place: &'a Place,
    /// The statements in their original order.
    part: &'a Tree,
    constraints: &'a Constraints,
    /// The whole search, for a strategy that leaves inner parts to it.
    search: Search,
}

/// A tiled order for `part` of the original order, within one iteration of the `outer` loops. On
/// success, the reasons for it are added to `rationale`.
pub fn tile(
    scop: &Scop,
    options: &Options,
    outer: &[Loop],
    part: &Tree,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let input = Input { scop, options };
    let mut reasons = Rationale::default();
    let tiled = search(input, &Place::new(options, outer), part, &mut reasons)?;
    let tree = split_at_seams(scop, &tiled, &mut reasons)?;
    rationale.absorb(reasons);
    Ok(tree)
}

/// Orders the part as a whole if the budget allows, and otherwise what is inside it.
fn search(input: Input, place: &Place, part: &Tree, rationale: &mut Rationale) -> Result<Tree> {
    if part.depth() == 0 {
        return Ok(part.clone());
    }
    if part.statements().len() <= 24 {
        match with_share(0.8, || order_groups(input, place, part)) {
            Ok(outcomes) => {
                let mut trees = Vec::new();
                for outcome in outcomes {
                    trees.push(outcome.tree);
                    rationale.absorb(outcome.rationale);
                }
                return Ok(Tree::sequence(trees));
            }
            Err(Error::GaveUp(failure)) => {
                rationale.budget_exceeded = true;
                let reason = format!("{failure}, so the outer structure stays");
                rationale.note(input.scop, part, &reason);
            }
            Err(error) => return Err(error),
        }
    } else if matches!(part, Tree::Loop(..)) {
        rationale.note(
            input.scop,
            part,
            "too many statements to schedule at once, so their outer loop stays",
        );
    }
    search_inside(input, place, part, rationale)
}

/// Keeps the root of `part`, and searches below it.
fn search_inside(
    input: Input,
    place: &Place,
    part: &Tree,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let Tree::Loop(around, body) = part else {
        return map_children_fairly(part, |child| search(input, place, child, rationale));
    };
    // The loop that stays still goes to the threads if it can.
    let parallelised = with_share(0.5, || {
        let conflicts = Constraints::conflicts(input, place, part)?;
        parallelise(input.scop, place, around, body, &conflicts)
    });
    let around = match parallelised {
        Err(Error::GaveUp(_)) => around.clone(),
        result => result?,
    };
    let body = search(input, &place.inside(&around), body, rationale)?;
    Ok(around.around(body))
}

/// The dependences of `part`, where reductions into scalars may be reordered.
fn dependences(input: Input, place: &Place, part: &Tree) -> Result<Constraints> {
    let Input { scop, options } = input;
    let is_scalar = |array: ArrayId| scop[array].rank() == 0;
    with_budget(BUDGET, || {
        Constraints::of(scop, &place.outer, part, options.reordering, &is_scalar)
    })
}

/// Distributes the part into its groups, orders each, and fuses neighbours where that pays.
fn order_groups(input: Input, place: &Place, part: &Tree) -> Result<Vec<Outcome>> {
    let constraints = dependences(input, place, part)?;
    let whole = Group {
        input,
        place,
        part,
        constraints: &constraints,
        search,
    };
    let mut outcomes: Vec<Outcome> = Vec::new();
    for component in constraints.components(&part.statements()) {
        let next = choose(Group {
            part: &part.only(&component)?,
            constraints: &constraints.among(&component),
            ..whole
        })?;
        // Fusion is only a gain, so if it fails the two stay as they are.
        if let Some(previous) = outcomes.last_mut()
            && let Ok(Some(fused)) = fuse(whole, previous, &next)
        {
            *previous = fused;
        } else {
            outcomes.push(next);
        }
    }
    Ok(outcomes)
}

/// Affine tiles for two neighbours within `whole` together, if those cost less than the two do.
fn fuse(whole: Group, first: &Outcome, second: &Outcome) -> Result<Option<Outcome>> {
    let Input { scop, options } = whole.input;
    let statements = [first.tree.statements(), second.tree.statements()].concat();
    if !costs_matter(options) || statements.len() > MOST_TO_FUSE {
        return Ok(None);
    }
    let is_plain_nest = |tree: &Tree| tree.depth() > 0 && !has_register_tiles(tree);
    if !is_plain_nest(&first.tree) || !is_plain_nest(&second.tree) {
        return Ok(None);
    }
    if largest_arrays(scop, &first.tree).is_disjoint(&largest_arrays(scop, &second.tree)) {
        return Ok(None);
    }
    let both = Group {
        part: &whole.part.only(&statements)?,
        constraints: &whole.constraints.among(&statements),
        ..whole
    };
    let Some(mut fused) = attempt(Strategy::Affine, both)? else {
        return Ok(None);
    };
    let separate_cost = first.cost + second.cost;
    if fused.cost >= FUSED_COST_LIMIT * separate_cost {
        return Ok(None);
    }
    let percent = 100.0 * (1.0 - fused.cost / separate_cost);
    let reason = format!("fused, since sharing their arrays saves about {percent:.0} %");
    fused.rationale.note_first(scop, &fused.tree, &reason);
    Ok(Some(fused))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example};

    /// The verified outline of the example's tiled order, and the reasons for it.
    fn tiled(example: &Example) -> (String, Rationale) {
        let mut rationale = Rationale::default();
        let tree = tile(
            &example.scop,
            &example.options,
            &[],
            example.order(),
            &mut rationale,
        );
        (example.verified(&tree.unwrap()), rationale)
    }

    #[test]
    fn the_cheapest_candidate_wins() {
        let (_, rationale) = tiled(&examples::matrix_product());
        assert_eq!(rationale.strategies, [Strategy::Cells]);
        let [affine, cells] = &rationale.candidates[..] else {
            panic!("{rationale:?}");
        };
        assert!(cells.chosen && !affine.chosen);
        assert!(cells.cost < affine.cost);
    }

    #[test]
    fn a_strategy_that_does_not_apply_gives_way_to_affine() {
        let mut example = examples::copy();
        example.options.strategy = Some(Strategy::Diamond);
        let (_, rationale) = tiled(&example);
        assert_eq!(rationale.strategies, [Strategy::Affine]);
        assert_eq!(
            rationale.reasons[0],
            "S: diamond tiling does not apply, so the tiles are affine"
        );
        assert!(!rationale.budget_exceeded);
    }

    #[test]
    fn only_neighbours_that_share_an_array_are_fused() {
        for (second, nests) in [("C[i][j] = A[i][j];", 1), ("C[i][j] = D[i][j];", 2)] {
            let example = Example::new(&[
                ("S[i, j] : 0 <= i < N and 0 <= j < N", "A[i][j] = B[i][j];"),
                ("T[i, j] : 0 <= i < N and 0 <= j < N", second),
            ]);
            let (outline, _) = tiled(&example);
            assert_eq!(outline.matches("parallel").count(), nests, "{outline}");
        }
    }
}
