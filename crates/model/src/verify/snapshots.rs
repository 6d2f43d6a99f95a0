//! Checks a program in which some reads go to copies.
//!
//! It has the original's statements under the same numbers, and further ones that each copy an
//! element into a new array. A read of that array stands for the read that the copy made:
//!
//! ```text
//! for k: for i: S: D[i] = D[i] + D[k];
//! for k: { C: P[k] = D[k];  for i < k: S: D[i] = D[i] + P[k]; .. }
//! ```
//!
//! So the copy must have read the element that the original reads, and have seen the same write.

use tilewright_isl::{Map, UnionMap};

use super::examples::require_no_wrong_reader;
use super::storage::{difference, sources};
use crate::access::Access;
use crate::dataflow::Dataflow;
use crate::error::{Error, Result};
use crate::ids::AccessId;
use crate::scop::{Scop, Statement};

pub(super) fn check(original: &Scop, with_copies: &Scop) -> Result<()> {
    for access in original
        .statement_ids()
        .flat_map(|id| original.access_ids(id))
    {
        if with_copies[access].array != original[access].array {
            check_read(original, with_copies, access)?;
        }
    }
    Ok(())
}

/// The read of a statement that copies from one of the original's arrays to a new one.
fn copied<'a>(original: &Scop, copy: &'a Statement) -> Result<&'a Access> {
    let is_new = |access: &Access| access.array.0 >= original.arrays.len();
    match &copy.accesses[..] {
        [target, source] if is_new(target) && !source.writes() => Ok(source),
        _ => Err(Error::Internal(format!("{} is no copy", copy.name))),
    }
}

fn check_read(original: &Scop, with_copies: &Scop, read: AccessId) -> Result<()> {
    let old = &original[read];
    if old.writes() {
        return require_no_wrong_reader(&old.relation.domain()?, &original[old.array]);
    }
    let of_new_array = Dataflow::of(with_copies, with_copies[read].array)?;
    let of_old_array = Dataflow::of(with_copies, old.array)?;
    let copy_to_reader = sources(&of_new_array, read.statement, &with_copies[read])?;

    let mut elements: Vec<Map> = Vec::new();
    let mut writes: Vec<Map> = Vec::new();
    for copy in with_copies.statement_ids().skip(original.statements.len()) {
        let source = copied(original, &with_copies[copy])?;
        elements.extend(
            source
                .relation
                .reverse()?
                .to_union()?
                .apply_range(&copy_to_reader)?
                .maps()?,
        );
        writes.extend(
            sources(&of_old_array, copy, source)?
                .apply_range(&copy_to_reader)?
                .maps()?,
        );
    }
    // Each relates something to the readers.
    let expected_elements = old.relation.reverse()?.to_union()?;
    let expected_writes = sources(&Dataflow::of(original, old.array)?, read.statement, old)?;
    for (seen, expected) in [(elements, expected_elements), (writes, expected_writes)] {
        if let Some(wrong) = difference(&UnionMap::from_maps(&seen)?, &expected)? {
            require_no_wrong_reader(&wrong.range()?, &original[old.array])?;
        }
    }
    Ok(())
}
