//! Errors on their way to Python.
//!
//! A [`Failure`] is a plain value, so a worker can make one without the interpreter. It becomes one
//! of the exceptions of `tilewright._errors`, which finds the location and the hint in its text.

use pyo3::prelude::*;
use tilewright_count as count;
use tilewright_driver::{Error, ErrorKind, internal_error, located_error};
use tilewright_isl as isl;
use tilewright_model::{self as model, Source, Span};

#[derive(Debug)]
pub struct Failure {
    kind: ErrorKind,
    /// As a compiler would print it.
    text: String,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn invalid(message: &str, hint: &str) -> Failure {
        Failure::new(ErrorKind::Invalid, message, hint)
    }

    pub fn unsupported(message: &str, hint: &str) -> Failure {
        Failure::new(ErrorKind::Unsupported, message, hint)
    }

    fn new(kind: ErrorKind, message: &str, hint: &str) -> Failure {
        let text = format!("error: {message}\n  hint: {hint}");
        Failure { kind, text }
    }

    /// The command line's complaint about some flags, without its advice on usage.
    pub fn of_flags(complaint: &str) -> Failure {
        let first_paragraph = complaint.split("\n\n").next().unwrap_or_default();
        Failure {
            kind: ErrorKind::Invalid,
            text: first_paragraph.to_owned(),
        }
    }

    /// A failure to read `text`, with a mark at the place where isl stopped.
    pub fn of_reading(error: isl::Error, text: &str) -> Failure {
        let isl::Error::Syntax { offset, .. } = error else {
            return error.into();
        };
        let hint = "a set is `[n] -> { S[i] : 0 <= i < n }`, and a map `{ S[i] -> S[i + 1] }`; \
                    the sizes are declared in front";
        let refusal =
            model::Error::invalid(Span::from(offset..offset + 1), error.to_string(), hint);
        let source = Source::new("<text>".to_owned(), format!("{text} ").into_bytes());
        located_error(refusal, &source, None).into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure {
            kind: error.kind(),
            text: error.to_string(),
        }
    }
}

impl From<isl::Error> for Failure {
    fn from(error: isl::Error) -> Failure {
        let message = error.to_string();
        match error {
            isl::Error::Budget | isl::Error::Overflow => {
                Failure::unsupported(&message, "use smaller numbers or fewer constraints")
            }
            _ => Failure::invalid(
                &message,
                "see that the tuples of the operands fit each other",
            ),
        }
    }
}

impl From<count::Error> for Failure {
    fn from(error: count::Error) -> Failure {
        match error {
            count::Error::Isl(error) => error.into(),
            _ => Failure::invalid(&error.to_string(), "bound every coordinate on both sides"),
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Failure {
        internal_error(&error.to_string()).into()
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> PyErr {
        let class = match failure.kind {
            ErrorKind::Invalid => "InvalidError",
            ErrorKind::Unsupported => "UnsupportedError",
            ErrorKind::System => "ToolError",
            _ => "InternalError",
        };
        Python::attach(|py| {
            let errors = py.import("tilewright._errors");
            let exception = errors.and_then(|errors| errors.call_method1(class, (failure.text,)));
            exception.map_or_else(|error| error, PyErr::from_value)
        })
    }
}
