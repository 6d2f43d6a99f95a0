//! The hooks of one scope or helper, statement by statement.
//!
//! An access that has text of its own gets a hook of its own, and so fetches only its element. For
//! the others the statement asks for a whole kind of arrays at its start. A *unit* is a statement
//! that is not looked into: one that a macro writes, a `switch`, one under a pragma, or a nest that
//! only computes and that hooks would slow down.

use clang_sys::*;
use tilewright_c::{Hook, Need, Placing, Residency};
use tilewright_model::Span;

use super::effects::{AccessKind, Effects, may_hold_array};
use super::text::{may_become_code, own_text};
use super::{Program, body_of, library, prints};
use crate::ast::{bodies, is_do_while_zero, is_loop, library_function, parts_of, users_callee};
use crate::clang::{Cursor, Token};
use crate::search::depth_of_loops;
use crate::text::Conditional;

/// The hooks so far.
pub struct Hooked<'p, 't, 'a> {
    pub program: &'p Program<'t, 'a>,
    pub residency: Residency,
    /// The functions that have their hooks, or wait for them.
    known: Vec<Cursor<'a>>,
    waiting_helpers: Vec<Cursor<'a>>,
    /// The scopes that some statement calls.
    called_scopes: Vec<Cursor<'a>>,
    /// How many loops are around the current statement.
    loop_depth: usize,
}

/// Whether the accesses of some code may get hooks of their own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    EachAccess,
    Unit,
}

/// Whether hooks can follow all that the statement does, in every build.
pub fn can_take_hooks<'a>(program: &Program<'_, 'a>, statement: Cursor<'a>) -> bool {
    let text = program.texts.main();
    let span = text.whole_statement(statement.span());
    let is_in_run = |inner: Span| program.runs.iter().any(|run| run.span.contains(inner));
    let is_obstacle = |part: &Cursor| match part.kind() {
        CXCursor_LabelStmt | CXCursor_GotoStmt | CXCursor_IndirectGotoStmt => true,
        CXCursor_CompoundLiteralExpr => may_hold_array(part.ty()),
        CXCursor_UnexposedAttr => program
            .texts
            .identifiers()
            .iter()
            .any(|word| word.contains("cleanup")),
        _ => library_function(*part).is_some_and(|name| library::escapes_scopes(&name)),
    };
    let shares_an_if = |part: &Cursor<'a>| {
        !is_in_run(part.span())
            && program.pragma_before(*part).is_some()
            && program.with_pragmas(*part).is_none()
    };
    let parts = parts_of(&[statement]);
    let mut directives = text
        .directives_in(span)
        .filter(|directive| !is_in_run(directive.span));
    let conditionals = text
        .conditionals
        .iter()
        .filter(|conditional| conditional.span.overlaps(span));
    let mut inner_conditionals = conditionals
        .filter(|conditional| !conditional.span.contains(span) && !is_in_run(conditional.span));
    program.is_plain(statement)
        && !parts.iter().any(is_obstacle)
        && !parts.iter().any(shares_an_if)
        && !directives.any(|directive| directive.keyword() == "include")
        && inner_conditionals
            .all(|conditional| holds_whole_statements(program, conditional, &parts))
}

/// Whether each branch of the `#if` holds whole statements of one block.
fn holds_whole_statements(program: &Program, conditional: &Conditional, parts: &[Cursor]) -> bool {
    let text = program.texts.main();
    let blocks = parts.iter().filter(|part| part.is(CXCursor_CompoundStmt));
    let mut around = blocks.filter(|block| block.span().contains(conditional.span));
    let Some(block) = around.next_back() else {
        return false;
    };
    let mut lines: Vec<usize> = conditional
        .branches
        .iter()
        .map(|branch| branch.span.start)
        .collect();
    lines.push(conditional.span.end);
    let cuts_statement = block.children().iter().any(|statement| {
        let span = text.whole_statement(statement.span());
        lines
            .iter()
            .any(|line| span.start < *line && *line < span.end)
    });
    let is_complete = |branch: &[usize]| {
        let skipped: Vec<&str> = text
            .skipped_code_in((branch[0]..branch[1]).into())
            .map(|token| token.text.as_str())
            .collect();
        let count = |word| skipped.iter().filter(|token| **token == word).count();
        let has_jump = count("goto") + count("case") + count("default") > 0;
        skipped.is_empty()
            || (skipped[0] != "else"
                && matches!(skipped[skipped.len() - 1], ";" | "}")
                && count("{") == count("}")
                && !has_jump)
    };
    !cuts_statement && lines.windows(2).all(is_complete)
}

