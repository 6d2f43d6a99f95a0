//! From the syntax of a region of C to its polyhedral model. This crate knows nothing of libclang.
//!
//! [`extract`] takes the small typed [`syntax`] that a front end has made of
//!
//! ```c
//! for (int i = 1; i < grid->n; i++)
//!   A[i] = A[i - 1];
//! ```
//!
//! and gives two things. The `Scop` has a parameter `grid_n`, the domain
//! `{ S0[i] : 0 < i < grid_n }`, two accesses and a loop. The `Site` ties it to the user's file: it
//! says that `grid_n` is `grid->n`, that `A` starts at `&A[0]`, and that `grid != 0` must hold.
//!
//! The approach is that of pet (Verdoolaege and Grosser, "Polyhedral Extraction Tool", 2012). Loops
//! and conditions that are affine shape the domains, and those that depend on data become part of a
//! statement's body. Where C's integers could wrap around, the model assumes that they do not, and
//! the generated code tests the assumption.
//!
//! Before that, a few passes rewrite habits of C that would hide an affine loop. Each has a module,
//! and [`extract`] lists them in order.

mod counters;
mod extractor;
mod extremes;
mod flags;
mod flat;
mod jams;
mod operands;
mod planes;
mod prune;
mod selects;
mod strips;
pub mod syntax;
mod tables;
#[cfg(test)]
mod tests;
mod trips;
pub mod turns;
mod windows;

use tilewright_c::Site;
use tilewright_model::{Result, Scop, Span, Tree};

use crate::extractor::Extractor;
use crate::flat::Shapes;
use crate::syntax::RegionSyntax;

/// Splitting a flat loop gives further arrays rows, which may split further loops.
const MOST_ROUNDS_OF_SPLITTING: usize = 3;

/// The model of a region, and the C text that connects it to the code around the region.
pub fn extract(region: RegionSyntax) -> Result<(Scop, Site)> {
    let mut written_loops = Vec::new();
    for statement in &region.statements {
        statement.list_loops(&mut written_loops);
    }
    // Jammed loops have a model as they stand too, which serves if the plain ones have none.
    if let Some((plain, jammed)) = jams::undo(&region)
        && let Ok((scop, mut site)) = rewrite_and_walk(plain, &written_loops)
        && jams::are_independent(&scop, &site.loops, &jammed)?
    {
        site.is_rewritten = true;
        return Ok((scop, site));
    }
    rewrite_and_walk(region, &written_loops)
}

fn rewrite_and_walk(mut region: RegionSyntax, written_loops: &[Span]) -> Result<(Scop, Site)> {
    selects::rewrite(&mut region);
    let has_closed_forms = counters::substitute(&mut region);
    let has_strips = strips::merge(&mut region)?;
    windows::unroll(&mut region);
    planes::separate(&mut region)?;
    operands::substitute(&mut region);
    flags::rewrite(&mut region);
    extremes::defer_first_candidates(&mut region);

    let (mut extractor, mut order) = walk(&region, Shapes::default())?;
    for _ in 0..MOST_ROUNDS_OF_SPLITTING {
        if !extractor.has_mixed_shapes {
            break;
        }
        (extractor, order) = walk(&region, extractor.shapes)?;
    }
    let (scop, mut site) = extractor.finish(&region, order, written_loops)?;
    site.is_rewritten = has_closed_forms || has_strips;
    Ok((scop, site))
}

/// The rows of a flat array are known only once all its subscripts have been seen. So the region
/// is walked again for as long as an attempt changes our idea of them. Loops through whole arrays
/// are split at the rows of `earlier_shapes`.
fn walk(region: &RegionSyntax, earlier_shapes: Shapes) -> Result<(Extractor, Tree)> {
    let mut shapes = Shapes::default();
    loop {
        let mut extractor = Extractor::new(region, shapes, earlier_shapes.clone());
        let order = extractor.region(region)?;
        if extractor.shapes.settle() {
            return Ok((extractor, order));
        }
        shapes = extractor.shapes;
    }
}
