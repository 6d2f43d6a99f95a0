//! Why a stage gave no result, and whose fault that is.
//!
//! The input is at fault for `Invalid` and `Unsupported`, and the user gets a [`Refusal`] with a
//! place and a hint. Nobody is for `GaveUp`. We are for `Unverified` and `Internal`.

use serde::{Deserialize, Serialize};

use crate::source::{Source, Span};
use crate::violation::Violation;

/// A complaint about the input, with a way out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub message: String,
    /// `None` when an option is at fault, or the file as a whole.
    pub span: Option<Span>,
    pub hint: String,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The input is wrong.
    #[error(transparent)]
    Invalid(Refusal),
    /// The input may be right, and lies outside the model.
    #[error(transparent)]
    Unsupported(Refusal),
    /// A plan would change the program's result.
    #[error(transparent)]
    Unverified(#[from] Violation),
    /// A search ended without a result. The caller may try a simpler way.
    #[error(transparent)]
    GaveUp(#[from] StopReason),
    /// Something that the code relies on does not hold.
    #[error("{0}")]
    Internal(String),
}

/// Why a search ended without a result.
#[derive(Debug, Clone, thiserror::Error)]
pub enum StopReason {
    /// isl ran out of its budget, or could not compute what was asked.
    #[error(transparent)]
    Isl(tilewright_isl::Error),
    /// The method that was tried does not apply to this program.
    #[error("{0}")]
    NoMethod(String),
}

impl From<tilewright_isl::Error> for Error {
    fn from(failure: tilewright_isl::Error) -> Self {
        Error::GaveUp(StopReason::Isl(failure))
    }
}

pub type Result<T> = std::result::Result<T, Error>;

impl Refusal {
    pub fn new(
        span: impl Into<Option<Span>>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Refusal {
            message: message.into(),
            span: span.into(),
            hint: hint.into(),
        }
    }

    /// The message as a compiler prints it. `label` is `error` or `warning`.
    pub fn render(&self, source: &Source, label: &str) -> String {
        let head = match self.span {
            Some(span) => source.annotate(span, label, &self.message),
            None => format!("{}: {label}: {}", source.name, self.message),
        };
        format!("{head}\n  hint: {}", self.hint)
    }
}

impl Error {
    pub fn invalid(
        span: impl Into<Option<Span>>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Error::Invalid(Refusal::new(span, message, hint))
    }

    pub fn unsupported(
        span: impl Into<Option<Span>>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Error::Unsupported(Refusal::new(span, message, hint))
    }

    pub fn no_method(reason: impl Into<String>) -> Self {
        Error::GaveUp(StopReason::NoMethod(reason.into()))
    }

    pub fn is_out_of_budget(&self) -> bool {
        matches!(
            self,
            Error::GaveUp(StopReason::Isl(tilewright_isl::Error::Budget))
        )
    }

    /// The error as a complaint about the region at `span`, when it is not one already.
    pub fn into_refusal(self, span: Option<Span>) -> Refusal {
        match self {
            Error::Invalid(refusal) | Error::Unsupported(refusal) => refusal,
            _ if self.is_out_of_budget() => Refusal::new(
                span,
                "this region is too intricate to analyse within isl's budget",
                "split it into several regions, simplify its bounds and conditions, or allow \
                more with --time-limit",
            ),
            _ => Refusal::new(
                span,
                self.to_string(),
                "this is a fault in Tilewright: please report it with this file",
            ),
        }
    }
}
