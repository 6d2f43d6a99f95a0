//! From a file's models to its text: each region is planned, verified and printed.

use std::collections::BTreeMap;

use tilewright_codegen::{self as codegen, Work};
use tilewright_frontend as frontend;
use tilewright_isl::{Job, fair_share, with_share};
use tilewright_model::{self as model, Refusal, Scop};

use crate::input::{Contents, Input};
pub use crate::planner::Decision;
use crate::planner::{Planner, Print};
use crate::{Compiled, Emit, Error, Options, Target, budget};

pub struct Translation {
    pub compiled: Compiled,
    pub regions: Vec<Decision>,
}

pub fn translate(input: &Input, options: &Options) -> Result<Translation, Error> {
    budget::for_planning(options.time_limit, &input.scops(), || {
        translate_within_budget(input, options)
    })
}

fn translate_within_budget(input: &Input, options: &Options) -> Result<Translation, Error> {
    let source = &input.source;
    let mut regions = Vec::new();
    let mut warnings: Vec<_> = left_alone(input).cloned().collect();
    let mut header = None;
    let timeouts = Job::current().timeouts();
    input.ranks(options.ranks, 1)?;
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
                return Err(input.error(
                    model::Error::unsupported(span, "this program uses MPI already", hint),
                    None,
                ));
            }
            let mut replaced = Vec::new();
            let mut kept = Vec::new();
            let mut ready = BTreeMap::new();
            for closed in file
                .host
                .closed_loops
                .iter()
                .filter(|_| options.target == Target::Mpi)
            {
                let inside = file
                    .regions
                    .iter()
                    .filter(|region| closed.span.contains(region.span))
                    .count();
                let share = 0.6 * fair_share(file.regions.len().div_ceil(inside.max(1)));
                if let Some(inside) =
                    with_share(share, || resident(input, file, closed.span, options))
                {
                    kept.push(closed.clone());
                    ready.extend(inside);
                }
            }
            for (number, region) in (1..)
                .zip(&file.regions)
                .filter(|(_, it)| !file.host.is_left_alone(it.span))
            {
                let share = fair_share(file.regions.len() + 1 - number);
                let model = region.model.as_ref().map_err(Clone::clone);
                match model.and_then(|(scop, site)| {
                    ready.remove(&number).map_or_else(
                        || {
                            with_share(share, || {
                                decide(input, scop, options, &|work| {
                                    codegen::region(source, site, work, number)
                                })
                            })
                        },
                        Ok,
                    )
                }) {
                    Ok((decision, text)) => {
                        regions.push(decision);
                        replaced.push(text);
                    }
                    Err(error) if options.keep_going || error.is_out_of_budget() => {
                        let refusal = error.into_refusal(Some(region.span));
                        warnings.push(Refusal {
                            message: format!("{}, so the region stays as it is", refusal.message),
                            ..refusal
                        });
                    }
                    Err(error) => return Err(input.error(error, Some(region.span))),
                }
            }
            codegen::splice(
                source,
                &file.host,
                &replaced,
                (options.target == Target::Mpi).then_some(&kept),
            )
        }
    };
    warnings.extend(
        regions
            .iter()
            .flat_map(|decision| decision.warnings.clone()),
    );
    if Job::current().timeouts() > timeouts {
        let message = "a time limit stopped isl, so another run may choose another schedule";
        warnings.push(Refusal::new(
            None,
            message,
            "the result is still right; `--tiling` names one to take, and --time-limit allows more",
        ));
    }
    warnings.sort_by_key(|warning| warning.span.map(|span| span.start));
    let warnings = warnings
        .iter()
        .map(|warning| warning.render(source, "warning"));
    let warnings = input.notes.iter().cloned().chain(warnings).collect();
    let kernels = (options.target == Target::Cuda)
        .then(|| codegen::cuda_kernels(regions.iter().map(|it| &it.work)));
    Ok(Translation {
        compiled: Compiled {
            code,
            header,
            kernels,
            warnings,
        },
        regions,
    })
}

/// Like [`translate`], and a kernel without bodies still gets its plan, beside the refusal to print it.
pub fn analyse(
    input: &Input,
    options: &Options,
) -> Result<(Vec<Decision>, Result<Compiled, Error>), Error> {
    let Some((scop, Err(refusal))) = input
        .kernel()
        .map(|kernel| (&kernel.scop, kernel.scop.require_bodies()))
    else {
        return translate(input, options).map(|it| (it.regions, Ok(it.compiled)));
    };
    let decision = plan_only(input, scop, options).map_err(|error| input.error(error, None))?;
    Ok((vec![decision], Err(input.error(refusal, Some(scop.span)))))
}

