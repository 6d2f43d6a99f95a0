//! Sets and relations that span several spaces.

use std::ffi::c_int;

use crate::binding::{Argument, Current, Raw, Returned};
use crate::{Dim, Map, Result, Set, Space, UnionMap, UnionSet};

/// A closure or power of a relation, or a superset of it.
#[derive(Debug, Clone)]
pub struct Closure {
    pub relation: UnionMap,
    pub is_exact: bool,
}

methods!(UnionSet {
    pub fn is_empty(keep self) -> bool = isl_union_set_is_empty;
    pub fn is_equal(keep self, keep other: &UnionSet) -> bool = isl_union_set_is_equal;
    pub fn union(take self, take other: &UnionSet) -> UnionSet = isl_union_set_union;
    pub fn intersect(take self, take other: &UnionSet) -> UnionSet = isl_union_set_intersect;
    pub fn subtract(take self, take other: &UnionSet) -> UnionSet = isl_union_set_subtract;
    pub fn identity(take self) -> UnionMap = isl_union_set_identity;
    pub fn unwrap(take self) -> UnionMap = isl_union_set_unwrap;
    pub fn apply(take self, take map: &UnionMap) -> UnionSet = isl_union_set_apply;
    pub fn coalesce(take self) -> UnionSet = isl_union_set_coalesce;
    /// Whether `other` has all of its tuples.
    pub fn is_subset(keep self, keep other: &UnionSet) -> bool = isl_union_set_is_subset;
    /// The parameter values for which it is not empty.
    pub fn params(take self) -> Set = isl_union_set_params;
    /// The set at these parameter values, and empty at others.
    pub fn intersect_params(take self, take params: &Set) -> UnionSet = isl_union_set_intersect_params;
    /// All tuples of the spaces in which it has any.
    pub fn universe(take self) -> UnionSet = isl_union_set_universe;
    /// A simpler set that agrees with this one inside `context`.
    pub fn gist(take self, take context: &UnionSet) -> UnionSet = isl_union_set_gist;
    /// `{ [a -> b] : a in self and b in other }`.
    pub fn product(take self, take other: &UnionSet) -> UnionSet = isl_union_set_product;
    /// `{ a -> b : a in self and b in range }`.
    pub fn to(take self, take range: &UnionSet) -> UnionMap = isl_union_map_from_domain_and_range;
    /// The part that lies in `space`.
    pub fn extract(keep self, take space: &Space) -> Set = isl_union_set_extract_set;
});

methods!(UnionMap {
    pub fn space(keep self) -> Space = isl_union_map_get_space;
    pub fn is_empty(keep self) -> bool = isl_union_map_is_empty;
    pub fn is_equal(keep self, keep other: &UnionMap) -> bool = isl_union_map_is_equal;
    pub fn is_subset(keep self, keep other: &UnionMap) -> bool = isl_union_map_is_subset;
    pub fn union(take self, take other: &UnionMap) -> UnionMap = isl_union_map_union;
    pub fn intersect(take self, take other: &UnionMap) -> UnionMap = isl_union_map_intersect;
    pub fn subtract(take self, take other: &UnionMap) -> UnionMap = isl_union_map_subtract;
    pub fn intersect_domain(take self, take set: &UnionSet) -> UnionMap = isl_union_map_intersect_domain_union_set;
    pub fn intersect_range(take self, take set: &UnionSet) -> UnionMap = isl_union_map_intersect_range_union_set;
    pub fn intersect_params(take self, take set: &Set) -> UnionMap = isl_union_map_intersect_params;
    pub fn apply_domain(take self, take map: &UnionMap) -> UnionMap = isl_union_map_apply_domain;
    pub fn apply_range(take self, take map: &UnionMap) -> UnionMap = isl_union_map_apply_range;
    pub fn lexmax(take self) -> UnionMap = isl_union_map_lexmax;
    pub fn lexmin(take self) -> UnionMap = isl_union_map_lexmin;
    /// `{ [a -> b] : a -> b in self }`.
    pub fn wrap(take self) -> UnionSet = isl_union_map_wrap;
    /// `{ b - a : a -> b in self }`, for the pairs within one space.
    pub fn deltas(take self) -> UnionSet = isl_union_map_deltas;
    /// `{ a -> b : self(a)` is lexicographically before `other(b) }`.
    pub fn lex_lt(take self, take other: &UnionMap) -> UnionMap = isl_union_map_lex_lt_union_map;
    /// `{ a -> [b -> c] : a -> b in self and a -> c in other }`.
    pub fn range_product(take self, take other: &UnionMap) -> UnionMap = isl_union_map_range_product;
    /// `{ a -> [b, c] : a -> b in self and a -> c in other }`.
    pub fn flat_range_product(take self, take other: &UnionMap) -> UnionMap = isl_union_map_flat_range_product;
    /// `{ [a -> c] -> [b -> d] : a -> b in self and c -> d in other }`.
    pub fn product(take self, take other: &UnionMap) -> UnionMap = isl_union_map_product;
    pub fn reverse(take self) -> UnionMap = isl_union_map_reverse;
    pub fn domain(take self) -> UnionSet = isl_union_map_domain;
    pub fn range(take self) -> UnionSet = isl_union_map_range;
    pub fn coalesce(take self) -> UnionMap = isl_union_map_coalesce;
});

