//! libclang's cursors as the region's syntax. Whatever has no model is refused here, at its line.
//!
//! Much of C is spelled out in simpler terms on the way:
//!
//! ```text
//! double *row = A + i * n;  row[j] = 0;     A[i * n + j] = 0;
//! if (c) continue;  s;                      if (c) {} else s;
//! p = q;   /* structs */                    p.x = q.x;  p.y = q.y;
//! ```
//!
//! Each child module adds one job to the [`Reader`].

mod aggregates;
mod calls;
mod expressions;
mod loops;
mod places;
mod statements;
mod variables;

use tilewright_c::Guard;
use tilewright_extract::syntax::{RegionSyntax, Variable};
use tilewright_model::{Error, Result};

use crate::clang::Cursor;
use crate::openmp::Private;
use crate::preprocessing::Preprocessing;
use crate::regions::Run;
use crate::text::Texts;
use crate::usage::Usage;
use places::Alias;
use variables::Identity;

struct Reader<'a> {
    usage: Usage<'a>,
    /// The statements that work on private copies of variables.
    privates: &'a [Private<'a>],
    /// Those of them that are being read, outermost first.
    open_privates: Vec<&'a Private<'a>>,
    variables: Vec<Variable>,
    /// What each of `variables` stands for.
    identities: Vec<Identity<'a>>,
    /// The pointers that the region declares and that are in scope.
    aliases: Vec<Alias<'a>>,
    guards: Vec<Guard>,
    loop_depth: usize,
    expression_depth: usize,
}

pub fn region<'a>(
    run: &'a Run<'a>,
    texts: &'a Texts<'a>,
    preprocessing: &Preprocessing,
) -> Result<RegionSyntax> {
    let mut reader = Reader {
        usage: Usage::of(run, texts),
        // A build without OpenMP ignores the directives, which then make nothing private.
        privates: if preprocessing.has_openmp {
            &run.privates
        } else {
            &[]
        },
        open_privates: Vec::new(),
        variables: Vec::new(),
        identities: Vec::new(),
        aliases: Vec::new(),
        guards: Vec::new(),
        loop_depth: 0,
        expression_depth: 0,
    };
    let statements = reader.block(&run.statements)?;
    Ok(RegionSyntax {
        span: run.span,
        variables: reader.variables,
        statements,
        guards: reader.guards,
        may_run_again: reader.usage.may_run_again,
    })
}

/// Fails with a message that points at the cursor.
fn refuse<T>(cursor: Cursor, message: impl Into<String>, hint: &str) -> Result<T> {
    Err(Error::unsupported(cursor.span(), message, hint))
}
