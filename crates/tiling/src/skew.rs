//! The least skew of one loop by another after which no dependence runs backwards.
//!
//! In `A[t][i] = A[t - 1][i - 2] + A[t - 1][i + 2]` a dependence runs back by 2 along `i` for each
//! step of `t`, so none runs back along `2 t + i`. Where there are several statements, each may
//! also be shifted by a constant.

use std::collections::BTreeMap;

use tilewright_model::{Loop, Result, StatementId};

use crate::constraints::Constraints;

/// The steepest slope that is tried.
const MOST_SLOPE: i64 = 16;

/// A demand that `shift(sink) >= shift(source) + amount`.
struct Lag {
    source: StatementId,
    sink: StatementId,
    amount: i64,
}

/// The least `a` at which no dependence runs against some `a time + space + shift(statement)`, and
/// that loop.
pub fn least_slope(
    time: &Loop,
    space: &Loop,
    constraints: &Constraints,
) -> Result<Option<(i64, Loop)>> {
    let mut space = space.clone();
    space
        .iteration
        .retain(|id, _| time.iteration.contains_key(id));
    for slope in 1..=MOST_SLOPE {
        let skewed = space.map(|id, point| time.of(id).scale(slope)?.add(point))?;
        if let Some(lags) = lags(&skewed, constraints)?
            && let Some(shifts) = least_shifts(&skewed, &lags)
        {
            let shifted = skewed.map(|id, point| point.plus(shifts[&id]))?;
            return Ok(Some((slope, shifted)));
        }
    }
    Ok(None)
}

/// How far each dependence runs back along the loop. `None` if one does so without bound.
fn lags(around: &Loop, constraints: &Constraints) -> Result<Option<Vec<Lag>>> {
    let mut lags = Vec::new();
    for dependence in constraints.ordering() {
        let iterations = dependence
            .relation
            .apply_domain(&around.of(dependence.source).to_map()?)?
            .apply_range(&around.of(dependence.sink).to_map()?)?;
        let Some(least_distance) = iterations.deltas()?.least(0)? else {
            return Ok(None);
        };
        lags.push(Lag {
            source: dependence.source,
            sink: dependence.sink,
            amount: -least_distance,
        });
    }
    Ok(Some(lags))
}

/// The least shifts that meet all lags, as longest paths by the algorithm of Bellman and Ford.
/// `None` if the lags on a cycle of statements add up to more than 0.
fn least_shifts(around: &Loop, lags: &[Lag]) -> Option<BTreeMap<StatementId, i64>> {
    let mut shifts: BTreeMap<_, _> = around.iteration.keys().map(|id| (*id, 0)).collect();
    for _ in 0..=shifts.len() {
        let mut has_settled = true;
        for lag in lags {
            let needed = shifts[&lag.source] + lag.amount;
            if needed > shifts[&lag.sink] {
                shifts.insert(lag.sink, needed);
                has_settled = false;
            }
        }
        if has_settled {
            return Some(shifts);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::Example;

    fn slope_of(body: &str) -> Option<i64> {
        let example = Example::new(&[("S[t, i] : 1 <= t < N and 2 <= i < N - 1", body)]);
        let loops = example.loops();
        let found = least_slope(&loops[0], &loops[1], &example.constraints()).unwrap();
        found.map(|(slope, _)| slope)
    }

    #[test]
    fn the_slope_is_the_reach_of_the_stencil() {
        assert_eq!(slope_of("A[t][i] = A[t - 1][i + 1];"), Some(1));
        assert_eq!(
            slope_of("A[t][i] = A[t - 1][i - 2] + A[t - 1][i + 2];"),
            Some(2)
        );
    }

    #[test]
    fn no_slope_makes_up_for_a_reversal() {
        assert_eq!(slope_of("A[t][i] = A[t - 1][N - i];"), None);
    }
}
