//! The operations on piecewise quasi-polynomials, in which counts are expressed.

use itertools::Itertools;
use tilewright_count::{self as count, Notation, OnTuple};
use tilewright_isl::{Polynomial, PwAff, UnionSet};

use crate::failure::{Failure, Result};

operations! {
    /// The polynomial in isl's own spelling.
    fn polynomial_read(polynomial: Polynomial) -> Polynomial { polynomial }
    /// The sum.
    fn polynomial_add(one: Polynomial, other: Polynomial) -> Polynomial { one.add(&other)? }
    /// The difference.
    fn polynomial_subtract(one: Polynomial, other: Polynomial) -> Polynomial { one.sub(&other)? }
    /// The product.
    fn polynomial_multiply(one: Polynomial, other: Polynomial) -> Polynomial { one.mul(&other)? }
    /// The product with a constant.
    fn polynomial_scale(polynomial: Polynomial, factor: i64) -> Polynomial {
        polynomial.scale(factor)?
    }
    /// Where it may differ from 0.
    fn polynomial_domain(polynomial: Polynomial) -> UnionSet { polynomial.domain()? }
    /// Whether the difference simplifies to 0.
    fn polynomial_is_equal(one: Polynomial, other: Polynomial) -> bool {
        one.is_obviously_equal(&other)?
    }
    /// The polynomial with expressions in place of some sizes.
    fn polynomial_substitute(polynomial: Polynomial, values: Vec<(String, PwAff)>) -> Polynomial {
        polynomial.substitute(&values)?
    }
    /// The sum over all tuples.
    fn polynomial_sum(polynomial: Polynomial) -> Polynomial { count::sum(&polynomial)? }
    /// The value at a tuple and at values of all sizes, as an integer or a fraction such as `-3/4`.
    fn polynomial_value(polynomial: Polynomial, point: Vec<i64>, sizes: Vec<(String, i64)>) -> String {
        value(&polynomial, point, sizes)?
    }
    /// The polynomial in factors, with a line for each case.
    fn polynomial_text(polynomial: Polynomial) -> String { text(&count::on_tuples(&polynomial)?)? }
    /// The same for LaTeX.
    fn polynomial_latex(polynomial: Polynomial) -> String { latex(&count::on_tuples(&polynomial)?)? }
}

fn value(polynomial: &Polynomial, point: Vec<i64>, sizes: Vec<(String, i64)>) -> Result<String> {
    let parts = count::on_tuples(polynomial)?;
    let part = match &parts[..] {
        [] => return Ok("0".to_owned()),
        [only] => only,
        _ => {
            let message = "this is a function on tuples of several spaces";
            return Err(Failure::invalid(
                message,
                "count one of the map's `parts()`",
            ));
        }
    };
    if part.coordinates.len() != point.len() {
        let message = format!(
            "this takes {} coordinates, and got {}",
            part.coordinates.len(),
            point.len()
        );
        let hint = "give the coordinates by position and the sizes by name, as in `f(3, n=8)`";
        return Err(Failure::invalid(&message, hint));
    }
    let mut values = part.coordinates.iter().cloned().zip(point).collect_vec();
    values.extend(sizes);
    Ok(part.value.value_at(&values)?.to_string())
}

fn text(parts: &[OnTuple]) -> Result<String> {
    let mut lines = Vec::new();
    for part in parts {
        let mut start = String::new();
        if has_tuple(part) {
            start = format!("{}[{}] -> ", part.name, part.coordinates.join(", "));
        }
        for case in part.value.merged()?.cases(Notation::Isl)? {
            lines.push(format!("{start}{case}"));
        }
    }
    if lines.is_empty() {
        return Ok("0".to_owned());
    }
    Ok(lines.join("\n"))
}

fn latex(parts: &[OnTuple]) -> Result<String> {
    let mut lines = Vec::new();
    for part in parts {
        let mut start = String::new();
        if has_tuple(part) {
            let tuple = format!("{}[{}]", part.name, part.coordinates.join(", "));
            start = format!(r"\mathit{{{}}} \mapsto ", tuple.replace('_', r"\_"));
        }
        lines.push(start + &part.value.merged()?.latex()?);
    }
    Ok(match &lines[..] {
        [] => "0".to_owned(),
        [only] => only.clone(),
        _ => format!(
            r"\begin{{array}}{{l}} {} \end{{array}}",
            lines.join(r" \\ ")
        ),
    })
}

fn has_tuple(part: &OnTuple) -> bool {
    !part.name.is_empty() || !part.coordinates.is_empty()
}
