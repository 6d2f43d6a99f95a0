//! What surrounds a region: the user's C file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tilewright_model::{ArrayId, Refusal, Span};

use crate::hooks::Residency;
use crate::language::Language;

/// What the generated text must know of the user's file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Host {
    #[serde(default)]
    pub language: Language,
    /// The standard that it was read under, if that is not the compiler's default.
    #[serde(default)]
    pub standard: Option<String>,
    /// Macros that the user defined, in the file, its own headers or on the command line.
    pub macros: BTreeSet<String>,
    /// What the user declared at file scope.
    pub names: BTreeSet<String>,
    /// Those of `names` that the C library's headers declare too.
    pub library_names: BTreeSet<String>,
    /// The `#pragma scop` and `#pragma endscop` lines.
    pub markers: Vec<Span>,
    pub residency: Residency,
    /// Marked statements that have to stay as they are, each with the directive that is the reason.
    pub left_alone: Vec<(Span, Refusal)>,
    /// The loops that were searched for a model and have none.
    pub left_loops: Vec<LeftLoop>,
    /// Why some marked code has no model as a whole. It is an error if no part is compiled either.
    pub refusal_of_whole: Option<Refusal>,
    /// Where the file uses MPI itself.
    pub mpi_use: Option<Span>,
    /// The files that it includes, or would include under other macros.
    pub headers: Vec<PathBuf>,
    /// Whether `__LINE__` is used, so that the lines must keep their numbers.
    pub counts_lines: bool,
    /// Whether the output stands in for the file in a build, so that `__FILE__`, messages and
    /// debuggers must find its name and its lines.
    pub keeps_file_name: bool,
}

/// Who chose a region.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Choice {
    /// The user, with markers.
    #[default]
    Marked,
    /// A search in marked code that has no model as a whole, or in a function that the user named.
    Searched,
    /// A search in the whole file.
    Automatic,
}

/// A loop that stays in the user's text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LeftLoop {
    pub span: Span,
    /// How many loops are nested in it, itself and those of the functions that it calls included.
    pub depth: usize,
    /// Whether a region lies inside it, or in a function that it calls.
    pub holds_a_region: bool,
    pub choice: Choice,
    pub reason: Refusal,
}

/// A loop of the user's that lies in a region.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceLoop {
    pub span: Span,
    /// Which coordinate of the statements' instances it counts.
    pub coordinate: usize,
    /// The names of the statements in it. It has none if it lies inside one statement.
    pub statements: Vec<String>,
    /// Whether the user's own OpenMP shares it out among threads.
    pub has_users_threads: bool,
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
    pub choice: Choice,
    pub loops: Vec<SourceLoop>,
    /// Whether the model has other loops, counters or pointers than the user's text.
    pub is_rewritten: bool,
    /// For a region that runs several iterations of the loop around it.
    pub stretch: Option<Stretch>,
    /// The variables of the type `long` that the site declares, for the region to set.
    pub locals: Vec<String>,
    /// What the site does after the generated code has run.
    pub endings: Vec<Ending>,
    /// Whether a written array has rows, and some loop may run through it as if it had none. The
    /// test of its rows would then fail at run time.
    pub has_mixed_shapes: bool,
    #[serde(default)]
    pub language: Language,
    #[serde(default)]
    pub instantiation: Instantiation,
    /// The private members that the text names.
    #[serde(default)]
    pub friends: Vec<Friend>,
}

/// Which instantiation of a C++ template a site is for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Instantiation {
    /// Constant expressions that all hold in just that one. Outside templates there are none.
    pub conditions: Vec<String>,
    /// The classes that those name, and that the user declares only later.
    pub declarations: Vec<String>,
}

/// A private member of a C++ class. The class gets a friend, through which a site names it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Friend {
    pub member: String,
    /// The offset of the brace that closes the class.
    pub class_end: usize,
}

/// How the site finds the iterations that may run at once, since no host statement is due between
/// them. All text is C that is valid at the site.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stretch {
    /// The user's loop counter.
    pub counter: String,
    /// What each iteration adds to it.
    pub step: i64,
    /// Whether the iteration in which the counter is [`Stretch::AHEAD`] is followed by another,
    /// with no host statement in between.
    pub goes_on: String,
}

impl Stretch {
    /// The variable that runs ahead of the counter.
    pub const AHEAD: &str = "tilewright_ahead";
    /// The variable that counts the iterations of the stretch.
    pub const STEPS: &str = "tilewright_steps";
}

/// The values that the original code leaves in the user's pointers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ending {
    /// When it does so, if not always. At most one ending applies.
    pub condition: Option<String>,
    /// Each pointer with its value, in terms of the values that all had before the region.
    pub pointers: Vec<(String, String)>,
    /// The containers of C++ that trade their elements, pair by pair.
    #[serde(default)]
    pub swaps: Vec<(String, String)>,
}

/// C text that locates an array.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Address {
    /// The address of element 0, or of the outermost table of pointers.
    pub base: String,
    /// In elements, each stride that the binding calls given.
    pub strides: Vec<String>,
    /// If `base` is the address of a copy, the value that is copied.
    #[serde(default)]
    pub copied: Option<String>,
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
