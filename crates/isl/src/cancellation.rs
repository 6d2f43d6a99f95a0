//! Stopping isl from another thread, as Ctrl-C in an interpreter asks for.
//!
//! isl looks at a flag of its context in every elementary operation. A [`Cancellation`] knows the
//! contexts in which a job is running, and raises that flag in each.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::context;

unsafe extern "C" {
    fn isl_ctx_abort(context: *mut c_void);
}

#[derive(Debug, Default)]
pub(crate) struct Cancellation {
    is_cancelled: AtomicBool,
    /// The addresses of the contexts that are inside [`Cancellation::cover`].
    contexts: Mutex<Vec<usize>>,
}

impl Cancellation {
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::SeqCst)
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::SeqCst);
        for address in self.contexts().iter() {
            // SAFETY: a context is alive while it is listed, and the lock keeps it listed. The call
            // only raises a flag, which isl provides for this use.
            unsafe { isl_ctx_abort(*address as *mut c_void) };
        }
    }

    /// Runs `work`, during which [`Cancellation::cancel`] reaches this thread's context.
    pub fn cover<T>(&self, work: impl FnOnce() -> T) -> T {
        /// Takes the context off the list, after a panic too.
        struct Listed<'a>(&'a Cancellation, context::Context);
        impl Drop for Listed<'_> {
            fn drop(&mut self) {
                self.0.contexts().retain(|address| *address != self.1.ptr);
            }
        }
        let listed = Listed(self, context::current());
        self.contexts().push(listed.1.ptr);
        if self.is_cancelled() {
            listed.1.abort();
        }
        work()
    }

    fn contexts(&self) -> MutexGuard<'_, Vec<usize>> {
        self.contexts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use crate::{Budget, Error, Job, Result, Set, with_budget};

    fn parse_until_stopped() -> Result<()> {
        loop {
            "{ [i] : 0 <= i < 8 }".parse::<Set>()?;
        }
    }

    #[test]
    fn a_cancelled_job_stops_its_tasks_and_no_new_budget_revives_it() {
        let job = Job::default();
        let (started, has_started) = mpsc::channel();
        std::thread::scope(|scope| {
            let own = scope.spawn(|| {
                job.adopt_thread(|| {
                    started.send(()).unwrap();
                    let first = parse_until_stopped();
                    (first, with_budget(u64::MAX / 4, parse_until_stopped))
                })
            });
            let task = scope.spawn(|| {
                job.apart(Budget::of_operations(1 << 40), || {
                    started.send(()).unwrap();
                    parse_until_stopped()
                })
            });
            has_started.iter().take(2).count();
            job.cancel();
            assert_eq!(
                own.join().unwrap(),
                (Err(Error::Budget), Err(Error::Budget))
            );
            assert_eq!(task.join().unwrap().0, Err(Error::Budget));
        });
    }
}
