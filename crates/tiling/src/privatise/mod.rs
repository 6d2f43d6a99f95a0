//! Storage of its own for each use of a scalar or small array, so that reuse does not order loops.
//!
//! ```text
//! for i { s = 0;  for j { s += A[i][j] }  y[i] = s }        every i reuses s
//! for i { s[i] = 0;  for j { s[i] += A[i][j] }  y[i] = s[i] }
//! ```
//!
//! A *web* is a set of statements that pass values through the array to each other. A statement
//! that passes none on gets a variable for each instance. Any other web gets a new array, with a
//! dimension for each loop that no value crosses. This is a limited form of Feautrier's "Array
//! expansion", 1988: the new array never grows faster than the user's own.
//!
//! This module decides, with `expansion` for the loops, and `rewrite` changes the program.

mod expansion;
mod rewrite;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use tilewright_isl::with_budget;
use tilewright_model::verify::Program;
use tilewright_model::{
    Array, ArrayId, Dataflow, Error, Result, Scop, StatementId, Storage, Touch,
};

use crate::budget::BUDGET;
use crate::options::Options;

use expansion::subscripts_to_add;
use rewrite::Rewriter;

/// The program with its temporaries privatised, and what was done to each.
pub fn privatise(original: &Scop, options: &Options) -> Result<(Program, Vec<String>)> {
    let mut scop = original.clone();
    let mut reasons = Vec::new();
    for array in original.array_ids() {
        if !original.is_written(array) {
            continue;
        }
        // The rewriter works on a copy, which is dropped if isl gives up half way.
        let mut rewriter = Rewriter::new(original, scop.clone(), array);
        match with_budget(BUDGET, || {
            privatise_array(original, options, array, &mut rewriter)
        }) {
            Ok(()) => {
                scop = rewriter.scop;
                reasons.extend(rewriter.reasons);
            }
            Err(Error::GaveUp(failure)) => {
                reasons.push(format!(
                    "{} keeps its storage: {failure}",
                    original[array].name
                ));
            }
            Err(error) => return Err(error),
        }
    }
    if options.is_one_process {
        allow_speculation(&mut scop)?;
    }
    Ok((Program::rewritten(original, scop)?, reasons))
}

/// An update under a condition on data can run in vectors if making its accesses regardless does no
/// harm. So it is for reads of elements that surely exist, and for the writes to our own arrays.
fn allow_speculation(scop: &mut Scop) -> Result<()> {
    for statement in scop.statement_ids() {
        for id in scop.access_ids(statement) {
            let access = &scop[id];
            let is_ours = scop[access.array].storage == Storage::Temporary;
            if access.conditional && (is_ours || !access.writes()) && scop.surely_has(access)? {
                scop[statement].accesses[id.position].conditional = false;
            }
        }
    }
    Ok(())
}

fn privatise_array(
    scop: &Scop,
    options: &Options,
    array: ArrayId,
    rewriter: &mut Rewriter,
) -> Result<()> {
    let accesses = || scop.accesses_to(array).map(|(_, access)| access);
    let users = scop
        .accesses_to(array)
        .map(|(id, _)| id)
        .dedup()
        .collect_vec();
    let is_scalar = scop[array].rank() == 0;
    // A scalar that each statement writes before it reads needs no dataflow analysis.
    if is_scalar && !scop[array].live_out && accesses().all(|access| !access.exposed) {
        for user in users {
            rewriter.make_private(user, None)?;
        }
        return Ok(());
    }
    let highest_rank = scop.arrays.iter().map(Array::rank).max().unwrap_or(0);
    let spare_dimensions = highest_rank - scop[array].rank();
    let is_among_largest = !is_scalar && spare_dimensions == 0;
    if is_among_largest || !accesses().all(|access| access.is_affine()) {
        return Ok(());
    }

    let dataflow = Dataflow::of(scop, array)?;
    let webs = find_webs(scop, users, &dataflow);
    for web in &webs {
        let is_in_web = |touch: &&Touch| web.contains(&touch.statement);
        // A web that reads a value from before the region needs the user's array.
        if dataflow.live_in.iter().any(|touch| is_in_web(&touch)) {
            continue;
        }
        let last_writes = dataflow.live_out.iter().filter(is_in_web).collect_vec();
        let passes_values = dataflow.flows.iter().any(|flow| web.contains(&flow.sink));
        if passes_values {
            let added = subscripts_to_add(scop, array, web, &dataflow, spare_dimensions)?;
            // A copy for each thread is far smaller. Only a product gains from all being there at once.
            let dimensions = added.len() + scop[array].rank();
            let is_product = web
                .iter()
                .any(|id| scop[*id].iterators.len() > dimensions && scop[*id].reduction.is_some());
            if !is_scalar && !is_product && options.is_free_choice() {
                continue;
            }
            // Without new dimensions, a scalar of its own still frees a web from the others.
            if !added.is_empty() || (is_scalar && webs.len() > 1) {
                rewriter.expand(web, &added, &last_writes)?;
            }
        } else if is_scalar && !scop[web[0]].iterators.is_empty() {
            rewriter.make_private(web[0], last_writes.first().copied())?;
        }
    }
    Ok(())
}

/// The `users` of an array, grouped by the flows of values between them.
fn find_webs(scop: &Scop, users: Vec<StatementId>, dataflow: &Dataflow) -> Vec<Vec<StatementId>> {
    let mut joined = UnionFind::new(scop.statements.len());
    for flow in &dataflow.flows {
        joined.union(flow.source.0, flow.sink.0);
    }
    let webs = users.into_iter().into_group_map_by(|id| joined.find(id.0));
    webs.into_values().sorted().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{Example, LINE};

    /// The storage and rank of each array that privatisation adds, and the number of statements.
    fn privatised(example: &Example) -> (Vec<(Storage, usize)>, usize) {
        let (program, _) = privatise(&example.scop, &example.options).unwrap();
        let added = &program.scop().arrays[example.scop.arrays.len()..];
        let added = added.iter().map(|array| (array.storage, array.rank()));
        (added.collect(), program.scop().statements.len())
    }

    #[test]
    fn a_scalar_within_one_statement_becomes_private() {
        let example = Example::new(&[(LINE, "s = A[i]; B[i] = s * s;")]);
        assert_eq!(privatised(&example), (vec![(Storage::Private, 0)], 1));
    }

    #[test]
    fn a_scalar_between_statements_gains_a_dimension_and_is_copied_back() {
        let statements = [(LINE, "s = A[i];"), ("T[i] : 1 <= i < N", "B[i] = s;")];
        let example = Example::ordered("S[i] -> [i, 0]; T[i] -> [i, 1]", &statements);
        assert_eq!(privatised(&example), (vec![(Storage::Temporary, 1)], 3));
    }

    #[test]
    fn a_scalar_that_carries_a_value_into_the_region_stays() {
        let example = Example::new(&[(LINE, "s += A[i];")]);
        assert_eq!(privatised(&example), (vec![], 1));
    }
}
