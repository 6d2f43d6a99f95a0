//! The operators that are written between or behind their operands.

use tilewright_count as count;
use tilewright_isl::fold::Fold;
use tilewright_isl::{self as isl, Polynomial, Substitution, UnionMap, UnionSet, iscc};

use crate::points::constants;
use crate::value::{Fault, Outcome, Value, as_params, fixed_parameters, on_tuples};

pub const COMPARISONS: [&str; 7] = ["=", "==", "!=", "<=", "<", ">=", ">"];
pub const NAMES: [&str; 17] = [
    "+",
    "-",
    "*",
    "%",
    ".",
    "before",
    "after",
    "cross",
    "cross_range",
    "->*",
    "->-",
    "->",
    "@",
    "<<",
    "<<=",
    ">>",
    ">>=",
];

/// `{ }` reads as a set, and beside a map it is the empty map. A number beside a polynomial is one
/// too.
fn coerced(value: &Value, other: &Value) -> Outcome {
    Ok(match (value, other) {
        (Value::Set(set), Value::Map(_)) if set.is_empty()? => Value::Map(UnionMap::from_maps([])?),
        (Value::Integer(number), Value::Polynomial(_)) => {
            Value::Polynomial(format!("{{ {number} }}").parse()?)
        }
        _ => value.clone(),
    })
}

/// Sets and maps are compared by inclusion, so neither of two may be the lesser.
pub fn compare(name: &str, left: &Value, right: &Value) -> Outcome {
    use Value::{Fold, Integer, Map, Polynomial, Set, Text, Truth};
    let is_equality = matches!(name, "=" | "==" | "!=");
    let equality = |is_equal: bool| Ok(Truth(if name == "!=" { !is_equal } else { is_equal }));
    let (is_at_most, is_at_least) = match (&coerced(left, right)?, &coerced(right, left)?) {
        (Integer(left), Integer(right)) => (left <= right, left >= right),
        (Set(left), Set(right)) => (left.is_subset(right)?, right.is_subset(left)?),
        (Map(left), Map(right)) => (left.is_subset(right)?, right.is_subset(left)?),
        (Truth(left), Truth(right)) if is_equality => return equality(left == right),
        (Text(left), Text(right)) if is_equality => return equality(left == right),
        (Polynomial(left), Polynomial(right)) if is_equality => {
            return equality(left.is_obviously_equal(right)?);
        }
        (Fold(left), Fold(right)) if is_equality => {
            return equality(left.is_obviously_equal(right)?);
        }
        _ => return Err(Fault::Kinds),
    };
    match name {
        "<=" => Ok(Truth(is_at_most)),
        "<" => Ok(Truth(is_at_most && !is_at_least)),
        ">=" => Ok(Truth(is_at_least)),
        ">" => Ok(Truth(is_at_least && !is_at_most)),
        _ => equality(is_at_most && is_at_least),
    }
}

