//! Named loops as a schedule tree.
//!
//! Two things are settled only here, since later steps may still move a loop: which scalars a
//! parallel loop reduces, and which iterations of an unrolled loop are left over.

use itertools::Itertools;
use tilewright_isl::{Dim, Set};
use tilewright_model::{
    ArrayId, Loop, Mode, Reordering, Result, Role, Scop, Tree, conflict_dependences,
};

use super::nest::{Header, Nest, Node, refuse};
use crate::constraints::Constraints;
use crate::options::{Input, Options};
use crate::parallel::vectorise_reduction;

pub fn to_tree(nest: &Nest, reordering: Reordering) -> Result<Tree> {
    let mut lowering = Lowering {
        scop: nest.scop,
        reordering,
        outer: Vec::new(),
    };
    lowering.sequence(&nest.roots)
}

struct Lowering<'a> {
    scop: &'a Scop,
    reordering: Reordering,
    outer: Vec<Loop>,
}

impl Lowering<'_> {
    fn sequence(&mut self, nodes: &[Node]) -> Result<Tree> {
        let mut children = Vec::new();
        for node in nodes {
            children.push(match node {
                Node::Leaf(leaf) => Tree::Leaf(leaf.clone()),
                Node::Loop(header, body) => self.one_loop(header, body)?,
            });
        }
        Ok(Tree::sequence(children))
    }

    fn one_loop(&mut self, header: &Header, body: &[Node]) -> Result<Tree> {
        let mut around = header.around.clone();
        self.outer.push(around.clone());
        let body = self.sequence(body)?;
        if around.mode == Mode::Vector && !self.holds_jammed_rows(&body) {
            self.require_innermost(&header.name, &body)?;
        }
        self.outer.pop();

        let inside = body.statements();
        around.iteration.retain(|id, _| inside.contains(id));
        if around.mode != Mode::Sequential {
            let order = self.scop.order.only(&inside)?;
            let conflicts = Constraints(conflict_dependences(self.scop, &order, self.reordering)?);
            let carried = conflicts.within_all(&self.outer)?;
            // If the loop is not independent, the verifier says why.
            around.reduced = match carried.independent(self.scop, &around)? {
                Some(scalars) => scalars,
                None if around.mode == Mode::Vector => {
                    self.reduced_in_lanes(&around, &body, &carried)?
                }
                None => Vec::new(),
            };
        }
        if header.copies == 1 {
            return Ok(around.around(body));
        }
        self.unrolled(around, &body, header.copies)
    }

    /// The array into one element of which the loop adds, if lanes may keep partial results of that.
    fn reduced_in_lanes(
        &self,
        around: &Loop,
        body: &Tree,
        carried: &Constraints,
    ) -> Result<Vec<ArrayId>> {
        let options = Options {
            reordering: self.reordering,
            ..Options::default()
        };
        let input = Input {
            scop: self.scop,
            options: &options,
        };
        let in_order = Loop::sequential(around.iteration.clone());
        Ok(vectorise_reduction(input, in_order, body, carried)?.reduced)
    }

    /// Whether the body of the last outer loop is just the rows of a `jam`, which get unrolled.
    fn holds_jammed_rows(&self, body: &Tree) -> bool {
        let [.., groups, _columns] = &self.outer[..] else {
            return false;
        };
        let Tree::Loop(rows, inside) = body else {
            return false;
        };
        let is_jammed = matches!(groups.role, Role::Interleaved(_));
        is_jammed && rows.mode == Mode::Sequential && inside.depth() == 0
    }

    fn require_innermost(&self, name: &str, body: &Tree) -> Result<()> {
        for leaf in body.leaves() {
            if !leaf.iterations(&self.outer)?.is_injective()? {
                let message = format!("{name} has a loop inside it, so it cannot run in vectors");
                return refuse(message, "`interchange` them first");
            }
        }
        Ok(())
    }

    /// The iterations before the first full group, the full groups with their copies, and the rest.
    fn unrolled(&self, around: Loop, body: &Tree, copies: i64) -> Result<Tree> {
        let groups = Loop {
            role: Role::Points,
            ..around.tiles(copies)?
        };
        let to_groups = self.outer.iter().chain([&groups]).collect_vec();
        let full = self.full_groups(&around, &to_groups, body, copies)?;
        let last = self.outer.len();
        let mut earlier = full.space()?.lex_lt()?;
        for position in 0..last {
            earlier = earlier.equate(Dim::In, position, Dim::Out, position)?;
        }
        let before = earlier.intersect_range(&full)?.domain()?.subtract(&full)?;
        let after = full.union(&before)?.complement()?;
        let part = |wanted: &Set| {
            body.filter(&mut |leaf| {
                let groups = leaf.iterations(to_groups.iter().copied())?;
                let instances = groups.intersect_range(wanted)?.domain()?.coalesce()?;
                Ok((!instances.is_empty()?).then_some(instances))
            })
        };
        let plain = Loop::sequential(around.iteration);
        let in_group = Loop {
            role: Role::Unrolled,
            ..plain.clone()
        };
        let parts = [
            plain.clone().around(part(&before)?),
            Tree::nest([groups.clone(), in_group], part(&full)?),
            plain.around(part(&after)?),
        ];
        Ok(Tree::sequence(
            parts.into_iter().filter(|part| !part.is_empty()),
        ))
    }

    /// `{ [outer iterations, group] : each of the group's iterations runs some statement }`.
    fn full_groups(
        &self,
        around: &Loop,
        to_groups: &[&Loop],
        body: &Tree,
        copies: i64,
    ) -> Result<Set> {
        let place = around.map(|_, iteration| iteration.modulo(copies))?;
        let mut used: Option<Set> = None;
        for leaf in body.leaves() {
            let more = leaf
                .iterations(to_groups.iter().copied().chain([&place]))?
                .range()?;
            used = Some(match used {
                Some(known) => known.union(&more)?,
                None => more,
            });
        }
        let Some(used) = used else {
            return refuse("this loop is empty".to_owned(), "leave the step out");
        };
        let groups_with = |place: i64| {
            let at_place = used.fix(Dim::Set, to_groups.len(), place)?;
            at_place.project_out(Dim::Set, to_groups.len(), 1)
        };
        let mut full = groups_with(0)?;
        for place in 1..copies {
            full = full.intersect(&groups_with(place)?)?.coalesce()?;
        }
        Ok(full)
    }
}
