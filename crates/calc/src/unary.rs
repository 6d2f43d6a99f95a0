//! The operators that are written before their operand.

use tilewright_isl::fold::{self, Side};
use tilewright_isl::loops::{Builder, Shapes};
use tilewright_isl::{self as isl, Set, UnionSet, iscc};

use crate::value::{Fault, Outcome, Value, as_params, on_tuples};
use crate::{geometry, points};

pub const NAMES: [&str; 21] = [
    "dom", "domain", "ran", "range", "deltas", "params", "identity", "wrap", "unwrap", "lexmin",
    "lexmax", "coalesce", "sample", "scan", "aff", "poly", "card", "codegen", "typeof", "not", "-",
];

/// These are operators only while no variable has their name.
pub const UNRESERVED_NAMES: [&str; 16] = [
    "sum",
    "ub",
    "lb",
    "lpoly",
    "upoly",
    "pow",
    "domain_map",
    "range_map",
    "deltas_map",
    "zip",
    "lift",
    "coefficients",
    "solutions",
    "vertices",
    "lattice_width",
    "map",
];

pub fn apply(name: &str, operand: &Value) -> Outcome {
    use Value::{Fold, Integer, Map, Polynomial, Set, Text, Tree, Truth};
    Ok(match (name, operand) {
        ("typeof", _) => Text(operand.kind().to_owned()),
        ("not", Truth(holds)) => Truth(!holds),
        ("-", Integer(value)) => Integer(value.checked_neg().ok_or(isl::Error::Overflow)?),
        ("-", Polynomial(polynomial)) => Polynomial(polynomial.scale(-1)?),
        ("dom" | "domain", Map(map)) => Set(map.domain()?),
        ("dom" | "domain", Polynomial(polynomial)) => Set(polynomial.domain()?),
        ("dom" | "domain", Fold(fold)) => Set(fold.domain()?),
        ("dom" | "domain", Tree(tree)) => Set(tree.instances()?),
        ("map", Tree(tree)) => Map(tree.to_map()?.intersect_domain(&tree.instances()?)?),
        ("ran" | "range", Map(map)) => Set(map.range()?),
        ("deltas", Map(map)) => Set(map.deltas()?),
        ("params", Set(set)) => Set(set.params()?.to_union()?),
        ("params", Map(map)) => Set(map.wrap()?.params()?.to_union()?),
        ("coalesce", Polynomial(polynomial)) => Polynomial(polynomial.coalesce()?),
        ("coalesce", Fold(fold)) => Fold(fold.coalesce()?),
        ("sum", Polynomial(polynomial)) => Polynomial(tilewright_count::sum(polynomial)?),
        ("ub", Polynomial(polynomial)) => fold::bound(polynomial, Side::Upper)?.into(),
        ("lb", Polynomial(polynomial)) => fold::bound(polynomial, Side::Lower)?.into(),
        ("poly", Polynomial(polynomial)) => Polynomial(iscc::without_floors(polynomial, 0)?),
        ("lpoly", Polynomial(polynomial)) => Polynomial(iscc::without_floors(polynomial, -1)?),
        ("upoly", Polynomial(polynomial)) => Polynomial(iscc::without_floors(polynomial, 1)?),
        ("pow", Map(map)) => Value::Closure(map.coalesce()?.power()?),
        ("domain_map", Map(map)) => Map(iscc::domain_map(map)?),
        ("range_map", Map(map)) => Map(iscc::range_map(map)?),
        ("deltas_map", Map(map)) => Map(iscc::deltas_map(map)?),
        ("zip", Map(map)) => Map(iscc::zip(map)?),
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
        ("lift", Set(set)) => Set(iscc::lift(set)?),
        ("coefficients", Set(set)) => Set(iscc::coefficients(set)?),
        ("solutions", Set(set)) => Set(iscc::solutions(set)?),
        ("vertices", Set(set)) => geometry::vertices(set)?,
        ("lattice_width", Set(set)) => geometry::lattice_width(set)?,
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
        ("scan", Set(set)) => operand.clone().printed_as(points::listed_tuples(set)?),
        ("scan", Map(map)) => operand.clone().printed_as(points::listed_pairs(map)?),
        ("card", Set(set)) => points::card(set)?,
        ("card", Map(map)) => points::card_of_images(map)?,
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

fn sample(set: &UnionSet) -> isl::Result<UnionSet> {
    for part in set.sets()? {
        if let Some(point) = part.sample()? {
            return point.to_set()?.to_union();
        }
    }
    UnionSet::from_sets([])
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
