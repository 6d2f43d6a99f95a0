//! Tiling by closure as a strategy: cut, correct, share among threads, and say what was done.
//!
//! Exact correction cuts tiles into many small pieces, whose loops are slow to generate and to run.
//! So it is used only if the pieces are few. Otherwise `schedule` starts from the tiles as they
//! were cut, and corrects them by bounds on the closure.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::with_budget;
use tilewright_model::{Dependence, Error, Leaf, Loop, Reordering, Result, Scop, Tree};

use super::reach::{Via, reach, united};
use super::schedule::{Corrections, schedule_tiles};
use super::shapes::Tiles;
use super::staying::Count;
use super::threads::{free_schedule, slices};
use crate::budget::BUDGET;
use crate::constraints::Constraints;
use crate::options::{Input, Parallelism, Shape};
use crate::place::Place;
use crate::rationale::Rationale;

/// The most pieces of one statement's exactly corrected tiles that make good loops.
const MOST_PIECES: usize = 2;
/// The most pieces that are put up with where exact correction is needed.
const MOST_PIECES_IF_NEEDED: usize = 8;
/// If a smaller share of the instances stays in its tile, the tiles are of little use.
const USEFUL_SHARE: f64 = 0.5;

/// Tiles that are legal without further correction.
struct LegalTiles {
    tiles: Tiles,
    /// The closure that corrected them, in words. `None` if they are legal as they were cut.
    closure: Option<String>,
}

/// The original loops of `part` in corrected tiles. `None` if it has no loops.
pub fn tile_and_correct(
    input: Input,
    place: &Place,
    part: &Tree,
    rationale: &mut Rationale,
) -> Result<Option<Tree>> {
    if part.depth() == 0 {
        return Ok(None);
    }
    let options = input.options;
    let constraints = Constraints::relaxed(input, place, part)?;
    let cut = Tiles::cut(part, &options.closure.shape, &options.tile_sizes)?;
    let legal = legal_tiles(input, part, &cut, &constraints)?;
    let legal_tiles = legal.as_ref().map(|legal| &legal.tiles);
    let outer = loops_for_threads(input, place, part, legal_tiles, &constraints, rationale);
    let tiles = legal_tiles.unwrap_or(&cut);
    let (tree, by_bounds) =
        schedule_tiles(input, place, &outer, tiles, part, &constraints, rationale)?;

    let mut corrections = Corrections::default();
    if let Some(legal) = &legal {
        corrections = legal.corrections_of(&cut)?;
    }
    corrections.moved.extend(by_bounds.moved);
    corrections.methods.extend(by_bounds.methods);
    rationale.note(
        input.scop,
        part,
        &describe(input, part, &cut, &corrections)?,
    );
    Ok(Some(tree))
}

impl LegalTiles {
    fn corrections_of(&self, cut: &Tiles) -> Result<Corrections> {
        let mut corrections = Corrections::default();
        let Some(closure) = &self.closure else {
            return Ok(corrections);
        };
        corrections.methods.push(closure.clone());
        for (&statement, tile_of) in &self.tiles.of {
            let instances = tile_of.subtract(&cut.of[&statement])?.domain()?;
            corrections.moved.push(Leaf {
                statement,
                instances,
            });
        }
        Ok(corrections)
    }
}

/// The tiles as they were `cut`, if they are legal. Otherwise the tiles as corrected by the first
/// closure that leaves them simple enough.
fn legal_tiles(
    input: Input,
    part: &Tree,
    cut: &Tiles,
    constraints: &Constraints,
) -> Result<Option<LegalTiles>> {
    let dependences = constraints.ordering().cloned().collect_vec();
    if cut.is_legal(&united(&dependences)?)? {
        return Ok(Some(LegalTiles {
            tiles: cut.clone(),
            closure: None,
        }));
    }
    let ways: &[Via] = if needs_exact_correction(input) {
        &[Via::Axes, Via::Instances, Via::Cells]
    } else {
        &[Via::Axes, Via::Cells]
    };
    for via in ways {
        let correct = || correct_exactly(input, part, cut, &dependences, *via);
        if let Ok(Some(legal)) = with_budget(BUDGET / 6, correct) {
            return Ok(Some(legal));
        }
    }
    Ok(None)
}

