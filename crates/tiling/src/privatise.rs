//! Storage of its own for each use of a scalar or small array, so that reuse does not order loops.
//!
//! A *web* is a set of statements that pass values through the array to each other. A web of one
//! statement gets a variable per instance; any other gets an array with a dimension for each loop
//! that no value crosses.

use std::cmp::Reverse;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use tilewright_isl::{Dim, PwAff, Set, with_budget};
use tilewright_model::verify::Program;
use tilewright_model::{
    Access, Array, ArrayId, Dataflow, Error, Expr, ExprKind, Operand, Result, Scop, Statement,
    StatementId, Stmt, Storage, Subscript, Touch, Tree,
};

use crate::BUDGET;

/// The program with its temporaries privatised, and what was done to each.
pub fn privatise(original: &Scop) -> Result<(Program, Vec<String>)> {
    let mut scop = original.clone();
    let mut reasons = Vec::new();
    for array in original
        .array_ids()
        .filter(|array| original.is_written(*array))
    {
        let mut rewriter = Rewriter {
            original,
            scop: scop.clone(),
            array,
            reasons: Vec::new(),
        };
        match with_budget(BUDGET, || rewriter.rewrite()) {
            Ok(()) => {
                scop = rewriter.scop;
                reasons.extend(rewriter.reasons);
            }
            Err(Error::GaveUp(failure)) => reasons.push(format!(
                "{} keeps its storage: {failure}",
                original[array].name
            )),
            Err(error) => return Err(error),
        }
    }
    Ok((Program::rewritten(original, scop)?, reasons))
}

fn outermost_loop(tree: &Tree, id: StatementId) -> Option<&Tree> {
    match tree {
        Tree::Loop(..) => tree.statements().contains(&id).then_some(tree),
        _ => tree
            .children()
            .iter()
            .find_map(|child| outermost_loop(child, id)),
    }
}

/// Those of the `loops` along which the access keeps reaching new elements, as it does not along `t` in `A[t % 2]`.
fn swept_by(access: &Access, loops: &[usize]) -> Result<Vec<usize>> {
    let mut swept = Vec::new();
    for subscript in access.subscripts.iter().filter_map(Subscript::affine) {
        let is_linear = subscript.linear()?.is_some();
        for depth in loops.iter().copied().filter(|_| is_linear) {
            if depth < access.relation.dim(Dim::In)? && subscript.involves(Dim::In, depth, 1)? {
                swept.push(depth);
            }
        }
    }
    Ok(swept.into_iter().sorted().dedup().collect())
}

