//! Checks that privatised and expanded storage carries the original's values.
//!
//! A rewrite sends some accesses of an array to other arrays, its *homes*, and may add statements
//! that copy values back at the end:
//!
//! ```text
//! for i: { S: t = A[i];  T: B[i] = t; }
//! for i: { S: u[i] = A[i];  T: B[i] = u[i]; }   t = u[n - 1];
//! ```
//!
//! The dataflow of both programs is compared. Each read must see the same instance's write as
//! before, and each element must be left with the same instance's value.

use itertools::Itertools;
use tilewright_isl::{Map, Set, UnionMap};

use super::examples::{require_no_wrong_reader, require_no_wrong_result};
use crate::access::Access;
use crate::dataflow::{Dataflow, Touch};
use crate::error::Result;
use crate::ids::{AccessId, ArrayId, StatementId};
use crate::scop::Scop;

/// The dataflow of one array of the original, and that of its homes after the rewrite.
struct Comparison<'a> {
    original: &'a Scop,
    rewritten: &'a Scop,
    array: ArrayId,
    before: Dataflow,
    /// A private home has no entry, since no value passes through it from instance to instance.
    after: Vec<(ArrayId, Dataflow)>,
}

pub(super) fn check(original: &Scop, rewritten: &Scop) -> Result<()> {
    for array in original.array_ids() {
        let accesses = original
            .statement_ids()
            .flat_map(|statement| original.access_ids(statement))
            .filter(|access| original[*access].array == array)
            .collect_vec();
        let new_arrays = accesses.iter().map(|access| rewritten[*access].array);
        let homes = new_arrays.chain([array]).unique().collect_vec();
        let is_read =
            original[array].live_out || accesses.iter().any(|access| original[*access].exposed);
        if homes == [array] || !is_read {
            continue;
        }

        let before = Dataflow::of(original, array)?;
        let mut after = Vec::new();
        for home in homes {
            if rewritten.is_shared(home) {
                after.push((home, Dataflow::of(rewritten, home)?));
            }
        }
        let comparison = Comparison {
            original,
            rewritten,
            array,
            before,
            after,
        };
        for access in accesses {
            if original[access].reads()
                && let Some(readers) = comparison.wrong_readers(access)?
            {
                require_no_wrong_reader(&readers, &original[array])?;
            }
        }
        comparison.check_results()?;
    }
    Ok(())
}

impl Comparison<'_> {
    fn dataflow_after(&self, home: ArrayId) -> Option<&Dataflow> {
        let (_, dataflow) = self.after.iter().find(|(array, _)| *array == home)?;
        Some(dataflow)
    }

    /// Some instances for which the read has another source than in the original, if there are any.
    fn wrong_readers(&self, read: AccessId) -> Result<Option<Set>> {
        let old = &self.original[read];
        let new = &self.rewritten[read];
        let Some(dataflow) = self.dataflow_after(new.array) else {
            return Ok(Some(old.relation.domain()?));
        };
        let seen = sources(dataflow, read.statement, new)?;
        let expected = sources(&self.before, read.statement, old)?;
        // Only the array itself holds the values from before the region.
        let reads_live_in = self
            .before
            .live_in
            .iter()
            .any(|touch| touch.statement == read.statement);
        if reads_live_in && new.array != self.array {
            return Ok(Some(old.relation.domain()?));
        }
        match difference(&seen, &expected)? {
            Some(pairs) => Ok(Some(pairs.range()?)),
            None => Ok(None),
        }
    }

    /// Each element has the same last writer, once the final copies are traced back.
    fn check_results(&self) -> Result<()> {
        let mut last_writes = Vec::new();
        if let Some(dataflow) = self.dataflow_after(self.array) {
            for write in &dataflow.live_out {
                let is_added_copy = write.statement.0 >= self.original.statements.len();
                if is_added_copy {
                    last_writes.extend(self.trace_back(write)?);
                } else {
                    last_writes.push(write.relation.clone());
                }
            }
        }
        let expected =
            UnionMap::from_maps(self.before.live_out.iter().map(|write| &write.relation))?;
        let Some(wrong) = difference(&UnionMap::from_maps(&last_writes)?, &expected)? else {
            return Ok(());
        };
        require_no_wrong_result(&wrong.range()?)
    }

    /// `{ w -> e : the copy stores in e the value that w wrote }`.
    fn trace_back(&self, copy: &Touch) -> Result<Vec<Map>> {
        let mut writes = Vec::new();
        for access in &self.rewritten[copy.statement].accesses {
            if access.reads()
                && let Some(dataflow) = self.dataflow_after(access.array)
            {
                let to_copy = sources(dataflow, copy.statement, access)?;
                writes.extend(to_copy.apply_range(&copy.relation.to_union()?)?.maps()?);
            }
        }
        Ok(writes)
    }
}

/// `{ w -> r : the access of r reads the value that w wrote }`.
pub(super) fn sources(
    dataflow: &Dataflow,
    reader: StatementId,
    access: &Access,
) -> Result<UnionMap> {
    let mut found = Vec::new();
    for flow in dataflow.flows.iter().filter(|flow| flow.sink == reader) {
        let through_access = flow.relation.intersect_range(&access.relation.wrap()?)?;
        found.push(through_access.range_factor_domain()?);
    }
    Ok(UnionMap::from_maps(&found)?)
}

/// Some pairs that only one of the relations has.
pub(super) fn difference(left: &UnionMap, right: &UnionMap) -> Result<Option<Map>> {
    let only_left = left.subtract(right)?;
    let only_right = right.subtract(left)?;
    for pairs in only_left.union(&only_right)?.maps()? {
        if !pairs.is_empty()? {
            return Ok(Some(pairs));
        }
    }
    Ok(None)
}
