//! Which functions generated code may call: those whose result depends on their arguments alone.
//!
//! The mathematical library is known by name. A function of the user's qualifies if it takes only
//! numbers, uses no variable that outlives the call but for constants, and calls only functions
//! that qualify. Its body is not modelled: the generated code calls it. Any other function
//! has to be inlined.

use clang_sys::*;
use tilewright_model::{Names, Result, is_mathematical};

use super::refuse;
use crate::ast::{arithmetic, parts_of};
use crate::clang::{Cursor, Standard};

/// The prefix of the overloaded functions through which clang's `<tgmath.h>` chooses by type.
const TYPE_GENERIC: &str = "__tg_";

/// The function to call in generated code: `sqrtf` for the `sqrt` of a `float` under `<tgmath.h>`.
/// `None` for one that returns its argument, as `creal` of a real number does.
pub(super) fn function_name(callee: Cursor) -> Option<String> {
    let callee = callee.bare();
    let name = callee.name();
    let Some(generic_name) = name.strip_prefix(TYPE_GENERIC) else {
        return Some(name);
    };
    let overload = callee
        .referenced()
        .map(Cursor::descendants)
        .unwrap_or_default();
    if let Some(call) = overload.iter().find(|part| part.is(CXCursor_CallExpr)) {
        return Some(call.name());
    }
    // What remains is a part, or the argument, of a real number that is taken as a complex one.
    if generic_name == "creal" {
        None
    } else {
        Some(generic_name.to_owned())
    }
}

/// Refuses a call that the generated code could not make in any order.
pub(super) fn check(call: Cursor) -> Result<()> {
    if Names::is_counter(&call.name()) {
        let message = "the generated loops count with this name, which would hide the function";
        return refuse(call, message, "rename the function");
    }
    let Some(reason) = impurity(call, &mut Vec::new()) else {
        return Ok(());
    };
    let message = format!("this call may have side effects or read hidden state: {reason}");
    let hint = "a region may call the mathematical library, and functions whose bodies are in \
        this file or its headers; move other calls out of the nest";
    refuse(call, message, hint)
}

/// Whether generated code may call this function of the user's.
pub fn is_pure(function: Cursor) -> bool {
    // Generated code cannot choose among overloads, or name a member.
    if function.is_cpp() {
        return false;
    }
    let name = function.name();
    let mut visited = vec![function];
    let mut parts = function.descendants().into_iter();
    arithmetic(function.result_type()).is_some()
        && parts.all(|part| impurity_of_part(&name, part, &mut visited).is_none())
}

/// Why the call is not known to be pure. `visited` holds the functions that need no second look.
fn impurity<'a>(call: Cursor<'a>, visited: &mut Vec<Cursor<'a>>) -> Option<String> {
    let callee = call
        .operands()
        .first()
        .and_then(|callee| callee.bare().referenced());
    let function = match callee {
        Some(function) if function.is(CXCursor_FunctionDecl) => function,
        _ => return Some("it goes through a pointer".to_owned()),
    };
    let name = function.name();
    let definition = match function.definition() {
        Some(definition) if definition.is_users() => definition,
        _ => return impurity_of_library_function(&name),
    };
    if visited.contains(&definition) {
        return None;
    }
    visited.push(definition);
    definition
        .descendants()
        .into_iter()
        .find_map(|part| impurity_of_part(&name, part, visited))
}

fn impurity_of_library_function(full_name: &str) -> Option<String> {
    let name = full_name.strip_prefix(TYPE_GENERIC).unwrap_or(full_name);
    // `__tg_promote` only stands inside `__typeof__`.
    if is_mathematical(name) || full_name == "__tg_promote" {
        return None;
    }
    Some(format!("the body of `{name}` is not in this file"))
}

/// Why one node in the definition of `function` makes it impure.
fn impurity_of_part<'a>(
    function: &str,
    part: Cursor<'a>,
    visited: &mut Vec<Cursor<'a>>,
) -> Option<String> {
    match part.kind() {
        CXCursor_ParmDecl if arithmetic(part.ty()).is_none() => Some(format!(
            "`{function}` takes `{}`, which is no number",
            part.name()
        )),
        CXCursor_DeclRefExpr => {
            let variable = part.referenced()?;
            if !variable.is_static() || is_constant(variable) {
                return None;
            }
            Some(format!(
                "`{function}` uses the variable `{}`",
                variable.name()
            ))
        }
        CXCursor_CStyleCastExpr if part.ty().is_pointer() => {
            Some(format!("`{function}` makes a pointer by a cast"))
        }
        CXCursor_AsmStmt => Some(format!("`{function}` holds assembly code")),
        CXCursor_CallExpr => impurity(part, visited),
        _ => None,
    }
}

/// Whether it is a `static` constant of a function, which may as well be set anew in each call.
pub(super) fn is_own_constant(variable: Cursor) -> bool {
    let is_in_function = variable.parent().is_some_and(|owner| owner.is_function());
    // In C++ it may keep what the first call computed.
    let is_known = |part: &Cursor| {
        let is_named = matches!(
            part.kind(),
            CXCursor_DeclRefExpr | CXCursor_MemberRefExpr | CXCursor_CallExpr
        );
        !is_named || part.evaluate().is_some()
    };
    let has_one_value = |value: Cursor| {
        !value.is_cpp() || value.evaluate().is_some() || parts_of(&[value]).iter().all(is_known)
    };
    is_in_function && is_constant(variable) && variable.initialiser().is_some_and(has_one_value)
}

/// A constant number, or a constant table of numbers.
pub(super) fn is_constant(variable: Cursor) -> bool {
    let mut ty = variable.ty();
    let mut is_const = ty.is_const();
    while ty.is_array() || ty.is(Standard::Array) {
        ty = ty.element();
        is_const |= ty.is_const();
    }
    is_const && !ty.is_volatile() && arithmetic(ty).is_some()
}
