//! The variables of a region, and the sizes that they are declared with.
//!
//! In `void f(int n, double A[n][n])` the type of `A` says only that its length is variable. The
//! sizes `n` and `n` are read from the declaration, and hold at the region if `n` never changes.

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Variable, VariableId};

use super::Reader;
use super::calls::{is_constant, is_own_constant};
use crate::ast::{arithmetic, parts_of};
use crate::clang::{Constant, Cursor, Standard};

/// Which variable of the user's is meant. A private copy is another one than the original.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Identity<'a> {
    declaration: Cursor<'a>,
    /// For a private copy, the statement that has it.
    private_to: Option<Cursor<'a>>,
    /// For a variable of an inlined function, the number of the call.
    call: Option<usize>,
}

/// A longer list of constants is data, and no table of directions.
const LONGEST_TABLE: usize = 64;

/// The integers in a list such as `{{0, 1}, {1, 0}}`, each after its subscripts.
fn table_of(list: Cursor) -> Vec<(Vec<i128>, i128)> {
    let entries = list.operands();
    if !list.is(CXCursor_InitListExpr) || entries.len() > LONGEST_TABLE {
        return Vec::new();
    }
    // The inner braces of `{{1, 2}}` are those of the array that a `std::array` has.
    if let [inner] = entries[..]
        && list.ty().is(Standard::Array)
        && inner.ty().is_array()
    {
        return table_of(inner);
    }
    let mut table = Vec::new();
    for (position, entry) in (0..).zip(entries) {
        if entry.bare().is(CXCursor_InitListExpr) {
            for (subscripts, value) in table_of(entry.bare()) {
                table.push(([vec![position], subscripts].concat(), value));
            }
            continue;
        }
        let is_element = arithmetic(list.ty().element()).is_some_and(|ty| ty.is_integer());
        match entry.evaluate() {
            Some(Constant::Integer(value)) if is_element && value.abs() < 128 => {
                table.push((vec![position], value));
            }
            // After a designator, the positions are no longer the subscripts.
            _ => return Vec::new(),
        }
    }
    table
}

impl<'a> Reader<'a> {
    /// The variable that a mention of `declaration` means here. It is added if it is new.
    pub(super) fn variable(&mut self, declaration: Cursor<'a>) -> VariableId {
        let private_to = self.statement_with_copy(declaration);
        let is_global = declaration.is_static() && !is_own_constant(declaration);
        let identity = Identity {
            declaration,
            private_to,
            call: if is_global && private_to.is_none() {
                None
            } else if declaration.is_cpp() {
                self.call_that_declares(declaration)
            } else {
                self.current_call()
            },
        };
        if let Some(known) = self.known_variable(&identity) {
            return known;
        }
        let is_copy = identity.call.is_some() || private_to.is_some();
        let is_callees = identity.call.is_some();
        let mut variable = Variable::temporary(declaration.name());
        if !is_copy {
            variable = Variable {
                is_inside: self.usage.is_inside(declaration),
                is_read_later: self.usage.is_read_later(declaration),
                escapes: self.usage.escapes(declaration),
                is_register: declaration.is_register(),
                is_restricted: declaration.is(CXCursor_ParmDecl) && declaration.ty().is_restrict(),
                ..variable
            };
        }
        let is_outside = !variable.is_inside;
        let id = self.add_variable(Some(identity), variable);
        // Reading the sizes may add further variables.
        if !is_callees {
            self.variables[id.0].sizes = self.sizes(declaration);
        }
        if is_outside && let Some(value) = declaration.initialiser() {
            if is_constant(declaration) {
                self.variables[id.0].table = table_of(value.bare());
            }
            self.variables[id.0].initial_value = self.initial_value(declaration, value);
        }
        id
    }

    /// The value with which a local integer is declared, if that is a number or a product.
    fn initial_value(&mut self, declaration: Cursor<'a>, value: Cursor<'a>) -> Option<Expr> {
        let bare = value.bare();
        let is_product = bare.is(CXCursor_BinaryOperator) && bare.binary_operator() == "*";
        let is_simple = is_product || bare.is(CXCursor_IntegerLiteral);
        if !is_simple || declaration.is_static() || !arithmetic(declaration.ty())?.is_integer() {
            return None;
        }
        self.fixed_size(value)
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
        self.variable_with_identity.get(identity).copied()
    }

    pub(super) fn add_variable(
        &mut self,
        identity: Option<Identity<'a>>,
        variable: Variable,
    ) -> VariableId {
        let id = VariableId(self.variables.len());
        if let Some(identity) = identity {
            self.variable_with_identity.entry(identity).or_insert(id);
        }
        self.identities.push(identity);
        self.variables.push(variable);
        id
    }

    /// The size of each level of array or pointer, outermost first.
    pub(super) fn sizes(&mut self, declaration: Cursor<'a>) -> Vec<Option<Expr>> {
        let may_have_sizes =
            declaration.declares_variable() || declaration.is(CXCursor_CStyleCastExpr);
        // In C++ the lengths of arrays are constants, which their types show.
        if !may_have_sizes || declaration.is_cpp() {
            return Vec::new();
        }
        // A declaration or a cast lists the sizes that it spells out, innermost first, and then its value.
        let mut spelled_out = declaration.operands();
        if declaration.is(CXCursor_CStyleCastExpr) || declaration.initialiser().is_some() {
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
