//! What the driver is doing at the moment, such as "reading lu.c".
//!
//! The stages only leave a note here. A client that has a terminal may look at it and show it.

use std::sync::{Mutex, PoisonError};

static STAGE: Mutex<Option<String>> = Mutex::new(None);

/// Notes that a stage begins.
pub fn stage(description: impl Into<String>) {
    *STAGE.lock().unwrap_or_else(PoisonError::into_inner) = Some(description.into());
}

/// The stage that began last, on any thread.
pub fn current_stage() -> Option<String> {
    STAGE.lock().unwrap_or_else(PoisonError::into_inner).clone()
}
