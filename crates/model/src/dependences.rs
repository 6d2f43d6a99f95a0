//! The pairs of instances whose order a schedule must keep.

use itertools::Itertools;
use tilewright_isl::{Dim, Map, UnionMap};

use crate::dataflow::Accesses;
use crate::{ArrayId, Reordering, Result, Scop, StatementId, Tree, verify};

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
    pub array: Option<ArrayId>,
    /// `{ source instance -> sink instance }`.
    pub relation: Map,
}

impl DependenceKind {
    pub fn noun(self) -> &'static str {
        ["flow", "anti", "output", "given", "reduction"][self as usize]
    }
}

/// The direct dependences among the statements of `order`, a subtree of the original order.
/// Every pair of instances that touch one element, one of them writing, is in their closure.
pub fn dependences(scop: &Scop, order: &Tree) -> Result<Vec<Dependence>> {
    if scop.given_dependences.is_some() {
        return given(scop, order);
    }
    let found = written_arrays(scop, order)
        .into_iter()
        .map(|array| direct(scop, order, array));
    found.flatten_ok().collect()
}

/// Like [`dependences`], where the updates of a reduction into a `wanted` array need no order among themselves.
/// Since they then shield nothing, every pair that conflicts on such an array is listed.
pub fn relaxed_dependences(
    scop: &Scop,
    order: &Tree,
    reordering: Reordering,
    wanted: &dyn Fn(ArrayId) -> bool,
) -> Result<Vec<Dependence>> {
    if scop.given_dependences.is_some() {
        return given(scop, order);
    }
    let mut found = Vec::new();
    for array in written_arrays(scop, order) {
        let accumulates = |id: StatementId| {
            let reduction = scop[id]
                .reduction
                .filter(|reduction| reduction.is_reorderable(reordering));
            reduction
                .is_some_and(|reduction| scop[id].accesses[reduction.accumulator].array == array)
        };
        if !wanted(array) || !order.statements().into_iter().any(accumulates) {
            found.extend(direct(scop, order, array)?);
        } else {
            found.extend(conflicting(scop, order, reordering, array)?);
        }
    }
    Ok(found)
}

/// All pairs of instances that touch one element, one of them writing, whatever lies between them.
/// That needs no dataflow, so it is cheap where bounds are intricate, and tells as well which loops are parallel.
pub fn conflict_dependences(
    scop: &Scop,
    order: &Tree,
    reordering: Reordering,
) -> Result<Vec<Dependence>> {
    if scop.given_dependences.is_some() {
        return given(scop, order);
    }
    let found = written_arrays(scop, order)
        .into_iter()
        .map(|array| conflicting(scop, order, reordering, array));
    found.flatten_ok().collect()
}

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
        for conflict in
            verify::conflicts(scop, source, sink, reordering).filter(|c| c.first.array == array)
        {
            let kind = match (conflict.first.writes(), conflict.second.reads()) {
                _ if conflict.commutes => DependenceKind::Reduction,
                (true, true) => DependenceKind::Flow,
                (true, false) => DependenceKind::Output,
                (false, _) => DependenceKind::Anti,
            };
            for relation in from.before(to, &conflict.pairs()?)? {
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

fn written_arrays(scop: &Scop, order: &Tree) -> Vec<ArrayId> {
    let accesses = order
        .statements()
        .into_iter()
        .flat_map(|id| scop.shared_accesses(id));
    accesses
        .filter(|access| access.writes())
        .map(|access| access.array)
        .sorted()
        .dedup()
        .collect()
}

fn direct(scop: &Scop, order: &Tree, array: ArrayId) -> Result<Vec<Dependence>> {
    let accesses = Accesses::new(scop, order, array)?;
    let mut found = Vec::new();
    let mut add = |kind, source, sink, relation: Map| -> Result<()> {
        if !relation.is_empty()? {
            found.push(Dependence {
                kind,
                source,
                sink,
                array: Some(array),
                relation: relation.coalesce()?,
            });
        }
        Ok(())
    };
    let none = UnionMap::from_maps([])?;
    for flow in accesses.sources(&accesses.reads, &none)?.0 {
        add(
            DependenceKind::Flow,
            flow.source,
            flow.sink,
            flow.instances()?,
        )?;
    }
    let outputs = accesses.sources(&accesses.writes, &none)?.0;
    for mut flow in accesses.sources(&accesses.writes, &accesses.reads)?.0 {
        if let Some(output) = outputs
            .iter()
            .find(|output| (output.source, output.sink) == (flow.source, flow.sink))
        {
            add(
                DependenceKind::Output,
                flow.source,
                flow.sink,
                output.instances()?,
            )?;
            flow.relation = flow.relation.subtract(&output.relation)?;
        }
        add(
            DependenceKind::Anti,
            flow.source,
            flow.sink,
            flow.instances()?,
        )?;
    }
    Ok(found)
}

/// The user's dependences among the statements of `order`.
pub(crate) fn given(scop: &Scop, order: &Tree) -> Result<Vec<Dependence>> {
    let inside = order.statements();
    let mut found = Vec::new();
    for relation in scop
        .given_dependences
        .as_ref()
        .map(UnionMap::maps)
        .transpose()?
        .unwrap_or_default()
    {
        let end = |side| -> Result<_> {
            Ok(relation
                .name(side)?
                .and_then(|name| scop.statement_named(&name))
                .filter(|id| inside.contains(id)))
        };
        if let (Some(source), Some(sink)) = (end(Dim::In)?, end(Dim::Out)?) {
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
