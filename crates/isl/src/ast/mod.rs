//! Loops that scan a schedule, as plain values.
//!
//! Unlike isl's own [`loops`](crate::loops), these can be matched on and changed. The set
//! `[n] -> { S[i] : 0 <= i < n }` is scanned by a [`Node::For`] from `0` while `c0 < n`, whose body
//! is the [`Node::Instance`] `S[c0]`.

pub(crate) mod audit;
mod generate;
mod polyhedron;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Node {
    Block(Vec<Node>),
    /// `for (iterator = first; condition; iterator += step) body`.
    For {
        iterator: String,
        first: Expr,
        condition: Expr,
        step: i64,
        body: Box<Node>,
    },
    /// A loop of one iteration.
    Let {
        iterator: String,
        value: Expr,
        body: Box<Node>,
    },
    If {
        condition: Expr,
        then: Box<Node>,
        otherwise: Option<Box<Node>>,
    },
    /// The instance `name[coordinates]`.
    Instance {
        name: String,
        coordinates: Vec<Expr>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expr {
    Integer(i64),
    Name(String),
    Apply(Operator, Vec<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    And,
    Or,
    Max,
    Min,
    Negate,
    Add,
    Subtract,
    Multiply,
    /// A division that is exact or has a dividend that is not negative.
    Divide,
    FloorDivide,
    /// A remainder for which C's `%` serves.
    Remainder,
    Select,
    Equal,
    LessOrEqual,
    Less,
    GreaterOrEqual,
    Greater,
}

impl Node {
    pub fn children(&self) -> Vec<&Node> {
        match self {
            Node::Block(nodes) => nodes.iter().collect(),
            Node::For { body, .. } | Node::Let { body, .. } => vec![body],
            Node::If {
                then, otherwise, ..
            } => match otherwise {
                Some(otherwise) => vec![then, otherwise],
                None => vec![then],
            },
            Node::Instance { .. } => Vec::new(),
        }
    }

    /// The name of the first instance below this node.
    pub fn first_instance(&self) -> Option<&str> {
        match self {
            Node::Instance { name, .. } => Some(name),
            _ => self.children().into_iter().find_map(Node::first_instance),
        }
    }

    pub fn has_loop(&self) -> bool {
        matches!(self, Node::For { .. }) || self.children().into_iter().any(Node::has_loop)
    }
}

impl Expr {
    /// The expression with each name replaced by its value, if it has one.
    pub fn substitute(&self, value: &dyn Fn(&str) -> Option<Expr>) -> Expr {
        match self {
            Expr::Name(name) => value(name).unwrap_or_else(|| self.clone()),
            Expr::Apply(operator, operands) => Expr::Apply(
                *operator,
                operands
                    .iter()
                    .map(|operand| operand.substitute(value))
                    .collect(),
            ),
            Expr::Integer(_) => self.clone(),
        }
    }

    /// The bound of a loop whose condition this is, if it is a plain upper bound.
    pub fn last_value(&self, iterator: &str) -> Option<Expr> {
        let Expr::Apply(operator, operands) = self else {
            return None;
        };
        match (operator, &operands[..]) {
            (Operator::LessOrEqual, [Expr::Name(name), bound]) if name == iterator => {
                Some(bound.clone())
            }
            (Operator::Less, [Expr::Name(name), bound]) if name == iterator => Some(Expr::Apply(
                Operator::Add,
                vec![bound.clone(), Expr::Integer(-1)],
            )),
            _ => None,
        }
    }
}
