//! Checks a program from which some copies are gone, and which may have others.
//!
//! Each statement that computes something has *stand-ins*, which run its instances and may use other
//! arrays. The *origin* of a value is the instance that computed it, or the element that held it at
//! the start, whatever copies it went through:
//!
//! ```text
//! S[0]: B = f(A);  A = B;  S[1]: B = f(A);          S[1] reads a value whose origin is S[0]
//! S[0]: T = f(A);          S[1]: A = f(T);          and so it does here
//! ```
//!
//! Each read must have the same origin in both programs, and so must each element at the end.

use std::collections::BTreeMap;

use tilewright_isl::{Map, UnionMap, UnionSet};

use super::examples::{require_no_wrong_reader, require_no_wrong_result};
use super::storage::{difference, sources};
use crate::access::{Access, Write};
use crate::dataflow::Dataflow;
use crate::error::{Error, Result};
use crate::ids::{ArrayId, StatementId};
use crate::scop::Scop;

/// The most copies that a value may go through.
const LONGEST_CHAIN: usize = 3;

/// A statement of the new program that does what one of the original does, access for access.
#[derive(Debug, Clone)]
pub struct StandIn {
    pub new: StatementId,
    pub old: StatementId,
    /// `{ new instance -> old instance }`.
    pub instances: Map,
}

/// A program with its dataflow, and the statements that values are traced through.
struct Traced<'a> {
    scop: &'a Scop,
    dataflows: BTreeMap<ArrayId, Dataflow>,
    copies: Vec<StatementId>,
}

pub(super) fn check(
    original: &Scop,
    rewritten: &Scop,
    copies: &[StatementId],
    stand_ins: &[StandIn],
) -> Result<()> {
    let mut computing: Vec<StandIn> = stand_ins.to_vec();
    computing.retain(|stand_in| !copies.contains(&stand_in.old));
    for id in original.statement_ids() {
        if stand_ins.iter().all(|stand_in| stand_in.old != id) {
            computing.push(StandIn {
                new: id,
                old: id,
                instances: original[id].domain.identity()?,
            });
        }
    }
    let to_old = UnionMap::from_maps(computing.iter().map(|stand_in| &stand_in.instances))?;
    let is_computing = |id: &StatementId| computing.iter().any(|stand_in| stand_in.new == *id);
    let new_copies = rewritten.statement_ids().filter(|id| !is_computing(id));
    let before = Traced::of(original, copies.to_vec())?;
    let after = Traced::of(rewritten, new_copies.collect())?;
    check_instances(&before, &computing)?;

    // An origin that is an element is the same in both programs.
    let mut same_origin = to_old.clone();
    for array in rewritten.array_ids() {
        let elements = rewritten[array].space()?.universe()?;
        same_origin = same_origin.union(&elements.identity()?.to_union()?)?;
    }
    for StandIn {
        new,
        old,
        instances,
    } in &computing
    {
        let to_new = instances.reverse()?.to_union()?;
        for (was, is) in original[*old]
            .accesses
            .iter()
            .zip(&rewritten[*new].accesses)
        {
            if !was.reads() || !before.dataflows.contains_key(&was.array) {
                continue;
            }
            let expected = before.origins(*old, was, 0)?.apply_range(&to_new)?;
            let seen = after.origins(*new, is, 0)?.apply_domain(&same_origin)?;
            if let Some(wrong) = difference(&seen, &expected)? {
                require_no_wrong_reader(&wrong.range()?, &original[was.array])?;
            }
        }
    }
    let seen = after.results()?.apply_domain(&same_origin)?;
    match difference(&seen, &before.results()?)? {
        Some(wrong) => require_no_wrong_result(&wrong.range()?),
        None => Ok(()),
    }
}

/// Each instance that computes something must have exactly one stand-in.
fn check_instances(before: &Traced, computing: &[StandIn]) -> Result<()> {
    for id in before.scop.statement_ids() {
        if before.copies.contains(&id) {
            continue;
        }
        let mut left = before.scop[id].domain.clone();
        for stand_in in computing.iter().filter(|stand_in| stand_in.old == id) {
            let covered = stand_in.instances.range()?;
            if !covered.is_subset(&left)? || !stand_in.instances.is_injective()? {
                return Err(Error::no_method("an instance would run twice"));
            }
            left = left.subtract(&covered)?;
        }
        if !left.is_empty()? {
            return Err(Error::no_method("an instance would not run"));
        }
    }
    Ok(())
}

impl<'a> Traced<'a> {
    fn of(scop: &'a Scop, copies: Vec<StatementId>) -> Result<Self> {
        let mut dataflows = BTreeMap::new();
        for array in scop.array_ids() {
            if !scop.is_shared(array) || !scop.is_written(array) {
                continue;
            }
            let is_exact = |access: &Access| {
                access.is_affine() && (!access.writes() || access.write == Write::Must)
            };
            if !scop.accesses_to(array).all(|(_, access)| is_exact(access)) {
                return Err(Error::no_method("the origin of a value depends on data"));
            }
            dataflows.insert(array, Dataflow::of(scop, array)?);
        }
        Ok(Traced {
            scop,
            dataflows,
            copies,
        })
    }

    /// `{ origin -> instance that reads it through this access }`.
    fn origins(&self, reader: StatementId, read: &Access, chain: usize) -> Result<UnionMap> {
        let Some(dataflow) = self.dataflows.get(&read.array) else {
            return Ok(read.relation.reverse()?.to_union()?);
        };
        let mut found = self.through_copies(&sources(dataflow, reader, read)?, chain)?;
        for touch in dataflow
            .live_in
            .iter()
            .filter(|touch| touch.statement == reader)
        {
            let initial = touch.relation.intersect(&read.relation)?.reverse()?;
            found = found.union(&initial.to_union()?)?;
        }
        Ok(found)
    }

    /// `{ writer -> x }`, with the origin of what it copies in place of each writer that is a copy.
    fn through_copies(&self, writers: &UnionMap, chain: usize) -> Result<UnionMap> {
        let mut found = writers.clone();
        for id in &self.copies {
            let copy = &self.scop[*id];
            let from_copy = writers.intersect_domain(&UnionSet::from_sets([&copy.domain])?)?;
            if from_copy.is_empty()? {
                continue;
            }
            let (Some((_, source)), true) = (copy.as_copy(), chain < LONGEST_CHAIN) else {
                return Err(Error::no_method("a value goes through too many copies"));
            };
            let earlier = self.origins(*id, source, chain + 1)?;
            found = found
                .subtract(&from_copy)?
                .union(&earlier.apply_range(&from_copy)?)?;
        }
        Ok(found)
    }

    /// `{ origin -> element that is left with it }`.
    fn results(&self) -> Result<UnionMap> {
        let last_writes = self
            .dataflows
            .values()
            .flat_map(|dataflow| &dataflow.live_out);
        self.through_copies(
            &UnionMap::from_maps(last_writes.map(|write| &write.relation))?,
            0,
        )
    }
}