/// The statement at `position` of a block, with the neighbours whose text overlaps its own.
fn with_same_text<'s, 'a>(statements: &'s [Cursor<'a>], position: usize) -> &'s [Cursor<'a>] {
    let span = statements[position].span();
    let overlaps = |other: &&Cursor| other.span().overlaps(span);
    let earlier = statements[..position].iter().rev().take_while(overlaps);
    let later = statements[position + 1..].iter().take_while(overlaps);
    &statements[position - earlier.count()..=position + later.count()]
}

impl<'p, 't, 'a> Hooked<'p, 't, 'a> {
    pub fn new(program: &'p Program<'t, 'a>) -> Self {
        Hooked {
            program,
            residency: Residency::default(),
            known: Vec::new(),
            waiting_helpers: Vec::new(),
            called_scopes: Vec::new(),
            loop_depth: 0,
        }
    }

    pub fn finish(mut self) -> Residency {
        while let Some(helper) = self.waiting_helpers.pop() {
            self.function(helper);
        }
        self.residency
    }

    pub fn function(&mut self, function: Cursor<'a>) {
        if let Some(body) = body_of(function) {
            self.scope(body);
        }
    }

    pub fn scope(&mut self, statement: Cursor<'a>) {
        self.statement(statement);
        // What only another build compiles is unknown, and asks for everything when it is there.
        let text = self.program.texts.main();
        let span = text.whole_statement(statement.span());
        for conditional in &text.conditionals {
            if !span.contains(conditional.span) || self.is_in_run(conditional.span) {
                continue;
            }
            for branch in &conditional.branches {
                let rest = Span::from(branch.span.end..conditional.span.end);
                let next_branch = conditional
                    .branches
                    .iter()
                    .find(|next| next.span.start > branch.span.start);
                let end = next_branch.map_or(rest.end, |next| next.span.start);
                if let Some(first) = text.skipped_code_in((rest.start..end).into()).next() {
                    self.need(Placing::InBlock(first.span.start), Need::Everything);
                }
            }
        }
    }

    fn is_in_run(&self, span: Span) -> bool {
        self.program.runs.iter().any(|run| run.span.contains(span))
    }

    fn need(&mut self, placing: Placing, need: Need) {
        let hook = Hook::Need(placing, need);
        if need > Need::Nothing && !self.residency.hooks.contains(&hook) {
            self.residency.hooks.push(hook);
        }
    }

    fn statement(&mut self, statement: Cursor<'a>) {
        if let Some(run) = self.program.run_at(statement) {
            if run.statements[0] == statement {
                self.residency.regions.push(run.span);
                self.residency.repeats |= self.loop_depth > 0;
            }
            return;
        }
        let own_span = self.program.texts.main().whole_statement(statement.span());
        let span = self.program.with_pragmas(statement).unwrap_or(own_span);
        let placing = match statement.kind() {
            CXCursor_DeclStmt => Placing::InBlock(span.start),
            _ => Placing::WithStatement(span),
        };
        let is_nest = is_loop(statement) && depth_of_loops(statement) > 1;
        let only_computes =
            is_nest && !self.program.reaches_region(statement) && !prints(statement);
        let is_compound = !bodies(statement).is_empty() || statement.is(CXCursor_SwitchStmt);
        if statement.is(CXCursor_SwitchStmt)
            || only_computes
            || (is_compound && !self.program.is_plain(statement))
        {
            self.code(&[statement], span, placing, Detail::Unit);
        } else if statement.is(CXCursor_CompoundStmt) {
            self.block(statement);
        } else if is_compound {
            self.header(statement, span);
            self.loop_depth += usize::from(is_loop(statement));
            for body in bodies(statement) {
                self.statement(body);
            }
            self.loop_depth -= usize::from(is_loop(statement));
        } else {
            self.code(&[statement], span, placing, Detail::EachAccess);
            self.local_variables(statement, span);
        }
    }

