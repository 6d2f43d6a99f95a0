//! Additions to the user's own statements, which let arrays stay on their ranks between regions.
//!
//! While an array is on the ranks, rank 0's copy is out of date. So each host statement first asks
//! for what it touches:
//!
//! ```c
//! printf("%g\n", TILEWRIGHT_READ(u[n / 2]));
//! { tilewright_need(TILEWRIGHT_EVERYTHING); unknown_function(u); }
//! ```

use serde::{Deserialize, Serialize};
use tilewright_model::Span;

/// How a file's host code keeps track of the arrays on the ranks.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Residency {
    pub hooks: Vec<Hook>,
    /// The regions that may leave their arrays on the ranks, since all code after them has hooks.
    pub regions: Vec<Span>,
    /// Whether host code may run one of those regions several times.
    pub repeats: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hook {
    /// Arrays may stay on the ranks until this statement is left. If it is the body of a function,
    /// and the caller has hooks too, they stay beyond that.
    Scope {
        statement: Span,
        is_function: bool,
        /// Whether nothing can read an array afterwards.
        ends_program: bool,
    },
    /// The memory of this lvalue is read.
    Read(Span),
    Write(Span),
    /// What the code at this place needs, where its accesses cannot have hooks of their own.
    Need(Placing, Need),
    /// The code at this place calls a function that is a scope.
    CallsScope(Placing),
    /// The name of a library function such as `fwrite`, for which a wrapper is called.
    Wrapper(Span),
    /// A variable that may hold an array dies with its block. Its declaration ends at this offset.
    Local {
        name: String,
        declared: usize,
    },
}

/// Where a call goes that must come before some code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placing {
    /// In braces with this statement.
    WithStatement(Span),
    /// As a statement of a block, at this offset.
    InBlock(usize),
    /// As the left operand of a comma, at this offset.
    InExpression(usize),
}

/// Which arrays rank 0 must have up to date. Each includes those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Need {
    #[default]
    Nothing,
    /// The integer members of arrays of structs.
    Members,
    /// All arrays of integers or characters.
    Integers,
    AllValues,
    /// The code may also change any array, so none stays on the ranks.
    Everything,
}
