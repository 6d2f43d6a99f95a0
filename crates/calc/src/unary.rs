//! The operators that are written before their operand.

use itertools::Itertools;
use tilewright_isl::loops::{Builder, Shapes};
use tilewright_isl::{self as isl, Dim, Point, Polynomial, PwAff, Set, UnionMap, UnionSet};

use crate::value::{Fault, Outcome, Value, as_params, fixed_parameters};

pub const NAMES: [&str; 21] = [
    "dom", "domain", "ran", "range", "deltas", "params", "identity", "wrap", "unwrap", "lexmin",
    "lexmax", "coalesce", "sample", "scan", "aff", "poly", "card", "codegen", "typeof", "not", "-",
];

/// The most points that `scan` lists.
const MOST_POINTS: i64 = 10_000;
/// The most loop iterations that `card` runs: some seconds.
const MOST_STEPS: f64 = 2e8;

pub fn apply(name: &str, operand: &Value) -> Outcome {
    use Value::{Integer, Map, Polynomial, Set, Text, Truth};
    Ok(match (name, operand) {
        ("typeof", _) => Text(operand.kind().to_owned()),
        ("not", Truth(holds)) => Truth(!holds),
        ("-", Integer(value)) => Integer(value.checked_neg().ok_or(isl::Error::Overflow)?),
        ("-", Polynomial(polynomial)) => Polynomial(polynomial.scale(-1)?),
        ("dom" | "domain", Map(map)) => Set(map.domain()?),
        ("dom" | "domain", Polynomial(polynomial)) => Set(polynomial.domain()?),
        ("ran" | "range", Map(map)) => Set(map.range()?),
        ("deltas", Map(map)) => Set(map.deltas()?),
        ("params", Set(set)) => Set(set.params()?.to_union()?),
        ("params", Map(map)) => Set(map.wrap()?.params()?.to_union()?),
        ("coalesce", Polynomial(polynomial)) => Polynomial(polynomial.coalesce()?),
        ("codegen", _) => Text(loops(operand)?.trim_end().to_owned()),
        (_, Set(set))
            if as_params(set)?.is_some()
                && !["coalesce", "sample", "aff", "poly"].contains(&name) =>
        {
            return Err(Fault::Other(format!(
                "`{name}` needs a set of tuples, not of parameter values"
            )));
        }
        ("identity", Set(set)) => Map(set.identity()?),
        ("wrap", Map(map)) => Set(map.wrap()?),
        ("unwrap", Set(set)) => Map(set.unwrap()?),
        ("lexmin", Map(map)) => Map(map.lexmin()?),
        ("lexmax", Map(map)) => Map(map.lexmax()?),
        ("lexmin", Set(set)) => Set(in_each_space(set, isl::Set::lexmin)?),
        ("lexmax", Set(set)) => Set(in_each_space(set, isl::Set::lexmax)?),
        ("coalesce", _) => on_tuples(operand, |set| in_each_space(set, isl::Set::coalesce))?,
        ("aff", _) => on_tuples(operand, |set| in_each_space(set, isl::Set::affine_hull))?,
        ("poly", _) => on_tuples(operand, |set| in_each_space(set, isl::Set::polyhedral_hull))?,
        ("sample", _) => on_tuples(operand, sample)?,
        ("scan", Set(set)) => operand.clone().printed_as(listed(&tuples(set)?)),
        ("scan", Map(map)) => operand.clone().printed_as(listed(&pairs(map)?)),
        ("card", Set(set)) => {
            let count = count(set)?;
            Integer(count).printed_as(format!("{{ {count} }}"))
        }
        ("card", Map(map)) => Polynomial(count_images(map)?),
        _ => return Err(Fault::Kinds),
    })
}

fn in_each_space(set: &UnionSet, change: fn(&Set) -> isl::Result<Set>) -> isl::Result<UnionSet> {
    let mut parts = Vec::new();
    for part in set.sets()? {
        parts.push(change(&part)?);
    }
    UnionSet::from_sets(&parts)
}

