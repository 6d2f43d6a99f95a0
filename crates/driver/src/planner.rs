//! One region from its model to a verified plan.
//!
//! [`Planner::new`] does what every plan needs: it privatises scalars and arrays, and for ranks it
//! analyses which instances share data. [`Planner::plan`] then makes one plan by one method. Which
//! methods are tried, and in what order, is the business of [`search`](crate::search).

use tilewright_codegen::{self as codegen, Api, Offload, Stay, Work};
use tilewright_comm::{
    Analysis, Arrangement, Distributed, Granularity, HandSchedule, Residence, Setting,
};
use tilewright_gpu as gpu;
use tilewright_isl::with_share;
use tilewright_model::verify::{Plan, Program};
use tilewright_model::{self as model, Loop, Mode, Path, Scop, Tree};
use tilewright_partition::{Grid, Request};
use tilewright_tiling::{self as tiling, Rationale, Strategy};

use crate::decision::{Decision, Method};
use crate::input::Input;
use crate::options::{Options, Target, Tiling};
use crate::privatise::privatise;
use crate::{ranks, settings};

/// The part of a plan's budget that the fusion of pipelines may spend.
const FUSING_SHARE: f64 = 0.3;
/// The part of what is left that a plan without copy-backs may spend.
const COPY_BACKS_SHARE: f64 = 0.55;
/// The part of a plan's remaining budget that the tiler may spend. The verifier needs the rest.
const TILING_SHARE: f64 = 0.85;

pub struct Planner<'a> {
    pub original: &'a Scop,
    /// The line on which the region starts.
    pub line: usize,
    options: Options,
    tiling: tiling::Options,
    /// The region after privatisation.
    program: Program,
    /// What the user's script made of the region.
    scripted: Option<Plan>,
    placement: Placement,
    /// What was privatised, or why nothing was.
    pub privatisation_notes: Vec<String>,
}

/// Where the region will run, with what planning for that place needs.
enum Placement {
    OneThread,
    Threads,
    Ranks(Box<Ranks>),
    Gpu(Api, Stay),
}

struct Ranks {
    analysis: Analysis,
    request: Request,
    setting: Setting,
    by_hand: Option<HandSchedule>,
}

/// How one plan is to be made.
#[derive(Clone, Copy)]
pub struct Recipe {
    pub method: Method,
    pub variant: Variant,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    Usual,
    /// A phase on ranks may span several steps of the outer loops.
    LargePhases,
    /// The user's tile sizes are ignored, since the plan has to be cheap.
    Untiled,
}

impl<'a> Planner<'a> {
    /// `residence` says where the arrays are before and after the region, if it runs on ranks.
    pub fn new(
        input: &Input,
        original: &'a Scop,
        options: &Options,
        residence: Residence,
    ) -> model::Result<Self> {
        let options = input.tuned(options);
        let scop = portable_model(input, original, &options)?;
        let tiling = settings::for_tiler(&options, &input.sizes);
        let (program, privatisation_notes) = privatise(scop, input.kernel().is_some(), &tiling)?;
        let stay = match residence {
            Residence::Resident => Stay::UntilHooksAsk,
            Residence::RankZero | Residence::Owners => Stay::OneCall,
        };
        let placement = match options.target {
            Target::C => Placement::OneThread,
            Target::OpenMp => Placement::Threads,
            Target::OpenCl => Placement::Gpu(Api::OpenCl, stay),
            Target::Cuda => Placement::Gpu(Api::Cuda, stay),
            Target::Mpi => {
                let ranks = Ranks::analyse(input, program.scop(), &options, residence)?;
                Placement::Ranks(Box::new(ranks))
            }
        };
        Ok(Planner {
            original,
            line: input.line_of(original.span),
            tiling,
            options,
            program,
            scripted: input.scripted_plan(original).cloned(),
            placement,
            privatisation_notes,
        })
    }

