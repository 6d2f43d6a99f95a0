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

use crate::expr::{Expr, Prefix, Type, name};
use crate::item::Item;
use crate::stmt::{Declaration, Stmt, declare};
use crate::walk::functions_mut;

/// The items, changed only in how they are written.
pub fn as_cpp(items: &[Item]) -> Vec<Item> {
    let mut items = items.to_vec();
    for function in functions_mut(&mut items) {
        rewrite_block(&mut function.body, &mut 0);
    }
    items
}

/// `count` is the number of literals that have been given a name.
fn rewrite_block(block: &mut Vec<Stmt>, count: &mut usize) {
    for mut statement in std::mem::take(block) {
        match &mut statement {
            Stmt::Declare(declaration) => convert_pointer(declaration),
            Stmt::If { then, otherwise, .. } => {
                rewrite_block(then, count);
                rewrite_block(otherwise, count);
            }
            Stmt::For(whole_loop) => rewrite_block(&mut whole_loop.body, count),
            Stmt::Block(body) | Stmt::Parallel { body, .. } | Stmt::Instance { body, .. } => {
                rewrite_block(body, count);
            }
            _ => {}
        }
        for expr in statement.expressions_mut() {
            expr.rewrite(&mut |part| block.extend(name_literal(part, count)));
        }
        block.push(statement);
    }
}

/// If the expression is a compound literal whose address is needed, makes it a variable, and gives
/// that variable's declaration.
fn name_literal(expr: &mut Expr, count: &mut usize) -> Option<Stmt> {
    let literal = match expr {
        Expr::Compound(Type::Array(..), _) => expr,
        Expr::Prefix(Prefix::AddressOf, inner) => inner,
        _ => return None,
    };
    let Expr::Compound(ty, values) = literal.clone() else {
        return None;
    };
    *count += 1;
    let variable = format!("tw_literal{count}");
    *literal = name(&variable);
    Some(declare(ty, variable).with_value(Expr::List(values)).into())
}

fn convert_pointer(declaration: &mut Declaration) {
    let mut ty = &declaration.ty;
    while let Type::Const(inner) = ty {
        ty = inner;
    }
    let (Type::Pointer(target) | Type::Restrict(target)) = ty else {
        return;
    };
    // Only the run-time has a `void *`: in its records, and as the result of its functions.
    if let Some(value) = &mut declaration.value
        && matches!(value.unmarked(), Expr::Member(..) | Expr::Arrow(..) | Expr::Index(_) | Expr::Call(..))
    {
        let pointer = Type::Pointer(target.clone());
        value.replace_with(|value| value.cast(pointer));
    }
}
