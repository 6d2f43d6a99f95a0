//! Loops over a convex set, straight from its constraints.

use crate::ast::{Expr, Node, Operator};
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

/// `Linear >= 0` for each constraint of a convex set without existential variables.
fn inequalities(set: &Set) -> Result<Vec<Linear>> {
    let mut all = Vec::new();
    for constraint in
        call!(isl_set_plain_unshifted_simple_hull(take set: &Set) -> Convex)?.constraints()?
    {
        for sign in [1, -1]
            .into_iter()
            .take(if constraint.is_equality()? { 2 } else { 1 })
        {
            let row = |kind| {
                (0..constraint.dim(kind)?)
                    .map(|at| Ok(sign * constraint.coefficient(kind, at)?))
                    .collect::<Result<Vec<_>>>()
            };
            let mut parameters = Vec::new();
            for (at, factor) in row(Dim::Param)?
                .into_iter()
                .enumerate()
                .filter(|(_, factor)| *factor != 0)
            {
                parameters.push((
                    constraint.dim_name(Dim::Param, at)?.unwrap_or_default(),
                    factor,
                ));
            }
            all.push(Linear {
                coefficients: row(Dim::Set)?,
                parameters,
                constant: sign * constraint.constant()?,
            });
        }
    }
    Ok(all)
}

impl Node {
    /// Loops over a set, with each constraint as it stands. `None` unless the set is a bounded polyhedron.
    /// isl's generator removes redundant bounds, which takes it very long when there are many parameters.
    pub fn scan_polyhedron(set: &Set, iterators: &[String]) -> Result<Option<Node>> {
        let plain = set.remove_divs()?;
        let rank = set.rank()?;
        if plain.piece_count()? != 1 || !plain.is_subset(set)? {
            return Ok(None);
        }
        let value = |linear: &Linear, depth: usize, sign: i64| {
            let terms = iterators[..depth].iter().zip(&linear.coefficients).chain(
                linear
                    .parameters
                    .iter()
                    .map(|(name, factor)| (name, factor)),
            );
            let term = |(name, factor): (&String, &i64)| {
                Expr::Apply(
                    Operator::Multiply,
                    vec![Expr::Integer(sign * factor), Expr::Name(name.clone())],
                )
            };
            terms
                .map(term)
                .chain([Expr::Integer(sign * linear.constant)])
                .collect::<Vec<_>>()
        };
        let coordinates = iterators[..rank].iter().cloned().map(Expr::Name).collect();
        let mut node = Node::Instance {
            name: set.name()?.unwrap_or_default(),
            coordinates,
        };
        let own = inequalities(&plain)?;
        let innermost =
            |linear: &Linear| linear.coefficients.iter().rposition(|factor| *factor != 0);
        for depth in (0..rank).rev() {
            let mut bounds: Vec<_> = own
                .iter()
                .filter(|it| innermost(it) == Some(depth))
                .cloned()
                .collect();
            if ![1, -1].iter().all(|sign| {
                bounds
                    .iter()
                    .any(|it| it.coefficients[depth].signum() == *sign)
            }) {
                let shadow = plain
                    .project_out(Dim::Set, depth + 1, rank - depth - 1)?
                    .remove_divs()?;
                bounds.extend(
                    inequalities(&shadow)?
                        .into_iter()
                        .filter(|it| innermost(it) == Some(depth)),
                );
            }
            let side = |sign: i64, operator| {
                let bound = |linear: &Linear| {
                    let divisor = linear.coefficients[depth].abs();
                    let rounding = Expr::Integer(if sign > 0 { divisor - 1 } else { 0 });
                    let sum = Expr::Apply(
                        Operator::Add,
                        [value(linear, depth, -sign), vec![rounding]].concat(),
                    );
                    if divisor == 1 {
                        sum
                    } else {
                        Expr::Apply(Operator::FloorDivide, vec![sum, Expr::Integer(divisor)])
                    }
                };
                let all = bounds
                    .iter()
                    .filter(|it| it.coefficients[depth].signum() == sign)
                    .map(bound);
                all.reduce(|a, b| Expr::Apply(operator, vec![a, b]))
            };
            let (Some(first), Some(last)) = (side(1, Operator::Max), side(-1, Operator::Min))
            else {
                return Ok(None);
            };
            let condition = Expr::Apply(
                Operator::LessOrEqual,
                vec![Expr::Name(iterators[depth].clone()), last],
            );
            node = Node::For {
                iterator: iterators[depth].clone(),
                first,
                condition,
                step: 1,
                body: Box::new(node),
            };
        }
        let holds = |linear: &Linear| {
            Expr::Apply(
                Operator::GreaterOrEqual,
                vec![
                    Expr::Apply(Operator::Add, value(linear, 0, 1)),
                    Expr::Integer(0),
                ],
            )
        };
        let tests = own.iter().filter(|it| innermost(it).is_none()).map(holds);
        Ok(Some(
            match tests.reduce(|a, b| Expr::Apply(Operator::And, vec![a, b])) {
                Some(condition) => Node::If {
                    condition,
                    then: Box::new(node),
                    otherwise: None,
                },
                None => node,
            },
        ))
    }
}
