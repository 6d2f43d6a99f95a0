//! The text of the hooks in the user's statements. It uses the macros of `runtime/hooks.h`.

use tilewright_c::{Hook, Need, Placing};
use tilewright_model::{Array, Stride};

use crate::edits::Edit;

/// The call that brings the arrays of this kind to rank 0.
pub fn request(need: Need) -> Option<String> {
    let kind = match need {
        Need::Nothing => return None,
        Need::Members => "MEMBERS",
        Need::Integers => "INTEGERS",
        Need::AllValues => "ALL_VALUES",
        Need::Everything => "EVERYTHING",
    };
    Some(format!("tilewright_need(TILEWRIGHT_{kind})"))
}

/// The least need of host code that includes the array.
pub fn kind_of(array: &Array) -> &'static str {
    let binding = array.binding.as_ref();
    match binding.and_then(|binding| binding.strides.last()) {
        _ if !array.element.is_integer() => "TILEWRIGHT_ALL_VALUES",
        Some(Stride::Given) => "TILEWRIGHT_MEMBERS",
        _ => "TILEWRIGHT_INTEGERS",
    }
}

/// The statement after which no array is left on the ranks or on a device.
pub fn gather() -> String {
    request(Need::Everything).unwrap_or_default() + ";"
}

/// `separator` gives the text that must follow an addition at an offset.
pub fn edit(hook: &Hook, separator: &dyn Fn(usize) -> String) -> Edit {
    match hook {
        Hook::Scope {
            statement,
            is_function,
            ends_program,
        } => {
            let declaration = if *ends_program {
                " TILEWRIGHT_KEEP_ARRAYS_FOR_GOOD;"
            } else {
                " TILEWRIGHT_KEEP_ARRAYS;"
            };
            if *is_function {
                Edit::insertion(statement.start + 1, declaration)
            } else {
                Edit::around(*statement, format!("{{{declaration} "), " }")
            }
        }
        Hook::Read(place) => Edit::around(*place, "TILEWRIGHT_READ(", ")"),
        Hook::Write(place) => Edit::around(*place, "TILEWRIGHT_WRITE(", ")"),
        Hook::Need(placing, need) => {
            before(*placing, &request(*need).unwrap_or_default(), separator)
        }
        Hook::CallsScope(placing) => before(*placing, "tilewright_call_keeper()", separator),
        Hook::Wrapper(name) => Edit::around(*name, "tilewright_", ""),
        Hook::Local { name, declared } => {
            Edit::insertion(*declared, format!(" TILEWRIGHT_LOCAL({name});"))
        }
    }
}

fn before(placing: Placing, call: &str, separator: &dyn Fn(usize) -> String) -> Edit {
    match placing {
        Placing::WithStatement(span) => {
            Edit::around(span, format!("{{ {call};{}", separator(span.start)), " }")
        }
        Placing::InBlock(offset) => {
            Edit::insertion(offset, format!("{call};{}", separator(offset)))
        }
        Placing::InExpression(offset) => Edit::insertion(offset, format!("{call}, ")),
    }
}
