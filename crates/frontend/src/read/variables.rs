//! The variables of a region, and the sizes that they are declared with.
//!
//! In `void f(int n, double A[n][n])` the type of `A` says only that its length is variable. The
//! sizes `n` and `n` are read from the declaration, and hold at the region if `n` never changes.

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Variable, VariableId};

use super::Reader;
use crate::ast::parts_of;
use crate::clang::Cursor;

/// Which variable of the user's is meant. A private copy is another one than the original.
#[derive(PartialEq)]
pub(super) struct Identity<'a> {
    declaration: Cursor<'a>,
    /// For a private copy, the statement that has it.
    private_to: Option<Cursor<'a>>,
    /// For a variable of an inlined function, the number of the call.
    call: Option<usize>,
}

impl<'a> Reader<'a> {
    /// The variable that a mention of `declaration` means here. It is added if it is new.
    pub(super) fn variable(&mut self, declaration: Cursor<'a>) -> VariableId {
        let open_call = self.open_calls.last().map(|call| call.number);
        if let Some(number) = open_call
            && !declaration.is_static()
        {
            return self.variable_of_call(declaration, number);
        }
        let identity = Identity {
            declaration,
            private_to: self.statement_with_copy(declaration),
            call: None,
        };
        if let Some(known) = self.known_variable(&identity) {
            return known;
        }
        let variable = match identity.private_to {
            Some(_) => Variable::temporary(declaration.name()),
            None => Variable {
                name: declaration.name(),
                is_inside: self.usage.is_inside(declaration),
                is_read_later: self.usage.is_read_later(declaration),
                escapes: self.usage.escapes(declaration),
                is_register: declaration.is_register(),
                is_restricted: declaration.is(CXCursor_ParmDecl) && declaration.ty().is_restrict(),
                ..Variable::default()
            },
        };
        let id = self.add_variable(Some(identity), variable);
        // Reading the sizes may add further variables.
        self.variables[id.0].sizes = self.sizes(declaration);
        id
    }

    /// The copy of a function's variable that the call with this number has.
    pub(super) fn variable_of_call(
        &mut self,
        declaration: Cursor<'a>,
        number: usize,
    ) -> VariableId {
        let identity = Identity {
            declaration,
            private_to: None,
            call: Some(number),
        };
        match self.known_variable(&identity) {
            Some(known) => known,
            None => self.add_variable(Some(identity), Variable::temporary(declaration.name())),
        }
    }

    /// Whether the variable belongs to the call with this number or to a later one, or is our own.
    pub(super) fn is_private_to_call(&self, variable: VariableId, number: usize) -> bool {
        match &self.identities[variable.0] {
            Some(identity) => identity.call.is_some_and(|call| call >= number),
            None => true,
        }
    }

    fn known_variable(&self, identity: &Identity<'a>) -> Option<VariableId> {
        let position = self
            .identities
            .iter()
            .position(|known| known.as_ref() == Some(identity));
        position.map(VariableId)
    }

    pub(super) fn add_variable(
        &mut self,
        identity: Option<Identity<'a>>,
        variable: Variable,
    ) -> VariableId {
        self.identities.push(identity);
        self.variables.push(variable);
        VariableId(self.variables.len() - 1)
    }

    /// The innermost statement around this point that has a private copy of the variable.
    fn statement_with_copy(&self, declaration: Cursor<'a>) -> Option<Cursor<'a>> {
        // A directive's private copies do not reach into the functions that it calls.
        if !self.open_calls.is_empty() {
            return None;
        }
        let name = declaration.name();
        let private = self.open_privates.iter().rfind(|private| {
            // A variable that the statement declares itself only shares the name.
            private.names.contains(&name) && !declaration.lies_in(private.statement.span())
        })?;
        Some(private.statement)
    }

    /// The size of each level of array or pointer, outermost first.
    pub(super) fn sizes(&mut self, declaration: Cursor<'a>) -> Vec<Option<Expr>> {
        // A declaration lists the sizes that it spells out, innermost first, and then its value.
        let mut spelled_out = declaration.operands();
        if declaration.initialiser().is_some() {
            spelled_out.pop();
        }
        let mut sizes = Vec::new();
        let mut ty = declaration.ty();
        loop {
            match ty.written_kind() {
                CXType_ConstantArray | CXType_VariableArray => {
                    sizes.push(spelled_out.pop().and_then(|size| self.fixed_size(size)));
                }
                CXType_Pointer | CXType_IncompleteArray => sizes.push(None),
                _ => break,
            }
            ty = ty.element();
        }
        // With an expression left over, as from `__typeof__`, the others may be paired wrongly.
        if spelled_out.is_empty() {
            sizes
        } else {
            Vec::new()
        }
    }

    /// Whether the variable has one value, and can be named where the region stands.
    pub(super) fn is_fixed_at_region(&self, variable: Cursor<'a>) -> bool {
        let is_local_to = |function: Cursor<'a>| function.descendants().contains(&variable);
        let belongs_to_callee = self
            .open_calls
            .last()
            .is_some_and(|call| is_local_to(call.function));
        !belongs_to_callee && self.usage.is_fixed(variable)
    }

    /// A declared size, if its expression has the same value at the region as at the declaration.
    fn fixed_size(&mut self, size: Cursor<'a>) -> Option<Expr> {
        let is_fixed = |part: Cursor<'a>| match part.kind() {
            CXCursor_DeclRefExpr => part.referenced().is_some_and(|variable| {
                // An inlined function's sizes are read when it is entered.
                let is_argument = self.argument_for(part).is_some();
                !variable.ty().is_pointer() && (is_argument || self.is_fixed_at_region(variable))
            }),
            CXCursor_CallExpr | CXCursor_MemberRefExpr | CXCursor_ArraySubscriptExpr => false,
            _ => true,
        };
        if !parts_of(&[size]).into_iter().all(is_fixed) {
            return None;
        }
        self.expression(size).ok()
    }
}
