//! The polyhedral model: statements, accesses, schedule trees, dependences and the verifier.
//!
//! It knows no file format and no target.

pub mod affine;
mod binding;
mod bounds;
mod dataflow;
mod dependences;
mod effects;
mod error;
mod expr;
mod functions;
mod names;
mod reduction;
mod scop;
mod source;
mod standalone;
mod tree;
mod types;
mod update;
pub mod verify;
mod witness;

pub use binding::{Binding, Sharing, Stride};
pub use bounds::{Range, check_bounds};
pub use dataflow::{Dataflow, Flow, Touch};
pub use dependences::{
    Dependence, DependenceKind, conflict_dependences, dependences, relaxed_dependences,
};
pub use error::{Error, Refusal, Result, StopReason};
pub use expr::{BinaryOp, Expr, ExprKind, Stmt, UnaryOp};
pub use functions::is_mathematical;
pub use names::Names;
pub use reduction::{Reduction, ReductionOp, Reordering};
pub use scop::{
    Access, AccessId, Array, ArrayId, Assumption, Body, Operand, Scop, Statement, StatementId,
    Storage, Subscript, Write,
};
pub use source::{Source, Span};
pub use standalone::{Contents, WholeProgram};
pub use tree::{Leaf, Loop, Mark, Mode, Path, Role, Step, Tree};
pub use types::Type;
pub use update::{Block, Frame, Lane, Product, Update};
pub use witness::Witness;
