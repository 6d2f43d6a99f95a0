//! What the command line adds to a compilation: a line of progress, and a hard stop for work that
//! overruns `--time-limit`. The library has neither, since they belong to the whole process.

use std::time::Duration;

use tilewright_driver::{Compilation, Error, Options};

use crate::{interrupt, progress};

/// Runs a command that is one compilation with these options.
pub fn run<T>(
    options: Options,
    work: impl FnOnce(&Compilation) -> Result<T, Error>,
) -> Result<T, Error> {
    watch(options.time_limit, || Compilation::new(options).run(work))
}

/// Runs a command that sets its own budgets.
pub fn watch<T>(time_limit: Option<Duration>, work: impl FnOnce() -> T) -> T {
    if let Some(limit) = time_limit {
        interrupt::stop_after(limit);
    }
    progress::shown(work)
}
