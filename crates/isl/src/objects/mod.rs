//! Spaces, sets, maps and affine functions.
//!
//! These are one algebra: the domain of a map is a set, the bound of a set is a function, and the
//! graph of a function is a map. So the types are all declared here, and each module below gives
//! one of them its methods.

mod aff;
mod map;
mod set;
mod space;
mod union;

use std::ffi::c_int;

use crate::Result;
use crate::binding::{Argument, Current};

pub(crate) use aff::Aff;
pub use aff::Linear;
pub(crate) use set::BasicSet;
pub use union::Closure;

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

object!(
    /// A set of integer tuples of one space, or a set of parameter values.
    ///
    /// ```
    /// use tilewright_isl::Set;
    ///
    /// let evens: Set = "[N] -> { [i] : 0 <= i < N and i % 2 = 0 }".parse()?;
    /// let rest = evens.subtract(&"{ [0] }".parse()?)?;
    /// assert_eq!(rest.at(&[("N".to_owned(), 5)])?.points()?, [[2], [4]]);
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub Set, isl_set_free, isl_set_copy, isl_set_to_str
);

object!(
    /// One tuple, with values for the parameters.
    ///
    /// ```
    /// use tilewright_isl::Set;
    ///
    /// let point = "[N] -> { [N + 1] : N = 3 }".parse::<Set>()?.sample()?.unwrap();
    /// assert_eq!((point.coordinates()?, point.parameters()?[0].1), (vec![4], 3));
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub Point, isl_point_free, isl_point_copy, isl_point_to_str
);

object!(
    /// A relation between the tuples of two spaces.
    ///
    /// ```
    /// use tilewright_isl::Map;
    ///
    /// let next: Map = "{ [i] -> [i + 1] }".parse()?;
    /// assert!(next.apply_range(&next)?.deltas()?.is_equal(&"{ [2] }".parse()?)?);
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub Map, isl_map_free, isl_map_copy, isl_map_to_str
);

object!(
    /// A piecewise quasi-affine function of a tuple and the parameters.
    ///
    /// ```
    /// use tilewright_isl::PwAff;
    ///
    /// let function: PwAff = "{ [i, j] -> [(2i - j)] }".parse()?;
    /// assert_eq!(function.scale(3)?.linear()?.unwrap().coefficients, [6, -3]);
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub PwAff, isl_pw_aff_free, isl_pw_aff_copy, isl_pw_aff_to_str
);

object!(
    /// A union of sets of different spaces.
    ///
    /// ```
    /// use tilewright_isl::UnionSet;
    ///
    /// let instances: UnionSet = "{ B[i] : 0 <= i < 4; A[] }".parse()?;
    /// assert_eq!(instances.sets()?[1].count()?, 4);
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub UnionSet, isl_union_set_free, isl_union_set_copy, isl_union_set_to_str
);

object!(
    /// A union of maps of different spaces.
    ///
    /// ```
    /// use tilewright_isl::UnionMap;
    ///
    /// let closure = "{ A[i] -> B[i]; B[i] -> C[i] }".parse::<UnionMap>()?.closure()?;
    /// assert!(closure.is_exact && "{ A[i] -> C[i] }".parse::<UnionMap>()?.is_subset(&closure.relation)?);
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub UnionMap, isl_union_map_free, isl_union_map_copy, isl_union_map_to_str
);

object!(pub(crate) PwMultiAff, isl_pw_multi_aff_free, isl_pw_multi_aff_copy);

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
