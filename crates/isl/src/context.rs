//! The thread's isl context: its errors and its budget.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::binding::Raw;

/// Why isl gave no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("isl ran out of its budget of operations")]
    Budget,
    /// `offset` is the byte of the text at which isl stopped reading.
    #[error("this is not {expected} in isl notation")]
    Syntax { expected: &'static str, offset: usize },
    #[error("a number does not fit in 64 bits")]
    Overflow,
    #[error("isl failed: {0}")]
    Failed(String),
}

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) type Context = Rc<isl_rs::Context>;

unsafe extern "C" {
    fn isl_options_set_on_error(context: Raw, value: c_int) -> c_int;
    fn isl_ctx_last_error_msg(context: Raw) -> *const c_char;
}

const ON_ERROR_CONTINUE: c_int = 1;

thread_local! {
    /// When the first of the budgets in force runs out of time.
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
    static CONTEXT: Context = {
        let context = isl_rs::Context::alloc();
        // SAFETY: the context was just allocated.
        unsafe { isl_options_set_on_error(context.ptr as Raw, ON_ERROR_CONTINUE) };
        Rc::new(context)
    };
}

pub(crate) fn current() -> Context {
    CONTEXT.with(Rc::clone)
}

pub(crate) fn raw() -> Raw {
    CONTEXT.with(|context| context.ptr as Raw)
}

/// Takes the error that the last call left, if any.
pub(crate) fn check(failed: bool) -> Result<()> {
    CONTEXT.with(|context| {
        let error = match context.last_error() {
            isl_rs::Error::None_ if !failed => return Ok(()),
            isl_rs::Error::Quota | isl_rs::Error::Abort => Error::Budget,
            _ => Error::Failed(last_message(context)),
        };
        context.reset_error();
        Err(if exhausted() { Error::Budget } else { error })
    })
}

fn last_message(context: &isl_rs::Context) -> String {
    // SAFETY: isl keeps the message, or null, until the error is reset.
    unsafe {
        let message = isl_ctx_last_error_msg(context.ptr as Raw);
        if message.is_null() {
            return "no reason given".to_owned();
        }
        CStr::from_ptr(message).to_string_lossy().into_owned()
    }
}

/// Operations on huge numbers count no more than others, so a budget also runs out after a
/// second for each so many operations. isl usually does several times as many.
const SLOWEST_PACE: f64 = 1e6;

/// Runs `work`, in which isl fails with [`Error::Budget`] after so many elementary operations.
///
/// An enclosing budget counts its operations afresh afterwards.
///
/// ```
/// use tilewright_isl::{Error, UnionMap, with_budget};
///
/// let step: UnionMap = "{ [i, j] -> [i + 1, j - 1] }".parse()?;
/// assert_eq!(with_budget(10, || step.closure()).unwrap_err(), Error::Budget);
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
pub fn with_budget<T>(operations: u64, work: impl FnOnce() -> T) -> T {
    struct Restore<'a>(&'a isl_rs::Context, u64);
    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            self.0.reset_operations();
            self.0.set_max_operations(self.1);
        }
    }
    let context: &isl_rs::Context = &current();
    let _restore = Restore(context, context.get_max_operations());
    context.reset_operations();
    context.set_max_operations(operations);
    let (patience, started) = (Duration::from_secs_f64(1.0 + operations as f64 / SLOWEST_PACE), Instant::now());
    let outer_deadline = DEADLINE.get();
    DEADLINE.set(Some(outer_deadline.map_or(started + patience, |outer| outer.min(started + patience))));
    let (finished, wait) = mpsc::channel::<()>();
    let result = std::thread::scope(|scope| {
        // `abort` only raises a flag, which isl provides for this use.
        scope.spawn(move || (wait.recv_timeout(patience) == Err(RecvTimeoutError::Timeout)).then(|| context.abort()));
        let _finished = finished;
        work()
    });
    DEADLINE.set(outer_deadline);
    context.resume();
    if outer_deadline.is_some_and(|outer| outer <= Instant::now()) {
        context.abort();
    }
    result
}

/// Whether the budget in force is spent. isl sometimes reports that as another error.
fn exhausted() -> bool {
    unsafe extern "C" {
        fn isl_ctx_next_operation(context: Raw) -> c_int;
    }
    CONTEXT.with(|context| {
        // SAFETY: the context is alive.
        let spent = unsafe { isl_ctx_next_operation(context.ptr as Raw) } < 0;
        context.reset_error();
        spent
    })
}
