//! `--verify`: hands the final code of each region to the checker.
//!
//! The checker gets the original model and the tree that is printed. Of the plan it learns only
//! how the code is called, and the shapes of the arrays that privatisation has added.

use itertools::Itertools;
use tilewright_checker::{self as checker, Case, Entry, Failure, Ranks, Subject};
use tilewright_codegen::{self as codegen, Part, RegionCode, Work};
use tilewright_isl::off_the_clock;
use tilewright_model as model;

use crate::c_compiler::CC;
use crate::code::Code;
use crate::decision::Decision;
use crate::error::{Error, system_error};
use crate::input::Input;
use crate::options::{Options, Target};
use crate::settings;

/// The parts of the run-time that the checker's harness replaces: a GPU's driver, and `main`.
const SIMULATED: [Part; 6] = [
    Part::OpenCl,
    Part::Cuda,
    Part::Program,
    Part::Files,
    Part::Library,
    Part::Whole,
];

/// Checks the code of each decision. Returns a sentence for each, which says what was run.
pub fn verify(
    input: &Input,
    options: &Options,
    decisions: &[Decision],
    code: &Code,
) -> Result<Vec<String>, Error> {
    let compiler = CC.words().unwrap_or_default();
    let folder = tempfile::tempdir();
    let folder =
        folder.map_err(|error| system_error("cannot make a folder for --verify", &error))?;
    let mut runtime = code.runtime(input, options);
    runtime.parts.retain(|part| !SIMULATED.contains(part));
    runtime.hidden.clear();

    let mut reports = Vec::new();
    for (position, (decision, items)) in decisions.iter().zip(code.trees()).enumerate() {
        let planned = decision.work.plan().scop();
        let region = code.regions().get(position);
        let subject = Subject {
            original: &decision.original,
            planned,
            described: codegen::described(planned).collect(),
            items,
            declarations: runtime.declarations_with_hooks(),
            definitions: runtime.definitions(),
            entry: entry(
                &decision.work,
                region,
                (decisions.len() > 1).then_some(position + 1),
            ),
            ranks: ranks(&decision.work, options, region.is_some()),
            reordering: if decision.original.has_users_inexact_reduction() {
                model::Reordering::All
            } else {
                settings::reordering(options)
            },
            sizes: &input.sizes,
        };
        let outcome = off_the_clock(|| checker::check(&subject, &compiler, folder.path()));
        let cases = outcome.map_err(|failure| as_error(failure, input, decision))?;
        reports.push(report(input, decision, &cases));
    }
    Ok(reports)
}

fn entry<'a>(work: &Work, region: Option<&'a RegionCode>, number: Option<usize>) -> Entry<'a> {
    match (work, region) {
        (_, Some(region)) if work.is_resident() => Entry::ResidentRegion(&region.entry),
        (_, Some(region)) => Entry::Region(&region.entry),
        (Work::Ranks(..), None) => Entry::OnOwners(number),
        (_, None) => Entry::OnOneProcess,
    }
}

fn ranks(work: &Work, options: &Options, is_in_c_file: bool) -> Ranks {
    match work {
        Work::Ranks(distributed, _) => distributed
            .partition()
            .ranks
            .map_or(Ranks::Any, Ranks::Exactly),
        // The file starts MPI even if this region stays on rank 0.
        _ if is_in_c_file && options.target == Target::Mpi => Ranks::Exactly(1),
        _ => Ranks::None,
    }
}

fn report(input: &Input, decision: &Decision, cases: &[Case]) -> String {
    let (file, line) = input.source.location(decision.original.span.start);
    let runs = cases
        .iter()
        .map(|case| case.to_string())
        .unique()
        .join("; ");
    format!("{file}:{line}: note: verified on tags: {runs}")
}

fn as_error(failure: Failure, input: &Input, decision: &Decision) -> Error {
    let span = decision.original.span;
    let error = match failure {
        Failure::Wrong(reason) => {
            model::Error::Internal(format!("the generated code is wrong: {reason}"))
        }
        Failure::CannotCheck(reason) => model::Error::unsupported(
            span,
            format!("--verify cannot check this region: {reason}"),
            "if its sizes are macros, -D can make them smaller; or leave --verify out",
        ),
        Failure::Model(error) => error,
        Failure::System(error) => {
            return system_error("--verify cannot run the C compiler", &error);
        }
    };
    input.error(error, Some(span))
}
