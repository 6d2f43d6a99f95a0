//! Loops around regions during which no one else looks at the arrays, so that those may stay on their ranks.
#![allow(non_upper_case_globals)]

use clang_sys::*;
use tilewright_model::{Span, is_mathematical};

use crate::clang::Cursor;
use crate::regions::{Run, is_loop};
use crate::text::Text;

const PRINTING: [&str; 5] = ["printf", "fprintf", "puts", "putchar", "fflush"];

/// The outermost closed loops between the markers.
pub fn find(runs: &[Run], marked: Span, text: &Text) -> Vec<Span> {
    let (Some(first), mut found) = (runs.first(), Vec::<Span>::new()) else { return Vec::new() };
    for candidate in first.function.descendants().into_iter().filter(|cursor| is_loop(*cursor)) {
        let span = text.statement(candidate);
        let holds_a_run = runs.iter().any(|run| span.contains(run.span) && span.start < run.span.start);
        if marked.contains(span)
            && holds_a_run
            && !found.iter().any(|it| it.contains(span))
            && is_blind(candidate, runs)
        {
            found.retain(|inner| !span.contains(*inner));
            found.push(span);
        }
    }
    found
}

/// Whether, outside the runs, the code touches no memory but variables, and neither jumps nor is jumped to.
fn is_blind(cursor: Cursor, runs: &[Run]) -> bool {
    let is_plain = match cursor.kind() {
        _ if runs.iter().any(|run| run.statements.contains(&cursor)) => return true,
        CXCursor_ArraySubscriptExpr | CXCursor_MemberRefExpr | CXCursor_AsmStmt | CXCursor_UnexposedAttr => false,
        CXCursor_ReturnStmt | CXCursor_GotoStmt | CXCursor_IndirectGotoStmt | CXCursor_LabelStmt => false,
        CXCursor_CaseStmt | CXCursor_DefaultStmt | CXCursor_CompoundLiteralExpr => false,
        // An array that is declared inside would be gone before its values come back.
        CXCursor_VarDecl => !cursor.ty().is_array() && cursor.ty().kind() != CXType_Record,
        CXCursor_DeclRefExpr => cursor.ty().kind() != CXType_Record,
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
    is_plain && cursor.children().into_iter().all(|child| is_blind(child, runs))
}
