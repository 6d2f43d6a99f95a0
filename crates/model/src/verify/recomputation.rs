//! Checks a program in which some instances run several times.
//!
//! Its statements may have further coordinates after the original's, such as the number of a tile.
//! An instance then *stands for* the original instance that has its leading coordinates.
//!
//! ```text
//! for i: S: t[i] = A[i];    for i: T: B[i] = t[i - 1] + t[i + 1];
//! for tile: { S[i, tile] for the i that the tile needs;  T[i, tile] for its own i }
//! ```
//!
//! Each read must see the write of an instance that stands for its source in the original. By
//! induction, every instance then computes the value of the one that it stands for. The last write
//! of each element must stand for the original's last write, too.

use tilewright_isl::{Dim, Map, UnionMap};

use super::examples::{require_no_wrong_reader, require_no_wrong_result};
use super::storage::{difference, sources};
use crate::dataflow::Dataflow;
use crate::error::Result;
use crate::ids::{ArrayId, StatementId};
use crate::scop::Scop;

pub(super) fn check(original: &Scop, repeated: &Scop) -> Result<()> {
    let mut projections = Vec::new();
    for statement in original.statement_ids() {
        projections.push(stands_for(original, repeated, statement)?);
    }
    let stands_for = UnionMap::from_maps(&projections)?;
    let is_changed = |id: StatementId| repeated[id].iterators.len() > original[id].iterators.len();
    for array in original.array_ids() {
        let has_changed_user = original.accesses_to(array).any(|(id, _)| is_changed(id));
        if has_changed_user && original.is_shared(array) && original.is_written(array) {
            check_array(original, repeated, array, &stands_for)?;
        }
    }
    Ok(())
}

/// `{ instance of repeated -> its leading coordinates }`.
fn stands_for(original: &Scop, repeated: &Scop, statement: StatementId) -> Result<Map> {
    let kept = original[statement].iterators.len();
    let added = repeated[statement].iterators.len() - kept;
    let leading = repeated[statement]
        .domain
        .identity()?
        .project_out(Dim::Out, kept, added)?;
    Ok(leading.with_name(Dim::Out, &original[statement].name)?)
}

fn check_array(
    original: &Scop,
    repeated: &Scop,
    array: ArrayId,
    stands_for: &UnionMap,
) -> Result<()> {
    let before = Dataflow::of(original, array)?;
    let after = Dataflow::of(repeated, array)?;
    for read in original
        .statement_ids()
        .flat_map(|id| original.access_ids(id))
    {
        if original[read].array != array || !original[read].reads() {
            continue;
        }
        let seen = sources(&after, read.statement, &repeated[read])?.apply_domain(stands_for)?;
        let expected = sources(&before, read.statement, &original[read])?;
        let expected = expected.apply_range(&stands_for.reverse()?)?;
        if let Some(wrong) = difference(&seen, &expected)? {
            require_no_wrong_reader(&wrong.range()?, &original[array])?;
        }
    }
    let last_writes = |dataflow: &Dataflow| {
        UnionMap::from_maps(dataflow.live_out.iter().map(|write| &write.relation))
    };
    let seen = last_writes(&after)?.apply_domain(stands_for)?;
    match difference(&seen, &last_writes(&before)?)? {
        Some(wrong) => require_no_wrong_result(&wrong.range()?),
        None => Ok(()),
    }
}