parts!(UnionSet {
    fn unordered_sets -> Set = isl_union_set_foreach_set;
});

parts!(UnionMap {
    fn unordered_maps -> Map = isl_union_map_foreach_map;
});

/// Unites in pairs, since each union copies its operands.
fn unite<T>(mut parts: Vec<T>, union: fn(&T, &T) -> Result<T>) -> Result<Option<T>> {
    while parts.len() > 1 {
        let odd = if parts.len() % 2 == 1 {
            parts.pop()
        } else {
            None
        };
        parts = parts
            .chunks(2)
            .map(|pair| union(&pair[0], &pair[1]))
            .collect::<Result<_>>()?;
        parts.extend(odd);
    }
    Ok(parts.pop())
}

impl UnionSet {
    pub fn from_sets<'a>(sets: impl IntoIterator<Item = &'a Set>) -> Result<Self> {
        match unite(
            sets.into_iter().map(Set::to_union).collect::<Result<_>>()?,
            Self::union,
        )? {
            Some(union) => Ok(union),
            None => call!(isl_union_set_empty_ctx(keep Current: Current) -> UnionSet),
        }
    }

    /// One set per space, in the order of the spaces' names.
    pub fn sets(&self) -> Result<Vec<Set>> {
        let mut sets = self.unordered_sets()?;
        sets.sort_by_cached_key(|set| set.space().map(|space| space.to_string()).ok());
        Ok(sets)
    }
}

/// Calls one of isl's functions that also say whether their result is exact.
fn approximate(
    relation: &UnionMap,
    function: unsafe extern "C" fn(Raw, *mut c_int) -> Raw,
) -> Result<Closure> {
    let mut exact = 0;
    // SAFETY: the function takes the copy, and writes one flag.
    let relation =
        unsafe { UnionMap::adopt(function(<&UnionMap>::take(&relation), &raw mut exact)) }?;
    Ok(Closure {
        relation,
        is_exact: exact > 0,
    })
}

unsafe extern "C" {
    fn isl_union_map_transitive_closure(map: Raw, exact: *mut c_int) -> Raw;
    fn isl_union_map_power(map: Raw, exact: *mut c_int) -> Raw;
}

impl UnionMap {
    /// `R+ = R or R.R or R.R.R or ..`
    pub fn closure(&self) -> Result<Closure> {
        approximate(self, isl_union_map_transitive_closure)
    }

    /// `{ [k] -> [a -> b] : k >= 1 and a -> b in R^k }`.
    pub fn power(&self) -> Result<Closure> {
        approximate(self, isl_union_map_power)
    }

    pub fn from_maps<'a>(maps: impl IntoIterator<Item = &'a Map>) -> Result<Self> {
        match unite(
            maps.into_iter().map(Map::to_union).collect::<Result<_>>()?,
            Self::union,
        )? {
            Some(union) => Ok(union),
            None => call!(isl_union_map_empty_ctx(keep Current: Current) -> UnionMap),
        }
    }

    /// The map with each image an unnamed, flat tuple, filled with zeros to the length of the
    /// longest.
    pub fn padded(&self) -> Result<UnionMap> {
        let maps = self.maps()?;
        let mut length = 0;
        for map in &maps {
            length = length.max(map.dim(Dim::Out)?);
        }
        let mut padded = Vec::new();
        for map in &maps {
            let missing = length - map.dim(Dim::Out)?;
            let mut zeros = Space::anonymous(missing)?.universe()?;
            for position in 0..missing {
                zeros = zeros.fix(Dim::Set, position, 0)?;
            }
            let to_zeros = map.space()?.domain()?.universe()?.to(&zeros)?;
            padded.push(map.flat_range_product(&to_zeros)?.without_name(Dim::Out)?);
        }
        UnionMap::from_maps(&padded)
    }

    /// One map per pair of spaces, in the order of the spaces' names.
    pub fn maps(&self) -> Result<Vec<Map>> {
        let mut maps = self.unordered_maps()?;
        maps.sort_by_cached_key(|map| map.space().map(|space| space.to_string()).ok());
        Ok(maps)
    }
}
