//! Barvinok's decomposition of a cone into unimodular ones.
//!
//! The cone `{ x : U x >= 0 }` is *unimodular* if `U` and its inverse are integer matrices. Its
//! integer points are then the sums of whole multiples of its rays, which are easy to sum over.
//!
//! Any other cone is a signed sum of cones with smaller determinants: take a short integer vector
//! `w = a1 u1 + .. + ad ud`, and put it in place of each normal `ui` in turn, with the sign of
//! `ai`. What this gets wrong are cones that hold a whole line, and those count for nothing
//! (Barvinok and Pommersheim, "An algorithmic theory of lattice points in polyhedra", 1999). Each
//! step at least halves the determinant, so a tile size of 1024 costs little more than one of 4.

use dashu_int::ops::Abs;
use dashu_ratio::RBig;
use tilewright_isl as isl;

use crate::error::{Error, Result};
use crate::numbers::{
    Matrix, Vector, combination, common_denominator, inverse, primitive, transpose,
};

/// So many multiples of each row of the inverse are tried as the short vector.
const MOST_MULTIPLES: i128 = 256;

pub struct Cone {
    pub is_subtracted: bool,
    pub normals: Matrix,
    /// Ray `i` has the product 1 with normal `i`, and 0 with the others.
    pub rays: Matrix,
}

/// Unimodular cones whose signed sum is `{ x : normals x >= 0 }`.
pub fn decompose(normals: &Matrix) -> Result<Vec<Cone>> {
    let mut cones = Vec::new();
    let first: Matrix = normals.iter().map(|normal| primitive(normal)).collect();
    let mut waiting = vec![(false, first)];
    while let Some((is_subtracted, normals)) = waiting.pop() {
        isl::spend(normals.len().pow(3))?;
        let inverse = inverse(&normals).ok_or(Error::Unbounded)?;
        let Some(weights) = short_weights(&inverse)? else {
            cones.push(Cone {
                is_subtracted,
                normals,
                rays: transpose(&inverse),
            });
            continue;
        };
        let short = primitive(&combination(&weights, &normals));
        for (position, weight) in weights.iter().enumerate() {
            if !weight.is_zero() {
                let mut smaller = normals.clone();
                smaller[position] = short.clone();
                waiting.push((is_subtracted != (*weight < RBig::ZERO), smaller));
            }
        }
    }
    Ok(cones)
}

/// Small weights, one of them positive, that combine the normals to an integer vector. There are
/// none if the cone is unimodular.
///
/// The rows of the inverse are such weights. So are their multiples, and each weight may be changed
/// by an integer.
fn short_weights(inverse: &Matrix) -> Result<Option<Vector>> {
    let denominator = common_denominator(inverse.iter().flatten());
    let modulus = i128::from(i64::try_from(&denominator).map_err(|_| isl::Error::Overflow)?);
    let nearest_to_zero = |value: i128| (value + modulus / 2).rem_euclid(modulus) - modulus / 2;
    let mut candidates: Vec<Vec<i128>> = Vec::new();
    for row in inverse {
        let mut numerators = Vec::new();
        for entry in row {
            let numerator = (entry.fract() * &denominator).floor();
            numerators.push(i128::try_from(numerator).map_err(|_| isl::Error::Overflow)?);
        }
        for multiple in 1..=(modulus / 2).min(MOST_MULTIPLES) {
            let reduced = numerators.iter().map(|x| nearest_to_zero(multiple * x));
            candidates.push(reduced.collect());
        }
    }
    let length = |candidate: &Vec<i128>| candidate.iter().map(|x| x.abs()).sum::<i128>();
    candidates.retain(|candidate| length(candidate) > 0);
    let Some(shortest) = candidates.into_iter().min_by_key(length) else {
        return Ok(None);
    };
    let has_positive = shortest.iter().any(|numerator| *numerator > 0);
    let weight = |numerator: i128| {
        let weight = RBig::from_parts(numerator.into(), denominator.clone());
        if has_positive { weight } else { weight.abs() }
    };
    Ok(Some(shortest.into_iter().map(weight).collect()))
}
