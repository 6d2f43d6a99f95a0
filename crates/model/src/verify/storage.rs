//! Checks that privatised and expanded storage carries the original's values.

use itertools::Itertools;
use tilewright_isl::{Map, UnionMap};

use super::Violation;
use crate::{Access, ArrayId, Dataflow, Result, Scop, StatementId, Storage, Witness};

pub(super) fn check(original: &Scop, rewritten: &Scop) -> Result<()> {
    for array in original.array_ids() {
        let pairs = original.statement_ids().flat_map(|id| {
            original[id]
                .accesses
                .iter()
                .zip(&rewritten[id].accesses)
                .map(move |(old, new)| (id, old, new))
        });
        let pairs = pairs.filter(|(_, old, _)| old.array == array).collect_vec();
        let homes = pairs
            .iter()
            .map(|(_, _, new)| new.array)
            .chain([array])
            .unique()
            .collect_vec();
        let is_unread = !original[array].live_out && pairs.iter().all(|(_, old, _)| !old.exposed);
        if homes.len() == 1 || is_unread {
            continue;
        }
        let before = Dataflow::of(original, array)?;
        let shared = homes
            .into_iter()
            .filter(|home| rewritten[*home].storage != Storage::Private);
        let after: Vec<_> = shared
            .map(|home| Ok((home, Dataflow::of(rewritten, home)?)))
            .collect::<Result<_>>()?;
        for (id, old, new) in pairs.into_iter().filter(|(_, old, _)| old.reads()) {
            let flow = after.iter().find(|(home, _)| *home == new.array);
            let seen = flow.map(|(_, flow)| writers(flow, id, new)).transpose()?;
            let expected = writers(&before, id, old)?;
            // Reads without a writer see the value from before the region, which only the array itself has.
            let lost =
                new.array != array && before.live_in.iter().any(|touch| touch.statement == id);
            let wrong = match seen {
                Some(seen) if !lost => difference(&seen, &expected)?
                    .map(|pairs| pairs.range())
                    .transpose()?,
                _ => Some(old.relation.domain()?),
            };
            if let Some(readers) = wrong
                && let Some(mut witness) = Witness::of(&readers)?
            {
                let reader = witness.take(&readers)?;
                let array = original[array].name.clone();
                return Err(Violation::WrongValue {
                    reader,
                    array,
                    sizes: witness.to_string(),
                }
                .into());
            }
        }
        check_results(original, rewritten, array, &before, &after)?;
    }
    Ok(())
}

/// `{ w -> r : the access of r reads the value that w wrote }`.
fn writers(dataflow: &Dataflow, reader: StatementId, access: &Access) -> Result<UnionMap> {
    let mut found = Vec::new();
    for flow in dataflow.flows.iter().filter(|flow| flow.sink == reader) {
        found.push(
            flow.relation
                .intersect_range(&access.relation.wrap()?)?
                .range_factor_domain()?,
        );
    }
    Ok(UnionMap::from_maps(&found)?)
}

/// Each element has the same last writer, once the final copies are traced back.
fn check_results(
    original: &Scop,
    rewritten: &Scop,
    array: ArrayId,
    before: &Dataflow,
    after: &[(ArrayId, Dataflow)],
) -> Result<()> {
    let mut last = Vec::new();
    for touch in after
        .iter()
        .filter(|(home, _)| *home == array)
        .flat_map(|(_, flow)| &flow.live_out)
    {
        if touch.statement.0 < original.statements.len() {
            last.push(touch.relation.clone());
            continue;
        }
        for access in rewritten[touch.statement]
            .accesses
            .iter()
            .filter(|access| access.reads())
        {
            for (_, flow) in after.iter().filter(|(home, _)| *home == access.array) {
                last.extend(
                    writers(flow, touch.statement, access)?
                        .apply_range(&touch.relation.to_union()?)?
                        .maps()?,
                );
            }
        }
    }
    let expected = UnionMap::from_maps(before.live_out.iter().map(|touch| &touch.relation))?;
    let Some(wrong) = difference(&UnionMap::from_maps(&last)?, &expected)? else {
        return Ok(());
    };
    let Some(mut witness) = Witness::of(&wrong.range()?)? else {
        return Ok(());
    };
    Err(Violation::WrongResult {
        element: witness.take(&wrong.range()?)?,
        sizes: witness.to_string(),
    }
    .into())
}

/// Some pairs that only one of the relations has.
fn difference(left: &UnionMap, right: &UnionMap) -> Result<Option<Map>> {
    for pairs in left
        .subtract(right)?
        .union(&right.subtract(left)?)?
        .maps()?
    {
        if !pairs.is_empty()? {
            return Ok(Some(pairs));
        }
    }
    Ok(None)
}
