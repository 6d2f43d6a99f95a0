//! Attempts several strategies at once, each on a thread of its own.
//!
//! isl's objects stay on the thread that made them, so a task and its result travel as text. Each
//! attempt counts its operations in a fresh context, which makes the results the same on any number
//! of processors.

use std::sync::LazyLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tilewright_isl::{Budget, Job, fair_share, with_share};
use tilewright_model::{Error, Result, Scop, StopReason, Tree};

use super::strategies::{Outcome, attempt};
use super::{Group, dependences};
use crate::budget::BUDGET;
use crate::options::{Input, Options, Strategy};
use crate::place::Place;
use crate::split::Search;

/// Beyond this many statements, copying the program to other threads costs more than they save.
const MOST_STATEMENTS_TO_COPY: usize = 40;
const MOST_THREADS: usize = 4;
/// Expressions are deep trees, so the threads need deep stacks.
const STACK_BYTES: usize = 256 << 20;

static THREADS: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    rayon::ThreadPoolBuilder::new()
        .num_threads(processors.min(MOST_THREADS))
        .stack_size(STACK_BYTES)
        .build()
        .ok()
});

/// A group as it is sent to another thread, which works out the dependences again.
#[derive(Serialize)]
struct SentTask<'a> {
    scop: &'a Scop,
    options: &'a Options,
    place: &'a Place,
    part: &'a Tree,
}

/// A [`SentTask`] as it arrives.
#[derive(Deserialize)]
struct Task {
    scop: Scop,
    options: Options,
    place: Place,
    part: Tree,
}

/// What comes back from another thread.
enum Reply {
    /// An `Option<Outcome>`, as text.
    Done(Value),
    GaveUp(StopReason),
    /// Something else went wrong. The caller makes the attempt itself, and so gets the error.
    Failed,
}

/// The result of [`attempt`] for each strategy.
pub fn attempt_all(strategies: &[Strategy], group: Group) -> Vec<Result<Option<Outcome>>> {
    let is_worth_threads = strategies.len() > 1
        && group.input.scop.statements.len() <= MOST_STATEMENTS_TO_COPY
        && group.place.outer.is_empty();
    if is_worth_threads && let Some(replies) = attempt_on_threads(strategies, group) {
        let replies = replies.into_iter().zip(strategies);
        return replies
            .map(|(reply, strategy)| receive(reply, *strategy, group))
            .collect();
    }
    let share = fair_share(strategies.len());
    let attempt_here = |strategy: &Strategy| with_share(share, || attempt(*strategy, group));
    strategies.iter().map(attempt_here).collect()
}

/// `None` if there are no threads, or the group cannot be sent.
fn attempt_on_threads(strategies: &[Strategy], group: Group) -> Option<Vec<Reply>> {
    let threads = THREADS.as_ref()?;
    let task = SentTask {
        scop: group.input.scop,
        options: group.input.options,
        place: group.place,
        part: group.part,
    };
    let task = serde_json::to_value(task).ok()?;
    let search = group.search;
    let job = Job::current();
    // The threads cannot see what the others spend, so each gets an even part.
    let available = Budget::left().unwrap_or(Budget::of_operations(4 * BUDGET));
    let even_part = available.times(1.0 / strategies.len() as f64);
    let (replies, spent): (Vec<Reply>, Vec<Budget>) = threads.install(|| {
        strategies
            .par_iter()
            .with_max_len(1)
            .map(|strategy| job.apart(even_part, || work_on(&task, *strategy, search)))
            .unzip()
    });
    for budget in spent {
        budget.charge();
    }
    Some(replies)
}

/// What the other thread does.
fn work_on(task: &Value, strategy: Strategy, search: Search) -> Reply {
    let Ok(task) = Task::deserialize(task) else {
        return Reply::Failed;
    };
    let input = Input {
        scop: &task.scop,
        options: &task.options,
    };
    let outcome = dependences(input, &task.place, &task.part).and_then(|constraints| {
        let group = Group {
            input,
            place: &task.place,
            part: &task.part,
            constraints: &constraints,
            search,
        };
        attempt(strategy, group)
    });
    match outcome {
        Ok(outcome) => serde_json::to_value(outcome).map_or(Reply::Failed, Reply::Done),
        Err(Error::GaveUp(reason)) => Reply::GaveUp(reason),
        Err(_) => Reply::Failed,
    }
}

fn receive(reply: Reply, strategy: Strategy, group: Group) -> Result<Option<Outcome>> {
    match reply {
        // Reading isl's text takes operations, so it can run out of the budget too.
        Reply::Done(text) => {
            serde_json::from_value(text).map_err(|error| Error::no_method(error.to_string()))
        }
        Reply::GaveUp(reason) => Err(Error::GaveUp(reason)),
        Reply::Failed => attempt(strategy, group),
    }
}
