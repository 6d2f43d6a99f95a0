//! What stands in the user's function in front of a region: the tests of the build, and the call.
//!
//! ```c
//! #define TILEWRIGHT_REGION_1
//!   if (!(1
//! #ifdef FAST
//! #undef TILEWRIGHT_REGION_1
//!       && tilewright_fall_back(15, "`#ifdef FAST` takes another branch in this build")
//! #endif
//!       && TILEWRIGHT_EXPANDS(15, "(2 * 3 + 1)", WIDTH)
//! #ifdef TILEWRIGHT_REGION_1
//!       && TILEWRIGHT_HAS_TYPE(15, in, double *)
//!       && tilewright_region_1(..)
//! #endif
//!      )) {
//! ```
//!
//! In another branch the names that the call uses may not exist. So the call, and the region's functions at the end
//! of the file, are compiled only while the region's macro is defined.

use tilewright_c::print;
use tilewright_c::{Expr, Guard, Site, TextCheck, call, text};

/// The macro that is defined if the build takes the branches that the region was read in.
pub fn same_branches_macro(number: usize) -> String {
    format!("TILEWRIGHT_REGION_{number}")
}

/// The text before the original loops. `call` returns whether it has computed the region.
pub fn opening(site: &Site, number: usize, line: usize, call: &Expr) -> String {
    let is_same = same_branches_macro(number);
    let mut opening = "{ /* The original loops are the fallback. */\n".to_owned();
    opening += &format!("#define {is_same}\n");
    opening += "  if (!(1\n";
    for check in &site.text_checks {
        opening += &text_check(check, &is_same, line);
    }
    opening += &format!("#ifdef {is_same}\n");
    for guard in &site.guards {
        opening += &and(&match guard {
            Guard::Type { expression, ty } => {
                call!("TILEWRIGHT_HAS_TYPE", line, users(expression), users(ty))
            }
            Guard::Restrict(pointer) => call!("TILEWRIGHT_IS_RESTRICT", line, users(pointer)),
            Guard::Holds(condition) => call!("TILEWRIGHT_HOLDS", line, users(condition)),
        });
    }
    opening + &and(call) + "#endif\n     )) {\n"
}

fn text_check(check: &TextCheck, is_same: &str, line: usize) -> String {
    match check {
        TextCheck::Directive(directive) => format!("{directive}\n"),
        TextCheck::OtherBranch(reason) => {
            format!("#undef {is_same}\n") + &and(&call!("tilewright_fall_back", line, text(reason)))
        }
        TextCheck::Expansion { written, expanded } => and(&call!(
            "TILEWRIGHT_EXPANDS",
            line,
            text(expanded),
            users(written)
        )),
        TextCheck::Constant { name, value } => {
            let is_equal = users(&format!("({name})")).equals(users(&format!("({value})")));
            and(&call!("TILEWRIGHT_HOLDS", line, is_equal))
        }
    }
}

/// One more operand of the condition, on lines of its own.
fn and(test: &Expr) -> String {
    print::continuation("&& ", test, 3)
}

/// The user's text as an argument of a macro.
fn users(text: &str) -> Expr {
    Expr::Verbatim(text.to_owned())
}
