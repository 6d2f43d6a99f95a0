//! Bounds, conditions and subscripts: integer expressions, all computed in `long`.

use itertools::Itertools;
use tilewright_isl::ast::{Expr, Operator};
use tilewright_isl::{Linear, PwAff, Set};
use tilewright_model::Result;

/// A constant plus multiples of expressions that are not sums.
#[derive(Debug, Clone, Default)]
struct Sum {
    terms: Vec<(Expr, i64)>,
    constant: i64,
}

impl Sum {
    fn add(&mut self, expr: &Expr, factor: i64) {
        match expr {
            Expr::Integer(value) => self.constant += factor * value,
            Expr::Apply(operator, operands) => match (operator, &operands[..]) {
                (Operator::Add, _) => operands
                    .iter()
                    .for_each(|operand| self.add(operand, factor)),
                (Operator::Negate, [operand]) => self.add(operand, -factor),
                (Operator::Subtract, [left, right]) => {
                    self.add(left, factor);
                    self.add(right, -factor);
                }
                (
                    Operator::Multiply,
                    [Expr::Integer(scale), other] | [other, Expr::Integer(scale)],
                ) => self.add(other, factor * scale),
                _ => self.add_term(expr, factor),
            },
            Expr::Name(_) => self.add_term(expr, factor),
        }
    }

    fn add_term(&mut self, term: &Expr, factor: i64) {
        match self.terms.iter_mut().find(|(known, _)| known == term) {
            Some((_, coefficient)) => *coefficient += factor,
            None => self.terms.push((term.clone(), factor)),
        }
    }

    fn text(&self) -> (String, u8) {
        let terms = self
            .terms
            .iter()
            .filter(|(_, factor)| *factor != 0)
            .sorted_by_key(|(_, factor)| *factor < 0)
            .collect_vec();
        if let ([(only, 1)], 0) = (&terms[..], self.constant) {
            return term_text(only);
        }
        let parts = terms.iter().map(|(term, factor)| match factor.abs() {
            1 => (*factor < 0, bound(term_text(term), UNARY)),
            size => (
                *factor < 0,
                format!("{size} * {}", bound(term_text(term), UNARY)),
            ),
        });
        let constant = (self.constant != 0 || terms.is_empty())
            .then(|| (self.constant < 0, self.constant.unsigned_abs().to_string()));
        let mut text = String::new();
        let mut count = 0;
        for (is_negative, part) in parts.chain(constant) {
            text += [["", "-"], [" + ", " - "]][usize::from(count > 0)][usize::from(is_negative)];
            (text, count) = (text + &part, count + 1);
        }
        (
            text,
            if count > 1 {
                SUM
            } else if terms.is_empty() {
                UNARY
            } else {
                PRODUCT
            },
        )
    }
}

const UNARY: u8 = 14;
const PRODUCT: u8 = 13;
const SUM: u8 = 12;
const COMPARISON: u8 = 10;

fn bound((text, precedence): (String, u8), least: u8) -> String {
    if precedence < least {
        format!("({text})")
    } else {
        text
    }
}

fn text(expr: &Expr) -> (String, u8) {
    let mut sum = Sum::default();
    sum.add(expr, 1);
    sum.text()
}

fn term_text(expr: &Expr) -> (String, u8) {
    let (operator, operands) = match expr {
        Expr::Name(name) => return (name.clone(), UNARY),
        Expr::Integer(_) => return text(expr),
        Expr::Apply(operator, operands) => (operator, operands),
    };
    let infix = |symbol: &str, least: u8, own: u8| {
        (
            operands
                .iter()
                .map(|operand| bound(text(operand), least))
                .join(symbol),
            own,
        )
    };
    let call = |function: &str| {
        (
            operands
                .iter()
                .map(to_c)
                .reduce(|a, b| format!("{function}({a}, {b})"))
                .unwrap_or_default(),
            UNARY,
        )
    };
    match operator {
        Operator::Min => call("tw_min"),
        Operator::Max => call("tw_max"),
        Operator::FloorDivide => call("tw_floor_div"),
        Operator::And => infix(" && ", 5, 5),
        Operator::Or => (
            operands
                .iter()
                .map(text)
                .map(|it| if it.1 == 4 { it.0 } else { bound(it, 6) })
                .join(" || "),
            4,
        ),
        Operator::Multiply => infix(" * ", UNARY, PRODUCT),
        Operator::Divide => infix(" / ", UNARY, PRODUCT),
        Operator::Remainder => infix(" % ", UNARY, PRODUCT),
        Operator::Equal => infix(" == ", SUM, COMPARISON),
        Operator::LessOrEqual => infix(" <= ", SUM, COMPARISON),
        Operator::Less => infix(" < ", SUM, COMPARISON),
        Operator::GreaterOrEqual => infix(" >= ", SUM, COMPARISON),
        Operator::Greater => infix(" > ", SUM, COMPARISON),
        Operator::Select => {
            let parts = operands
                .iter()
                .map(|operand| bound(text(operand), 4))
                .collect_vec();
            (format!("{} ? {} : {}", parts[0], parts[1], parts[2]), 3)
        }
        Operator::Add | Operator::Subtract | Operator::Negate => text(expr),
    }
}

