//! Relations between integer tuples.

use super::PwMultiAff;
use crate::{Dim, Map, PwAff, Result, Set, Space, UnionMap};

methods!(Map {
    pub fn space(keep self) -> Space = isl_map_get_space;
    pub fn dim(keep self, keep kind: Dim) -> usize = isl_map_dim;
    pub fn name(keep self, keep kind: Dim) -> Option<String> = isl_map_get_tuple_name;
    pub fn with_name(take self, keep kind: Dim, keep name: &str) -> Map = isl_map_set_tuple_name;
    fn with_dim_name(take self, keep kind: Dim, keep position: usize, keep name: &str) -> Map = isl_map_set_dim_name;
    pub fn without_name(take self, keep kind: Dim) -> Map = isl_map_reset_tuple_id;

    pub fn is_empty(keep self) -> bool = isl_map_is_empty;
    pub fn is_subset(keep self, keep other: &Map) -> bool = isl_map_is_subset;
    pub fn is_equal(keep self, keep other: &Map) -> bool = isl_map_is_equal;
    pub fn is_obviously_equal(keep self, keep other: &Map) -> bool = isl_map_plain_is_equal;
    pub fn is_single_valued(keep self) -> bool = isl_map_is_single_valued;
    pub fn is_injective(keep self) -> bool = isl_map_is_injective;
    pub fn piece_count(keep self) -> usize = isl_map_n_basic_map;

    pub fn union(take self, take other: &Map) -> Map = isl_map_union;
    pub fn intersect(take self, take other: &Map) -> Map = isl_map_intersect;
    pub fn subtract(take self, take other: &Map) -> Map = isl_map_subtract;
    pub fn intersect_domain(take self, take set: &Set) -> Map = isl_map_intersect_domain;
    pub fn intersect_range(take self, take set: &Set) -> Map = isl_map_intersect_range;
    pub fn intersect_params(take self, take set: &Set) -> Map = isl_map_intersect_params;
    pub fn subtract_domain(take self, take set: &Set) -> Map = isl_map_subtract_domain;
    /// `{ map(a) -> b : a -> b in self }`.
    pub fn apply_domain(take self, take map: &Map) -> Map = isl_map_apply_domain;
    /// `{ a -> map(b) : a -> b in self }`.
    pub fn apply_range(take self, take map: &Map) -> Map = isl_map_apply_range;
    pub fn reverse(take self) -> Map = isl_map_reverse;
    pub fn domain(take self) -> Set = isl_map_domain;
    pub fn range(take self) -> Set = isl_map_range;
    /// `{ [a -> b] -> a }` over the pairs of the map.
    pub fn domain_map(take self) -> Map = isl_map_domain_map;
    /// `{ [a -> b] -> b }` over the pairs of the map.
    pub fn range_map(take self) -> Map = isl_map_range_map;
    /// `{ a -> b : a -> [b -> c] in self }`.
    pub fn range_factor_domain(take self) -> Map = isl_map_range_factor_domain;
    /// `{ a -> c : a -> [b -> c] in self }`.
    pub fn range_factor_range(take self) -> Map = isl_map_range_factor_range;
    /// `{ b - a : a -> b in self }`.
    pub fn deltas(take self) -> Set = isl_map_deltas;
    pub fn gist(take self, take context: &Map) -> Map = isl_map_gist;
    pub fn wrap(take self) -> Set = isl_map_wrap;

    pub fn detect_equalities(take self) -> Map = isl_map_detect_equalities;
    pub fn remove_divs(take self) -> Map = isl_map_remove_divs;
    pub fn gist_domain(take self, take context: &Set) -> Map = isl_map_gist_domain;
    pub fn gist_range(take self, take context: &Set) -> Map = isl_map_gist_range;
    pub fn lexmin(take self) -> Map = isl_map_lexmin;
    pub fn lexmax(take self) -> Map = isl_map_lexmax;
    /// `{ a -> b : self(a)` is lexicographically before `other(b) }`.
    pub fn lex_lt(take self, take other: &Map) -> Map = isl_map_lex_lt_map;
    /// `{ a -> [b, c] : a -> b in self and a -> c in other }`.
    pub fn flat_range_product(take self, take other: &Map) -> Map = isl_map_flat_range_product;
    /// `{ a -> [b -> c] : a -> b in self and a -> c in other }`.
    pub fn range_product(take self, take other: &Map) -> Map = isl_map_range_product;
    pub fn add_dims(take self, keep kind: Dim, keep count: usize) -> Map = isl_map_add_dims;
    pub fn project_out(take self, keep kind: Dim, keep first: usize, keep count: usize) -> Map = isl_map_project_out;
    pub fn equate(take self, keep kind: Dim, keep position: usize, keep other_kind: Dim, keep other_position: usize) -> Map = isl_map_equate;
    pub fn to_union(take self) -> UnionMap = isl_union_map_from_map;
    fn to_function(take self) -> PwMultiAff = isl_pw_multi_aff_from_map;
});

impl Map {
    /// `{ x -> [f0(x), f1(x), ..] : x in domain }`.
    pub fn from_functions<'a>(
        domain: &Set,
        functions: impl IntoIterator<Item = &'a PwAff>,
    ) -> Result<Map> {
        functions
            .into_iter()
            .try_fold(domain.to_nothing()?, |map, function| {
                map.flat_range_product(&function.to_map()?)
            })
    }

    /// The same relation in as few pieces as isl finds.
    pub fn coalesce(&self) -> Result<Map> {
        self.wrap()?.coalesce()?.unwrap()
    }

    /// The coordinates of a single-valued map.
    pub fn functions(&self) -> Result<Vec<PwAff>> {
        let function = self.to_function()?;
        (0..self.dim(Dim::Out)?)
            .map(|position| function.at(position))
            .collect()
    }

    /// `{ a -> b : self(a) = other(b) }`.
    pub fn meets(&self, other: &Map) -> Result<Map> {
        self.apply_range(&other.reverse()?)
    }

    /// The map at the given parameter values, which are then no longer parameters.
    pub fn at(&self, values: &[(String, i64)]) -> Result<Map> {
        self.wrap()?.at(values)?.unwrap()
    }

    /// The map with the parameter `name` existentially quantified.
    pub fn project_out_param(&self, name: &str) -> Result<Map> {
        self.wrap()?.project_out_param(name)?.unwrap()
    }

    /// The map with names, for printing, on the coordinates of its domain.
    pub fn with_dim_names(&self, names: &[String]) -> Result<Map> {
        names
            .iter()
            .enumerate()
            .try_fold(self.clone(), |map, (position, name)| {
                map.with_dim_name(Dim::In, position, name)
            })
    }

    /// The convex pieces whose union is the map.
    pub fn pieces(&self) -> Result<Vec<Map>> {
        self.wrap()?.pieces()?.iter().map(Set::unwrap).collect()
    }
}
