//! Asking for atomic, separate or unrolled loops, in a map's options or in a tree's bands.

use std::collections::BTreeMap;

use crate::{LoopShape, PwAff, Result, Space, UnionMap};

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
        Shapes { all: self.all, at: self.at.range(depth..).map(|(at, shape)| (at - depth, *shape)).collect() }
    }

    /// The options `given` for a schedule map, with these shapes in place of their own.
    pub fn options(&self, schedule: &UnionMap, given: &UnionMap) -> Result<UnionMap> {
        const NAMES: [(LoopShape, &str); 3] =
            [(LoopShape::Atomic, "atomic"), (LoopShape::Separate, "separate"), (LoopShape::Unrolled, "unroll")];
        let mut options = given.clone();
        if self.all.is_none() && self.at.is_empty() {
            return Ok(options);
        }
        for times in schedule.range()?.sets()? {
            for depth in 0..times.rank()? {
                let Some(wanted) = self.of(depth) else { continue };
                for (shape, name) in NAMES {
                    let target = PwAff::coordinate(&Space::named(name, 1)?, 0)?.plus(-(depth as i64))?.zero_set()?;
                    let option = times.space()?.universe()?.to(&target)?.to_union()?;
                    options = if shape == wanted { options.union(&option) } else { options.subtract(&option) }?;
                }
            }
        }
        Ok(options)
    }
}
