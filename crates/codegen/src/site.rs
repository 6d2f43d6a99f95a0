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

use tilewright_c::{Guard, Site, TextCheck};

use crate::code::string_literal;

/// The macro that is defined if the build takes the branches that the region was read in.
pub fn same_branches_macro(number: usize) -> String {
    format!("TILEWRIGHT_REGION_{number}")
}

/// The text before the original loops. `call` returns whether it has computed the region.
pub fn opening(site: &Site, number: usize, line: usize, call: &str) -> String {
    let is_same = same_branches_macro(number);
    let and = |condition: &str| format!("      && {condition}");
    let mut lines = vec![
        "{ /* The original loops are the fallback. */".to_owned(),
        format!("#define {is_same}"),
        "  if (!(1".to_owned(),
    ];
    for check in &site.text_checks {
        match check {
            TextCheck::Directive(directive) => lines.push(directive.clone()),
            TextCheck::OtherBranch(reason) => {
                lines.push(format!("#undef {is_same}"));
                lines.push(and(&format!(
                    "tilewright_fall_back({line}, {})",
                    string_literal(reason)
                )));
            }
            TextCheck::Expansion { written, expanded } => {
                lines.push(and(&format!(
                    "TILEWRIGHT_EXPANDS({line}, {}, {written})",
                    string_literal(expanded)
                )));
            }
            TextCheck::Constant { name, value } => {
                lines.push(and(&format!(
                    "TILEWRIGHT_HOLDS({line}, ({name}) == ({value}))"
                )));
            }
        }
    }
    lines.push(format!("#ifdef {is_same}"));
    for guard in &site.guards {
        lines.push(and(&match guard {
            Guard::Type { expression, ty } => {
                format!("TILEWRIGHT_HAS_TYPE({line}, {expression}, {ty})")
            }
            Guard::Restrict(pointer) => format!("TILEWRIGHT_IS_RESTRICT({line}, {pointer})"),
            Guard::Holds(condition) => format!("TILEWRIGHT_HOLDS({line}, {condition})"),
        }));
    }
    lines.extend([and(call), "#endif".to_owned(), "     )) {\n".to_owned()]);
    lines.join("\n")
}
