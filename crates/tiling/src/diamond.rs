//! Diamond tiles: a stencil's band `t, h, ..` is cut along `h` and its mirror image `a t - h`.
//!
//! Their sum is parallel to `t`, so all tiles of the first wavefront start at once.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_model::{Loop, Result, Tree};

use crate::bands::{describe_threads, permutable};
use crate::constraints::Constraints;
use crate::{Place, Tiler};

/// The steepest slope that is tried.
const MOST_SLOPE: i64 = 16;
const FEWEST_STEPS: i64 = 256;

impl Tiler<'_> {
    pub(crate) fn diamonds(
        &mut self,
        place: &Place,
        order: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Tree>> {
        let (members, body) = permutable(order, constraints)?;
        let [time, space, rest @ ..] = &members[..] else {
            return Ok(None);
        };
        // A few time steps would only cut the tips off the diamonds.
        let times = order.leaves()[0].iterations([time])?.range()?;
        if times
            .to(&times)?
            .deltas()?
            .greatest(0)?
            .is_some_and(|span| span < FEWEST_STEPS)
            && self.options.strategy.is_none()
        {
            return Ok(None);
        }
        for member in &members {
            if constraints.independent(self.scop, member)?.is_some() {
                return Ok(None);
            }
        }
        let Some((_, mirror)) =
            least_slope(time, &space.map(|_, point| point.neg())?, constraints)?
                .filter(|_| body.depth() == 0)
        else {
            return Ok(None);
        };
        let mut sizes = self.tile_sizes(place, &members, body, constraints)?;
        // A diamond is half as wide as its box on average.
        sizes[1] *= if self.options.tile_sizes.is_empty() {
            2
        } else {
            1
        };
        sizes[0] = sizes[1];
        let tiles = self.tile_loops(
            place,
            &[&[mirror, space.clone()], rest].concat(),
            &sizes,
            constraints,
        )?;
        self.note(
            order,
            format!(
                "diamonds of {}, with concurrent start{}",
                sizes.iter().join(" x "),
                describe_threads(&tiles)
            ),
        );
        let inner = self.points(
            &place.inside_all(&tiles),
            members.clone(),
            body,
            &constraints.within_all(&tiles)?,
        )?;
        Ok(Some(Tree::nest(tiles, inner)))
    }
}

/// The least `a` at which no dependence runs against some `a time + space + shift(statement)`, and that loop.
pub fn least_slope(
    time: &Loop,
    space: &Loop,
    constraints: &Constraints,
) -> Result<Option<(i64, Loop)>> {
    'slopes: for slope in 1..=MOST_SLOPE {
        let mut image = space.clone();
        image
            .iteration
            .retain(|id, _| time.iteration.contains_key(id));
        let image = image.map(|id, space| time.of(id).scale(slope)?.add(space))?;
        let mut lags = Vec::new();
        for it in constraints.ordering() {
            let moves = it
                .relation
                .apply_domain(&image.of(it.source).to_map()?)?
                .apply_range(&image.of(it.sink).to_map()?)?;
            let Some(least) = moves.deltas()?.least(0)? else {
                continue 'slopes;
            };
            lags.push((it.source, it.sink, -least));
        }
        // Longest paths: the shifts settle unless a cycle of statements lags.
        let mut shifts: BTreeMap<_, _> = image.iteration.keys().map(|id| (*id, 0)).collect();
        for _ in 0..=shifts.len() {
            let before = shifts.clone();
            lags.iter().for_each(|(source, sink, lag)| {
                _ = shifts.insert(*sink, shifts[sink].max(shifts[source] + lag))
            });
            if shifts == before {
                return Ok(Some((
                    slope,
                    image.map(|id, function| function.plus(shifts[&id]))?,
                )));
            }
        }
    }
    Ok(None)
}