    fn block(&mut self, block: Cursor<'a>) {
        let text = self.program.texts.main();
        let mut done = block.span().start + 1;
        let statements = block.children();
        let span_of = |statement: &Cursor| text.whole_statement(statement.span());
        for (position, statement) in statements.iter().enumerate() {
            self.gap((done..span_of(statement).start.max(done)).into());
            done = done.max(span_of(statement).end);
            // One macro may write several statements, which then have one hook between them.
            let together = with_same_text(&statements, position);
            if together.len() == 1 || self.program.run_at(*statement).is_some() {
                self.statement(*statement);
            } else if together[0] == statements[position] {
                let span = span_of(statement).hull(span_of(&together[together.len() - 1]));
                self.code(together, span, Placing::InBlock(span.start), Detail::Unit);
                for part in together {
                    self.local_variables(*part, span);
                }
            }
        }
        self.gap((done..block.span().end.max(done)).into());
    }

    /// Between two statements may stand a macro that is empty in this build, or a directive by
    /// which threads wait for each other.
    fn gap(&mut self, gap: Span) {
        let texts = self.program.texts;
        let tokens = texts.main().code_in(gap).iter();
        let varying = tokens.filter(|token| may_become_code(&token.text, &texts.macros));
        let pragmas = texts
            .pragmas
            .iter()
            .filter(|pragma| pragma.is_about_threads() && gap.contains(pragma.span));
        let spans = varying
            .map(|token| token.span)
            .chain(pragmas.map(|pragma| pragma.span));
        let first = spans
            .filter(|span| !self.is_in_run(*span))
            .map(|span| span.start)
            .min();
        if let Some(start) = first {
            self.need(Placing::InBlock(start), Need::Everything);
        }
    }

    /// The parts of an `if` or a loop that stand in its parentheses.
    fn header(&mut self, statement: Cursor<'a>, span: Span) {
        let text = self.program.texts.main();
        let inner = bodies(statement);
        let mut keyword = text.code_range(statement.span()).start;
        if statement.is(CXCursor_DoStmt) {
            keyword = text.code_range(text.whole_statement(inner[0].span())).end;
        }
        let mut in_header = statement.children();
        in_header.retain(|child| !inner.contains(child));
        let tokens = &text.code[keyword..];
        let tokens = &tokens[1..closing_parenthesis(tokens)];

        // Each clause starts after a parenthesis or a semicolon, and ends where the next starts.
        let starts = tokens
            .iter()
            .enumerate()
            .filter(|(position, token)| *position == 0 || token.text == ";");
        let mut bounds: Vec<usize> = starts.map(|(_, token)| token.span.end).collect();
        bounds.push(tokens[tokens.len() - 1].span.end);
        self.loop_depth += usize::from(is_loop(statement));
        for (number, clause) in bounds.windows(2).enumerate() {
            let clause = Span::from(clause[0]..clause[1]);
            let mut code = in_header.clone();
            code.retain(|part| clause.overlaps(part.span()));
            let placing = match number {
                0 if statement.is(CXCursor_ForStmt) => Placing::WithStatement(span),
                _ => Placing::InExpression(clause.start),
            };
            if !code.is_empty() {
                self.code(&code, clause, placing, Detail::EachAccess);
            }
        }
        self.loop_depth -= usize::from(is_loop(statement));
    }

    fn local_variables(&mut self, statement: Cursor<'a>, span: Span) {
        if !statement.is(CXCursor_DeclStmt) {
            return;
        }
        for variable in statement.children().into_iter().filter(is_large_local) {
            self.residency.hooks.push(Hook::Local {
                name: variable.name(),
                declared: span.end,
            });
        }
    }