    /// Distributes or maps the region, tiles it, and verifies the result.
    pub fn plan(&self, recipe: Recipe) -> model::Result<Decision> {
        let method = recipe.method;
        let tiling = self.tiling_options(recipe);
        let scop = self.program.scop();
        let mut rationale = Rationale {
            reasons: self.privatisation_notes.clone(),
            ..Rationale::default()
        };
        let mut distributions = Vec::new();

        let work = match &self.placement {
            Placement::OneThread => {
                Work::Serial(self.tile_and_verify(method, &tiling, &mut rationale)?)
            }
            Placement::Threads => {
                Work::Threads(self.tile_and_verify(method, &tiling, &mut rationale)?)
            }
            Placement::Gpu(api, stay) => {
                let mapping = self.map_to_gpu(&self.program, method, &tiling, &mut rationale)?;
                Work::Device(Box::new(Offload::new(mapping, *api, *stay)?))
            }
            Placement::Ranks(ranks) => {
                let distributed = if let Some(schedule) = ranks.by_hand.clone() {
                    schedule.verify(&self.program, ranks.analysis.clone(), tiling.reordering)?
                } else {
                    let setting = Setting {
                        is_ambitious: recipe.variant == Variant::LargePhases,
                        ..ranks.setting.clone()
                    };
                    let (scheme, candidates) =
                        ranks.analysis.choose(scop, &ranks.request, &setting)?;
                    distributions = candidates;
                    let mut tile_phase = |phase: Arrangement| {
                        if setting.has_devices {
                            return Ok(phase.part.clone());
                        }
                        tile_phase(phase, method, &tiling, &mut rationale)
                    };
                    scheme.verify(&self.program, &setting, &mut tile_phase)?
                };
                let offloads = self.map_phases(&distributed, method, &tiling, &mut rationale)?;
                Work::Ranks(Box::new(distributed), offloads)
            }
        };
        Ok(Decision {
            original: self.original.clone(),
            work,
            method,
            rationale,
            distributions,
            warnings: Vec::new(),
        })
    }

    fn tile_and_verify(
        &self,
        method: Method,
        tiling: &tiling::Options,
        rationale: &mut Rationale,
    ) -> model::Result<Plan> {
        if let (Method::Script, Some(plan)) = (method, &self.scripted) {
            return Ok(plan.clone());
        }
        let mut reasons = Rationale::default();
        if let Some((program, tree)) =
            tiling::tile_with_snapshots(&self.program, tiling, &mut reasons)?
        {
            rationale.absorb(reasons);
            return program.schedule(tree, tiling.reordering);
        }
        let fused = with_share(FUSING_SHARE, || {
            tiling::fuse_pipelines(&self.program, tiling)
        });
        let program = fused.as_ref().unwrap_or(&self.program);
        let scop = program.scop();
        let mut tree = tile(scop, &[], &scop.order, method, tiling, rationale)?;
        if settings::keeps_schedule(&self.options) {
            tree = tiling::with_roles(&tree)?;
        }
        let tree = tiling::with_wanted_levels(scop, tiling, &tree, rationale)?;
        // A search that ran out before it had anything would displace the cheap plan.
        let is_marked = |path: &Path| path.loops().any(|around| around.mode != Mode::Sequential);
        let has_nothing = tree.tiled_depth() == 0 && !tree.paths().iter().any(is_marked);
        let is_search = matches!(method, Method::Wanted | Method::Affine | Method::InPlace);
        if is_search && rationale.budget_exceeded && has_nothing {
            return Err(tilewright_isl::Error::Budget.into());
        }
        let usual = program.schedule(tree, tiling.reordering)?;
        // This comes last, so that it can only spend what the usual plan has left.
        let mut reasons = Rationale {
            reasons: self.privatisation_notes.clone(),
            ..Rationale::default()
        };
        match with_share(COPY_BACKS_SHARE, || {
            self.without_copy_backs(tiling, &mut reasons)
        }) {
            Ok(Some(plan)) => {
                *rationale = reasons;
                Ok(plan)
            }
            _ => Ok(usual),
        }
    }

    /// The plan in which two arrays take turns, if a time loop copies its result back.
    fn without_copy_backs(
        &self,
        tiling: &tiling::Options,
        rationale: &mut Rationale,
    ) -> model::Result<Option<Plan>> {
        let Some((program, tree)) =
            tiling::tile_without_copy_backs(&self.program, tiling, rationale)?
        else {
            return Ok(None);
        };
        if rationale.budget_exceeded {
            return Ok(None);
        }
        program.schedule(tree, tiling.reordering).map(Some)
    }

    /// The kernels of each phase, if the ranks have devices.
    fn map_phases(
        &self,
        distributed: &Distributed,
        method: Method,
        tiling: &tiling::Options,
        rationale: &mut Rationale,
    ) -> model::Result<Vec<Offload>> {
        let Some(api) = settings::gpu_api(&self.options) else {
            return Ok(Vec::new());
        };
        if distributed.by_hand().is_some() {
            let message = "a schedule of Send and Receive by hand runs on processors";
            return Err(model::Error::invalid(None, message, "leave --device out"));
        }
        let mut offloads = Vec::new();
        for number in 0..distributed.phases().len() {
            let share = Program::original(codegen::share_of_block(distributed, number)?);
            let mapping = self.map_to_gpu(&share, method, tiling, rationale)?;
            offloads.push(Offload::new(mapping, api, Stay::UntilSent)?);
        }
        Ok(offloads)
    }

