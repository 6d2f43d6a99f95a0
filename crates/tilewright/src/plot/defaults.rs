//! Sizes and tile sizes at which a picture shows a few tiles along each axis.
//!
//! A program's sizes are often unknown, or far too large to draw. So each loop is given a wanted
//! length, such as 12 iterations along each axis of a plane, and the parameters are searched for
//! values that come close. Lengths are not simple in the parameters, since a loop may run to
//! `n / 2` or `n - m`. The search is a coordinate descent: it moves one parameter at a time, in
//! ever smaller steps, while that lowers the *misfit*.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::Set;
use tilewright_model::{Result, Tree, Witness};
use tilewright_viz::nest::Statement;

pub type Sizes = Vec<(String, i64)>;

/// The iterations along each axis of a picture of one, two and three axes.
const LINE_LENGTH: i64 = 24;
const PLANE_LENGTH: i64 = 12;
const SOLID_LENGTH: i64 = 6;
/// The iterations of a loop that is no axis.
const HIDDEN_LENGTH: i64 = 4;
/// The most floors that the statements of a nest of three axes take together.
const MOST_FLOORS: i64 = 8;
/// Sizes without a value shrink while there are more instances than this.
const MOST_INSTANCES: f64 = 50_000.0;
/// The most moves of the descent.
const MOST_MOVES: usize = 200;

/// The number of values of a coordinate, counted from 0 if they start just beside it, as tiles do.
fn length(set: &Set, position: usize) -> Result<i64> {
    Ok(match (set.least(position)?, set.greatest(position)?) {
        (Some(0..=2), Some(last)) => last.saturating_add(1),
        (Some(first), Some(-2..=0)) => 1i64.saturating_sub(first),
        (Some(first), Some(last)) => last.saturating_sub(first).saturating_add(1),
        _ => 0,
    })
}

fn value_of(values: &[(String, i64)], name: &str) -> Option<i64> {
    let (_, value) = values.iter().find(|(known, _)| known == name)?;
    Some(*value)
}

/// What a picture is to show.
pub struct Subject<'a> {
    /// Each statement with its instances.
    pub statements: Vec<(&'a Statement, &'a Set)>,
    pub axes: &'a [String],
    /// For the iterators that are cut into tiles of a known size, that size.
    pub sides: &'a [(String, i64)],
    /// Values that iterators have to reach.
    pub slice: &'a [(String, i64)],
}

/// The iterations of a loop at some sizes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Lengths {
    actual: i64,
    wanted: i64,
}

