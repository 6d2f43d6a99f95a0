//! The sizes and the machine that a plan is made for.
//!
//! They affect speed alone: a plan for 16 ranks and `n = 4000` is right on 3 ranks at `n = 5`.

use serde::{Deserialize, Serialize};
use tilewright_model::{ArrayId, Range, Reordering, Result, Scop};

/// The number of elements that an array of unknown size is assumed to have.
const NOMINAL_ELEMENTS: f64 = 1.6e7;
/// The assumed value of a parameter that bounds no array, such as a number of time steps.
const NOMINAL_SIZE: i64 = 256;

/// A dimension with no more subscripts than this is too short to count.
const MOST_FIELDS: i64 = 32;

#[derive(Debug, Clone)]
pub struct Setting {
    /// A likely value for every parameter.
    pub sizes: Vec<(String, i64)>,
    pub ranks: usize,
    pub network: Network,
    pub reordering: Reordering,
    /// Whether to search. If false, the phases follow the loops as they stand, and only one
    /// partition is tried.
    pub is_ambitious: bool,
    /// Whether each rank computes on a device. A phase then runs on a whole block at once, since
    /// strips and queues serve a processor's caches and threads.
    pub has_devices: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// Seconds for an empty message.
    pub latency: f64,
    /// Bytes a second between two ranks.
    pub bandwidth: f64,
}

impl Default for Network {
    fn default() -> Self {
        Network {
            latency: 5e-6,
            bandwidth: 5e9,
        }
    }
}

/// For each parameter, the size at which the arrays that it bounds are worth a cluster: 4000 for
/// the side of a matrix, and 252 for the side of a cube.
pub fn nominal_sizes(scop: &Scop) -> Result<Vec<(String, i64)>> {
    let mut most_dimensions = vec![0; scop.parameters.len()];
    for array in scop.array_ids() {
        let bounding = bounding_parameters(scop, array)?;
        let dimensions = count_long_dimensions(scop, array)?;
        for (name, most) in scop.parameters.iter().zip(&mut most_dimensions) {
            if bounding.contains(name) {
                *most = dimensions.max(*most);
            }
        }
    }
    let size = |dimensions: usize| match dimensions {
        0 => NOMINAL_SIZE,
        _ => NOMINAL_ELEMENTS.powf(1.0 / dimensions as f64).round() as i64,
    };
    let sizes = most_dimensions.into_iter().map(size);
    Ok(scop.parameters.iter().cloned().zip(sizes).collect())
}

/// The array's dimensions, without those that only choose one of a few fields, as in `f[9][n][n]`.
fn count_long_dimensions(scop: &Scop, array: ArrayId) -> Result<usize> {
    let mut count = 0;
    for dimension in 0..scop[array].rank() {
        let used = scop.used_subscripts(array, dimension)?;
        let ends = used.least(0)?.zip(used.greatest(0)?);
        if ends.is_none_or(|(least, greatest)| greatest - least >= MOST_FIELDS) {
            count += 1;
        }
    }
    Ok(count)
}

/// The parameters in the upper bounds of the subscripts that the array is used with.
fn bounding_parameters(scop: &Scop, array: ArrayId) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for dimension in 0..scop[array].rank() {
        let used = scop.used_subscripts(array, dimension)?.remove_divs()?;
        for (_, last) in Range::of_coordinate(&used, 0)?.last.pieces()? {
            if let Some(linear) = last.linear()? {
                names.extend(linear.parameters.into_iter().map(|(name, _)| name));
            }
        }
    }
    Ok(names)
}
