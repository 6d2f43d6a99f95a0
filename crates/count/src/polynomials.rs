//! Counts and sums as isl's polynomials, which may be functions of a tuple.
//!
//! The images of `S[i]` under a map are a set in which `i` is one more parameter. That set is
//! counted, and `i` then becomes a coordinate again.

use itertools::Itertools;
use tilewright_isl::{Dim, Map, Polynomial, Set, UnionMap, UnionSet, is_keyword};

use crate::constraint::Names;
use crate::error::Result;
use crate::formula::Formula;
use crate::piecewise::{Piece, Piecewise};
use crate::polytope::variable_name;
use crate::sum::weighted_count;

/// The number of the set's points, as a function of the parameters.
pub fn card(set: &UnionSet) -> Result<Polynomial> {
    let mut total = zero()?;
    for part in set.sets()? {
        total = total.add(&sum_of_all(&part, |_| Ok(Formula::constant(1)))?)?;
    }
    Ok(total.coalesce()?)
}

/// `{ x -> the number of y with x -> y in map }`.
pub fn card_of_images(map: &UnionMap) -> Result<Polynomial> {
    let mut total = zero()?;
    for part in map.maps()? {
        total = total.add(&sum_of_images(&part, |_| Ok(Formula::constant(1)))?)?;
    }
    Ok(total.coalesce()?)
}

/// The sum of a polynomial over its domain. On pairs `[x -> y]` it is summed over `y` alone, and
/// the result is a function of `x`.
pub fn sum(polynomial: &Polynomial) -> Result<Polynomial> {
    let mut total = zero()?;
    for (domain, terms) in polynomial.plain_pieces()? {
        let weight = |names: &Names| names.formula(&terms);
        let part = if domain.space()?.is_params()? {
            sum_of_all(&domain.with_empty_tuple()?, weight)?
        } else if domain.is_wrapping()? {
            sum_of_images(&domain.unwrap()?, weight)?
        } else {
            sum_of_all(&domain, weight)?
        };
        total = total.add(&part)?;
    }
    Ok(total.coalesce()?)
}

/// The sum of `polynomial(x)` over `x in set`.
pub fn sum_over_set(set: &UnionSet, polynomial: &Polynomial) -> Result<Polynomial> {
    let mut total = zero()?;
    for (domain, terms) in polynomial.intersect_domain(set)?.plain_pieces()? {
        total = total.add(&sum_of_all(&domain, |names| names.formula(&terms))?)?;
    }
    Ok(total.coalesce()?)
}

/// `{ x -> the sum of polynomial(y) over x -> y in map }`.
pub fn sum_over_images(map: &UnionMap, polynomial: &Polynomial) -> Result<Polynomial> {
    let mut total = zero()?;
    for (domain, terms) in polynomial.plain_pieces()? {
        let weight = Names {
            parameters: &domain.space()?.parameter_names()?,
            coordinates: &(0..domain.rank()?).map(variable_name).collect_vec(),
        }
        .formula(&terms)?;
        for part in map.intersect_range(&domain.to_union()?)?.maps()? {
            total = total.add(&sum_of_images(&part, |_| Ok(weight.clone()))?)?;
        }
    }
    Ok(total.coalesce()?)
}

/// The part of a polynomial on one space of tuples, with the coordinates as further parameters.
pub struct OnTuple {
    /// The tuple's name, such as `S`. Empty if it has none.
    pub name: String,
    pub coordinates: Vec<String>,
    pub value: Piecewise,
}

/// The polynomial in a form that can be evaluated exactly, and printed for a reader.
pub fn on_tuples(polynomial: &Polynomial) -> Result<Vec<OnTuple>> {
    let by_space = polynomial
        .plain_pieces()?
        .into_iter()
        .chunk_by(|(domain, _)| domain.space().map(|space| space.to_string()).ok());
    let mut parts = Vec::new();
    for (_, group) in &by_space {
        let mut pieces = Vec::new();
        let mut name = String::new();
        let mut coordinates = Vec::new();
        for (mut domain, terms) in group {
            let parameters = domain.space()?.parameter_names()?;
            if !domain.space()?.is_params()? {
                name = domain.name()?.unwrap_or_default();
                let flat = domain.flatten()?;
                coordinates = coordinate_names(&flat, &parameters)?;
                domain = flat.bind_leading(&coordinates)?.params()?;
            }
            let names = Names {
                parameters: &parameters,
                coordinates: &coordinates,
            };
            let formula = names.formula(&terms)?;
            pieces.push(Piece { domain, formula });
        }
        parts.push(OnTuple {
            name,
            coordinates,
            value: Piecewise::new(pieces),
        });
    }
    parts.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(parts)
}

/// A name for each coordinate, its own if possible, which differs from all `parameters`.
fn coordinate_names(tuples: &Set, parameters: &[String]) -> Result<Vec<String>> {
    let mut coordinates = Vec::new();
    for position in 0..tuples.rank()? {
        let given = tuples.dim_name(Dim::Set, position)?;
        let mut name = given.unwrap_or_else(|| format!("i{position}"));
        while parameters.contains(&name) || coordinates.contains(&name) || is_keyword(&name) {
            name.push('_');
        }
        coordinates.push(name);
    }
    Ok(coordinates)
}

fn zero() -> Result<Polynomial> {
    Ok("{ 0 }".parse()?)
}

fn sum_of_all(set: &Set, weight: impl Fn(&Names) -> Result<Formula>) -> Result<Polynomial> {
    let parameters = set.space()?.parameter_names()?;
    let names = Names {
        parameters: &parameters,
        coordinates: &(0..set.rank()?).map(variable_name).collect_vec(),
    };
    weighted_count(set, &weight(&names)?)?.to_polynomial(&parameters, None)
}

fn sum_of_images(map: &Map, weight: impl Fn(&Names) -> Result<Formula>) -> Result<Polynomial> {
    let parameters = map.space()?.parameter_names()?;
    let mut tuples = map.space()?.domain()?.universe()?.without_params()?;
    let mut coordinates = coordinate_names(&tuples, &parameters)?;
    for (position, name) in coordinates.iter().enumerate() {
        tuples = tuples.with_dim_name(Dim::Set, position, name)?;
    }
    let images = map.wrap()?.flatten()?.bind_leading(&coordinates)?;
    coordinates.extend((0..images.rank()?).map(variable_name));
    let names = Names {
        parameters: &parameters,
        coordinates: &coordinates,
    };
    // A set without constraints prints as its tuple in braces.
    let in_braces = tuples.to_string();
    let tuple = in_braces.trim_matches(['{', '}', ' ']);
    weighted_count(&images, &weight(&names)?)?.to_polynomial(&parameters, Some(tuple))
}
