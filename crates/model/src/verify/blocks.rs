//! Checks the nests whose accumulators are kept in registers.
//!
//! Inside a nest that is marked `Registers` or `Accumulator`, a back end loads each *cell* (an
//! element that is updated) once, applies its updates, and stores it at the end. Memory is stale
//! meanwhile. So within one run of the nest, only a cell's own updates may touch it, and only
//! through the access that writes it. `C[i][j] += A[i][k] * B[k][j]` passes, and
//! `A[i][j] += A[i][k] * A[k][j]` does not where `k` can equal `i` or `j`.

use tilewright_isl::Map;

use super::examples::{Fault, require_no_wrong_reader, require_none};
use crate::conflict::Conflict;
use crate::error::Result;
use crate::scop::Scop;
use crate::tree::{Leaf, Loop, Mark, Path, Tree};

/// `outer` holds the loops around `tree`.
pub(super) fn check<'a>(scop: &Scop, tree: &'a Tree, outer: &mut Vec<&'a Loop>) -> Result<()> {
    if let Tree::Mark(mark @ (Mark::Registers(_) | Mark::Accumulator), nest) = tree {
        for path in nest.paths() {
            check_nest(scop, mark, &path, outer)?;
        }
    }
    let depth = outer.len();
    if let Tree::Loop(around, _) = tree {
        outer.push(around);
    }
    for child in tree.children() {
        check(scop, child, outer)?;
    }
    outer.truncate(depth);
    Ok(())
}

/// `path` leads from the mark to the update.
fn check_nest(scop: &Scop, mark: &Mark, path: &Path, outer: &[&Loop]) -> Result<()> {
    let leaf = path.leaf;
    let run_of = leaf.iterations(outer.iter().copied())?;
    if *mark == Mark::Accumulator {
        check_one_cell(scop, leaf, outer)?;
    }
    let cell_of = cell_of(mark, path)?;
    for write in scop
        .access_ids(leaf.statement)
        .filter(|access| scop[*access].writes())
    {
        let array = scop[write].array;
        for other in scop.access_ids(leaf.statement) {
            if scop[other].array != array {
                continue;
            }
            let conflict = Conflict {
                array,
                first: write,
                second: other,
                commutes: false,
            };
            let mut clashes = conflict.pairs(scop)?.intersect(&run_of.meets(&run_of)?)?;
            if other == write {
                clashes = clashes.subtract(&cell_of.meets(&cell_of)?)?;
            }
            require_none(scop, &clashes, Some(&conflict), Fault::Raced)?;
        }
    }
    Ok(())
}

/// `{ instance -> its iterations of the row and column loops }`. An `Accumulator` has neither.
fn cell_of(mark: &Mark, path: &Path) -> Result<Map> {
    let mut rows_and_columns = Vec::new();
    if let Mark::Registers(block) = mark {
        for (depth, around) in path.loops().enumerate() {
            if !block.step_range().contains(&(block.fixed + depth)) {
                rows_and_columns.push(around);
            }
        }
    }
    path.leaf.iterations(rows_and_columns)
}

/// Within one iteration of `outer`, all instances write the same element.
fn check_one_cell(scop: &Scop, leaf: &Leaf, outer: &[&Loop]) -> Result<()> {
    let run_of = leaf.iterations(outer.iter().copied())?;
    for write in scop[leaf.statement]
        .accesses
        .iter()
        .filter(|access| access.writes())
    {
        let same_run = run_of.meets(&run_of)?;
        let same_element = write.relation.meets(&write.relation)?;
        let strays = same_run.subtract(&same_element)?.range()?;
        if !strays.is_empty()? {
            require_no_wrong_reader(&strays, &scop[write.array])?;
        }
    }
    Ok(())
}
