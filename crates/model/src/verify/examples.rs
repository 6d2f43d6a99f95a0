//! From a set that ought to be empty to a [`Violation`] that names one of its points.

use tilewright_isl::{Map, Set};

use crate::array::Array;
use crate::conflict::Conflict;
use crate::error::Result;
use crate::scop::Scop;
use crate::violation::Violation;
use crate::witness::Witness;

/// What is wrong with two instances that depend on each other.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    /// The second does not run after the first.
    Reversed,
    /// They may run at the same time.
    Raced,
}

/// One point of a set, spelled out.
pub(super) struct Example {
    /// Such as `S[2, 1]`.
    pub point: String,
    /// Such as ` when n = 3`.
    pub sizes: String,
}

impl Example {
    /// `None` if the set is empty.
    pub fn of(set: &Set) -> Result<Option<Example>> {
        let Some(mut witness) = Witness::of(set)? else {
            return Ok(None);
        };
        Ok(Some(Example {
            point: witness.take(set)?,
            sizes: witness.to_string(),
        }))
    }
}

/// Fails unless `readers`, the instances that see a wrong value of `array`, is empty.
pub(super) fn require_no_wrong_reader(readers: &Set, array: &Array) -> Result<()> {
    let Some(Example { point, sizes }) = Example::of(readers)? else {
        return Ok(());
    };
    Err(Violation::WrongValue {
        reader: point,
        array: array.name.clone(),
        sizes,
    }
    .into())
}

/// Fails unless `elements`, which end with a wrong value, is empty.
pub(super) fn require_no_wrong_result(elements: &Set) -> Result<()> {
    let Some(Example { point, sizes }) = Example::of(elements)? else {
        return Ok(());
    };
    Err(Violation::WrongResult {
        element: point,
        sizes,
    }
    .into())
}

/// Fails unless `pairs` is empty. They come from `conflict`, or else from a given dependence.
pub(super) fn require_none(
    scop: &Scop,
    pairs: &Map,
    conflict: Option<&Conflict>,
    fault: Fault,
) -> Result<()> {
    if pairs.is_empty()? {
        return Ok(());
    }
    let mut examples = pairs.wrap()?;
    if let Some(conflict) = conflict {
        // `{ [[first -> second] -> element] }`, so that the message can name the element too.
        let of_first = pairs
            .domain_map()?
            .apply_range(&scop[conflict.first].relation)?;
        let of_second = pairs
            .range_map()?
            .apply_range(&scop[conflict.second].relation)?;
        examples = of_first.intersect(&of_second)?.wrap()?;
    }
    let Some(mut witness) = Witness::of(&examples)? else {
        return Ok(());
    };
    let first = witness.take(&pairs.domain()?)?;
    let second = witness.take(&pairs.range()?)?;
    let link = match conflict {
        Some(conflict) => {
            let element = witness.take(&scop[conflict.first].relation.range()?)?;
            format!("both use {element}")
        }
        None => "a given dependence joins them".to_owned(),
    };
    let sizes = witness.to_string();
    let violation = match fault {
        Fault::Reversed => Violation::Reversed {
            first,
            second,
            link,
            sizes,
        },
        Fault::Raced => Violation::Raced {
            first,
            second,
            link,
            sizes,
        },
    };
    Err(violation.into())
}
