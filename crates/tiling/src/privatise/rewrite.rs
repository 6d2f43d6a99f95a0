//! Sends the accesses to one of the user's arrays to new storage.
//!
//! Statements, accesses and arrays keep their numbers, so that the verifier can compare the result
//! with the original. Values that outlive the region still reach the user's array.

use itertools::Itertools;
use tilewright_isl::{PwAff, Set};
use tilewright_model::{
    Access, Array, ArrayId, Expr, ExprKind, Operand, Result, Scop, Span, Statement, StatementId,
    Stmt, Storage, Subscript, Touch, Tree, Write,
};

use super::expansion::Sum;

pub struct Rewriter<'a> {
    original: &'a Scop,
    /// The array whose accesses move.
    array: ArrayId,
    /// The program as rewritten so far.
    pub scop: Scop,
    pub reasons: Vec<String>,
}

impl<'a> Rewriter<'a> {
    pub fn new(original: &'a Scop, scop: Scop, array: ArrayId) -> Self {
        Rewriter {
            original,
            array,
            scop,
            reasons: Vec::new(),
        }
    }

    /// Gives each instance of the statement a variable of its own. The instances that make the
    /// `last_write` also store to the user's scalar.
    pub fn make_private(&mut self, id: StatementId, last_write: Option<&Touch>) -> Result<()> {
        let scalar = &self.original[self.array];
        let mut accesses = self.scop[id].accesses.iter();
        let private = accesses
            .position(|access| access.array == self.array)
            .unwrap_or_default();
        let variable = self.new_array(0, Storage::Private);
        self.redirect(id, variable, &[])?;
        let name = &self.scop[id].name;
        self.reasons.push(format!(
            "{} is private to each instance of {name}",
            scalar.name
        ));

        let Some(last_write) = last_write else {
            return Ok(());
        };
        let instances = last_write.relation.domain()?;
        let span = self.scop[id].accesses[private].span;
        let store = Access {
            write: Write::Must,
            ..Access::new(self.array, &scalar.name, &instances, Vec::new(), span)?
        };
        let copy = self.assignment(self.scop[id].accesses.len(), private, span);
        let statement = &mut self.scop[id];
        statement.accesses.push(store);
        statement.body.push(Stmt::When(instances, copy));
        if statement
            .reduction
            .is_some_and(|reduction| reduction.accumulator == private)
        {
            statement.reduction = None;
        }
        Ok(())
    }

    /// Gives the web a new array, with `added` as further subscripts.
    pub fn expand(
        &mut self,
        web: &[StatementId],
        added: &[Sum],
        last_writes: &[&Touch],
    ) -> Result<()> {
        let old = &self.original[self.array];
        let expanded = self.new_array(added.len() + old.rank(), Storage::Temporary);
        for id in web {
            self.redirect(*id, expanded, added)?;
        }
        let iterators = &self.original[web[0]].iterators;
        let subscripts = added
            .iter()
            .map(|sum| format!("[{}]", describe(sum, iterators)))
            .join("");
        let users = web.iter().map(|id| &self.original[*id].name).join(", ");
        let new_name = &self.scop[expanded].name;
        self.reasons.push(format!(
            "{} becomes {new_name}{subscripts} in {users}",
            old.name
        ));
        for last_write in last_writes {
            self.copy_back(last_write, expanded, added)?;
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
            is_reduced_by_user: old.is_reduced_by_user,
            binding: None,
        });
        ArrayId(self.scop.arrays.len() - 1)
    }

    /// Sends the statement's accesses to `target`, with `added` as their first subscripts.
    fn redirect(&mut self, id: StatementId, target: ArrayId, added: &[Sum]) -> Result<()> {
        let name = self.scop[target].name.clone();
        let leading = subscripts_on(&self.scop[id].domain, added)?;
        for access in &mut self.scop[id].accesses {
            if access.array != self.array {
                continue;
            }
            let subscripts = [&leading[..], &access.subscripts].concat();
            let instances = access.relation.domain()?;
            *access = Access {
                exposed: access.exposed,
                write: access.write,
                conditional: access.conditional,
                ..Access::new(target, &name, &instances, subscripts, access.span)?
            };
        }
        Ok(())
    }

    /// Adds a last statement that copies what `last_write` wrote from `expanded` to the user's
    /// array. Its instances are pairs of a writing instance and an element.
    fn copy_back(&mut self, last_write: &Touch, expanded: ArrayId, added: &[Sum]) -> Result<()> {
        let old = &self.original[self.array];
        let writer = &self.original[last_write.statement];
        let name = self.scop.names.fresh(&format!("Keep_{}", old.name));
        let domain = last_write.relation.wrap()?.flatten()?.with_name(&name)?;
        let positions = writer.iterators.len()..domain.rank()?;
        let element = positions.map(|position| vec![(position, 1)]).collect_vec();
        let access = |array: ArrayId, sums: &[Sum]| {
            let subscripts = subscripts_on(&domain, sums)?;
            Access::new(
                array,
                &self.scop[array].name,
                &domain,
                subscripts,
                writer.span,
            )
        };
        let target = access(self.array, &element)?;
        let source = access(expanded, &[added, &element].concat())?;
        let body = vec![Stmt::Expr(self.assignment(0, 1, writer.span))];
        let mut iterators = writer.iterators.clone();
        iterators.extend((0..old.rank()).map(|dimension| format!("e{dimension}")));

        let nest = Tree::alone(StatementId(self.scop.statements.len()), &domain)?;
        self.scop.order = Tree::sequence([self.scop.order.clone(), nest]);
        let copy = Statement::new(writer.span, iterators, domain, vec![target, source], body)?;
        self.scop.statements.push(copy);
        Ok(())
    }

    /// The assignment between two of a statement's accesses, given by their positions.
    fn assignment(&self, target: usize, source: usize, span: Span) -> Expr<Operand> {
        let element = self.original[self.array].element;
        let operand =
            |position| Expr::new(ExprKind::Leaf(Operand::Access(position)), element, span);
        Expr::assign(operand(target), operand(source))
    }
}

/// The sums of the coordinates of `domain`, as subscripts.
fn subscripts_on(domain: &Set, sums: &[Sum]) -> Result<Vec<Subscript>> {
    let space = domain.space()?;
    let mut subscripts = Vec::new();
    for sum in sums {
        let mut total = PwAff::constant(&space, 0)?;
        for (position, factor) in sum {
            total = total.add(&PwAff::coordinate(&space, *position)?.scale(*factor)?)?;
        }
        subscripts.push(Subscript::Affine(total));
    }
    Ok(subscripts)
}

/// Such as `i + j` or `-i`. Each factor is 1 or -1.
fn describe(sum: &Sum, iterators: &[String]) -> String {
    let mut text = String::new();
    for (depth, factor) in sum {
        text += match (text.is_empty(), *factor < 0) {
            (true, false) => "",
            (true, true) => "-",
            (false, false) => " + ",
            (false, true) => " - ",
        };
        text += &iterators[*depth];
    }
    text
}
