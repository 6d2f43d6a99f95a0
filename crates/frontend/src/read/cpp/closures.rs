//! Lambdas that a region calls.
//!
//! The site cannot look into a closure, so a captured variable is read as the variable itself. For a
//! capture by reference that is exact. For a copy it is right if the variable cannot change
//! once the lambda is made:
//!
//! ```cpp
//! auto scaled = [factor](double x) { return factor * x; };
//! factor = 2;                    // with this line, `scaled` is not inlined
//! ```

use clang_sys::*;
use tilewright_model::{Result, Span};

use super::objects::{copied_object, require_plain};
use super::references::forwarded;
use crate::ast::classes::is_copied_by_members;
use crate::ast::mentions::{Mention, Purpose, mentions};
use crate::ast::parts_of;
use crate::clang::Cursor;
use crate::read::pointers::stepped_pointer;
use crate::read::{Reader, refuse};

const PASS_IT: &str = "pass it as an argument of the lambda";

impl<'a> Reader<'a> {
    /// Refuses an expression that does more than name or make a closure.
    pub(in crate::read) fn require_closure(&self, value: Cursor<'a>) -> Result<()> {
        let value = value.bare();
        if let Some(inner) = copied_object(value).or_else(|| forwarded(value)) {
            require_plain(value.ty(), value)?;
            return self.require_closure(inner);
        }
        if value.is(CXCursor_LambdaExpr) {
            let is_initialised = |capture: &Cursor| {
                let variable = capture
                    .referenced()
                    .filter(|_| capture.is(CXCursor_VariableRef));
                variable.is_some_and(|variable| {
                    variable.file() == value.file() && value.span().contains(variable.span())
                })
            };
            if value.children().iter().any(is_initialised) {
                return refuse(
                    value,
                    "a capture of this lambda has an initialiser",
                    "capture a variable",
                );
            }
            if !is_copied_by_members(value.ty()) {
                return refuse(
                    value,
                    "this lambda copies an object by its constructor",
                    "capture by reference",
                );
            }
            return require_plain(value.ty(), value);
        }
        let is_fresh = |variable: Cursor| !variable.is_static() || value.ty().fields().is_empty();
        if !value.named_variable().is_some_and(is_fresh) {
            return refuse(
                value,
                "it is not known what this lambda has captured",
                "call it by its name",
            );
        }
        Ok(())
    }

    /// Refuses a lambda whose captures may differ from the variables that they are named after.
    pub(in crate::read) fn require_same_captures(&self, function: Cursor<'a>) -> Result<()> {
        let (Some(closure), Some(body)) = (function.closure(), function.children().pop()) else {
            return Ok(());
        };
        let captures = closure.ty().fields();
        let Some(maker) = closure.parent().filter(|_| !captures.is_empty()) else {
            return Ok(());
        };
        if !function.is_const_method() {
            return refuse(function, "it is `mutable`", "capture by reference");
        }
        let is_inlined = self.open_calls.iter().any(|call| call.function == maker);
        if !is_inlined && !self.sees_variables_of(maker) {
            let hint = "make the lambda in the function that has the loops, or mark the call";
            return refuse(
                function,
                "it has captured the variables of another function",
                hint,
            );
        }
        require_plain(closure.ty(), function)?;
        let is_own = |variable: Cursor<'a>| {
            let is_in_body =
                variable.file() == body.file() && body.span().contains(variable.span());
            is_in_body || variable.is_static() || function.arguments().contains(&variable)
        };
        if let Some(pointer) = parts_of(&[body])
            .into_iter()
            .filter_map(stepped_pointer)
            .find(|pointer| !is_own(*pointer))
        {
            return refuse(
                function,
                format!("it moves the captured `{}`", pointer.name()),
                PASS_IT,
            );
        }
        for Mention { variable, name, .. } in mentions(body) {
            if is_own(variable) || variable.is_known_constant() {
                continue;
            }
            // A copy is constant inside the lambda, and the closure has a member of its type.
            let has_its_type = |capture: &Cursor| capture.ty().is_same(name.ty());
            let may_be_copy = name.ty().is_const() && captures.iter().any(has_its_type);
            let obstacle = if variable.span().start >= closure.span().start {
                "is a capture with an initialiser"
            } else if may_be_copy && may_change_after(variable, closure) {
                "is captured by copy, and may change afterwards"
            } else if !is_inlined && self.is_shadowed(variable) {
                "is the name of another variable at the loops"
            } else {
                continue;
            };
            return refuse(name, format!("`{}` {obstacle}", variable.name()), PASS_IT);
        }
        Ok(())
    }

    /// Whether the site can name the variables of this function, and gets the originals.
    fn sees_variables_of(&self, function: Cursor<'a>) -> bool {
        let Some(closure) = self
            .cpp
            .function
            .closure()
            .filter(|_| function != self.cpp.function)
        else {
            return function == self.cpp.function;
        };
        let tokens = self
            .cpp
            .texts
            .main()
            .code_in(Span::from(closure.span().start..self.cpp.span.start));
        let captures_all = tokens
            .iter()
            .take(3)
            .map(|token| &token.text)
            .eq(["[", "&", "]"]);
        captures_all && closure.parent() == Some(function)
    }

    /// Whether a block around the site declares the name again.
    pub(super) fn is_shadowed(&self, variable: Cursor<'a>) -> bool {
        let site = self.cpp.span;
        let mut scopes = variable
            .parent()
            .map(Cursor::descendants)
            .unwrap_or_default();
        scopes.retain(|scope| scope.span().contains(site) && !scope.is(CXCursor_DeclStmt));
        let children = scopes.into_iter().flat_map(Cursor::children);
        let declared = children.flat_map(|child| match child.kind() {
            CXCursor_DeclStmt => child.children(),
            _ => vec![child],
        });
        let mut declared =
            declared.filter(|other| other.declares_variable() || other.is(CXCursor_UnexposedDecl));
        declared.any(|other| {
            let is_between = (variable.span().end..site.start).contains(&other.span().start);
            is_between && (other.name() == variable.name() || other.is(CXCursor_UnexposedDecl))
        })
    }
}

/// Whether the variable may change while a closure that is made here lives. An assignment further up
/// cannot run in that time, since the closure dies before control goes back.
fn may_change_after<'a>(variable: Cursor<'a>, closure: Cursor<'a>) -> bool {
    if variable.ty().is_reference() {
        return true;
    }
    let mut all = variable
        .parent()
        .map(mentions)
        .unwrap_or_default()
        .into_iter();
    all.any(|mention| {
        let is_earlier = mention.name.span().start < closure.span().start && !mention.is_in_lambda;
        let is_over = mention.purpose == Purpose::Assigned && is_earlier;
        mention.variable == variable && mention.may_change() && !is_over
    })
}
