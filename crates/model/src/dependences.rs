//! The pairs of instances whose order a schedule must keep.
//!
//! Two instances depend on each other if they touch one element and one of them writes it. Most
//! such pairs follow from others. In
//!
//! ```text
//! for (i = 0; i < n; i++) S: s = s + A[i];
//! ```
//!
//! all of `{ S[i] -> S[j] : i < j }` conflict, and it is enough to keep the *direct* dependences
//! `{ S[i] -> S[i + 1] }`. [`dependences`] finds the direct ones by dataflow analysis, and
//! [`conflict_dependences`] lists all pairs.

use itertools::Itertools;
use tilewright_isl::{Dim, Map, UnionMap};

use crate::conflict::{Conflict, conflicts};
use crate::dataflow::ArrayAccesses;
use crate::error::Result;
use crate::ids::{ArrayId, StatementId};
use crate::reduction::Reordering;
use crate::scop::Scop;
use crate::tree::Tree;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DependenceKind {
    /// From a write to a read of its value.
    Flow,
    /// From a read to the next write of the element.
    Anti,
    /// From a write to the next write of the element.
    Output,
    /// Stated by the user.
    Given,
    /// Between updates of one accumulator. They may swap, and must not run at once.
    Reduction,
}

#[derive(Debug, Clone)]
pub struct Dependence {
    pub kind: DependenceKind,
    pub source: StatementId,
    pub sink: StatementId,
    /// `None` for one that the user gave.
    pub array: Option<ArrayId>,
    /// `{ source instance -> sink instance }`.
    pub relation: Map,
}

impl DependenceKind {
    pub fn noun(self) -> &'static str {
        match self {
            DependenceKind::Flow => "flow",
            DependenceKind::Anti => "anti",
            DependenceKind::Output => "output",
            DependenceKind::Given => "given",
            DependenceKind::Reduction => "reduction",
        }
    }

    fn of(scop: &Scop, conflict: &Conflict) -> DependenceKind {
        if conflict.commutes {
            DependenceKind::Reduction
        } else if !scop[conflict.first].writes() {
            DependenceKind::Anti
        } else if scop[conflict.second].reads() {
            DependenceKind::Flow
        } else {
            DependenceKind::Output
        }
    }
}

/// The direct dependences among the statements of `order`, a subtree of the original order.
/// Every pair of instances that touch one element, one of them writing, is in their closure.
pub fn dependences(scop: &Scop, order: &Tree) -> Result<Vec<Dependence>> {
    if scop.given_dependences.is_some() {
        return given(scop, order);
    }
    let mut found = Vec::new();
    for array in written_arrays(scop, order) {
        found.extend(direct(scop, order, array)?);
    }
    Ok(found)
}

/// Like [`dependences`], where the updates of a reduction into a `wanted` array need no order
/// among themselves. No chain of direct dependences may then pass through those updates, so every
/// pair that conflicts on such an array is listed.
pub fn relaxed_dependences(
    scop: &Scop,
    order: &Tree,
    reordering: Reordering,
    wanted: &dyn Fn(ArrayId) -> bool,
) -> Result<Vec<Dependence>> {
    if scop.given_dependences.is_some() {
        return given(scop, order);
    }
    let mut accumulators = Vec::new();
    for statement in order.statements() {
        if let Some(access) = scop.reorderable_accumulator(statement, reordering) {
            accumulators.push(scop[access].array);
        }
    }
    let mut found = Vec::new();
    for array in written_arrays(scop, order) {
        if wanted(array) && accumulators.contains(&array) {
            found.extend(conflicting(scop, order, reordering, array)?);
        } else {
            found.extend(direct(scop, order, array)?);
        }
    }
    Ok(found)
}

/// All pairs of instances that touch one element, one of them writing, whatever lies between them.
/// That needs no dataflow, so it is cheap where bounds are intricate, and it tells just as well
/// which loops are parallel.
pub fn conflict_dependences(
    scop: &Scop,
    order: &Tree,
    reordering: Reordering,
) -> Result<Vec<Dependence>> {
    if scop.given_dependences.is_some() {
        return given(scop, order);
    }
    let mut found = Vec::new();
    for array in written_arrays(scop, order) {
        found.extend(conflicting(scop, order, reordering, array)?);
    }
    Ok(found)
}

fn written_arrays(scop: &Scop, order: &Tree) -> Vec<ArrayId> {
    order
        .statements()
        .into_iter()
        .flat_map(|statement| scop.shared_accesses(statement))
        .filter(|access| access.writes())
        .map(|access| access.array)
        .sorted()
        .dedup()
        .collect()
}

/// `{ a -> b : a runs before b, both touch one element of array, and one of them writes it }`.
fn conflicting(
    scop: &Scop,
    order: &Tree,
    reordering: Reordering,
    array: ArrayId,
) -> Result<Vec<Dependence>> {
    let paths = order.paths();
    let mut found = Vec::new();
    for (from, to) in paths.iter().cartesian_product(&paths) {
        let source = from.leaf.statement;
        let sink = to.leaf.statement;
        for conflict in conflicts(scop, source, sink, reordering) {
            if conflict.array != array {
                continue;
            }
            let kind = DependenceKind::of(scop, &conflict);
            for relation in from.before(to, &conflict.pairs(scop)?)? {
                found.push(Dependence {
                    kind,
                    source,
                    sink,
                    array: Some(array),
                    relation,
                });
            }
        }
    }
    Ok(found)
}

