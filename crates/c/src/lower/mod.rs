//! From the model's statements and isl's loops to trees of C.
//!
//! [`index`] handles bounds and subscripts, [`Instance`] the body of a statement, and
//! [`loop_node`] the loops and conditions around it.

pub mod index;
mod instance;
mod terms;

use tilewright_isl::ast::Node;

pub use instance::{Instance, Place, Subscript};
pub use terms::{ToC, computation};

use crate::expr::Expr;
use crate::stmt::{For, Stmt, constant, if_else};
use crate::walk::names_in;

/// One node of isl's loops, around the statements that each of its children became.
pub fn loop_node(node: &Node, children: Vec<Vec<Stmt>>) -> Vec<Stmt> {
    let mut children = children.into_iter();
    match node {
        Node::Block(_) | Node::Instance { .. } => children.flatten().collect(),
        Node::If { condition, .. } => {
            let then = children.next().unwrap_or_default();
            let otherwise = children.next().unwrap_or_default();
            vec![if_else(condition.into(), then, otherwise)]
        }
        Node::Let {
            iterator, value, ..
        } => {
            let mut body = children.next().unwrap_or_default();
            if !names_in(&body).contains(iterator.as_str()) {
                return body;
            }
            body.insert(0, constant(iterator, value));
            vec![Stmt::Block(body)]
        }
        Node::For {
            iterator,
            first,
            condition,
            step,
            ..
        } => {
            let body = children.next().unwrap_or_default();
            vec![For::new(iterator, first, Expr::from(condition), *step, body).into()]
        }
    }
}