struct Rewriter<'a> {
    original: &'a Scop,
    scop: Scop,
    array: ArrayId,
    reasons: Vec<String>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self) -> Result<()> {
        let original = self.original;
        let array = &self.original[self.array];
        let accesses = original.accesses_to(self.array).collect_vec();
        let users = accesses.iter().map(|(id, _)| *id).dedup().collect_vec();
        let spare = original
            .arrays
            .iter()
            .map(Array::rank)
            .max()
            .unwrap_or(0)
            .saturating_sub(array.rank());
        if array.rank() == 0
            && !array.live_out
            && accesses.iter().all(|(_, access)| !access.exposed)
        {
            return users
                .into_iter()
                .try_for_each(|id| self.make_private(id, None));
        } else if array.rank() > 0 && spare == 0
            || !accesses.iter().all(|(_, access)| access.is_affine())
        {
            return Ok(());
        }
        let dataflow = Dataflow::of(original, self.array)?;
        let mut webs = UnionFind::new(original.statements.len());
        for flow in &dataflow.flows {
            webs.union(flow.source.0, flow.sink.0);
        }
        let webs = users
            .into_iter()
            .into_group_map_by(|id| webs.find(id.0))
            .into_values()
            .sorted()
            .collect_vec();
        for web in webs.iter().filter(|web| {
            !dataflow
                .live_in
                .iter()
                .any(|touch| web.contains(&touch.statement))
        }) {
            let last = dataflow
                .live_out
                .iter()
                .filter(|touch| web.contains(&touch.statement))
                .collect_vec();
            let has_flow = dataflow.flows.iter().any(|flow| web.contains(&flow.sink));
            if !has_flow {
                if array.rank() == 0 && !original[web[0]].iterators.is_empty() {
                    self.make_private(web[0], last.first().copied())?;
                }
                continue;
            }
            let loops = self.loops_to_expand(web, &dataflow, spare)?;
            if !loops.is_empty() || array.rank() == 0 && webs.len() > 1 {
                self.expand(web, &loops, &last)?;
            }
        }
        Ok(())
    }

    fn new_array(&mut self, rank: usize, storage: Storage) -> ArrayId {
        let old = &self.original[self.array];
        let name = self.scop.names.fresh(&old.name);
        self.scop.arrays.push(Array {
            name,
            element: old.element,
            extents: vec![None; rank],
            storage,
            live_out: false,
            binding: None,
        });
        ArrayId(self.scop.arrays.len() - 1)
    }

    /// Sends the statement's accesses to `home`, with the iterators at `loops` as further subscripts.
    fn redirect(&mut self, id: StatementId, home: ArrayId, loops: &[usize]) -> Result<()> {
        let name = self.scop[home].name.clone();
        let space = self.scop[id].domain.space()?;
        for access in self.scop[id]
            .accesses
            .iter_mut()
            .filter(|access| access.array == self.array)
        {
            let leading = loops
                .iter()
                .map(|position| Ok(Subscript::Affine(PwAff::coordinate(&space, *position)?)));
            let subscripts = leading
                .chain(access.subscripts.iter().cloned().map(Ok))
                .collect::<Result<_>>()?;
            let moved = Access::new(
                home,
                &name,
                &access.relation.domain()?,
                subscripts,
                access.span,
            )?;
            *access = Access {
                exposed: access.exposed,
                write: access.write,
                conditional: access.conditional,
                ..moved
            };
        }
        Ok(())
    }

    /// The instances that write last also store to the user's variable.
    fn make_private(&mut self, id: StatementId, last: Option<&Touch>) -> Result<()> {
        let position = self.scop[id]
            .accesses
            .iter()
            .position(|access| access.array == self.array)
            .unwrap_or_default();
        let home = self.new_array(0, Storage::Private);
        self.redirect(id, home, &[])?;
        let old = &self.original[self.array];
        let statement = &mut self.scop[id];
        self.reasons.push(format!(
            "{} is private to each instance of {}",
            old.name, statement.name
        ));
        let Some(last) = last else { return Ok(()) };
        let instances = last.relation.domain()?;
        let span = statement.accesses[position].span;
        let store = Access::new(self.array, &old.name, &instances, Vec::new(), span)?;
        statement.accesses.push(Access {
            write: tilewright_model::Write::Must,
            ..store
        });
        let leaf =
            |position| Expr::new(ExprKind::Leaf(Operand::Access(position)), old.element, span);
        statement.body.push(Stmt::When(
            instances,
            Expr::assign(leaf(statement.accesses.len() - 1), leaf(position)),
        ));
        statement.reduction = statement
            .reduction
            .filter(|reduction| reduction.accumulator != position);
        Ok(())
    }

    /// Loops around the web that no value crosses and that reuse its storage: the most that together
    /// sweep another array. So the new array grows no faster than the user's own.
    fn loops_to_expand(
        &self,
        web: &[StatementId],
        dataflow: &Dataflow,
        spare: usize,
    ) -> Result<Vec<usize>> {
        let original = self.original;
        let flows = dataflow
            .flows
            .iter()
            .filter(|flow| web.contains(&flow.sink));
        let flows = flows
            .map(|flow| flow.instances())
            .collect::<Result<Vec<_>>>()?;
        let accesses = |statements: &[StatementId], is_own: bool| {
            let all = statements.iter().flat_map(|id| &original[*id].accesses);
            all.filter(|access| (access.array == self.array) == is_own)
                .collect_vec()
        };
        let mut free = Vec::new();
        let mut tree = &original.order.only(web)?;
        let mut depth = 0;
        'loops: while let Tree::Loop(_, body) = tree {
            for flow in &flows {
                if !flow.is_subset(&flow.equate(Dim::In, depth, Dim::Out, depth)?)? {
                    break 'loops;
                }
            }
            let own = accesses(web, true)
                .into_iter()
                .flat_map(|it| &it.subscripts)
                .filter_map(Subscript::affine);
            let indexes_own = own
                .map(|it| it.involves(Dim::In, depth, 1))
                .process_results(|mut it| it.contains(&true))?;
            free.extend((!indexes_own).then_some(depth));
            (tree, depth) = (body, depth + 1);
        }
        let others = accesses(&self.linked_by_scalars(web), false);
        let choices = others
            .into_iter()
            .map(|access| swept_by(access, &free))
            .collect::<Result<Vec<_>>>()?;
        let mut loops = choices
            .into_iter()
            .min_by_key(|loops| (Reverse(loops.len()), loops.clone()))
            .unwrap_or_default();
        Ok(loops.split_off(loops.len().saturating_sub(spare)))
    }

    /// The web, and the statements of its outermost loop that share written scalars with it, at any remove.
    fn linked_by_scalars(&self, web: &[StatementId]) -> Vec<StatementId> {
        let original = self.original;
        let nest = outermost_loop(&original.order, web[0])
            .map(Tree::statements)
            .unwrap_or_default();
        let mut linked = web.to_vec();
        let mut next = 0;
        while let Some(id) = linked.get(next).copied() {
            let arrays = original[id].accesses.iter().map(|access| access.array);
            for scalar in arrays.filter(|it| {
                *it != self.array && original[*it].rank() == 0 && original.is_written(*it)
            }) {
                for (user, _) in original.accesses_to(scalar) {
                    if nest.contains(&user) && !linked.contains(&user) {
                        linked.push(user);
                    }
                }
            }
            next += 1;
        }
        linked
    }

    fn expand(&mut self, web: &[StatementId], loops: &[usize], last: &[&Touch]) -> Result<()> {
        let old = &self.original[self.array];
        let first = &self.original[web[0]];
        let home = self.new_array(loops.len() + old.rank(), Storage::Temporary);
        web.iter()
            .try_for_each(|id| self.redirect(*id, home, loops))?;
        let subscripts = loops
            .iter()
            .map(|position| format!("[{}]", first.iterators[*position]))
            .join("");
        let users = web.iter().map(|id| &self.original[*id].name).join(", ");
        self.reasons.push(format!(
            "{} becomes {}{subscripts} in {users}",
            old.name, self.scop[home].name
        ));
        last.iter()
            .try_for_each(|touch| self.copy_back(touch, home, loops))
    }

    /// Adds a last statement that copies what `touch` wrote to the user's array.
    fn copy_back(&mut self, touch: &Touch, home: ArrayId, loops: &[usize]) -> Result<()> {
        let old = &self.original[self.array];
        let writer = &self.original[touch.statement];
        let domain: Set = touch
            .relation
            .wrap()?
            .flatten()?
            .with_name(&self.scop.names.fresh(&format!("Keep_{}", old.name)))?;
        let element = (writer.iterators.len()..domain.rank()?).collect_vec();
        let access = |array: ArrayId, positions: &[usize]| {
            let subscripts = positions.iter().map(|position| {
                Ok(Subscript::Affine(PwAff::coordinate(
                    &domain.space()?,
                    *position,
                )?))
            });
            Access::new(
                array,
                &self.scop[array].name,
                &domain,
                subscripts.collect::<Result<_>>()?,
                writer.span,
            )
        };
        let accesses = vec![
            access(self.array, &element)?,
            access(home, &[loops, &element].concat())?,
        ];
        let leaf = |position| {
            Expr::new(
                ExprKind::Leaf(Operand::Access(position)),
                old.element,
                writer.span,
            )
        };
        let iterators = writer
            .iterators
            .iter()
            .cloned()
            .chain((0..old.rank()).map(|position| format!("e{position}")))
            .collect();
        let copy = Tree::alone(StatementId(self.scop.statements.len()), &domain)?;
        self.scop.order = Tree::sequence([self.scop.order.clone(), copy]);
        self.scop.statements.push(Statement::new(
            writer.span,
            iterators,
            domain,
            accesses,
            vec![Stmt::Expr(Expr::assign(leaf(0), leaf(1)))],
        )?);
        Ok(())
    }
}
