//! Parts of subscripts that have cases, moved out of a loop that does not change them.
//!
//! ```text
//! for (j ..) .. A[i == 0 ? n - 1 : i - 1][j]    =>    const long tw_index0 = i == 0 ? n - 1 : i - 1;
//!                                                     for (j ..) .. A[tw_index0][j]
//! ```
//!
//! A C compiler moves arithmetic by itself. But `?:` is a branch to it, and a loop that has one
//! gets no vectors.

use std::collections::BTreeSet;

use crate::expr::{Expr, Meaning, name};
use crate::stmt::{For, Stmt, constant};
use crate::walk::{rewrite_expressions, visit_statements};

/// Rewrites the loop, and returns the declarations that must stand in front of it.
pub fn hoist_subscripts(whole_loop: &mut For) -> Vec<Stmt> {
    let mut changing = BTreeSet::new();
    let header_and_body = [&whole_loop.start].into_iter().chain(&whole_loop.body);
    visit_statements(header_and_body, &mut |statement| {
        if let Stmt::Declare(variable) = statement {
            changing.insert(variable.name.clone());
        }
    });
    let mut hoisted = Vec::new();
    rewrite_expressions(&mut whole_loop.body, &mut |expr| {
        if let Expr::Marked(Meaning::Memory, element) = expr {
            hoist_from(element, &changing, &mut hoisted);
        }
    });
    let numbered = hoisted.into_iter().enumerate();
    numbered
        .map(|(number, value)| constant(variable(number), value))
        .collect()
}

fn variable(number: usize) -> String {
    format!("tw_index{number}")
}

fn hoist_from(part: &mut Expr, changing: &BTreeSet<String>, hoisted: &mut Vec<Expr>) {
    // What is marked comes from the user's data, and has had its own turn.
    if matches!(part, Expr::Marked(..)) {
        return;
    }
    let is_invariant = || !changing.iter().any(|counter| part.mentions(counter));
    if !matches!(part, Expr::Conditional(_)) || !is_invariant() {
        for operand in part.operands_mut() {
            hoist_from(operand, changing, hoisted);
        }
        return;
    }
    if !hoisted.contains(part) {
        hoisted.push(part.clone());
    }
    let number = hoisted.iter().position(|known| known == part);
    *part = name(variable(number.unwrap_or_default()));
}
