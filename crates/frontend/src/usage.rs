//! What the rest of a function does with the variables that a region uses.
//!
//! A variable that nothing reads after the region need not be left with its last value. That lets
//! each thread have its own `t` in
//!
//! ```c
//! double t;
//! for (i = 0; i < n; i++) { t = A[i]; B[i] = t * t; }
//! ```
//!
//! The analysis goes by the text and errs on the safe side. Any mention that can run after the
//! region counts as a read, unless the variable is surely set before it. A variable whose address is taken may be read anywhere.

use clang_sys::*;
use tilewright_model::Span;

use crate::ast::is_loop;
use crate::ast::mentions::{Purpose, mentions};
use crate::clang::Cursor;
use crate::hidden::HiddenUses;
use crate::overwrites::{self, Overwrite};
use crate::regions::Run;
use crate::stretch::Stretch;
use crate::text::{Pragma, Texts};

pub struct Usage<'a> {
    function: Cursor<'a>,
    body: Span,
    region: Span,
    /// The statements outside it that it runs too, and whose variables it has its own copies of.
    shared: Vec<Span>,
    overwrites: Vec<Overwrite<'a>>,
    /// Whether the region can run again within one call of its function.
    pub may_run_again: bool,
    /// The offset from which on the function's text can run after the region.
    later_from: usize,
    hidden: HiddenUses<'a>,
    /// The directives of OpenMP around the region.
    enclosing: Vec<Pragma>,
    /// The mentions of variables outside the region.
    mentions: Vec<Mention<'a>>,
    /// The variables whose address is taken.
    addressed: Vec<Cursor<'a>>,
    assigned: Vec<Cursor<'a>>,
    /// The name of each variable that the function declares.
    declared: Vec<String>,
}

struct Mention<'a> {
    variable: Cursor<'a>,
    offset: usize,
}

impl<'a> Usage<'a> {
    pub fn of(run: &Run<'a>, texts: &'a Texts<'a>) -> Self {
        let parts = run.function.descendants();
        let body = run.function.children().pop().map_or(run.span, Cursor::span);
        let hidden = HiddenUses::of(texts, body, run.span);
        let repeated_from = start_of_repetition(run, &parts, &hidden);
        let shared = run
            .stretch
            .iter()
            .flat_map(Stretch::shared_statements)
            .map(Cursor::span);
        let mut usage = Usage {
            function: run.function,
            body,
            region: run.span,
            shared: shared.filter(|span| span.start >= run.span.end).collect(),
            overwrites: overwrites::find(&parts, run.span, texts),
            may_run_again: repeated_from.is_some(),
            later_from: repeated_from.unwrap_or(run.span.end),
            hidden,
            enclosing: run.enclosing.clone(),
            mentions: Vec::new(),
            addressed: Vec::new(),
            assigned: Vec::new(),
            declared: Vec::new(),
        };
        for part in parts {
            usage.note(part, texts);
        }
        if run.function.is_cpp() {
            usage.note_references(run.function);
        }
        usage
    }

    /// In C++ a reference or a lambda reaches a variable without `&`.
    fn note_references(&mut self, function: Cursor<'a>) {
        for mention in mentions(function) {
            let variable = mention.variable;
            if mention.may_change() {
                self.assigned.push(variable);
            }
            let is_lent = matches!(
                mention.purpose,
                Purpose::LentForReading | Purpose::LentForChanging
            );
            // What the region itself does with a reference is in its model.
            let is_outside = !self.region.contains(mention.name.span());
            if is_outside && (is_lent || mention.is_in_lambda) {
                self.addressed.push(variable);
            }
        }
    }

    fn note(&mut self, part: Cursor<'a>, texts: &Texts) {
        match part.kind() {
            CXCursor_DeclRefExpr if !self.region.contains(part.span()) => {
                if let Some(variable) = part.referenced()
                    && !self.is_overwritten(variable, part.span())
                {
                    self.mentions.push(Mention {
                        variable,
                        offset: part.span().start,
                    });
                }
            }
            CXCursor_UnaryOperator if part.unary_operator() == CXUnaryOperator_AddrOf => {
                self.addressed.extend(
                    part.operands()
                        .into_iter()
                        .filter_map(Cursor::root_variable),
                );
            }
            CXCursor_VarDecl | CXCursor_ParmDecl => {
                self.declared.push(part.name());
                if may_have_cleanup(part, texts) {
                    self.addressed.push(part);
                }
            }
            _ => {
                if let Some(variable) = part.assigned().and_then(Cursor::root_variable) {
                    self.assigned.push(variable);
                }
            }
        }
    }

