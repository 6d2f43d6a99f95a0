//! Bounds of polynomials. A bound is a *fold*: on each piece, the maximum or minimum of a few
//! polynomials, as in `[n] -> { max(n^2, 2 * n) : n > 0 }`.
//!
//! isl finds them by Bernstein expansion (Clauss and others, "Symbolic polynomial maximization over
//! convex sets and its application to memory requirement estimation", 2009).

use std::ffi::c_int;
use std::fmt;
use std::str::FromStr;

use crate::binding::{Argument, Current, Raw, Returned, Val};
use crate::{Error, Point, Polynomial, Result, Set, UnionMap, UnionSet};

object!(pub Fold, isl_union_pw_qpolynomial_fold_free, isl_union_pw_qpolynomial_fold_copy);
object!(
    OnSpace,
    isl_pw_qpolynomial_fold_free,
    isl_pw_qpolynomial_fold_copy
);

/// The values are those of `enum isl_fold`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Lower = 0,
    Upper = 1,
}

pub struct Bound {
    pub fold: Fold,
    /// Whether isl knows that the bound is reached.
    pub is_tight: bool,
}

methods!(Fold {
    /// The greater of two upper bounds, or the lesser of two lower ones.
    pub fn join(take self, take other: &Fold) -> Fold = isl_union_pw_qpolynomial_fold_fold;
    pub fn add(take self, take other: &Polynomial) -> Fold = isl_union_pw_qpolynomial_fold_add_union_pw_qpolynomial;
    pub fn scale(take self, take factor: i64) -> Fold = isl_union_pw_qpolynomial_fold_scale_val;
    pub fn domain(take self) -> UnionSet = isl_union_pw_qpolynomial_fold_domain;
    pub fn intersect_domain(take self, take set: &UnionSet) -> Fold = isl_union_pw_qpolynomial_fold_intersect_domain;
    pub fn intersect_params(take self, take set: &Set) -> Fold = isl_union_pw_qpolynomial_fold_intersect_params;
    pub fn gist(take self, take context: &UnionSet) -> Fold = isl_union_pw_qpolynomial_fold_gist;
    pub fn gist_params(take self, take context: &Set) -> Fold = isl_union_pw_qpolynomial_fold_gist_params;
    pub fn coalesce(take self) -> Fold = isl_union_pw_qpolynomial_fold_coalesce;
    pub fn is_obviously_equal(keep self, keep other: &Fold) -> bool = isl_union_pw_qpolynomial_fold_plain_is_equal;
    fn evaluate(take self, take point: &Point) -> Val = isl_union_pw_qpolynomial_fold_eval;
});

unsafe extern "C" {
    fn isl_union_pw_qpolynomial_bound(polynomial: Raw, side: c_int, tight: *mut c_int) -> Raw;
    fn isl_union_map_apply_union_pw_qpolynomial_fold(map: Raw, fold: Raw, tight: *mut c_int)
    -> Raw;
    fn isl_printer_to_str(context: Raw) -> Raw;
    fn isl_printer_print_union_pw_qpolynomial_fold(printer: Raw, fold: Raw) -> Raw;
    fn isl_printer_get_str(printer: Raw) -> *mut std::ffi::c_char;
    fn isl_printer_free(printer: Raw) -> Raw;
}

/// A bound of a polynomial over its domain. On pairs `[x -> y]` it is taken over `y` alone, and is
/// a function of `x`.
pub fn bound(polynomial: &Polynomial, side: Side) -> Result<Bound> {
    let mut tight = 1;
    let polynomial = <&Polynomial>::take(&polynomial);
    // SAFETY: the function takes the copy, and writes one flag.
    let fold = unsafe {
        let raw = isl_union_pw_qpolynomial_bound(polynomial, side as c_int, &raw mut tight);
        Fold::adopt(raw)?
    };
    Ok(Bound {
        fold,
        is_tight: tight > 0,
    })
}

impl Fold {
    /// `{ x -> a bound of self(y) over x -> y in map }`.
    pub fn over_images(&self, map: &UnionMap) -> Result<Bound> {
        let mut tight = 1;
        let (map, fold) = (<&UnionMap>::take(&map), <&Fold>::take(&self));
        // SAFETY: the function takes both copies, and writes one flag.
        let fold = unsafe {
            let raw = isl_union_map_apply_union_pw_qpolynomial_fold(map, fold, &raw mut tight);
            Fold::adopt(raw)?
        };
        Ok(Bound {
            fold,
            is_tight: tight > 0,
        })
    }

    /// The value at a point, as a constant polynomial.
    pub fn at(&self, point: &Point) -> Result<Polynomial> {
        format!("{{ {} }}", self.evaluate(point)?).parse()
    }
}

impl FromStr for Fold {
    type Err = Error;

    fn from_str(text: &str) -> Result<Fold> {
        crate::parse::check_readable(text, "a fold")?;
        let one_space = &call!(
            isl_pw_qpolynomial_fold_read_from_str(keep Current: Current, keep text: &str) -> OnSpace
        )?;
        call!(isl_union_pw_qpolynomial_fold_from_pw_qpolynomial_fold(take one_space: &OnSpace) -> Fold)
    }
}

impl fmt::Display for Fold {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: each function takes the printer and gives it back, or null, which the others take.
        let text = unsafe {
            let printer = isl_printer_to_str(crate::context::raw());
            let printer = isl_printer_print_union_pw_qpolynomial_fold(printer, self.raw);
            let text = isl_printer_get_str(printer);
            isl_printer_free(printer);
            String::adopt(text)
        };
        out.write_str(&text.unwrap_or_else(|error| format!("<{error}>")))
    }
}

impl fmt::Debug for Fold {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
