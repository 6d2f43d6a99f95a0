//! What one unimodular cone adds to a sum.
//!
//! The sum of `w(x) exp(t l.x)` over a polytope equals the sum of the same over the cones at its
//! vertices (Brion's theorem). Over a cone it is a geometric series. In one dimension,
//!
//! ```text
//! sum of exp(t x) over x >= a  =  exp(t a) / (1 - exp(t))  =  -1/t + (1/2 - a) + ..
//! ```
//!
//! We want the value at `t = 0`. The poles of all cones cancel, so each gives the constant term of
//! its series: `1/2 - a` here, and `1/2 + b` for `x <= b`, which add up to `b - a + 1`. The
//! *direction* `l` is any vector that is at a right angle to no ray.

use std::collections::BTreeMap;

use dashu_ratio::RBig;
use tilewright_isl as isl;

use crate::cones::Cone;
use crate::error::Result;
use crate::formula::Formula;
use crate::numbers::{Vector, dot};
use crate::polytope::Polytope;

/// A vector `(1, k, k^2, ..)` that is at a right angle to none of the rays.
pub fn direction(rank: usize, rays: &[&Vector]) -> Vector {
    let mut base = RBig::ONE;
    loop {
        let powers = std::iter::successors(Some(RBig::ONE), |power| Some(power * &base));
        let candidate: Vector = powers.take(rank).collect();
        if rays.iter().all(|ray| !dot(ray, &candidate).is_zero()) {
            return candidate;
        }
        base += RBig::ONE;
    }
}

/// The constant term for the cone, moved to the vertex at `position`.
pub fn constant_term(
    polytope: &Polytope,
    cone: &Cone,
    position: &[Formula],
    direction: &Vector,
) -> Result<Formula> {
    // The integer points are `(start[0] + s[0]) * rays[0] + ..`, for all integers `s[i] >= 0`.
    let starts: Vec<Formula> = (cone.normals.iter())
        .map(|normal| weighted_sum(normal, position).ceiling())
        .collect();
    let slopes: Vector = cone.rays.iter().map(|ray| dot(ray, direction)).collect();
    let weight = weight_in_steps(polytope, cone, &starts);

    // The series is `exp(t * height)` times one in `1/t`. This is the factor of each `1/t^k`.
    let mut poles: Vec<Formula> = Vec::new();
    for (exponents, factor) in weight.by_powers_of(&polytope.variables) {
        let coefficients = principal_part(&exponents, &slopes);
        poles.resize(poles.len().max(coefficients.len()), Formula::default());
        for (pole, coefficient) in poles.iter_mut().zip(&coefficients) {
            pole.add_multiple(coefficient, &factor);
        }
    }
    // The sum of `poles[k] * height^k / k!`, by Horner's rule.
    let height = weighted_sum(&slopes, &starts);
    let mut sum = Formula::default();
    for (order, pole) in poles.iter().enumerate().rev() {
        isl::spend(2 * sum.terms().len() * height.terms().len())?;
        sum = &sum * &height.times(RBig::ONE / RBig::from(order + 1));
        sum += pole;
    }
    Ok(if cone.is_subtracted { -&sum } else { sum })
}

fn weighted_sum(weights: &[RBig], formulas: &[Formula]) -> Formula {
    let mut sum = Formula::default();
    for (weight, formula) in weights.iter().zip(formulas) {
        sum.add_multiple(weight, formula);
    }
    sum
}

/// The weight as a function of the steps `s` along the rays, which take the variables' names.
fn weight_in_steps(polytope: &Polytope, cone: &Cone, starts: &[Formula]) -> Formula {
    let mut coordinates = BTreeMap::new();
    for (axis, variable) in polytope.variables.iter().enumerate() {
        let mut coordinate = Formula::default();
        for ((ray, start), step) in cone.rays.iter().zip(starts).zip(&polytope.variables) {
            coordinate.add_multiple(&ray[axis], &(start + &Formula::atom(step)));
        }
        coordinates.insert(variable.clone(), coordinate);
    }
    polytope.weight.substitute(&coordinates)
}

/// The factors of `1, 1/t, 1/t^2, ..` in the sum of `s^exponents * exp(t slopes.s)` over `s >= 0`.
fn principal_part(exponents: &[usize], slopes: &[RBig]) -> Vector {
    let order: usize = exponents.iter().map(|exponent| exponent + 1).sum();
    let bernoulli = bernoulli_over_factorials(order + 1);
    // Both series are kept without their poles, so `product[k]` is the factor of `t^(k - order)`.
    let mut product = vec![RBig::ZERO; order + 1];
    product[0] = RBig::ONE;
    for (&exponent, slope) in exponents.iter().zip(slopes) {
        let factor = power_sum(exponent, slope, &bernoulli);
        for k in (0..=order).rev() {
            let terms = (0..=k).map(|j| &product[j] * &factor[k - j]);
            product[k] = terms.fold(RBig::ZERO, |sum, term| sum + term);
        }
    }
    product.reverse();
    product
}

/// The series of `t^(m + 1)` times the sum of `s^m * exp(t * slope * s)` over `s >= 0`.
///
/// With `u = t * slope`, that sum is the `m`-th derivative of `1 / (1 - exp(u))`, which is
/// `-(B0/0! u^-1 + B1/1! + B2/2! u + ..)`.
fn power_sum(m: usize, slope: &RBig, bernoulli: &[RBig]) -> Vector {
    let mut power_of_slope = (0..=m).fold(RBig::ONE, |power, _| power / slope);
    let mut series = Vec::new();
    for (n, number) in bernoulli.iter().enumerate() {
        let mut coefficient = -number * &power_of_slope;
        for derivative in 1..=m {
            coefficient *= RBig::from(n) - RBig::from(derivative);
        }
        series.push(coefficient);
        power_of_slope *= slope;
    }
    series
}

/// `B0/0!, B1/1!, ..`: the series of `u / (exp(u) - 1)`.
fn bernoulli_over_factorials(count: usize) -> Vector {
    let mut series = vec![RBig::ONE];
    while series.len() < count {
        // Its product with `1 + u/2! + u^2/3! + ..` is 1.
        let mut next = RBig::ZERO;
        let mut factorial = RBig::ONE;
        for (distance, earlier) in series.iter().rev().enumerate() {
            factorial *= RBig::from(distance + 2);
            next -= earlier / &factorial;
        }
        series.push(next);
    }
    series
}