/// The regions of a closed loop by their numbers, if all of them can leave their arrays on the ranks.
fn resident(
    input: &Input,
    file: &frontend::File,
    closed: model::Span,
    options: &Options,
) -> Option<Vec<(usize, (Decision, codegen::Region))>> {
    let options = Options {
        is_resident: true,
        ..options.clone()
    };
    let plan = |(number, region): (usize, &frontend::Region)| {
        let (scop, site) = region
            .model
            .as_ref()
            .ok()
            .filter(|_| !file.host.is_left_alone(region.span))?;
        // What the call itself evaluates must not lie in an array either.
        let reads_memory = site
            .parameters
            .iter()
            .any(|value| value.contains(['[', '*', '.']) || value.contains("->"));
        let print = |work: &Work| codegen::region(&input.source, site, work, number);
        let (decision, text) = Planner::new(input, scop, &options)
            .and_then(|planner| planner.search(None, &print))
            .ok()?;
        let fits = !reads_memory
            && matches!(&decision.work, Work::Ranks(distributed) if distributed.is_in_boxes());
        fits.then_some((number, (decision, text)))
    };
    (1..)
        .zip(&file.regions)
        .filter(|(_, region)| closed.contains(region.span))
        .map(plan)
        .collect()
}

/// The file's one region as a function and its header.
fn library(input: &Input, options: &Options) -> Result<(Decision, (String, String)), Error> {
    require_models(input, options)?;
    if let Some(obstacle) = left_alone(input).next() {
        return Err(input.error(model::Error::Unsupported(obstacle.clone()), None));
    }
    let [scop] = input.scops()[..] else {
        let message = format!(
            "a library is made from one region, and this file has {}",
            input.scops().len()
        );
        return Err(input.error(
            model::Error::unsupported(None, message, "give each region a file of its own"),
            None,
        ));
    };
    // The caller's blocks are dense, however the file's own arrays lie.
    let mut scop = scop.clone();
    for array in scop.array_ids() {
        let is_unused = scop[array].storage == model::Storage::External
            && scop.accesses_to(array).next().is_none();
        scop[array].binding = None;
        scop[array].storage = if is_unused {
            model::Storage::Temporary
        } else {
            scop[array].storage
        };
    }
    let name = std::path::Path::new(&input.source.name)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let print = |work: &Work| match work {
        Work::Ranks(distributed) => codegen::library(&input.source, distributed, &name),
        _ => Err(model::Error::invalid(
            None,
            "only the mpi target writes a library",
            "add --target mpi",
        )),
    };
    let planned =
        Planner::new(input, &scop, options).and_then(|planner| planner.search(None, &print));
    planned.map_err(|error| input.error(error, Some(scop.span)))
}

/// Refuses a file of which a region has no model, unless such regions are to be left alone.
pub fn require_models(input: &Input, options: &Options) -> Result<(), Error> {
    let (Contents::C(file), false) = (&input.contents, options.keep_going) else {
        return Ok(());
    };
    let mut regions = file
        .regions
        .iter()
        .filter(|region| !file.host.is_left_alone(region.span));
    regions.try_for_each(|it| {
        it.model
            .as_ref()
            .map(drop)
            .map_err(|error| input.error(error.clone(), Some(it.span)))
    })
}

/// The directives of the user's own for which code stays as it is.
pub fn left_alone(input: &Input) -> impl Iterator<Item = &Refusal> {
    let host = if let Contents::C(file) = &input.contents {
        Some(&file.host)
    } else {
        None
    };
    host.into_iter()
        .flat_map(|host| &host.left_alone)
        .map(|(_, reason)| reason)
}

/// The plan of one region, for a command that prints no code.
pub fn plan_only(input: &Input, scop: &Scop, options: &Options) -> model::Result<Decision> {
    let planned = budget::for_planning(options.time_limit, &[scop], || {
        decide(input, scop, options, &|_| Ok(()))
    });
    planned.map(|(decision, ())| decision)
}

/// Plans a region and prints it. A region of a C file that cannot be distributed runs on rank 0,
/// and one that cannot go to a GPU stays on the CPU.
fn decide<T>(
    input: &Input,
    scop: &Scop,
    options: &Options,
    print: Print<T>,
) -> model::Result<(Decision, T)> {
    let (target, fate) = match options.target {
        Target::C | Target::OpenMp => {
            let planner = Planner::new(input, scop, options)?;
            return planner.search(planner.cheap_plan(print), print);
        }
        Target::Mpi if input.kernel().is_some() => {
            return Planner::new(input, scop, options)?.search(None, print);
        }
        Target::Mpi => (Target::OpenMp, "runs on rank 0 alone"),
        Target::OpenCl | Target::Cuda => (Target::C, "stays on the CPU"),
    };
    let on_one_process = Planner::new(
        input,
        scop,
        &Options {
            target,
            ..options.clone()
        },
    )?;
    let cheap = on_one_process.cheap_plan(print);
    let error = match with_share(0.9, || {
        Planner::new(input, scop, options)?.search(None, print)
    }) {
        Err(error) if !matches!(error, model::Error::Invalid(_)) => error,
        result => return result,
    };
    let (mut decision, text) = on_one_process.search(cheap, print)?;
    decision.rationale.budget_exceeded |= error.is_out_of_budget();
    let refusal = error.into_refusal(Some(scop.span));
    let message = format!("{}, so the region {fate}", refusal.message);
    decision.rationale.reasons.push(message.clone());
    decision.warnings.push(Refusal { message, ..refusal });
    Ok((decision, text))
}
