//! Errors as users see them.
//!
//! A stage's error knows only a range of bytes. Here it gets the file's name, the line, and the
//! text that a compiler would print.

use std::fmt::Display;

use tilewright_model::{self as model, Source, Span};

/// Whose fault an error is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file or an option is wrong.
    Invalid,
    /// The input may be right, and lies outside what Tilewright models.
    Unsupported,
    /// A file, a compiler or another program failed.
    System,
    /// A fault in Tilewright.
    Internal,
}

/// Prints as a compiler's message, with the source line and a hint where there is one.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{text}")]
pub struct Error {
    kind: ErrorKind,
    position: Option<(usize, usize)>,
    text: String,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The line and column in the input, both counted from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.position
    }
}

/// A stage's error, placed at `region` if it has no place of its own.
pub fn located_error(error: model::Error, source: &Source, region: Option<Span>) -> Error {
    let kind = match &error {
        model::Error::Invalid(_) => ErrorKind::Invalid,
        model::Error::Unsupported(_) => ErrorKind::Unsupported,
        other if other.is_out_of_budget() => ErrorKind::Unsupported,
        _ => ErrorKind::Internal,
    };
    let refusal = error.into_refusal(region);
    Error {
        kind,
        position: refusal
            .span
            .map(|span| (source.location(span.start).1, source.position(span.start).1)),
        text: refusal.render(source, "error"),
    }
}

/// The failure of a file or of another program, as in "cannot read lu.c: permission denied".
pub fn system_error(what: &str, why: &dyn Display) -> Error {
    Error {
        kind: ErrorKind::System,
        position: None,
        text: format!("error: {what}: {why}"),
    }
}

/// A fault in Tilewright.
pub fn internal_error(reason: &str) -> Error {
    let hint = "this is a fault in Tilewright: please report it with the input file";
    Error {
        kind: ErrorKind::Internal,
        position: None,
        text: format!("error: {reason}\n  hint: {hint}"),
    }
}
