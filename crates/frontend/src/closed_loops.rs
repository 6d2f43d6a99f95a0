//! Loops around regions during which nothing else looks at the arrays.
//!
//! ```c
//! while (error > tolerance) {
//!   /* regions over u and v, which compute error */
//!   printf("%g\n", error);
//! }
//! ```
//!
//! Outside its regions this loop touches only variables, so it is *closed*. The arrays may then
//! stay on their ranks until it ends, and need not be gathered after each region.
//!
//! A variable whose address is taken may be an element of an array too, as `heat` is after
//! `gauge = &heat`. Those are listed, and the run-time brings the arrays back if one holds any.

use clang_sys::*;
use tilewright_c::ClosedLoop;
use tilewright_model::{Span, is_mathematical};

use crate::ast::{arithmetic, is_loop};
use crate::clang::Cursor;
use crate::regions::Run;
use crate::text::{Definition, Macros, Texts};
use crate::usage::Usage;

const PRINTING: [&str; 5] = ["printf", "fprintf", "puts", "putchar", "fflush"];

/// The outermost closed loops in the `marked` text, whose runs are `runs`.
pub fn find<'a>(runs: &[&Run<'a>], marked: Span, texts: &'a Texts<'a>) -> Vec<ClosedLoop> {
    let Some(first) = runs.first() else {
        return Vec::new();
    };
    let usage = Usage::of(first, texts);
    let mut found: Vec<ClosedLoop> = Vec::new();
    for candidate in first.function.descendants() {
        if !is_loop(candidate) {
            continue;
        }
        let span = texts.main().whole_statement(candidate.span());
        let holds_a_run = runs
            .iter()
            .any(|run| span.contains(run.span) && span.start < run.span.start);
        let is_in_closed_loop = found.iter().any(|outer| outer.span.contains(span));
        if !marked.contains(span) || !holds_a_run || is_in_closed_loop {
            continue;
        }
        if touches_only_variables(candidate, runs)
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

/// Whether, outside the runs, the code touches no memory but variables, and neither jumps nor is
/// jumped to.
fn touches_only_variables(code: Cursor, runs: &[&Run]) -> bool {
    let is_compiled = runs
        .iter()
        .any(|run| run.obstacle.is_none() && run.statements.contains(&code));
    if is_compiled {
        return true;
    }
    is_harmless(code)
        && code
            .children()
            .into_iter()
            .all(|child| touches_only_variables(child, runs))
}

/// The same for one node, whatever its children do.
fn is_harmless(node: Cursor) -> bool {
    match node.kind() {
        CXCursor_ArraySubscriptExpr | CXCursor_MemberRefExpr | CXCursor_CompoundLiteralExpr => {
            false
        }
        CXCursor_AsmStmt | CXCursor_UnexposedAttr => false,
        CXCursor_ReturnStmt | CXCursor_GotoStmt | CXCursor_IndirectGotoStmt => false,
        CXCursor_LabelStmt | CXCursor_CaseStmt | CXCursor_DefaultStmt => false,
        // An array that is declared inside would be gone before its values come back.
        CXCursor_VarDecl => !node.ty().is_array() && !node.ty().is_record(),
        // Through a volatile or atomic variable the loop may tell another thread to look.
        CXCursor_DeclRefExpr => {
            let ty = node.ty();
            !ty.is_record() && !ty.is_volatile() && ty.kind() != CXType_Atomic
        }
        CXCursor_UnaryOperator => !node.children().into_iter().any(Cursor::is_address),
        CXCursor_CallExpr => is_harmless_call(node),
        _ => true,
    }
}

/// Whether the call computes or prints with the library, and hands it none of the user's memory.
fn is_harmless_call(call: Cursor) -> bool {
    let name = call.name();
    let is_library = call.referenced().is_some_and(|callee| !callee.is_users());
    if !is_library || !(is_mathematical(&name) || PRINTING.contains(&name.as_str())) {
        return false;
    }
    let arguments = call.children().into_iter().skip(1);
    arguments
        .filter(|argument| argument.is_address())
        .map(Cursor::bare)
        .all(|address| {
            address.is(CXCursor_StringLiteral)
                || matches!(address.name().as_str(), "stdout" | "stderr")
        })
}

/// Whether, outside the runs, the loop has no directive, and no macro that may become code.
fn is_the_same_in_every_build(span: Span, runs: &[&Run], texts: &Texts) -> bool {
    let text = texts.main();
    let is_outside_runs = |span: Span| !runs.iter().any(|run| run.span.contains(span));

    // A pragma just before the loop counts too, since our braces cannot go between the two.
    let previous_token = text.code_in(Span::from(0..span.start)).last();
    let with_pragmas = Span {
        start: previous_token.map_or(0, |token| token.span.start),
        ..span
    };
    let has_pragma = texts.pragmas.iter().any(|pragma| {
        pragma.span.overlaps(with_pragmas) && is_outside_runs(pragma.span) && !pragma.is_marker()
    });
    let has_directive = text
        .directives_in(span)
        .any(|directive| is_outside_runs(directive.span));
    let has_varying_code = text
        .code_in(span)
        .iter()
        .any(|token| is_outside_runs(token.span) && may_become_code(&token.text, &texts.macros));
    !has_pragma && !has_directive && !has_varying_code
}

/// Whether another build may make more than a number of the name.
fn may_become_code(name: &str, macros: &Macros) -> bool {
    if name == "assert" {
        return true;
    }
    let is_number = |definition: &Definition| {
        !definition.body.is_empty()
            && !definition.has("[")
            && definition.free_names().all(|name| macros.is_users(name))
    };
    macros.may_vary(name)
        && !macros
            .reached_definitions([name])
            .into_iter()
            .all(is_number)
}

/// The scalar variables of the loop that a pointer may reach. `None` if the loop declares one.
fn reachable_variables<'a>(
    candidate: Cursor<'a>,
    runs: &[&Run<'a>],
    usage: &Usage<'a>,
) -> Option<Vec<String>> {
    let mentions = candidate
        .descendants()
        .into_iter()
        .filter(|part| part.is(CXCursor_DeclRefExpr));
    let mut names = Vec::new();
    for variable in mentions.filter_map(Cursor::referenced) {
        let is_scalar = variable.declares_variable() && arithmetic(variable.ty()).is_some();
        let belongs_to_a_run = runs.iter().any(|run| variable.lies_in(run.span));
        if !is_scalar || belongs_to_a_run || !usage.escapes(variable) {
            continue;
        }
        if variable.lies_in(candidate.span()) {
            return None;
        }
        if !names.contains(&variable.name()) {
            names.push(variable.name());
        }
    }
    Some(names)
}