/// Whether the tiles must be corrected exactly, and not by bounds. That holds in three cases:
///
/// - The program has no parameters. It is then taken for a worked example.
/// - The free schedule is wanted, which is computed from the final tiles.
/// - The tiles are not rectangles, and only rectangles can be slanted.
fn needs_exact_correction(input: Input) -> bool {
    let options = &input.options.closure;
    input.scop.parameters.is_empty()
        || options.parallelism == Parallelism::Free
        || !matches!(options.shape, Shape::Rectangle)
}

/// The tiles as corrected by one closure. `None` if they fall into too many pieces.
fn correct_exactly(
    input: Input,
    part: &Tree,
    cut: &Tiles,
    dependences: &[Dependence],
    via: Via,
) -> Result<Option<LegalTiles>> {
    let closure = reach(input.scop, part, dependences, &[via])?;
    let tiles = cut.corrected(&closure.relation)?;
    let most_pieces = if needs_exact_correction(input) {
        MOST_PIECES_IF_NEEDED
    } else {
        MOST_PIECES
    };
    for tile_of in tiles.of.values() {
        if tile_of.piece_count()? > most_pieces {
            return Ok(None);
        }
    }
    rehearse(&tiles, dependences)?;
    if !tiles.is_legal(&united(dependences)?)? {
        return Ok(None);
    }
    let exactness = if closure.is_exact {
        "exact"
    } else {
        "a superset"
    };
    Ok(Some(LegalTiles {
        tiles,
        closure: Some(format!("the closure {} ({exactness})", closure.method)),
    }))
}

/// Restricts the dependences to one tile, as scheduling will, and throws the result away. Even a
/// few pieces may hold integer divisions that make scheduling too slow. The rehearsal finds that
/// out within a small budget.
fn rehearse(tiles: &Tiles, dependences: &[Dependence]) -> Result<()> {
    let mut remaining = Constraints(dependences.to_vec());
    for index in 0..tiles.sides.len() {
        let mut iteration = BTreeMap::new();
        for (statement, tile_of) in &tiles.of {
            iteration.insert(*statement, tile_of.functions()?.swap_remove(index));
        }
        remaining = remaining.within(&Loop::sequential(iteration))?;
    }
    Ok(())
}

