//! Candidate distributions and grids, and the choice among them.
//!
//! For a matrix that the user left open, the candidates are blocks of rows, blocks of columns, and
//! blocks on a plane of ranks. Where the work is no box, as in LU, cyclic rows and a cyclic plane
//! are added. Each is cut into phases and has its time estimated, as far as the budget goes.
//!
//! The budget also decides whether a region is searched at all. If its dependences alone take much
//! of it, no candidate would finish, so the first is taken and cut along the loops as they stand.

use itertools::Itertools;
use tilewright_isl::{Budget, with_budget};
use tilewright_model::{ArrayId, Dataflow, Error, Result, Scop, StatementId};
use tilewright_partition::{Cut, Cutting, Grid, Partition, Request, align, open_dimensions};

use crate::analysis::{Analysis, Residence, may_travel};
use crate::boxes::is_box;
use crate::cut::{Cutter, Dependences};
use crate::policy::{Policy, ViewsOf};
use crate::scheme::Scheme;
use crate::setting::Setting;

/// The most isl operations for one candidate: a few seconds.
const CANDIDATE_BUDGET: u64 = 8_000_000;
/// The part of the budget that the search leaves for verifying and printing the scheme.
const RESERVE: f64 = 0.55;
/// A whole number of register tiles, with enough steps to pay for packing.
const CYCLE: i64 = 192;
/// A later, less plain candidate must take less than this part of the best one's time.
const MARGIN: f64 = 0.97;
/// How many shapes of a plane are tried beside the most even one.
const OTHER_SHAPES: usize = 4;

/// A partition that was looked at.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Candidate {
    pub distributions: String,
    /// Estimated, or `None` if isl gave up.
    pub seconds: Option<f64>,
    pub chosen: bool,
}

/// A partition to try.
struct Layout {
    partition: Partition,
    views_of: ViewsOf,
}

/// The best layout so far.
struct Best {
    scheme: Scheme,
    seconds: f64,
    position: usize,
}

struct Search<'a> {
    scop: &'a Scop,
    analysis: &'a Analysis,
    setting: &'a Setting,
    dependences: Dependences,
}

impl Analysis {
    /// Under the plainest partition that honours the request: blocks of rows.
    pub fn new(scop: &Scop, request: &Request, residence: Residence) -> Result<Analysis> {
        let partition = align(scop, request, &cuttings(scop, request)?[0])?;
        let mut dataflows = Vec::new();
        for array in scop.array_ids().filter(|array| may_travel(scop, *array)) {
            dataflows.push((array, Dataflow::of(scop, array)?));
        }
        Ok(Analysis {
            partition,
            residence,
            dataflows,
        })
    }

    /// The cheapest scheme among those that honour the request, and all candidates, best first.
    /// There are none if there was no comparison.
    pub fn choose(
        &self,
        scop: &Scop,
        request: &Request,
        setting: &Setting,
    ) -> Result<(Scheme, Vec<Candidate>)> {
        let mut search = Search {
            scop,
            analysis: self,
            setting,
            dependences: Dependences::of_region(scop, setting.reordering)?,
        };
        if setting.is_ambitious && search.dependences.are_known() {
            match search.among(&self.layouts(scop, request, setting)?) {
                Err(error) if error.is_out_of_budget() => search.dependences.forget(scop),
                outcome => return outcome,
            }
        }
        let plainest = Layout {
            partition: self.partition.clone(),
            views_of: ViewsOf::AllArrays,
        };
        Ok((search.scheme(&plainest)?, Vec::new()))
    }

