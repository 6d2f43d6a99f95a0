//! Checks a schedule against every pair of conflicting instances.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Map, Set};

use super::Violation;
use crate::{
    Access, Mode, Path, Reordering, Result, Scop, StatementId, Tree, Witness, dependences,
};

/// Two accesses to one array, of which at least one writes.
pub(crate) struct Conflict<'a> {
    pub first: &'a Access,
    pub second: &'a Access,
    /// Whether both are the accumulators of reductions that may swap.
    pub commutes: bool,
}

impl Conflict<'_> {
    /// `{ a -> b : first(a) = second(b) }`.
    pub fn pairs(&self) -> Result<Map> {
        Ok(self.first.relation.meets(&self.second.relation)?)
    }
}

pub(crate) fn conflicts(
    scop: &Scop,
    source: StatementId,
    sink: StatementId,
    reordering: Reordering,
) -> impl Iterator<Item = Conflict<'_>> {
    let operator = move |id: StatementId, access: &Access| {
        let reduction = scop[id]
            .reduction
            .filter(|reduction| reduction.is_reorderable(reordering))?;
        std::ptr::eq(access, &scop[id].accesses[reduction.accumulator])
            .then_some(reduction.operator)
    };
    let pairs = scop.shared_accesses(source).flat_map(move |first| {
        scop.shared_accesses(sink)
            .map(move |second| (first, second))
    });
    pairs
        .filter(|(first, second)| {
            first.array == second.array && (first.writes() || second.writes())
        })
        .map(move |(first, second)| {
            let commutes =
                operator(source, first).is_some_and(|own| operator(sink, second) == Some(own));
            Conflict {
                first,
                second,
                commutes,
            }
        })
}

pub(super) fn check(scop: &Scop, tree: &Tree, reordering: Reordering) -> Result<()> {
    let original = &scop.order;
    let originals: BTreeMap<_, _> = original
        .paths()
        .into_iter()
        .map(|path| (path.leaf.statement, path))
        .collect();
    let paths = tree.paths();
    check_coverage(&originals, &paths)?;
    let given = dependences::given(scop, original)?;
    for (from, to) in paths.iter().cartesian_product(&paths) {
        let source = from.leaf.statement;
        let sink = to.leaf.statement;
        let was_from = &originals[&source];
        let was_to = &originals[&sink];
        for dependence in given
            .iter()
            .filter(|given| (given.source, given.sink) == (source, sink))
        {
            check_pairs(from, to, &dependence.relation, None)?;
        }
        let mut conflicts = conflicts(scop, source, sink, reordering).peekable();
        if conflicts.peek().is_none() || keeps_order(was_from, was_to, from, to)? {
            continue;
        }
        for conflict in conflicts {
            for pairs in was_from.before(was_to, &conflict.pairs()?)? {
                check_pairs(from, to, &pairs, Some(&conflict))?;
            }
        }
    }
    Ok(())
}

/// Each statement's leaves partition its domain, and every loop above places all their instances.
fn check_coverage(originals: &BTreeMap<StatementId, Path>, paths: &[Path]) -> Result<()> {
    let example = |set: &Set| -> Result<Option<(String, String)>> {
        if set.is_empty()? {
            return Ok(None);
        }
        Witness::of(set)?
            .map(|mut witness| Ok((witness.take(set)?, witness.to_string())))
            .transpose()
    };
    let mut waiting: BTreeMap<_, _> = originals
        .iter()
        .map(|(id, path)| (*id, path.leaf.instances.clone()))
        .collect();
    for path in paths {
        let id = path.leaf.statement;
        let mut runs = path.leaf.instances.clone();
        for around in path.loops() {
            let placed = around
                .iteration
                .get(&id)
                .map_or_else(|| runs.space()?.empty(), |function| function.domain())?;
            runs = runs.intersect(&placed)?;
        }
        let due = waiting
            .remove(&id)
            .map_or_else(|| runs.space()?.empty(), Ok)?;
        if let Some((instance, sizes)) = example(&path.leaf.instances.subtract(&due)?)? {
            return Err(Violation::Repeated { instance, sizes }.into());
        }
        waiting.insert(id, due.subtract(&runs)?);
    }
    for left in waiting.values() {
        if let Some((instance, sizes)) = example(left)? {
            return Err(Violation::Dropped { instance, sizes }.into());
        }
    }
    Ok(())
}

/// Whether two leaves plainly share the same sequential loops, in the same order, as before.
fn keeps_order(was_from: &Path, was_to: &Path, from: &Path, to: &Path) -> Result<bool> {
    let (old, was_first) = was_from.meet(was_to);
    let (new, first) = from.meet(to);
    if old.len() != new.len() || was_first && !first {
        return Ok(false);
    }
    for (old, new) in old.iter().zip(new) {
        for id in [from.leaf.statement, to.leaf.statement] {
            if new.mode != Mode::Sequential || !old.of(id).is_obviously_equal(new.of(id))? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Follows `pairs` down the common loops. What no loop orders, the sequence below must.
fn check_pairs(from: &Path, to: &Path, pairs: &Map, conflict: Option<&Conflict>) -> Result<()> {
    let commutes = conflict.is_some_and(|conflict| conflict.commutes);
    let mut tied = pairs
        .intersect_domain(&from.leaf.instances)?
        .intersect_range(&to.leaf.instances)?;
    let (loops, first) = from.meet(to);
    for common in loops {
        if tied.is_empty()? {
            return Ok(());
        }
        let own = common.of(from.leaf.statement);
        let others = common.of(to.leaf.statement);
        let backward = tied.intersect(&own.gt_map(others)?)?;
        if !commutes {
            refute(&backward, conflict, false)?;
        }
        if conflict.is_some_and(|conflict| common.reduced.contains(&conflict.first.array)) {
            // Inside the loop the scalar holds a partial result, which only the updates may touch.
            if !commutes {
                refute(&tied, conflict, true)?;
            }
        } else if common.mode != Mode::Sequential {
            refute(&backward, conflict, true)?;
            refute(&tied.intersect(&own.lt_map(others)?)?, conflict, true)?;
        }
        tied = tied.intersect(&own.eq_map(others)?)?;
    }
    if first || commutes {
        Ok(())
    } else {
        refute(&tied, conflict, false)
    }
}

pub(super) fn refute(pairs: &Map, conflict: Option<&Conflict>, parallel: bool) -> Result<()> {
    if pairs.is_empty()? {
        return Ok(());
    }
    let mut example = pairs.wrap()?;
    if let Some(conflict) = conflict {
        let elements = pairs.domain_map()?.apply_range(&conflict.first.relation)?;
        example = elements
            .intersect(&pairs.range_map()?.apply_range(&conflict.second.relation)?)?
            .wrap()?;
    }
    let Some(mut witness) = Witness::of(&example)? else {
        return Ok(());
    };
    let first = witness.take(&pairs.domain()?)?;
    let second = witness.take(&pairs.range()?)?;
    let link = match conflict {
        Some(conflict) => format!(
            "both use {}",
            witness.take(&conflict.first.relation.range()?)?
        ),
        None => "a given dependence joins them".to_owned(),
    };
    let sizes = witness.to_string();
    Err(if parallel {
        Violation::Raced {
            first,
            second,
            link,
            sizes,
        }
    } else {
        Violation::Reversed {
            first,
            second,
            link,
            sizes,
        }
    }
    .into())
}
