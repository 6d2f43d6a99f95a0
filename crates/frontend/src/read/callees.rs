//! Which functions a region may take the body of.
//!
//! An inlined body is modelled as if it stood at the region, and the tests in front of the region
//! name its variables and types. So every name in it must mean the same there:
//!
//! ```c
//! double gain;
//! void amplify(double *x) { *x *= gain; }
//! void run(double gain) { .. amplify(&y[i]); .. }    /* here `gain` is another variable */
//! ```

use std::cell::OnceCell;

use clang_sys::*;
use tilewright_model::{Error, Result};

use super::calls::is_pure;
use super::refuse;
use crate::ast::declarations_used_by;
use crate::clang::{Cursor, Unit};
use crate::openmp::{Constructs, DataClauses};
use crate::regions::Run;
use crate::text::{Pragma, Texts};

/// What a region's place in the file allows it to inline.
pub(super) struct Callees<'a> {
    unit: &'a Unit,
    texts: &'a Texts<'a>,
    caller: Cursor<'a>,
    /// The directives of OpenMP around the region.
    enclosing: Vec<Pragma>,
    has_openmp: bool,
    /// What the file declares before the caller.
    earlier: OnceCell<Vec<Cursor<'a>>>,
    /// The names that the caller declares.
    callers_names: OnceCell<Vec<String>>,
}

fn declares_a_name(cursor: &Cursor) -> bool {
    matches!(
        cursor.kind(),
        CXCursor_VarDecl
            | CXCursor_ParmDecl
            | CXCursor_TypedefDecl
            | CXCursor_StructDecl
            | CXCursor_EnumDecl
            | CXCursor_EnumConstantDecl
    )
}

impl<'a> Callees<'a> {
    pub fn new(unit: &'a Unit, texts: &'a Texts<'a>, run: &Run<'a>, has_openmp: bool) -> Self {
        Callees {
            unit,
            texts,
            caller: run.function,
            enclosing: run.enclosing.clone(),
            has_openmp,
            earlier: OnceCell::new(),
            callers_names: OnceCell::new(),
        }
    }

    pub fn require_inlinable(&self, function: Cursor<'a>) -> Result<()> {
        // In C++ the site gives each variable its full name.
        if !function.is_cpp() {
            self.require_declared_names(function)?;
        }
        if function
            .tokens()
            .iter()
            .any(|token| token.text.trim_matches('_') == "weak")
        {
            let message = "it is `weak`, so another file may replace it";
            return refuse(function, message, "mark the loops inside it");
        }
        self.require_same_names(function)?;
        self.require_plain_openmp(function)
    }

    /// A function that comes after its caller may name only what the caller could name too.
    fn require_declared_names(&self, function: Cursor<'a>) -> Result<()> {
        let earlier = self.earlier.get_or_init(|| {
            let declarations = self.unit.root().children().into_iter();
            declarations
                .take_while(|declaration| *declaration != self.caller)
                .collect()
        });
        if earlier.contains(&function) {
            return Ok(());
        }
        let hint = "define it first, or mark the loops inside it";
        let between = self.caller.span().hull(function.span());
        let mut directives = self.texts.main().directives_in(between);
        if !function.is_in_main_file()
            || directives.any(|directive| directive.keyword() == "include")
        {
            return refuse(
                function,
                "it comes after its caller, and after an `#include`",
                hint,
            );
        }
        for declaration in declarations_used_by(&[function]) {
            let is_declared = if declaration.is(CXCursor_FunctionDecl) {
                let is_prototype = |other: &Cursor<'a>| {
                    other.is(CXCursor_FunctionDecl) && other.name() == declaration.name()
                };
                !declaration.is_users() || !is_pure(declaration) || earlier.iter().any(is_prototype)
            } else {
                !declaration.is_in_main_file() || declaration.span().end <= self.caller.span().start
            };
            if !is_declared {
                let (name, caller) = (declaration.name(), self.caller.name());
                return refuse(
                    function,
                    format!("it uses `{name}`, which is declared after `{caller}`"),
                    hint,
                );
            }
        }
        Ok(())
    }

    /// What the function's own OpenMP says of variables.
    pub fn directives_of(&self, function: Cursor<'a>) -> Vec<DataClauses<'a>> {
        if !self.has_openmp || !function.is_in_main_file() {
            return Vec::new();
        }
        Constructs::of(function, self.texts).data_clauses(function.span())
    }

    fn require_same_names(&self, function: Cursor<'a>) -> Result<()> {
        let callers_names = self.callers_names.get_or_init(|| {
            let declarations = self
                .caller
                .descendants()
                .into_iter()
                .filter(declares_a_name);
            declarations.map(Cursor::name).collect()
        });
        let parts = function.descendants();
        for part in &parts {
            if !matches!(part.kind(), CXCursor_DeclRefExpr | CXCursor_TypeRef) {
                continue;
            }
            let Some(declaration) = part.referenced().filter(|found| !parts.contains(found)) else {
                continue;
            };
            let name = declaration.name();
            if !function.is_cpp() && callers_names.contains(&name) {
                let message = format!("it uses `{name}`, and `{}` has its own", self.caller.name());
                return refuse(*part, message, "rename one of the two");
            }
            let is_hidden = |pragma: &Pragma| pragma.may_hide(&name) || pragma.has(&name);
            let is_per_thread = declaration.is(CXCursor_VarDecl)
                && (declaration.is_thread_local()
                    || self.texts.is_threadprivate(&name)
                    || self.enclosing.iter().any(is_hidden));
            if is_per_thread {
                let message = format!("it uses `{name}`, of which each thread may have its own");
                return refuse(*part, message, "pass it as an argument");
            }
        }
        Ok(())
    }

    /// Running the function's loops in order must be a way to obey its directives.
    fn require_plain_openmp(&self, function: Cursor<'a>) -> Result<()> {
        let hint = "mark the loops inside it";
        if !function.is_in_main_file() {
            let pragmas = self
                .texts
                .of(function)
                .map(|text| self.texts.pragmas_of(text));
            let is_inside = |pragma: &Pragma| function.span().contains(pragma.span);
            if pragmas
                .iter()
                .flatten()
                .any(|pragma| is_inside(pragma) && pragma.is_about_threads() && !pragma.is_skipped)
            {
                return refuse(function, "it stands in a header, and has OpenMP", hint);
            }
            return Ok(());
        }
        let constructs = Constructs::of(function, self.texts);
        let body = function.children().pop();
        if let Some(obstacle) = body.and_then(|body| constructs.obstacle(body)) {
            return Err(Error::Unsupported(obstacle));
        }
        Ok(())
    }
}