    fn map_to_gpu(
        &self,
        program: &Program,
        method: Method,
        tiling: &tiling::Options,
        rationale: &mut Rationale,
    ) -> model::Result<gpu::Mapping> {
        let options = gpu::Options {
            tiling,
            block: &self.options.block_size,
            may_reorder: tiling.strategy != Some(Strategy::InPlace),
            may_stage: matches!(method, Method::Wanted | Method::Affine | Method::InPlace),
            is_phase: self.is_for_ranks(),
        };
        let mut of_mapping = Rationale::default();
        let mapping = gpu::map(program, &options, &mut of_mapping)?;
        rationale.absorb(of_mapping);
        Ok(mapping)
    }

    fn tiling_options(&self, recipe: Recipe) -> tiling::Options {
        let mut tiling = self.tiling.clone();
        match recipe.method {
            Method::Wanted => {}
            Method::Affine => tiling.strategy = Some(Strategy::Affine),
            _ => tiling.strategy = Some(Strategy::InPlace),
        }
        if recipe.variant == Variant::Untiled {
            tiling.tile_sizes.clear();
        }
        tiling
    }

    /// The method that the options ask for.
    pub fn wanted_method(&self) -> Method {
        if let Placement::Ranks(ranks) = &self.placement
            && ranks.by_hand.is_some()
        {
            return Method::ByHand;
        }
        if self.scripted.is_some() {
            return Method::Script;
        }
        if settings::keeps_schedule(&self.options) {
            return Method::InOrder;
        }
        match self.options.tiling {
            Tiling::None if self.has_tile_sizes() => Method::InPlace,
            Tiling::None => Method::Original,
            Tiling::Affine => Method::Affine,
            _ => Method::Wanted,
        }
    }

    pub fn has_tile_sizes(&self) -> bool {
        !self.options.tile_sizes.is_empty()
    }

    pub fn is_for_ranks(&self) -> bool {
        matches!(self.placement, Placement::Ranks(_))
    }
}

impl Ranks {
    fn analyse(
        input: &Input,
        scop: &Scop,
        options: &Options,
        residence: Residence,
    ) -> model::Result<Ranks> {
        let request = ranks::request(input, options)?;
        let setting = ranks::setting(input, scop, &request, options)?;
        let analysis = Analysis::new(scop, &request, residence)?;
        let mut by_hand = None;
        if let Some(kernel) = input.kernel()
            && let Some((schedule, span)) = &kernel.schedule
        {
            let grid = input.request.grid.clone().unwrap_or(Grid::open(1));
            by_hand = Some(HandSchedule::read(scop, schedule, *span, grid)?);
        }
        Ok(Ranks {
            analysis,
            request,
            setting,
            by_hand,
        })
    }
}

/// The model, made fit for a target that has to copy arrays into another memory.
fn portable_model(input: &Input, original: &Scop, options: &Options) -> model::Result<Scop> {
    let mut scop = original.clone();
    let is_gpu = settings::gpu_api(options).is_some();
    if is_gpu {
        let users_names = input.host().map(|host| &host.names);
        codegen::check_portable(&scop, users_names)?;
        scop.confine(model::Existing::FromStartOfRow)?;
    } else if options.target == Target::Mpi {
        // The triangular tables that need more run faster on rank 0 alone than in a pipeline of ranks.
        scop.confine(model::Existing::Touched)?;
    }
    Ok(scop)
}

/// A new order for a phase, which is a program of its own with the sizes of one rank's block.
fn tile_phase(
    phase: Arrangement,
    method: Method,
    tiling: &tiling::Options,
    rationale: &mut Rationale,
) -> model::Result<Tree> {
    let mut tiling = tiling::Options {
        sizes: phase.sizes.to_vec(),
        ..tiling.clone()
    };
    match phase.granularity {
        Granularity::Block => {}
        Granularity::Strip => {
            tiling.threads = false;
            tiling.is_in_tile = tiling.tile_sizes.is_empty();
        }
        Granularity::Slab => {
            tiling.threads = false;
            tiling.is_in_tile = true;
            // The phase's own order is the one that `explain` is about.
            let unreported = &mut Rationale::default();
            return tiling::in_order(phase.scop, &tiling, phase.outer, phase.part, unreported);
        }
    }
    tile(
        phase.scop,
        phase.outer,
        phase.part,
        method,
        &tiling,
        rationale,
    )
}

/// A new order for `part`, which lies inside the loops `outer`. It is not verified yet.
fn tile(
    scop: &Scop,
    outer: &[Loop],
    part: &Tree,
    method: Method,
    tiling: &tiling::Options,
    rationale: &mut Rationale,
) -> model::Result<Tree> {
    with_share(TILING_SHARE, || match method {
        Method::Original => Ok(part.clone()),
        Method::InOrder => tiling::in_order(scop, tiling, outer, part, rationale),
        _ => tiling::tile(scop, tiling, outer, part, rationale),
    })
}
