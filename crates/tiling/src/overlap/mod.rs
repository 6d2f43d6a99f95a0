//! Pipelines of filters, fused into overlapped tiles.
//!
//! A *pipeline* is a series of nests, its *stages*, that pass values on through temporaries. Run
//! one after another, each writes a whole array to memory for the next to read back. Instead, each
//! tile of the result computes what it needs of every stage, into small copies of its own:
//!
//! ```text
//! for i: t[i] = f(A[i]);    for i: B[i] = t[i - 1] + t[i + 1];
//!
//! for tile: { for i in tile, and one more on each side: t[i] = f(A[i]);
//!             for i in tile: B[i] = t[i - 1] + t[i + 1]; }
//! ```
//!
//! Neighbouring tiles both compute the values between them, so none waits for another. See
//! Mullapudi, Vasista and Bondhugula, "PolyMage", 2015.
//!
//! An instance now runs several times, so this makes a new program, whose statements have the
//! tile's numbers as further coordinates. [`fuse_pipelines`] does that, with `pipeline` to find the
//! tiles and `rewrite` to change the statements. [`order`] then gives the tiles threads and copies.

mod pipeline;
mod rewrite;

use itertools::Itertools;
use tilewright_model::verify::Program;
use tilewright_model::{Loop, Mark, Mode, Result, Role, Scop, Tree};

use crate::constraints::Constraints;
use crate::in_order::mark_nests;
use crate::options::{Input, Options};
use crate::place::Place;
use crate::rationale::Rationale;
use crate::sequence::map_children_fairly;
use crate::split::Search;

use pipeline::{Pipeline, connected_runs, temporaries};

/// The program with its pipelines in overlapped tiles. `None` if it has none, if the options ask
/// for something else, or if the result cannot be verified within the budget.
pub fn fuse_pipelines(program: &Program, options: &Options) -> Option<Program> {
    if !options.is_free_choice() || program.scop().given_dependences.is_some() {
        return None;
    }
    let original = program.scop();
    let mut fused = original.clone();
    fused.order = fuse_in(original, &original.order, 0, &mut fused).ok()?;
    if !has_tiles(&fused.order) {
        return None;
    }
    program.recomputed(fused).ok()
}

/// `part`, which lies in `depth` loops, with its pipelines fused. Their statements change in `fused`.
fn fuse_in(original: &Scop, part: &Tree, depth: usize, fused: &mut Scop) -> Result<Tree> {
    match part {
        Tree::Loop(around, body) => {
            let body = fuse_in(original, body, depth + 1, fused)?;
            Ok(rewrite::loop_in(fused, around)?.around(body))
        }
        Tree::Sequence(children) => {
            let mut trees = Vec::new();
            for run in connected_runs(original, children) {
                if let Some(pipeline) = Pipeline::of(original, run, depth)? {
                    trees.push(rewrite::into_tiles(fused, &pipeline)?);
                    continue;
                }
                for child in run {
                    trees.push(fuse_in(original, child, depth, fused)?);
                }
            }
            Ok(Tree::sequence(trees))
        }
        Tree::Leaf(_) | Tree::Mark(..) => Ok(part.clone()),
    }
}

/// Whether a part of a program's own order has the tiles of a pipeline in it.
pub fn has_tiles(part: &Tree) -> bool {
    matches!(part, Tree::Loop(around, _) if around.role != Role::Points)
        || part.children().iter().any(has_tiles)
}

/// An order for a part that [has tiles](has_tiles). What lies beside them is left to `search`.
pub fn order(
    input: Input,
    place: &Place,
    part: &Tree,
    search: Search,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let mut tiles = Vec::new();
    let mut stages = part;
    while let Tree::Loop(around, body) = stages
        && around.role != Role::Points
    {
        tiles.push(around.clone());
        stages = body;
    }
    if !tiles.is_empty() {
        return order_pipeline(input, place, tiles, stages, rationale);
    }
    match part {
        Tree::Loop(around, body) => {
            let body = search(input, &place.inside(around), body, rationale)?;
            Ok(around.clone().around(body))
        }
        _ => map_children_fairly(part, |child| search(input, place, child, rationale)),
    }
}

fn order_pipeline(
    input: Input,
    place: &Place,
    mut tiles: Vec<Loop>,
    stages: &Tree,
    rationale: &mut Rationale,
) -> Result<Tree> {
    let scop = input.scop;
    if place.may_start_threads {
        tiles[0].mode = Mode::Parallel;
    }
    let arrays = temporaries(scop, &stages.statements());
    let names = arrays.iter().map(|array| &scop[*array].name).join(", ");
    let sides = tiles.iter().filter_map(|tile| match tile.role {
        Role::Tiles(side) => Some(side),
        _ => None,
    });
    let reason = format!(
        "a pipeline, fused into overlapped tiles of {}; each computes what it needs of {names} \
         into copies of its own",
        sides.format(" x ")
    );
    rationale.note(scop, stages, &reason);
    let place = place.inside_all(&tiles).in_tile();
    let stages = join_pointwise(input, &place, stages)?;
    let stages = mark_nests(input, &place, &stages, rationale)?;
    Ok(Tree::nest(
        tiles,
        Tree::Mark(Mark::Private(arrays), Box::new(stages)),
    ))
}

/// The stages, with one nest for neighbours that pass values on only within a point.
fn join_pointwise(input: Input, place: &Place, stages: &Tree) -> Result<Tree> {
    let mut joined: Vec<Tree> = Vec::new();
    for stage in stages.children() {
        if let Some(previous) = joined.last_mut()
            && let Some(both) = as_one_nest(previous, stage)
            && keeps_to_points(input, place, [previous, stage], &both)?
        {
            *previous = both;
        } else {
            joined.push(stage.clone());
        }
    }
    Ok(Tree::sequence(joined))
}

/// `None` unless both are perfect nests of one depth.
fn as_one_nest(first: &Tree, second: &Tree) -> Option<Tree> {
    if first.depth() == 0 && second.depth() == 0 {
        return Some(Tree::sequence([first.clone(), second.clone()]));
    }
    let (Tree::Loop(of_first, in_first), Tree::Loop(of_second, in_second)) = (first, second) else {
        return None;
    };
    let mut around = of_first.clone();
    around.iteration.extend(of_second.iteration.clone());
    Some(around.around(as_one_nest(in_first, in_second)?))
}

/// Whether two nests have the same iterations, and no dependence between them leaves one.
fn keeps_to_points(input: Input, place: &Place, nests: [&Tree; 2], joined: &Tree) -> Result<bool> {
    let paths = joined.paths();
    let loops = paths[0].loops().collect_vec();
    let [of_first, of_second] = nests.map(|nest| {
        let all_loops = place.outer.iter().chain(loops.iter().copied());
        nest.leaves()[0].iterations(all_loops)
    });
    if !of_first?.range()?.is_equal(&of_second?.range()?)? {
        return Ok(false);
    }
    let conflicts = Constraints::conflicts(input, place, &Tree::sequence(nests.map(Tree::clone)))?;
    for around in loops {
        if conflicts
            .independent(input.scop, around)?
            .is_none_or(|reduced| !reduced.is_empty())
        {
            return Ok(false);
        }
    }
    Ok(true)
}
