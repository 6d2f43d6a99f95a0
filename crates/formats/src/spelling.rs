//! The names with which sets and maps are written to a file, and read from one.
//!
//! isl may print a statement's domain as `[M, N] -> { S[i0, i1] : .. }`. In a file it should have
//! the program's own iterators, and all of its parameters in their order:
//! `[N, M] -> { S[i, j] : .. }`.

use tilewright_isl::{Dim, Map, PwAff, Set, Space};
use tilewright_model::{Access, Names, Result, Scop, StatementId};

pub fn is_identifier(name: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.chars().all(is_allowed)
}

/// The name of a set's tuple, if it has a tuple and that has a name.
pub fn tuple_name(set: &Set) -> Result<Option<String>> {
    if set.space()?.is_params()? {
        return Ok(None);
    }
    Ok(set.name()?)
}

/// The names of a set's coordinates. Those without one are `i0`, `i1`, .. by their position.
pub fn iterator_names(set: &Set) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for position in 0..set.rank()? {
        let name = set.dim_name(Dim::Set, position)?;
        names.push(name.unwrap_or_else(|| format!("i{position}")));
    }
    Ok(names)
}

/// The names of a statement's iterators, changed where isl or a kernel file would misread them.
pub fn iterators(scop: &Scop, statement: StatementId) -> Vec<String> {
    let mut names = Names::default();
    for parameter in &scop.parameters {
        names.reserve(parameter);
    }
    for array in &scop.arrays {
        names.reserve(&array.name);
    }
    let iterators = scop[statement].iterators.iter();
    iterators.map(|iterator| names.fresh(iterator)).collect()
}

/// The set with exactly the program's parameters in their order, by which Polly matches them.
pub fn aligned(scop: &Scop, set: &Set) -> Result<Set> {
    let mut space = Space::unit()?;
    // Each alignment puts one more parameter in front.
    for name in scop.parameters.iter().rev() {
        let front = PwAff::parameter(&Space::unit()?, name)?.domain_space()?;
        space = space.universe()?.align_params(&front)?.space()?;
    }
    Ok(set.drop_unused_params()?.align_params(&space)?)
}

/// A map from a statement's instances, with its iterators' names and the program's parameters.
pub fn spelled(scop: &Scop, statement: StatementId, map: &Map) -> Result<Map> {
    let map = aligned(scop, &map.wrap()?)?.unwrap()?;
    Ok(map.with_dim_names(&iterators(scop, statement))?)
}

pub fn spelled_domain(scop: &Scop, statement: StatementId) -> Result<Set> {
    let domain_as_map = scop[statement].domain.to_nothing()?;
    Ok(spelled(scop, statement, &domain_as_map)?.domain()?)
}

/// An access's relation, without the constraints that its statement's domain states already.
pub fn spelled_access(scop: &Scop, statement: StatementId, access: &Access) -> Result<Map> {
    let relation = access.relation.gist_domain(&scop[statement].domain)?;
    spelled(scop, statement, &relation)
}
