//! A line on the terminal that says what a long command is doing. It appears after two seconds:
//!
//! ```text
//! / 3s the region at line 12: trying the chosen schedule
//! ```

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tilewright_driver::progress::current_stage;
pub use tilewright_driver::progress::stage;

const SILENCE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(100);

/// There is one while a command runs, and none in a program that uses the library.
static SPINNER: Mutex<Option<Spinner>> = Mutex::new(None);

struct Spinner {
    /// It draws nothing unless standard error is a terminal.
    bar: ProgressBar,
    is_visible: bool,
}

fn spinner() -> MutexGuard<'static, Option<Spinner>> {
    SPINNER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` with the line, and takes the line away at the end.
pub fn shown<T>(work: impl FnOnce() -> T) -> T {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
        .unwrap_or(ProgressStyle::default_spinner());
    *spinner() = Some(Spinner {
        bar: ProgressBar::new_spinner().with_style(style),
        is_visible: false,
    });
    // Nothing is ever sent. The channel closes when `work` ends, even by a panic.
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || spin_until_closed(&receiver));
        let _open_while_working = sender;
        work()
    })
}

fn spin_until_closed(channel: &Receiver<()>) {
    let mut pause = SILENCE;
    while channel.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        if let Some(spinner) = spinner().as_mut() {
            let stage = current_stage().unwrap_or_else(|| "working".to_owned());
            spinner.is_visible = true;
            spinner.bar.set_message(stage);
            spinner.bar.tick();
        }
        pause = TICK;
    }
    end();
}

/// Takes the line away for good.
pub fn end() {
    if let Some(spinner) = spinner().take()
        && spinner.is_visible
    {
        spinner.bar.finish_and_clear();
    }
}

/// Runs `print` with the line out of its way.
pub fn aside<T>(print: impl FnOnce() -> T) -> T {
    match spinner().as_ref() {
        Some(spinner) if spinner.is_visible => spinner.bar.suspend(print),
        _ => print(),
    }
}
