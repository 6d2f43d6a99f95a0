//! The choice among the candidate [layouts](crate::layouts).
//!
//! Each candidate is cut into phases and has its time estimated, for as long as the budget lasts.
//!
//! The budget also decides whether a region is searched at all. If its dependences alone take much
//! of it, no candidate would finish, so the first candidate is taken and cut along the loops as
//! they stand.

use tilewright_isl::{Budget, with_budget};
use tilewright_model::{Dataflow, Error, Result, Scop};
use tilewright_partition::{Request, align};

use crate::analysis::{Analysis, Residence, may_travel};
use crate::cut::{Cutter, Dependences};
use crate::layouts::{Layout, cuttings};
use crate::policy::{Policy, ViewsOf};
use crate::scheme::Scheme;
use crate::setting::Setting;

/// The most isl operations for one candidate: a few seconds.
const MAX_CANDIDATE_OPERATIONS: u64 = 8_000_000;
/// The part of the budget that the search leaves for verifying and printing the scheme.
const RESERVED_BUDGET_SHARE: f64 = 0.55;
/// A later, less plain candidate wins only if it takes less than this fraction of the best time.
const WINNING_TIME_FRACTION: f64 = 0.97;

/// A partition that the search tried, as it is reported to the user.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Candidate {
    pub distributions: String,
    /// The estimated time, or `None` if isl gave up.
    pub seconds: Option<f64>,
    pub chosen: bool,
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

impl Candidate {
    fn sort_key(&self) -> f64 {
        if self.chosen {
            return 0.0;
        }
        self.seconds.unwrap_or(f64::INFINITY)
    }
}
