//! The search for the best plan that the budget allows.
//!
//! A cheap plan comes first: the original order, parallel where it can be. The search for a better
//! one then has a share of the budget, and whenever it fails there is something to fall back on.
//!
//! With the default options and threads, the attempts are these:
//!
//! ```text
//! in-order   the cheap plan, kept in reserve
//! chosen     the cost model's choice; usually the search ends here
//! affine     if the verifier refused that
//! in-place   if that failed too, or if isl gave up
//! ```

use itertools::Itertools;
use tilewright_isl::with_share;
use tilewright_model::{self as model, Refusal, Span};

use crate::decision::{Decision, Method, Print, Printed};
use crate::planner::{Planner, Recipe, Variant};
use crate::progress;

// Each share is a part of what is left of the budget when the attempt starts.
const CHEAP_SHARE: f64 = 0.9;
const LARGE_PHASES_SHARE: f64 = 0.75;
const WANTED_SHARE: f64 = 0.8;
const SIMPLER_SHARE: f64 = 0.6;
const ALL_THAT_IS_LEFT: f64 = 1.0;

/// The part of an attempt's share that is for planning. Printing gets the rest.
const PLANNING_SHARE: f64 = 0.85;
/// The same for the original order, in which there is little to plan.
const IN_ORDER_PLANNING_SHARE: f64 = 0.4;

/// One way to plan, and the part of the remaining budget that it may have.
#[derive(Clone, Copy)]
struct Attempt {
    recipe: Recipe,
    share: f64,
}

impl Attempt {
    fn new(method: Method, variant: Variant, share: f64) -> Self {
        Attempt {
            recipe: Recipe { method, variant },
            share,
        }
    }

    fn name(self) -> String {
        if self.recipe.variant == Variant::LargePhases {
            "plan with large phases".to_owned()
        } else {
            format!("{} schedule", self.recipe.method.name())
        }
    }

    /// Plans, verifies and prints.
    fn run<Code>(self, planner: &Planner, print: Print<Code>) -> model::Result<Printed<Code>> {
        progress::stage(format!(
            "the region at line {}: trying the {}",
            planner.line,
            self.name()
        ));
        let planning_share = if self.recipe.method == Method::InOrder {
            IN_ORDER_PLANNING_SHARE
        } else {
            PLANNING_SHARE
        };
        with_share(self.share, || {
            let decision = with_share(planning_share, || planner.plan(self.recipe))?;
            let code = print(&decision.work)?;
            Ok(Printed { decision, code })
        })
    }
}

/// The plan to keep in reserve on one process. There is none if the options ask for no more than
/// that plan, or if even it cannot be made.
pub fn cheap_plan<Code>(planner: &Planner, print: Print<Code>) -> Option<Printed<Code>> {
    match planner.wanted_method() {
        Method::Original => return None,
        Method::InOrder if !planner.has_tile_sizes() => return None,
        _ => {}
    }
    let in_order = Attempt::new(Method::InOrder, Variant::Untiled, CHEAP_SHARE);
    let original = Attempt::new(Method::Original, Variant::Untiled, ALL_THAT_IS_LEFT);
    in_order
        .run(planner, print)
        .or_else(|_| original.run(planner, print))
        .ok()
}

/// The best plan that can be had. When isl gives up or the verifier refuses, this takes a simpler
/// plan, or at last the one in `reserve`, and says so in a warning.
pub fn best_plan<Code>(
    planner: &Planner,
    reserve: Option<Printed<Code>>,
    print: Print<Code>,
) -> model::Result<Printed<Code>> {
    let mut setbacks = Setbacks::default();
    let mut last_error = model::Error::from(tilewright_isl::Error::Budget);
    for attempt in attempts(planner, reserve.is_some()) {
        // The other methods use isl's scheduler too. If it ran out there, it would run out again.
        let falls_back_on_affine =
            attempt.recipe.method == Method::Affine && planner.wanted_method() != Method::Affine;
        if falls_back_on_affine && setbacks.has_given_up {
            continue;
        }
        let error = match attempt.run(planner, print) {
            Ok(mut printed) => {
                setbacks.report(planner, &mut printed.decision);
                return Ok(printed);
            }
            Err(error) => error,
        };
        let fate = match error {
            model::Error::GaveUp(_) => {
                setbacks.has_given_up = true;
                "given up"
            }
            model::Error::Unverified(_) => "refused by the verifier",
            // No other method would help with these.
            _ => return Err(error),
        };
        let message = format!("the {} was {fate}: {error}", attempt.name());
        setbacks.messages.push(message);
        last_error = error;
    }
    let mut printed = reserve.ok_or(last_error)?;
    setbacks.report(planner, &mut printed.decision);
    Ok(printed)
}

/// The attempts, from the one that was asked for down to the surest.
fn attempts(planner: &Planner, has_reserve: bool) -> Vec<Attempt> {
    let wanted = planner.wanted_method();
    let mut attempts = Vec::new();
    if planner.is_for_ranks() && wanted != Method::ByHand {
        attempts.push(Attempt::new(
            wanted,
            Variant::LargePhases,
            LARGE_PHASES_SHARE,
        ));
    }
    attempts.push(Attempt::new(wanted, Variant::Usual, WANTED_SHARE));
    for &method in simpler_methods(wanted) {
        // The plan in reserve is at least as good as the original order.
        if method == Method::Original && has_reserve {
            continue;
        }
        attempts.push(Attempt::new(method, Variant::Usual, SIMPLER_SHARE));
    }
    if let Some(last) = attempts.last_mut() {
        last.share = ALL_THAT_IS_LEFT;
    }
    attempts
}

fn simpler_methods(method: Method) -> &'static [Method] {
    match method {
        Method::Wanted => &[Method::Affine, Method::InPlace, Method::Original],
        Method::Affine => &[Method::InPlace, Method::Original],
        Method::InPlace | Method::InOrder | Method::Script => &[Method::Original],
        Method::Original | Method::ByHand => &[],
    }
}

/// The attempts that have failed.
#[derive(Default)]
struct Setbacks {
    messages: Vec<String>,
    /// Whether a search ended without a result, and not only with one that the verifier refused.
    has_given_up: bool,
}

impl Setbacks {
    /// Adds them to the warnings and the reasons of the plan that was taken in the end.
    fn report(self, planner: &Planner, decision: &mut Decision) {
        let start = planner.original.span.start;
        let warning = |message: &str| {
            Refusal::new(
                Span::from(start..start + 1),
                message,
                "the result is still right; `tilewright explain` shows the schedule",
            )
        };
        let ignored = decision.rationale.ignored_options.iter().unique();
        for message in self.messages.iter().chain(ignored) {
            decision.warnings.push(warning(message));
        }
        let rationale = &mut decision.rationale;
        if rationale.budget_exceeded {
            let message = "isl gave up on a part of this region, which has a simpler schedule";
            decision.warnings.push(warning(message));
        }
        rationale.budget_exceeded |= self.has_given_up;
        // The reasons read in the order of events, and privatisation came first.
        let position = planner.privatisation_notes.len();
        rationale.reasons.splice(position..position, self.messages);
    }
}
