//! Limits on isl's work. A count of operations decides, since it is the same on every run and machine.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::context::{self, Context};
use crate::watchdog::{self, Clock};

/// Operations on huge numbers or tableaux count no more than others, so a budget also ends after `GRACE` and a second
/// for each `SLOWEST_PACE` operations. isl does some millions a second, and under one million on intricate sets.
const SLOWEST_PACE: f64 = 250_000.0;
const GRACE: Duration = Duration::from_secs(8);

thread_local! {
    /// When, on the thread's clock, the first of the budgets in force runs out of time.
    static DEADLINE: Cell<Duration> = const { Cell::new(Duration::MAX) };
    static JOB: RefCell<Job> = RefCell::default();
}

/// Runs `work`, in which isl fails with [`Error::Budget`](crate::Error::Budget) after so many elementary operations,
/// or once they have taken many times the usual processor time.
///
/// An enclosing budget counts its operations afresh afterwards.
///
/// ```
/// use tilewright_isl::{Error, UnionMap, with_budget};
///
/// let step: UnionMap = "{ [i, j] -> [i + 1, j - 1] }".parse()?;
/// assert_eq!(with_budget(10, || step.closure()).unwrap_err(), Error::Budget);
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
pub fn with_budget<T>(operations: u64, work: impl FnOnce() -> T) -> T {
    limited(operations, GRACE + Duration::from_secs_f64(operations as f64 / SLOWEST_PACE), work)
}

fn limited<T>(operations: u64, patience: Duration, work: impl FnOnce() -> T) -> T {
    struct Enclosing<'a> {
        context: &'a isl_rs::Context,
        clock: Clock,
        operations: u64,
        deadline: Duration,
    }
    impl Drop for Enclosing<'_> {
        fn drop(&mut self) {
            self.context.reset_operations();
            self.context.set_max_operations(self.operations);
            self.context.resume();
            let now = self.clock.now();
            if DEADLINE.replace(self.deadline) <= now {
                Job::current().timeouts.fetch_add(1, Ordering::Relaxed);
            }
            if self.deadline <= now {
                self.context.abort();
            }
        }
    }
    let (context, clock): (&isl_rs::Context, _) = (&context::current(), Clock::of_this_thread());
    let deadline = DEADLINE.get().min(clock.now() + patience);
    let _enclosing =
        Enclosing { context, clock, operations: context.get_max_operations(), deadline: DEADLINE.replace(deadline) };
    context.reset_operations();
    context.set_max_operations(operations);
    // `abort` only raises a flag, which isl provides for this use.
    watchdog::watch(clock, deadline, || context.abort(), work)
}

/// A thread's work, with the tasks that it hands to other threads.
#[derive(Debug, Clone, Default)]
pub struct Job {
    timeouts: Arc<AtomicUsize>,
}

impl Job {
    pub fn current() -> Job {
        JOB.with_borrow(Job::clone)
    }

    /// How often time, and not a count, has ended a budget. Only then may another run get other answers.
    pub fn timeouts(&self) -> usize {
        self.timeouts.load(Ordering::Relaxed)
    }

    /// Runs a task of the job in a context of its own, under no budget.
    ///
    /// isl counts allocations and also caches them, so in a used context the count depends on what ran before.
    /// `Send` keeps each context's objects on their own side.
    pub fn apart<T: Send>(&self, task: impl FnOnce() -> T + Send) -> T {
        struct Before(Context, Duration, Job);
        impl Drop for Before {
            fn drop(&mut self) {
                context::replace(self.0.clone());
                DEADLINE.set(self.1);
                JOB.set(self.2.clone());
            }
        }
        let _before =
            Before(context::replace(context::fresh()), DEADLINE.replace(Duration::MAX), JOB.replace(self.clone()));
        task()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, Result, UnionMap};

    const PLENTY: u64 = 1 << 40;
    const BRIEF: Duration = Duration::from_millis(200);

    fn closure() -> Result<()> {
        "[n] -> { [i, j] -> [i + 1, j - 1] : 0 <= i < j < n }".parse::<UnionMap>()?.closure().map(drop)
    }

    fn until_stopped() -> Error {
        std::iter::repeat_with(closure).find_map(Result::err).unwrap()
    }

    #[test]
    fn time_off_the_processor_is_free() {
        let after_a_pause = || {
            std::thread::sleep(2 * BRIEF);
            closure()
        };
        assert_eq!(limited(PLENTY, BRIEF, after_a_pause), Ok(()));
        assert_eq!(Job::current().timeouts(), 0);
    }

    #[test]
    fn only_a_stop_by_the_clock_counts_as_a_timeout_and_reaches_the_job() {
        let job = Job::current();
        assert_eq!((with_budget(10_000, until_stopped), job.timeouts()), (Error::Budget, 0));
        let task = || job.apart(|| (limited(PLENTY, BRIEF, until_stopped), closure()));
        assert_eq!(std::thread::scope(|scope| scope.spawn(task).join().unwrap()), (Error::Budget, Ok(())));
        assert_eq!(job.timeouts(), 1);
    }

    #[test]
    fn an_enclosing_deadline_holds_in_an_inner_budget_and_after_it() {
        let stops = limited(PLENTY, BRIEF, || (with_budget(PLENTY, until_stopped), closure()));
        assert_eq!(stops, (Error::Budget, Err(Error::Budget)));
        assert_eq!(closure(), Ok(()));
    }

    #[test]
    fn a_task_needs_the_same_operations_whatever_its_thread_did_before() {
        let suffices = |operations: &u64| Job::current().apart(|| with_budget(*operations, closure).is_ok());
        let least = (1..1 << 16).collect::<Vec<u64>>().partition_point(|it| !suffices(it)) as u64 + 1;
        let on_a_new_thread =
            |operations| std::thread::spawn(move || with_budget(operations, closure).is_ok()).join().unwrap();
        assert_eq!([least - 1, least].map(on_a_new_thread), [false, true]);
    }
}
