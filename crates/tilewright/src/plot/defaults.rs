//! Sizes and tile sizes at which a picture shows a few tiles along each axis.

use itertools::Itertools;
use tilewright_isl::Set;
use tilewright_model::{Result, Tree, Witness};
use tilewright_viz::nest::Statement;

pub type Sizes = Vec<(String, i64)>;

/// The iterations along each axis of a picture of one, two and three axes.
const LENGTHS: [i64; 3] = [24, 12, 6];
/// The iterations of a loop that is no axis.
const HIDDEN_LENGTH: i64 = 4;
/// The most floors that the statements of a nest of three axes take together.
const MOST_FLOORS: i64 = 8;
/// Sizes without a value shrink while there are more instances than this.
const MOST_INSTANCES: f64 = 50_000.0;
const MOST_ROUNDS: usize = 200;

/// The number of values of a coordinate, counted from 0 if they start just beside it, as tiles do.
fn length(set: &Set, position: usize) -> Result<i64> {
    Ok(match set.least(position)?.zip(set.greatest(position)?) {
        Some((0..=2, last)) => last.saturating_add(1),
        Some((first, -2..=0)) => 1i64.saturating_sub(first),
        Some((first, last)) => last.saturating_sub(first).saturating_add(1),
        None => 0,
    })
}

/// The statements of a picture, each with its instances.
pub struct Subject<'a> {
    pub statements: Vec<(&'a Statement, &'a Set)>,
    pub axes: &'a [String],
    /// The tile sizes that the user gave, outermost first.
    pub tile_sizes: &'a [i64],
    /// Values that iterators have to reach.
    pub slice: &'a [(String, i64)],
}

