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
}

impl<'a> Reader<'a> {
    /// The variable that a mention of `declaration` means here. It is added if it is new.
    pub(super) fn variable(&mut self, declaration: Cursor<'a>) -> VariableId {
        let identity = Identity {
            declaration,
            private_to: self.statement_with_copy(declaration),
        };
        if let Some(position) = self.identities.iter().position(|known| *known == identity) {
            return VariableId(position);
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
                sizes: Vec::new(),
            },
        };
        let id = VariableId(self.variables.len());
        self.identities.push(identity);
        self.variables.push(variable);
        // Reading the sizes may add further variables.
        self.variables[id.0].sizes = self.sizes(declaration);
        id
    }

    /// The innermost statement around this point that has a private copy of the variable.
    fn statement_with_copy(&self, declaration: Cursor<'a>) -> Option<Cursor<'a>> {
        let name = declaration.name();
        let private = self.open_privates.iter().rfind(|private| {
            // A variable that the statement declares itself only shares the name.
            private.names.contains(&name) && !declaration.lies_in(private.statement.span())
        })?;
        Some(private.statement)
    }

    /// The size of each level of array or pointer, outermost first.
    fn sizes(&mut self, declaration: Cursor<'a>) -> Vec<Option<Expr>> {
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

    /// A declared size, if its expression has the same value at the region as at the declaration.
    fn fixed_size(&mut self, size: Cursor<'a>) -> Option<Expr> {
        let is_fixed = |part: Cursor<'a>| match part.kind() {
            CXCursor_DeclRefExpr => part.referenced().is_some_and(|variable| {
                !variable.ty().is_pointer() && self.usage.is_fixed(variable)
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
