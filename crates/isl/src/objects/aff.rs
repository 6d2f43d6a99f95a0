//! Piecewise quasi-affine functions.

use super::{Id, PwMultiAff};
use crate::binding::{Raw, Returned};
use crate::{Dim, Map, PwAff, Result, Set, Space};

object!(pub(crate) Aff, isl_aff_free, isl_aff_copy);
object!(LocalSpace, isl_local_space_free, isl_local_space_copy);

/// `constant + coefficients . x + parameters . p`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Linear {
    pub coefficients: Vec<i64>,
    /// Only those with a coefficient other than zero.
    pub parameters: Vec<(String, i64)>,
    pub constant: i64,
}

methods!(PwAff {
    pub fn domain(take self) -> Set = isl_pw_aff_domain;
    pub fn domain_space(keep self) -> Space = isl_pw_aff_get_domain_space;
    pub fn piece_count(keep self) -> usize = isl_pw_aff_n_piece;
    pub fn involves(keep self, keep kind: Dim, keep first: usize, keep count: usize) -> bool = isl_pw_aff_involves_dims;
    pub fn is_obviously_equal(keep self, keep other: &PwAff) -> bool = isl_pw_aff_plain_is_equal;
    pub fn is_equal(keep self, keep other: &PwAff) -> bool = isl_pw_aff_is_equal;

    pub fn add(take self, take other: &PwAff) -> PwAff = isl_pw_aff_add;
    pub fn sub(take self, take other: &PwAff) -> PwAff = isl_pw_aff_sub;
    pub fn neg(take self) -> PwAff = isl_pw_aff_neg;
    pub fn min(take self, take other: &PwAff) -> PwAff = isl_pw_aff_min;
    pub fn max(take self, take other: &PwAff) -> PwAff = isl_pw_aff_max;
    pub fn plus(take self, take constant: i64) -> PwAff = isl_pw_aff_add_constant_val;
    pub fn scale(take self, take factor: i64) -> PwAff = isl_pw_aff_scale_val;
    /// The remainder in `0 .. modulus`.
    pub fn modulo(take self, take modulus: i64) -> PwAff = isl_pw_aff_mod_val;
    /// The sum where both are defined, and either where only one is.
    pub fn union_add(take self, take other: &PwAff) -> PwAff = isl_pw_aff_union_add;
    /// The smaller where both are defined, and either where only one is.
    pub fn union_min(take self, take other: &PwAff) -> PwAff = isl_pw_aff_union_min;
    /// The larger where both are defined, and either where only one is.
    pub fn union_max(take self, take other: &PwAff) -> PwAff = isl_pw_aff_union_max;
    fn scale_down(take self, take divisor: i64) -> PwAff = isl_pw_aff_scale_down_val;
    fn floor(take self) -> PwAff = isl_pw_aff_floor;

    pub fn eq_set(take self, take other: &PwAff) -> Set = isl_pw_aff_eq_set;
    pub fn ne_set(take self, take other: &PwAff) -> Set = isl_pw_aff_ne_set;
    pub fn lt_set(take self, take other: &PwAff) -> Set = isl_pw_aff_lt_set;
    pub fn le_set(take self, take other: &PwAff) -> Set = isl_pw_aff_le_set;
    pub fn zero_set(take self) -> Set = isl_pw_aff_zero_set;
    pub fn non_zero_set(take self) -> Set = isl_pw_aff_non_zero_set;
    pub fn non_negative_set(take self) -> Set = isl_pw_aff_nonneg_set;
    /// `{ a -> b : self(a) = other(b) }`.
    pub fn eq_map(take self, take other: &PwAff) -> Map = isl_pw_aff_eq_map;
    /// `{ a -> b : self(a) < other(b) }`.
    pub fn lt_map(take self, take other: &PwAff) -> Map = isl_pw_aff_lt_map;
    /// `{ a -> b : self(a) > other(b) }`.
    pub fn gt_map(take self, take other: &PwAff) -> Map = isl_pw_aff_gt_map;

    pub fn intersect_domain(take self, take set: &Set) -> PwAff = isl_pw_aff_intersect_domain;
    pub fn intersect_params(take self, take set: &Set) -> PwAff = isl_pw_aff_intersect_params;
    pub fn subtract_domain(take self, take set: &Set) -> PwAff = isl_pw_aff_subtract_domain;
    /// A simpler function that agrees with this one inside `context`.
    pub fn gist(take self, take context: &Set) -> PwAff = isl_pw_aff_gist;
    pub fn coalesce(take self) -> PwAff = isl_pw_aff_coalesce;
    /// A function of the parameters alone, as a function on `space`.
    pub fn on(take self, take space: &Space) -> PwAff = isl_pw_aff_insert_domain;
    /// A function that ignores its tuple, as a function of the parameters alone.
    pub fn of_params(take self) -> PwAff = isl_pw_aff_project_domain_on_params;
    pub fn to_map(take self) -> Map = isl_map_from_pw_aff;
    fn pullback(take self, take function: &PwMultiAff) -> PwAff = isl_pw_aff_pullback_pw_multi_aff;
    fn with_tuple_id(take self, keep kind: Dim, take id: &Id) -> PwAff = isl_pw_aff_set_tuple_id;
});

methods!(PwMultiAff {
    pub(crate) fn at(keep self, keep position: usize) -> PwAff = isl_pw_multi_aff_get_at;
});

