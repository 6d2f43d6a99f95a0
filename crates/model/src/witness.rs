//! Concrete examples for messages.
//!
//! A reader can check "S[3] writes A[4] when n = 4" by hand, and cannot check a set. A witness is
//! one point of a set, whose tuples are then spelled out one after another.

use std::fmt;

use itertools::Itertools;
use tilewright_isl::{Dim, PwAff, Set};

use crate::error::Result;

/// The least and greatest values that are tried for a parameter, the most readable first.
const SMALL_RANGES: [(i64, i64); 3] = [(1, 4), (0, 16), (0, 256)];

/// One point of a set, at small parameter values.
#[derive(Debug, Clone)]
pub struct Witness {
    pub parameters: Vec<(String, i64)>,
    pub coordinates: Vec<i64>,
}

impl Witness {
    /// `None` if the set is empty. Nested tuples are flattened.
    pub fn of(set: &Set) -> Result<Option<Witness>> {
        let mut set = set.flatten()?.drop_unused_params()?;
        let space = set.space()?;
        for name in space.parameter_names()? {
            let value = PwAff::parameter(&space, &name)?;
            for (least, most) in SMALL_RANGES {
                let large_enough = value.plus(-least)?.non_negative_set()?;
                let small_enough = value.neg()?.plus(most)?.non_negative_set()?;
                let small = large_enough.intersect(&small_enough)?;
                if !set.is_disjoint(&small)? {
                    set = set.intersect(&small)?;
                    break;
                }
            }
        }
        let Some(point) = set.sample()? else {
            return Ok(None);
        };
        Ok(Some(Witness {
            parameters: point.parameters()?,
            coordinates: point.coordinates()?,
        }))
    }

    /// Removes the leading coordinates, which are a tuple of `like`'s space, and spells them out.
    pub fn take(&mut self, like: &Set) -> Result<String> {
        let name = like.name()?.unwrap_or_default();
        let rank = like.dim(Dim::Set)?.min(self.coordinates.len());
        let coordinates = self.coordinates.drain(..rank).join(", ");
        Ok(format!("{name}[{coordinates}]"))
    }
}

/// The parameter values, as the end of a sentence.
impl fmt::Display for Witness {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.parameters.is_empty() {
            return Ok(());
        }
        let mut values = self
            .parameters
            .iter()
            .map(|(name, value)| format!("{name} = {value}"));
        write!(out, " when {}", values.join(", "))
    }
}