impl Subject<'_> {
    /// The iterations that the loop at this depth should have.
    fn wanted(&self, statement: &Statement, depth: usize) -> i64 {
        let fixed = self
            .slice
            .iter()
            .find(|(name, _)| *name == statement.iterators[depth]);
        fixed
            .map_or(0, |(_, value)| value.clamp(&0, &(1 << 24)) + 1)
            .max(self.legible(statement, depth))
    }

    fn legible(&self, statement: &Statement, depth: usize) -> i64 {
        let axis = self
            .axes
            .iter()
            .position(|axis| *axis == statement.iterators[depth]);
        let is_deep = self.axes.len() == 3 || axis.is_none();
        if let Some(side) = self.tile_sizes.get(depth).or(self.tile_sizes.last()) {
            return (side * if is_deep { 2 } else { 3 }).max(if is_deep { 4 } else { 8 });
        }
        let deepest = self
            .statements
            .iter()
            .filter(|(it, _)| it.iterators.len() >= self.axes.len());
        match axis {
            None if statement.iterators.len() > self.axes.len() => HIDDEN_LENGTH,
            Some(0) if is_deep => {
                (MOST_FLOORS / deepest.count().max(1) as i64).clamp(2, LENGTHS[2])
            }
            // Statements of one loop take a row each, so a stencil's slope needs a wide, short space.
            Some(axis)
                if self.axes.len() == 2
                    && deepest
                        .filter(|(it, _)| it.group == statement.group)
                        .count()
                        > 1 =>
            {
                [6, 20][axis]
            }
            _ => LENGTHS[self.axes.len().clamp(1, 3) - 1],
        }
    }

    /// How far the loops are from their wanted lengths. An axis matters more than a hidden loop, too
    /// long is worse than too short, above all upwards, and a statement without instances is worst.
    fn misfit(&self, sizes: &Sizes) -> Result<f64> {
        let mut empty = 0.0;
        let mut loops = Vec::new();
        for (statement, instances) in &self.statements {
            let instances = instances.at(sizes)?;
            if instances.is_empty()? {
                empty += 10.0;
                continue;
            }
            for (depth, name) in statement.iterators.iter().enumerate() {
                loops.push((
                    (statement.group, name),
                    (length(&instances, depth)?, self.wanted(statement, depth)),
                ));
            }
        }
        let longest = loops
            .into_iter()
            .into_grouping_map()
            .max()
            .into_iter()
            .sorted();
        let miss = |((_, name), (length, wanted)): ((usize, &String), (i64, i64))| {
            let weight = match self.axes.iter().position(|axis| axis == name) {
                None if length < wanted
                    && self
                        .slice
                        .iter()
                        .any(|(fixed, value)| fixed == name && *value >= length) =>
                {
                    100.0
                }
                None => 0.2,
                _ if length <= wanted => 1.0,
                Some(0) => 2.5,
                Some(_) => 1.5,
            };
            weight * (length.max(1) as f64 / wanted as f64).ln().abs()
        };
        Ok(empty + longest.map(miss).sum::<f64>())
    }

    pub fn count(&self, sizes: &Sizes) -> Result<f64> {
        self.statements
            .iter()
            .map(|(_, instances)| Ok(instances.at(sizes)?.estimate_count()?))
            .sum()
    }

    /// If a statement has no instance at `sizes`, values for the open ones at which as many as can have some.
    fn to_fill(&self, sizes: &Sizes, given: &[(String, i64)]) -> Result<Sizes> {
        let mut possible = Set::always()?;
        let mut is_needed = false;
        for (_, instances) in &self.statements {
            is_needed |= instances.at(sizes)?.is_empty()?;
            let both = possible
                .intersect(&instances.at(given)?.params()?)?
                .coalesce()?;
            if !both.is_empty()? {
                possible = both;
            }
        }
        let witness = if is_needed {
            Witness::of(&possible.with_empty_tuple()?)?
        } else {
            None
        };
        Ok(witness
            .map(|witness| witness.parameters)
            .unwrap_or_default())
    }

    /// A value for each of `parameters`: the given one, or else one that a descent on the misfit finds.
    pub fn sizes(&self, parameters: &[String], given: &[(String, i64)]) -> Result<Sizes> {
        let start = self
            .statements
            .iter()
            .flat_map(|(it, _)| (0..it.iterators.len()).map(|depth| self.wanted(it, depth)));
        let start = start.max().unwrap_or(HIDDEN_LENGTH);
        let value = |name| given.iter().find(|(it, _)| it == name);
        let mut sizes = parameters
            .iter()
            .map(|name| (name.clone(), value(name).map_or(start, |it| it.1)))
            .collect_vec();
        let open = parameters
            .iter()
            .positions(|name| value(name).is_none())
            .collect_vec();
        for (name, value) in self.to_fill(&sizes, given)? {
            sizes
                .iter_mut()
                .filter(|size| size.0 == name)
                .for_each(|size| size.1 = value);
        }
        let mut least = self.misfit(&sizes)?;
        let mut rounds = 0..MOST_ROUNDS;
        for step in [4 * start, start, start / 4 + 1, 1].repeat(2) {
            for (position, step) in open.iter().cartesian_product([-step, step]) {
                loop {
                    let mut trial = sizes.clone();
                    trial[*position].1 += step;
                    let is_allowed = trial[*position].1 > 0 || sizes[*position].1 <= 0;
                    let misfit = if is_allowed {
                        self.misfit(&trial)?
                    } else {
                        f64::INFINITY
                    };
                    if misfit >= least - 1e-9 || rounds.next().is_none() {
                        break;
                    }
                    (sizes, least) = (trial, misfit);
                }
            }
        }
        while self.tile_sizes.is_empty() && self.count(&sizes)? > MOST_INSTANCES {
            let largest = open
                .iter()
                .filter(|it| sizes[**it].1 > 2)
                .max_by_key(|it| sizes[**it].1);
            let Some(largest) = largest else { break };
            sizes[*largest].1 = sizes[*largest].1 * 4 / 5;
        }
        Ok(sizes)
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
        let tiles = 2 + i64::from(length > 8) + i64::from(length > 15);
        ((length - 1) / tiles + 1).max(2)
    };
    Ok(lengths.into_iter().map(side).collect())
}