impl Subject<'_> {
    /// A value for each of `parameters`: the given one, or else one that makes a legible picture.
    pub fn sizes(&self, parameters: &[String], given: &[(String, i64)]) -> Result<Sizes> {
        let start = self.longest_wanted().unwrap_or(HIDDEN_LENGTH);
        let mut sizes = Sizes::new();
        for name in parameters {
            sizes.push((name.clone(), value_of(given, name).unwrap_or(start)));
        }
        let filling = self.values_that_fill(&sizes, given)?;
        for (name, size) in &mut sizes {
            *size = value_of(&filling, name).unwrap_or(*size);
        }
        let open = parameters
            .iter()
            .positions(|name| value_of(given, name).is_none())
            .collect_vec();
        let steps = [4 * start, start, start / 4 + 1, start / 32 + 1].repeat(2);
        self.descend(&mut sizes, &open, &steps)?;
        if self.sides.is_empty() {
            self.shrink(&mut sizes, &open)?;
        }
        Ok(sizes)
    }

    /// About how many instances there are.
    pub fn count(&self, sizes: &Sizes) -> Result<f64> {
        let mut count = 0.0;
        for (_, instances) in &self.statements {
            count += instances.at(sizes)?.estimate_count()?;
        }
        Ok(count)
    }

    fn axis_of(&self, iterator: &str) -> Option<usize> {
        self.axes.iter().position(|axis| axis == iterator)
    }

    fn longest_wanted(&self) -> Option<i64> {
        let mut longest = None;
        for (statement, _) in &self.statements {
            for depth in 0..statement.iterators.len() {
                longest = longest.max(Some(self.wanted_length(statement, depth)));
            }
        }
        longest
    }

    /// The iterations that the loop at this depth should have. It must reach the user's slice.
    fn wanted_length(&self, statement: &Statement, depth: usize) -> i64 {
        let legible = self.legible_length(statement, depth);
        match value_of(self.slice, &statement.iterators[depth]) {
            Some(sliced_at) => legible.max(sliced_at.clamp(0, 1 << 24) + 1),
            None => legible,
        }
    }

    fn legible_length(&self, statement: &Statement, depth: usize) -> i64 {
        let axis = self.axis_of(&statement.iterators[depth]);
        if let Some(side) = value_of(self.sides, &statement.iterators[depth]) {
            let is_cramped = self.axes.len() == 3 || axis.is_none();
            return if is_cramped {
                (2 * side).max(4)
            } else {
                (3 * side).max(8)
            };
        }
        // The statements that fill all axes, and so need lanes of their own.
        let statements = self.statements.iter().map(|(statement, _)| statement);
        let deep = statements
            .filter(|other| other.iterators.len() >= self.axes.len())
            .collect_vec();
        let has_lanes = deep
            .iter()
            .filter(|other| other.group == statement.group)
            .count()
            > 1;
        match (self.axes.len(), axis) {
            (axes, None) if statement.iterators.len() > axes => HIDDEN_LENGTH,
            (0 | 1, _) => LINE_LENGTH,
            // Statements of one loop take a row each, so a stencil's slope needs a wide, short
            // space.
            (2, Some(0)) if has_lanes => 6,
            (2, Some(_)) if has_lanes => 20,
            (2, _) => PLANE_LENGTH,
            (_, Some(0)) => (MOST_FLOORS / deep.len().max(1) as i64).clamp(2, SOLID_LENGTH),
            _ => SOLID_LENGTH,
        }
    }

    /// How far the loops are from their wanted lengths, as a weighted sum of
    /// `|ln(actual / wanted)|`. A statement without instances costs more than any usual loop.
    fn misfit(&self, sizes: &Sizes) -> Result<f64> {
        let mut for_empty_statements = 0.0;
        // The loops of one nest that have the same name count once, by the longest.
        let mut loops = BTreeMap::<(usize, &str), Lengths>::new();
        for (statement, instances) in &self.statements {
            let instances = instances.at(sizes)?;
            if instances.is_empty()? {
                for_empty_statements += 10.0;
                continue;
            }
            for (depth, name) in statement.iterators.iter().enumerate() {
                let lengths = Lengths {
                    actual: length(&instances, depth)?,
                    wanted: self.wanted_length(statement, depth),
                };
                let longest = loops.entry((statement.group, name)).or_default();
                *longest = lengths.max(*longest);
            }
        }
        let mut for_loops = 0.0;
        for ((_, name), lengths) in loops {
            let ratio = lengths.actual.max(1) as f64 / lengths.wanted as f64;
            for_loops += self.weight(name, lengths) * ratio.ln().abs();
        }
        Ok(for_empty_statements + for_loops)
    }

    /// An axis matters more than a hidden loop, and too long is worse than too short, above all
    /// upwards. Worst is a loop that does not reach the user's slice.
    fn weight(&self, iterator: &str, Lengths { actual, wanted }: Lengths) -> f64 {
        let misses_slice = value_of(self.slice, iterator).is_some_and(|value| value >= actual);
        match self.axis_of(iterator) {
            None if misses_slice && actual < wanted => 100.0,
            None => 0.2,
            Some(_) if actual <= wanted => 1.0,
            Some(0) => 2.5,
            Some(_) => 1.5,
        }
    }

    /// If a statement has no instance at `sizes`, values for the parameters that are not `given` at
    /// which as many statements as possible have some. The descent would not find those by itself.
    fn values_that_fill(&self, sizes: &Sizes, given: &[(String, i64)]) -> Result<Sizes> {
        let mut possible = Set::always()?;
        let mut has_empty_statement = false;
        for (_, instances) in &self.statements {
            has_empty_statement |= instances.at(sizes)?.is_empty()?;
            let narrowed = possible
                .intersect(&instances.at(given)?.params()?)?
                .coalesce()?;
            if !narrowed.is_empty()? {
                possible = narrowed;
            }
        }
        if has_empty_statement && let Some(witness) = Witness::of(&possible.with_empty_tuple()?)? {
            return Ok(witness.parameters);
        }
        Ok(Sizes::new())
    }

    /// For each of `steps`, moves each `open` size down and then up while that lowers the misfit.
    fn descend(&self, sizes: &mut Sizes, open: &[usize], steps: &[i64]) -> Result<()> {
        let mut least_misfit = self.misfit(sizes)?;
        let mut moves_left = MOST_MOVES;
        for &step in steps {
            for (&position, step) in open.iter().cartesian_product([-step, step]) {
                while moves_left > 0 {
                    let (_, size) = sizes[position];
                    // A positive size stays positive.
                    if size > 0 && size + step <= 0 {
                        break;
                    }
                    let mut trial = sizes.clone();
                    trial[position].1 = size + step;
                    let misfit = self.misfit(&trial)?;
                    if misfit >= least_misfit - 1e-9 {
                        break;
                    }
                    *sizes = trial;
                    least_misfit = misfit;
                    moves_left -= 1;
                }
            }
        }
        Ok(())
    }

    /// Takes a fifth off the largest `open` size while there are too many instances.
    fn shrink(&self, sizes: &mut Sizes, open: &[usize]) -> Result<()> {
        while self.count(sizes)? > MOST_INSTANCES {
            let Some(&largest) = open.iter().max_by_key(|&&position| sizes[position].1) else {
                break;
            };
            let (_, size) = &mut sizes[largest];
            if *size <= 2 {
                break;
            }
            *size = *size * 4 / 5;
        }
        Ok(())
    }
}

/// For each depth, a side that cuts the longest loop there into two to four tiles.
pub fn tile_sizes(order: &Tree, sizes: &Sizes) -> Result<Vec<i64>> {
    let mut lengths = vec![1; order.depth()];
    for path in order.paths() {
        let iterations = path.leaf.iterations(path.loops())?.range()?.at(sizes)?;
        for (depth, longest) in lengths.iter_mut().enumerate().take(iterations.rank()?) {
            *longest = length(&iterations, depth)?.max(*longest);
        }
    }
    let side = |length: i64| {
        let tiles = match length {
            ..=8 => 2,
            9..=15 => 3,
            _ => 4,
        };
        ((length - 1) / tiles + 1).max(2)
    };
    Ok(lengths.into_iter().map(side).collect())
}
