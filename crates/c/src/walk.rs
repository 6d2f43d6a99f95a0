//! Ways to visit and to rewrite every node of a tree. The passes are written with these.
//!
//! Visiting goes from parents to children. Rewriting goes from children to parents, so a pass may
//! wrap a node in a new one and will not meet that one again.

use std::collections::BTreeSet;

use crate::expr::Expr;
use crate::item::{Function, Item};
use crate::stmt::Stmt;

/// The direct operands of an expression, by shared or by mutable reference.
macro_rules! operands {
    ($expr:expr, $iterate:ident $(, $mutable:tt)?) => {
        match $expr {
            Expr::Integer(..)
            | Expr::Real(_)
            | Expr::Character(_)
            | Expr::Text(_)
            | Expr::Name(_)
            | Expr::Verbatim(_)
            | Expr::Type(_) => Vec::new(),
            Expr::Prefix(_, operand)
            | Expr::Increment(operand)
            | Expr::Decrement(operand)
            | Expr::Member(operand, _)
            | Expr::Arrow(operand, _)
            | Expr::Cast(_, operand)
            | Expr::Marked(_, operand) => vec![&$($mutable)? **operand],
            Expr::Binary(_, pair) | Expr::Assign(_, pair) | Expr::Index(pair) => {
                pair.$iterate().collect()
            }
            Expr::Conditional(parts) => parts.$iterate().collect(),
            Expr::Call(_, arguments) => arguments.$iterate().collect(),
            Expr::List(initializers) | Expr::Compound(_, initializers) => initializers
                .$iterate()
                .map(|initializer| &$($mutable)? initializer.value)
                .collect(),
        }
    };
}

/// The expressions that a statement has itself, outside the statements within it.
macro_rules! expressions {
    ($statement:expr, $iterate:ident $(, $mutable:tt)?) => {
        match $statement {
            Stmt::Expr(expr) | Stmt::If { condition: expr, .. } => vec![expr],
            Stmt::Declare(declaration) => declaration.value.$iterate().collect(),
            Stmt::Return(expr) | Stmt::Parallel { condition: expr, .. } => expr.$iterate().collect(),
            Stmt::For(header) => vec![&$($mutable)? header.condition, &$($mutable)? header.step],
            Stmt::Comment(_)
            | Stmt::Block(_)
            | Stmt::Continue
            | Stmt::Barrier
            | Stmt::Instance { .. } => Vec::new(),
        }
    };
}

/// The statements directly within a statement. A loop's start is one of them.
macro_rules! children {
    ($statement:expr, $iterate:ident $(, $mutable:tt)?) => {
        match $statement {
            Stmt::Block(body) | Stmt::Parallel { body, .. } | Stmt::Instance { body, .. } => {
                body.$iterate().collect()
            }
            Stmt::If { then, otherwise, .. } => then.$iterate().chain(otherwise).collect(),
            Stmt::For(header) => std::iter::once(&$($mutable)? header.start)
                .chain(&$($mutable)? header.body)
                .collect(),
            Stmt::Comment(_)
            | Stmt::Expr(_)
            | Stmt::Declare(_)
            | Stmt::Continue
            | Stmt::Return(_)
            | Stmt::Barrier => Vec::new(),
        }
    };
}

impl Expr {
    pub fn operands(&self) -> Vec<&Expr> {
        operands!(self, iter)
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Expr> {
        operands!(self, iter_mut, mut)
    }

    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Expr)) {
        visitor(self);
        for operand in self.operands() {
            operand.visit(visitor);
        }
    }

    pub fn rewrite(&mut self, rewriter: &mut impl FnMut(&mut Expr)) {
        for operand in self.operands_mut() {
            operand.rewrite(rewriter);
        }
        rewriter(self);
    }

    /// Whether the test holds for the expression or for any part of it.
    pub fn contains(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let mut is_found = false;
        self.visit(&mut |part| is_found |= test(part));
        is_found
    }

    pub fn mentions(&self, variable: &str) -> bool {
        self.contains(|part| matches!(part, Expr::Name(name) if name == variable))
    }

    /// Replaces the expression by what `wrap` makes of it.
    pub fn replace_with(&mut self, wrap: impl FnOnce(Expr) -> Expr) {
        let old = std::mem::replace(self, Expr::from(0));
        *self = wrap(old);
    }
}

impl Stmt {
    pub fn expressions(&self) -> Vec<&Expr> {
        expressions!(self, iter)
    }

    pub fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        expressions!(self, iter_mut, mut)
    }

    pub fn children(&self) -> Vec<&Stmt> {
        children!(self, iter)
    }

    pub fn children_mut(&mut self) -> Vec<&mut Stmt> {
        children!(self, iter_mut, mut)
    }
}

pub fn visit_statements<'a>(
    body: impl IntoIterator<Item = &'a Stmt>,
    visitor: &mut impl FnMut(&'a Stmt),
) {
    for statement in body {
        visitor(statement);
        visit_statements(statement.children(), visitor);
    }
}

pub fn rewrite_statements<'a>(
    body: impl IntoIterator<Item = &'a mut Stmt>,
    rewriter: &mut impl FnMut(&mut Stmt),
) {
    for statement in body {
        rewrite_statements(statement.children_mut(), rewriter);
        rewriter(statement);
    }
}

pub fn visit_expressions<'a>(body: &'a [Stmt], visitor: &mut impl FnMut(&'a Expr)) {
    visit_statements(body, &mut |statement| {
        for expr in statement.expressions() {
            expr.visit(visitor);
        }
    });
}

pub fn rewrite_expressions(body: &mut [Stmt], rewriter: &mut impl FnMut(&mut Expr)) {
    rewrite_statements(body, &mut |statement| {
        for expr in statement.expressions_mut() {
            expr.rewrite(rewriter);
        }
    });
}

/// The variables that the statements use, and the functions that they call.
pub fn names_in(body: &[Stmt]) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    visit_expressions(body, &mut |expr| {
        if let Expr::Name(name) | Expr::Call(name, _) = expr {
            names.insert(name.as_str());
        }
    });
    names
}

/// Every function that the items define, GPU kernels included, in their order.
pub fn functions_mut(items: &mut [Item]) -> Vec<&mut Function> {
    let mut functions = Vec::new();
    for item in items {
        match item {
            Item::Function(function) => functions.push(function),
            Item::IfDefined(_, inner) => functions.extend(functions_mut(inner)),
            Item::Device(device) => functions.extend(&mut device.kernels),
            _ => {}
        }
    }
    functions
}

impl Item {
    /// Every function that the item defines, GPU kernels included.
    pub fn functions(&self) -> Vec<&Function> {
        match self {
            Item::Function(function) => vec![function],
            Item::IfDefined(_, inner) => inner.iter().flat_map(Item::functions).collect(),
            Item::Device(device) => device.kernels.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// The names that the item declares at file scope, and those that its functions use.
    pub fn names(&self) -> BTreeSet<&str> {
        match self {
            Item::Comment(_) => BTreeSet::new(),
            Item::Variable(variable) => BTreeSet::from([variable.name.as_str()]),
            Item::Struct(name, _) => BTreeSet::from([name.as_str()]),
            Item::Device(device) => BTreeSet::from([device.name.as_str()]),
            Item::IfDefined(_, inner) => inner.iter().flat_map(Item::names).collect(),
            Item::Enum(constants) => {
                let names = constants.iter().map(|constant| constant.member.as_deref());
                names.flatten().collect()
            }
            Item::Function(function) | Item::Prototype(function) => {
                let mut names = names_in(&function.body);
                names.insert(&function.name);
                names
            }
        }
    }
}
