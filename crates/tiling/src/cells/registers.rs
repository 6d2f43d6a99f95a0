//! The loops of updates whose cells do not depend on each other.
//!
//! ```text
//! fixed, [register tiles] rows, steps, columns vectorised
//! ```
//!
//! The mark tells the back end to keep some rows and columns of cells in vector registers while the
//! steps pass. The kinds of loops are explained in `frames`.

use itertools::Itertools;
use tilewright_isl::{Map, PwAff};
use tilewright_model::{Block, Leaf, Loop, Mark, Mode, Result, Scop, Tree};

use crate::frames::Framing;
use crate::place::Place;
use crate::rationale::Rationale;

/// The leaf's instances in register tiles if they are a product, and otherwise [`in_vectors`].
pub fn in_registers(
    scop: &Scop,
    place: &Place,
    framing: &Framing,
    leaf: &Leaf,
    rationale: &mut Rationale,
) -> Tree {
    if !framing.is_product() {
        return in_vectors(framing, leaf);
    }
    let block = Block {
        is_threaded: place.may_start_threads,
        ..framing.block
    };
    let nest = cell_and_step_loops(framing, leaf);
    let reason = format!(
        "a product of {} row, {} column and {} step loops, in register tiles of {} vectors a row",
        block.rows, block.columns, block.steps, block.vectors
    );
    rationale.note(scop, &nest, &reason);
    let marked = Tree::Mark(Mark::Registers(block), Box::new(nest));
    Tree::nest(loops_over(leaf, &framing.fixed), marked)
}

/// The leaf's instances in the order of the framing, with the columns in vector lanes.
pub fn in_vectors(framing: &Framing, leaf: &Leaf) -> Tree {
    Tree::nest(
        loops_over(leaf, &framing.fixed),
        cell_and_step_loops(framing, leaf),
    )
}

fn cell_and_step_loops(framing: &Framing, leaf: &Leaf) -> Tree {
    let functions = [&framing.rows[..], &framing.steps, &framing.columns].concat();
    let mut loops = loops_over(leaf, &functions);
    if let Some(innermost) = loops.last_mut() {
        innermost.mode = Mode::Vector;
    }
    Tree::nest(loops, Tree::Leaf(leaf.clone()))
}

/// A sequential loop around the leaf for each function.
pub fn loops_over(leaf: &Leaf, functions: &[PwAff]) -> Vec<Loop> {
    let loop_over =
        |function: &PwAff| Loop::sequential([(leaf.statement, function.clone())].into());
    functions.iter().map(loop_over).collect()
}

/// Whether the leaf is a product in which all cells make the same steps, and no operand is among
/// the cells.
pub fn is_one_product(scop: &Scop, place: &Place, framing: &Framing, leaf: &Leaf) -> Result<bool> {
    if !framing.is_product() || !has_independent_cells(scop, place, leaf)? {
        return Ok(false);
    }
    let values_of = |functions: &[PwAff]| Map::from_functions(&leaf.instances, functions);
    let outer_of = leaf
        .iterations(&place.outer)?
        .flat_range_product(&values_of(&framing.fixed)?)?;
    let cell_of = values_of(&[&framing.rows[..], &framing.columns].concat())?;
    let step_of = values_of(&framing.steps)?;
    // Both relate an iteration of the outer and fixed loops to pairs of a cell and a step.
    let all_pairs = cell_of
        .apply_domain(&outer_of)?
        .flat_range_product(&step_of.apply_domain(&outer_of)?)?;
    let actual_pairs = cell_of
        .flat_range_product(&step_of)?
        .apply_domain(&outer_of)?;
    Ok(all_pairs.is_subset(&actual_pairs)?)
}

/// Whether no instance has an operand that one of the same iteration of the outer loops writes.
pub fn has_independent_cells(scop: &Scop, place: &Place, leaf: &Leaf) -> Result<bool> {
    let accesses = &scop[leaf.statement].accesses;
    let writes = accesses.iter().filter(|access| access.writes());
    let reads = accesses.iter().filter(|access| !access.writes());
    let outer_of = leaf.iterations(&place.outer)?;
    for (write, read) in writes.cartesian_product(reads) {
        if write.array != read.array {
            continue;
        }
        let conflicts = write.relation.meets(&read.relation)?;
        if !conflicts
            .intersect(&outer_of.meets(&outer_of)?)?
            .is_empty()?
        {
            return Ok(false);
        }
    }
    Ok(true)
}
