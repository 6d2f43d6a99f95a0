//! Candidate distributions and grids, and the choice among them.

use itertools::Itertools;
use tilewright_isl::{Budget, with_budget};
use tilewright_model::{ArrayId, Dataflow, Error, Result, Scop, Storage};
use tilewright_partition::{Cut, Cutting, Grid, Partition, Request, align, open_dimensions};

use crate::boxes::bounding_box;
use crate::policy::Policy;
use crate::{Analysis, Residence, Scheme, Setting, cut, is_broadcast};

/// isl operations for one candidate: a few seconds.
const BUDGET: u64 = 8_000_000;
/// The part of the budget that must be left, once there is a scheme, for verifying and printing it.
const RESERVE: f64 = 0.55;
/// The most statements for which there is more than one candidate.
const MOST_STATEMENTS: usize = 12;
/// A whole number of register tiles, with enough steps to pay for packing.
const CYCLE: i64 = 192;
/// A later, less plain candidate must be this much cheaper.
const MARGIN: f64 = 0.97;

#[derive(Debug, Clone, serde::Serialize)]
pub struct Candidate {
    pub distributions: String,
    /// Estimated, or `None` if isl gave up.
    pub seconds: Option<f64>,
    pub chosen: bool,
}

impl Analysis {
    /// Under the plainest partition that honours the request: blocks of rows.
    pub fn new(scop: &Scop, request: &Request, residence: Residence) -> Result<Analysis> {
        let travels = |array: &ArrayId| {
            scop[*array].storage != Storage::Private && !is_broadcast(scop, *array)
        };
        let dataflows = scop
            .array_ids()
            .filter(travels)
            .map(|array| Ok((array, Dataflow::of(scop, array)?)));
        let partition = align(scop, request, &cuttings(scop, request)?[0])?;
        Ok(Analysis {
            partition,
            residence,
            dataflows: dataflows.collect::<Result<_>>()?,
        })
    }

    /// The cheapest scheme among those that honour the request, and all that were looked at, best first.
    pub fn choose(
        &self,
        scop: &Scop,
        request: &Request,
        setting: &Setting,
    ) -> Result<(Scheme, Vec<Candidate>)> {
        let mut options = vec![(self.partition.clone(), true)];
        if setting.is_ambitious && scop.statements.len() <= MOST_STATEMENTS {
            options = self.options(scop, request, setting)?;
        }
        let attempt = |partition: &Partition, stages_written: bool, is_compared: bool| {
            let policy = Policy::new(scop, partition, setting.reordering, stages_written)?;
            let analysis = Analysis {
                partition: partition.clone(),
                ..self.clone()
            };
            let (scheme, seconds) = cut::cut(scop, analysis, &policy, setting, is_compared)?;
            scheme.check_views(scop)?;
            Ok::<_, Error>((scheme, seconds))
        };
        if let [(only, _)] = &options[..] {
            return Ok((attempt(only, true, false)?.0, Vec::new()));
        }
        let (mut best, mut candidates): (Result<(Scheme, f64, usize)>, _) =
            (Err(tilewright_isl::Error::Budget.into()), Vec::new());
        let reserve = Budget::left().map(|left| left.times(RESERVE));
        for (number, (partition, stages_written)) in options.iter().enumerate() {
            let operations = match (Budget::left(), reserve) {
                (Some(left), Some(reserve)) if best.is_ok() => {
                    left.minus(reserve).operations.min(BUDGET)
                }
                _ => BUDGET,
            };
            let outcome = with_budget(operations, || attempt(partition, *stages_written, true));
            let arrays = scop.array_ids().filter(|array| scop[*array].rank() > 0);
            let distributions = arrays
                .map(|array| partition.describe(array, &scop[array]))
                .join("; ");
            let distributions = distributions
                + if *stages_written {
                    ""
                } else {
                    "; produced values kept in place"
                };
            candidates.push(Candidate {
                distributions,
                seconds: outcome.as_ref().ok().map(|it| it.1),
                chosen: false,
            });
            match (outcome, &best) {
                (Ok((_, seconds)), Ok((_, least, _))) if seconds >= MARGIN * least => {}
                (Ok((scheme, seconds)), _) => best = Ok((scheme, seconds, number)),
                (Err(error), Err(_)) => best = Err(error),
                (Err(_), Ok(_)) => {}
            }
        }
        let (scheme, _, number) = best?;
        candidates[number].chosen = true;
        let key = |it: &Candidate| {
            if it.chosen {
                0.0
            } else {
                it.seconds.unwrap_or(f64::INFINITY)
            }
        };
        candidates.sort_by(|a, b| key(a).total_cmp(&key(b)));
        Ok((scheme, candidates))
    }

