//! A call of a subtree's function on copies of the arrays that are private to it.
//!
//! A copy has room for just the subscripts that this run of the subtree uses:
//!
//! ```c
//! tw_array tw_copies[] = {{.bytes = sizeof(float), .rank = 1}};
//! tw_start_ranges(tw_copies, 1);
//! tw_reach(&tw_copies[0].used[0], 512 * x_tile - 1, 512 * x_tile + 512);
//! tw_allocate_copies(tw_copies, 1);
//! tw_tile0(n, x_tile, in, tw_copies[0].base, out);
//! tw_release_copies(tw_copies);
//! ```

use tilewright_c::{self as c, Expr, Initializer, Stmt, Type, call, field, name};
use tilewright_isl::{Dim, Set};
use tilewright_model::{ArrayId, Result, Scop, Tree};

use super::Processor;
use crate::descriptors::Widenings;

const COPIES: &str = "tw_copies";

/// `call` runs `body`, and passes each array under its own name. `context` holds meanwhile.
pub fn around_call(
    processor: &Processor,
    arrays: &[ArrayId],
    body: &Tree,
    context: &Set,
    mut call: Expr,
) -> Result<Vec<Stmt>> {
    let Processor { scop, layouts, .. } = processor;
    let mut rows = Vec::new();
    let mut widenings = Widenings::default();
    for (position, array) in arrays.iter().copied().enumerate() {
        let declared = &scop[array];
        let bytes = field("bytes", Type::Data(declared.element).size());
        let row = c::record([bytes, field("rank", declared.rank())]);
        rows.push(Initializer::from(row).with_comment(&declared.name));

        let copy = name(COPIES).at(position);
        let used = written_elements(scop, array, body)?;
        for dimension in 0..declared.rank() {
            let range = copy.clone().member("used").at(dimension);
            widenings.add(
                range,
                &subscripts_along(&used, dimension)?.gist_params(context)?,
            )?;
        }
        for (variable, value) in layouts.variables_from(array, &copy) {
            call.rewrite(&mut |argument| {
                if *argument == name(variable) {
                    *argument = value.clone();
                }
            });
        }
    }
    let count = arrays.len();
    let mut block = vec![
        c::comment("Copies of its own, of just the elements that it uses."),
        c::variable(Type::named("tw_array").array(), COPIES, Expr::List(rows)),
        call!("tw_start_ranges", COPIES, count).into(),
    ];
    block.extend(widenings.into_statements());
    block.push(call!("tw_allocate_copies", COPIES, count).into());
    block.push(call.into());
    block.push(call!("tw_release_copies", COPIES).into());
    Ok(block)
}

/// All that `body` reads of a private array, it has written before.
fn written_elements(scop: &Scop, array: ArrayId, body: &Tree) -> Result<Set> {
    let mut written = scop[array].space()?.empty()?;
    for leaf in body.leaves() {
        for access in &scop[leaf.statement].accesses {
            if access.array == array && access.writes() {
                written = written.union(&leaf.instances.apply(&access.relation)?)?;
            }
        }
    }
    Ok(written)
}

fn subscripts_along(elements: &Set, dimension: usize) -> Result<Set> {
    let later = elements.rank()? - dimension - 1;
    let prefixes = elements.project_out(Dim::Set, dimension + 1, later)?;
    Ok(prefixes
        .project_out(Dim::Set, 0, dimension)?
        .remove_divs()?
        .coalesce()?)
}
