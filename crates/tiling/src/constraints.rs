//! The dependences that the loops placed so far have left to be kept.
//!
//! A schedule is built from the outermost loop in. A loop that runs the source of a dependence in
//! an earlier iteration than its sink keeps that dependence, and the loops inside may forget it.
//! For `A[i][j] = A[i - 1][j] + A[i][j - 1]`:
//!
//! ```text
//! at the start    S[i, j] -> S[i + 1, j] and S[i, j] -> S[i, j + 1]
//! within i        S[i, j] -> S[i, j + 1]
//! within i, j     nothing
//! ```

use std::collections::BTreeMap;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use tilewright_isl::{Map, Set};
use tilewright_model::{
    ArrayId, Dependence, DependenceKind, Loop, Reordering, Result, Scop, StatementId, Tree,
    conflict_dependences, relaxed_dependences,
};

use crate::options::Input;
use crate::place::Place;

#[derive(Debug, Clone)]
pub struct Constraints(pub Vec<Dependence>);

/// Perfectly nested loops that may change places, and can therefore be tiled.
#[derive(Clone)]
pub struct Band<'a> {
    pub members: Vec<Loop>,
    /// What is inside all of the members.
    pub body: &'a Tree,
}

impl Constraints {
    /// The dependences of `part` within one iteration of `outer`. The updates of reductions into
    /// `relaxed` arrays need no order among themselves.
    pub fn of(
        scop: &Scop,
        outer: &[Loop],
        part: &Tree,
        reordering: Reordering,
        relaxed: &dyn Fn(ArrayId) -> bool,
    ) -> Result<Self> {
        let order = Tree::nest(outer.to_vec(), part.clone());
        let dependences = relaxed_dependences(scop, &order, reordering, relaxed)?;
        Constraints(dependences).within_all(outer)
    }

    /// The dependences of `part`, where reductions into any array may be reordered.
    pub(crate) fn relaxed(input: Input, place: &Place, part: &Tree) -> Result<Self> {
        let reordering = input.options.reordering;
        Constraints::of(input.scop, &place.outer, part, reordering, &|_| true)
    }

