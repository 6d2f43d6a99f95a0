//! Asking for atomic, separate or unrolled loops, in a map's options or in a tree's bands.

use std::collections::BTreeMap;

use crate::{Dim, Error, PwAff, Result, Set, Space, UnionMap};

/// How the AST generator treats statements whose ranges along a loop differ.
// The order is that of `enum isl_ast_loop_type`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoopShape {
    Default,
    /// One loop, with guards.
    Atomic,
    Unrolled,
    /// A loop for each combination of statements, without guards.
    Separate,
}

/// The shapes of loops by their depth, which counts a schedule's dimensions from 0.
///
/// ```
/// use tilewright_isl::loops::{Builder, Shapes};
/// use tilewright_isl::{LoopShape, UnionMap};
///
/// let schedule = "{ S[i] -> [i] : 0 <= i < 2 }".parse()?;
/// let shapes = Shapes { all: Some(LoopShape::Unrolled), ..Shapes::default() };
/// let options = shapes.options(&schedule, &UnionMap::from_maps([])?)?;
/// assert_eq!(Builder::new().options(&options).scan_map(&schedule)?.to_c()?, "S(0);\nS(1);\n");
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Shapes {
    /// For the depths that `at` leaves out.
    pub all: Option<LoopShape>,
    /// For single depths.
    pub at: BTreeMap<usize, LoopShape>,
}

impl Shapes {
    pub(crate) fn of(&self, depth: usize) -> Option<LoopShape> {
        self.at.get(&depth).copied().or(self.all)
    }

    /// The shapes of the loops from `depth` on.
    pub(crate) fn from(&self, depth: usize) -> Shapes {
        Shapes {
            all: self.all,
            at: self
                .at
                .range(depth..)
                .map(|(at, shape)| (at - depth, *shape))
                .collect(),
        }
    }

    /// The options `given` for a schedule map, with these shapes in place of their own.
    pub fn options(&self, schedule: &UnionMap, given: &UnionMap) -> Result<UnionMap> {
        const NAMES: [(LoopShape, &str); 3] = [
            (LoopShape::Atomic, "atomic"),
            (LoopShape::Separate, "separate"),
            (LoopShape::Unrolled, "unroll"),
        ];
        let mut options = given.clone();
        if self.all.is_none() && self.at.is_empty() {
            return Ok(options);
        }
        for times in schedule.range()?.sets()? {
            for depth in 0..times.rank()? {
                let Some(wanted) = self.of(depth) else {
                    continue;
                };
                for (shape, name) in NAMES {
                    let target = PwAff::coordinate(&Space::named(name, 1)?, 0)?
                        .plus(-(depth as i64))?
                        .zero_set()?;
                    let option = times.space()?.universe()?.to(&target)?.to_union()?;
                    options = if shape == wanted {
                        options.union(&option)
                    } else {
                        options.subtract(&option)
                    }?;
                }
            }
        }
        Ok(options)
    }
}

/// isl goes through every iteration of a map's unrolled loop, even after its budget is spent.
pub(super) fn refuse_long_unrolling(schedule: &UnionMap, options: &UnionMap) -> Result<()> {
    const LONGEST: i64 = 1 << 20;
    let unrolled = options.intersect_range(&Space::named("unroll", 1)?.universe()?.to_union()?)?;
    for option in unrolled.intersect_domain(&schedule.range()?)?.maps()? {
        for depth in 0..option.dim(Dim::In)? {
            let times = option
                .intersect_range(&option.range()?.fix(Dim::Set, 0, depth as i64)?)?
                .domain()?;
            if is_longer_than(&times, depth, LONGEST)? {
                let message = format!("the loop at depth {depth} is too long to unroll");
                return Err(Error::Failed(message));
            }
        }
    }
    Ok(())
}

/// Whether the loop over coordinate `depth` of `times` may have more than `most` iterations.
fn is_longer_than(times: &Set, depth: usize, most: i64) -> Result<bool> {
    let times = times.project_out(Dim::Set, depth + 1, times.rank()? - depth - 1)?;
    let mut in_one_run = times.to(&times)?;
    for outer in 0..depth {
        in_one_run = in_one_run.equate(Dim::In, outer, Dim::Out, outer)?;
    }
    let distances = in_one_run.deltas()?;
    let length = match distances.greatest(depth)? {
        Some(length) if length > most => length,
        _ => return Ok(false),
    };
    let distance = PwAff::coordinate(&distances.space()?, depth)?;
    let forward = distances.intersect(&distance.plus(-1)?.non_negative_set()?)?;
    Ok(forward
        .least(depth)?
        .is_some_and(|stride| length / stride > most))
}
