//! What C++ adds to the reading of C.
//!
//! Most of it is calls to small functions, which are inlined like any other until a subscript
//! reaches a pointer, an array or one of the library's containers:
//!
//! ```text
//! c(i, j) += 1;                      c.data_.data()[i * c.columns_ + j] += 1;
//! for (auto &p : particles) ..p.x    for (k = 0; k < particles.size(); k++) ..particles.data()[k].x
//! std::swap(now, next);              the two pointers `now.data()` and `next.data()` swap
//! ```
//!
//! The library is known by its specification, and its headers are never read. What may allocate,
//! throw, dispatch virtually or run a destructor is refused, and so stays in the user's text.

mod algorithms;
mod closures;
mod containers;
mod names;
mod numerics;
mod objects;
mod ranges;
mod references;
mod swaps;

use std::cell::OnceCell;

use clang_sys::*;
use itertools::Itertools;
use tilewright_c::{Friend, Guard, Instantiation, Language, Site};
use tilewright_extract::syntax::{Expr, Place, Stmt, mentions, subexpressions};
use tilewright_model::{Error, ExprKind, Result, Span, UnaryOp};

use super::{Reader, refuse};
use crate::ast::{Call, parts_of, templates};
use crate::clang::{Cursor, Unit};
use crate::regions::Run;
use crate::text::Texts;
pub(super) use algorithms::number;
pub(super) use numerics::{as_test, is_test, part_type};
pub(super) use objects::{copied_object, require_plain};
pub(super) use references::Bound;

const KEEP_OUTSIDE: &str = "do that before or after the loops";

/// What the reader keeps for C++.
pub(super) struct Cpp<'a> {
    unit: &'a Unit,
    texts: &'a Texts<'a>,
    /// The function that the region stands in.
    function: Cursor<'a>,
    span: Span,
    /// The user's classes that have a base.
    derived_classes: OnceCell<Vec<Cursor<'a>>>,
    friends: Vec<Friend>,
    /// The members of swapped objects that are tested to be equal, and so need not be swapped.
    equal_members: Vec<[Expr; 2]>,
}

impl<'a> Cpp<'a> {
    pub fn new(unit: &'a Unit, texts: &'a Texts<'a>, run: &Run<'a>) -> Self {
        Cpp {
            unit,
            texts,
            function: run.function,
            span: run.span,
            derived_classes: OnceCell::new(),
            friends: Vec::new(),
            equal_members: Vec::new(),
        }
    }

    /// Refuses a place at which our call cannot stand. Gives the instantiation that it is in.
    pub fn check_site(&self) -> Result<Instantiation> {
        let refusal = |message: String, hint: &str| Error::unsupported(self.span, message, hint);
        let tokens = self.function.tokens().into_iter();
        let mut header = tokens.take_while(|token| token.text != "{");
        if header.any(|token| matches!(token.text.as_str(), "constexpr" | "consteval")) {
            let message = "the compiler may run a `constexpr` function itself".to_owned();
            return Err(refusal(message, "drop `constexpr`, or mark the calls"));
        }
        let is_around =
            |part: &Cursor| part.is(CXCursor_LambdaExpr) && part.span().contains(self.span);
        if self.function.descendants().iter().any(is_around) {
            let message = "your own code does not call this generic lambda".to_owned();
            return Err(refusal(message, "give its parameters their types"));
        }
        templates::instantiation(self.unit, self.function, self.span).map_err(|argument| {
            let message = format!("this template is used with `{argument}`, which it cannot name");
            refusal(message, "mark the call of the template instead")
        })
    }
}

impl<'a> Reader<'a> {
    /// The last steps for a region in C++. What its site has to watch goes to `watched`.
    pub(super) fn finish_cpp(
        &mut self,
        statements: &mut [Stmt],
        watched: &mut Vec<Expr>,
        site: &mut Site,
    ) -> Result<()> {
        watched.extend(self.unify_equal_members(statements)?);
        self.split_local_objects(statements);
        self.test_types(statements)?;
        site.language = Language::Cpp;
        site.friends = std::mem::take(&mut self.cpp.friends);
        Ok(())
    }

