//! What surrounds a region: the user's C file, or a whole program made for it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tilewright_isl::Set;

use crate::{Expr, Operand, Span};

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
    /// Loops around regions whose other statements touch no array, and that are left only at their end.
    pub closed_loops: Vec<Span>,
    /// Where the file uses MPI itself.
    pub mpi_use: Option<Span>,
}

impl Host {
    /// The name that a file-scope name of the user's gets if it may clash with ours or MPI's.
    pub fn substitute(name: &str) -> Option<String> {
        let clashes = ["tw_", "TW_", "MPI_", "PMPI_", "OMPI_", "ompi_"].iter().any(|prefix| name.starts_with(prefix));
        clashes.then(|| format!("tilewright_users_{name}"))
    }
}

/// What makes a kernel a program of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WholeProgram {
    /// The default values of the parameters that have one.
    pub sizes: Vec<(String, i64)>,
    /// One for each array.
    pub contents: Vec<Contents>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Contents {
    pub elements: Set,
    /// The first value of each element, as a function of its subscripts.
    pub initial: Expr<Operand>,
}

/// The place of one region, and C text that is valid there.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Site {
    /// The user's statements, which stay as the fallback.
    pub span: Span,
    /// Conditions that must hold before any of the other text is evaluated. Some fail if the file
    /// is built with other macros than it was read with.
    pub guards: Vec<String>,
    /// The value of each parameter.
    pub parameters: Vec<String>,
}

/// Where the user keeps an array.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Binding {
    /// C text for the address of element 0, or of the outermost table of pointers.
    pub address: String,
    /// How many leading subscripts select a pointer from a table.
    pub pointers: usize,
    /// C text for the distance, in elements, between neighbours along each further dimension.
    pub strides: Vec<String>,
    /// Arrays of one object are different members of a struct, and cannot overlap.
    pub object: usize,
    pub sharing: Sharing,
}

/// Whether another name may reach the same memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sharing {
    /// A variable whose address is never taken.
    Never,
    /// A variable, which only a pointer can reach.
    Variable,
    /// What a `restrict` parameter points at.
    Restricted,
    Pointer,
}

impl Binding {
    pub fn may_overlap(&self, other: &Binding) -> bool {
        use Sharing::*;
        match (self.sharing, other.sharing) {
            _ if self.object == other.object => false,
            (Never, _) | (_, Never) | (Variable | Restricted, Variable | Restricted) => false,
            // A plain pointer may have been derived from the restricted one.
            (Pointer, _) | (_, Pointer) => true,
        }
    }
}
