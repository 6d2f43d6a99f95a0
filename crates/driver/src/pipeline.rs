//! The stages in order, from a file to its C.
//!
//! ```text
//! read                 Input::read     a model of each region
//! for each region      generate
//!   privatise          Planner::new    temporaries get a copy for each iteration
//!   for each attempt   search::best_plan, until one succeeds
//!     distribute       Planner::plan   for ranks; for a GPU, map to blocks and threads
//!     tile             Planner::plan   a new schedule tree
//!     verify           Planner::plan   the tree keeps every dependence
//!     print            codegen         the region's functions
//! check                verification    with `--verify`, the final code runs on tags
//! assemble             assemble        the files, with the regions' code and the run-time
//! ```
//!
//! Printing belongs to an attempt because isl may give up on generating the loops of an intricate
//! plan, and a simpler plan is then tried.

use tilewright_codegen::{self as codegen, Work};
use tilewright_isl::Job;
use tilewright_model::{self as model, Refusal, Scop};

use crate::budget::CommandBudget;
use crate::c_file;
use crate::code::{Code, Parts};
use crate::compilation::Compilation;
use crate::decision::{Decision, Declined};
use crate::error::Error;
use crate::fallback;
use crate::input::{Contents, Input};
use crate::library;
use crate::options::{Emit, Options};
use crate::verification;

/// A generated program.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Compiled {
    /// One self-contained C file. It is UTF-8 if the input was.
    pub code: Vec<u8>,
    /// The header of a library.
    pub header: Option<String>,
    /// For [`Target::Cuda`], a second file that `nvcc` builds together with the first. Its name
    /// must end in `.cu`.
    pub kernels: Option<String>,
    /// The run-time, if [`Options::runtime_header`] asks for it as a header of its own.
    pub runtime: Option<String>,
    /// Each as a compiler would print it.
    pub warnings: Vec<String>,
    /// With [`Options::verify`], a note for each region of the sizes at which it was checked.
    pub verified: Vec<String>,
}

/// A generated program, and the decision for each region that is compiled in it.
pub struct Translation {
    pub compiled: Compiled,
    pub decisions: Vec<Decision>,
    pub declined: Vec<Declined>,
}

/// The decisions for a file that may have no C.
pub struct Analysed {
    pub decisions: Vec<Decision>,
    pub declined: Vec<Declined>,
    /// The generated program, or why there is none.
    pub compiled: Result<Compiled, Error>,
}

/// Runs every stage after reading.
pub fn translate(input: &Input, compilation: &Compilation) -> Result<Translation, Error> {
    let (decisions, code) = generate(input, compilation)?;
    let mut compiled = assemble(input, compilation, &decisions, &code);
    let options = compilation.options();
    if options.verify {
        compilation.budget().grow_for_checking(decisions.len());
        compiled.verified = verification::verify(input, options, &decisions, &code)?;
    }
    Ok(Translation {
        compiled,
        decisions,
        declined: code.declined().to_vec(),
    })
}

/// The decision for each region that is compiled, and their code.
pub fn generate<'a>(
    input: &'a Input,
    compilation: &Compilation,
) -> Result<(Vec<Decision>, Code<'a>), Error> {
    compilation.budget().for_planning(&input.scops(), || {
        let earlier_timeouts = Job::current().timeouts();
        input.check_ranks(compilation.options().ranks)?;
        let (decisions, parts) = plan_and_print(input, compilation)?;
        warn_of_setbacks(&decisions, earlier_timeouts, compilation);
        Ok((decisions, Code(parts)))
    })
}

/// Like [`translate`], but a kernel whose statements have no bodies still gets its plan.
pub fn analyse(input: &Input, compilation: &Compilation) -> Result<Analysed, Error> {
    if let Some(kernel) = input.kernel()
        && let Err(refusal) = kernel.scop.require_bodies()
    {
        let decision = plan_only(input, &kernel.scop, compilation.options())
            .map_err(|error| input.error(error, None))?;
        return Ok(Analysed {
            decisions: vec![decision],
            declined: Vec::new(),
            compiled: Err(input.error(refusal, Some(kernel.scop.span))),
        });
    }
    let translation = translate(input, compilation)?;
    Ok(Analysed {
        decisions: translation.decisions,
        declined: translation.declined,
        compiled: Ok(translation.compiled),
    })
}

/// The plan of one region, for a command that prints no code. Its warnings stay in the decision.
pub fn plan_only(input: &Input, scop: &Scop, options: &Options) -> model::Result<Decision> {
    let print_nothing = |_: &Work| Ok(());
    let printed = CommandBudget::new(options.time_limit).for_planning(&[scop], || {
        fallback::plan_region(input, scop, options, &print_nothing)
    })?;
    Ok(printed.decision)
}

fn plan_and_print<'a>(
    input: &'a Input,
    compilation: &Compilation,
) -> Result<(Vec<Decision>, Parts<'a>), Error> {
    let options = compilation.options();
    if options.emit == Emit::Library {
        let (decisions, file) = library::plan_and_print(input, options)?;
        return Ok((decisions, Parts::Standalone(file)));
    }
    match &input.contents {
        Contents::Kernel(kernel) => {
            let print = |work: &Work| codegen::whole_program(&input.source, &kernel.program, work);
            let printed = fallback::plan_region(input, &kernel.scop, options, &print)
                .map_err(|error| input.error(error, Some(kernel.scop.span)))?;
            Ok((vec![printed.decision], Parts::Standalone(printed.code)))
        }
        Contents::C(file) => {
            for reason in input.reasons_to_leave_alone() {
                compilation.warn(reason.clone());
            }
            let (decisions, replacements) = c_file::plan_and_print(input, file, compilation)?;
            Ok((decisions, Parts::Regions(file, replacements)))
        }
    }
}

/// Warns of each plan that is simpler than was asked for, and if the clock has ended a search.
fn warn_of_setbacks(decisions: &[Decision], earlier_timeouts: usize, compilation: &Compilation) {
    for warning in decisions.iter().flat_map(|decision| &decision.warnings) {
        compilation.warn(warning.clone());
    }
    if Job::current().timeouts() > earlier_timeouts {
        compilation.warn(Refusal::new(
            None,
            "a time limit stopped isl, so another run may choose another schedule",
            "the result is still right; `--tiling` names one to take, and --time-limit allows more",
        ));
    }
}

/// Makes the files that the user gets.
pub fn assemble(
    input: &Input,
    compilation: &Compilation,
    decisions: &[Decision],
    code: &Code,
) -> Compiled {
    let options = compilation.options();
    let printed = code.print(input, options);
    let mut kernels = None;
    if crate::settings::gpu_api(options) == Some(codegen::Api::Cuda) {
        let offloads = decisions
            .iter()
            .flat_map(|decision| decision.work.offloads());
        kernels = Some(codegen::cuda_kernels(offloads));
    }
    let mut warnings = input.notes.clone();
    warnings.extend(compilation.take_warnings(&input.source));
    Compiled {
        code: printed.code,
        header: printed.header,
        kernels,
        runtime: printed.runtime,
        warnings,
        verified: Vec::new(),
    }
}
