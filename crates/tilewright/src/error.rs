//! Errors as users see them.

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

    /// A stage's error, placed at `region` if it has no place of its own.
    pub(crate) fn located(error: model::Error, source: &Source, region: Option<Span>) -> Self {
        let kind = match error {
            model::Error::Invalid(_) => ErrorKind::Invalid,
            model::Error::Unsupported(_) => ErrorKind::Unsupported,
            _ if error.is_out_of_budget() => ErrorKind::Unsupported,
            _ => ErrorKind::Internal,
        };
        let refusal = error.into_refusal(region);
        Error {
            kind,
            position: refusal.span.map(|span| source.position(span.start)),
            text: refusal.render(source, "error"),
        }
    }

    pub(crate) fn system(what: &str, why: &dyn std::fmt::Display) -> Self {
        Error {
            kind: ErrorKind::System,
            position: None,
            text: format!("error: {what}: {why}"),
        }
    }

    pub(crate) fn internal(reason: &str) -> Self {
        let text = format!(
            "error: {reason}\n  hint: this is a fault in Tilewright: please report it with the input file"
        );
        Error {
            kind: ErrorKind::Internal,
            position: None,
            text,
        }
    }
}
