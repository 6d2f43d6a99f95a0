//! The generated functions as a C++ compiler takes them.
//!
//! C++ converts no `void *` by itself, and its compound literals die at the end of their expression.
//! So
//!
//! ```c
//! double *A = tw_arrays[0].base;
//! tw_send((const long[]){i, j});
//! ```
//!
//! becomes
//!
//! ```cpp
//! double *A = (double *)tw_arrays[0].base;
//! const long tw_literal1[] = {i, j};
//! tw_send(tw_literal1);
//! ```

use crate::call;
use crate::expr::{Expr, Prefix, Type, name};
use crate::item::Item;
use crate::stmt::{Declaration, Stmt, Storage, declare};

/// The items, changed only in how they are written.
pub fn as_cpp(items: &[Item]) -> Vec<Item> {
    let mut rewritten = Vec::new();
    for mut item in items.iter().cloned() {
        match &mut item {
            Item::IfDefined(_, inner) => *inner = as_cpp(inner),
            Item::Function(function) => rewrite_block(&mut function.body, &mut 0),
            Item::Variable(Declaration {
                name,
                value: Some(value),
                ..
            }) => {
                let mut count = 0;
                value.rewrite(&mut |part| {
                    let literal = name_literal(part, &format!("{name}_literal"), &mut count);
                    rewritten.extend(
                        literal.map(|literal| Item::Variable(literal.stored(Storage::Static))),
                    );
                });
            }
            _ => {}
        }
        rewritten.push(item);
    }
    rewritten
}

/// `count` is the number of literals that have been given a name.
fn rewrite_block(block: &mut Vec<Stmt>, count: &mut usize) {
    for mut statement in std::mem::take(block) {
        match &mut statement {
            Stmt::Declare(declaration) => convert_pointer(declaration),
            Stmt::If {
                then, otherwise, ..
            } => {
                rewrite_block(then, count);
                rewrite_block(otherwise, count);
            }
            Stmt::For(whole_loop) => rewrite_block(&mut whole_loop.body, count),
            Stmt::Block(body) | Stmt::Parallel { body, .. } | Stmt::Instance { body, .. } => {
                rewrite_block(body, count);
            }
            _ => {}
        }
        let is_static =
            matches!(&statement, Stmt::Declare(variable) if variable.storage == Storage::Static);
        let storage = if is_static {
            Storage::Static
        } else {
            Storage::Automatic
        };
        for expr in statement.expressions_mut() {
            expr.rewrite(&mut |part| {
                convert_bases(part);
                let literal = name_literal(part, "tw_literal", count);
                block.extend(literal.map(|literal| literal.stored(storage).into()));
            });
        }
        block.push(statement);
    }
}

/// If the expression is a compound literal whose address is needed, makes it a variable, and gives
/// that variable's declaration.
fn name_literal(expr: &mut Expr, stem: &str, count: &mut usize) -> Option<Declaration> {
    let literal = match expr {
        Expr::Compound(Type::Array(..), _) => expr,
        Expr::Prefix(Prefix::AddressOf, inner) => inner,
        _ => return None,
    };
    let Expr::Compound(ty, values) = literal.clone() else {
        return None;
    };
    *count += 1;
    let variable = format!("{stem}{count}");
    *literal = name(&variable);
    Some(declare(ty, variable).with_value(Expr::List(values)))
}

/// Lets the `base` of a descriptor convert, where it is passed to a function or assigned.
fn convert_bases(expr: &mut Expr) {
    let converted = match expr {
        Expr::Call(_, arguments) => &mut arguments[..],
        Expr::Assign(None, pair) => &mut pair[1..],
        _ => return,
    };
    for value in converted {
        if matches!(value.unmarked(), Expr::Member(_, member) | Expr::Arrow(_, member) if member == "base")
        {
            value.replace_with(|base| call!("tw_untyped", base));
        }
    }
}

fn convert_pointer(declaration: &mut Declaration) {
    let mut ty = &declaration.ty;
    while let Type::Const(inner) = ty {
        ty = inner;
    }
    let (Type::Pointer(target) | Type::Restrict(target)) = ty else {
        return;
    };
    // Arithmetic and `&` never give a `void *`.
    if let Some(value) = &mut declaration.value
        && matches!(
            value.unmarked(),
            Expr::Name(_) | Expr::Member(..) | Expr::Arrow(..) | Expr::Index(_) | Expr::Call(..)
        )
    {
        let pointer = Type::Pointer(target.clone());
        value.replace_with(|value| value.cast(pointer));
    }
}
