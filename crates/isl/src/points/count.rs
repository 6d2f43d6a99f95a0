//! Counting the points of a scan without visiting each of them.
//!
//! The points are counted in groups that share their first `leading` coordinates, which are the
//! group's *key*. A loop that does not change the key need not be run in two cases. If all of its
//! iterations have as many points, one is counted and given the *weight* of all. And if it scans a
//! convex polygon together with the loop inside it, the polygon's area follows from a few rows. So
//! a box or a triangle is counted in a time that hardly grows with its size.

use super::scan::{Iterations, Loop, Scan};
use super::term::Term;
use crate::context;

/// Takes the terms of a key, the counters that give them values, and a number of points.
pub type Sink<'a, 'f> = dyn FnMut(&'a [Term], &[i64], i128) + 'f;

impl Scan {
    /// Passes all points to `add`, in groups of one key, each point counted `weight` times.
    pub fn tally<'a>(
        &'a self,
        counters: &mut Vec<i64>,
        weight: i128,
        leading: usize,
        add: &mut Sink<'a, '_>,
    ) {
        if weight == 0 {
            return;
        }
        match self {
            Scan::Block(parts) => {
                for part in parts {
                    part.tally(counters, weight, leading, add);
                }
            }
            Scan::If {
                condition,
                then,
                otherwise,
            } => {
                let branch = if condition.holds(counters) {
                    then
                } else {
                    otherwise
                };
                branch.tally(counters, weight, leading, add);
            }
            Scan::Loop(inner) => inner.tally(counters, weight, leading, add),
            Scan::Point(coordinates) => add(&coordinates[..leading], counters, weight),
        }
    }

    /// About how many iterations an exact count runs. Each loop is judged by its middle iteration.
    pub fn effort(&self, counters: &mut Vec<i64>) -> f64 {
        match self {
            Scan::Block(parts) => parts.iter().map(|part| part.effort(counters)).sum(),
            Scan::If {
                then, otherwise, ..
            } => then.effort(counters) + otherwise.effort(counters),
            Scan::Point(_) => 1.0,
            Scan::Loop(inner) => {
                let first = inner.first.value(counters);
                let last = inner.last.value(counters);
                counters.push(first.midpoint(last));
                let per_iteration = inner.body.effort(counters).max(1.0);
                counters.pop();
                if inner.is_uniform {
                    return per_iteration;
                }
                let iterations = (last as f64 - first as f64) / inner.step as f64 + 1.0;
                per_iteration * iterations.max(1.0)
            }
        }
    }

    /// About the number of points. It is exact if no loop is longer than `samples`. A longer one is
    /// cut into so many parts, and each part is judged by its middle iteration.
    pub fn estimate(&self, counters: &mut Vec<i64>, samples: i64) -> i128 {
        match self {
            Scan::Block(parts) => {
                let estimates = parts.iter().map(|part| part.estimate(counters, samples));
                estimates.fold(0, i128::saturating_add)
            }
            Scan::If {
                condition, then, ..
            } if condition.holds(counters) => then.estimate(counters, samples),
            Scan::If { otherwise, .. } => otherwise.estimate(counters, samples),
            Scan::Loop(inner) => inner.estimate(counters, samples),
            Scan::Point(_) => 1,
        }
    }
}

impl Loop {
    fn estimate(&self, counters: &mut Vec<i64>, samples: i64) -> i128 {
        let iterations = self.iterations(counters);
        let length = i128::from(iterations.count);
        let parts = length.min(if self.is_uniform { 1 } else { samples.into() });
        let mut sum = 0i128;
        for part in 0..parts {
            let middle = (2 * part + 1) * length / (2 * parts);
            counters.push(iterations.value(middle as i64));
            sum = sum.saturating_add(self.body.estimate(counters, samples));
            counters.pop();
        }
        if parts == length {
            return sum;
        }
        sum.saturating_mul(length) / parts
    }

    fn tally<'a>(
        &'a self,
        counters: &mut Vec<i64>,
        weight: i128,
        leading: usize,
        add: &mut Sink<'a, '_>,
    ) {
        let iterations = self.iterations(counters);
        let counter = counters.len();
        counters.push(iterations.value(0));
        let keeps_key = !self.moves(leading);
        if keeps_key && self.is_uniform {
            let weight = weight.saturating_mul(iterations.count.into());
            self.body.tally(counters, weight, leading, add);
        } else if let Scan::Loop(row) = &self.body
            && self.is_polygon
            && keeps_key
            && !row.moves(leading)
        {
            let weight = weight.saturating_mul(polygon_area(iterations, row, counters));
            // The row's counter changes neither the key nor the number of points.
            counters.push(0);
            row.body.tally(counters, weight, leading, add);
        } else if self.is_uniform && iterations.count > 1 && !self.body.moves(leading) {
            // Each iteration has a key of its own and as many points, as the receivers of a
            // broadcast do. So the first is counted for all.
            let groups = self.body.groups(counters, weight, leading);
            for number in 0..iterations.count {
                counters[counter] = iterations.value(number);
                for &(key, points) in &groups {
                    add(key, counters, points);
                }
            }
        } else {
            for number in 0..iterations.count {
                if number % 16 == 15 && context::is_out_of_time() {
                    break;
                }
                counters[counter] = iterations.value(number);
                self.body.tally(counters, weight, leading, add);
            }
        }
        counters.truncate(counter);
    }
}

impl Scan {
    /// The number of points for each way in which the scan spells a key.
    fn groups(
        &self,
        counters: &mut Vec<i64>,
        weight: i128,
        leading: usize,
    ) -> Vec<(&[Term], i128)> {
        let mut groups: Vec<(&[Term], i128)> = Vec::new();
        self.tally(
            counters,
            weight,
            leading,
            &mut |key, _, points| match groups.iter_mut().find(|(known, _)| *known == key) {
                Some((_, sum)) => *sum = sum.saturating_add(points),
                None => groups.push((key, points)),
            },
        );
        groups
    }
}

/// How often `row` iterates over all `iterations` of the loop around it, whose counter is the last.
fn polygon_area(iterations: Iterations, row: &Loop, counters: &mut [i64]) -> i128 {
    let counter = counters.len() - 1;
    let mut width = |number: i64| {
        counters[counter] = iterations.value(number);
        i128::from(row.last.value(counters) - row.first.value(counters) + 1)
    };
    sum_of_concave(&mut width, 0, iterations.count - 1)
}

/// The sum of the positive values of a concave function from `first` to `last`.
///
/// A concave function that meets a chord in its middle is affine all along that chord, and the sum
/// there is that of an arithmetic series. Elsewhere the range is halved.
fn sum_of_concave(function: &mut dyn FnMut(i64) -> i128, first: i64, last: i64) -> i128 {
    if last - first < 3 {
        return (first..=last)
            .map(|argument| function(argument).max(0))
            .sum();
    }
    let middle = first.midpoint(last);
    let [at_first, at_middle, at_last] = [first, middle, last].map(&mut *function);
    let keeps_sign = at_first * at_last >= 0;
    let meets_chord = (at_middle - at_first) * i128::from(last - first)
        == (at_last - at_first) * i128::from(middle - first);
    if keeps_sign && meets_chord {
        return ((at_first + at_last) * i128::from(last - first + 1) / 2).max(0);
    }
    sum_of_concave(function, first, middle) + sum_of_concave(function, middle + 1, last)
}
