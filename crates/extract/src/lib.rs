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

mod counters;
mod extractor;
mod flat;
mod prune;
pub mod syntax;
#[cfg(test)]
mod tests;
mod windows;

use tilewright_c::Site;
use tilewright_model::{Result, Scop};

use crate::extractor::Extractor;
use crate::flat::Shapes;
use crate::syntax::RegionSyntax;

/// The model of a region, and the C text that connects it to the code around the region.
pub fn extract(mut region: RegionSyntax) -> Result<(Scop, Site)> {
    let mut written_loops = Vec::new();
    for statement in &region.statements {
        statement.list_loops(&mut written_loops);
    }
    let has_closed_forms = counters::substitute(&mut region);
    region.statements = windows::unroll(&region);
    // The rows of a flat array are known only once all its subscripts have been seen. So the region
    // is extracted again for as long as an attempt changes our idea of them.
    let mut shapes = Shapes::default();
    loop {
        let mut extractor = Extractor::new(&region, shapes);
        let order = extractor.region(&region)?;
        if extractor.shapes.settle() {
            let (scop, mut site) = extractor.finish(&region, order, &written_loops)?;
            site.has_closed_forms = has_closed_forms;
            return Ok((scop, site));
        }
        shapes = extractor.shapes;
    }
}
