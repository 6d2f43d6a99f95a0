//! Sets and schedules with uninterpreted functions, and their loops.
//!
//! Each call stands as a parameter. That is sound only inside the loops that fix its arguments, so
//! loops are generated in stages: the outer ones scan the set with the deeper calls projected out,
//! and the inner ones are generated for one of their iterations.
//!
//! For `{ S[i, k] : 0 <= i < N and row(i) <= k < row(i + 1) }`, the first stage scans `0 <= i < N`.
//! At its leaf the two calls are fixed, and become parameters named `row[i]` and `row[i + 1]`. The
//! second stage scans `k` between those.

mod read;

use std::str::FromStr;

use crate::loops::{Builder, Node, Shapes, Site};
use crate::{Dim, Error, Map, PwAff, Result, Set, Space, Substitution, UnionMap};

/// `function(arguments)`, whose value is `parameter`.
#[derive(Debug, Clone)]
struct Call {
    function: String,
    parameter: String,
    /// Functions of one statement's instance, and of the parameters of earlier calls. Never empty.
    arguments: Vec<PwAff>,
}

impl Call {
    fn parameter_name(number: usize) -> String {
        format!("__call{number}")
    }

    /// The call with `values` in place of parameters in its arguments.
    fn substitute(&self, values: &Substitution) -> Result<Call> {
        let mut call = self.clone();
        for argument in &mut call.arguments {
            *argument = argument.substitute(values)?;
        }
        Ok(call)
    }
}

/// A set or a schedule map whose constraints call functions that isl knows nothing of.
/// In the loops, a call `f(a, b)` reads the array element `f[a][b]`.
///
/// ```
/// use tilewright_isl::{Set, Sparse};
///
/// let rows: Sparse = "[N] -> { S[i, k] : 0 <= i < N and row(i) <= k < row(i + 1) }".parse()?;
/// let loops = rows.loops(&Set::always()?, &["i".to_owned(), "k".to_owned()], &Default::default())?;
/// assert!(loops.to_c()?.contains("for (int k = row[i]; k < row[i + 1]; k += 1)"));
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Sparse {
    /// `{ instance -> time }`.
    schedule: UnionMap,
    /// Each after those in its arguments.
    calls: Vec<Call>,
}

impl FromStr for Sparse {
    type Err = Error;

    fn from_str(text: &str) -> Result<Sparse> {
        read::read(text)
    }
}

impl Sparse {
    /// Whether the notation calls a function that isl does not have.
    pub fn occurs_in(text: &str) -> bool {
        text.lines()
            .any(|line| read::has_call(line.split('#').next().unwrap_or_default()))
    }

    /// The sets one after another, each in lexicographic order.
    fn in_order(sets: &[Set], calls: Vec<Call>) -> Result<Sparse> {
        let mut times = Vec::new();
        for (position, set) in sets.iter().enumerate() {
            let space = set.space()?;
            let mut time = Vec::new();
            if sets.len() > 1 {
                time.push(PwAff::constant(&space, position as i64)?);
            }
            for coordinate in 0..set.rank()? {
                time.push(PwAff::coordinate(&space, coordinate)?);
            }
            times.push(Map::from_functions(set, &time)?);
        }
        Ok(Sparse {
            schedule: UnionMap::from_maps(&times)?,
            calls,
        })
    }

    /// The instances of the parts, one part after another.
    pub fn sequence(parts: &[Sparse]) -> Result<Sparse> {
        let mut sets = Vec::new();
        let mut calls = Vec::new();
        for part in parts {
            // Each part numbers its calls from 0, so they get new numbers.
            let mut names = Vec::new();
            for (number, call) in part.calls.iter().enumerate() {
                let new_name = Call::parameter_name(calls.len() + number);
                let new_parameter = PwAff::parameter(&Space::unit()?, &new_name)?;
                names.push((call.parameter.clone(), new_parameter));
            }
            sets.extend(part.schedule.domain()?.substitute(&names)?.sets()?);
            for call in &part.calls {
                let mut call = call.substitute(&names)?;
                call.parameter = Call::parameter_name(calls.len());
                calls.push(call);
            }
        }
        Sparse::in_order(&sets, calls)
    }

    /// The instances in the order of their times under `order`, and as before where those tie.
    pub fn ordered_by(&self, order: &UnionMap) -> Result<Sparse> {
        let schedule = order.padded()?.flat_range_product(&self.schedule)?;
        Ok(Sparse {
            schedule,
            calls: self.calls.clone(),
        })
    }

    /// The same with only these instances.
    pub fn restricted(&self, instances: &Set) -> Result<Sparse> {
        Ok(Sparse {
            schedule: self.schedule.intersect_domain(&instances.to_union()?)?,
            calls: self.calls.clone(),
        })
    }

    /// The names of the functions, each with its number of arguments.
    pub fn functions(&self) -> impl Iterator<Item = (&str, usize)> {
        self.calls
            .iter()
            .map(|call| (call.function.as_str(), call.arguments.len()))
    }

    /// `{ instance -> time }` for the instances that some values of the calls allow.
    pub fn possible(&self) -> Result<UnionMap> {
        without(&self.schedule, &self.calls)
    }

    /// How many leading coordinates of the time are scanned before any function is called.
    pub fn affine_depth(&self) -> Result<usize> {
        Ok(self
            .depths(&self.possible()?.padded()?)?
            .into_iter()
            .min()
            .unwrap_or(usize::MAX))
    }