methods!(Aff {
    fn dim(keep self, keep kind: Dim) -> usize = isl_aff_dim;
    fn dim_name(keep self, keep kind: Dim, keep position: usize) -> Option<String> = isl_aff_get_dim_name;
    fn coefficient(keep self, keep kind: Dim, keep position: usize) -> Option<i64> = isl_aff_get_coefficient_val;
    fn constant(keep self) -> Option<i64> = isl_aff_get_constant_val;
    fn to_function(take self) -> PwAff = isl_pw_aff_from_aff;
});

impl PwAff {
    pub fn constant(space: &Space, value: i64) -> Result<PwAff> {
        let everywhere = &space.universe()?;
        call!(isl_pw_aff_val_on_domain(take everywhere: &Set, take value: i64) -> PwAff)
    }

    /// `x -> x[position]`.
    pub fn coordinate(space: &Space, position: usize) -> Result<PwAff> {
        let local = &call!(isl_local_space_from_space(take space: &Space) -> LocalSpace)?;
        call!(isl_pw_aff_var_on_domain(take local: &LocalSpace, keep (Dim::Set): Dim, keep position: usize) -> PwAff)
    }

    pub fn parameter(space: &Space, name: &str) -> Result<PwAff> {
        let everywhere = &space.universe()?;
        let id = &Id::new(name)?;
        call!(isl_pw_aff_param_on_domain_id(take everywhere: &Set, take id: &Id) -> PwAff)
    }

    /// `floor(self / divisor)`, for a positive divisor.
    pub fn floor_div(&self, divisor: i64) -> Result<PwAff> {
        self.scale_down(divisor)?.floor()
    }

    /// `self` on `condition` and `otherwise` elsewhere.
    pub fn select(&self, condition: &Set, otherwise: &PwAff) -> Result<PwAff> {
        self.intersect_domain(condition)?
            .union_add(&otherwise.subtract_domain(condition)?)?
            .coalesce()
    }

    /// `x -> self(function(x))`, for a single-valued map.
    pub fn after(&self, function: &Map) -> Result<PwAff> {
        self.pullback(&call!(isl_pw_multi_aff_from_map(take function: &Map) -> PwMultiAff)?)
    }

    /// The same function on a tuple of another name.
    pub fn with_domain_name(&self, name: &str) -> Result<PwAff> {
        self.with_tuple_id(Dim::In, &Id::new(name)?)
    }

    /// Each piece's domain, and its expression as a function on the whole space.
    pub fn pieces(&self) -> Result<Vec<(Set, PwAff)>> {
        self.affs()?
            .into_iter()
            .map(|(set, aff)| Ok((set, aff.to_function()?)))
            .collect()
    }

    fn affs(&self) -> Result<Vec<(Set, Aff)>> {
        use std::ffi::c_int;
        type Each = unsafe extern "C" fn(Raw, Raw, Raw) -> c_int;
        unsafe extern "C" {
            fn isl_pw_aff_foreach_piece(raw: Raw, each: Each, user: Raw) -> c_int;
        }
        let push = crate::binding::collect_pair::<Set, Aff>;
        let mut pieces: Vec<(Set, Aff)> = Vec::new();
        // SAFETY: `pieces` outlives the call.
        unsafe {
            <()>::adopt(isl_pw_aff_foreach_piece(
                self.raw,
                push,
                (&raw mut pieces).cast(),
            ))?
        };
        Ok(pieces)
    }

    /// The coefficients, if the function is one affine expression over the integers.
    pub fn linear(&self) -> Result<Option<Linear>> {
        let affs = self.affs()?;
        let [(_, aff)] = &affs[..] else {
            return Ok(None);
        };
        let row = |kind| -> Result<Option<Vec<i64>>> {
            (0..aff.dim(kind)?)
                .map(|position| aff.coefficient(kind, position))
                .collect()
        };
        let (Some(coefficients), Some(factors), Some(floors), Some(constant)) = (
            row(Dim::In)?,
            row(Dim::Param)?,
            row(Dim::Div)?,
            aff.constant()?,
        ) else {
            return Ok(None);
        };
        if floors.iter().any(|&factor| factor != 0) {
            return Ok(None);
        }
        let mut parameters = Vec::new();
        for (position, factor) in factors.into_iter().enumerate() {
            if factor != 0 {
                let name = aff.dim_name(Dim::Param, position)?.unwrap_or_default();
                parameters.push((name, factor));
            }
        }
        Ok(Some(Linear {
            coefficients,
            parameters,
            constant,
        }))
    }

    /// The value, if the function is the same constant everywhere.
    pub fn as_constant(&self) -> Result<Option<i64>> {
        let is_constant = |linear: &Linear| {
            linear.parameters.is_empty() && linear.coefficients.iter().all(|c| *c == 0)
        };
        Ok(self
            .linear()?
            .filter(is_constant)
            .map(|linear| linear.constant))
    }
}

impl Linear {
    pub fn to_function(&self, space: &Space) -> Result<PwAff> {
        let mut sum = PwAff::constant(space, self.constant)?;
        for (position, coefficient) in self
            .coefficients
            .iter()
            .enumerate()
            .filter(|(_, c)| **c != 0)
        {
            sum = sum.add(&PwAff::coordinate(space, position)?.scale(*coefficient)?)?;
        }
        for (name, coefficient) in &self.parameters {
            sum = sum.add(&PwAff::parameter(space, name)?.scale(*coefficient)?)?;
        }
        Ok(sum)
    }
}
