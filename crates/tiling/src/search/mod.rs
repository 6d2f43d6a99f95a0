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
//! and the search starts again on what is inside. Where that can be foreseen from the part's size,
//! the whole is not tried at all, and there is no warning.

mod choice;
mod cost;
mod side_by_side;
mod strategies;

use itertools::Itertools;
use tilewright_isl::{with_budget, with_share};
use tilewright_model::{ArrayId, Error, Loop, Result, Scop, StatementId, Tree};

use crate::affine::is_affordable;
use crate::budget::{BUDGET, can_pay, draw_on, operations_left};
use crate::cells::has_register_tiles;
use crate::constraints::Constraints;
use crate::frames::product_framing;
use crate::options::{Input, Options, Strategy};
use crate::overlap;
use crate::parallel::parallelise;
use crate::place::Place;
use crate::rationale::Rationale;
use crate::scratch::Scratch;
use crate::seams::split_at_seams;
use crate::sequence::map_children_fairly;
use crate::split::Search;

use choice::choose;
use cost::largest_arrays;
use strategies::{Outcome, attempt, costs_matter, worth_trying};

/// The least isl operations that dependence analysis takes for a write and an access to one array.
const OPERATIONS_PER_PAIR: u64 = 1000;
/// The least isl operations that it takes to order and tile one statement.
const OPERATIONS_PER_STATEMENT: u64 = 30_000;
/// The isl operations that it takes to find trapezoids and to verify them, for each dependence.
const OPERATIONS_PER_DEPENDENCE: u64 = 50_000;
/// The most statements that are fused for the sake of the cache.
const MOST_STATEMENTS_TO_FUSE: usize = 8;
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
    if overlap::has_tiles(part) {
        return overlap::order(input, place, part, search, rationale);
    }
    match with_share(0.8, || order_groups(input, place, part)) {
        Ok(Some(outcomes)) => {
            let mut trees = Vec::new();
            for outcome in outcomes {
                trees.push(outcome.tree);
                rationale.absorb(outcome.rationale);
            }
            Ok(Tree::sequence(trees))
        }
        Ok(None) => search_in_pieces(input, place, part, rationale),
        Err(Error::GaveUp(failure)) => {
            rationale.budget_exceeded = true;
            let reason = format!("{failure}, so the outer structure stays");
            rationale.note(input.scop, part, &reason);
            let Tree::Loop(around, body) = part else {
                return search_children(input, place, part, rationale);
            };
            let around = kept_loop(input, place, around, part)?;
            let body = search(input, &place.inside(&around), body, rationale)?;
            Ok(around.around(body))
        }
        Err(error) => Err(error),
    }
}

/// For a part that is too large to try as a whole: its outer loop stays, and each nest inside it is
/// searched by itself.
fn search_in_pieces(
    input: Input,
    place: &Place,
    part: &Tree,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let Tree::Loop(around, body) = part else {
        return search_children(input, place, part, rationale);
    };
    let reason = "too many statements to schedule at once, so their outer loop stays";
    rationale.note(input.scop, part, reason);
    let around = kept_loop(input, place, around, part)?;
    let place = place.inside(&around);
    let body = match **body {
        Tree::Sequence(_) => search_children(input, &place, body, rationale)?,
        _ => search(input, &place, body, rationale)?,
    };
    Ok(around.around(body))
}

fn search_children(
    input: Input,
    place: &Place,
    sequence: &Tree,
    rationale: &mut Rationale,
) -> Result<Tree> {
    map_children_fairly(sequence, |child| search(input, place, child, rationale))
}

/// The loop `around` at the root of `nest`, which stays in place but runs in parallel if it can.
fn kept_loop(input: Input, place: &Place, around: &Loop, nest: &Tree) -> Result<Loop> {
    let parallelised = with_share(0.5, || {
        let conflicts = Constraints::conflicts(input, place, nest)?;
        parallelise(input.scop, place, around, &nest.children()[0], &conflicts)
    });
    match parallelised {
        Err(Error::GaveUp(_)) => Ok(around.clone()),
        result => result,
    }
}

/// About the fewest operations in which the part can be ordered as a whole.
fn least_price(scop: &Scop, part: &Tree) -> u64 {
    let statements = part.statements();
    let accesses = statements.iter().flat_map(|id| scop.shared_accesses(*id));
    let mut pairs = 0;
    for of_one_array in accesses.into_group_map_by(|access| access.array).values() {
        let writes = of_one_array.iter().filter(|access| access.writes()).count();
        pairs += writes * of_one_array.len();
    }
    OPERATIONS_PER_PAIR * pairs as u64 + OPERATIONS_PER_STATEMENT * statements.len() as u64
}

/// The dependences of `part`, where reductions into scalars may be reordered.
fn dependences(input: Input, place: &Place, part: &Tree) -> Result<Constraints> {
    let Input { scop, options } = input;
    let is_scalar = |array: ArrayId| scop[array].rank() == 0;
    with_budget(BUDGET, || {
        Constraints::of(scop, &place.outer, part, options.reordering, &is_scalar)
    })
}

