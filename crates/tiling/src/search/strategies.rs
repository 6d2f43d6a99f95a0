//! The table of strategies: when each is worth trying, and which function makes its order.
//!
//! To add a strategy, give [`Strategy`] a case, write a function that returns the new tree, as
//! `diamond` does, call it in [`apply`], and offer it in [`worth_trying`].

use serde::{Deserialize, Serialize};
use tilewright_isl::with_budget;
use tilewright_model::{Result, Tree};

use super::Group;
use super::cost::estimate_cycles;
use crate::budget::BUDGET;
use crate::options::{Input, Options, Strategy};
use crate::rationale::Rationale;
use crate::scratch::Scratch;
use crate::sizes::bytes_per_point;
use crate::trapezoid::{Stencil, tile_trapezoids};
use crate::{affine, bands, cells, closure, diamond, split};

/// For a stencil with more statements, isl's scheduler takes seconds.
const MOST_STATEMENTS_IN_DIAMONDS: usize = 6;
/// With more bytes at each point of the grid, the rows of a diamond get too short to prefetch.
const MOST_BYTES_IN_DIAMONDS: i64 = 48;

/// What one strategy made of a group.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub tree: Tree,
    /// Estimated cycles, or 0 if the outcome is compared with no other.
    pub cost: f64,
    pub rationale: Rationale,
}

/// The strategies to try side by side: the user's, or else all that may suit the group.
pub fn worth_trying(group: Group) -> Result<Vec<Strategy>> {
    let Group {
        input,
        place,
        part,
        constraints,
        ..
    } = group;
    if let Some(wanted) = input.options.strategy {
        return Ok(vec![wanted]);
    }
    let mut strategies = vec![Strategy::Affine];
    if !costs_matter(input.options) || part.depth() < 2 {
        return Ok(strategies);
    }
    let has_sequential_outer_loop = match part {
        Tree::Loop(outer, _) => constraints.are_carried_by(input.scop, outer)?,
        _ => false,
    };
    // isl's scheduler takes long on these two kinds of loop, and finds little.
    if has_sequential_outer_loop && input.options.is_free_choice() {
        if Scratch::of(input.scop, place, part, constraints)?.is_some() {
            return Ok(vec![Strategy::Split]);
        }
        if let Some(stencil) = Stencil::of(input.scop, part, constraints)?
            && (stencil.is_irregular || has_many_fields(input, part)?)
        {
            return Ok(vec![Strategy::Trapezoid]);
        }
    }
    if cells::has_steps(input.scop, part) {
        strategies.push(Strategy::Cells);
    }
    // Within one iteration of an outer loop, a pivot may be all that holds the inner loop back.
    let may_have_pivot =
        !place.outer.is_empty() && part.statements().len() == 1 && !constraints.is_empty();
    if has_sequential_outer_loop || may_have_pivot {
        strategies.push(Strategy::Split);
    }
    if has_sequential_outer_loop {
        strategies.push(Strategy::Diamond);
    }
    Ok(strategies)
}

fn has_many_fields(input: Input, stencil: &Tree) -> Result<bool> {
    Ok(stencil.statements().len() > MOST_STATEMENTS_IN_DIAMONDS
        || bytes_per_point(input.scop, stencil)? > MOST_BYTES_IN_DIAMONDS)
}

/// The order that the strategy gives the group. `None` if it does not apply.
fn apply(strategy: Strategy, group: Group, rationale: &mut Rationale) -> Result<Option<Tree>> {
    let Group {
        input,
        place,
        part,
        constraints,
        search,
    } = group;
    match strategy {
        Strategy::InPlace => {
            bands::tile_bands(input, place, part, constraints, rationale).map(Some)
        }
        Strategy::Affine => {
            let skewed = affine::schedule(&place.outer, part, constraints)?;
            bands::tile_bands(input, place, &skewed, constraints, rationale).map(Some)
        }
        Strategy::Split => {
            split::keep_outer_loop(input, place, part, constraints, search, rationale)
        }
        Strategy::Diamond => {
            let skewed = affine::schedule(&place.outer, part, constraints)?;
            diamond::tile_diamonds(input, place, &skewed, constraints, rationale)
        }
        Strategy::Trapezoid => tile_trapezoids(input, place, part, constraints, rationale),
        Strategy::Cells => cells::tile_cells(input, place, part, rationale),
        Strategy::Closure => closure::tile_and_correct(input, place, part, rationale),
    }
}

/// The isl operations that one attempt may take.
fn budget(strategy: Strategy) -> u64 {
    match strategy {
        Strategy::Closure => 2 * BUDGET,
        _ => BUDGET,
    }
}

/// A factor on the estimated cycles, for what the cost model cannot see in a tree.
fn cost_factor(strategy: Strategy) -> f64 {
    match strategy {
        // Concurrent start keeps the threads busier than other wavefronts.
        Strategy::Diamond => 0.95,
        _ => 1.0,
    }
}

/// Whether the options leave the cost model anything to decide.
pub fn costs_matter(options: &Options) -> bool {
    matches!(options.strategy, None | Some(Strategy::Split)) && options.tile_sizes.is_empty()
}

/// Applies the strategy within its budget, and estimates the cost. `None` if it does not apply.
pub fn attempt(strategy: Strategy, group: Group) -> Result<Option<Outcome>> {
    with_budget(budget(strategy), || {
        let mut rationale = Rationale::default();
        let Some(tree) = apply(strategy, group, &mut rationale)? else {
            return Ok(None);
        };
        rationale.strategies.push(strategy);
        let options = group.input.options;
        let mut cost = 0.0;
        if costs_matter(options) && options.strategy != Some(strategy) {
            cost = cost_factor(strategy) * estimate_cycles(group.input, group.place, &tree)?;
        }
        Ok(Some(Outcome {
            tree,
            cost,
            rationale,
        }))
    })
}
