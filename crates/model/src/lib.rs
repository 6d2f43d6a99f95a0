//! The polyhedral model: statements, accesses, schedule trees, dependences and the verifier.
//!
//! A [`Scop`] describes a piece of program by sets and relations of integers. The loop
//!
//! ```text
//! for (i = 1; i < n; i++) S: A[i] = 2 * A[i - 1];
//! ```
//!
//! is one [`Statement`], whose *instances* are `{ S[i] : 0 < i < n }`. Each [`Access`] relates
//! instances to elements, as `{ S[i] -> A[i - 1] }` does. A [`Tree`] says in which order the
//! instances run. [`Dataflow`] and [`dependences()`] find the pairs of instances whose order
//! matters, and [`verify`] checks that a new tree keeps it.
//!
//! The model knows no file format and no target, and it neither reads nor prints programs. One
//! thing it does take from C: a statement's body is an [`Expr`] with C's arithmetic [`Type`]s and
//! operators, which mean what they mean in C. That is how a result stays the same to the last bit.

mod access;
pub mod affine;
mod array;
mod binding;
mod block;
mod bounds;
mod conflict;
mod dataflow;
mod dependences;
mod effects;
mod error;
mod expr;
mod functions;
mod ids;
mod names;
mod reduction;
mod scop;
mod source;
mod standalone;
mod table;
#[cfg(test)]
mod testing;
mod tree;
mod types;
mod update;
pub mod verify;
mod violation;
mod witness;

pub use access::{Access, Body, Operand, Subscript, Write};
pub use array::{Array, Range, Storage};
pub use binding::{Binding, Sharing, Stride};
pub use block::Block;
pub use bounds::{Existing, check_bounds};
pub use dataflow::{Dataflow, Flow, Touch};
pub use dependences::{
    Dependence, DependenceKind, conflict_dependences, dependences, relaxed_dependences,
};
pub use error::{Error, Refusal, Result, StopReason};
pub use expr::{BinaryOp, Expr, ExprKind, Stmt, UnaryOp};
pub use functions::{is_mathematical, is_variant_of};
pub use ids::{AccessId, ArrayId, StatementId};
pub use names::Names;
pub use reduction::{Reduction, ReductionOp, Reordering};
pub use scop::{Assumption, Scop, Statement};
pub use source::{Origin, Source, Span};
pub use standalone::{Contents, WholeProgram};
pub use table::Table;
pub use tree::{Leaf, Loop, Mark, Mode, OpenTiles, Path, Role, Step, Threads, Tree};
pub use types::Type;
pub use update::{Frame, Lane, Product, Update};
pub use witness::Witness;
