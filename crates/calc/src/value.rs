//! What an expression can stand for.

use std::fmt;

use itertools::Itertools;
use tilewright_isl::fold::{Bound, Fold};
use tilewright_isl::{self as isl, Closure, Polynomial, Schedule, Set, Sparse, UnionMap, UnionSet};

#[derive(Debug, Clone)]
pub enum Value {
    Integer(i64),
    Truth(bool),
    Text(String),
    Set(UnionSet),
    Map(UnionMap),
    Polynomial(Polynomial),
    Fold(Fold),
    Closure(Closure),
    List(Vec<Value>),
    Tree(Schedule),
    Sparse(Sparse),
    /// A value, and the text that it prints as.
    Spelled(Box<Value>, String),
}

/// Why an operator has no result.
#[derive(Debug)]
pub enum Fault {
    /// It is not defined for operands of these kinds.
    Kinds,
    Other(String),
}

pub type Outcome = Result<Value, Fault>;

impl From<isl::Error> for Fault {
    fn from(error: isl::Error) -> Fault {
        Fault::Other(error.to_string())
    }
}

impl From<tilewright_count::Error> for Fault {
    fn from(error: tilewright_count::Error) -> Fault {
        Fault::Other(error.to_string())
    }
}

/// As in iscc, the pair of a bound and whether it is tight.
impl From<Bound> for Value {
    fn from(bound: Bound) -> Value {
        Value::List(vec![Value::Fold(bound.fold), Value::Truth(bound.is_tight)])
    }
}

impl Value {
    pub fn kind(&self) -> &'static str {
        match self {
            Value::Integer(_) => "an integer",
            Value::Truth(_) => "a truth value",
            Value::Text(_) => "a text",
            Value::Set(_) => "a set",
            Value::Map(_) => "a map",
            Value::Polynomial(_) => "a polynomial",
            Value::Fold(_) => "a bound",
            Value::List(_) => "a list",
            Value::Closure(_) => "a closure with its exactness",
            Value::Tree(_) => "a schedule tree",
            Value::Sparse(_) => "a set or map with uninterpreted functions",
            Value::Spelled(value, _) => value.kind(),
        }
    }

    pub fn printed_as(self, text: String) -> Value {
        Value::Spelled(Box::new(self), text)
    }

    /// The value as an operator takes it: a closure stands for its relation, and any other pair of
    /// a result and its exactness for that result.
    pub fn operand(self) -> Value {
        match self {
            Value::Closure(closure) => Value::Map(closure.relation),
            Value::Spelled(value, _) => *value,
            Value::List(mut items) if matches!(items[..], [_, Value::Truth(_)]) => items.remove(0),
            other => other,
        }
    }

    /// The parts that `[0]`, `[1]` and so on pick.
    pub fn items(self) -> Option<Vec<Value>> {
        match self {
            Value::List(items) => Some(items),
            Value::Closure(Closure { relation, is_exact }) => {
                Some(vec![Value::Map(relation), Value::Truth(is_exact)])
            }
            _ => None,
        }
    }

    /// The value as a map. `{ }` reads as a set, and is the empty map too.
    pub fn to_map(&self) -> Result<UnionMap, Fault> {
        match self {
            Value::Map(map) => Ok(map.clone()),
            Value::Set(set) if set.is_empty()? => Ok(UnionMap::from_maps([])?),
            _ => Err(Fault::Kinds),
        }
    }
}

/// The set as a condition on the parameters, if it has no tuple.
pub fn as_params(set: &UnionSet) -> isl::Result<Option<Set>> {
    match &set.sets()?[..] {
        [only] if only.space()?.is_params()? => Ok(Some(only.clone())),
        _ => Ok(None),
    }
}

/// The one value of each parameter at which the set is not empty. Several values are a fault.
pub fn fixed_parameters(set: &Set) -> Result<Vec<(String, i64)>, Fault> {
    let allowed = set.drop_unused_params()?.params()?;
    let Some(point) = allowed.sample()? else {
        return Ok(Vec::new());
    };
    let values = point.parameters()?;
    for (name, value) in &values {
        let parameter = isl::PwAff::parameter(&allowed.space()?, name)?;
        if !allowed.is_subset(&parameter.plus(value.wrapping_neg())?.zero_set()?)? {
            let advice = format!(
                "intersect with `[{name}] -> {{ : {name} = 10 }}` or use `subst(.., {name} = 10)`"
            );
            return Err(Fault::Other(format!(
                "this needs one value of {name}: {advice}"
            )));
        }
    }
    Ok(values)
}

/// Changes a set, or the set of a map's pairs.
pub fn on_tuples(operand: &Value, change: impl Fn(&UnionSet) -> isl::Result<UnionSet>) -> Outcome {
    match operand {
        Value::Set(set) => Ok(Value::Set(change(set)?)),
        Value::Map(map) => Ok(Value::Map(change(&map.wrap()?)?.unwrap()?)),
        _ => Err(Fault::Kinds),
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Integer(value) => value.fmt(out),
            Value::Truth(holds) => out.write_str(if *holds { "True" } else { "False" }),
            Value::Text(text) | Value::Spelled(_, text) => text.fmt(out),
            Value::Set(set) => set.fmt(out),
            Value::Map(map) => map.fmt(out),
            Value::Polynomial(polynomial) => polynomial.fmt(out),
            Value::Fold(fold) => fold.fmt(out),
            Value::List(items) => write!(out, "({})", items.iter().format(", ")),
            Value::Closure(Closure { relation, is_exact }) => {
                write!(out, "({relation}, {})", Value::Truth(*is_exact))
            }
            Value::Tree(tree) => tree.fmt(out),
            Value::Sparse(_) => self.kind().fmt(out),
        }
    }
}
