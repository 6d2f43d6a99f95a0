//! Spaces: the names and dimensions that sets and maps live in.

use crate::binding::Current;
use crate::{Dim, Map, Result, Set, Space};

impl Space {
    /// The space of no parameters and no tuple.
    pub fn unit() -> Result<Self> {
        call!(isl_space_unit(keep Current: Current) -> Space)
    }

    /// An unnamed tuple of `rank` dimensions.
    pub fn anonymous(rank: usize) -> Result<Self> {
        call!(isl_space_set_alloc(keep Current: Current, keep 0: usize, keep rank: usize) -> Space)
    }

    /// The tuple `name[..]` of `rank` dimensions.
    pub fn named(name: &str, rank: usize) -> Result<Self> {
        Self::anonymous(rank)?.with_name(Dim::Set, name)
    }
}

methods!(Space {
    pub fn dim(keep self, keep kind: Dim) -> usize = isl_space_dim;
    pub fn dim_name(keep self, keep kind: Dim, keep position: usize) -> Option<String> = isl_space_get_dim_name;
    fn with_name(take self, keep kind: Dim, keep name: &str) -> Space = isl_space_set_tuple_name;
    /// Whether it has parameters alone, and no tuple.
    pub fn is_params(keep self) -> bool = isl_space_is_params;
    pub fn domain(take self) -> Space = isl_space_domain;
    pub fn range(take self) -> Space = isl_space_range;
    pub fn universe(take self) -> Set = isl_set_universe;
    pub fn empty(take self) -> Set = isl_set_empty;
    /// `{ a -> b : a` is lexicographically before `b }` on this set space.
    pub fn lex_lt(take self) -> Map = isl_map_lex_lt;
});

impl Space {
    pub fn parameter_names(&self) -> Result<Vec<String>> {
        (0..self.dim(Dim::Param)?)
            .map(|position| Ok(self.dim_name(Dim::Param, position)?.unwrap_or_default()))
            .collect()
    }
}
