//! Which target a region gets.
//!
//! Usually that is the one that was asked for. But a region of a C file that cannot be distributed
//! runs on rank 0 alone, and a region that cannot go to a GPU stays on the CPU. The user gets a
//! warning, and the rest of the file is compiled as asked.

use tilewright_isl::with_share;
use tilewright_model::{self as model, Refusal, Scop};

use crate::decision::{Print, Printed};
use crate::input::Input;
use crate::options::{Options, Target};
use crate::planner::Planner;
use crate::{ranks, search};

/// The part of the remaining budget that the wanted target may spend. The fallback gets the rest.
const WANTED_TARGET_SHARE: f64 = 0.9;

/// A target on one process that stands in for another.
struct Fallback {
    target: Target,
    /// Ends the warning's sentence "..., so the region ...".
    fate: &'static str,
}

/// Plans a region and prints it, for the wanted target if that can be done.
pub fn plan_region<Code>(
    input: &Input,
    scop: &Scop,
    options: &Options,
    print: Print<Code>,
) -> model::Result<Printed<Code>> {
    let residence = ranks::residence(input, scop, options)?;
    let planner_for = |options: &Options| Planner::new(input, scop, options, residence);
    let plan_as_wanted = || search::best_plan(&planner_for(options)?, None, print);

    let fallback = match options.target {
        Target::C | Target::OpenMp => {
            let planner = planner_for(options)?;
            let reserve = search::cheap_plan(&planner, print);
            return search::best_plan(&planner, reserve, print);
        }
        // A kernel file's arrays are distributed from the start, so rank 0 never has them whole.
        Target::Mpi if input.kernel().is_some() => return plan_as_wanted(),
        Target::Mpi => Fallback {
            target: Target::OpenMp,
            fate: "runs on rank 0 alone",
        },
        Target::OpenCl | Target::Cuda => Fallback {
            target: Target::C,
            fate: "stays on the CPU",
        },
    };

    // The cheap plan comes first, while there is budget for it.
    let on_one_process = planner_for(&Options {
        target: fallback.target,
        ..options.clone()
    })?;
    let reserve = search::cheap_plan(&on_one_process, print);
    let obstacle = match with_share(WANTED_TARGET_SHARE, plan_as_wanted) {
        Ok(printed) => return Ok(printed),
        // The user asked for something that is wrong, and has to hear of it.
        Err(error @ model::Error::Invalid(_)) => return Err(error),
        Err(error) => error,
    };

    let mut printed = search::best_plan(&on_one_process, reserve, print)?;
    let decision = &mut printed.decision;
    decision.rationale.budget_exceeded |= obstacle.is_out_of_budget();
    let refusal = obstacle.into_refusal(Some(scop.span));
    let message = format!("{}, so the region {}", refusal.message, fallback.fate);
    decision.rationale.reasons.push(message.clone());
    decision.warnings.push(Refusal { message, ..refusal });
    Ok(printed)
}
