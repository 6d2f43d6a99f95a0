//! What surrounds a region: the user's C file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tilewright_model::{ArrayId, Refusal, Span};

/// What the generated text must know of the user's file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Host {
    /// Macros that the user defined, in the file, its own headers or on the command line.
    pub macros: BTreeSet<String>,
    /// What the user declared at file scope.
    pub names: BTreeSet<String>,
    /// Those of `names` that the C library's headers declare too.
    pub library_names: BTreeSet<String>,
    /// The `#pragma scop` and `#pragma endscop` lines.
    pub markers: Vec<Span>,
    pub closed_loops: Vec<ClosedLoop>,
    /// Marked statements that have to stay as they are, each with the directive that is the reason.
    pub left_alone: Vec<(Span, Refusal)>,
    /// Where the file uses MPI itself.
    pub mpi_use: Option<Span>,
    /// The files that it includes, or would include under other macros.
    pub headers: Vec<PathBuf>,
    /// Whether `__LINE__` is used, so that the lines must keep their numbers.
    pub counts_lines: bool,
}

/// A loop around regions whose other statements touch nothing but variables, and that is left only at its end.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ClosedLoop {
    pub span: Span,
    /// Those of its variables that a pointer may reach, so that they may be an element of an array too.
    pub reachable_variables: Vec<String>,
}

impl Host {
    pub fn is_left_alone(&self, region: Span) -> bool {
        self.left_alone.iter().any(|(span, _)| *span == region)
    }

    /// The name that a file-scope name of the user's gets if it may clash with ours or MPI's.
    pub fn substitute(name: &str) -> Option<String> {
        let clashes = ["tw_", "TW_", "MPI_", "PMPI_", "OMPI_", "ompi_"]
            .iter()
            .any(|prefix| name.starts_with(prefix));
        clashes.then(|| format!("tilewright_users_{name}"))
    }
}

/// The place of one region, and C text that is valid there.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Site {
    /// The user's statements, which stay as the fallback.
    pub span: Span,
    /// What shows that the C compiler reads the same text as libclang did.
    pub text_checks: Vec<TextCheck>,
    /// What must hold before any of the other text is evaluated. It can be compiled only if the branches are the same.
    pub guards: Vec<Guard>,
    /// The value of each parameter.
    pub parameters: Vec<String>,
    /// Where each array with a binding is.
    pub addresses: BTreeMap<ArrayId, Address>,
}

/// C text that locates an array.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Address {
    /// The address of element 0, or of the outermost table of pointers.
    pub base: String,
    /// In elements, each stride that the binding calls given.
    pub strides: Vec<String>,
}

/// One line of a test that the preprocessor of the C compiler takes part in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum TextCheck {
    /// A directive, such as a copy of one of the user's `#if` lines.
    Directive(String),
    /// The build must not get here. It holds the reason.
    OtherBranch(String),
    /// The macros in `written` must give the tokens of `expanded`.
    Expansion { written: String, expanded: String },
    /// One of the system's macros must have this value.
    Constant { name: String, value: String },
}

/// A condition on the user's declarations or variables. All text is C that is valid at the site.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Guard {
    /// The expression has the type, and is not volatile.
    Type {
        expression: String,
        ty: String,
    },
    /// The pointer is declared `restrict`.
    Restrict(String),
    Holds(String),
}

impl Guard {
    /// That an integer constant has this value.
    pub fn equal(constant: &str, value: i128) -> Guard {
        // The ends of the 64-bit types have no plain literal.
        Guard::Holds(match i64::try_from(value) {
            Ok(i64::MIN) => format!("{constant} == {} - 1", i64::MIN + 1),
            Ok(value) => format!("{constant} == {value}"),
            Err(_) => format!("{constant} == {value}U"),
        })
    }
}
