//! A line on the terminal that says what a long command is doing. It appears after two seconds.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const SILENCE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(100);

/// There is one while a command runs, and none in a program that uses the library.
static SPINNER: Mutex<Option<Spinner>> = Mutex::new(None);

struct Spinner {
    /// It draws nothing unless standard error is a terminal.
    bar: ProgressBar,
    stage: String,
    is_visible: bool,
}

fn spinner() -> MutexGuard<'static, Option<Spinner>> {
    SPINNER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` with the line, and takes that away at the end.
pub fn shown<T>(work: impl FnOnce() -> T) -> T {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
        .unwrap_or(ProgressStyle::default_spinner());
    let bar = ProgressBar::new_spinner().with_style(style);
    *spinner() = Some(Spinner {
        bar,
        stage: "working".to_owned(),
        is_visible: false,
    });
    let (finished, wait) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut pause = SILENCE;
            while wait.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                if let Some(spinner) = spinner().as_mut() {
                    spinner.is_visible = true;
                    spinner.bar.set_message(spinner.stage.clone());
                    spinner.bar.tick();
                }
                pause = TICK;
            }
            end();
        });
        let _finished = finished;
        work()
    })
}

/// Takes the line away for good.
pub fn end() {
    if let Some(spinner) = spinner().take().filter(|spinner| spinner.is_visible) {
        spinner.bar.finish_and_clear();
    }
}

pub fn stage(text: impl Into<String>) {
    if let Some(spinner) = spinner().as_mut() {
        spinner.stage = text.into();
    }
}

/// Runs `print` with the line out of its way.
pub fn aside<T>(print: impl FnOnce() -> T) -> T {
    match spinner().as_ref() {
        Some(spinner) if spinner.is_visible => spinner.bar.suspend(print),
        _ => print(),
    }
}
