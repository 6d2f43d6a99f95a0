//! The sides of a band's tiles, from the sizes of the caches.
//!
//! The innermost loop gets a long side, so that vectors and prefetchers pay off: one row of the
//! tile fills half the first-level cache. The other loops share what is left of half the second
//! level. With the default caches, `A[i][j] = B[j][i]` on doubles gets tiles of 32 x 1024.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use itertools::Itertools;
use tilewright_model::{Access, Loop, Result, Scop, Tree};

use crate::constraints::{Band, Constraints};
use crate::options::Input;
use crate::place::Place;
use crate::strides::{best_innermost, divides_over_all_pairs, has_small_strides};

/// The limits on a tile's *row*, which is its side along the innermost loop, in iterations.
const SHORTEST_ROW: i64 = 256;
const LONGEST_ROW: i64 = 2048;
/// The row of a tile whose data all come from memory.
const STREAMED_ROW: i64 = 8192;
/// The limits on each other side of a tile, in iterations.
const SHORTEST_SIDE: i64 = 8;
const LONGEST_SIDE: i64 = 32;
/// The tiles into which a short loop of a phase is cut, for the sake of threads.
const TILES_IN_WAVEFRONT: i64 = 4;
/// A leading subscript with no more values than this chooses a field or a time level.
const MOST_PLANES: i64 = 27;

/// A tile size for each member of the band. The sizes are chosen here unless the user gave any.
pub fn tile_sizes(
    input: Input,
    place: &Place,
    band: &Band,
    constraints: &Constraints,
) -> Result<Vec<i64>> {
    let Input { scop, options } = input;
    if !options.tile_sizes.is_empty() {
        let positions = 0..band.members.len();
        return Ok(positions
            .filter_map(|position| options.given_size(position))
            .collect());
    }
    let mut sizes = match best_innermost(scop, place, band, constraints)? {
        Some(innermost) => fit_to_caches(input, place, band, innermost)?,
        None => around_other_loops(scop, place, band)?,
    };
    // A phase on ranks spans only a few steps or columns. One tile of those would leave each
    // wavefront a single tile, and so a single thread.
    if !options.is_one_process
        && place.may_start_threads
        && needs_wavefronts(scop, band, constraints)?
    {
        for (member, size) in band.members.iter().zip(&mut sizes).take(2) {
            if let Some(iterations) = most_iterations(member, band.body)? {
                *size = (iterations / TILES_IN_WAVEFRONT).clamp(1, *size);
            }
        }
    }
    Ok(sizes)
}

