//! Conflicts: two accesses to one array, of which at least one writes.
//!
//! In `S: A[i] = A[i - 1]`, the write conflicts with the read on the pairs `{ S[i] -> S[i + 1] }`.
//! This is all that the verifier and dependence analysis know in common about memory.

use tilewright_isl::Map;

use crate::error::Result;
use crate::ids::{AccessId, ArrayId, StatementId};
use crate::reduction::{ReductionOp, Reordering};
use crate::scop::Scop;

pub(crate) struct Conflict {
    pub array: ArrayId,
    pub first: AccessId,
    pub second: AccessId,
    /// Whether both are the accumulators of reductions that may swap.
    pub commutes: bool,
}

impl Conflict {
    /// `{ a -> b : first(a) = second(b) }`, whichever of `a` and `b` runs first.
    pub fn pairs(&self, scop: &Scop) -> Result<Map> {
        Ok(scop[self.first]
            .relation
            .meets(&scop[self.second].relation)?)
    }
}

/// The conflicts of an access of `source` with an access of `sink`.
pub(crate) fn conflicts(
    scop: &Scop,
    source: StatementId,
    sink: StatementId,
    reordering: Reordering,
) -> Vec<Conflict> {
    let mut found = Vec::new();
    for first in scop.access_ids(source) {
        let array = scop[first].array;
        if !scop.is_shared(array) {
            continue;
        }
        for second in scop.access_ids(sink) {
            let one_writes = scop[first].writes() || scop[second].writes();
            if scop[second].array != array || !one_writes {
                continue;
            }
            let operator = reorderable_operator(scop, first, reordering);
            let commutes =
                operator.is_some() && operator == reorderable_operator(scop, second, reordering);
            found.push(Conflict {
                array,
                first,
                second,
                commutes,
            });
        }
    }
    found
}

/// The operator of the reduction whose accumulator `access` is, if its updates may swap.
fn reorderable_operator(
    scop: &Scop,
    access: AccessId,
    reordering: Reordering,
) -> Option<ReductionOp> {
    if scop.reorderable_accumulator(access.statement, reordering) != Some(access) {
        return None;
    }
    Some(scop[access.statement].reduction?.operator)
}
