//! Which functions a region may call: those whose result depends on their arguments alone.

use clang_sys::*;
use tilewright_model::{Names, Result, is_mathematical};

use super::{arithmetic, refuse};
use crate::clang::Cursor;

/// The prefix of the overloaded functions through which clang's `<tgmath.h>` chooses by type.
const TYPE_GENERIC: &str = "__tg_";

/// The function to call in generated code: `sqrtf` for the `sqrt` of a `float` under `<tgmath.h>`.
/// `None` for one that returns its argument, as `creal` of a real number does.
pub fn function_name(callee: Cursor) -> Option<String> {
    let name = callee.bare().name();
    if !name.starts_with(TYPE_GENERIC) {
        return Some(name);
    }
    let body = callee
        .bare()
        .referenced()
        .map(Cursor::descendants)
        .unwrap_or_default();
    match body.iter().find(|part| part.kind() == CXCursor_CallExpr) {
        Some(call) => Some(call.name()),
        // What remains is the imaginary part or the argument of a real number.
        None => (name != "__tg_creal").then(|| name[TYPE_GENERIC.len()..].to_owned()),
    }
}

pub fn check(call: Cursor) -> Result<()> {
    if Names::is_counter(&call.name()) {
        return refuse(
            call,
            "the generated loops count with this name, which would hide the function",
            "rename the function",
        );
    }
    let Some(reason) = impurity(call, &mut Vec::new()) else {
        return Ok(());
    };
    let hint = "a region may call the mathematical library, and functions of this file that use only their arguments; \
        move other calls out of it";
    refuse(
        call,
        format!("this call may have side effects or read hidden state: {reason}"),
        hint,
    )
}

/// Why the call is not known to be pure.
fn impurity<'a>(call: Cursor<'a>, visited: &mut Vec<Cursor<'a>>) -> Option<String> {
    let callee = call
        .operands()
        .first()
        .and_then(|callee| callee.bare().referenced());
    let Some(function) = callee.filter(|callee| callee.kind() == CXCursor_FunctionDecl) else {
        return Some("it goes through a pointer".to_owned());
    };
    let name = function.name();
    let Some(function) = function
        .definition()
        .filter(|definition| definition.is_users())
    else {
        let name = name.strip_prefix(TYPE_GENERIC).unwrap_or(&name);
        // `promote` only stands inside `__typeof__`.
        let is_pure = is_mathematical(name) || function.name() == "__tg_promote";
        return (!is_pure).then(|| format!("the body of `{name}` is not in this file"));
    };
    if visited.contains(&function) {
        return None;
    }
    visited.push(function);
    function
        .descendants()
        .into_iter()
        .find_map(|part| match part.kind() {
            CXCursor_ParmDecl if arithmetic(part.ty()).is_none() => Some(format!(
                "`{name}` takes `{}`, which is no number",
                part.name()
            )),
            CXCursor_DeclRefExpr => {
                let variable = part
                    .referenced()
                    .filter(|variable| variable.is_static() && !is_constant(*variable))?;
                Some(format!("`{name}` uses the variable `{}`", variable.name()))
            }
            CXCursor_CStyleCastExpr if part.ty().is_pointer() => {
                Some(format!("`{name}` makes a pointer by a cast"))
            }
            CXCursor_AsmStmt => Some(format!("`{name}` holds assembly code")),
            CXCursor_CallExpr => impurity(part, visited),
            _ => None,
        })
}

/// A constant number, or a constant table of numbers.
fn is_constant(variable: Cursor) -> bool {
    let mut ty = variable.ty();
    let mut is_const = variable.ty().is_const();
    while ty.is_array() {
        ty = ty.element();
        is_const |= ty.is_const();
    }
    is_const && !ty.is_volatile() && arithmetic(ty).is_some()
}
