//! Listing and counting the points of a set without parameters, by running the loops that scan it.
//! That is a hundred times faster than isl's own enumeration.
//!
//! The set is cut into disjoint convex pieces, and isl generates a loop nest for each. `scan` turns
//! a nest into a form that is quick to interpret, and `count` counts its points.

mod count;
mod scan;
mod term;

use std::collections::BTreeMap;

use crate::{Error, Result, Set, context};
use scan::Scan;

impl Set {
    fn scans(&self) -> Result<Vec<Scan>> {
        let pieces = self.compute_divs()?.make_disjoint()?.pieces()?;
        pieces.iter().map(Scan::of).collect()
    }

    /// Calls `each` once with every point of a bounded set without parameters, in no stated order.
    /// Nested tuples are flattened.
    pub fn for_each_point(&self, mut each: impl FnMut(&[i64])) -> Result<()> {
        for scan in self.scans()? {
            scan.visit(&mut Vec::new(), &mut Vec::new(), &mut each);
        }
        Ok(())
    }

    /// The points of a bounded set without parameters, in lexicographic order.
    pub fn points(&self) -> Result<Vec<Vec<i64>>> {
        let mut points = Vec::new();
        self.for_each_point(|point| points.push(point.to_vec()))?;
        points.sort();
        Ok(points)
    }

    /// The number of points of a bounded set without parameters.
    pub fn count(&self) -> Result<i64> {
        let mut groups = self.count_by_leading(0)?;
        Ok(groups.pop().map_or(0, |(_, count)| count))
    }

    /// The number of points for each value of the first `count` coordinates that has any, in
    /// lexicographic order.
    pub fn count_by_leading(&self, count: usize) -> Result<Vec<(Vec<i64>, i64)>> {
        if count > self.flatten()?.rank()? {
            return Err(Error::Failed(format!(
                "the set has fewer than {count} coordinates"
            )));
        }
        // A key often comes many times in a row, and adding those up first saves a look-up for
        // each.
        let mut runs = Vec::<(Vec<i64>, i128)>::new();
        for scan in self.scans()? {
            scan.tally(&mut Vec::new(), 1, count, &mut |terms, counters, points| {
                let key = terms.iter().map(|term| term.value(counters));
                match runs.last_mut() {
                    Some((last_key, sum)) if key.clone().eq(last_key.iter().copied()) => {
                        *sum = sum.saturating_add(points);
                    }
                    _ => runs.push((key.collect(), points)),
                }
            });
        }
        if context::is_out_of_time() {
            return Err(Error::Budget);
        }
        let mut sums = BTreeMap::<_, i128>::new();
        for (key, points) in runs {
            let sum = sums.entry(key).or_default();
            *sum = sum.saturating_add(points);
        }
        sums.into_iter()
            .map(|(key, sum)| Ok((key, sum.try_into().map_err(|_| Error::Overflow)?)))
            .collect()
    }

    /// Like [`Set::count`], and fails with [`Error::Budget`] if that takes more than about so many
    /// steps.
    pub fn count_within(&self, steps: f64) -> Result<i64> {
        for position in 0..self.rank()? {
            let ends = [self.least(position)?, self.greatest(position)?];
            if ends
                .into_iter()
                .flatten()
                .any(|end| end.unsigned_abs() > 1 << 48)
            {
                return Err(Error::Overflow);
            }
        }
        let effort: f64 = self
            .scans()?
            .iter()
            .map(|scan| scan.effort(&mut Vec::new()))
            .sum();
        if effort > steps {
            Err(Error::Budget)
        } else {
            self.count()
        }
    }

    /// About the number of points, in a time that does not grow with it.
    pub fn estimate_count(&self) -> Result<f64> {
        let samples = if self.flatten()?.rank()? <= 4 { 13 } else { 3 };
        Ok(self
            .scans()?
            .iter()
            .map(|scan| scan.estimate(&mut Vec::new(), samples) as f64)
            .sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_whose_loops_isl_gets_wrong_has_all_its_points() -> Result<()> {
        let set: Set = "{ [i, j, b, 1, r, c, b, u, v] : i mod 5 = 0 and (j - 1) mod 5 = 0 \
            and (b + r) mod 2 = 0 and i >= 0 and j <= 766 and i - 191 <= 192b <= i \
            and 0 <= r <= 3 and 192c > i and j - 191 <= 192c <= j and j - 23 <= 24u <= j \
            and i - 23 <= 24v <= i and r + 2c - 1 <= 4 * floor((1 + c)/2) <= r + 2c }"
            .parse()?;
        let mut expected = Vec::new();
        for i in (0..=766).step_by(5) {
            for j in (1..=766).step_by(5).filter(|j| j / 192 * 192 > i) {
                let (b, c) = (i / 192, j / 192);
                expected.push(vec![i, j, b, 1, c % 2 * 2 + b % 2, c, b, j / 24, i / 24]);
            }
        }
        assert_eq!(set.points()?, expected);
        Ok(())
    }
}
