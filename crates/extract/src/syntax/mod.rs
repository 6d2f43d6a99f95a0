//! The C of a region, with macros, typedefs and pointer arithmetic resolved.
//!
//! There are three kinds of statement: an expression, an `if`, and a `for` with one counter. The
//! leaves of expressions are [`Place`]s, each a variable and some steps from it. `grid->u[i + 1]`
//! and `*(grid->u + (i + 1))` are both
//!
//! ```text
//! grid, Follow, Member(u), Index(i + 1)
//! ```

mod arithmetic;
mod expressions;
mod product;
mod statements;

use tilewright_c::Guard;
use tilewright_model::Span;

pub use arithmetic::*;
pub use expressions::*;
pub use product::*;
pub use statements::*;

/// The statements of a region, and what the code around them does with their variables.
#[derive(Clone)]
pub struct RegionSyntax {
    pub span: Span,
    pub variables: Vec<Variable>,
    pub statements: Vec<Stmt>,
    /// Conditions under which the syntax means what the compiler will see.
    pub guards: Vec<Guard>,
    /// Whether the region can run again within one call of its function.
    pub may_run_again: bool,
    /// What the code at the region's site reads, and takes the region not to change.
    pub watched: Vec<Expr>,
}

impl RegionSyntax {
    /// The variables whose values may matter after a loop that they count.
    pub(crate) fn needed_after_loops(&self) -> Vec<VariableId> {
        let mut needed = free_variables(&self.statements);
        for (position, variable) in self.variables.iter().enumerate() {
            if variable.is_read_later {
                needed.push(VariableId(position));
            }
        }
        needed
    }
}
