//! The expressions of generated loops, ready to be evaluated many times.

use crate::ast::{Expr, Operator};
use crate::{Error, Result};

/// An expression whose names are positions in a list of counters.
#[derive(Clone, PartialEq)]
pub enum Term {
    Integer(i64),
    Counter(usize),
    Apply(Operator, Vec<Term>),
}

/// What each name stands for, the innermost last.
pub type Scope<'a> = [(&'a str, Term)];

impl Term {
    pub fn new(expr: &Expr, scope: &Scope) -> Result<Term> {
        match expr {
            Expr::Integer(value) => Ok(Term::Integer(*value)),
            Expr::Name(name) => match scope.iter().rfind(|(known, _)| known == name) {
                Some((_, term)) => Ok(term.clone()),
                None => Err(Error::Failed(format!("{name} has no value"))),
            },
            Expr::Apply(operator, operands) => {
                Ok(Term::Apply(*operator, Term::all(operands, scope)?))
            }
        }
    }

    pub fn all(exprs: &[Expr], scope: &Scope) -> Result<Vec<Term>> {
        exprs.iter().map(|expr| Term::new(expr, scope)).collect()
    }

    pub fn holds(&self, counters: &[i64]) -> bool {
        self.value(counters) != 0
    }

    pub fn value(&self, counters: &[i64]) -> i64 {
        use Operator::*;
        let (operator, operands) = match self {
            Term::Integer(value) => return *value,
            Term::Counter(position) => return counters[*position],
            Term::Apply(operator, operands) => (operator, operands),
        };
        let mut values = operands.iter().map(|operand| operand.value(counters));
        let first = values.next().unwrap_or_default();
        match operator {
            Negate => -first,
            Select if first != 0 => operands[1].value(counters),
            Select => operands[2].value(counters),
            _ => values.fold(first, |left, right| match operator {
                Add => left + right,
                Subtract => left - right,
                Multiply => left * right,
                Divide | FloorDivide => left.div_euclid(right),
                Remainder => left % right,
                Max => left.max(right),
                Min => left.min(right),
                And => i64::from(left != 0 && right != 0),
                Or => i64::from(left != 0 || right != 0),
                Equal => i64::from(left == right),
                LessOrEqual => i64::from(left <= right),
                Less => i64::from(left < right),
                GreaterOrEqual => i64::from(left >= right),
                Greater => i64::from(left > right),
                Negate | Select => unreachable!("these are not binary"),
            }),
        }
    }

    pub fn uses(&self, counter: usize) -> bool {
        match self {
            Term::Integer(_) => false,
            Term::Counter(position) => *position == counter,
            Term::Apply(_, operands) => operands.iter().any(|operand| operand.uses(counter)),
        }
    }

    fn is_affine_in(&self, counter: usize) -> bool {
        match self {
            Term::Apply(operator, operands) if self.uses(counter) => {
                use Operator::*;
                matches!(operator, Add | Subtract | Negate | Multiply)
                    && operands.iter().all(|operand| operand.is_affine_in(counter))
            }
            _ => true,
        }
    }

    /// Whether the term is made from affine functions of the counter by sums and `extreme`. With
    /// `Max` it is then convex in the counter, and with `Min` concave.
    pub fn is_envelope(&self, counter: usize, extreme: Operator) -> bool {
        match self {
            Term::Apply(operator, operands)
                if *operator == extreme || *operator == Operator::Add =>
            {
                operands
                    .iter()
                    .all(|operand| operand.is_envelope(counter, extreme))
            }
            _ => self.is_affine_in(counter),
        }
    }
}