    /// For each call, the fewest leading coordinates of the time that fix its arguments.
    fn depths(&self, possible: &UnionMap) -> Result<Vec<usize>> {
        let mut depths: Vec<usize> = Vec::new();
        for call in &self.calls {
            let everywhere = call.arguments[0].domain_space()?.universe()?;
            let arguments = Map::from_functions(&everywhere, &call.arguments)?;
            let inner = arguments
                .wrap()?
                .drop_unused_params()?
                .space()?
                .parameter_names()?;
            let inner = self
                .calls
                .iter()
                .zip(&depths)
                .filter(|(call, _)| inner.contains(&call.parameter));
            let mut depth = inner.map(|(_, depth)| *depth).max().unwrap_or(0);
            for time in possible.intersect_domain(&everywhere.to_union()?)?.maps()? {
                while !slice(&time, 0, depth)?
                    .reverse()?
                    .apply_range(&arguments)?
                    .is_single_valued()?
                {
                    if depth == time.dim(Dim::Out)? {
                        return Err(Error::Failed(format!(
                            "the time does not fix the arguments of {}",
                            call.function
                        )));
                    }
                    depth += 1;
                }
            }
            depths.push(depth);
        }
        Ok(depths)
    }

    /// Loops that run the instances in order, for parameter values in `context`.
    pub fn loops(&self, context: &Set, iterators: &[String], shapes: &Shapes) -> Result<Node> {
        let schedule = self.schedule.padded()?;
        let depths = self.depths(&without(&schedule, &self.calls)?)?;
        let length = schedule
            .maps()?
            .first()
            .map_or(Ok(0), |time| time.dim(Dim::Out))?;
        let stage = Stage {
            schedule,
            waiting: self.calls.iter().cloned().zip(depths).collect(),
            depth: 0,
            length,
            shapes,
        };
        stage.scan(Builder::new().context(context).iterators(iterators))
    }
}

/// The schedule with the parameters of `calls` projected out.
fn without<'a>(schedule: &UnionMap, calls: impl IntoIterator<Item = &'a Call>) -> Result<UnionMap> {
    let mut times = schedule.maps()?;
    for call in calls {
        for time in &mut times {
            *time = time.project_out_param(&call.parameter)?;
        }
    }
    UnionMap::from_maps(&times)
}

/// `{ x -> time(x)[first .. end] }`.
fn slice(time: &Map, first: usize, end: usize) -> Result<Map> {
    time.project_out(Dim::Out, end, time.dim(Dim::Out)? - end)?
        .project_out(Dim::Out, 0, first)
}

/// What is left to generate inside the loops of the first `depth` coordinates of the time.
#[derive(Clone)]
struct Stage<'a> {
    schedule: UnionMap,
    /// The calls whose arguments those loops leave open, each with the depth that fixes them.
    waiting: Vec<(Call, usize)>,
    depth: usize,
    length: usize,
    shapes: &'a Shapes,
}

impl<'a> Stage<'a> {
    fn scan(&'a self, builder: Builder<'a>) -> Result<Node> {
        let times = without(&self.schedule, self.waiting.iter().map(|(call, _)| call))?.maps()?;
        let mut end = self
            .waiting
            .iter()
            .map(|(_, depth)| *depth)
            .min()
            .unwrap_or(self.length);
        // Statements part before a call is made, so that it is made only where its own one runs.
        while end < self.length && is_constant(&times, end)? {
            end += 1;
        }
        let part = times
            .iter()
            .map(|time| slice(time, self.depth, end))
            .collect::<Result<Vec<_>>>()?;
        let part = UnionMap::from_maps(&part)?;
        let builder = builder.options(&self.options(&part)?);
        if self.waiting.is_empty() {
            return builder.scan_map(&part);
        }
        builder
            .create_leaf(move |site| self.inside(site, end)?.scan(Builder::inside(site)))
            .scan_map(&part)
    }

    fn options(&self, part: &UnionMap) -> Result<UnionMap> {
        self.shapes
            .from(self.depth)
            .options(part, &UnionMap::from_maps([])?)
    }

    /// The next stage, in which each call that `site` fixes is a parameter named by its C text.
    fn inside(&self, site: &Site, depth: usize) -> Result<Stage<'a>> {
        let here = site.schedule()?.domain()?;
        let mut values = Vec::new();
        let mut next = Stage {
            waiting: Vec::new(),
            depth,
            ..self.clone()
        };
        for (call, call_depth) in &self.waiting {
            let instances = call.arguments[0].domain_space()?.universe()?.to_union()?;
            let call = call.substitute(&values)?;
            if here.intersect(&instances)?.is_empty()? {
                continue;
            }
            if *call_depth > depth {
                next.waiting.push((call, *call_depth));
                continue;
            }
            let mut element = call.function;
            for argument in &call.arguments {
                element += &format!("[{}]", site.value(argument)?.to_c()?);
            }
            values.push((call.parameter, PwAff::parameter(&Space::unit()?, &element)?));
        }
        next.schedule = self.schedule.intersect_domain(&here)?.substitute(&values)?;
        Ok(next)
    }
}

/// Whether each statement has one value of this coordinate of the time.
fn is_constant(times: &[Map], position: usize) -> Result<bool> {
    for time in times {
        let values = time.range()?;
        if values
            .least(position)?
            .is_none_or(|least| values.greatest(position) != Ok(Some(least)))
        {
            return Ok(false);
        }
    }
    Ok(true)
}
