//! Ending the program before its work is done: on Ctrl-C, on `kill`, and at the time limit.
//!
//! No destructor runs then. So temporary files and running children are listed here, and they are
//! cleared away before the program ends.

use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use rustix::time::{ClockId, clock_gettime};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::progress;

/// How long to wait before looking at the clock again, or before trying again to remove a folder.
const TICK: Duration = Duration::from_millis(50);
const TRIES_TO_REMOVE_A_FOLDER: usize = 20;

#[derive(Clone, PartialEq)]
enum Leftover {
    Path(PathBuf),
    Child(Pid),
}

static LEFTOVERS: Mutex<Vec<Leftover>> = Mutex::new(Vec::new());

fn leftovers() -> MutexGuard<'static, Vec<Leftover>> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While this lives, an interruption removes its path or ends its child.
pub struct CleanupGuard(Leftover);

impl CleanupGuard {
    pub fn for_path(path: &Path) -> Self {
        CleanupGuard::new(Leftover::Path(path.to_owned()))
    }

    pub fn for_child(child: &Child) -> Self {
        CleanupGuard::new(Leftover::Child(Pid::from_child(child)))
    }

    fn new(leftover: Leftover) -> Self {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(catch_signals);
        leftovers().push(leftover.clone());
        CleanupGuard(leftover)
    }
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        leftovers().retain(|leftover| *leftover != self.0);
    }
}

fn catch_signals() {
    // Without a handler a signal still ends the program.
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else {
        return;
    };
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            let _lock = clear_away();
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
    });
}

/// Asks the child to end. Unlike a kill, this lets `mpirun` take its ranks with it.
pub fn terminate(child: Pid) {
    // It fails only if the child has ended already.
    kill_process(child, Signal::TERM).ok();
}

/// Clears the leftovers away, the newest first. Holding the returned lock keeps the other threads
/// from making more.
fn clear_away() -> MutexGuard<'static, Vec<Leftover>> {
    let leftovers = leftovers();
    progress::end();
    for leftover in leftovers.iter().rev() {
        match leftover {
            Leftover::Child(child) => terminate(*child),
            Leftover::Path(path) => remove(path),
        }
    }
    leftovers
}

/// Removes what it can. The program is about to end, so a failure is not reported.
fn remove(path: &Path) {
    if !path.is_dir() {
        std::fs::remove_file(path).ok();
        return;
    }
    // A child that has been asked to end may still be writing into the folder.
    for _ in 0..TRIES_TO_REMOVE_A_FOLDER {
        if std::fs::remove_dir_all(path).is_ok() {
            return;
        }
        std::thread::sleep(TICK);
    }
}

/// Ends the program once it has used clearly more processor time than `limit`.
///
/// isl stops by itself at the limit, and a simpler plan is taken. This is for work that does not
/// look at the budget.
pub fn stop_after(limit: Duration) {
    let last_moment = limit.mul_f64(1.1) + Duration::from_secs(1);
    std::thread::spawn(move || {
        while processor_time().is_some_and(|used| used < last_moment) {
            std::thread::sleep(TICK);
        }
        let _lock = clear_away();
        eprintln!(
            "error: the time limit of {} s is used up",
            limit.as_secs_f64()
        );
        eprintln!("  hint: allow more with --time-limit, or give smaller sizes with --param");
        std::process::exit(1);
    });
}

fn processor_time() -> Option<Duration> {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).ok()
}