/// Changes a set, or the set of a map's pairs.
pub fn on_tuples(operand: &Value, change: impl Fn(&UnionSet) -> isl::Result<UnionSet>) -> Outcome {
    match operand {
        Value::Set(set) => Ok(Value::Set(change(set)?)),
        Value::Map(map) => Ok(Value::Map(change(&map.wrap()?)?.unwrap()?)),
        _ => Err(Fault::Kinds),
    }
}

fn sample(set: &UnionSet) -> isl::Result<UnionSet> {
    for part in set.sets()? {
        if let Some(point) = part.sample()? {
            return point.to_set()?.to_union();
        }
    }
    UnionSet::from_sets([])
}

/// The set at the one value that each of its parameters has.
fn fixed(set: &Set) -> Result<Set, Fault> {
    let set = set.at(&fixed_parameters(set)?)?.without_params()?;
    if set.is_bounded()? {
        Ok(set)
    } else {
        Err(Fault::Other("this has infinitely many points".to_owned()))
    }
}

fn count(set: &UnionSet) -> Result<i64, Fault> {
    fixed_parameters(&set.params()?)?;
    let mut sum = 0i64;
    for part in set.sets()? {
        let count = match fixed(&part)?.count_within(MOST_STEPS) {
            Err(isl::Error::Budget) => {
                return Err(Fault::Other("this would take too long to count".to_owned()));
            }
            count => count?,
        };
        sum = sum.checked_add(count).ok_or(isl::Error::Overflow)?;
    }
    Ok(sum)
}

/// The points, in lexicographic order within each space.
fn points(set: &UnionSet) -> Result<Vec<Point>, Fault> {
    let count = count(set)?;
    if count > MOST_POINTS {
        let message = format!("there are {count} points, and at most {MOST_POINTS} are listed");
        return Err(Fault::Other(message));
    }
    let mut points = Vec::new();
    for part in set.sets()? {
        let part = fixed(&part)?;
        for coordinates in part.points()? {
            let mut singleton = part.space()?.universe()?;
            for (position, value) in coordinates.into_iter().enumerate() {
                singleton = singleton.fix(Dim::Set, position, value)?;
            }
            points.extend(singleton.sample()?);
        }
    }
    Ok(points)
}

/// Each point of a set as text, such as `S[1, 2]`.
fn tuples(set: &UnionSet) -> Result<Vec<String>, Fault> {
    let without_braces = |point: &Point| point.to_string().trim_matches(['{', '}', ' ']).to_owned();
    Ok(points(set)?.iter().map(without_braces).collect())
}

/// Each pair of a map as text, such as `S[1] -> S[2]`.
fn pairs(map: &UnionMap) -> Result<Vec<String>, Fault> {
    // A wrapped pair prints as `[S[1] -> S[2]]`.
    let without_brackets = |wrapped: &String| wrapped[1..wrapped.len() - 1].to_owned();
    Ok(tuples(&map.wrap()?)?.iter().map(without_brackets).collect())
}

fn listed(members: &[String]) -> String {
    format!("{{ {} }}", members.iter().join("; "))
}

/// `{ x -> the number of images of x }`, as a sum of one constant for each `x`.
fn count_images(map: &UnionMap) -> Result<Polynomial, Fault> {
    let sizes = fixed_parameters(&map.wrap()?.params()?)?;
    let mut sum: Polynomial = "{ 0 }".parse()?;
    for part in map.maps()? {
        let part = part.at(&sizes)?;
        for point in points(&part.domain()?.to_union()?)? {
            let point = point.to_set()?;
            let count = count(&point.apply(&part)?.to_union()?)?;
            let count_at_point =
                PwAff::constant(&point.space()?, count)?.intersect_domain(&point)?;
            sum = sum.add(&Polynomial::of(&count_at_point)?)?;
        }
    }
    Ok(sum.coalesce()?)
}

fn loops(operand: &Value) -> Result<String, Fault> {
    let node = match operand {
        Value::Set(set) if as_params(set)?.is_none() => Builder::new().scan_map(&set.identity()?),
        Value::Map(schedule) => Builder::new().scan_map(schedule),
        Value::Tree(tree) => Builder::new().scan_tree(tree),
        Value::Sparse(sparse) => sparse.loops(&Set::always()?, &[], &Shapes::default()),
        _ => return Err(Fault::Kinds),
    };
    Ok(node?.to_c()?)
}
