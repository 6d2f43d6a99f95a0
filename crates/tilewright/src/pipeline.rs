//! From a file's models to its text: each region is planned, verified and printed.

use std::collections::BTreeMap;

use tilewright_codegen::{self as codegen, Work};
use tilewright_frontend as frontend;
use tilewright_isl::Job;
use tilewright_model::{self as model, Refusal, Scop};

use crate::input::{Contents, Input};
pub use crate::planner::Decision;
use crate::planner::Planner;
use crate::{Compiled, Emit, Error, Options, Target};

pub struct Translation {
    pub compiled: Compiled,
    pub regions: Vec<Decision>,
}

pub fn translate(input: &Input, options: &Options) -> Result<Translation, Error> {
    let (source, mut regions, mut warnings) = (&input.source, Vec::new(), Vec::new());
    let (mut header, timeouts) = (None, Job::current().timeouts());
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
                return Err(input.error(model::Error::unsupported(span, "this program uses MPI already", hint), None));
            }
            let (mut replaced, mut kept, mut ready) = (Vec::new(), Vec::new(), BTreeMap::new());
            for closed in file.host.closed_loops.iter().filter(|_| options.target == Target::Mpi) {
                if let Some(inside) = resident(input, file, *closed, options) {
                    kept.push(*closed);
                    ready.extend(inside);
                }
            }
            for (number, region) in (1..).zip(&file.regions) {
                let model = region.model.as_ref().map_err(Clone::clone);
                match model.and_then(|(scop, site)| {
                    ready.remove(&number).map_or_else(
                        || decide(input, scop, options, &|work| codegen::region(source, site, work, number)),
                        Ok,
                    )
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
            codegen::splice(source, &file.host, &replaced, (options.target == Target::Mpi).then_some(&kept))
        }
    };
    warnings.extend(regions.iter().flat_map(|decision| decision.warnings.clone()));
    if Job::current().timeouts() > timeouts {
        let message = "a time limit stopped isl, so another run may choose another schedule";
        warnings.push(Refusal::new(None, message, "the result is still right; `--tiling` names one to take"));
    }
    warnings.sort_by_key(|warning| warning.span.map(|span| span.start));
    let warnings = warnings.iter().map(|warning| warning.render(source, "warning"));
    let warnings = input.notes.iter().cloned().chain(warnings).collect();
    let kernels = (options.target == Target::Cuda).then(|| codegen::cuda_kernels(regions.iter().map(|it| &it.work)));
    Ok(Translation { compiled: Compiled { code, header, kernels, warnings }, regions })
}

/// Like [`translate`], and a kernel without bodies still gets its plan, beside the refusal to print it.
pub fn analyse(input: &Input, options: &Options) -> Result<(Vec<Decision>, Result<Compiled, Error>), Error> {
    let Some((scop, Err(refusal))) = input.kernel().map(|kernel| (&kernel.scop, kernel.scop.require_bodies())) else {
        return translate(input, options).map(|it| (it.regions, Ok(it.compiled)));
    };
    let (decision, ()) = decide(input, scop, options, &|_| Ok(())).map_err(|error| input.error(error, None))?;
    Ok((vec![decision], Err(input.error(refusal, Some(scop.span)))))
}

/// The regions of a closed loop by their numbers, if all of them can leave their arrays on the ranks.
fn resident(
    input: &Input,
    file: &frontend::File,
    closed: model::Span,
    options: &Options,
) -> Option<Vec<(usize, (Decision, codegen::Region))>> {
    let options = Options { is_resident: true, ..options.clone() };
    let plan = |(number, region): (usize, &frontend::Region)| {
        let (scop, site) = region.model.as_ref().ok()?;
        // What the call itself evaluates must not lie in an array either.
        let reads_memory = site.parameters.iter().any(|value| value.contains(['[', '*', '.']) || value.contains("->"));
        let print = |work: &Work| codegen::region(&input.source, site, work, number);
        let (decision, text) =
            Planner::new(input, scop, &options).and_then(|planner| planner.first_that_works(&print)).ok()?;
        let fits = !reads_memory && matches!(&decision.work, Work::Ranks(distributed) if distributed.is_in_boxes());
        fits.then_some((number, (decision, text)))
    };
    (1..).zip(&file.regions).filter(|(_, region)| closed.contains(region.span)).map(plan).collect()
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
