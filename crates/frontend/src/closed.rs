//! Loops around regions during which no one else looks at the arrays, so that those may stay on their ranks.
//!
//! The loop's own statements may use variables. One whose address is taken may be an element of an array too, as
//! `heat` is after `gauge = &heat`. Those are listed, and the run-time brings the arrays back if one holds any.
#![allow(non_upper_case_globals)]

use clang_sys::*;
use tilewright_c::ClosedLoop;
use tilewright_model::{Span, is_mathematical};

use crate::clang::Cursor;
use crate::read::arithmetic;
use crate::regions::{Run, is_loop};
use crate::text::{Definition, Texts};
use crate::usage::Usage;

const PRINTING: [&str; 5] = ["printf", "fprintf", "puts", "putchar", "fflush"];

/// The outermost closed loops between the markers.
pub fn find<'a>(runs: &[Run<'a>], marked: Span, texts: &'a Texts<'a>) -> Vec<ClosedLoop> {
    let mut found: Vec<ClosedLoop> = Vec::new();
    let Some(first) = runs.first() else {
        return found;
    };
    let usage = Usage::of(first, texts);
    for candidate in first
        .function
        .descendants()
        .into_iter()
        .filter(|cursor| is_loop(*cursor))
    {
        let span = texts.main().statement(candidate.span());
        let holds_a_run = runs
            .iter()
            .any(|run| span.contains(run.span) && span.start < run.span.start);
        let is_new = !found.iter().any(|outer| outer.span.contains(span));
        if !marked.contains(span) || !holds_a_run || !is_new {
            continue;
        }
        if is_blind(candidate, runs)
            && is_the_same_in_every_build(span, runs, texts)
            && let Some(reachable_variables) = reachable_variables(candidate, runs, &usage)
        {
            found.push(ClosedLoop {
                span,
                reachable_variables,
            });
        }
    }
    found
}

/// Whether the loop has no directive, and outside the runs no macro that may become more than a number.
fn is_the_same_in_every_build(span: Span, runs: &[Run], texts: &Texts) -> bool {
    let text = texts.main();
    let macros = &texts.macros;
    let is_outside = |span: Span| !runs.iter().any(|run| run.span.contains(span));
    let is_number = |definition: &&Definition| {
        !definition.body.is_empty()
            && definition.free_names().all(|name| macros.is_users(name))
            && !definition.has("[")
    };
    let may_become_code = |name: &str| {
        name == "assert"
            || macros.may_vary(name) && !macros.reached_definitions([name]).iter().all(is_number)
    };
    // Braces cannot go between a loop and its pragma.
    let previous = text
        .code_in(Span::from(0..span.start))
        .last()
        .map_or(0, |token| token.span.start);
    let with_pragmas = Span {
        start: previous,
        ..span
    };
    let has_pragma = texts
        .pragmas
        .iter()
        .any(|it| it.span.overlaps(with_pragmas) && is_outside(it.span) && !it.is_marker());
    !has_pragma
        && text
            .directives_in(span)
            .all(|directive| !is_outside(directive.span))
        && !text
            .code_in(span)
            .iter()
            .any(|token| is_outside(token.span) && may_become_code(&token.text))
}

/// The scalar variables of the loop that a pointer may reach. `None` if the loop itself declares one.
fn reachable_variables<'a>(
    candidate: Cursor<'a>,
    runs: &[Run<'a>],
    usage: &Usage<'a>,
) -> Option<Vec<String>> {
    let mentions = candidate
        .descendants()
        .into_iter()
        .filter(|part| part.kind() == CXCursor_DeclRefExpr);
    let mut names = Vec::new();
    for variable in mentions.filter_map(Cursor::referenced) {
        let is_declared_in =
            |span: Span| variable.is_in_main_file() && span.contains(variable.span());
        let is_scalar = [CXCursor_VarDecl, CXCursor_ParmDecl].contains(&variable.kind())
            && arithmetic(variable.ty()).is_some();
        if !is_scalar || !usage.escapes(variable) || runs.iter().any(|run| is_declared_in(run.span))
        {
            continue;
        }
        if is_declared_in(candidate.span()) {
            return None;
        }
        if !names.contains(&variable.name()) {
            names.push(variable.name());
        }
    }
    Some(names)
}

/// Whether, outside the runs, the code touches no memory but variables, and neither jumps nor is jumped to.
fn is_blind(cursor: Cursor, runs: &[Run]) -> bool {
    let is_plain = match cursor.kind() {
        _ if runs
            .iter()
            .any(|run| run.obstacle.is_none() && run.statements.contains(&cursor)) =>
        {
            return true;
        }
        CXCursor_ArraySubscriptExpr
        | CXCursor_MemberRefExpr
        | CXCursor_AsmStmt
        | CXCursor_UnexposedAttr => false,
        CXCursor_ReturnStmt
        | CXCursor_GotoStmt
        | CXCursor_IndirectGotoStmt
        | CXCursor_LabelStmt => false,
        CXCursor_CaseStmt | CXCursor_DefaultStmt | CXCursor_CompoundLiteralExpr => false,
        // An array that is declared inside would be gone before its values come back.
        CXCursor_VarDecl => !cursor.ty().is_array() && cursor.ty().kind() != CXType_Record,
        // Through a volatile or atomic variable the loop may tell another thread to look.
        CXCursor_DeclRefExpr => {
            ![CXType_Record, CXType_Atomic].contains(&cursor.ty().kind())
                && !cursor.ty().is_volatile()
        }
        CXCursor_UnaryOperator => !cursor.children().iter().any(|operand| operand.is_address()),
        CXCursor_CallExpr => {
            let is_harmless = |argument: &Cursor| {
                !argument.is_address()
                    || argument.bare().kind() == CXCursor_StringLiteral
                    || ["stdout", "stderr"].contains(&&*argument.bare().name())
            };
            let is_library = cursor.referenced().is_some_and(|callee| !callee.is_users());
            is_library
                && (is_mathematical(&cursor.name()) || PRINTING.contains(&&*cursor.name()))
                && cursor.children().iter().skip(1).all(is_harmless)
        }
        _ => true,
    };
    is_plain
        && cursor
            .children()
            .into_iter()
            .all(|child| is_blind(child, runs))
}
