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

use super::refuse;
use crate::clang::{Cursor, Unit};
use crate::openmp::Constructs;
use crate::regions::Run;
use crate::text::{Pragma, Texts};

/// What a region's place in the file allows it to inline.
pub(super) struct Callees<'a> {
    unit: &'a Unit,
    texts: &'a Texts<'a>,
    caller: Cursor<'a>,
    /// The directives of OpenMP around the region.
    enclosing: Vec<Pragma>,
    /// The functions that are defined before the caller.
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
    pub fn new(unit: &'a Unit, texts: &'a Texts<'a>, run: &Run<'a>) -> Self {
        Callees {
            unit,
            texts,
            caller: run.function,
            enclosing: run.enclosing.clone(),
            earlier: OnceCell::new(),
            callers_names: OnceCell::new(),
        }
    }

    pub fn require_inlinable(&self, function: Cursor<'a>) -> Result<()> {
        let earlier = self.earlier.get_or_init(|| {
            let declarations = self.unit.root().children().into_iter();
            let before_caller = declarations.take_while(|declaration| *declaration != self.caller);
            before_caller
                .filter(|declaration| declaration.is(CXCursor_FunctionDecl))
                .collect()
        });
        if !earlier.contains(&function) {
            let message = format!("it is not defined before `{}`", self.caller.name());
            return refuse(
                function,
                message,
                "define it first, or mark the loops inside it",
            );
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
            if callers_names.contains(&name) {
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
        if !constructs.privates(function.span()).is_empty() {
            return refuse(function, "its OpenMP makes variables private", hint);
        }
        Ok(())
    }
}
