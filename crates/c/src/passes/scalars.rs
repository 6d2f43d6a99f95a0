//! Scalar replacement: an element that a loop keeps using lives in a variable meanwhile
//! (Callahan, Carr and Kennedy, "Improving register allocation for subscripted variables", 1990).
//!
//! ```text
//! for (j ..) y[i] += A[i][j];    =>    double sum = y[i];
//!                                      for (j ..) sum += A[i][j];
//!                                      y[i] = sum;
//! ```

use crate::expr::{Expr, Meaning, Type, name};
use crate::stmt::{Stmt, variable};
use crate::walk::rewrite_expressions;

/// `body` with the variable `scalar` for the access of this position, between a load and a store.
///
/// The body holds one statement, in which that access always names `element` and no other does.
pub fn keep_in_scalar(
    mut body: Vec<Stmt>,
    access: usize,
    element: Expr,
    ty: Type,
    scalar: &str,
) -> Vec<Stmt> {
    rewrite_expressions(&mut body, &mut |expr| {
        if let Expr::Marked(Meaning::Access(position), place) = expr
            && *position == access
        {
            **place = name(scalar).memory();
        }
    });
    body.insert(0, variable(ty, scalar, &element));
    body.push(element.assign(name(scalar).memory()).into());
    body
}

#[cfg(test)]
mod tests {
    use tilewright_model::BinaryOp;

    use super::*;
    use crate::print;

    #[test]
    fn only_the_access_is_replaced_and_not_what_looks_like_it() {
        let element = || name("y").at("i");
        let other = element().marked(Meaning::Access(1));
        let update = element()
            .marked(Meaning::Access(0))
            .update(BinaryOp::Add, other);
        let body = keep_in_scalar(vec![update.into()], 0, element(), Type::INT, "sum");
        assert_eq!(
            print::statements(&body),
            "int sum = y[i];\nsum += y[i];\ny[i] = sum;\n"
        );
    }
}
