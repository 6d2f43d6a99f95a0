//! A limit on the processor time of one thread, which a busy machine or a pause does not use up.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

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
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is valid for writing.
        unsafe { libc::clock_gettime(self.0, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

/// Runs `work`, and `alarm` on another thread if `clock` passes `deadline` meanwhile.
pub(crate) fn watch<T>(clock: Clock, deadline: Duration, alarm: impl FnOnce() + Send, work: impl FnOnce() -> T) -> T {
    let (finished, wait) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while let Some(left) = deadline.checked_sub(clock.now()) {
                if wait.recv_timeout(left.max(Duration::from_millis(10))) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
            alarm();
        });
        let _finished = finished;
        work()
    })
}
