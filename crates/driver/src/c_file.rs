//! The regions of a C file, each planned and printed with its share of the budget.
//!
//! On ranks, a region that runs once scatters what it reads and gathers what it writes. If regions
//! follow each other, that is a waste:
//!
//! ```c
//! while (error > tolerance) {
//!     error = 0;
//! #pragma scop
//!     /* one sweep over A */
//! #pragma endscop
//! }
//! ```
//!
//! Such regions are *resident*: they leave their arrays on the ranks, until a host statement asks.

use std::cmp::Reverse;

use tilewright_c::{Choice, Language, Site};
use tilewright_codegen::{self as codegen, Work};
use tilewright_frontend as frontend;
use tilewright_isl::{fair_share, with_share};
use tilewright_model::{self as model, Refusal};

use crate::compilation::Compilation;
use crate::decision::{Decision, Declined, Printed};
use crate::error::Error;
use crate::input::Input;
use crate::options::{Options, Target, Tiling};
use crate::{fallback, fates, settings};

type PrintedRegion = Printed<codegen::RegionCode>;

/// What replaces the regions of a C file.
#[derive(Clone, Default)]
pub struct Replacements {
    pub regions: Vec<codegen::RegionCode>,
    pub declined: Vec<Declined>,
}

struct CFile<'a> {
    input: &'a Input,
    file: &'a frontend::File,
    options: &'a Options,
}

/// The decision and the code for each region that can be compiled, in the file's order.
pub fn plan_and_print(
    input: &Input,
    file: &frontend::File,
    compilation: &Compilation,
) -> Result<(Vec<Decision>, Replacements), Error> {
    let options = compilation.options();
    let c_file = CFile {
        input,
        file,
        options,
    };
    let mut replacements = Replacements::default();
    if options.target == Target::Mpi {
        c_file.refuse_use_of_mpi()?;
    }
    if settings::gpu_api(options).is_some() && input.language() == Language::Cpp {
        let error = model::Error::unsupported(
            file.regions.first().map(|region| region.span),
            "the targets for GPUs take C, and this is C++",
            "use --target openmp, or move the loops to a C file",
        );
        return Err(input.error(error, None));
    }

    let mut decisions = Vec::new();
    for (position, region) in file.regions.iter().enumerate() {
        if input.is_left_alone(region.span) {
            continue;
        }
        let outcome = c_file.region(position);
        let choice = region
            .model
            .as_ref()
            .map_or(Choice::Marked, |(_, site)| site.choice);
        let may_be_left = options.keep_going || choice != Choice::Marked;
        let reason = match outcome {
            Ok(printed) => match c_file.objection(position, &printed.decision) {
                Ok(None) => {
                    decisions.push(printed.decision);
                    replacements.regions.push(printed.code);
                    continue;
                }
                Ok(Some(objection)) => objection,
                Err(error) => error.into_refusal(Some(region.span)),
            },
            Err(error) if may_be_left || error.is_out_of_budget() => {
                error.into_refusal(Some(region.span))
            }
            Err(error) => return Err(input.error(error, Some(region.span))),
        };
        if choice != Choice::Automatic {
            let message = format!("{}, so the region stays as it is", reason.message);
            compilation.warn(Refusal {
                message,
                ..reason.clone()
            });
        }
        replacements.declined.push(Declined {
            position,
            span: region.span,
            reason,
        });
    }
    if let Some(refusal) = &file.host.refusal_of_whole
        && decisions.is_empty()
        && !options.keep_going
    {
        return Err(input.error(model::Error::Unsupported(refusal.clone()), None));
    }
    if let Some(warning) = heaviest_left_alone(file, &decisions) {
        compilation.warn(warning);
    }
    Ok((decisions, replacements))
}

/// A warning if the deepest nest without a model is at least as deep as all that were compiled.
fn heaviest_left_alone(file: &frontend::File, decisions: &[Decision]) -> Option<Refusal> {
    let compiled = decisions
        .iter()
        .map(|decision| decision.original.order.depth())
        .max();
    let left = file
        .host
        .left_loops
        .iter()
        .filter(|left| !left.holds_a_region);
    let heaviest = left.min_by_key(|left| (Reverse(left.depth), left.span.start))?;
    if heaviest.depth < compiled.unwrap_or(0) {
        return None;
    }
    let message = format!(
        "the deepest nest is left alone: {}",
        heaviest.reason.message
    );
    Some(Refusal {
        message,
        ..heaviest.reason.clone()
    })
}

impl CFile<'_> {
    fn refuse_use_of_mpi(&self) -> Result<(), Error> {
        let Some(span) = self.file.host.mpi_use else {
            return Ok(());
        };
        let error = model::Error::unsupported(
            span,
            "this program uses MPI already",
            "the mpi target starts and ends MPI itself: use --emit library, or --target openmp",
        );
        Err(self.input.error(error, None))
    }

    /// Why the original loops are better than this plan, if they are.
    fn objection(&self, position: usize, decision: &Decision) -> model::Result<Option<Refusal>> {
        let Ok((_, site)) = &self.file.regions[position].model else {
            return Ok(None);
        };
        let work = &decision.work;
        // Whoever marks a region and names an order or a target without threads gets just that.
        let is_left_to_us =
            self.options.target == Target::OpenMp && self.options.tiling == Tiling::Auto;
        if (is_left_to_us || site.choice != Choice::Marked)
            && let Some(span) = fates::loop_that_loses_threads(work, site)?
        {
            let message = "your OpenMP runs this loop on threads, and the plan would not";
            let hint = "for a sum in floating point, give --reassociate; `explain` without the directive lists the dependences";
            return Ok(Some(Refusal::new(span, message, hint)));
        }
        if site.choice != Choice::Marked && !fates::gains_anything(work)? {
            let message = "none of these loops can be tiled, or run on threads or in vectors";
            let hint = "for a sum in floating point, give --reassociate; if you mark it, `explain` lists the dependences";
            return Ok(Some(Refusal::new(site.span, message, hint)));
        }
        Ok(None)
    }

    fn region(&self, position: usize) -> model::Result<PrintedRegion> {
        let regions = &self.file.regions;
        let (scop, site) = regions[position].model.as_ref().map_err(Clone::clone)?;
        let print = |work: &Work| self.print(position, site, work);
        with_share(fair_share(regions.len() - position), || {
            fallback::plan_region(self.input, scop, self.options, &print)
        })
    }

    fn print(
        &self,
        position: usize,
        site: &Site,
        work: &Work,
    ) -> model::Result<codegen::RegionCode> {
        // The generated names count the regions from 1.
        codegen::region(&self.input.source, site, work, position + 1)
    }
}
