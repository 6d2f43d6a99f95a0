//! Declarations and statements.
//!
//! How a loop's iterations run is part of the loop, and not a line of text above it. The printer
//! turns [`Execution`] into the pragma that says so, and the checker tests that it is true.

use tilewright_model::{BinaryOp, ReductionOp};

use crate::expr::{Expr, Type, all_of, name};

#[derive(Debug, Clone, PartialEq)]
pub enum Stmt {
    Comment(String),
    Expr(Expr),
    Declare(Declaration),
    /// `{ .. }`, which ends the scope of the names declared in it.
    Block(Vec<Stmt>),
    If {
        condition: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    For(Box<For>),
    Continue,
    Return(Option<Expr>),
    /// An OpenMP parallel region: each thread runs the body. One thread does unless `condition`.
    Parallel {
        condition: Option<Expr>,
        body: Vec<Stmt>,
    },
    /// The threads of a GPU's block wait for each other.
    Barrier,
    /// One instance of the user's statement of this name. It prints as its body alone.
    Instance {
        statement: String,
        body: Vec<Stmt>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Declaration {
    pub storage: Storage,
    pub ty: Type,
    pub name: String,
    pub value: Option<Expr>,
    /// A name that would tell the user more. [`crate::passes::use_suggested_names`] applies it.
    pub suggested_name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Automatic,
    /// An automatic variable that may be set and never read, as the user's own may.
    MaybeUnused,
    Static,
    Extern,
    Typedef,
    /// In the memory that the threads of a GPU's block share.
    Shared,
}

#[derive(Debug, Clone, PartialEq)]
pub struct For {
    /// A declaration or an expression.
    pub start: Stmt,
    pub condition: Expr,
    pub step: Expr,
    pub body: Vec<Stmt>,
    pub execution: Execution,
}

/// How the iterations of a loop run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Execution {
    InOrder,
    /// In order, and the C compiler is asked to unroll them, all or so many at a time.
    Unrolled(Option<u32>),
    /// In order, and a GPU's compiler is asked not to unroll them.
    Rolled,
    /// The C compiler is told that none depends on another, so that it may use vectors.
    Independent,
    /// In the lanes of a vector, each with partial results of its own.
    Lanes(Vec<ReductionClause>),
    /// Each thread of the parallel region runs the loop, and its body lets one of them in.
    Claimed,
    /// Shared among the threads of the parallel region around the loop.
    Threads {
        sharing: Sharing,
        reductions: Vec<ReductionClause>,
    },
}

/// How threads divide the iterations among themselves. These are OpenMP's schedules.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Static,
    /// As `Static`, and each thread runs its part in vectors.
    StaticInLanes,
    Guided,
    Dynamic,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReductionClause {
    pub operator: ReductionOp,
    pub variable: String,
}

/// `type name`.
pub fn declare(ty: Type, name: impl Into<String>) -> Declaration {
    Declaration {
        storage: Storage::Automatic,
        ty,
        name: name.into(),
        value: None,
        suggested_name: None,
    }
}

/// `type name = value;`.
pub fn variable(ty: Type, name: impl Into<String>, value: impl Into<Expr>) -> Stmt {
    declare(ty, name).with_value(value).into()
}

/// `const long name = value;`.
pub fn constant(name: impl Into<String>, value: impl Into<Expr>) -> Stmt {
    variable(Type::LONG.constant(), name, value)
}

pub fn comment(text: impl Into<String>) -> Stmt {
    Stmt::Comment(text.into())
}

pub fn if_then(condition: Expr, then: Vec<Stmt>) -> Stmt {
    if_else(condition, then, Vec::new())
}

pub fn if_else(condition: Expr, then: Vec<Stmt>, otherwise: Vec<Stmt>) -> Stmt {
    Stmt::If {
        condition,
        then,
        otherwise,
    }
}

/// `body` if all of `tests` hold. Without tests it is the body itself.
pub fn if_all(tests: impl IntoIterator<Item = Expr>, body: Vec<Stmt>) -> Vec<Stmt> {
    match all_of(tests) {
        Some(condition) => vec![if_then(condition, body)],
        None => body,
    }
}

impl Declaration {
    pub fn with_value(self, value: impl Into<Expr>) -> Declaration {
        Declaration {
            value: Some(value.into()),
            ..self
        }
    }

    pub fn stored(self, storage: Storage) -> Declaration {
        Declaration { storage, ..self }
    }
}

impl For {
    /// `for (long counter = first; condition; counter += step)`.
    pub fn new(
        counter: &str,
        first: impl Into<Expr>,
        condition: Expr,
        step: impl Into<Expr>,
        body: Vec<Stmt>,
    ) -> For {
        let step = step.into();
        let step = if step.is_integer(1) {
            Expr::Increment(Box::new(name(counter)))
        } else {
            name(counter).update(BinaryOp::Add, step)
        };
        For {
            start: variable(Type::LONG, counter, first),
            condition,
            step,
            body,
            execution: Execution::InOrder,
        }
    }

    /// `for (long counter = 0; counter < end; counter++)`.
    pub fn below(counter: &str, end: impl Into<Expr>, body: Vec<Stmt>) -> For {
        For::in_steps(counter, end, 1, body)
    }

    /// `for (long counter = 0; counter < end; counter += step)`.
    pub fn in_steps(
        counter: &str,
        end: impl Into<Expr>,
        step: impl Into<Expr>,
        body: Vec<Stmt>,
    ) -> For {
        For::new(counter, 0, name(counter).less(end), step, body)
    }

    /// The loop with an `int` as its counter.
    pub fn counted_in_int(mut self) -> For {
        if let Stmt::Declare(counter) = &mut self.start {
            counter.ty = Type::INT;
        }
        self
    }

    pub fn run(self, execution: Execution) -> For {
        For { execution, ..self }
    }
}

impl From<Expr> for Stmt {
    fn from(expr: Expr) -> Stmt {
        Stmt::Expr(expr)
    }
}

impl From<Declaration> for Stmt {
    fn from(declaration: Declaration) -> Stmt {
        Stmt::Declare(declaration)
    }
}

impl From<For> for Stmt {
    fn from(whole_loop: For) -> Stmt {
        Stmt::For(Box::new(whole_loop))
    }
}
