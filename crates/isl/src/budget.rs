//! Limits on isl's work. A count of operations decides, since it is the same on every run and
//! machine.
//!
//! Budgets nest like accounts: what an inner one spends is gone from all around it, and none can
//! have more than is left. So a command that starts with 100, and gives a search half, still has 50
//! if the search fails.
//!
//! Operations on huge numbers or tableaux count no more than others. So a budget also has a limit
//! on the thread's processor time, which is shared out in the same way.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::cancellation::Cancellation;
use crate::context::{self, Context};
use crate::watchdog::{Clock, Deadline};

/// A budget that states only operations ends after `GRACE` and a second for each `SLOWEST_PACE` of
/// them. isl does some millions a second, and under one million on intricate sets.
const SLOWEST_PACE: f64 = 250_000.0;
const GRACE: Duration = Duration::from_secs(8);

/// An amount of work.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Budget {
    pub operations: u64,
    pub time: Duration,
}

/// The budgets in force on one context.
#[derive(Default)]
struct Ledger {
    /// For each, outermost first, the context's count and the thread's clock at which it is spent.
    ends: Vec<Budget>,
    /// The innermost one's time, while there is any.
    deadline: Option<Arc<Deadline>>,
    job: Job,
}

thread_local! {
    static LEDGER: RefCell<Ledger> = RefCell::default();
}

/// Runs `work`, in which isl fails with [`Error::Budget`](crate::Error::Budget) after so many
/// elementary operations, or once they have taken many times the usual processor time.
///
/// They count against an enclosing budget too, which may end the work sooner.
///
/// ```
/// use tilewright_isl::{Error, UnionMap, with_budget};
///
/// let step: UnionMap = "{ [i, j] -> [i + 1, j - 1] }".parse()?;
/// assert_eq!(with_budget(10, || step.closure()).unwrap_err(), Error::Budget);
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
pub fn with_budget<T>(operations: u64, work: impl FnOnce() -> T) -> T {
    Budget::of_operations(operations).limit(work)
}

/// Runs `work` with this part of what is left of the budget in force, if there is one.
pub fn with_share<T>(share: f64, work: impl FnOnce() -> T) -> T {
    match Budget::left() {
        Some(left) => left.share(share).limit(work),
        None => work(),
    }
}

/// Runs `work` without counting its time. It is for work in proportion to a size that the user
/// chose.
pub fn off_the_clock<T>(work: impl FnOnce() -> T) -> T {
    const AMPLE: Duration = Duration::from_secs(1 << 30);
    let clock = Clock::of_this_thread();
    let started = clock.now();
    let of_time = |time| Budget {
        operations: 0,
        time,
    };
    // The work gets ample time, and what it has not used of that is taken back.
    of_time(AMPLE).grant();
    let result = work();
    of_time(AMPLE - (clock.now() - started)).charge();
    result
}

/// Counts work outside isl as so many operations, and fails once the budget in force is spent.
pub fn spend(operations: usize) -> crate::Result<()> {
    let spent = Budget {
        operations: operations as u64,
        time: Duration::ZERO,
    };
    spent.charge();
    if context::exhausted() {
        return Err(crate::Error::Budget);
    }
    Ok(())
}

/// The share for the first of so many tasks. Most need little, so each may have more than an even
/// part.
pub fn fair_share(tasks: usize) -> f64 {
    (1.0 / tasks.max(1) as f64).sqrt()
}

impl Budget {
    pub fn of_operations(operations: u64) -> Budget {
        Budget {
            operations,
            time: GRACE + Duration::from_secs_f64(operations as f64 / SLOWEST_PACE),
        }
    }

    /// A part of the operations, and a larger part of the time, so that the count still ends most
    /// searches.
    pub fn share(self, part: f64) -> Budget {
        Budget {
            time: self.time.mul_f64(part.sqrt()),
            ..self.times(part)
        }
    }

    pub fn times(self, factor: f64) -> Budget {
        Budget {
            operations: (self.operations as f64 * factor) as u64,
            time: self.time.mul_f64(factor),
        }
    }

    pub fn plus(self, other: Budget) -> Budget {
        Budget {
            operations: self.operations.saturating_add(other.operations),
            time: self.time.saturating_add(other.time),
        }
    }

    pub fn minus(self, other: Budget) -> Budget {
        Budget {
            operations: self.operations.saturating_sub(other.operations),
            time: self.time.saturating_sub(other.time),
        }
    }

