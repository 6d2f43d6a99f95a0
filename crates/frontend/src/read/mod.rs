//! libclang's cursors as the region's syntax. Whatever has no model is refused here, at its line.
//!
//! Much of C is spelled out in simpler terms on the way:
//!
//! ```text
//! double *row = A + i * n;  row[j] = 0;     A[i * n + j] = 0;
//! if (c) continue;  s;                      if (c) {} else s;
//! y = f(x);                                 the body of f;  y = f_result;
//! p = q;   /* structs */                    p.x = q.x;  p.y = q.y;
//! ```
//!
//! Each child module adds one job to the [`Reader`].

mod aggregates;
mod callees;
mod calls;
mod expressions;
mod inline;
mod loops;
mod null_tests;
mod places;
mod pointers;
mod statements;
mod variables;

use tilewright_c::Guard;
use tilewright_extract::syntax::{RegionSyntax, Stmt, Variable};
use tilewright_model::{Error, Result};

use crate::clang::{Cursor, Unit};
use crate::openmp::Private;
use crate::preprocessing::Preprocessing;
use crate::regions::Run;
use crate::text::Texts;
use crate::usage::Usage;
use callees::Callees;
pub use calls::is_pure;
use inline::OpenCall;
pub use loops::DEEPEST_NEST;
use pointers::Alias;
use variables::Identity;

/// What becomes of a call to a function that is one formula of integers, such as `i * n + j`.
#[derive(Clone, Copy, PartialEq)]
pub enum Formulas {
    /// It may compute a subscript, which is affine only if the formula is in the model.
    Inlined,
    /// The generated code makes the call.
    Called,
}

struct Reader<'a> {
    usage: Usage<'a>,
    /// The statements that work on private copies of variables.
    privates: Vec<Private<'a>>,
    /// Those of them that are being read, outermost first.
    open_privates: Vec<Private<'a>>,
    variables: Vec<Variable>,
    /// What each of `variables` stands for, unless it is our own.
    identities: Vec<Option<Identity<'a>>>,
    /// The pointers that the region declares and that are in scope.
    aliases: Vec<Alias<'a>>,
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
}

/// The syntax of the run, and the functions that were inlined into it.
pub fn region<'a>(
    unit: &'a Unit,
    run: &Run<'a>,
    texts: &'a Texts<'a>,
    preprocessing: &Preprocessing,
    formulas: Formulas,
) -> Result<(RegionSyntax, Vec<Cursor<'a>>)> {
    let mut reader = Reader {
        usage: Usage::of(run, texts),
        // A build without OpenMP ignores the directives, which then make nothing private.
        privates: if preprocessing.has_openmp {
            run.privates.clone()
        } else {
            Vec::new()
        },
        open_privates: Vec::new(),
        variables: Vec::new(),
        identities: Vec::new(),
        aliases: Vec::new(),
        guards: Vec::new(),
        loop_depth: 0,
        expression_depth: 0,
        callees: Callees::new(unit, texts, run),
        formulas,
        open_calls: Vec::new(),
        call_count: 0,
        inlined: Vec::new(),
        before_statement: None,
        whole_call: None,
    };
    let statements = reader.block(&run.statements)?;
    let syntax = RegionSyntax {
        span: run.span,
        variables: reader.variables,
        statements,
        guards: reader.guards,
        may_run_again: reader.usage.may_run_again,
    };
    Ok((syntax, reader.inlined))
}

/// Fails with a message that points at the cursor.
fn refuse<T>(cursor: Cursor, message: impl Into<String>, hint: &str) -> Result<T> {
    Err(Error::unsupported(cursor.span(), message, hint))
}
