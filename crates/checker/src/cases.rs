//! The sizes at which the code is run, and the numbers of ranks.
//!
//! A fault at a tile's edge shows only if the sizes pass that edge, and a run must stay short. So
//! there are four kinds of case. For a stencil with the sizes `steps` and `n`:
//!
//! | Kind | Sizes | Ranks |
//! | --- | --- | --- |
//! | All small, with the code's shortcuts for small sizes | `steps = 7, n = 9` | 2 and 7 |
//! | All as large as the limit on instances allows | `steps = 53, n = 55` | 4 |
//! | One long, for each size | `steps = 2111, n = 9` and `steps = 7, n = 141` | 3 and 6 |
//! | Those that the user has named | `steps = 20, n = 300` | 5 |
//!
//! Sizes at which an assumption fails or an access leaves its array are moved to the nearest ones
//! at which none does.

use std::fmt;

use itertools::Itertools;
use tilewright_isl::{Dim, PwAff, Set, Space};
use tilewright_model::{ArrayId, Result, Scop};

use crate::subject::{Failure, Ranks, Subject};

/// The instances and the elements of a case whose sizes are free, at most.
const USUAL_WORK: f64 = 3e5;
/// The same for sizes that the user or the program has fixed.
const MOST_WORK: f64 = 1.6e7;
/// The harness's `TW_CHECK_MOST_RANKS`.
const MOST_RANKS: usize = 64;

/// Each is a little past a usual side of a tile or a panel, or half way to the next.
const LARGE_SIZES: [i64; 12] = [2111, 1061, 541, 281, 211, 141, 101, 71, 53, 37, 19, 11];
const SMALL_SIZE: i64 = 7;
/// How many of the sizes get a case in which they alone are long.
const MOST_LONG_CASES: usize = 4;
/// The subscripts that data choose from where an array's size is not declared.
const UNDECLARED: Subscripts = Subscripts { first: 0, last: 7 };

/// One run of the code.
#[derive(Debug, Clone, PartialEq)]
pub struct Case {
    pub sizes: Vec<(String, i64)>,
    pub ranks: usize,
    /// Whether the code takes its ways for large sizes, such as threads and packing.
    pub is_large: bool,
    /// About how many instances it has.
    pub(crate) instances: f64,
    /// For each array, the subscripts of each dimension.
    pub(crate) boxes: Vec<Vec<Subscripts>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Subscripts {
    pub first: i64,
    pub last: i64,
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = self.sizes.iter();
        let mut facts = sizes
            .map(|(name, value)| format!("{name} = {value}"))
            .collect_vec();
        if self.ranks > 1 {
            facts.push(format!("{} ranks", self.ranks));
        }
        if facts.is_empty() {
            facts.push("at its fixed sizes".to_owned());
        }
        write!(out, "{}", facts.join(", "))
    }
}

impl Case {
    /// The instances or the elements, whichever are more.
    fn work(&self) -> f64 {
        let length = |range: &Subscripts| (range.last as f64 - range.first as f64 + 1.0).max(0.0);
        let volumes = self
            .boxes
            .iter()
            .map(|sides| sides.iter().map(length).product::<f64>());
        self.instances.max(volumes.sum::<f64>() / 4.0)
    }

    fn run(&self, ranks: usize, is_large: bool) -> Case {
        Case {
            ranks,
            is_large,
            ..self.clone()
        }
    }
}

pub fn choose(subject: &Subject) -> std::result::Result<Vec<Case>, Failure> {
    let chooser = Chooser::new(subject)?;
    let count = subject.original.parameters.len();
    let spread = |size: i64| {
        (0..count as i64)
            .map(|position| size + 2 * position)
            .collect_vec()
    };
    let small = chooser.nearest(&spread(SMALL_SIZE))?.ok_or_else(|| {
        Failure::CannotCheck("there are no sizes at which all that the model assumes holds".into())
    })?;
    if small.work() > MOST_WORK {
        let reason = format!("it has over {MOST_WORK:e} instances or elements ({small})");
        return Err(Failure::CannotCheck(reason));
    }
    let mut cases = vec![small.run(2, false), small.run(7, true)];
    let all_large = chooser.largest(spread)?.unwrap_or(small);
    cases.push(all_large.run(4, true));
    let long_sizes = if count > 1 {
        count.min(MOST_LONG_CASES)
    } else {
        0
    };
    for position in 0..long_sizes {
        let one_long = |size: i64| {
            let mut sizes = spread(SMALL_SIZE);
            sizes[position] = size;
            sizes
        };
        if let Some(case) = chooser.largest(one_long)? {
            cases.push(case.run(if position % 2 == 0 { 3 } else { 6 }, true));
        }
    }
    if let Some(case) = chooser.named()? {
        cases.push(case.run(5, false));
    }

    let fixed_ranks = match subject.ranks {
        Ranks::None => Some(1),
        Ranks::Any => None,
        Ranks::Exactly(ranks) if ranks <= MOST_RANKS => Some(ranks),
        Ranks::Exactly(_) => {
            return Err(Failure::CannotCheck(format!(
                "it has over {MOST_RANKS} ranks"
            )));
        }
    };
    let mut distinct = Vec::new();
    for mut case in cases {
        case.ranks = fixed_ranks.unwrap_or(case.ranks);
        if !distinct.contains(&case) {
            distinct.push(case);
        }
    }
    Ok(distinct)
}

