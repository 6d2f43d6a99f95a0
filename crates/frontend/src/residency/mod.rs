//! What the statements around the regions need of the arrays that lie on ranks.
//!
//! A region may leave its arrays on the ranks only if all code that can run next has *hooks*, which
//! ask for the elements that it touches. Such code is a *scope*: the body of a function that reaches
//! a region, or else a loop in it.
//!
//! ```c
//! static void cycle(Level *fine) {          // a scope
//!   smooth(fine->n, fine->u);               // reads `fine->n`, and calls a scope
//!   printf("%g\n", fine->u[0]);             // reads one element
//!   dump(fine);                             // of another file, so it needs everything
//! }
//! ```
//!
//! When the outermost scope ends, the arrays come back. A function of the file that a scope calls
//! is a *helper*, and gets hooks too. Of a function that cannot get any, as one in a header cannot,
//! the caller asks for all that it may need.

mod effects;
mod library;
mod statements;
mod text;

use clang_sys::*;
use tilewright_c::{Hook, Need, Residency};
use tilewright_model::Span;

use crate::ast::{bodies, called_functions, declarations_used_by, is_loop, users_callee};
use crate::clang::{Cursor, Unit};
use crate::regions::Run;
use crate::text::Texts;

use effects::Effects;
use statements::{Hooked, can_take_hooks};

/// The file's functions, by what they mean for the arrays on the ranks.
struct Program<'t, 'a> {
    texts: &'t Texts<'a>,
    runs: &'t [&'t Run<'a>],
    /// The functions that have a region, or call one that has.
    active: Vec<Cursor<'a>>,
    /// The functions whose whole body can take hooks.
    hookable: Vec<Cursor<'a>>,
    /// Whether no code can run once `main` has returned or `exit` is called.
    ends_quietly: bool,
}

pub fn find<'a>(unit: &'a Unit, texts: &Texts<'a>, runs: &[&Run<'a>]) -> Residency {
    // Containers and destructors touch memory where no hook can stand.
    if unit.is_cpp {
        return Residency::default();
    }
    let mut functions = unit.root().children();
    functions.retain(|cursor| {
        cursor.is(CXCursor_FunctionDecl)
            && cursor.is_users()
            && cursor.definition() == Some(*cursor)
    });
    let mut program = Program {
        texts,
        runs,
        active: reaching_regions(&functions, runs),
        hookable: Vec::new(),
        ends_quietly: ends_quietly(unit, texts, &functions),
    };
    let is_hookable = |function: &Cursor<'a>| {
        function.is_in_main_file()
            && is_same_in_every_link(*function)
            && !has_large_parameter(*function)
            && body_of(*function).is_some_and(|body| can_take_hooks(&program, body))
    };
    let hookable = functions.iter().copied().filter(is_hookable).collect();
    program.hookable = hookable;

    let mut hooked = Hooked::new(&program);
    for function in program
        .active
        .iter()
        .filter(|function| function.is_in_main_file())
    {
        let Some(body) = body_of(*function) else {
            continue;
        };
        if program.hookable.contains(function) {
            hooked.residency.hooks.push(Hook::Scope {
                statement: body.span(),
                is_function: true,
                ends_program: function.name() == "main" && program.ends_quietly,
            });
            hooked.function(*function);
        } else {
            add_loops_as_scopes(body, &mut hooked);
        }
    }
    hooked.finish()
}

/// Makes a scope of each outermost loop that reaches a region and can take hooks.
fn add_loops_as_scopes<'a>(statement: Cursor<'a>, hooked: &mut Hooked<'_, '_, 'a>) {
    let program = hooked.program;
    if program.run_at(statement).is_some() || !program.reaches_region(statement) {
        return;
    }
    let span = program.texts.main().whole_statement(statement.span());
    let has_case = statement
        .descendants()
        .iter()
        .any(|part| part.is(CXCursor_CaseStmt) || part.is(CXCursor_DefaultStmt));
    if is_loop(statement)
        && !has_case
        && program.is_plain(statement)
        && can_take_hooks(program, statement)
    {
        hooked.residency.hooks.push(Hook::Scope {
            statement: span,
            is_function: false,
            ends_program: false,
        });
        return hooked.scope(statement);
    }
    if program.is_plain(statement) {
        for body in bodies(statement) {
            add_loops_as_scopes(body, hooked);
        }
    }
}

fn body_of(function: Cursor) -> Option<Cursor> {
    let last = function.children().pop()?;
    last.is(CXCursor_CompoundStmt).then_some(last)
}

/// Whether a call runs this definition, and not one that another file may put in its place.
fn is_same_in_every_link(function: Cursor) -> bool {
    let header = function
        .tokens()
        .into_iter()
        .take_while(|token| token.text != "{");
    !header
        .into_iter()
        .any(|token| ["weak", "__weak__"].contains(&token.text.as_str()))
}

fn has_large_parameter(function: Cursor) -> bool {
    let parameters = function
        .children()
        .into_iter()
        .filter(|child| child.is(CXCursor_ParmDecl));
    let mut types = parameters.map(Cursor::ty);
    types.any(|ty| ty.is_record() && effects::may_hold_array(ty))
}