    /// Each partition, and whether it stages the values that the region produces.
    fn options(
        &self,
        scop: &Scop,
        request: &Request,
        setting: &Setting,
    ) -> Result<Vec<(Partition, bool)>> {
        let mut cuttings = cuttings(scop, request)?;
        let mut options = Vec::new();
        // The regions of one loop must agree on a layout, and each is planned alone.
        cuttings.truncate(if self.residence == Residence::OwnersInLoop {
            1
        } else {
            usize::MAX
        });
        if let Some(plane) = cuttings
            .iter()
            .find(|it| it.grid == Grid::open(2))
            .filter(|_| request.ranks == Some(setting.ranks))
        {
            let ranks = setting.ranks;
            let even = plane.grid.shape_on(setting.ranks)[0];
            let rows = (2..ranks)
                .filter(|rows| ranks % rows == 0 && *rows != even)
                .sorted_by_key(|rows| (rows.ilog2().abs_diff(even.ilog2()), *rows));
            let shapes = rows.take(4).map(|rows| Cutting {
                grid: Grid::fixed(vec![rows, ranks / rows]),
                ..plane.clone()
            });
            cuttings.extend(shapes.collect_vec());
        }
        // Data stay where they are if a statement writes less than it reads.
        let outranks = |array: &ArrayId| {
            let lesser = |id| {
                scop.shared_accesses(id)
                    .filter(|it| it.writes())
                    .all(|it| it.subscripts.len() < scop[*array].rank())
            };
            scop.accesses_to(*array)
                .any(|(id, access)| access.is_affine() && lesser(id))
        };
        let stationary = scop
            .array_ids()
            .filter(outranks)
            .max_by_key(|array| scop[*array].rank());
        let stationary =
            stationary.filter(|_| request.stationary.is_none() && request.distributions.is_empty());
        for (number, cutting) in cuttings.iter().enumerate() {
            let mut partition = align(scop, request, cutting)?;
            let policy = Policy::new(scop, &partition, setting.reordering, true)?;
            let is_line = cutting.grid.axes == 1 && cutting.cut == Cut::Block;
            options.push((partition.clone(), true));
            if is_line
                && self
                    .flows()
                    .any(|(array, _)| policy.has_views(scop, array) && scop[array].rank() > 1)
            {
                options.push((partition.clone(), false));
            }
            if number == 0 && stationary.is_some() {
                partition.place(scop, stationary)?;
                options.push((partition, true));
            }
        }
        Ok(options)
    }
}

/// Ways to cut the first open array, the plainest first.
fn cuttings(scop: &Scop, request: &Request) -> Result<Vec<Cutting>> {
    let open = open_dimensions(scop, request)?;
    let mut choices = match request.grid.as_ref().filter(|grid| grid.axes <= open.len()) {
        Some(grid) => open
            .iter()
            .copied()
            .combinations(grid.axes)
            .take(3)
            .collect_vec(),
        None => open
            .iter()
            .take(2)
            .map(|it| vec![*it])
            .chain(open.get(..2).map(<[_]>::to_vec))
            .collect(),
    };
    choices.extend(choices.is_empty().then(|| vec![0]));
    let cutting = |dimensions: &Vec<usize>, cut| Cutting {
        grid: request.grid_for(dimensions.len()),
        dimensions: dimensions.clone(),
        cut,
    };
    let mut cuttings = choices
        .iter()
        .map(|it| cutting(it, Cut::Block))
        .collect_vec();
    // Blocks share a box of instances evenly, and nothing else.
    let is_box =
        |domain: &tilewright_isl::Set| Ok::<_, Error>(bounding_box(domain)?.is_subset(domain)?);
    let deepest = scop
        .statements
        .iter()
        .max_by_key(|statement| statement.iterators.len());
    if !open.is_empty() && !deepest.map_or(Ok(true), |it| is_box(&it.domain.remove_divs()?))? {
        cuttings.extend(
            choices
                .iter()
                .filter(|it| it[0] == open[0] && it.len() <= 2)
                .map(|it| cutting(it, Cut::Cyclic(CYCLE))),
        );
    }
    Ok(cuttings)
}
