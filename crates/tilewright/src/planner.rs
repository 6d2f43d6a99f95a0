//! One region from its model to a verified plan: privatise, distribute or map, tile, verify.

use tilewright_codegen::{self as codegen, Work};
use tilewright_comm::{Analysis, Candidate, Driver, HandSchedule, Setting};
use tilewright_gpu as gpu;
use tilewright_isl::with_budget;
use tilewright_model::verify::Program;
use tilewright_model::{self as model, Refusal, Scop, Span};
use tilewright_partition::{Grid, Request};
use tilewright_tiling::{self as tiling, Account, Strategy, Tiler};

use crate::input::{Contents, Input};
use crate::{Emit, Options, Target, Tiling, ranks};

/// What became of one region, and why.
pub struct Decision {
    pub original: Scop,
    pub work: Work,
    pub method: Method,
    pub account: Account,
    /// The distributions that the cost model looked at, best first.
    pub distributions: Vec<Candidate>,
    pub warnings: Vec<Refusal>,
}

/// The ways to order a region, from the most ambitious to the one that cannot fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// The strategy that was asked for, or the cost model's choice.
    Wanted,
    Affine,
    /// Tiles of the loops as they stand, where those are permutable.
    InPlace,
    Original,
    ByHand,
}

impl Method {
    pub fn name(self) -> &'static str {
        ["chosen", "affine", "in-place", "none", "by-hand"][self as usize]
    }
}

impl Decision {
    /// The most ambitious strategy that a part of the region got.
    pub fn method_name(&self) -> &'static str {
        let strategy = self.account.strategies.iter().max().filter(|_| self.method == Method::Wanted);
        strategy
            .map_or(if self.method == Method::Wanted { "none" } else { self.method.name() }, |strategy| strategy.name())
    }
}

/// isl operations for one stage: some seconds, and more for a larger region.
fn budget(scop: &Scop) -> u64 {
    20_000_000 + 1_000_000 * scop.statements.len() as u64
}

pub struct Planner<'a> {
    original: &'a Scop,
    options: Options,
    tiling: tiling::Options,
    program: Program,
    ranks: Option<(Analysis, Request, Setting)>,
    by_hand: Option<HandSchedule>,
    reasons: Vec<String>,
}

impl<'a> Planner<'a> {
    pub fn new(input: &Input, original: &'a Scop, options: &Options) -> model::Result<Self> {
        let options = &input.tuned(options);
        let (mut scop, has_ranks) = (original.clone(), options.target == Target::Mpi);
        if options.target.api().is_some() {
            let defined = if let Contents::C(file) = &input.contents { Some(&file.host.names) } else { None };
            codegen::check_portable(&scop, defined)?;
        }
        if has_ranks || options.target.api().is_some() {
            with_budget(budget(original), || scop.confine())?;
        }
        let (program, reasons) = match input.kernel() {
            Some(_) => (Program::original(scop), Vec::new()),
            None => with_budget(budget(original), || tiling::privatise(&scop))?,
        };
        let (scop, driver) = (
            program.scop(),
            if options.is_resident {
                Driver::Resident
            } else if input.kernel().is_some() || options.emit == Emit::Library {
                Driver::WholeProgram
            } else {
                Driver::DropIn
            },
        );
        let tiling = options.for_tiler(&input.sizes);
        let analyse = || -> model::Result<_> {
            let request = ranks::request(input, options)?;
            let setting = ranks::setting(input, scop, &request, input.network, tiling.reordering)?;
            Ok((Analysis::new(scop, &request, driver)?, request, setting))
        };
        let ranks = has_ranks.then(|| with_budget(budget(scop), analyse)).transpose()?;
        let schedule = input.kernel().and_then(|kernel| kernel.schedule.as_ref()).filter(|_| has_ranks);
        let grid = input.request.grid.clone().unwrap_or(Grid::open(1));
        let by_hand = schedule.map(|(schedule, span)| HandSchedule::read(scop, schedule, *span, grid)).transpose()?;
        Ok(Planner { original, options: options.clone(), tiling, program, ranks, by_hand, reasons })
    }

