//! What the rest of a function does with the variables that a region uses.
#![allow(non_upper_case_globals)]

use clang_sys::*;
use tilewright_model::Span;

use crate::clang::Cursor;
use crate::regions::{Run, is_loop};

pub struct Usage<'a> {
    region: Span,
    /// Whether the region can run again within one call of its function.
    pub repeats: bool,
    /// Each mention of a variable outside the region, and whether it can come after it.
    mentions: Vec<(Cursor<'a>, bool)>,
    addressed: Vec<Cursor<'a>>,
    assigned: Vec<Cursor<'a>>,
    declared: Vec<String>,
}

/// The variable that a member or an element lies in.
fn root(place: Cursor) -> Option<Cursor> {
    let place = place.bare();
    match place.kind() {
        CXCursor_DeclRefExpr => place.referenced(),
        CXCursor_MemberRefExpr | CXCursor_ArraySubscriptExpr => root(*place.operands().first()?),
        _ => None,
    }
}

impl<'a> Usage<'a> {
    pub fn of(run: &Run<'a>) -> Self {
        let (all, region) = (run.function.descendants(), run.span);
        let first = run.statements[0].span();
        let around = |cursor: &&Cursor| {
            is_loop(**cursor) && cursor.span().start < region.start && cursor.span().end >= first.end
        };
        let jumps = all.iter().any(|cursor| cursor.kind() == CXCursor_LabelStmt);
        let again_from = if jumps { Some(0) } else { all.iter().find(around).map(|outermost| outermost.span().start) };
        let mut usage = Usage {
            region,
            repeats: again_from.is_some(),
            mentions: Vec::new(),
            addressed: Vec::new(),
            assigned: Vec::new(),
            declared: Vec::new(),
        };
        for cursor in all {
            let is_outside = !region.contains(cursor.span());
            match cursor.kind() {
                CXCursor_DeclRefExpr if is_outside => {
                    let later = cursor.span().start >= again_from.unwrap_or(region.end);
                    usage.mentions.extend(cursor.referenced().map(|variable| (variable, later)));
                }
                CXCursor_UnaryOperator if cursor.unary_operator() == CXUnaryOperator_AddrOf => {
                    usage.addressed.extend(cursor.operands().into_iter().filter_map(root));
                }
                CXCursor_VarDecl | CXCursor_ParmDecl => usage.declared.push(cursor.name()),
                _ => usage.assigned.extend(cursor.assigned().and_then(root)),
            }
        }
        usage
    }

    pub fn is_inside(&self, variable: Cursor) -> bool {
        variable.is_in_main_file() && self.region.contains(variable.span())
    }

    /// Whether a pointer to the variable may exist. An array needs no `&` for that.
    pub fn escapes(&self, variable: Cursor<'a>) -> bool {
        let is_aggregate = variable.ty().is_array() || variable.ty().kind() == CXType_Record;
        let is_mentioned = || self.mentions.iter().any(|(mentioned, _)| *mentioned == variable);
        variable.is_static() || self.addressed.contains(&variable) || is_aggregate && is_mentioned()
    }

    pub fn is_read_later(&self, variable: Cursor<'a>) -> bool {
        !self.is_inside(variable) && (self.escapes(variable) || self.mentions.contains(&(variable, true)))
    }

    /// Whether the variable has one value, under one name, wherever the function can see it.
    pub fn is_fixed(&self, variable: Cursor<'a>) -> bool {
        let namesakes = self.declared.iter().filter(|name| **name == variable.name()).count();
        let is_unchanged = variable.ty().is_const() || !self.escapes(variable) && !self.assigned.contains(&variable);
        is_unchanged && namesakes <= usize::from(!variable.is_static()) && !self.is_inside(variable)
    }
}
