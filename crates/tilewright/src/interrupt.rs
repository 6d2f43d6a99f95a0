//! Ending the program before its work is done: on Ctrl-C, on `kill`, and at the time limit.
//!
//! No destructor runs then. So temporary files and running children are listed here, and are cleared away first.

use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use rustix::time::{ClockId, clock_gettime};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::progress;

/// How often to look at the clock, or to try again at removing a folder that a child still writes to.
const TICK: Duration = Duration::from_millis(50);

#[derive(Clone, PartialEq)]
enum Leftover {
    Path(PathBuf),
    Child(Pid),
}

static LEFTOVERS: Mutex<Vec<Leftover>> = Mutex::new(Vec::new());

fn leftovers() -> MutexGuard<'static, Vec<Leftover>> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While this lives, an interruption clears the thing away.
pub struct Listed(Leftover);

impl Listed {
    pub fn path(path: &Path) -> Listed {
        Listed::new(Leftover::Path(path.to_owned()))
    }

    pub fn child(child: &Child) -> Listed {
        Listed::new(Leftover::Child(Pid::from_child(child)))
    }

    fn new(leftover: Leftover) -> Listed {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(catch_signals);
        leftovers().push(leftover.clone());
        Listed(leftover)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        leftovers().retain(|other| *other != self.0);
    }
}

fn catch_signals() {
    // Without a handler a signal still ends the program.
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else {
        return;
    };
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            let _held = clear_away();
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}

/// Asks the child to end. Unlike a kill, this lets `mpirun` take its ranks with it.
pub fn terminate(child: Pid) {
    _ = kill_process(child, Signal::TERM);
}

/// Whoever holds the result keeps the other threads from going on to make more.
fn clear_away() -> MutexGuard<'static, Vec<Leftover>> {
    let held = leftovers();
    progress::end();
    for leftover in held.iter().rev() {
        match leftover {
            Leftover::Child(child) => terminate(*child),
            Leftover::Path(path) if path.is_dir() => {
                for _attempt in 0..20 {
                    if std::fs::remove_dir_all(path).is_ok() {
                        break;
                    }
                    std::thread::sleep(TICK);
                }
            }
            Leftover::Path(path) => _ = std::fs::remove_file(path),
        }
    }
    held
}

/// Ends the program once it has used clearly more processor time than `limit`.
///
/// isl stops by itself at the limit, and a simpler plan is taken. This is for work that does not look at the budget.
pub fn stop_after(limit: Duration) {
    let last_moment = limit.mul_f64(1.1) + Duration::from_secs(1);
    std::thread::spawn(move || {
        while Duration::try_from(clock_gettime(ClockId::ProcessCPUTime))
            .is_ok_and(|used| used < last_moment)
        {
            std::thread::sleep(TICK);
        }
        let _held = clear_away();
        eprintln!(
            "error: the time limit of {} s is used up",
            limit.as_secs_f64()
        );
        eprintln!("  hint: allow more with --time-limit, or give smaller sizes with --param");
        std::process::exit(1);
    });
}
