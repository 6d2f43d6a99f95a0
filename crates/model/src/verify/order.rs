//! Checks a schedule against every pair of conflicting instances.
//!
//! First, the new tree must run each instance once. Then the pairs that conflict, in their original
//! order, are followed down the loops that the two leaves share. At each loop, no pair may go
//! backwards, and none may go forwards either if the loop is parallel. The pairs that stay in one
//! iteration go on to the next loop. What is left at the end, the sequence has to order.
//!
//! In `A[i][j] = A[i - 1][j + 1]` the pairs have the distance `(1, -1)`. With `i` outside, that
//! loop orders them all, and `j` may be parallel. With `j` outside, they go backwards.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Map, Set};

use super::copies::with_same_copy;
use super::examples::{Example, Fault, require_none};
use crate::conflict::{Conflict, conflicts};
use crate::dependences;
use crate::error::Result;
use crate::ids::StatementId;
use crate::reduction::Reordering;
use crate::scop::Scop;
use crate::tree::{Loop, Mode, Path, Tree};
use crate::violation::Violation;

/// Two leaves of one tree, at which the sources and the sinks of some dependences lie.
#[derive(Clone, Copy)]
struct Ends<'a> {
    from: &'a Path<'a>,
    to: &'a Path<'a>,
}

pub(super) fn check(scop: &Scop, tree: &Tree, reordering: Reordering) -> Result<()> {
    let mut original_paths = BTreeMap::new();
    for path in scop.order.paths() {
        original_paths.insert(path.leaf.statement, path);
    }
    let paths = tree.paths();
    check_coverage(&original_paths, &paths)?;

    let given = dependences::given(scop, &scop.order)?;
    for (from, to) in paths.iter().cartesian_product(&paths) {
        let source = from.leaf.statement;
        let sink = to.leaf.statement;
        let new = Ends { from, to };
        let original = Ends {
            from: &original_paths[&source],
            to: &original_paths[&sink],
        };

        for dependence in &given {
            if dependence.source == source && dependence.sink == sink {
                check_pairs(scop, new, &dependence.relation, None)?;
            }
        }
        let conflicts = conflicts(scop, source, sink, reordering);
        if conflicts.is_empty() || obviously_keeps_order(original, new)? {
            continue;
        }
        for conflict in conflicts {
            for pairs in original.from.before(original.to, &conflict.pairs(scop)?)? {
                let pairs = with_same_copy(tree, conflict.array, [from, to], &pairs)?;
                check_pairs(scop, new, &pairs, Some(&conflict))?;
            }
        }
    }
    Ok(())
}

/// Each statement's leaves partition its domain, and every loop above places all their instances.
fn check_coverage(original_paths: &BTreeMap<StatementId, Path>, paths: &[Path]) -> Result<()> {
    let mut not_yet_run = BTreeMap::new();
    for (statement, path) in original_paths {
        not_yet_run.insert(*statement, path.leaf.instances.clone());
    }
    for path in paths {
        let statement = path.leaf.statement;
        let placed = placed_instances(path)?;
        let due = match not_yet_run.remove(&statement) {
            Some(due) => due,
            None => placed.space()?.empty()?,
        };
        let surplus = path.leaf.instances.subtract(&due)?;
        if !surplus.is_empty()?
            && let Some(Example { point, sizes }) = Example::of(&surplus)?
        {
            return Err(Violation::Repeated {
                instance: point,
                sizes,
            }
            .into());
        }
        not_yet_run.insert(statement, due.subtract(&placed)?);
    }
    for dropped in not_yet_run.values() {
        if !dropped.is_empty()?
            && let Some(Example { point, sizes }) = Example::of(dropped)?
        {
            return Err(Violation::Dropped {
                instance: point,
                sizes,
            }
            .into());
        }
    }
    Ok(())
}

