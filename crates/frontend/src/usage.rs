//! What the rest of a function does with the variables that a region uses.
#![allow(non_upper_case_globals)]

use clang_sys::*;
use tilewright_model::Span;

use crate::clang::{Cursor, Token};
use crate::hidden::Hidden;
use crate::regions::{Run, is_loop};
use crate::text::{Pragma, Texts};

pub struct Usage<'a> {
    region: Span,
    /// Whether the region can run again within one call of its function.
    pub repeats: bool,
    /// The offset from which on the function's text can run after the region.
    later_from: usize,
    hidden: Hidden<'a>,
    /// The directives of OpenMP around the region.
    enclosing: Vec<Pragma>,
    /// Each mention of a variable outside the region, and whether it can come after it.
    mentions: Vec<(Cursor<'a>, bool)>,
    addressed: Vec<Cursor<'a>>,
    assigned: Vec<Cursor<'a>>,
    declared: Vec<String>,
}

impl<'a> Usage<'a> {
    pub fn of(run: &Run<'a>, texts: &'a Texts<'a>) -> Self {
        let all = run.function.descendants();
        let region = run.span;
        let body = run
            .function
            .children()
            .last()
            .map_or(region, |body| body.span());
        let hidden = Hidden::of(texts, body, &[region]);
        let first = run.statements[0].span();
        let around = |cursor: &&Cursor| {
            is_loop(**cursor)
                && cursor.span().start < region.start
                && cursor.span().end >= first.end
        };
        let jumps =
            hidden.may_repeat || all.iter().any(|cursor| cursor.kind() == CXCursor_LabelStmt);
        let again_from = if jumps {
            Some(0)
        } else {
            all.iter()
                .find(around)
                .map(|outermost| outermost.span().start)
        };
        let mut usage = Usage {
            region,
            repeats: again_from.is_some(),
            later_from: again_from.unwrap_or(region.end),
            hidden,
            enclosing: run.enclosing.clone(),
            mentions: Vec::new(),
            addressed: Vec::new(),
            assigned: Vec::new(),
            declared: Vec::new(),
        };
        let is_cleanup = |token: &Token| {
            texts
                .macros
                .reach([token.text.as_str()])
                .iter()
                .any(|it| it.contains("cleanup"))
        };
        for cursor in all {
            let is_outside = !region.contains(cursor.span());
            match cursor.kind() {
                CXCursor_DeclRefExpr if is_outside => {
                    let later = cursor.span().start >= usage.later_from;
                    usage
                        .mentions
                        .extend(cursor.referenced().map(|variable| (variable, later)));
                }
                CXCursor_UnaryOperator if cursor.unary_operator() == CXUnaryOperator_AddrOf => {
                    usage.addressed.extend(
                        cursor
                            .operands()
                            .into_iter()
                            .filter_map(Cursor::root_variable),
                    );
                }
                CXCursor_VarDecl | CXCursor_ParmDecl => {
                    usage.declared.push(cursor.name());
                    // `__attribute__((cleanup(f)))` hands its address to `f`.
                    if texts
                        .main()
                        .code_in(texts.main().statement(cursor.span()))
                        .iter()
                        .any(is_cleanup)
                    {
                        usage.addressed.push(cursor);
                    }
                }
                _ => usage
                    .assigned
                    .extend(cursor.assigned().and_then(Cursor::root_variable)),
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
        let is_mentioned = || {
            self.mentions
                .iter()
                .any(|(mentioned, _)| *mentioned == variable)
                || self.is_hidden_from(variable, 0)
        };
        let may_be_addressed =
            !variable.is_register() && self.hidden.changed.contains(variable.name().as_str());
        variable.is_static()
            || self.addressed.contains(&variable)
            || may_be_addressed
            || is_aggregate && is_mentioned()
    }

    /// Whether a build under other macros may use the variable at or after this offset.
    fn is_hidden_from(&self, variable: Cursor, offset: usize) -> bool {
        let name = variable.name();
        self.hidden.may_read_anything
            || self
                .hidden
                .mentions
                .iter()
                .any(|(used, at)| *used == name && *at >= offset)
    }

    pub fn is_read_later(&self, variable: Cursor<'a>) -> bool {
        let is_mentioned = self.mentions.contains(&(variable, true))
            || self.is_hidden_from(variable, self.later_from);
        !self.is_inside(variable) && (self.escapes(variable) || is_mentioned)
    }

    /// Whether the variable has one value, under one name, wherever the function can see it.
    pub fn is_fixed(&self, variable: Cursor<'a>) -> bool {
        let namesakes = self
            .declared
            .iter()
            .filter(|name| **name == variable.name())
            .count();
        let is_unchanged = variable.ty().is_const()
            || !self.escapes(variable) && !self.assigned.contains(&variable);
        let is_visible = !self
            .enclosing
            .iter()
            .any(|pragma| pragma.may_hide(&variable.name()));
        is_unchanged
            && is_visible
            && namesakes <= usize::from(!variable.is_static())
            && !self.is_inside(variable)
    }
}
