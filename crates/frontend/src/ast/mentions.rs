//! What each mention of a variable does with it, in C++.
//!
//! C shows with `&` where a variable may change behind our back. C++ does not:
//!
//! ```cpp
//! total = n + 1;       // reads n
//! std::min(n, 8);      // lends it, for reading
//! std::cin >> n;       // lends it, for changing
//! ```
//!
//! In the tree, a mention that is only read has a conversion to its value around it. One that is
//! bound to a reference has none, or one that adds `const`.

use clang_sys::*;

use crate::clang::{Cursor, Standard};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Assigned,
    LentForReading,
    LentForChanging,
}

pub struct Mention<'a> {
    pub variable: Cursor<'a>,
    pub name: Cursor<'a>,
    pub purpose: Purpose,
    /// Whether it stands in a lambda, which may run at any later time.
    pub is_in_lambda: bool,
}

impl Mention<'_> {
    pub fn may_change(&self) -> bool {
        matches!(self.purpose, Purpose::Assigned | Purpose::LentForChanging)
    }
}

/// All mentions of variables in the code.
pub fn mentions(code: Cursor) -> Vec<Mention> {
    let mut found = Vec::new();
    collect(code, &mut Vec::new(), &mut found);
    found
}

fn collect<'a>(code: Cursor<'a>, around: &mut Vec<Cursor<'a>>, found: &mut Vec<Mention<'a>>) {
    if code.is(CXCursor_DeclRefExpr)
        && let Some(variable) = code.referenced().filter(|named| named.declares_variable())
    {
        found.push(Mention {
            variable,
            name: code,
            purpose: purpose_of(code, around),
            is_in_lambda: around.iter().any(|outer| outer.is(CXCursor_LambdaExpr)),
        });
    }
    around.push(code);
    for child in code.children() {
        collect(child, around, found);
    }
    around.pop();
}

/// `around` holds the nodes above the place, the nearest last.
fn purpose_of<'a>(place: Cursor<'a>, around: &[Cursor<'a>]) -> Purpose {
    let lent = if place.ty().is_const() {
        Purpose::LentForReading
    } else {
        Purpose::LentForChanging
    };
    let Some((&parent, further)) = around.split_last() else {
        return lent;
    };
    let is_object = place.ty().kind() == CXType_Record || place.ty().is_array();
    let names_field = parent
        .referenced()
        .is_some_and(|member| member.is(CXCursor_FieldDecl));
    match parent.kind() {
        _ if parent.assigned() == Some(place.bare()) => Purpose::Assigned,
        CXCursor_ParenExpr => purpose_of(parent, further),
        CXCursor_MemberRefExpr if names_field => purpose_of(parent, further),
        CXCursor_UnexposedExpr if parent.ty().is_const() => Purpose::LentForReading,
        CXCursor_UnexposedExpr if !is_object => Purpose::Read,
        // A capture by copy, and `sizeof`.
        CXCursor_LambdaExpr | CXCursor_UnaryExpr => Purpose::Read,
        // What is changed through a view is not the view.
        CXCursor_CXXForRangeStmt if place.ty().is(Standard::Span) => Purpose::Read,
        _ => lent,
    }
}
