//! The statements between two markers, cut into runs that are compiled as one.
//!
//! A loop that ends on data (`while`, or `for` with a `break`) or that swaps pointers stays in the
//! user's text, and each run of nests inside it becomes a region of its own.
#![allow(non_upper_case_globals)]

use clang_sys::*;
use itertools::Itertools;
use tilewright_model::{Error, Result, Span};

use crate::clang::{Cursor, Unit};
use crate::text::Text;

pub struct Run<'a> {
    pub function: Cursor<'a>,
    pub statements: Vec<Cursor<'a>>,
    pub span: Span,
}

pub fn find<'a>(unit: &'a Unit, text: &Text, opening: Span, closing: Span) -> Result<Vec<Run<'a>>> {
    let whole = opening.to(closing);
    let misplaced = |span: Span, message: &str| {
        Error::invalid(span, message, "put both markers in one block of a function, around whole statements")
    };
    let encloses = |cursor: &Cursor| cursor.is_in_main_file() && text.statement(*cursor).contains(whole);
    let is_function = |cursor: &Cursor| cursor.kind() == CXCursor_FunctionDecl && encloses(cursor);
    let function = unit.root().children().into_iter().find(is_function);
    let function = function.ok_or_else(|| misplaced(opening, "this region is not inside one function"))?;
    let mut parent = function;
    while let Some(inner) = parent.children().into_iter().find(encloses) {
        parent = inner;
    }
    let mut statements = parent.children();
    statements.retain(|child| child.span().end > whole.start && child.span().start < whole.end);
    let is_body = statements.len() == 1 && bodies(parent).contains(&statements[0]);
    if let Some(cut) = statements.iter().find(|child| !whole.contains(child.span())) {
        return Err(misplaced(cut.span(), "a marker cuts this statement in two"));
    } else if statements.is_empty() {
        return Err(misplaced(opening, "this region is empty"));
    } else if parent.kind() != CXCursor_CompoundStmt && !is_body {
        return Err(misplaced(opening, "this region is only part of a statement"));
    }

    let mut runs = Vec::new();
    if statements.iter().any(|statement| stays(*statement) || is_used_after(*statement, function, whole)) {
        split(&statements, function, text, &mut runs);
    }
    if runs.is_empty() {
        runs.push(Run { function, statements, span: whole });
    }
    Ok(runs)
}

/// Collects the runs of consecutive nests, and leaves all else alone.
fn split<'a>(statements: &[Cursor<'a>], function: Cursor<'a>, text: &Text, runs: &mut Vec<Run<'a>>) {
    let is_nest = |statement: &Cursor| statement.kind() == CXCursor_ForStmt && !stays(*statement);
    for (is_run, group) in &statements.iter().copied().chunk_by(is_nest) {
        let statements = group.collect_vec();
        if is_run {
            let span = text.statement(statements[0]).to(text.statement(statements[statements.len() - 1]));
            runs.push(Run { function, statements, span });
            continue;
        }
        for statement in statements {
            // What a macro writes in one piece has no text of its own to replace.
            let mut inner = bodies(statement);
            inner.retain(|body| body.span().start > statement.span().start);
            if statement.kind() == CXCursor_CompoundStmt {
                split(&inner, function, text, runs);
            } else {
                inner.into_iter().for_each(|body| split(&[body], function, text, runs));
            }
        }
    }
}

/// The statements directly inside a statement.
fn bodies(statement: Cursor) -> Vec<Cursor> {
    let children = statement.children();
    match statement.kind() {
        CXCursor_CompoundStmt => children,
        CXCursor_IfStmt => children.into_iter().skip(1).collect(),
        CXCursor_DoStmt => children.into_iter().take(1).collect(),
        CXCursor_ForStmt | CXCursor_WhileStmt | CXCursor_LabelStmt | CXCursor_CaseStmt | CXCursor_DefaultStmt => {
            children.last().copied().into_iter().collect()
        }
        _ => Vec::new(),
    }
}

pub fn is_loop(statement: Cursor) -> bool {
    matches!(statement.kind(), CXCursor_ForStmt | CXCursor_WhileStmt | CXCursor_DoStmt)
}

/// Whether the statement is, or holds, a loop that drives nests and cannot be modelled itself.
fn stays(statement: Cursor) -> bool {
    let drives = match statement.kind() {
        CXCursor_WhileStmt => true,
        CXCursor_DoStmt => !crate::read::runs_once(statement),
        CXCursor_ForStmt => bodies(statement).into_iter().any(steers),
        _ => false,
    };
    let has_nest = || statement.descendants().iter().any(|inner| inner.kind() == CXCursor_ForStmt);
    drives && has_nest() || bodies(statement).into_iter().any(stays)
}

/// Whether a loop's body, outside inner loops, breaks out of it or assigns a pointer.
fn steers(statement: Cursor) -> bool {
    let swaps = statement.assigned().is_some_and(|target| target.ty().is_pointer() || target.ty().is_array());
    statement.kind() == CXCursor_BreakStmt || swaps || !is_loop(statement) && bodies(statement).into_iter().any(steers)
}

/// Whether the statement declares something that the function uses after the region.
fn is_used_after(statement: Cursor, function: Cursor, region: Span) -> bool {
    let is_declared = |used: Cursor| used.is_in_main_file() && statement.span().contains(used.span());
    statement.kind() == CXCursor_DeclStmt
        && function
            .descendants()
            .into_iter()
            .any(|cursor| cursor.span().start > region.end && cursor.referenced().is_some_and(is_declared))
}