/// Distributes the part into its groups, orders each, and fuses neighbours where that pays. `None`
/// if the budget could not pay for that, which is seen before much is spent.
fn order_groups(input: Input, place: &Place, part: &Tree) -> Result<Option<Vec<Outcome>>> {
    let statements = part.statements();
    if statements.len() > 1 && !can_pay(least_price(input.scop, part)) {
        return Ok(None);
    }
    let constraints = dependences(input, place, part)?;
    let whole = Group {
        input,
        place,
        part,
        constraints: &constraints,
        search,
    };
    let mut components = constraints.components(&statements);
    if components.len() > 1 && is_best_on_copies(whole)? {
        components = vec![statements];
    }
    for component in &components {
        if !can_afford_scheduler(whole, component)? {
            return Ok(None);
        }
    }
    // Fusion is only a gain, so it may fail, and it leaves half of the budget to the groups.
    let mut left_for_fusion = operations_left() / 2;
    let mut outcomes: Vec<Outcome> = Vec::new();
    for component in &components {
        let next = choose(Group {
            part: &part.only(component)?,
            constraints: &constraints.among(component),
            ..whole
        })?;
        // A statement such as `sum = 0` must not keep the nests around it from being neighbours.
        if let Some(previous) = outcomes.last()
            && next.tree.depth() == 0
            && previous.tree.depth() > 0
            && !constraints.lead(&previous.tree.statements(), component)
        {
            outcomes.insert(outcomes.len() - 1, next);
        } else if let Some(previous) = outcomes.last_mut()
            && let Ok(Some(fused)) = draw_on(&mut left_for_fusion, || fuse(whole, previous, &next))
        {
            *previous = fused;
        } else {
            outcomes.push(next);
        }
    }
    Ok(Some(outcomes))
}

/// Whether only scratch arrays keep the outer loop from the threads, and no product would gain from
/// a nest of its own. Distributed, each group would pass over the large arrays again.
fn is_best_on_copies(whole: Group) -> Result<bool> {
    let Input { scop, options } = whole.input;
    if !options.is_free_choice() {
        return Ok(false);
    }
    for path in whole.part.paths() {
        if product_framing(scop, options, &whole.place.outer, &path)?.is_some() {
            return Ok(false);
        }
    }
    Ok(Scratch::of(scop, whole.place, whole.part, whole.constraints)?.is_some())
}

/// Whether isl's scheduler can be paid for these statements of `whole`, if it is needed at all.
fn can_afford_scheduler(whole: Group, statements: &[StatementId]) -> Result<bool> {
    if statements.len() == 1 || whole.input.options.strategy == Some(Strategy::InPlace) {
        return Ok(true);
    }
    let part = whole.part.only(statements)?;
    let constraints = whole.constraints.among(statements);
    // The strategies that are tried side by side get a part of the budget each.
    let rivals = worth_trying(Group {
        part: &part,
        constraints: &constraints,
        ..whole
    })?;
    if rivals == [Strategy::Trapezoid] {
        // The search is cheap. It is the verifier that has to be paid, from all that is left.
        let price = OPERATIONS_PER_DEPENDENCE * constraints.0.len() as u64;
        return Ok(price <= operations_left());
    }
    with_share(1.0 / rivals.len() as f64, || {
        is_affordable(&part, &constraints)
    })
}

/// Affine tiles for two neighbouring groups of `whole` together, if the joint tiles cost less than
/// the two groups do separately.
fn fuse(whole: Group, first: &Outcome, second: &Outcome) -> Result<Option<Outcome>> {
    let Input { scop, options } = whole.input;
    let statements = [first.tree.statements(), second.tree.statements()].concat();
    if !costs_matter(options) || statements.len() > MOST_STATEMENTS_TO_FUSE {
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

    /// Two permutable loops around `count` statements, all on one cycle of dependences.
    fn coupled_recurrences(count: usize) -> Example {
        let mut statements = Vec::new();
        let mut times = Vec::new();
        for number in 0..count {
            let next = (number + 1) % count;
            let domain = format!("S{number}[i, j] : 1 <= i < N and 1 <= j < N");
            let body = format!("A{number}[i][j] = A{next}[i - 1][j] + A{number}[i][j - 1];");
            statements.push((domain, body));
            times.push(format!("S{number}[i, j] -> [i, j, {number}]"));
        }
        Example::ordered(&times.join("; "), &statements).with_tile_sizes(&[32])
    }

    #[test]
    fn twenty_four_and_twenty_five_statements_are_tiled_alike() {
        for count in [24, 25] {
            let (outline, rationale) = tiled(&coupled_recurrences(count));
            assert!(
                outline.starts_with("wavefronts parallel tiles(32)"),
                "{outline}"
            );
            assert!(!rationale.budget_exceeded);
        }
    }

    #[test]
    fn a_loop_that_is_too_large_for_the_scheduler_stays_without_a_warning() {
        let (outline, rationale) = tiled(&examples::chain_of_stencils(40));
        assert!(
            outline.starts_with("loop { parallel loop S0; parallel loop S1;"),
            "{outline}"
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
