//! Spaces: the names and dimensions that sets and maps live in.

use std::ffi::c_int;

use crate::binding::{Argument, Current};
use crate::{Map, Result, Set};

/// A kind of dimension.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dim {
    Param,
    In,
    Out,
    Set,
    Div,
}

impl Argument for Dim {
    type Raw = c_int;
    type Held = Self;
    fn hold(self) -> Result<Self> {
        Ok(self)
    }
    fn keep(held: &Self) -> c_int {
        match held {
            Dim::Param => 1,
            Dim::In => 2,
            Dim::Out | Dim::Set => 3,
            Dim::Div => 4,
        }
    }
}

object!(pub(crate) Id, isl_id_free, isl_id_copy);

impl Id {
    pub(crate) fn new(name: &str) -> Result<Self> {
        struct NoUser;
        impl Argument for NoUser {
            type Raw = crate::binding::Raw;
            type Held = ();
            fn hold(self) -> Result<()> {
                Ok(())
            }
            fn keep((): &()) -> Self::Raw {
                std::ptr::null_mut()
            }
        }
        call!(isl_id_alloc(keep Current: Current, keep name: &str, keep NoUser: NoUser) -> Id)
    }
}

methods!(Id {
    pub(crate) fn name(keep self) -> Option<String> = isl_id_get_name;
});

object!(
    /// The parameters and tuples of a set or map.
    ///
    /// ```
    /// use tilewright_isl::{Dim, Space};
    ///
    /// let space = Space::named("S", 2)?;
    /// assert!(space.universe()?.is_equal(&"{ S[i, j] }".parse()?)?);
    /// assert!(space.dim_name(Dim::Set, 2).is_err());
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub Space, isl_space_free, isl_space_copy, isl_space_to_str
);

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
