//! A call while its function's body is read: what it was given, and what it gives.
//!
//! In `scale(m, 2, A + k)`, the parameters stand for the numbers `m` and `2` and for a pointer into
//! `A`. The outcome is nothing, since the function returns nothing.

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Place};
use tilewright_model::{ExprKind, Span};

use super::pointers::Pointer;
use crate::ast::arithmetic;
use crate::clang::{CType, Cursor};

/// A call whose function is being read.
pub(super) struct OpenCall<'a> {
    pub function: Cursor<'a>,
    /// Where the call, or one that leads to it, stands in the file that is compiled.
    pub span: Span,
    /// Tells the copies of the function's variables apart.
    pub number: usize,
    /// Where `return` puts its value.
    pub result: Option<Place>,
    /// The parameters that have no variable of their own.
    pub arguments: Vec<(Cursor<'a>, Argument)>,
    /// The type that the caller's pointer points at, for each of those that is one.
    pub given_types: Vec<CType<'a>>,
}

/// What a parameter stands for.
#[derive(Clone)]
pub(super) enum Argument {
    Number(Expr),
    Struct(Place),
    Pointer(Pointer),
    Null,
    Reference(Place),
}

/// What a call passes. The library's algorithms pass values that have no text.
#[derive(Clone)]
pub(super) enum Given<'a> {
    Written(Cursor<'a>),
    Number(Expr),
    Element(Place, CType<'a>),
}

/// What a call gives.
pub(super) enum Outcome {
    Nothing,
    /// The expression of a function that is one `return`.
    Value(Expr),
    /// Where the result is, or what a returned reference refers to.
    Variable(Place),
    Pointer(Pointer),
}

pub(super) fn statements_of(function: Cursor) -> Vec<Cursor> {
    function
        .children()
        .pop()
        .map(Cursor::children)
        .unwrap_or_default()
}

/// `e`, if the function is `{ return e; }` and assigns nothing.
pub(super) fn only_returned(function: Cursor) -> Option<Cursor> {
    let mut statements = statements_of(function);
    statements.retain(|statement| !function.is_cpp() || !does_nothing(*statement));
    let [statement] = statements[..] else {
        return None;
    };
    let assigns = statement
        .descendants()
        .iter()
        .any(|part| part.assigned().is_some());
    if !statement.is(CXCursor_ReturnStmt) || assigns {
        return None;
    }
    let result = function.result_type();
    let is_address = function.is_cpp() && (result.is_reference() || result.is_pointer());
    statement
        .operands()
        .pop()
        .filter(|_| is_address || arithmetic(result).is_some())
}

/// Whether the statement is what `assert` leaves under `NDEBUG`.
fn does_nothing(statement: Cursor) -> bool {
    let bare = statement.bare();
    let is_literal = |operand: &Cursor| operand.is(CXCursor_IntegerLiteral);
    statement.is(CXCursor_NullStmt)
        || (bare.is(CXCursor_CStyleCastExpr) && bare.operands().iter().all(is_literal))
}

/// The value with its conversions written out. Those that are implicit rest on where it stood.
pub(super) fn spelled_out(value: Expr) -> Expr {
    match value.kind {
        ExprKind::Cast {
            implicit: true,
            operand,
        } => spelled_out(*operand).cast(value.ty),
        _ => value,
    }
}

impl OpenCall<'_> {
    /// What a member function is called on. It is listed as if the function were a parameter.
    pub fn object(&self) -> Option<&Argument> {
        let (_, object) = self
            .arguments
            .first()
            .filter(|(first, _)| *first == self.function)?;
        Some(object)
    }
}