    /// Falls back to a simpler method when isl gives up or the verifier refuses, and says so.
    pub fn first_that_works<T>(mut self, print: &dyn Fn(&Work) -> model::Result<T>) -> model::Result<(Decision, T)> {
        let mut method = match self.options.tiling {
            _ if self.by_hand.is_some() => Method::ByHand,
            _ if self.options.schedule.is_some()
                && self.options.tile_sizes.is_empty()
                && self.tiling.strategy.is_none() =>
            {
                Method::Original
            }
            Tiling::None if self.options.tile_sizes.is_empty() => Method::Original,
            Tiling::None => Method::InPlace,
            Tiling::Affine => Method::Affine,
            _ => Method::Wanted,
        };
        let (mut budget_exceeded, mut warnings, mut is_ambitious) =
            (false, Vec::new(), self.ranks.is_some() && self.by_hand.is_none());
        loop {
            let printed =
                |decision: Decision| Ok((with_budget(budget(self.original), || print(&decision.work))?, decision));
            match self.plan(method, is_ambitious).and_then(printed) {
                Ok((text, mut decision)) => {
                    if decision.account.budget_exceeded {
                        warnings.push(
                            self.warning(
                                "isl gave up on a part of this region, which has a simpler schedule".to_owned(),
                            ),
                        );
                    }
                    decision.account.budget_exceeded |= budget_exceeded;
                    decision.warnings = warnings;
                    return Ok((decision, text));
                }
                Err(error @ (model::Error::Isl(_) | model::Error::Unverified(_)))
                    if is_ambitious || !matches!(method, Method::Original | Method::ByHand) =>
                {
                    let what = if matches!(error, model::Error::Isl(_)) {
                        "was given up"
                    } else {
                        "was refused by the verifier"
                    };
                    let message = format!(
                        "the {} {what}: {error}",
                        if is_ambitious {
                            "plan with large phases".to_owned()
                        } else {
                            format!("{} schedule", method.name())
                        }
                    );
                    budget_exceeded |= matches!(error, model::Error::Isl(_));
                    warnings.push(self.warning(message.clone()));
                    self.reasons.push(message);
                    if !std::mem::take(&mut is_ambitious) {
                        method = [Method::Affine, Method::InPlace, Method::Original][method as usize];
                    }
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn warning(&self, message: String) -> Refusal {
        let start = self.original.span.start;
        Refusal::new(
            Span::from(start..start + 1),
            message,
            "the result is still right; `tilewright explain` shows the schedule",
        )
    }

    fn plan(&self, method: Method, is_ambitious: bool) -> model::Result<Decision> {
        let (scop, options) = (self.program.scop(), &self.options);
        let strategy = match method {
            Method::Wanted => self.tiling.strategy,
            Method::Affine => Some(Strategy::Affine),
            _ => Some(Strategy::InPlace),
        };
        let (tiling, reordering) = (tiling::Options { strategy, ..self.tiling.clone() }, self.tiling.reordering);
        let (mut account, mut distributions) =
            (Account { reasons: self.reasons.clone(), ..Account::default() }, Vec::new());
        let mut arrange = |scop: &Scop, outer: &[_], part: &model::Tree, sizes: &[(String, i64)]| {
            let tiling = tiling::Options { sizes: sizes.to_vec(), ..tiling.clone() };
            let mut tiler = Tiler::new(scop, &tiling);
            let tree = if method == Method::Original { part.clone() } else { tiler.tile(outer, part)? };
            account.absorb(tiler.account);
            Ok(tree)
        };
        let mut of_device = Account::default();
        let work = with_budget(budget(scop), || -> model::Result<Work> {
            if let Some(api) = options.target.api() {
                let (may_reorder, may_stage) = (strategy != Some(Strategy::InPlace), method != Method::Original);
                let wishes = gpu::Options { tiling: &tiling, block: &options.block_size, may_reorder, may_stage };
                let mapping = gpu::map(&self.program, &wishes, &mut of_device)?;
                return Ok(Work::Device(Box::new(codegen::Offload::new(mapping, api)?)));
            }
            Ok(match (&self.ranks, self.by_hand.clone()) {
                (Some((analysis, ..)), Some(schedule)) => {
                    Work::Ranks(Box::new(schedule.verify(&self.program, analysis.clone(), reordering)?))
                }
                (Some((analysis, request, setting)), None) => {
                    let setting = Setting { is_ambitious, ..setting.clone() };
                    let scheme;
                    (scheme, distributions) = analysis.choose(scop, request, &setting)?;
                    Work::Ranks(Box::new(scheme.verify(&self.program, None, &setting, &mut arrange)?))
                }
                (None, _) => {
                    let plan = self.program.schedule(arrange(scop, &[], &scop.order, &tiling.sizes)?, reordering)?;
                    if options.target == Target::C { Work::Serial(plan) } else { Work::Threads(plan) }
                }
            })
        })?;
        account.absorb(of_device);
        Ok(Decision { original: self.original.clone(), work, method, account, distributions, warnings: Vec::new() })
    }
}
