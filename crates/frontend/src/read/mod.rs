//! libclang's cursors as the region's syntax. Whatever has no model is refused here, at its line.
//!
//! Much of C is spelled out in simpler terms on the way:
//!
//! ```text
//! double *row = A + i * n;  row[j] = 0;     A[i * n + j] = 0;
//! if (c) continue;  s;                      if (c) {} else s;
//! y = f(x);                                 the body of f;  y = f_result;
//! p = q;   /* structs */                    p.x = q.x;  p.y = q.y;
//! memset(x, 0, n * sizeof *x);              for (k = 0; k < n; k++) x[k] = 0;
//! ```
//!
//! Each child module adds one job to the [`Reader`].

mod aggregates;
mod arguments;
mod callees;
mod calls;
mod conversions;
mod cpp;
mod directives;
mod endings;
mod expressions;
mod held;
mod inline;
mod loops;
mod memory;
mod null_tests;
mod open_calls;
mod places;
mod pointers;
mod statements;
mod stretches;
mod turns;
mod variables;

use std::collections::HashMap;

use tilewright_c::{Guard, Site};
use tilewright_extract::syntax::{Expr, RegionSyntax, Stmt, Variable, VariableId, integer};
use tilewright_model::{Error, Result};

use crate::ast::parts_of;
use crate::clang::{Cursor, Unit};
use crate::preprocessing::Preprocessing;
use crate::regions::Run;
use crate::text::Texts;
use crate::usage::Usage;
use callees::Callees;
pub use calls::is_pure;
use conversions::View;
use cpp::Cpp;
use directives::Directives;
use held::Pointers;
pub use loops::DEEPEST_NEST;
use open_calls::OpenCall;
use pointers::stepped_pointer;
use variables::Identity;

/// What becomes of a call to a function that is one formula of integers, such as `i * n + j`.
#[derive(Clone, Copy, PartialEq)]
pub enum Formulas {
    /// It may compute a subscript, which is affine only if the formula is in the model.
    Inlined,
    /// The generated code makes the call.
    Called,
    /// Every function is inlined, since the generated code will stand in a file of its own.
    AllInlined,
}

struct Reader<'a> {
    usage: Usage<'a>,
    run_statements: Vec<Cursor<'a>>,
    directives: Directives<'a>,
    variables: Vec<Variable>,
    /// What each of `variables` stands for, unless it is our own.
    identities: Vec<Option<Identity<'a>>>,
    /// The inverse of `identities`.
    variable_with_identity: HashMap<Identity<'a>, VariableId>,
    pointers: Pointers<'a>,
    views: Vec<View>,
    /// Whether the syntax has other loops or arrays than the user's text.
    is_rewritten: bool,
    guards: Vec<Guard>,
    loop_depth: usize,
    expression_depth: usize,

    callees: Callees<'a>,
    formulas: Formulas,
    /// The calls whose functions are being read, outermost first.
    open_calls: Vec<OpenCall<'a>>,
    call_count: usize,
    inlined: Vec<Cursor<'a>>,
    /// What runs before the current statement: the bodies of its calls. `None` where no call can
    /// move there.
    before_statement: Option<Vec<Stmt>>,
    /// The call that is all that the current statement computes, if there is one.
    whole_call: Option<Cursor<'a>>,
    cpp: Cpp<'a>,
}

/// What a run is read as.
pub struct Reading<'a> {
    pub syntax: RegionSyntax,
    /// The functions whose bodies are part of it.
    pub inlined: Vec<Cursor<'a>>,
    /// Whether a directive makes some variable private, which it does only in a build with OpenMP.
    pub has_privates: bool,
    /// It says only what happens around the call: the stretch, the locals, the endings, and what C++ needs.
    pub site: Site,
}

pub fn region<'a>(
    unit: &'a Unit,
    run: &Run<'a>,
    texts: &'a Texts<'a>,
    preprocessing: &Preprocessing,
    formulas: Formulas,
) -> Result<Reading<'a>> {
    let mut reader = Reader {
        usage: Usage::of(run, texts),
        run_statements: run.statements.clone(),
        directives: Directives::default(),
        variables: Vec::new(),
        identities: Vec::new(),
        variable_with_identity: HashMap::new(),
        pointers: Pointers::default(),
        views: Vec::new(),
        is_rewritten: false,
        guards: Vec::new(),
        loop_depth: 0,
        expression_depth: 0,
        callees: Callees::new(unit, texts, run, preprocessing.has_openmp),
        formulas,
        open_calls: Vec::new(),
        call_count: 0,
        inlined: Vec::new(),
        before_statement: None,
        whole_call: None,
        cpp: Cpp::new(unit, texts, run),
    };
    // A build without OpenMP ignores the directives.
    if preprocessing.has_openmp {
        reader.directives.known.clone_from(&run.directives);
    }
    reader.take_note_of(&run.code());

    let mut site = Site::default();
    if unit.is_cpp {
        site.instantiation = reader.cpp.check_site()?;
    }
    let mut watched = Vec::new();
    let statements = match &run.stretch {
        None => reader.block(&run.statements)?,
        Some(stretch) => {
            let (statements, at_site) = reader.stretch(stretch, &mut watched)?;
            site.stretch = Some(at_site);
            statements
        }
    };
    let mut statements = [reader.first_steps(), statements].concat();
    watched.extend(reader.check_views(&statements)?);
    site.endings = reader.endings(&mut site.locals)?;
    if unit.is_cpp {
        reader.finish_cpp(&mut statements, &mut watched, &mut site)?;
    }
    site.is_rewritten = reader.is_rewritten;
    for variable in reader.directives.reduced_by_user() {
        reader.variables[variable.0].is_reduced_by_user = true;
    }
    let mut directives = reader.directives.known.iter().chain(&run.directives);
    Ok(Reading {
        has_privates: directives.any(|clauses| !clauses.private.is_empty()),
        inlined: reader.inlined,
        site,
        syntax: RegionSyntax {
            span: run.span,
            variables: reader.variables,
            statements,
            guards: reader.guards,
            may_run_again: reader.usage.may_run_again,
            watched,
        },
    })
}

impl<'a> Reader<'a> {
    /// Finds the pointers that walk in code which is about to be read.
    fn take_note_of(&mut self, code: &[Cursor<'a>]) {
        let stepped = parts_of(code).into_iter().filter_map(stepped_pointer);
        self.pointers.stepped.extend(stepped);
    }

    /// The pointers from before the region have not walked yet when it starts.
    fn first_steps(&self) -> Vec<Stmt> {
        let mut statements = Vec::new();
        for (walker, steps) in &self.pointers.walks {
            if !self.variables[walker.0].is_inside {
                statements.push(Stmt::Expr(Expr::assign(
                    steps.clone(),
                    integer(0, steps.span),
                )));
            }
        }
        statements
    }
}

/// Fails with a message that points at the cursor.
fn refuse<T>(cursor: Cursor, message: impl Into<String>, hint: &str) -> Result<T> {
    Err(Error::unsupported(cursor.span(), message, hint))
}