struct Chooser<'a> {
    subject: &'a Subject<'a>,
    /// `{ [the value of each size] }`, for the sizes at which the program is defined.
    valid: Set,
    /// For each array, the subscripts of each dimension, as a function of the sizes.
    subscripts: Vec<Vec<Set>>,
}

impl<'a> Chooser<'a> {
    fn new(subject: &'a Subject<'a>) -> Result<Self> {
        let scop = subject.original;
        let tuples = Space::anonymous(scop.parameters.len())?.universe()?;
        let tuples = tuples.equate_leading(&scop.parameters)?;
        let as_tuples = |sizes: &Set| tuples.intersect_params(sizes)?.without_params();

        let valid = as_tuples(&defined_sizes(scop)?)?;
        let arrays = subject.planned.array_ids();
        let subscripts = arrays.map(|array| subscripts_of(subject.model_of(array), array));
        Ok(Chooser {
            subject,
            valid,
            subscripts: subscripts.try_collect()?,
        })
    }

    /// The case for the sizes that the user has named, if there is one and it is short enough.
    fn named(&self) -> Result<Option<Case>> {
        let value_of = |size: &String| {
            let named = self.subject.sizes.iter().find(|(name, _)| name == size);
            named.map(|(_, value)| *value)
        };
        let sizes = self.subject.original.parameters.iter().map(value_of);
        let Some(sizes) = sizes.collect::<Option<Vec<i64>>>() else {
            return Ok(None);
        };
        Ok(self
            .nearest(&sizes)?
            .filter(|case| case.work() <= MOST_WORK))
    }

    /// The case for the greatest of the large sizes at which it is short enough.
    fn largest(&self, sizes_for: impl Fn(i64) -> Vec<i64>) -> Result<Option<Case>> {
        for size in LARGE_SIZES {
            if let Some(case) = self.nearest(&sizes_for(size))?
                && case.work() <= USUAL_WORK
            {
                return Ok(Some(case));
            }
        }
        Ok(None)
    }

    /// Each size in turn gets the least valid value from the wanted one on, or else the greatest.
    fn nearest(&self, wanted: &[i64]) -> Result<Option<Case>> {
        let mut left = self.valid.clone();
        if left.is_empty()? {
            return Ok(None);
        }
        let mut sizes = Vec::new();
        for (position, name) in self.subject.original.parameters.iter().enumerate() {
            let excess = PwAff::coordinate(&left.space()?, position)?.plus(-wanted[position])?;
            let from_wanted = left.intersect(&excess.non_negative_set()?)?;
            let value = if from_wanted.is_empty()? {
                left.greatest(position)?
            } else {
                from_wanted.least(position)?
            };
            let Some(value) = value else {
                return Ok(None);
            };
            left = left.fix(Dim::Set, position, value)?;
            sizes.push((name.clone(), value));
        }
        self.case(sizes).map(Some)
    }

    fn case(&self, sizes: Vec<(String, i64)>) -> Result<Case> {
        let mut instances = 0.0;
        for statement in &self.subject.original.statements {
            instances += statement.domain.at(&sizes)?.estimate_count()?;
        }
        let range = |subscripts: &Set| -> Result<Subscripts> {
            let values = subscripts.at(&sizes)?;
            if !values.is_empty()?
                && let Some((first, last)) = values.least(0)?.zip(values.greatest(0)?)
            {
                return Ok(Subscripts { first, last });
            }
            Ok(Subscripts { first: 0, last: -1 })
        };
        let boxes = self.subscripts.iter();
        let boxes = boxes.map(|dimensions| dimensions.iter().map(range).try_collect());
        Ok(Case {
            boxes: boxes.try_collect()?,
            sizes,
            ranks: 1,
            is_large: false,
            instances,
        })
    }
}

/// `{ sizes : every assumption holds, and no access that is sure to happen leaves its array }`.
fn defined_sizes(scop: &Scop) -> Result<Set> {
    let mut defined = Set::always()?;
    for assumption in &scop.assumptions {
        defined = defined.subtract(&assumption.broken)?;
    }
    for array in scop.array_ids() {
        let elements = scop[array].elements()?;
        for (_, access) in scop.accesses_to(array) {
            if access.is_affine() && !access.conditional {
                let outside = access.relation.range()?.subtract(&elements)?;
                defined = defined
                    .subtract(&outside.params()?.coalesce()?)?
                    .coalesce()?;
            }
        }
    }
    Ok(defined)
}

/// Along each dimension the declared subscripts, or else those that are used.
fn subscripts_of(scop: &Scop, array: ArrayId) -> Result<Vec<Set>> {
    let line = Space::anonymous(1)?;
    let mut dimensions = Vec::new();
    for (dimension, extent) in scop[array].extents.iter().enumerate() {
        if let Some(extent) = extent {
            dimensions.push(extent.constrain(&line, 0)?);
            continue;
        }
        let mut used = scop.used_subscripts(array, dimension)?;
        let mut accesses = scop.accesses_to(array);
        if accesses.any(|(_, access)| access.subscripts[dimension].affine().is_none()) {
            for end in [UNDECLARED.first, UNDECLARED.last] {
                used = used.union(&line.universe()?.fix(Dim::Set, 0, end)?)?;
            }
        }
        dimensions.push(used);
    }
    Ok(dimensions)
}