    /// Whether a mention at this place sees a later value of a scalar than the region's.
    fn is_overwritten(&self, variable: Cursor<'a>, mention: Span) -> bool {
        let covers =
            |later: &Overwrite<'a>| later.variable == variable && later.span.contains(mention);
        !variable.ty().is_record() && self.overwrites.iter().any(covers)
    }

    /// Whether the region declares the variable.
    pub fn is_inside(&self, variable: Cursor) -> bool {
        variable.lies_in(self.region) || self.shared.iter().any(|span| variable.lies_in(*span))
    }

    /// Whether the region stands in a lambda, and the variable lives longer than one call of that.
    fn is_captured(&self, variable: Cursor<'a>) -> bool {
        let is_own = variable.lies_in(self.body) || self.function.arguments().contains(&variable);
        self.function.closure().is_some() && !is_own
    }

    /// Whether a pointer to the variable may exist.
    pub fn escapes(&self, variable: Cursor<'a>) -> bool {
        if variable.is_static() || self.is_captured(variable) || self.addressed.contains(&variable)
        {
            return true;
        }
        if !variable.is_register() && self.hidden.may_change(&variable.name()) {
            return true;
        }
        // An array, also one in a struct, becomes a pointer without `&`.
        let is_aggregate = variable.ty().is_array() || variable.ty().is_record();
        is_aggregate && self.is_mentioned_from(variable, 0)
    }

    /// Whether some build mentions the variable outside the region, at or after this offset.
    fn is_mentioned_from(&self, variable: Cursor<'a>, offset: usize) -> bool {
        let is_visibly = self
            .mentions
            .iter()
            .any(|mention| mention.offset >= offset && mention.variable == variable);
        let may_see_old_value = |at: usize| {
            let is_set_before = self.is_overwritten(variable, Span::from(at..at + 1));
            at >= offset && (self.hidden.may_have_labels || !is_set_before)
        };
        is_visibly || self.hidden.may_use(&variable.name(), may_see_old_value)
    }

    pub fn is_read_later(&self, variable: Cursor<'a>) -> bool {
        if self.is_inside(variable) {
            return false;
        }
        self.escapes(variable) || self.is_mentioned_from(variable, self.later_from)
    }

    /// Whether the variable has one value, under one name, wherever the function can see it.
    pub fn is_fixed(&self, variable: Cursor<'a>) -> bool {
        let name = variable.name();
        let local_declarations = self
            .declared
            .iter()
            .filter(|declared| **declared == name)
            .count();
        let own_declarations = if variable.is_static() { 0 } else { 1 };
        let may_be_shadowed = local_declarations > own_declarations;
        let may_be_hidden = self.enclosing.iter().any(|pragma| pragma.may_hide(&name));
        if may_be_shadowed || may_be_hidden || self.is_inside(variable) {
            return false;
        }
        // The variable of a reference is constant, and what it refers to need not be.
        if variable.ty().is_reference() || (self.is_captured(variable) && !variable.is_static()) {
            return false;
        }
        variable.ty().is_const() || (!self.escapes(variable) && !self.assigned.contains(&variable))
    }
}

/// If the region can run again, the earliest offset to which control may go back after it.
fn start_of_repetition(run: &Run, function_parts: &[Cursor], hidden: &HiddenUses) -> Option<usize> {
    if hidden.may_jump_back
        || function_parts
            .iter()
            .any(|part| part.is(CXCursor_LabelStmt))
    {
        return Some(0);
    }
    let first_statement = run.statements[0].span();
    let loops = function_parts.iter().filter(|part| is_loop(**part));
    let outermost = loops
        .map(|around| around.span())
        .find(|around| around.start < run.span.start && around.end >= first_statement.end)?;
    Some(outermost.start)
}

/// `__attribute__((cleanup(f)))` hands the variable's address to `f`.
fn may_have_cleanup(declaration: Cursor, texts: &Texts) -> bool {
    let text = texts.main();
    let tokens = text.code_in(text.whole_statement(declaration.span()));
    let reached = texts
        .macros
        .reach(tokens.iter().map(|token| token.text.as_str()));
    reached.iter().any(|name| name.contains("cleanup"))
}