fn needs_wavefronts(scop: &Scop, band: &Band, constraints: &Constraints) -> Result<bool> {
    for member in &band.members {
        if constraints.independent(scop, member)?.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The number of the loop's iterations, if that has a bound at all sizes.
fn most_iterations(around: &Loop, body: &Tree) -> Result<Option<i64>> {
    let mut most = 1;
    for leaf in body.leaves() {
        let iterations = leaf.iterations([around])?.range()?;
        let Some(spread) = iterations.to(&iterations)?.deltas()?.greatest(0)? else {
            return Ok(None);
        };
        most = most.max(spread + 1);
    }
    Ok(Some(most))
}

/// Fixed sizes for a band with further loops inside, whose tiles touch an unknown amount of data.
fn around_other_loops(scop: &Scop, place: &Place, band: &Band) -> Result<Vec<i64>> {
    let mut sizes = Vec::new();
    for position in 0..band.members.len() {
        let size = if has_small_strides(scop, place, band, position)? {
            SHORTEST_ROW
        } else if band.members.len() == 1 {
            SHORTEST_SIDE
        } else {
            LONGEST_SIDE
        };
        sizes.push(size);
    }
    Ok(sizes)
}

/// The number of dimensions that the access sweeps. `A[2][i][j]` and `A[t % 2][i][j]` sweep two.
pub fn long_dimensions(access: &Access) -> Result<usize> {
    Ok(access.subscripts.len() - planes(access)?.len())
}

/// The values of each leading subscript that has only a few, whatever the sizes are.
fn planes(access: &Access) -> Result<Vec<RangeInclusive<i64>>> {
    let elements = access.relation.range()?;
    let mut planes = Vec::new();
    for dimension in 0..access.subscripts.len().saturating_sub(1) {
        match elements
            .least(dimension)?
            .zip(elements.greatest(dimension)?)
        {
            Some((least, greatest)) if greatest - least < MOST_PLANES => {
                // In C, `t % 3` is negative for a negative `t`, but no program uses those planes.
                let first = least.max(0).min(greatest);
                planes.push(first..=greatest)
            }
            _ => break,
        }
    }
    Ok(planes)
}

/// The accesses of `part` that sweep the most dimensions, each with that number.
fn widest_accesses<'a>(scop: &'a Scop, part: &Tree) -> Result<Vec<(&'a Access, usize)>> {
    let mut accesses = Vec::new();
    for access in part
        .statements()
        .into_iter()
        .flat_map(|id| scop.shared_accesses(id))
    {
        accesses.push((access, long_dimensions(access)?));
    }
    Ok(accesses
        .into_iter()
        .max_set_by_key(|(_, dimensions)| *dimensions))
}

fn most_dimensions(scop: &Scop, part: &Tree) -> Result<usize> {
    let widest = widest_accesses(scop, part)?;
    Ok(widest.first().map_or(1, |(_, dimensions)| *dimensions))
}

/// Whether the band has no more loops than its arrays have dimensions, and the member at
/// `innermost` walks along their rows.
pub fn passes_once(scop: &Scop, place: &Place, band: &Band, innermost: usize) -> Result<bool> {
    let has_few_loops = band.members.len() <= most_dimensions(scop, band.body)?;
    Ok(has_few_loops && has_small_strides(scop, place, band, innermost)?)
}

/// The bytes that `part` touches for each point of its largest arrays, in all their planes.
pub fn bytes_per_point(scop: &Scop, part: &Tree) -> Result<i64> {
    let mut fields = BTreeSet::new();
    for (access, _) in widest_accesses(scop, part)? {
        for plane in planes(access)?.into_iter().multi_cartesian_product() {
            fields.insert((access.array, plane));
        }
    }
    let bytes = fields
        .iter()
        .map(|(array, _)| scop[*array].element.bytes() as i64);
    Ok(bytes.sum::<i64>().max(1))
}

/// Sizes for an innermost band. Only the arrays with the most dimensions count.
fn fit_to_caches(input: Input, place: &Place, band: &Band, innermost: usize) -> Result<Vec<i64>> {
    let scop = input.scop;
    let machine = &input.options.machine;
    let bytes_per_point = bytes_per_point(scop, band.body)?;
    let dimensions = most_dimensions(scop, band.body)?;
    let other_dimensions = dimensions.clamp(1, band.members.len()) - 1;

    if passes_once(scop, place, band, innermost)? {
        return Ok(for_one_pass(band.members.len(), innermost));
    }
    let mut row =
        power_of_two(machine.level_1 / 2 / bytes_per_point).clamp(SHORTEST_ROW, LONGEST_ROW);
    // Elements that lie apart make even a short row long in bytes. A longer one would leave a sum
    // over all pairs too few tiles for the threads.
    for leaf in band.body.leaves() {
        if divides_over_all_pairs(scop, place, leaf, &band.members)?
            && !has_small_strides(scop, place, band, innermost)?
        {
            row = SHORTEST_ROW;
        }
    }
    let rows = (machine.level_2 / 2 / bytes_per_point / row).max(1) as f64;
    let side = if other_dimensions == 0 {
        LONGEST_SIDE
    } else {
        let even_side = rows.powf(1.0 / other_dimensions as f64).ceil() as i64;
        power_of_two(even_side).clamp(SHORTEST_SIDE, LONGEST_SIDE)
    };
    let mut sizes = vec![side; band.members.len()];
    sizes[innermost] = row;
    Ok(sizes)
}

/// A sweep that passes its arrays once waits for memory, where prefetchers need long rows. Its tiles
/// only share out the work, and keep the neighbouring planes of a stencil in the cache.
fn for_one_pass(loops: usize, innermost: usize) -> Vec<i64> {
    let mut sizes = vec![2 * LONGEST_SIDE; loops];
    sizes[0] = if loops > 2 {
        LONGEST_SIDE / 2
    } else {
        LONGEST_SIDE
    };
    sizes[innermost] = STREAMED_ROW;
    sizes
}

/// The greatest power of two that is not above `bound`.
fn power_of_two(bound: i64) -> i64 {
    1 << bound.max(1).ilog2()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{self, Example};

    fn sizes_of(example: &Example) -> Vec<i64> {
        let constraints = example.constraints();
        let band = constraints.outer_band(example.order()).unwrap();
        tile_sizes(example.input(), &example.root(), &band, &constraints).unwrap()
    }

    #[test]
    fn a_row_of_a_tile_fills_half_the_first_cache() {
        let mut example = Example::new(&[(examples::SQUARE, "A[i][j] = B[j][i];")]);
        assert_eq!(sizes_of(&example), [32, 1024]);
        example.options.machine.level_1 /= 2;
        assert_eq!(sizes_of(&example), [32, 512]);
    }

    #[test]
    fn a_sweep_that_waits_for_memory_has_long_rows() {
        assert_eq!(sizes_of(&examples::copy()), [32, STREAMED_ROW]);
    }

    #[test]
    fn the_last_given_size_repeats() {
        let example = examples::matrix_product().with_tile_sizes(&[4, 6]);
        assert_eq!(sizes_of(&example), [4, 6, 6]);
    }
}
