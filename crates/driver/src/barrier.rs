//! The panic barrier. A panic is a fault of ours, and the caller gets it as an error of the kind
//! [`Internal`](crate::ErrorKind::Internal).

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use crate::error::{Error, internal_error, system_error};

/// Long expressions are deep trees, and every stage walks them recursively.
const DEEP_STACK_BYTES: usize = 256 << 20;

/// Runs `work` on this thread, and turns a panic in it into an error.
pub fn catch_panics<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    // The stages make new values and leave their inputs alone, and isl's budgets close as the stack
    // unwinds. So the caller sees nothing that was left half done.
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(panic_error(payload)))
}

/// Runs `work` on a new thread with a large stack, and turns a panic in it into an error.
///
/// The result cannot hold isl objects, since those stay on the thread that made them.
pub fn with_deep_stack<T: Send>(
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    thread::scope(|scope| {
        let worker = thread::Builder::new()
            .stack_size(DEEP_STACK_BYTES)
            .spawn_scoped(scope, work)
            .map_err(|error| system_error("cannot start a thread", &error))?;
        worker
            .join()
            .unwrap_or_else(|payload| Err(panic_error(payload)))
    })
}

fn panic_error(payload: Box<dyn Any + Send>) -> Error {
    if let Some(message) = payload.downcast_ref::<String>() {
        internal_error(message)
    } else if let Some(message) = payload.downcast_ref::<&str>() {
        internal_error(message)
    } else {
        internal_error("no reason given")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_panic_comes_back_as_an_internal_error_with_its_message() {
        let on_this_thread = catch_panics::<()>(|| panic!("no tile {}", line!()));
        let on_another_thread = with_deep_stack::<()>(|| panic!("no tile"));
        for result in [on_this_thread, on_another_thread] {
            let error = result.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Internal);
            assert!(error.to_string().starts_with("error: no tile"));
        }
    }
}
