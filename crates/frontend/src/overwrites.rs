//! The parts of a function in which a variable cannot hold what a region left in it.
//!
//! Older C declares its counters once and uses them again and again:
//!
//! ```c
//! for (i = 0; i < n; i++) ..      /* the region */
//! for (i = 0; i < m; i++) ..      /* names `i`, but sets it first */
//! ```
//!
//! So the region need not leave its last `i`. The same holds from a statement `row = ..;` to the
//! end of its block.

use clang_sys::*;
use tilewright_model::Span;

use crate::ast::{chained, names_variable};
use crate::clang::Cursor;
use crate::text::{Conditional, Texts};

/// Text that starts by giving the variable a new value, and is entered only there.
pub struct Overwrite<'a> {
    pub variable: Cursor<'a>,
    pub span: Span,
}

/// Those among a function's `parts` that lie apart from the `region`.
pub fn find<'a>(parts: &[Cursor<'a>], region: Span, texts: &Texts) -> Vec<Overwrite<'a>> {
    let is_label = |part: &&Cursor| {
        matches!(
            part.kind(),
            CXCursor_LabelStmt | CXCursor_CaseStmt | CXCursor_DefaultStmt
        )
    };
    let labels: Vec<Span> = parts
        .iter()
        .filter(is_label)
        .map(|label| label.span())
        .collect();
    let mut found = Vec::new();
    for &part in parts {
        let mut first_statements = part.children();
        match part.kind() {
            CXCursor_CompoundStmt => {}
            CXCursor_ForStmt if first_statements.len() == 4 => first_statements.truncate(1),
            _ => continue,
        }
        for statement in first_statements {
            let span = statement.span().to(part.span());
            let is_entered = labels.iter().any(|label| span.overlaps(*label));
            if !span.overlaps(region)
                && !is_entered
                && let Some(variable) = overwritten_by(statement)
                && is_in_every_build(variable, span, texts)
            {
                found.push(Overwrite { variable, span });
            }
        }
    }
    found
}

/// The variable that the statement starts by assigning, without reading it.
fn overwritten_by(statement: Cursor) -> Option<Cursor> {
    let assignment = chained(statement, ",")[0].bare();
    let variable = assignment.assigned()?.named_variable()?;
    let value = assignment.operands().pop()?;
    let is_plain = assignment.is(CXCursor_BinaryOperator) && !names_variable(value, variable);
    is_plain.then_some(variable)
}

/// Whether no macro writes the assignment at the start of `span`, and no directive decides on it.
fn is_in_every_build(variable: Cursor, span: Span, texts: &Texts) -> bool {
    let text = texts.main();
    let position = text.code_range(span).start;
    let Some([previous, name, operator]) = text.code.get(position.saturating_sub(1)..position + 2)
    else {
        return false;
    };
    let gap = Span::from(previous.span.end..name.span.start);
    let ends_early = |conditional: &Conditional| {
        conditional.span.contains(name.span) && !conditional.span.contains(span)
    };
    name.text == variable.name()
        && operator.text == "="
        && matches!(previous.text.as_str(), ";" | "{" | "}" | "(")
        && text
            .directives_in(gap)
            .all(|directive| directive.word(1) == Some("endscop"))
        && !text.conditionals.iter().any(ends_early)
}
