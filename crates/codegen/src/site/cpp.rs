//! The site of a region in C++.
//!
//! In a template, the text of the call is valid only for the instantiation that was modelled. So
//! the call has a block of its own, which `if constexpr` drops from the others:
//!
//! ```cpp
//! { bool tilewright_done_1 = false;
//!   if constexpr (tilewright_same<T, float>::value) {
//!     tilewright_done_1 = 1 && tests && tilewright_region_1(..);
//!   }
//!   if (!tilewright_done_1) { the original loops } }
//! ```
//!
//! The site of the next instantiation stands around those loops in the same way.

use itertools::Itertools;
use tilewright_c::{Expr, Friend, Site, call, list};

use super::{declare_locals, endings, same_branches_macro, tests_and_call};
use crate::edits::Edit;

/// The text before the original loops. `call` returns whether it has computed the region.
pub fn opening(site: &Site, number: usize, line: usize, call: &Expr) -> String {
    let is_same = same_branches_macro(number);
    let done = format!("tilewright_done_{number}");
    let mut opening = "{ /* The original loops are the fallback. */\n".to_owned();
    opening += &format!("  TILEWRIGHT_QUIET\n  bool {done} = false;\n#define {is_same}\n  ");
    let conditions = &site.instantiation.conditions;
    if !conditions.is_empty() {
        opening += &format!("if constexpr ({}) ", conditions.join(" && "));
    }
    opening += "{\n";
    opening += &declare_locals(site);
    opening += &format!("  {done} = (1\n");
    opening += &tests_and_call(site, number, line, call);
    opening += "     );\n";
    let endings = endings(site);
    if !endings.is_empty() {
        opening += &format!(
            "#ifdef {is_same}\n  if ({done}) {{ /* What the original loops would have left behind. */\n    {}\n  }}\n#endif\n",
            endings.join("\n    ")
        );
    }
    opening + &format!("  }}\n  TILEWRIGHT_LOUD\n  if (!{done}) {{\n")
}

/// The address of an array with these values, or a null pointer if there are none.
pub fn temporary_array(element: &str, values: Vec<Expr>) -> Expr {
    if values.is_empty() {
        return Expr::from(0);
    }
    call!(format!("tilewright_list<{element}>"), list(values))
}

/// The class through which sites name private members, if any does.
pub fn friend_class(friends: &[&Friend]) -> String {
    if friends.is_empty() {
        return String::new();
    }
    let mut text = "struct tilewright_access {\n".to_owned();
    for member in friends.iter().map(|friend| &friend.member).unique() {
        text += &format!(
            "  template <class tilewright_class>\n  \
             static auto {member}(tilewright_class &tilewright_object) -> decltype((tilewright_object.{member}))\n  \
             {{\n    return tilewright_object.{member};\n  }}\n"
        );
    }
    text + "};\n"
}

/// What makes that class a friend of the user's.
pub fn friend_declarations(friends: &[&Friend]) -> Vec<Edit> {
    let ends = friends.iter().map(|friend| friend.class_end).unique();
    ends.map(|end| Edit::insertion(end, "friend struct ::tilewright_access; "))
        .collect()
}
