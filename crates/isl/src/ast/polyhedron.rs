//! Loops over a convex set, straight from its constraints.
//!
//! Each constraint bounds the innermost coordinate that it involves. So
//! `[n] -> { S[i, j] : 0 <= i < n and 0 <= 2j <= i and n >= 4 }` becomes
//!
//! ```text
//! if (n - 4 >= 0)
//!   for (i = 0; i <= n - 1; i++)
//!     for (j = 0; j <= floor(i / 2); j++)
//! ```
//!
//! A coordinate that gets no bound on some side in this way takes those of the set's projection.

use super::{Expr, Node, Operator};
use crate::{Dim, Linear, Result, Set};

object!(Convex, isl_basic_set_free, isl_basic_set_copy);
object!(Constraint, isl_constraint_free, isl_constraint_copy);

parts!(Convex {
    fn constraints -> Constraint = isl_basic_set_foreach_constraint;
});

methods!(Constraint {
    fn is_equality(keep self) -> bool = isl_constraint_is_equality;
    fn dim(keep self, keep kind: Dim) -> usize = isl_constraint_dim;
    fn dim_name(keep self, keep kind: Dim, keep position: usize) -> Option<String> = isl_constraint_get_dim_name;
    fn coefficient(keep self, keep kind: Dim, keep position: usize) -> i64 = isl_constraint_get_coefficient_val;
    fn constant(keep self) -> i64 = isl_constraint_get_constant_val;
});

impl Constraint {
    /// `sign` times the expression that the constraint compares with 0.
    fn times(&self, sign: i64) -> Result<Linear> {
        let mut parameters = Vec::new();
        for position in 0..self.dim(Dim::Param)? {
            let factor = self.coefficient(Dim::Param, position)?;
            if factor != 0 {
                let name = self.dim_name(Dim::Param, position)?.unwrap_or_default();
                parameters.push((name, sign * factor));
            }
        }
        let mut coefficients = Vec::new();
        for position in 0..self.dim(Dim::Set)? {
            coefficients.push(sign * self.coefficient(Dim::Set, position)?);
        }
        Ok(Linear {
            coefficients,
            parameters,
            constant: sign * self.constant()?,
        })
    }
}

/// `Linear >= 0` for each constraint of a convex set without existential variables.
fn inequalities(set: &Set) -> Result<Vec<Linear>> {
    let convex = call!(isl_set_plain_unshifted_simple_hull(take set: &Set) -> Convex)?;
    let mut inequalities = Vec::new();
    for constraint in convex.constraints()? {
        inequalities.push(constraint.times(1)?);
        if constraint.is_equality()? {
            inequalities.push(constraint.times(-1)?);
        }
    }
    Ok(inequalities)
}

/// The innermost coordinate that an inequality involves.
fn innermost(inequality: &Linear) -> Option<usize> {
    inequality
        .coefficients
        .iter()
        .rposition(|factor| *factor != 0)
}

/// The terms of `sign * linear` in the `outer` iterators and the parameters, and its constant.
fn outer_terms(linear: &Linear, outer: &[String], sign: i64) -> Vec<Expr> {
    let parameters = linear
        .parameters
        .iter()
        .map(|(name, factor)| (name, factor));
    let mut terms = Vec::new();
    for (name, factor) in outer.iter().zip(&linear.coefficients).chain(parameters) {
        let operands = vec![Expr::Integer(sign * factor), Expr::Name(name.clone())];
        terms.push(Expr::Apply(Operator::Multiply, operands));
    }
    terms.push(Expr::Integer(sign * linear.constant));
    terms
}

/// The expressions joined by a binary operator, unless there are none.
fn joined(operator: Operator, operands: Vec<Expr>) -> Option<Expr> {
    let join = |left, right| Expr::Apply(operator, vec![left, right]);
    operands.into_iter().reduce(join)
}

/// The bounds of one loop.
#[derive(Default)]
struct Bounds {
    lower: Vec<Expr>,
    upper: Vec<Expr>,
}

impl Bounds {
    /// Adds those of `inequalities` that bound the loop inside the `outer` ones.
    ///
    /// `a x + rest >= 0` is `x >= ceil(-rest / a)` for a positive `a`, and `x <= floor(rest / -a)`
    /// for a negative one.
    fn add(&mut self, inequalities: &[Linear], outer: &[String]) {
        let depth = outer.len();
        for inequality in inequalities {
            if innermost(inequality) != Some(depth) {
                continue;
            }
            let factor = inequality.coefficients[depth];
            if factor > 0 {
                let negated_rest = outer_terms(inequality, outer, -1);
                self.lower.push(quotient(negated_rest, factor - 1, factor));
            } else {
                let rest = outer_terms(inequality, outer, 1);
                self.upper.push(quotient(rest, 0, -factor));
            }
        }
    }
}

/// `floor((terms + rounding) / divisor)`.
fn quotient(mut terms: Vec<Expr>, rounding: i64, divisor: i64) -> Expr {
    terms.push(Expr::Integer(rounding));
    let sum = Expr::Apply(Operator::Add, terms);
    if divisor == 1 {
        return sum;
    }
    Expr::Apply(Operator::FloorDivide, vec![sum, Expr::Integer(divisor)])
}

/// `node` under those of `inequalities` that involve only parameters.
fn guarded(node: Node, inequalities: &[Linear]) -> Node {
    let mut tests = Vec::new();
    for inequality in inequalities {
        if innermost(inequality).is_none() {
            let sum = Expr::Apply(Operator::Add, outer_terms(inequality, &[], 1));
            tests.push(Expr::Apply(
                Operator::GreaterOrEqual,
                vec![sum, Expr::Integer(0)],
            ));
        }
    }
    match joined(Operator::And, tests) {
        Some(condition) => Node::If {
            condition,
            then: Box::new(node),
            otherwise: None,
        },
        None => node,
    }
}

impl Node {
    /// Loops over a set, with each constraint as it stands. `None` unless the set is a bounded
    /// polyhedron. isl's generator removes redundant bounds, which takes it very long when there
    /// are many parameters.
    pub fn scan_polyhedron(set: &Set, iterators: &[String]) -> Result<Option<Node>> {
        let polyhedron = set.remove_divs()?;
        let rank = set.rank()?;
        if polyhedron.piece_count()? != 1 || !polyhedron.is_subset(set)? {
            return Ok(None);
        }
        let mut node = Node::Instance {
            name: set.name()?.unwrap_or_default(),
            coordinates: iterators[..rank].iter().cloned().map(Expr::Name).collect(),
        };
        let constraints = inequalities(&polyhedron)?;
        for depth in (0..rank).rev() {
            let outer = &iterators[..depth];
            let mut bounds = Bounds::default();
            bounds.add(&constraints, outer);
            if bounds.lower.is_empty() || bounds.upper.is_empty() {
                let projection = polyhedron.project_out(Dim::Set, depth + 1, rank - depth - 1)?;
                bounds.add(&inequalities(&projection.remove_divs()?)?, outer);
            }
            let first = joined(Operator::Max, bounds.lower);
            let last = joined(Operator::Min, bounds.upper);
            let (Some(first), Some(last)) = (first, last) else {
                return Ok(None);
            };
            let counter = Expr::Name(iterators[depth].clone());
            node = Node::For {
                iterator: iterators[depth].clone(),
                first,
                condition: Expr::Apply(Operator::LessOrEqual, vec![counter, last]),
                step: 1,
                body: Box::new(node),
            };
        }
        Ok(Some(guarded(node, &constraints)))
    }
}
