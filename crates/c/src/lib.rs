//! C as a typed syntax tree: its nodes, passes over them, and the one printer.
//!
//! Back ends build a tree, passes rewrite it, and [`print`] makes text of it at the very end.
//! Nothing reads that text back. The checker runs the same tree that is printed.
//!
//! ```
//! use tilewright_c::{For, call, name, print};
//!
//! let body = vec![call!("visit", name("i") * 2 + 1).into()];
//! let nest = For::below("i", "n", body);
//! let text = print::statements(&[nest.into()]);
//! assert_eq!(text, "for (long i = 0; i < n; i++)\n  visit(i * 2 + 1);\n");
//! ```
//!
//! [`lower`] turns the model's statements and isl's loops into such trees. [`Host`] and [`Site`]
//! describe the user's file, into which the printed text is put.

mod expr;
mod hooks;
mod host;
mod item;
mod language;
pub mod lower;
pub mod passes;
pub mod print;
mod stmt;
mod walk;

pub use expr::{
    Expr, Initializer, Meaning, Prefix, Type, all_of, array_literal, field, list, longs, name,
    record, text,
};
pub use hooks::{Hook, Need, Placing, Residency};
pub use host::{
    Address, Choice, Ending, Friend, Guard, Host, Instantiation, LeftLoop, Site, SourceLoop,
    Stretch, TextCheck,
};
pub use item::{DeviceCode, DeviceLanguage, Function, FunctionKind, Item};
pub use language::Language;
pub use lower::ToC;
pub use stmt::{
    Declaration, Execution, For, ReductionClause, Sharing, Stmt, Storage, comment, constant,
    declare, if_all, if_else, if_then, variable,
};
pub use walk::{
    functions_mut, names_in, rewrite_expressions, rewrite_statements, visit_expressions,
    visit_statements,
};