    pub fn min(self, other: Budget) -> Budget {
        Budget {
            operations: self.operations.min(other.operations),
            time: self.time.min(other.time),
        }
    }

    /// What is left of the budget in force.
    pub fn left() -> Option<Budget> {
        LEDGER.with_borrow(|ledger| Some(ledger.ends.last()?.minus(ledger.now())))
    }

    /// Runs `work` with this budget, or with what is left of the one in force if that is less.
    pub fn limit<T>(self, work: impl FnOnce() -> T) -> T {
        /// Closes the budget, after a panic too.
        struct Open;
        impl Drop for Open {
            fn drop(&mut self) {
                LEDGER.with_borrow_mut(Ledger::close);
            }
        }
        let is_outermost = LEDGER.with_borrow_mut(|ledger| ledger.open(self));
        let _open = Open;
        match LEDGER.with_borrow(|ledger| ledger.deadline.clone()) {
            Some(deadline) if is_outermost => {
                let context: &isl_rs::Context = &context::current();
                // `abort` only raises a flag, which isl provides for this use.
                deadline.watch(|| context.abort(), work)
            }
            _ => work(),
        }
    }

    /// Takes this much from the budgets in force, for work that was done on other threads.
    pub fn charge(self) {
        LEDGER.with_borrow_mut(|ledger| ledger.move_ends(|end| end.minus(self)));
    }

    /// Adds this much to the budgets in force. It is for the size of the input, which is known only
    /// once that is read.
    pub fn grant(self) {
        LEDGER.with_borrow_mut(|ledger| ledger.move_ends(|end| end.plus(self)));
    }
}

impl Ledger {
    /// The context's count and the thread's clock.
    fn now(&self) -> Budget {
        let held = self.deadline.as_ref().map(|deadline| deadline.hold());
        let now = Budget {
            operations: context::operations(),
            time: Clock::of_this_thread().now(),
        };
        drop(held);
        now
    }

    /// Returns whether it is the outermost.
    fn open(&mut self, budget: Budget) -> bool {
        let end = self.now().plus(budget);
        self.ends
            .push(self.ends.last().map_or(end, |outer| outer.min(end)));
        self.deadline
            .get_or_insert_with(|| Arc::new(Deadline::never()));
        self.enforce();
        self.ends.len() == 1
    }

    fn close(&mut self) {
        if context::is_out_of_time() {
            self.job.timeouts.fetch_add(1, Ordering::Relaxed);
        }
        self.ends.pop();
        self.enforce();
        if self.ends.is_empty() {
            self.deadline = None;
        }
    }

    fn move_ends(&mut self, moved: impl Fn(Budget) -> Budget) {
        for end in &mut self.ends {
            *end = moved(*end);
        }
        self.enforce();
    }

    /// Has isl and the watchdog keep to the innermost budget.
    fn enforce(&self) {
        let context = context::current();
        let end = self.ends.last();
        // To isl a limit of 0 is none.
        context.set_max_operations(end.map_or(0, |end| end.operations.max(1)));
        let Some(mut deadline) = self.deadline.as_ref().map(|deadline| deadline.hold()) else {
            return;
        };
        *deadline = end.map_or(Duration::MAX, |end| end.time);
        if *deadline <= Clock::of_this_thread().now() {
            context.abort()
        } else {
            context.resume()
        }
        // This comes last, so that `resume` cannot undo what another thread has just asked for.
        if self.job.cancellation.is_cancelled() {
            context.abort();
        }
    }
}

/// A thread's work, with the tasks that it hands to other threads.
#[derive(Debug, Clone, Default)]
pub struct Job {
    timeouts: Arc<AtomicUsize>,
    cancellation: Arc<Cancellation>,
}

impl Job {
    pub fn current() -> Job {
        LEDGER.with_borrow(|ledger| ledger.job.clone())
    }

    /// Makes a new thread work for this job, so that [`Job::cancel`] reaches `work`.
    pub fn adopt_thread<T>(&self, work: impl FnOnce() -> T) -> T {
        LEDGER.with_borrow_mut(|ledger| ledger.job = self.clone());
        self.cancellation.cover(work)
    }

    /// From now on isl fails with [`Error::Budget`](crate::Error::Budget) in the job's thread and
    /// in all of its tasks. Any thread may call this.
    pub fn cancel(&self) {
        self.cancellation.cancel();
    }

    /// How often time, and not a count, has ended a budget. Only then may another run get other
    /// answers.
    pub fn timeouts(&self) -> usize {
        self.timeouts.load(Ordering::Relaxed)
    }