/// The table of operators. The name `(` stands for an application, as in `R(S)`.
pub fn apply(name: &str, left: &Value, right: &Value) -> Outcome {
    use Value::{Fold, Integer, Map, Polynomial, Set, Text, Truth};
    let checked = |result: Option<i64>| result.map(Integer).ok_or(isl::Error::Overflow);
    // A set without a tuple, such as `[n] -> { : n > 0 }`, is a condition on the parameters.
    if let Set(set) = right
        && let Some(params) = as_params(set)?
    {
        match (name, left) {
            ("*", Polynomial(polynomial)) => {
                return Ok(Polynomial(polynomial.intersect_params(&params)?));
            }
            ("%", Polynomial(polynomial)) => {
                return Ok(Polynomial(iscc::gist_params(polynomial, &params)?));
            }
            ("*", Fold(fold)) => return Ok(Fold(fold.intersect_params(&params)?)),
            ("%", Fold(fold)) => return Ok(Fold(fold.gist_params(&params)?)),
            ("*", _) => return on_tuples(left, |set| set.intersect_params(&params)),
            _ => {}
        }
    }
    Ok(match (name, left, right) {
        ("+", Integer(left), Integer(right)) => checked(left.checked_add(*right))?,
        ("-", Integer(left), Integer(right)) => checked(left.checked_sub(*right))?,
        ("*", Integer(left), Integer(right)) => checked(left.checked_mul(*right))?,
        ("+", Truth(left), Truth(right)) => Truth(left | right),
        ("*", Truth(left), Truth(right)) => Truth(left & right),
        ("+", Text(_), _) | ("+", _, Text(_)) => Text(format!("{left}{right}")),

        ("*", Set(params), Set(_) | Map(_)) if as_params(params)?.is_some() => {
            apply(name, right, left)?
        }
        ("+", Set(left), Set(right)) => Set(left.union(right)?),
        ("-", Set(left), Set(right)) => Set(left.subtract(right)?),
        ("*", Set(left), Set(right)) => Set(left.intersect(right)?),
        ("%", Set(left), Set(right)) => Set(left.gist(right)?),
        ("cross", Set(left), Set(right)) => Set(left.product(right)?),
        ("->", Set(left), Set(right)) => Map(left.to(right)?),
        ("<<" | "<<=" | ">>" | ">>=", Set(left), Set(right)) => {
            apply(name, &Map(left.identity()?), &Map(right.identity()?))?
        }

        ("+", Map(left), Map(right)) => Map(left.union(right)?),
        ("+", Map(map), Set(empty)) | ("+", Set(empty), Map(map)) if empty.is_empty()? => {
            Map(map.clone())
        }
        ("-", Map(left), Map(right)) => Map(left.subtract(right)?),
        ("-", Map(map), Set(set)) => Map(map.subtract(&map.intersect_domain(set)?)?),
        ("*", Map(left), Map(right)) => Map(left.intersect(right)?),
        ("*", Map(map), Set(set)) => Map(map.intersect_domain(set)?),
        ("->*", Map(map), Set(set)) => Map(map.intersect_range(set)?),
        ("->-", Map(map), Set(set)) => Map(map.subtract(&map.intersect_range(set)?)?),
        ("cross_range", Map(left), Map(right)) => Map(left.range_product(right)?),
        ("%", Map(_), Map(context)) => on_tuples(left, |pairs| pairs.gist(&context.wrap()?))?,
        ("%", Map(map), Set(set)) => on_tuples(left, |pairs| pairs.gist(&gist_context(map, set)?))?,
        ("cross", Map(left), Map(right)) => Map(left.product(right)?),
        ("." | "before", Map(first), Map(second)) | ("after" | "(", Map(second), Map(first)) => {
            Map(first.apply_range(second)?)
        }
        ("." | "before", Set(set), Map(map)) | ("after" | "(", Map(map), Set(set)) => {
            Set(set.apply(map)?)
        }
        ("<<", Map(left), Map(right)) => Map(left.lex_lt(right)?),
        ("<<=", Map(left), Map(right)) => Map(lex_le(left, right)?),
        (">>", Map(left), Map(right)) => Map(right.lex_lt(left)?.reverse()?),
        (">>=", Map(left), Map(right)) => Map(lex_le(right, left)?.reverse()?),

        ("+", Polynomial(left), Polynomial(right)) => Polynomial(left.add(right)?),
        ("-", Polynomial(left), Polynomial(right)) => Polynomial(left.sub(right)?),
        ("*", Polynomial(left), Polynomial(right)) => Polynomial(left.mul(right)?),
        ("*", Polynomial(polynomial), Integer(factor))
        | ("*", Integer(factor), Polynomial(polynomial)) => Polynomial(polynomial.scale(*factor)?),
        ("*", Polynomial(polynomial), Set(set)) => Polynomial(polynomial.intersect_domain(set)?),
        ("+" | "-", Polynomial(_), Integer(_)) | ("+" | "-", Integer(_), Polynomial(_)) => {
            apply(name, &coerced(left, right)?, &coerced(right, left)?)?
        }
        ("%", Polynomial(polynomial), Set(set)) => Polynomial(iscc::gist(polynomial, set)?),
        ("@", Polynomial(polynomial), Set(set)) => match evaluate(polynomial, set)? {
            Some(value) => Polynomial(value),
            None => Polynomial(polynomial.intersect_domain(set)?),
        },
        ("(", Polynomial(polynomial), Set(set)) => match evaluate(polynomial, set)? {
            Some(value) => Polynomial(value),
            None => Polynomial(count::sum_over_set(set, polynomial)?),
        },
        ("." | "before", Map(map), Polynomial(polynomial))
        | ("after" | "(", Polynomial(polynomial), Map(map)) => {
            Polynomial(count::sum_over_images(map, polynomial)?)
        }

        (".", Fold(left), Fold(right)) => Fold(left.join(right)?),
        ("+", Fold(fold), Polynomial(polynomial)) | ("+", Polynomial(polynomial), Fold(fold)) => {
            Fold(fold.add(polynomial)?)
        }
        ("*", Fold(fold), Integer(factor)) | ("*", Integer(factor), Fold(fold)) => {
            Fold(fold.scale(*factor)?)
        }
        ("*", Fold(fold), Set(set)) => Fold(fold.intersect_domain(set)?),
        ("%", Fold(fold), Set(set)) => Fold(fold.gist(set)?),
        ("@", Fold(fold), Set(point)) => Polynomial(evaluate_fold(fold, point)?),
        ("." | "before", Map(map), Fold(fold)) | ("after" | "(", Fold(fold), Map(map)) => {
            fold.over_images(map)?.into()
        }
        _ => return Err(Fault::Kinds),
    })
}