/// Each read of `array` depends on the last write before it. Each write depends on the last write
/// before it, and on all reads since that one.
fn direct(scop: &Scop, order: &Tree, array: ArrayId) -> Result<Vec<Dependence>> {
    let accesses = ArrayAccesses::new(scop, order, array)?;
    let mut found = Vec::new();
    let mut add = |kind, source, sink, relation: Map| -> Result<()> {
        if !relation.is_empty()? {
            let relation = relation.coalesce()?;
            found.push(Dependence {
                kind,
                source,
                sink,
                array: Some(array),
                relation,
            });
        }
        Ok(())
    };

    let nothing = UnionMap::from_maps([])?;
    for flow in accesses.sources(&accesses.reads, &nothing)?.flows {
        add(
            DependenceKind::Flow,
            flow.source,
            flow.sink,
            flow.instances()?,
        )?;
    }

    let after_writes = accesses.sources(&accesses.writes, &nothing)?.flows;
    let after_writes_or_reads = accesses.sources(&accesses.writes, &accesses.reads)?.flows;
    for mut flow in after_writes_or_reads {
        let (source, sink) = (flow.source, flow.sink);
        let output = after_writes
            .iter()
            .find(|output| output.source == source && output.sink == sink);
        if let Some(output) = output {
            add(DependenceKind::Output, source, sink, output.instances()?)?;
            flow.relation = flow.relation.subtract(&output.relation)?;
        }
        add(DependenceKind::Anti, source, sink, flow.instances()?)?;
    }
    Ok(found)
}

/// The user's dependences among the statements of `order`.
pub(crate) fn given(scop: &Scop, order: &Tree) -> Result<Vec<Dependence>> {
    let Some(given) = &scop.given_dependences else {
        return Ok(Vec::new());
    };
    let statements = order.statements();
    let mut found = Vec::new();
    for relation in given.maps()? {
        let source = relation
            .name(Dim::In)?
            .and_then(|name| scop.statement_named(&name));
        let sink = relation
            .name(Dim::Out)?
            .and_then(|name| scop.statement_named(&name));
        let (Some(source), Some(sink)) = (source, sink) else {
            continue;
        };
        if statements.contains(&source) && statements.contains(&sink) {
            found.push(Dependence {
                kind: DependenceKind::Given,
                source,
                sink,
                array: None,
                relation,
            });
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::DependenceKind::{Anti, Flow, Given, Output, Reduction};
    use super::*;
    use crate::testing::{assert_map, assign, map, recurrence, scop, sum};

    fn assert_dependences(found: Result<Vec<Dependence>>, expected: &[(DependenceKind, &str)]) {
        let found = found.unwrap();
        assert_eq!(found.len(), expected.len(), "{found:?}");
        for (dependence, (kind, relation)) in found.iter().zip(expected) {
            assert_eq!(dependence.kind, *kind);
            assert_map(&dependence.relation, relation);
        }
    }

    #[test]
    fn reading_behind_is_a_flow_and_reading_ahead_is_an_anti_dependence() {
        let behind = recurrence();
        let next = "S[i] -> S[i + 1] : 0 < i < n - 1";
        assert_dependences(dependences(&behind, &behind.order), &[(Flow, next)]);

        let accesses = ["S[i] -> A[i]", "S[i] -> A[i + 1]"];
        let ahead = scop(&[("S[i] : 0 < i < n", &accesses, assign(0, &[1]))]);
        assert_dependences(dependences(&ahead, &ahead.order), &[(Anti, next)]);
    }

    #[test]
    fn direct_dependences_leave_out_the_pairs_that_follow() {
        let scop = scop(&[("S[i] : 0 <= i < n", &["S[i] -> t[]"], assign(0, &[]))]);
        let direct = dependences(&scop, &scop.order);
        assert_dependences(direct, &[(Output, "S[i] -> S[i + 1] : 0 <= i < n - 1")]);
        let all = conflict_dependences(&scop, &scop.order, Reordering::Exact);
        assert_dependences(all, &[(Output, "S[i] -> S[j] : 0 <= i < j < n")]);
    }

    #[test]
    fn a_floating_point_sum_is_relaxed_only_on_request() {
        let scop = sum();
        let relaxed = |reordering| relaxed_dependences(&scop, &scop.order, reordering, &|_| true);
        let next = "S[i] -> S[i + 1] : 0 <= i < n - 1";
        assert_dependences(relaxed(Reordering::Exact), &[(Flow, next), (Output, next)]);
        let later = "S[i] -> S[j] : 0 <= i < j < n";
        assert_dependences(relaxed(Reordering::All), &[(Reduction, later)]);
    }

    #[test]
    fn given_dependences_replace_the_analysis() {
        let mut scop = recurrence();
        scop.given_dependences = Some(map("S[i] -> S[i + 2]").to_union().unwrap());
        assert_dependences(
            dependences(&scop, &scop.order),
            &[(Given, "S[i] -> S[i + 2]")],
        );
    }
}
