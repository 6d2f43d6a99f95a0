//! Which functions a region may call: those whose result depends on their arguments alone.

use clang_sys::*;
use tilewright_model::{Names, Result, is_mathematical};

use super::{arithmetic, refuse};
use crate::clang::Cursor;

pub fn check(call: Cursor) -> Result<()> {
    if Names::is_counter(&call.name()) {
        return refuse(
            call,
            "the generated loops count with this name, which would hide the function",
            "rename the function",
        );
    }
    let Some(reason) = impurity(call, &mut Vec::new()) else { return Ok(()) };
    let hint = "a region may call the mathematical library, and functions of this file that use only their arguments; \
        move other calls out of it";
    refuse(call, format!("this call may have side effects or read hidden state: {reason}"), hint)
}

/// Why the call is not known to be pure.
fn impurity<'a>(call: Cursor<'a>, visited: &mut Vec<Cursor<'a>>) -> Option<String> {
    let callee = call.operands().first().and_then(|callee| callee.bare().referenced());
    let Some(function) = callee.filter(|callee| callee.kind() == CXCursor_FunctionDecl) else {
        return Some("it goes through a pointer".to_owned());
    };
    let name = function.name();
    let Some(function) = function.definition().filter(|definition| definition.is_users()) else {
        return (!is_mathematical(&name)).then(|| format!("the body of `{name}` is not in this file"));
    };
    if visited.contains(&function) {
        return None;
    }
    visited.push(function);
    function.descendants().into_iter().find_map(|part| match part.kind() {
        CXCursor_ParmDecl if arithmetic(part.ty()).is_none() => {
            Some(format!("`{name}` takes `{}`, which is no number", part.name()))
        }
        CXCursor_DeclRefExpr => {
            let variable = part.referenced().filter(|variable| variable.is_static() && !is_constant(*variable))?;
            Some(format!("`{name}` uses the variable `{}`", variable.name()))
        }
        CXCursor_CStyleCastExpr if part.ty().is_pointer() => Some(format!("`{name}` makes a pointer by a cast")),
        CXCursor_AsmStmt => Some(format!("`{name}` holds assembly code")),
        CXCursor_CallExpr => impurity(part, visited),
        _ => None,
    })
}

/// A constant number, or a constant table of numbers.
fn is_constant(variable: Cursor) -> bool {
    let (mut ty, mut is_const) = (variable.ty(), variable.ty().is_const());
    while ty.is_array() {
        ty = ty.element();
        is_const |= ty.is_const();
    }
    is_const && !ty.is_volatile() && arithmetic(ty).is_some()
}