    /// Adds the hooks for code that runs in one go, and has the text `span`.
    fn code(&mut self, code: &[Cursor<'a>], span: Span, placing: Placing, detail: Detail) {
        let program = self.program;
        let effects = Effects::of(code);
        let mut need = program.need_beside_accesses(&effects);
        if self.may_vary(span) {
            return self.need(placing, Need::Everything);
        }
        let mut scope_calls = Vec::new();
        let mut helpers = Vec::new();
        let mut touching = Vec::new();
        for call in &effects.calls {
            let Some(callee) = users_callee(*call) else {
                continue;
            };
            if program.is_scope(callee) {
                scope_calls.push(*call);
            } else if program.is_helper(callee) && detail == Detail::EachAccess {
                helpers.push(callee);
            } else {
                let of_callee = program.need_of(callee, &mut Vec::new());
                touching.extend((of_callee > Need::Nothing).then_some(*call));
                need = need.max(of_callee);
            }
        }
        let mut hooks = Vec::new();
        for access in &effects.accesses {
            touching.push(access.node);
            let text = own_text(access.node, code, program.texts);
            match (text, access.kind) {
                (None, _) => need = need.max(access.need()),
                _ if detail == Detail::Unit => need = need.max(access.need()),
                (Some(text), AccessKind::Read) => hooks.push(Hook::Read(text)),
                (Some(text), AccessKind::Write) => hooks.push(Hook::Write(text)),
                (Some(text), AccessKind::Wrapped { .. }) => hooks.push(Hook::Wrapper(text)),
            }
        }
        let has_other_need = effects.need > Need::Nothing;
        if !scope_calls.is_empty()
            && (has_other_need || !comes_first(&touching, &scope_calls, code))
        {
            need = Need::Everything;
        }
        self.need(placing, need);
        if need == Need::Everything {
            return;
        }
        self.residency.hooks.extend(hooks);
        for helper in helpers {
            if !self.known.contains(&helper) {
                self.known.push(helper);
                self.waiting_helpers.push(helper);
            }
        }
        if !scope_calls.is_empty() {
            self.residency.hooks.push(Hook::CallsScope(placing));
        }
        for callee in scope_calls.into_iter().filter_map(users_callee) {
            self.residency.repeats |= self.loop_depth > 0 || self.called_scopes.contains(&callee);
            self.called_scopes.push(callee);
        }
    }

    /// Whether the text has a pragma, or another build may find other code in it.
    fn may_vary(&self, span: Span) -> bool {
        let texts = self.program.texts;
        let mut tokens = texts.main().code_in(span).iter();
        let mut pragmas = texts
            .pragmas
            .iter()
            .filter(|pragma| pragma.is_about_threads());
        let has_region = self.program.runs.iter().any(|run| span.overlaps(run.span));
        has_region
            || tokens.any(|token| may_become_code(&token.text, &texts.macros))
            || pragmas.any(|pragma| pragma.span.overlaps(span))
    }
}

fn is_large_local(declaration: &Cursor) -> bool {
    declaration.is(CXCursor_VarDecl) && !declaration.is_static() && may_hold_array(declaration.ty())
}

/// Whether all that touches memory in the code is over before a region can run, and no array that a
/// region may use dies unnoticed in the code.
fn comes_first<'a>(
    touching: &[Cursor<'a>],
    scope_calls: &[Cursor<'a>],
    code: &[Cursor<'a>],
) -> bool {
    let parts = parts_of(code);
    if parts.iter().any(is_large_local) {
        return false;
    }
    if touching.is_empty() {
        return true;
    }
    let repeats = parts
        .iter()
        .any(|part| is_loop(*part) && !(part.is(CXCursor_DoStmt) && is_do_while_zero(*part)));
    let [only] = scope_calls else {
        return false;
    };
    let arguments = only.descendants();
    !repeats && touching.iter().all(|node| arguments.contains(node))
}

/// The number of tokens up to the parenthesis that closes the first one, and with it.
fn closing_parenthesis(tokens: &[Token]) -> usize {
    let mut depth = 0;
    for (position, token) in tokens.iter().enumerate() {
        match token.text.as_str() {
            "(" => depth += 1,
            ")" if depth == 1 => return position + 1,
            ")" => depth -= 1,
            _ => {}
        }
    }
    tokens.len()
}
