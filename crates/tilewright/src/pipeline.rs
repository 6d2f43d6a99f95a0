//! From models to C: privatise, distribute, tile, verify, print.

use tilewright_codegen::{self as codegen, Work};
use tilewright_comm::{Analysis, Candidate, Driver, HandSchedule, Setting};
use tilewright_gpu as gpu;
use tilewright_isl::with_budget;
use tilewright_model::verify::Program;
use tilewright_model::{self as model, Refusal, Scop, Span};
use tilewright_partition::{Grid, Request};
use tilewright_tiling::{self as tiling, Account, Strategy, Tiler};

use crate::input::{Contents, Input};
use crate::{Compiled, Emit, Error, Options, Target, Tiling, ranks};

pub struct Translation {
    pub compiled: Compiled,
    pub regions: Vec<Decision>,
}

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

pub fn translate(input: &Input, options: &Options) -> Result<Translation, Error> {
    let (source, mut regions, mut warnings) = (&input.source, Vec::new(), Vec::new());
    let mut header = None;
    let code = match &input.contents {
        _ if options.emit == Emit::Library => {
            let (decision, (code, interface)) = library(input, options)?;
            regions.push(decision);
            header = Some(interface);
            code.into_bytes()
        }
        Contents::Kernel(kernel) => {
            let print = |work: &Work| codegen::whole_program(source, &kernel.program, work);
            let (decision, code) = decide(input, &kernel.scop, options, &print)
                .map_err(|error| input.error(error, Some(kernel.scop.span)))?;
            regions.push(decision);
            code.into_bytes()
        }
        Contents::C(file) => {
            if let Some(span) = file.host.mpi_use.filter(|_| options.target == Target::Mpi) {
                let hint = "the mpi target starts and ends MPI itself: use --emit library, or --target openmp";
                return Err(input.error(model::Error::unsupported(span, "this program uses MPI already", hint), None));
            }
            let mut replaced = Vec::new();
            for (number, region) in (1..).zip(&file.regions) {
                let model = region.model.as_ref().map_err(Clone::clone);
                match model.and_then(|(scop, site)| {
                    decide(input, scop, options, &|work| codegen::region(source, site, work, number))
                }) {
                    Ok((decision, text)) => {
                        regions.push(decision);
                        replaced.push(text);
                    }
                    Err(error) if options.keep_going => {
                        let refusal = error.into_refusal(Some(region.span));
                        warnings.push(Refusal {
                            message: format!("{}, so the region stays as it is", refusal.message),
                            ..refusal
                        });
                    }
                    Err(error) => return Err(input.error(error, Some(region.span))),
                }
            }
            codegen::splice(source, &file.host, &replaced, options.target == Target::Mpi)
        }
    };
    warnings.extend(regions.iter().flat_map(|decision| decision.warnings.clone()));
    warnings.sort_by_key(|warning| warning.span.map(|span| span.start));
    let warnings = warnings.iter().map(|warning| warning.render(source, "warning"));
    let warnings = input.notes.iter().cloned().chain(warnings).collect();
    let kernels = (options.target == Target::Cuda).then(|| codegen::cuda_kernels(regions.iter().map(|it| &it.work)));
    Ok(Translation { compiled: Compiled { code, header, kernels, warnings }, regions })
}

/// The file's one region as a function and its header.
fn library(input: &Input, options: &Options) -> Result<(Decision, (String, String)), Error> {
    require_models(input, options)?;
    let [scop] = input.scops()[..] else {
        let message = format!("a library is made from one region, and this file has {}", input.scops().len());
        return Err(input.error(model::Error::unsupported(None, message, "give each region a file of its own"), None));
    };
    // The caller's blocks are dense, however the file's own arrays lie.
    let mut scop = scop.clone();
    for array in scop.array_ids() {
        let is_unused = scop[array].storage == model::Storage::External && scop.accesses_to(array).next().is_none();
        scop[array].binding = None;
        scop[array].storage = if is_unused { model::Storage::Temporary } else { scop[array].storage };
    }
    let name = std::path::Path::new(&input.source.name).file_stem().unwrap_or_default().to_string_lossy();
    let print = |work: &Work| match work {
        Work::Ranks(distributed) => codegen::library(&input.source, distributed, &name),
        _ => Err(model::Error::invalid(None, "only the mpi target writes a library", "add --target mpi")),
    };
    let planned = Planner::new(input, &scop, options).and_then(|planner| planner.first_that_works(&print));
    planned.map_err(|error| input.error(error, Some(scop.span)))
}

/// Refuses a file of which a region has no model, unless such regions are to be left alone.
pub fn require_models(input: &Input, options: &Options) -> Result<(), Error> {
    let (Contents::C(file), false) = (&input.contents, options.keep_going) else { return Ok(()) };
    let mut regions = file.regions.iter();
    regions.try_for_each(|it| it.model.as_ref().map(drop).map_err(|error| input.error(error.clone(), Some(it.span))))
}

/// Plans a region and prints it. A region of a C file that cannot be distributed runs on rank 0,
/// and one that cannot go to a GPU stays on the CPU.
pub fn decide<T>(
    input: &Input,
    scop: &Scop,
    options: &Options,
    print: &dyn Fn(&Work) -> model::Result<T>,
) -> model::Result<(Decision, T)> {
    let fallback = match options.target {
        Target::Mpi if input.kernel().is_none() => Some((Target::OpenMp, "runs on rank 0 alone")),
        target => target.api().map(|_| (Target::C, "stays on the CPU")),
    };
    match (Planner::new(input, scop, options).and_then(|planner| planner.first_that_works(print)), fallback) {
        (Err(error), Some((target, fate))) if !matches!(error, model::Error::Invalid(_)) => {
            let (mut decision, text) = decide(input, scop, &Options { target, ..options.clone() }, print)?;
            decision.account.budget_exceeded |= error.is_out_of_budget();
            let refusal = error.into_refusal(Some(scop.span));
            let message = format!("{}, so the region {fate}", refusal.message);
            decision.account.reasons.push(message.clone());
            decision.warnings.push(Refusal { message, ..refusal });
            Ok((decision, text))
        }
        (result, _) => result,
    }
}

struct Planner<'a> {
    original: &'a Scop,
    options: &'a Options,
    tiling: tiling::Options,
    program: Program,
    ranks: Option<(Analysis, Request, Setting)>,
    by_hand: Option<HandSchedule>,
    reasons: Vec<String>,
}

impl<'a> Planner<'a> {
    fn new(input: &Input, original: &'a Scop, options: &'a Options) -> model::Result<Self> {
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
            if input.kernel().is_some() || options.emit == Emit::Library {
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
        Ok(Planner { original, options, tiling, program, ranks, by_hand, reasons })
    }

    /// Falls back to a simpler method when isl gives up or the verifier refuses, and says so.
    fn first_that_works<T>(mut self, print: &dyn Fn(&Work) -> model::Result<T>) -> model::Result<(Decision, T)> {
        let mut method = match self.options.tiling {
            _ if self.by_hand.is_some() => Method::ByHand,
            Tiling::Auto if self.options.schedule.is_some() && self.options.tile_sizes.is_empty() => Method::Original,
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
        let (scop, options) = (self.program.scop(), self.options);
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