    /// All pairs of instances of `part` that touch one element, one of them writing. These need no
    /// dataflow analysis, and tell as well which loops are parallel.
    pub(crate) fn conflicts(input: Input, place: &Place, part: &Tree) -> Result<Self> {
        let order = Tree::nest(place.outer.clone(), part.clone());
        let conflicts = conflict_dependences(input.scop, &order, input.options.reordering)?;
        Constraints(conflicts).within_all(&place.outer)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The dependences that say which of two instances comes first. The other dependences only
    /// forbid running the two at once.
    pub fn ordering(&self) -> impl Iterator<Item = &Dependence> {
        self.0
            .iter()
            .filter(|dependence| dependence.kind != DependenceKind::Reduction)
    }

    /// The dependences with both ends among `statements`.
    pub fn among(&self, statements: &[StatementId]) -> Self {
        let is_inside = |dependence: &&Dependence| {
            statements.contains(&dependence.source) && statements.contains(&dependence.sink)
        };
        Constraints(self.0.iter().filter(is_inside).cloned().collect())
    }

    /// Whether a dependence leads from one of `sources` to one of `sinks`.
    pub fn lead(&self, sources: &[StatementId], sinks: &[StatementId]) -> bool {
        let mut all = self.0.iter();
        all.any(|dependence| {
            sources.contains(&dependence.source) && sinks.contains(&dependence.sink)
        })
    }

    /// Replaces each relation, and drops the dependences that come out empty.
    fn refine(&self, change: impl Fn(&Dependence) -> Result<Map>) -> Result<Self> {
        let mut remaining = Vec::new();
        for dependence in &self.0 {
            let relation = change(dependence)?;
            if !relation.is_empty()? {
                remaining.push(Dependence {
                    relation,
                    ..dependence.clone()
                });
            }
        }
        Ok(Constraints(remaining))
    }

    /// `{ a -> b : around(a) = around(b) }`.
    pub fn within(&self, around: &Loop) -> Result<Self> {
        self.refine(|dependence| {
            let tied = same_iteration(around, dependence)?;
            Ok(dependence.relation.intersect(&tied)?)
        })
    }

    pub(crate) fn within_all(&self, loops: &[Loop]) -> Result<Self> {
        let mut remaining = self.clone();
        for around in loops {
            remaining = remaining.within(around)?;
        }
        Ok(remaining)
    }

    /// `{ a -> b : a in sources and b in sinks }`, for the dependences of a single statement.
    pub(crate) fn between(&self, sources: &Set, sinks: &Set) -> Result<Self> {
        self.refine(|dependence| {
            let leaving = dependence.relation.intersect_domain(sources)?;
            Ok(leaving.intersect_range(sinks)?)
        })
    }

    /// The dependences between instances of the tree, which has at most one leaf for a statement.
    pub fn restricted_to(&self, tree: &Tree) -> Result<Self> {
        let mut instances = BTreeMap::new();
        for leaf in tree.leaves() {
            instances.insert(leaf.statement, &leaf.instances);
        }
        self.among(&tree.statements()).refine(|dependence| {
            let sources = instances[&dependence.source];
            let sinks = instances[&dependence.sink];
            let leaving = dependence.relation.intersect_domain(sources)?;
            Ok(leaving.intersect_range(sinks)?)
        })
    }

    /// Whether no dependence runs against the loop: `around(a) <= around(b)` for all `a -> b`.
    pub fn allow(&self, around: &Loop) -> Result<bool> {
        for dependence in self.ordering() {
            let at_source = around.of(dependence.source);
            let backwards = at_source.gt_map(around.of(dependence.sink))?;
            if !dependence.relation.intersect(&backwards)?.is_empty()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `Some` if the loop's iterations are independent, with the scalars that it must reduce for
    /// that. `None` if it carries a dependence.
    pub fn independent(&self, scop: &Scop, around: &Loop) -> Result<Option<Vec<ArrayId>>> {
        let mut reduced = Vec::new();
        for dependence in &self.0 {
            let tied = same_iteration(around, dependence)?;
            if dependence.relation.is_subset(&tied)? {
                continue;
            }
            let Some(array) = dependence.array else {
                return Ok(None);
            };
            let is_only_reduced = self.ordering().all(|other| other.array != Some(array));
            if scop[array].rank() > 0 || !is_only_reduced {
                return Ok(None);
            }
            if !reduced.contains(&array) {
                reduced.push(array);
            }
        }
        Ok(Some(reduced))
    }

    /// Whether the loop carries a dependence, so that its iterations cannot run at once.
    pub(crate) fn are_carried_by(&self, scop: &Scop, around: &Loop) -> Result<bool> {
        Ok(self.independent(scop, around)?.is_none())
    }

    /// Whether the updates that may swap, and must not run at once, tie in all of `loops`.
    pub(crate) fn reduce_only_within(&self, loops: &[Loop]) -> Result<bool> {
        for dependence in self
            .0
            .iter()
            .filter(|dependence| dependence.kind == DependenceKind::Reduction)
        {
            for around in loops {
                if !dependence
                    .relation
                    .is_subset(&same_iteration(around, dependence)?)?
                {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The outermost band of `order`, which is a valid order for these constraints. So its first
    /// loop needs no test. The band has no members if `order` does not start with a loop.
    pub(crate) fn outer_band<'a>(&self, order: &'a Tree) -> Result<Band<'a>> {
        let mut members = Vec::new();
        let mut body = order;
        while let Tree::Loop(member, inner) = body
            && (members.is_empty() || self.allow(member)?)
        {
            members.push(member.clone());
            body = inner;
        }
        Ok(Band { members, body })
    }

    /// The strongly connected groups of statements, in an order that keeps the dependences and
    /// otherwise the given one.
    pub fn components(&self, statements: &[StatementId]) -> Vec<Vec<StatementId>> {
        // Tarjan's algorithm lists a component after all that it reaches, so the edges point back.
        let mut graph = DiGraphMap::<StatementId, ()>::new();
        for statement in statements {
            graph.add_node(*statement);
        }
        for dependence in self.ordering() {
            graph.add_edge(dependence.sink, dependence.source, ());
        }
        tarjan_scc(&graph)
    }
}

/// `{ a -> b : around(a) = around(b) }`, between the two statements of the dependence.
fn same_iteration(around: &Loop, dependence: &Dependence) -> Result<Map> {
    let at_source = around.of(dependence.source);
    Ok(at_source.eq_map(around.of(dependence.sink))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example, SQUARE, assert_same_map};

    #[test]
    fn a_loop_leaves_the_dependences_within_one_of_its_iterations() -> Result<()> {
        let example = examples::recurrence();
        let remaining = example.constraints().within(&example.loops()[0])?;
        assert_eq!(remaining.0.len(), 1);
        assert_same_map(
            &remaining.0[0].relation,
            "[N] -> { S[i, j] -> S[i, j + 1] : 1 <= i < N and 1 <= j < N - 1 }",
        );
        assert!(remaining.within(&example.loops()[1])?.is_empty());
        Ok(())
    }

    #[test]
    fn a_band_ends_at_a_loop_that_a_dependence_runs_against() -> Result<()> {
        for (example, members) in [(examples::recurrence(), 2), (examples::stencil(), 1)] {
            let band = example.constraints().outer_band(example.order())?;
            assert_eq!(band.members.len(), members);
        }
        Ok(())
    }

    #[test]
    fn an_integer_sum_is_independent_if_its_scalar_is_reduced() -> Result<()> {
        let example = Example::of_type("int", &[(SQUARE, "s += A[i][j];")]);
        let outer = &example.loops()[0];
        let reduced = example.constraints().independent(&example.scop, outer)?;
        assert_eq!(reduced, Some(vec![example.scop.array_named("s").unwrap()]));
        Ok(())
    }

    #[test]
    fn statements_on_a_cycle_form_one_component() {
        let example = examples::chain_of_stencils(3);
        let components = example
            .constraints()
            .components(&example.order().statements());
        assert_eq!(components.iter().map(Vec::len).collect::<Vec<_>>(), [3]);
    }
}
