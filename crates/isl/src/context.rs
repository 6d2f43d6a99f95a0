//! The thread's isl context and its errors.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::rc::Rc;

/// A pointer to any of isl's objects.
pub(crate) type Raw = *mut c_void;

/// Why isl gave no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("isl ran out of its budget of operations")]
    Budget,
    /// `offset` is the byte of the text at which isl stopped reading.
    #[error("this is not {expected} in isl notation")]
    Syntax {
        expected: &'static str,
        offset: usize,
    },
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
    fn isl_ctx_next_operation(context: Raw) -> c_int;
    fn isl_version() -> *const c_char;
}

const ON_ERROR_CONTINUE: c_int = 1;

thread_local! {
    static CONTEXT: RefCell<Context> = RefCell::new(fresh());
}

/// Whether isl was built to keep small integers in machine words, as `.cargo/isl.site` asks.
pub fn has_fast_integers() -> bool {
    // SAFETY: the version is a constant string.
    let version = unsafe { CStr::from_ptr(isl_version()) };
    version.to_string_lossy().contains("IMath-32")
}

pub(crate) fn fresh() -> Context {
    let context = isl_rs::Context::alloc();
    // SAFETY: the context was just allocated.
    unsafe { isl_options_set_on_error(context.ptr as Raw, ON_ERROR_CONTINUE) };
    Rc::new(context)
}

pub(crate) fn current() -> Context {
    CONTEXT.with_borrow(Rc::clone)
}

/// Makes `context` the thread's, and returns the one before it.
pub(crate) fn replace(context: Context) -> Context {
    CONTEXT.replace(context)
}

pub(crate) fn raw() -> Raw {
    CONTEXT.with_borrow(|context| context.ptr as Raw)
}

/// Takes the error that the last call left, if any.
pub(crate) fn check(failed: bool) -> Result<()> {
    CONTEXT.with_borrow(|context| {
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

/// Whether the budget in force is spent. isl sometimes reports that as another error.
pub(crate) fn exhausted() -> bool {
    let context = current();
    // SAFETY: the context is alive.
    let spent = unsafe { isl_ctx_next_operation(context.ptr as Raw) } < 0;
    context.reset_error();
    spent
}

/// How many operations the context has counted.
///
/// isl does not tell, but refuses the next operation if the count has reached a limit. So this
/// bisects over limits.
pub(crate) fn operations() -> u64 {
    let context = current();
    let limit = context.get_max_operations();
    let was_aborted = context.aborted() != 0;
    context.resume();
    // The count is at least `low` and less than `high`. Each trial that isl allows adds 1 to it.
    let mut low = 0u64;
    let mut high = 1 << 48;
    while high - low > 1 {
        let middle = low.midpoint(high);
        context.set_max_operations(middle);
        if exhausted() {
            low = middle;
        } else {
            low += 1;
            high = middle + 1;
        }
    }
    context.set_max_operations(limit);
    if was_aborted {
        context.abort();
    }
    low
}

/// Whether the time of the budget in force is up. Long work outside isl asks this now and then.
pub(crate) fn is_out_of_time() -> bool {
    CONTEXT.with_borrow(|context| context.aborted() != 0)
}