/// `{ a -> b : left(a) is lexicographically at most right(b) }`.
fn lex_le(left: &UnionMap, right: &UnionMap) -> isl::Result<UnionMap> {
    let less = left.lex_lt(right)?;
    let equal = left.apply_range(&right.reverse()?)?;
    less.union(&equal)?.coalesce()
}

/// The pairs of the map's spaces that start in `set`, or satisfy it if it is one of parameter
/// values.
fn gist_context(map: &UnionMap, set: &UnionSet) -> isl::Result<UnionSet> {
    map.wrap()?
        .universe()?
        .unwrap()?
        .intersect_domain(set)?
        .wrap()
}

/// `R^+`, the transitive closure.
pub fn closure(base: &Value) -> Outcome {
    match base {
        Value::Map(map) => Ok(Value::Closure(isl::closures::tightest(map)?.closure)),
        _ => Err(Fault::Kinds),
    }
}

/// `R^k` by repeated squaring, where a negative `k` is a power of the inverse.
pub fn power(base: &Value, exponent: i64) -> Outcome {
    let Value::Map(map) = base else {
        return Err(Fault::Kinds);
    };
    if exponent == 0 {
        return Err(Fault::Other(
            "the exponent must not be 0: `identity` gives the identity on a set".to_owned(),
        ));
    }
    let map = if exponent < 0 {
        map.reverse()?
    } else {
        map.clone()
    };
    let count = exponent.unsigned_abs();
    let mut result = map.clone();
    for bit in (0..count.ilog2()).rev() {
        result = result.apply_range(&result)?.coalesce()?;
        if count >> bit & 1 == 1 {
            result = result.apply_range(&map)?.coalesce()?;
        }
    }
    Ok(Value::Map(result))
}

pub fn substitute(value: &Value, values: &Substitution) -> Outcome {
    let known = match value {
        Value::Set(set) => set.params()?,
        Value::Map(map) => map.wrap()?.params()?,
        Value::Polynomial(polynomial) => polynomial.domain()?.params()?,
        _ => return Err(Fault::Kinds),
    };
    let known = known.space()?.parameter_names()?;
    if let Some((name, _)) = values.iter().find(|(name, _)| !known.contains(name)) {
        return Err(Fault::Other(format!("this has no parameter named {name}")));
    }
    match value {
        Value::Polynomial(polynomial) => Ok(Value::Polynomial(polynomial.substitute(values)?)),
        _ => on_tuples(value, |set| set.substitute(values)),
    }
}

/// The polynomial at one point, or at given values of some parameters. `None` for several points.
fn evaluate(polynomial: &Polynomial, at: &UnionSet) -> Result<Option<Polynomial>, Fault> {
    if let Some(params) = as_params(at)? {
        let values = constants(&fixed_parameters(&params)?)?;
        return Ok(Some(polynomial.substitute(&values)?));
    }
    let [set] = &at.sets()?[..] else {
        return Ok(None);
    };
    let Ok(sizes) = fixed_parameters(set) else {
        return Ok(None);
    };
    let Some(point) = only_point(&set.at(&sizes)?.without_params()?)? else {
        return Ok(None);
    };
    Ok(Some(
        polynomial.substitute(&constants(&sizes)?)?.at(&point)?,
    ))
}

fn evaluate_fold(fold: &Fold, at: &UnionSet) -> Result<Polynomial, Fault> {
    let not_one = || Fault::Other("a bound is evaluated at one point".to_owned());
    let [set] = &at.sets()?[..] else {
        return Err(not_one());
    };
    // A parameter of the bound that the point does not mention has several values.
    let set = set.align_params(&fold.domain()?.params()?.space()?)?;
    Ok(fold.at(&only_point(&set)?.ok_or_else(not_one)?)?)
}

fn only_point(set: &isl::Set) -> isl::Result<Option<isl::Point>> {
    match set.sample()? {
        Some(point) if set.is_subset(&point.to_set()?)? => Ok(Some(point)),
        _ => Ok(None),
    }
}