pub fn to_c(expr: &Expr) -> String {
    text(expr).0
}

/// Text that is safe as the operand of any operator.
pub fn to_c_operand(expr: &Expr) -> String {
    bound(text(expr), UNARY)
}

pub fn name(text: impl Into<String>) -> Expr {
    Expr::Name(text.into())
}

pub fn times(left: Expr, right: Expr) -> Expr {
    Expr::Apply(Operator::Multiply, vec![left, right])
}

pub fn sum(terms: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::Apply(Operator::Add, terms.into_iter().collect())
}

pub fn mentions(expr: &Expr, wanted: &str) -> bool {
    match expr {
        Expr::Name(name) => name == wanted,
        Expr::Apply(_, operands) => operands.iter().any(|operand| mentions(operand, wanted)),
        Expr::Integer(_) => false,
    }
}

/// Parameters that stand for the coordinates of a tuple.
fn placeholders(count: usize) -> Vec<String> {
    (0..count)
        .map(|position| format!("tw_at{position}"))
        .collect()
}

pub fn substitute(expr: &Expr, names: &[String], values: &[Expr]) -> Expr {
    expr.substitute(&|name| {
        names
            .iter()
            .position(|known| known == name)
            .map(|found| values[found].clone())
    })
}

/// The value of `function` at the point with these coordinates.
pub fn linear(function: &Linear, coordinates: &[Expr]) -> Expr {
    let parameters = function
        .parameters
        .iter()
        .map(|(parameter, factor)| (name(parameter), factor));
    let terms = coordinates
        .iter()
        .cloned()
        .zip(&function.coefficients)
        .chain(parameters);
    sum(terms
        .map(|(term, factor)| times(Expr::Integer(*factor), term))
        .chain([Expr::Integer(function.constant)]))
}

/// The value of `function` at the point of `domain` with these coordinates.
pub fn evaluate(function: &PwAff, domain: &Set, coordinates: &[Expr]) -> Result<Expr> {
    if let Some(function) = function.linear()? {
        return Ok(linear(&function, coordinates));
    }
    let names = placeholders(coordinates.len());
    let context = domain.bind_leading(&names)?.params()?;
    // An operand under a condition that never holds has no value, and is never evaluated.
    if context.is_empty()? {
        return Ok(Expr::Integer(0));
    }
    let value = function.after(&point(domain, &names)?)?.of_params()?;
    Ok(substitute(
        &Expr::of_function_on(&value, &context, &context.hull()?)?,
        &names,
        coordinates,
    ))
}

/// `{ [] -> the tuple of `like`'s space whose coordinates are these parameters }`.
pub fn point(like: &Set, names: &[String]) -> Result<tilewright_isl::Map> {
    Ok(like
        .space()?
        .universe()?
        .equate_leading(names)?
        .to_nothing()?
        .reverse()?)
}

/// Whether the point of `domain` with these coordinates is in `set`.
pub fn membership(set: &Set, domain: &Set, coordinates: &[Expr]) -> Result<Expr> {
    let names = placeholders(coordinates.len());
    let set = set.bind_leading(&names)?.params()?;
    let context = domain.bind_leading(&names)?.params()?;
    Ok(substitute(
        &Expr::of_condition(&set.gist(&context)?, &Set::always()?)?,
        &names,
        coordinates,
    ))
}

/// `(const long[]){a, b}`, or a null pointer for no values.
pub fn list(values: impl IntoIterator<Item = String>) -> String {
    match values.into_iter().join(", ") {
        none if none.is_empty() => "0".to_owned(),
        values => format!("(const long[]){{{values}}}"),
    }
}
