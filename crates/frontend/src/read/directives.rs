//! What the user's OpenMP says of variables, while the statements under it are read.
//!
//! Under `private(t)`, `t` is another variable than outside. Under `reduction(+ : s)`, the author
//! allows the updates of `s` in any order, and so do we.

use std::collections::BTreeSet;

use tilewright_extract::syntax::{Expr, Place, VariableId};

use super::Reader;
use crate::clang::Cursor;
use crate::openmp::DataClauses;

#[derive(Default)]
pub(super) struct Directives<'a> {
    /// Those of the region, and of the functions that were inlined so far.
    pub known: Vec<DataClauses<'a>>,
    /// Those around the statement that is being read, each with the call that it stands in.
    pub open: Vec<(DataClauses<'a>, Option<usize>)>,
    /// The variables that are assigned under a `reduction` clause that names them.
    reduced: BTreeSet<VariableId>,
    /// The variables that are updated under no such clause.
    updated_in_order: BTreeSet<VariableId>,
}

impl Directives<'_> {
    /// The variables whose updates may all be reordered.
    pub fn reduced_by_user(&self) -> impl Iterator<Item = &VariableId> {
        self.reduced.difference(&self.updated_in_order)
    }
}

impl<'a> Reader<'a> {
    /// The number of the call whose function is being read.
    pub(super) fn current_call(&self) -> Option<usize> {
        self.open_calls.last().map(|call| call.number)
    }

    /// Enters the directives of the statement. Gives how many were open before.
    pub(super) fn open_directives(&mut self, statement: Cursor<'a>) -> usize {
        let call = self.current_call();
        let Directives { known, open, .. } = &mut self.directives;
        let outer = open.len();
        let own = known
            .iter()
            .filter(|clauses| clauses.statement == statement);
        open.extend(own.map(|clauses| (clauses.clone(), call)));
        outer
    }

    /// The open directives of the current function, innermost first. Clauses do not reach into the
    /// functions that a construct calls.
    fn directives_here(&self) -> impl Iterator<Item = &DataClauses<'a>> {
        let open = self.directives.open.iter().rev();
        open.filter(|(_, call)| *call == self.current_call())
            .map(|(clauses, _)| clauses)
    }

    /// The innermost statement around this point that has a private copy of the variable.
    pub(super) fn statement_with_copy(&self, declaration: Cursor<'a>) -> Option<Cursor<'a>> {
        let name = declaration.name();
        let clauses = self.directives_here().find(|clauses| {
            // A variable that the statement declares itself only shares the name.
            clauses.private.contains(&name) && !declaration.lies_in(clauses.statement.span())
        })?;
        Some(clauses.statement)
    }

    /// Takes note of an assignment to `target`. It is an update if it reads the old value.
    pub(super) fn note_assignment(&mut self, target: &Expr, is_update: bool) {
        let Some(variable) = target.leaf().and_then(Place::as_variable) else {
            return;
        };
        let name = &self.variables[variable.0].name;
        if self
            .directives_here()
            .any(|clauses| clauses.reduced.contains(name))
        {
            self.directives.reduced.insert(variable);
        } else if is_update {
            self.directives.updated_in_order.insert(variable);
        }
    }
}