    /// Has the site test the type of each number that the region reaches.
    fn test_types(&mut self, statements: &[Stmt]) -> Result<()> {
        let mut guards = Vec::new();
        for part in statements.iter().flat_map(Stmt::subexpressions) {
            let is_users = |place: &&Place| {
                let variable = &self.variables[place.root.0];
                let is_ours = variable.is_register || variable.to_c().starts_with("tilewright_");
                !variable.is_inside && !is_ours && !place.is_computed()
            };
            if let Some(place) = part.leaf().filter(is_users) {
                guards.push(Guard::Type {
                    expression: place.origin().to_c(&self.variables)?,
                    ty: part.ty.spelling().to_owned(),
                });
            }
        }
        self.guards.splice(0..0, guards.into_iter().unique());
        Ok(())
    }
}

/// Refuses an expression or a declaration that allocates, throws or asserts in its own text.
pub(super) fn require_no_keyword(code: Cursor) -> Result<()> {
    for part in parts_of(&[code]) {
        let message = match part.kind() {
            CXCursor_CXXNewExpr => "this allocates memory",
            CXCursor_CXXDeleteExpr => "this frees memory, and may run a destructor",
            CXCursor_CXXThrowExpr => "this throws an exception",
            CXCursor_CXXDynamicCastExpr => "this asks for the type of an object at run time",
            CXCursor_CallExpr if part.name().starts_with("__assert") => {
                return refuse(
                    part,
                    "this `assert` may end the program",
                    "give -DNDEBUG, here and in the build",
                );
            }
            _ => continue,
        };
        return refuse(part, message, KEEP_OUTSIDE);
    }
    Ok(())
}

/// The refusal of a call that is neither inlined nor one of the library's that we know.
pub(super) fn refuse_call<T>(call: Cursor) -> Result<T> {
    let Some(Call { function, .. }) = Call::of(call) else {
        return refuse(
            call,
            "this call goes through a pointer",
            "call the function by its name",
        );
    };
    let name = function.name();
    if function.is_virtual() {
        let message = format!("`{name}` is virtual, so its body is chosen at run time");
        return refuse(call, message, "mark the loops inside it");
    }
    if function.is_in_std() && name == "at" {
        return refuse(call, "`at` may throw an exception", "subscript with `[]`");
    }
    if function.is_in_std() {
        let message = format!("the library's `{name}` may allocate, throw or have other effects");
        return refuse(call, message, KEEP_OUTSIDE);
    }
    let message = format!("the body of `{name}` is not in this file");
    refuse(
        call,
        message,
        "define it in the file or in a header, or call it outside the loops",
    )
}

/// Refuses an assignment that only C++ has: one to `c ? a : b` or another result, or one whose
/// sides must be evaluated in order, as in `a[k] = b[k++]`.
pub(super) fn require_plain_assignment(expr: &Expr) -> Result<()> {
    let steps = matches!(
        expr.kind,
        ExprKind::Unary(UnaryOp::PostIncrement | UnaryOp::PostDecrement, _)
    );
    if !steps && !matches!(expr.kind, ExprKind::Assign(..)) {
        return Ok(());
    }
    let changes = |side: &Expr, other: &Expr| {
        let mut assignments = subexpressions(side)
            .into_iter()
            .filter(|part| part.target().is_some());
        assignments.any(|assignment| mentions(other, &assignment.operands()[0]))
    };
    let message = match expr.operands() {
        [target, ..] if target.leaf().is_none() => "this assigns to the result of an operation",
        [target, value] if changes(target, value) || changes(value, target) => {
            "one side of this assignment changes the other"
        }
        _ => return Ok(()),
    };
    Err(Error::unsupported(
        expr.span,
        message,
        "split it over several statements",
    ))
}
