//! Candidate distributions and grids, and the choice among them.
//!
//! For a matrix that the user left open, the candidates are blocks of rows, blocks of columns, and
//! blocks on a plane of ranks. Where the instances do not form a box, as in LU, cyclic rows and a
//! cyclic plane are added. Each candidate is cut into phases and has its time estimated, for as
//! long as the budget lasts.
//!
//! The budget also decides whether a region is searched at all. If its dependences alone take much
//! of it, no candidate would finish, so the first candidate is taken and cut along the loops as
//! they stand.

use itertools::Itertools;
use tilewright_isl::{Budget, with_budget};
use tilewright_model::{ArrayId, Dataflow, Error, Result, Scop, StatementId};
use tilewright_partition::{Cut, Cutting, Grid, Partition, Request, align, open_dimensions};

use crate::analysis::{Analysis, Residence, may_travel};
use crate::boxes::is_box;
use crate::cut::{Cutter, Dependences};
use crate::distance::{Distance, distance};
use crate::policy::{Policy, ViewsOf};
use crate::scheme::Scheme;
use crate::setting::Setting;

/// The most isl operations for one candidate: a few seconds.
const MAX_CANDIDATE_OPERATIONS: u64 = 8_000_000;
/// The part of the budget that the search leaves for verifying and printing the scheme.
const RESERVED_BUDGET_SHARE: f64 = 0.55;
/// The subscripts in one cell of a cyclic distribution. This is a whole number of register tiles,
/// with enough steps to pay for packing.
const CYCLIC_CELL_SUBSCRIPTS: i64 = 192;
/// A later, less plain candidate wins only if it takes less than this fraction of the best time.
const WINNING_TIME_FRACTION: f64 = 0.97;
/// How many shapes of a plane are tried beside the shape that is closest to a square.
const OTHER_SHAPES: usize = 4;

/// With fewer ranks, a grid of three axes would shorten the rows and save next to no traffic.
const FEWEST_RANKS_IN_CUBE: usize = 64;
/// Resident matrices lie in rows on up to so many ranks, and otherwise on a plane.
const MOST_RANKS_IN_LINE: usize = 64;
/// How many choices of dimensions are tried for a grid that the user gave.
const MAX_DIMENSION_CHOICES: usize = 3;

/// A partition that the search tried, as it is reported to the user.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Candidate {
    pub distributions: String,
    /// The estimated time, or `None` if isl gave up.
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
    /// Analyses the region under the plainest partition that honours the request: blocks of rows.
    pub fn new(scop: &Scop, request: &Request, residence: Residence) -> Result<Analysis> {
        let partition = align(scop, request, &cuttings(scop, request, 1)?[0])?;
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

    /// The cheapest scheme that honours the request, and all candidates, best first. The list of
    /// candidates is empty if nothing was compared.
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

    /// The layouts that are worth trying, the plainest first.
    fn layouts(&self, scop: &Scop, request: &Request, setting: &Setting) -> Result<Vec<Layout>> {
        let mut cuttings = cuttings(scop, request, setting.ranks)?;
        if self.residence == Residence::Resident && self.does_little_with_its_data(scop)? {
            // Regions are planned alone, and must agree on a layout all the same.
            let dimensions = open_dimensions(scop, request)?.len();
            let is_plane = dimensions > 2 || setting.ranks > MOST_RANKS_IN_LINE;
            let plane = cuttings.iter().position(|cutting| cutting.grid.axes == 2);
            let usual = match plane {
                Some(position) if is_plane => cuttings.swap_remove(position),
                _ => cuttings.swap_remove(0),
            };
            let partition = align(scop, request, &usual)?;
            let views_of = ViewsOf::AllArrays;
            return Ok(vec![Layout {
                partition,
                views_of,
            }]);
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

    /// Whether the region is a few passes over its arrays, or a stencil. A product or a
    /// factorisation has so much more work that it pays to move the arrays to a layout of its own.
    fn does_little_with_its_data(&self, scop: &Scop) -> Result<bool> {
        let most_dimensions = scop
            .arrays
            .iter()
            .map(|array| array.rank())
            .max()
            .unwrap_or(0);
        for statement in scop.statement_ids() {
            if scop[statement].iterators.len() <= most_dimensions {
                continue;
            }
            for access in scop.shared_accesses(statement) {
                let placement = self.partition.placement(statement);
                if access.subscripts.len() > 1
                    && distance(scop, &self.partition, placement, access)? == Distance::Far
                {
                    return Ok(false);
                }
            }
        }
        Ok(true)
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
        let reserve = Budget::left()
            .unwrap_or_default()
            .times(RESERVED_BUDGET_SHARE);
        let allowance = || match Budget::left() {
            Some(left) => left.minus(reserve).operations.min(MAX_CANDIDATE_OPERATIONS),
            None => MAX_CANDIDATE_OPERATIONS,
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
                        .is_none_or(|best| seconds < WINNING_TIME_FRACTION * best.seconds)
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

/// Other shapes for a plane of ranks, nearest to the squarest shape first. For 16 ranks, whose
/// squarest shape is 4 x 4, they are 2 x 8 and 8 x 2.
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

/// The array with the most dimensions that some statement reads while writing only arrays with
/// fewer, as `A` in `y[j] += A[i][j] * x[i]`. It may be cheaper to leave that array where it is and
/// to move the results.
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
fn cuttings(scop: &Scop, request: &Request, ranks: usize) -> Result<Vec<Cutting>> {
    let open = open_dimensions(scop, request)?;
    let choices = dimensions_to_cut(&open, request, ranks);
    let cutting = |dimensions: &[usize], cut| Cutting {
        grid: request.grid_for(dimensions.len()),
        dimensions: dimensions.to_vec(),
        cut,
    };
    let mut cuttings = Vec::new();
    for dimensions in &choices {
        cuttings.push(cutting(dimensions, Cut::Block));
    }
    // Blocks balance the work only if the instances form a box. Other shapes get cyclic cuts too.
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
                cuttings.push(cutting(dimensions, Cut::Cyclic(CYCLIC_CELL_SUBSCRIPTS)));
            }
        }
    }
    Ok(cuttings)
}

/// The choices of which `open` dimensions to cut. With a grid from the user, each choice has one
/// dimension for each axis. Otherwise the choices are the first dimension, the second, and both, and
/// on many ranks the first three.
fn dimensions_to_cut(open: &[usize], request: &Request, ranks: usize) -> Vec<Vec<usize>> {
    if let Some(grid) = &request.grid
        && grid.axes <= open.len()
    {
        return open
            .iter()
            .copied()
            .combinations(grid.axes)
            .take(MAX_DIMENSION_CHOICES)
            .collect();
    }
    match *open {
        [] => vec![vec![0]],
        [only] => vec![vec![only]],
        [first, second, third, ..] if ranks >= FEWEST_RANKS_IN_CUBE => {
            vec![vec![first], vec![first, second], vec![first, second, third]]
        }
        [first, second, ..] => vec![vec![first], vec![second], vec![first, second]],
    }
}
