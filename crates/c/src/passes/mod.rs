//! Passes from tree to tree. None of them changes what the code computes.

mod cpp;
mod hoist;
mod names;
mod scalars;

pub use cpp::as_cpp;
pub use hoist::hoist_subscripts;
pub use names::{rename, suggest_name, use_suggested_names};
pub use scalars::keep_in_scalar;

use crate::stmt::{Declaration, Stmt};
use crate::walk::names_in;

/// `body`, after those of the declarations that it needs. One may use those before it.
///
/// Of `a = 1`, `b = a + 1` and `c = 2`, the body `f(b)` gets the first two.
pub fn declare_if_used(declarations: Vec<Declaration>, body: Vec<Stmt>) -> Vec<Stmt> {
    let mut needed = Vec::new();
    let used = names_in(&body);
    for declaration in declarations.into_iter().rev() {
        let is_in_later_value = |later: &Declaration| {
            let value = later.value.as_ref();
            value.is_some_and(|value| value.mentions(&declaration.name))
        };
        if used.contains(declaration.name.as_str()) || needed.iter().any(is_in_later_value) {
            needed.push(declaration);
        }
    }
    let declarations = needed.into_iter().rev().map(Stmt::from);
    declarations.chain(body).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Expr, Type, call, declare, name, print};

    #[test]
    fn only_what_is_needed_is_declared() {
        let long = |variable: &str, value: Expr| declare(Type::LONG, variable).with_value(value);
        let declarations = vec![
            long("a", 1.into()),
            long("b", name("a") + 1),
            long("c", 2.into()),
        ];
        let body = declare_if_used(declarations, vec![call!("f", "b").into()]);
        assert_eq!(
            print::statements(&body),
            "long a = 1;\nlong b = a + 1;\nf(b);\n"
        );
    }
}
