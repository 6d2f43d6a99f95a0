//! Checks the subtrees that have private copies of arrays.
//!
//! Each run of a subtree that is marked `Private` starts with fresh copies, and drops them at its
//! end. That changes nothing if every value which passes through those arrays in the subtree is
//! written and read within one run:
//!
//! ```text
//! for k: { S: t[i] = A[k][i];  T: B[k][i] = t[i] + t[i + 1]; }      t may be private to each k
//! ```
//!
//! Accesses to different copies then have no conflict, which `order` takes into account.

use itertools::Itertools;
use tilewright_isl::Map;

use super::examples::{require_no_wrong_reader, require_no_wrong_result};
use crate::dataflow::Dataflow;
use crate::error::Result;
use crate::ids::ArrayId;
use crate::scop::Scop;
use crate::tree::{Mark, Path, Step, Tree};

/// Those of `pairs`, from the leaf of one path to that of another, that see one copy of `array`.
/// The array itself counts as a copy.
pub(super) fn with_same_copy(
    tree: &Tree,
    array: ArrayId,
    [from, to]: [&Path; 2],
    pairs: &Map,
) -> Result<Map> {
    let route = |path: &Path| {
        let count = tree.steps_to_copy(path, array)?;
        Some(path.steps[..count].iter().map(Step::child).collect_vec())
    };
    if route(from) != route(to) {
        return Ok(pairs.subtract(pairs)?);
    }
    let mut tied = pairs.clone();
    for step in &from.steps[..tree.steps_to_copy(from, array).unwrap_or(0)] {
        if let Step::Loop(around) = step {
            let at_source = around.of(from.leaf.statement);
            tied = tied.intersect(&at_source.eq_map(around.of(to.leaf.statement))?)?;
        }
    }
    Ok(tied)
}

pub(super) fn check(scop: &Scop, tree: &Tree) -> Result<()> {
    let paths = tree.paths();
    for array in private_arrays(tree).into_iter().unique() {
        let dataflow = Dataflow::of(scop, array)?;
        for flow in &dataflow.flows {
            let sources = paths
                .iter()
                .filter(|path| path.leaf.statement == flow.source);
            let sinks = paths.iter().filter(|path| path.leaf.statement == flow.sink);
            for (from, to) in sources.cartesian_product(sinks) {
                let leaving = flow.instances()?.intersect_domain(&from.leaf.instances)?;
                let pairs = leaving.intersect_range(&to.leaf.instances)?;
                let lost = pairs.subtract(&with_same_copy(tree, array, [from, to], &pairs)?)?;
                require_no_wrong_reader(&lost.range()?, &scop[array])?;
            }
        }
        for path in &paths {
            if tree.steps_to_copy(path, array).is_some() {
                check_ends(scop, array, &dataflow, path)?;
            }
        }
    }
    Ok(())
}

/// A leaf that works on a copy reads no value from before the region, and leaves none behind.
fn check_ends(scop: &Scop, array: ArrayId, dataflow: &Dataflow, path: &Path) -> Result<()> {
    let leaf = path.leaf;
    for read in dataflow
        .live_in
        .iter()
        .filter(|read| read.statement == leaf.statement)
    {
        let readers = read.relation.domain()?.intersect(&leaf.instances)?;
        require_no_wrong_reader(&readers, &scop[array])?;
    }
    for write in dataflow
        .live_out
        .iter()
        .filter(|write| write.statement == leaf.statement)
    {
        require_no_wrong_result(&leaf.instances.apply(&write.relation)?)?;
    }
    Ok(())
}

fn private_arrays(tree: &Tree) -> Vec<ArrayId> {
    let mut arrays = tree
        .children()
        .iter()
        .flat_map(private_arrays)
        .collect_vec();
    if let Tree::Mark(Mark::Private(own), _) = tree {
        arrays.extend(own);
    }
    arrays
}
