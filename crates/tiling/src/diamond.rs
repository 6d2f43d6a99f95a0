//! Diamond tiles for stencils, of which a whole row can start at once.
//!
//! Rectangles of a skewed band start from one corner, so threads wait while the wavefront grows.
//! Diamonds are cut along the skewed space loop `t + i` and along its mirror image `t - i`. The sum
//! of those two is parallel to `t`, so the first wavefront already spans all of space.
//!
//! ```text
//!  t ^   /\  /\  /\
//!    |  /  \/  \/  \      second wavefront
//!    |  \  /\  /\  /
//!    |   \/  \/  \/       first wavefront
//!    +---------------> i
//! ```
//!
//! Further space loops are cut into plain strips. See Bandishti, Pananilath and Bondhugula, "Tiling
//! stencil computations to maximize parallelism", 2012.

use itertools::Itertools;
use tilewright_model::{Loop, Result, Tree};

use crate::bands::fill_tiles;
use crate::constraints::Constraints;
use crate::options::Input;
use crate::place::Place;
use crate::rationale::Rationale;
use crate::sizes::tile_sizes;
use crate::skew::least_slope;
use crate::tile_loops::{describe_threads, tile_loops};

/// Fewer time steps than this would only cut the tips off the diamonds.
const FEWEST_STEPS: i64 = 256;

/// Diamond tiles of `order`, a skewed stencil. `None` unless it is one permutable band of two or
/// more loops, all of which carry a dependence.
pub fn tile_diamonds(
    input: Input,
    place: &Place,
    order: &Tree,
    constraints: &Constraints,
    rationale: &mut Rationale,
) -> Result<Option<Tree>> {
    let Input { scop, options } = input;
    let band = constraints.outer_band(order)?;
    let [time, space, other_space @ ..] = &band.members[..] else {
        return Ok(None);
    };
    if band.body.depth() > 0 {
        return Ok(None);
    }
    if options.strategy.is_none() && has_few_steps(order, time)? {
        return Ok(None);
    }
    // With an independent loop, rectangles start at once too.
    for member in &band.members {
        if !constraints.are_carried_by(scop, member)? {
            return Ok(None);
        }
    }
    // A diamond's second face is the first one mirrored in space.
    let mirrored_space = space.map(|_, point| point.neg())?;
    let Some((_, second_face)) = least_slope(time, &mirrored_space, constraints)? else {
        return Ok(None);
    };
    let mut faces = vec![second_face, space.clone()];
    faces.extend_from_slice(other_space);

    let mut sizes = tile_sizes(input, place, &band, constraints)?;
    if options.tile_sizes.is_empty() {
        // A diamond is half as wide as its box on average.
        sizes[1] *= 2;
        if let [_, width, strip, _] = &mut sizes[..] {
            // In three dimensions, a thin strip keeps three planes in the first cache, and leaves
            // room in the second for more steps.
            *width += *width / 2;
            *strip /= 2;
        }
    }
    sizes[0] = sizes[1];
    let tiles = tile_loops(scop, place, &faces, &sizes, constraints)?;
    let reason = format!(
        "diamonds of {}, with concurrent start{}",
        sizes.iter().join(" x "),
        describe_threads(&tiles)
    );
    rationale.note(scop, order, &reason);
    fill_tiles(input, place, tiles, band, constraints, rationale).map(Some)
}

/// Whether the time loop is short whatever the parameters are.
fn has_few_steps(order: &Tree, time: &Loop) -> Result<bool> {
    let steps = order.leaves()[0].iterations([time])?.range()?;
    let longest = steps.to(&steps)?.deltas()?.greatest(0)?;
    Ok(longest.is_some_and(|length| length < FEWEST_STEPS))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::affine::schedule;
    use crate::examples::{self, Example};

    fn diamonds(example: &Example) -> Option<Tree> {
        let constraints = example.constraints();
        let skewed = schedule(&[], example.order(), &constraints).unwrap();
        let rationale = &mut Rationale::default();
        tile_diamonds(
            example.input(),
            &example.root(),
            &skewed,
            &constraints,
            rationale,
        )
        .unwrap()
    }

    #[test]
    fn a_stencil_gets_wavefronts_of_diamonds() {
        let example = examples::stencil().with_tile_sizes(&[8]);
        assert_eq!(
            example.verified(&diamonds(&example).unwrap()),
            "wavefronts parallel tiles(8) loop vector loop S"
        );
    }

    #[test]
    fn a_nest_with_a_free_loop_gets_none() {
        assert!(diamonds(&examples::copy()).is_none());
    }

    #[test]
    fn a_few_time_steps_get_none() {
        let domain = "S[t, i] : 1 <= t < 4 and 1 <= i < N and N >= 4";
        let example = Example::new(&[(domain, "A[t][i] = A[t - 1][i - 1] + A[t - 1][i + 1];")]);
        assert!(diamonds(&example).is_none());
    }
}
