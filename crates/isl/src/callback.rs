//! Rust closures that isl calls.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{Error, Result};

enum Failure {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

/// Holds back the first error or panic of a closure until isl has returned.
#[derive(Default)]
pub(crate) struct Barrier(RefCell<Option<Failure>>);

impl Barrier {
    /// The result of `work`, unless it or earlier work failed.
    pub(crate) fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        if self.0.borrow().is_some() {
            return None;
        }
        // The panic goes on in `finish`, so no caller sees a state that it left half-changed.
        let failure = match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => Failure::Error(error),
            Err(panic) => Failure::Panic(panic),
        };
        self.0.borrow_mut().get_or_insert(failure);
        None
    }

    /// What isl returned, or the failure that made it stop.
    pub(crate) fn finish<T>(&self, result: Result<T>) -> Result<T> {
        match self.0.take() {
            None => result,
            Some(Failure::Error(error)) => Err(error),
            Some(Failure::Panic(panic)) => resume_unwind(panic),
        }
    }
}
