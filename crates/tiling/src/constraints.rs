//! The dependences that the loops placed so far have left to be kept.

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use tilewright_isl::Map;
use tilewright_model::{
    ArrayId, Dependence, DependenceKind, Loop, Reordering, Result, Scop, StatementId, Tree,
    relaxed_dependences,
};

#[derive(Debug, Clone)]
pub struct Constraints(pub Vec<Dependence>);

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
        Constraints(relaxed_dependences(scop, &order, reordering, relaxed)?).within_all(outer)
    }

    /// Those that say which of two instances comes first.
    pub fn ordering(&self) -> impl Iterator<Item = &Dependence> {
        self.0
            .iter()
            .filter(|dependence| dependence.kind != DependenceKind::Reduction)
    }

    pub fn among(&self, statements: &[StatementId]) -> Self {
        let inside = |dependence: &&Dependence| {
            statements.contains(&dependence.source) && statements.contains(&dependence.sink)
        };
        Constraints(self.0.iter().filter(inside).cloned().collect())
    }

    /// Replaces each relation, and drops those that come out empty.
    pub(crate) fn refine(&self, change: impl Fn(&Dependence) -> Result<Map>) -> Result<Self> {
        let mut left = Vec::new();
        for dependence in &self.0 {
            let relation = change(dependence)?;
            if !relation.is_empty()? {
                left.push(Dependence {
                    relation,
                    ..dependence.clone()
                });
            }
        }
        Ok(Constraints(left))
    }

    /// `{ a -> b : around(a) = around(b) }`.
    pub fn within(&self, around: &Loop) -> Result<Self> {
        self.refine(|it| {
            Ok(it
                .relation
                .intersect(&around.of(it.source).eq_map(around.of(it.sink))?)?)
        })
    }

    pub(crate) fn within_all(&self, loops: &[Loop]) -> Result<Self> {
        loops
            .iter()
            .try_fold(self.clone(), |left, around| left.within(around))
    }

    /// Those between instances of the tree, which has one leaf for a statement at most.
    pub fn restricted_to(&self, tree: &Tree) -> Result<Self> {
        let instances: std::collections::BTreeMap<_, _> = tree
            .leaves()
            .into_iter()
            .map(|leaf| (leaf.statement, &leaf.instances))
            .collect();
        self.among(&tree.statements()).refine(|it| {
            Ok(it
                .relation
                .intersect_domain(instances[&it.source])?
                .intersect_range(instances[&it.sink])?)
        })
    }

    /// Whether no dependence runs against the loop.
    pub fn allow(&self, around: &Loop) -> Result<bool> {
        for it in self.ordering() {
            if !it
                .relation
                .intersect(&around.of(it.source).gt_map(around.of(it.sink))?)?
                .is_empty()?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `Some` if the loop's iterations are independent, with the scalars that it must reduce for that.
    pub fn independent(&self, scop: &Scop, around: &Loop) -> Result<Option<Vec<ArrayId>>> {
        let mut reduced = Vec::new();
        for it in &self.0 {
            if it
                .relation
                .is_subset(&around.of(it.source).eq_map(around.of(it.sink))?)?
            {
                continue;
            }
            let is_private = |array: &ArrayId| {
                scop[*array].rank() == 0 && self.ordering().all(|other| other.array != Some(*array))
            };
            match it.array.filter(is_private) {
                Some(scalar) => reduced.push(scalar),
                None => return Ok(None),
            }
        }
        Ok(Some(reduced.into_iter().unique().collect()))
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