    /// Runs a task of the job in a context of its own. Also returns what it spent of its budget, to
    /// be charged.
    ///
    /// isl counts allocations and also caches them, so in a used context the count depends on what
    /// ran before. `Send` keeps each context's objects on their own side.
    pub fn apart<T: Send>(&self, budget: Budget, task: impl FnOnce() -> T + Send) -> (T, Budget) {
        struct Before(Context, Ledger);
        impl Drop for Before {
            fn drop(&mut self) {
                context::replace(self.0.clone());
                LEDGER.set(std::mem::take(&mut self.1));
            }
        }
        let ledger = Ledger {
            job: self.clone(),
            ..Ledger::default()
        };
        let _before = Before(context::replace(context::fresh()), LEDGER.replace(ledger));
        let counted = || (task(), budget.minus(Budget::left().unwrap_or_default()));
        self.cancellation.cover(|| budget.limit(counted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, Result, UnionMap};

    const PLENTY: u64 = 1 << 40;
    const BRIEF: Duration = Duration::from_millis(200);

    fn closure() -> Result<()> {
        "[n] -> { [i, j] -> [i + 1, j - 1] : 0 <= i < j < n }"
            .parse::<UnionMap>()?
            .closure()
            .map(drop)
    }

    fn limited<T>(operations: u64, time: Duration, work: impl FnOnce() -> T) -> T {
        Budget { operations, time }.limit(work)
    }

    fn apart<T: Send>(job: &Job, task: impl FnOnce() -> T + Send) -> T {
        job.apart(
            Budget {
                operations: PLENTY,
                time: Duration::from_secs(600),
            },
            task,
        )
        .0
    }

    fn operations_left() -> u64 {
        Budget::left().unwrap().operations
    }

    fn until_stopped() -> Error {
        std::iter::repeat_with(closure)
            .find_map(Result::err)
            .unwrap()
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
        assert_eq!(
            (with_budget(10_000, until_stopped), job.timeouts()),
            (Error::Budget, 0)
        );
        let task = || apart(&job, || (limited(PLENTY, BRIEF, until_stopped), closure()));
        assert_eq!(
            std::thread::scope(|scope| scope.spawn(task).join().unwrap()),
            (Error::Budget, Ok(()))
        );
        assert_eq!(job.timeouts(), 1);
    }

    #[test]
    fn an_enclosing_deadline_holds_in_an_inner_budget_and_after_it() {
        let stops = limited(PLENTY, BRIEF, || {
            (with_budget(PLENTY, until_stopped), closure())
        });
        assert_eq!(stops, (Error::Budget, Err(Error::Budget)));
        assert_eq!(closure(), Ok(()));
    }

    #[test]
    fn a_task_needs_the_same_operations_whatever_its_thread_did_before() {
        let suffices = |operations: &u64| {
            apart(&Job::current(), || {
                with_budget(*operations, closure).is_ok()
            })
        };
        let least = (1..1 << 16)
            .collect::<Vec<u64>>()
            .partition_point(|operations| !suffices(operations)) as u64
            + 1;
        let on_a_new_thread = |operations| {
            std::thread::spawn(move || suffices(&operations))
                .join()
                .unwrap()
        };
        assert_eq!([least - 1, least].map(on_a_new_thread), [false, true]);
    }

    #[test]
    fn inner_budgets_draw_on_the_enclosing_one() {
        with_budget(100_000, || {
            assert_eq!(with_budget(30_000, until_stopped), Error::Budget);
            assert!((69_000..=70_000).contains(&operations_left()));
            assert_eq!(with_share(0.5, until_stopped), Error::Budget);
            assert!((34_000..=35_000).contains(&operations_left()));
            assert_eq!(closure(), Ok(()));
            assert_eq!(with_budget(PLENTY, until_stopped), Error::Budget);
            assert_eq!(with_budget(PLENTY, closure), Err(Error::Budget));
        });
        assert_eq!(
            (Budget::left(), closure(), Job::current().timeouts()),
            (None, Ok(()), 0)
        );
    }

    #[test]
    fn a_task_reports_what_it_spent_and_a_charge_takes_that() {
        with_budget(100_000, || {
            let (_, spent) =
                Job::current().apart(Budget::left().unwrap().times(0.4), until_stopped);
            assert!((39_000..=40_000).contains(&spent.operations));
            spent.charge();
            assert!((59_000..=61_000).contains(&operations_left()));
        });
    }
}