/// The loops around all tile loops that the wanted parallelism needs. Wavefronts need no such loop,
/// and are used where the free schedule or the slices cannot be found.
fn loops_for_threads(
    input: Input,
    place: &Place,
    part: &Tree,
    legal_tiles: Option<&Tiles>,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Vec<Loop> {
    let scop = input.scop;
    if !place.may_start_threads {
        return Vec::new();
    }
    let (what, found) = match input.options.closure.parallelism {
        Parallelism::Wavefronts => return Vec::new(),
        Parallelism::Free => {
            let levels = match legal_tiles {
                Some(tiles) => with_budget(BUDGET / 2, || free_schedule(scop, tiles, constraints)),
                None => Err(Error::from(tilewright_isl::Error::Budget)),
            };
            (
                "the levels of the free schedule",
                levels.map(|levels| vec![levels]),
            )
        }
        Parallelism::Slices => {
            let loops = with_budget(BUDGET / 2, || slices(scop, place, part, constraints));
            ("slices", loops)
        }
    };
    let reason = match &found {
        Ok(_) => format!("threads share {what}"),
        Err(failure) => {
            format!("there is no closed form for {what} ({failure}), so wavefronts stand in")
        }
    };
    rationale.note(scop, part, &reason);
    found.unwrap_or_default()
}

/// The reason that says how the tiles were cut and corrected.
fn describe(input: Input, part: &Tree, cut: &Tiles, corrections: &Corrections) -> Result<String> {
    let tiles = if let Shape::Map(_) = input.options.closure.shape {
        "the given tiles".to_owned()
    } else {
        let sides = cut.sides.iter().flatten().join(" x ");
        format!("tiles of {sides} on the original loops")
    };
    if corrections.methods.is_empty() {
        return Ok(format!("{tiles} are legal as they are"));
    }
    let methods = corrections.methods.iter().unique().join(" and ");
    let sizes = input.likely_sizes();
    let staying = share_staying(part, &corrections.moved, &sizes)?;
    let percent = staying.percent();
    let mut reason =
        format!("{tiles}, corrected by {methods}; {percent} % of the instances stay in their tile");
    if !sizes.is_empty() {
        let values = sizes
            .iter()
            .map(|(name, value)| format!("{name} = {value}"))
            .join(", ");
        reason += &format!(" at {values}");
    }
    if let Some(advice) = advice_on_sums(input.scop, part, input.options.reordering, staying.value)
    {
        reason += &format!("; {advice}");
    }
    Ok(reason)
}

/// What to say if few instances are `staying`, and a floating-point reduction has to keep its order.
///
/// A cell of a dynamic program adds up terms from earlier tiles and from its own. In their original
/// order, the first term that has to wait holds back all that follow it.
pub fn advice_on_sums(
    scop: &Scop,
    part: &Tree,
    reordering: Reordering,
    staying: f64,
) -> Option<String> {
    let may_swap = |id, reordering| scop.reorderable_accumulator(id, reordering).is_some();
    let mut statements = part.statements().into_iter();
    let ordered =
        statements.find(|&id| may_swap(id, Reordering::All) && !may_swap(id, reordering))?;
    let name = &scop[ordered].name;
    (staying < USEFUL_SHARE).then(|| {
        format!("the order of {name}'s floating-point updates holds the others back, so --reassociate would help")
    })
}

/// The share of the instances that have not `moved`.
fn share_staying(part: &Tree, moved: &[Leaf], sizes: &[(String, i64)]) -> Result<Count> {
    let mut all = Vec::new();
    let mut all_gone = Vec::new();
    for leaf in part.leaves() {
        let mut gone = leaf.instances.space()?.empty()?;
        for piece in moved
            .iter()
            .filter(|piece| piece.statement == leaf.statement)
        {
            gone = gone.union(&piece.instances)?;
        }
        all.push(leaf.instances.clone());
        all_gone.push(gone);
    }
    let total = Count::of(&all, sizes)?;
    let mut staying = Count::of(&all_gone, sizes)?;
    staying.value = total.value - staying.value;
    Ok(staying.share_of(total))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example, SQUARE};

    /// The verified outline of the corrected tiles, and the reasons for them.
    fn corrected(example: Example, parallelism: Parallelism) -> (String, String) {
        let mut example = example.with_tile_sizes(&[4]);
        example.options.closure.parallelism = parallelism;
        let mut rationale = Rationale::default();
        let tree = tile_and_correct(
            example.input(),
            &example.root(),
            example.order(),
            &mut rationale,
        );
        (
            example.verified(&tree.unwrap().unwrap()),
            rationale.reasons.join("\n"),
        )
    }

    #[test]
    fn legal_tiles_stay_and_run_in_wavefronts() {
        let (outline, reasons) = corrected(examples::recurrence(), Parallelism::Wavefronts);
        assert!(
            outline.starts_with("wavefronts parallel tiles(4)"),
            "{outline}"
        );
        assert!(reasons.ends_with("are legal as they are"), "{reasons}");
    }

    #[test]
    fn the_tiles_of_a_stencil_are_corrected() {
        let (outline, reasons) = corrected(examples::stencil(), Parallelism::Wavefronts);
        assert!(outline.contains("tiles(4)"), "{outline}");
        assert!(reasons.contains("corrected by"), "{reasons}");
    }

    #[test]
    fn threads_share_slices_if_there_are_several() {
        let rows = Example::new(&[(SQUARE, "A[i][j] = A[i][j - 1];")]);
        let (outline, _) = corrected(rows, Parallelism::Slices);
        assert!(outline.starts_with("parallel loop"), "{outline}");
        let (_, reasons) = corrected(examples::recurrence(), Parallelism::Slices);
        assert!(reasons.contains("so wavefronts stand in"), "{reasons}");
    }

    #[test]
    fn threads_share_the_levels_of_the_free_schedule() {
        let (outline, reasons) = corrected(examples::recurrence(), Parallelism::Free);
        assert!(
            outline.starts_with("wavefronts parallel tiles(4)"),
            "{outline}"
        );
        assert!(reasons.contains("threads share the levels"), "{reasons}");
    }
}
