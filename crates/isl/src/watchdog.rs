//! A limit on the processor time of one thread, which a busy machine or a pause does not use up.
//!
//! While a thread works inside isl, it cannot look at a clock. A second thread therefore reads the
//! worker's [`Clock`] every few milliseconds, and raises an alarm once that is past the
//! [`Deadline`].

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How often the clock is read.
const TICK: Duration = Duration::from_millis(10);

/// A thread's processor time, which other threads may read while it lives.
#[derive(Clone, Copy)]
pub(crate) struct Clock(libc::clockid_t);

impl Clock {
    pub fn of_this_thread() -> Clock {
        // macOS names no clock of a thread for others, so the process's has to do.
        #[allow(unused_mut)]
        let mut clock = libc::CLOCK_PROCESS_CPUTIME_ID;
        // SAFETY: the thread is alive, and `clock` is written only on success.
        #[cfg(not(target_vendor = "apple"))]
        unsafe {
            libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock)
        };
        Clock(clock)
    }

    pub fn now(self) -> Duration {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: `time` is valid for writing.
        unsafe { libc::clock_gettime(self.0, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

/// A time on a thread's clock, which that thread may move while another watches it.
pub(crate) struct Deadline(Mutex<Duration>);

impl Deadline {
    pub fn never() -> Deadline {
        Deadline(Mutex::new(Duration::MAX))
    }

    /// No alarm goes off while the result lives.
    pub fn hold(&self) -> MutexGuard<'_, Duration> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work`, and meanwhile `alarm` on another thread whenever this thread's clock is past
    /// the deadline.
    pub fn watch<T>(&self, alarm: impl Fn() + Send, work: impl FnOnce() -> T) -> T {
        let clock = Clock::of_this_thread();
        // Nothing is sent. The watcher stops when the sender is dropped.
        let (sender, receiver) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while receiver.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    let deadline = self.hold();
                    if *deadline <= clock.now() {
                        alarm();
                    }
                }
            });
            // Moved here, the sender is dropped before the scope waits, even if `work` panics.
            let _sender = sender;
            work()
        })
    }
}
