//! Small TOML files that one of our programs wrote and the user keeps: tunings and calibrations.
//!
//! Each has a `version`, and a release reads every version up to its own.

use std::ops::Range;
use std::path::Path;

use serde::de::DeserializeOwned;
use tilewright_model::{self as model, Span};
use toml::Spanned;

use crate::error::{Error, located_error};
use crate::source;

/// What is wrong with a stored file, and where.
pub struct Fault {
    bytes: Range<usize>,
    message: String,
}

impl Fault {
    pub fn at<T>(value: &Spanned<T>, message: impl Into<String>) -> Self {
        Fault {
            bytes: value.span(),
            message: message.into(),
        }
    }
}

/// Reads the file's fields, and has `check` make a value of them. `writer` is the command that
/// writes such files, for the hint of an error.
pub fn read<Fields: DeserializeOwned, T>(
    path: &Path,
    writer: &str,
    check: impl FnOnce(Fields) -> Result<T, Fault>,
) -> Result<T, Error> {
    let source = source::read(path)?;
    let checked = match toml::from_slice(&source.bytes) {
        Ok(fields) => check(fields),
        Err(error) => Err(Fault {
            bytes: error.span().unwrap_or_default(),
            message: error.message().trim().to_owned(),
        }),
    };
    checked.map_err(|fault| {
        let hint = format!("`{writer}` writes such a file");
        let error = model::Error::invalid(Span::from(fault.bytes), fault.message, hint);
        located_error(error, &source, None)
    })
}

pub fn require_version(version: &Spanned<u32>, newest: u32) -> Result<(), Fault> {
    let number = *version.get_ref();
    if (1..=newest).contains(&number) {
        return Ok(());
    }
    let message = format!("this release reads version {newest} and older, and not {number}");
    Err(Fault::at(version, message))
}