    /// All that is worth trying, the plainest first.
    fn layouts(&self, scop: &Scop, request: &Request, setting: &Setting) -> Result<Vec<Layout>> {
        let mut cuttings = cuttings(scop, request)?;
        if self.residence == Residence::OwnersInLoop {
            // The regions of one loop must agree on a layout, and each is planned alone.
            cuttings.truncate(1);
        }
        if request.ranks == Some(setting.ranks)
            && let Some(plane) = cuttings
                .iter()
                .find(|cutting| cutting.grid == Grid::open(2))
        {
            cuttings.extend(other_shapes(plane, setting.ranks));
        }
        let is_open = request.stationary.is_none() && request.distributions.is_empty();
        let mut layouts = Vec::new();
        for (position, cutting) in cuttings.iter().enumerate() {
            let mut partition = align(scop, request, cutting)?;
            let mut add = |partition: &Partition, views_of| {
                layouts.push(Layout {
                    partition: partition.clone(),
                    views_of,
                });
            };
            add(&partition, ViewsOf::AllArrays);
            let is_line_of_blocks = cutting.grid.axes == 1 && cutting.cut == Cut::Block;
            if is_line_of_blocks && self.has_views_of_results(scop, &partition, setting)? {
                add(&partition, ViewsOf::Inputs);
            }
            if position == 0
                && is_open
                && let Some(array) = best_stationary(scop)
            {
                partition.place(scop, Some(array))?;
                add(&partition, ViewsOf::AllArrays);
            }
        }
        Ok(layouts)
    }

    /// Whether values that the region produces in a matrix, or a larger array, go through views.
    fn has_views_of_results(
        &self,
        scop: &Scop,
        partition: &Partition,
        setting: &Setting,
    ) -> Result<bool> {
        let policy = Policy::new(scop, partition, setting.reordering, ViewsOf::AllArrays)?;
        let mut produced = self.flows().map(|(array, _)| array).dedup();
        Ok(produced.any(|array| scop[array].rank() > 1 && policy.has_views(scop, array)))
    }
}

impl Search<'_> {
    fn among(&self, layouts: &[Layout]) -> Result<(Scheme, Vec<Candidate>)> {
        let reserve = Budget::left().unwrap_or_default().times(RESERVE);
        let allowance = || match Budget::left() {
            Some(left) => left.minus(reserve).operations.min(CANDIDATE_BUDGET),
            None => CANDIDATE_BUDGET,
        };
        if let [only] = layouts {
            return Ok((with_budget(allowance(), || self.scheme(only))?, Vec::new()));
        }
        let mut best: Option<Best> = None;
        let mut failure = Error::from(tilewright_isl::Error::Budget);
        let mut candidates = Vec::new();
        for (position, layout) in layouts.iter().enumerate() {
            let mut candidate = Candidate {
                distributions: layout.describe(self.scop),
                seconds: None,
                chosen: false,
            };
            match with_budget(allowance(), || self.scheme_and_seconds(layout)) {
                Ok((scheme, seconds)) => {
                    candidate.seconds = Some(seconds);
                    if best
                        .as_ref()
                        .is_none_or(|best| seconds < MARGIN * best.seconds)
                    {
                        best = Some(Best {
                            scheme,
                            seconds,
                            position,
                        });
                    }
                }
                Err(error) => failure = error,
            }
            candidates.push(candidate);
        }
        let best = best.ok_or(failure)?;
        candidates[best.position].chosen = true;
        candidates.sort_by(|one, other| one.sort_key().total_cmp(&other.sort_key()));
        Ok((best.scheme, candidates))
    }

    fn cutter(&self, layout: &Layout) -> Result<Cutter<'_>> {
        let reordering = self.setting.reordering;
        let policy = Policy::new(self.scop, &layout.partition, reordering, layout.views_of)?;
        let partition = layout.partition.clone();
        Ok(Cutter::new(
            self.scop,
            self.setting,
            partition,
            policy,
            self.dependences.clone(),
        ))
    }

    fn scheme(&self, layout: &Layout) -> Result<Scheme> {
        let mut cutter = self.cutter(layout)?;
        let tree = cutter.cut_region(self.analysis)?;
        let scheme = cutter.into_scheme(self.analysis, &tree);
        scheme.check_owners_are_current(self.scop)?;
        Ok(scheme)
    }

    fn scheme_and_seconds(&self, layout: &Layout) -> Result<(Scheme, f64)> {
        let mut cutter = self.cutter(layout)?;
        let tree = cutter.cut_region(self.analysis)?;
        let seconds = cutter.seconds(&tree)?;
        let scheme = cutter.into_scheme(self.analysis, &tree);
        scheme.check_owners_are_current(self.scop)?;
        Ok((scheme, seconds))
    }
}

