//! What stands at file scope.

use crate::expr::{Initializer, Type};
use crate::stmt::{Declaration, Stmt};

#[derive(Debug, Clone, PartialEq)]
pub enum Item {
    /// It stands directly above the next item.
    Comment(String),
    Variable(Declaration),
    Function(Function),
    /// A function's declaration. Its body is not printed.
    Prototype(Function),
    /// `enum { .. };`, whose constants are the members that the initializers name.
    Enum(Vec<Initializer>),
    /// `struct name { .. };`.
    Struct(String, Vec<Declaration>),
    /// The items between `#ifdef macro` and `#endif`.
    IfDefined(String, Vec<Item>),
    Device(DeviceCode),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Function {
    /// What it does. It is printed above it.
    pub purpose: String,
    pub kind: FunctionKind,
    pub result: Type,
    pub name: String,
    pub parameters: Vec<Declaration>,
    pub body: Vec<Stmt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FunctionKind {
    /// Other files may call it.
    Public,
    Static,
    /// A nest of loops, which the C compiler is to optimise by itself and not inline.
    Loops,
    /// Loops that only look at the user's data, to find out which subscripts will be used.
    Inspector,
    /// The steps of a register tile, for which the widest vectors are wanted.
    RegisterTile,
    /// It runs before `main`.
    Constructor,
    /// A GPU kernel, for blocks of so many threads along x, y and z.
    Kernel([i64; 3]),
}

/// The GPU kernels of one region, which the host's code knows under one name.
#[derive(Debug, Clone, PartialEq)]
pub struct DeviceCode {
    pub language: DeviceLanguage,
    pub name: String,
    pub kernels: Vec<Function>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeviceLanguage {
    /// The name is that of a string with the kernels' text, which is compiled at run time.
    OpenCl,
    /// The name is that of a table of the kernels, which a second file defines.
    Cuda,
}

impl Function {
    /// A function that returns nothing.
    pub fn new(
        kind: FunctionKind,
        name: impl Into<String>,
        parameters: Vec<Declaration>,
        body: Vec<Stmt>,
    ) -> Function {
        Function {
            purpose: String::new(),
            kind,
            result: Type::Void,
            name: name.into(),
            parameters,
            body,
        }
    }

    pub fn returning(self, result: Type) -> Function {
        Function { result, ..self }
    }

    /// The function as an item, below a comment that says what it does.
    pub fn described(self, purpose: impl Into<String>) -> Item {
        Item::Function(Function {
            purpose: purpose.into(),
            ..self
        })
    }
}