fn reaching_regions<'a>(functions: &[Cursor<'a>], runs: &[&Run<'a>]) -> Vec<Cursor<'a>> {
    let callees: Vec<_> = functions
        .iter()
        .map(|function| called_functions(&[*function]))
        .collect();
    let mut is_active: Vec<bool> = functions
        .iter()
        .map(|function| runs.iter().any(|run| run.function == *function))
        .collect();
    loop {
        let active = functions
            .iter()
            .zip(&is_active)
            .filter(|(_, is_active)| **is_active);
        let active: Vec<Cursor> = active.map(|(function, _)| *function).collect();
        let calls_active = |position: &usize| {
            callees[*position]
                .iter()
                .any(|callee| active.contains(callee))
        };
        match (0..functions.len())
            .filter(|position| !is_active[*position])
            .find(calls_active)
        {
            Some(caller) => is_active[caller] = true,
            None => return active,
        }
    }
}

/// Whether this file is the whole program as far as its arrays go, and has no handlers for its end.
fn ends_quietly(unit: &Unit, texts: &Texts, functions: &[Cursor]) -> bool {
    let is_shared = |declaration: &Cursor| {
        let is_foreign_function =
            declaration.is(CXCursor_FunctionDecl) && declaration.definition().is_none();
        let may_lead_to_array = declaration.is(CXCursor_VarDecl)
            && declaration.has_external_linkage()
            && (declaration.is_address() || declaration.ty().is_record());
        declaration.is_users() && (is_foreign_function || may_lead_to_array)
    };
    let calls_main = called_functions(functions)
        .iter()
        .any(|callee| callee.name() == "main");
    !unit.root().children().iter().any(is_shared)
        && !texts
            .identifiers()
            .into_iter()
            .any(library::registers_handler)
        && !calls_main
}

impl<'a> Program<'_, 'a> {
    /// The run that the statement is one of.
    fn run_at(&self, statement: Cursor<'a>) -> Option<&Run<'a>> {
        let mut runs = self.runs.iter().copied();
        runs.find(|run| run.statements.contains(&statement))
    }

    fn reaches_region(&self, code: Cursor<'a>) -> bool {
        let has_run = self
            .runs
            .iter()
            .any(|run| code.is_in_main_file() && run.span.overlaps(code.span()));
        has_run
            || called_functions(&[code])
                .iter()
                .any(|callee| self.active.contains(callee))
    }

    fn is_scope(&self, function: Cursor<'a>) -> bool {
        self.active.contains(&function) && self.hookable.contains(&function)
    }

    fn is_helper(&self, function: Cursor<'a>) -> bool {
        !self.active.contains(&function) && self.hookable.contains(&function)
    }

    /// Whether the statement starts with a word of its own, and no pragma stands before it.
    fn is_plain(&self, statement: Cursor<'a>) -> bool {
        let text = self.texts.main();
        let first = text.code_range(statement.span()).start;
        let is_own = text
            .code
            .get(first)
            .is_some_and(|token| !text::is_macro(token, &self.texts.macros));
        statement.is_in_main_file() && is_own && self.pragma_before(statement).is_none()
    }

    /// The statement's text with the pragmas that govern it, and with any `#if` around those.
    /// `None` if such an `#if` holds other code too, so that no braces fit every build.
    fn with_pragmas(&self, statement: Cursor<'a>) -> Option<Span> {
        let text = self.texts.main();
        let span = text.whole_statement(statement.span());
        match self.pragma_before(statement) {
            Some(start) => text.balanced((start..span.end).into()),
            None => Some(span),
        }
    }

    /// Where the pragmas start that govern the statement.
    fn pragma_before(&self, statement: Cursor<'a>) -> Option<usize> {
        let text = self.texts.main();
        let mut start = None;
        for pragma in self.texts.pragmas.iter().rev() {
            let next = start.unwrap_or(statement.span().start);
            let is_adjacent =
                pragma.span.end <= next && text.code_in((pragma.span.end..next).into()).is_empty();
            if is_adjacent && pragma.governs_a_statement() {
                start = Some(pragma.span.start);
            }
        }
        start
    }

    /// What a function needs if it runs without hooks. `callers` are those whose need is open.
    fn need_of(&self, function: Cursor<'a>, callers: &mut Vec<Cursor<'a>>) -> Need {
        if callers.contains(&function) {
            return Need::Nothing;
        }
        if self.active.contains(&function)
            || !text::is_fixed(function, self.texts)
            || !is_same_in_every_link(function)
        {
            return Need::Everything;
        }
        callers.push(function);
        let effects = Effects::of(&function.children());
        let mut need = self.need_beside_accesses(&effects);
        for access in &effects.accesses {
            need = need.max(access.need());
        }
        for callee in effects.calls.iter().filter_map(|call| users_callee(*call)) {
            if need < Need::Everything {
                need = need.max(self.need_of(callee, callers));
            }
        }
        need
    }

    fn need_beside_accesses(&self, effects: &Effects) -> Need {
        if effects.exits && !self.ends_quietly {
            return Need::Everything;
        }
        effects.need
    }
}

/// Whether the code writes to a file, itself or through the user's functions.
fn prints(code: Cursor) -> bool {
    let mut functions = declarations_used_by(&[code]);
    functions.retain(|used| used.is(CXCursor_FunctionDecl));
    let is_printer = |function: &Cursor| !function.is_users() && library::prints(&function.name());
    functions.iter().any(is_printer)
}