impl Layout {
    fn describe(&self, scop: &Scop) -> String {
        let distributions = scop
            .array_ids()
            .filter(|array| scop[*array].rank() > 0)
            .map(|array| self.partition.describe(array, &scop[array]))
            .join("; ");
        match self.views_of {
            ViewsOf::AllArrays => distributions,
            ViewsOf::Inputs => distributions + "; produced values kept in place",
        }
    }
}

impl Candidate {
    fn sort_key(&self) -> f64 {
        if self.chosen {
            return 0.0;
        }
        self.seconds.unwrap_or(f64::INFINITY)
    }
}

/// The plane in the shapes that are closest to its most even one.
fn other_shapes(plane: &Cutting, ranks: usize) -> Vec<Cutting> {
    let even_rows = plane.grid.shape_on(ranks)[0];
    (2..ranks)
        .filter(|rows| ranks.is_multiple_of(*rows) && *rows != even_rows)
        .sorted_by_key(|rows| (rows.ilog2().abs_diff(even_rows.ilog2()), *rows))
        .take(OTHER_SHAPES)
        .map(|rows| Cutting {
            grid: Grid::fixed(vec![rows, ranks / rows]),
            ..plane.clone()
        })
        .collect()
}

/// The largest array that some statement reads while it writes only smaller ones, as the matrix in
/// `y[j] += A[i][j] * x[i]`. It may be cheaper to leave that where it is and move the results.
fn best_stationary(scop: &Scop) -> Option<ArrayId> {
    let writes_less = |statement: StatementId, array: ArrayId| {
        let mut writes = scop
            .shared_accesses(statement)
            .filter(|access| access.writes());
        writes.all(|write| write.subscripts.len() < scop[array].rank())
    };
    scop.array_ids()
        .filter(|&array| {
            let mut accesses = scop.accesses_to(array);
            accesses.any(|(statement, access)| access.is_affine() && writes_less(statement, array))
        })
        .max_by_key(|array| scop[*array].rank())
}

/// Ways to cut the first open array, the plainest first.
fn cuttings(scop: &Scop, request: &Request) -> Result<Vec<Cutting>> {
    let open = open_dimensions(scop, request)?;
    let choices = dimensions_to_cut(&open, request);
    let cutting = |dimensions: &[usize], cut| Cutting {
        grid: request.grid_for(dimensions.len()),
        dimensions: dimensions.to_vec(),
        cut,
    };
    let mut cuttings = Vec::new();
    for dimensions in &choices {
        cuttings.push(cutting(dimensions, Cut::Block));
    }
    // Blocks share a box of instances evenly, and nothing else.
    let deepest = scop
        .statements
        .iter()
        .max_by_key(|statement| statement.iterators.len());
    if let Some(&outermost) = open.first()
        && let Some(deepest) = deepest
        && !is_box(&deepest.domain.remove_divs()?)?
    {
        for dimensions in &choices {
            if dimensions[0] == outermost && dimensions.len() <= 2 {
                cuttings.push(cutting(dimensions, Cut::Cyclic(CYCLE)));
            }
        }
    }
    Ok(cuttings)
}

/// As many as the user's grid has axes, or else the first, the second, and both.
fn dimensions_to_cut(open: &[usize], request: &Request) -> Vec<Vec<usize>> {
    if let Some(grid) = &request.grid
        && grid.axes <= open.len()
    {
        return open
            .iter()
            .copied()
            .combinations(grid.axes)
            .take(3)
            .collect();
    }
    match *open {
        [] => vec![vec![0]],
        [only] => vec![vec![only]],
        [first, second, ..] => vec![vec![first], vec![second], vec![first, second]],
    }
}