/// The instances of a leaf to which every loop around it gives an iteration. Only those run.
fn placed_instances(path: &Path) -> Result<Set> {
    let mut placed = path.leaf.instances.clone();
    for around in path.loops() {
        let has_iteration = match around.iteration.get(&path.leaf.statement) {
            Some(iteration) => iteration.domain()?,
            None => placed.space()?.empty()?,
        };
        placed = placed.intersect(&has_iteration)?;
    }
    Ok(placed)
}

/// Whether two leaves share the same sequential loops, in the same order, as in the original.
fn obviously_keeps_order(original: Ends, new: Ends) -> Result<bool> {
    let before = original.from.shared_with(original.to);
    let after = new.from.shared_with(new.to);
    if before.loops.len() != after.loops.len() || (before.comes_first && !after.comes_first) {
        return Ok(false);
    }
    for (original_loop, new_loop) in before.loops.iter().zip(after.loops) {
        if new_loop.mode != Mode::Sequential {
            return Ok(false);
        }
        for statement in [new.from.leaf.statement, new.to.leaf.statement] {
            if !original_loop
                .of(statement)
                .is_obviously_equal(new_loop.of(statement))?
            {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Follows `pairs` down the shared loops. They come from `conflict`, or from a given dependence.
fn check_pairs(scop: &Scop, ends: Ends, pairs: &Map, conflict: Option<&Conflict>) -> Result<()> {
    let Ends { from, to } = ends;
    let forbid = |pairs: &Map, fault| require_none(scop, pairs, conflict, fault);
    let commutes = conflict.is_some_and(|conflict| conflict.commutes);
    let shared = from.shared_with(to);

    // The pairs that lie in the same iteration of all loops so far.
    let mut tied = pairs
        .intersect_domain(&from.leaf.instances)?
        .intersect_range(&to.leaf.instances)?;
    for (depth, common) in shared.loops.iter().enumerate() {
        if tied.is_empty()? {
            return Ok(());
        }
        let source_time = common.of(from.leaf.statement);
        let sink_time = common.of(to.leaf.statement);
        let backward = tied.intersect(&source_time.gt_map(sink_time)?)?;
        if !commutes {
            forbid(&backward, Fault::Reversed)?;
        }
        let is_reduced = conflict.is_some_and(|conflict| common.reduced.contains(&conflict.array));
        if is_reduced && !commutes {
            // Inside the loop the element holds a partial result, which only the updates may touch.
            forbid(&tied, Fault::Raced)?;
        }
        if !is_reduced && common.mode != Mode::Sequential {
            forbid(&backward, Fault::Raced)?;
            let forward = tied.intersect(&source_time.lt_map(sink_time)?)?;
            forbid(&forward, Fault::Raced)?;
        }
        if common.overlaps {
            let in_wavefront = shared.loops.get(depth + 1).copied();
            forbid(
                &not_awaited(ends, common, in_wavefront, &tied)?,
                Fault::Raced,
            )?;
        }
        tied = tied.intersect(&source_time.eq_map(sink_time)?)?;
    }
    if shared.comes_first || commutes {
        return Ok(());
    }
    forbid(&tied, Fault::Reversed)
}

/// `{ x -> y in pairs : a(x) > a(y) or w(x) - a(x) > w(y) - a(y) }` for the loops `w` and `a`.
fn not_awaited(
    ends: Ends,
    wavefronts: &Loop,
    in_wavefront: Option<&Loop>,
    pairs: &Map,
) -> Result<Map> {
    let Some(first) = in_wavefront else {
        return Ok(pairs.clone());
    };
    let (source, sink) = (ends.from.leaf.statement, ends.to.leaf.statement);
    let second = |statement| wavefronts.of(statement).sub(first.of(statement));
    let against_first = first.of(source).gt_map(first.of(sink))?;
    let against_second = second(source)?.gt_map(&second(sink)?)?;
    Ok(pairs.intersect(&against_first.union(&against_second)?)?)
}
