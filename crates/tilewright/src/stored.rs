//! Small TOML files that one of our programs wrote and the user keeps.

use std::ops::Range;
use std::path::Path;

use serde::de::DeserializeOwned;
use tilewright_model::{self as model, Span};
use toml::Spanned;

use crate::Error;

/// The bytes that are wrong, and why.
pub type Fault = (Range<usize>, String);

/// `writer` is the command that makes such files.
pub fn read<F: DeserializeOwned, T>(
    path: &Path,
    writer: &str,
    convert: impl FnOnce(F) -> Result<T, Fault>,
) -> Result<T, Error> {
    let source = crate::input::source(path)?;
    let fields = toml::from_slice(&source.bytes).map_err(|error| {
        (
            error.span().unwrap_or_default(),
            error.message().trim().to_owned(),
        )
    });
    fields.and_then(convert).map_err(|(span, message)| {
        let error = model::Error::invalid(
            Span::from(span),
            message,
            format!("`{writer}` writes such a file"),
        );
        Error::located(error, &source, None)
    })
}

pub fn require_version(version: &Spanned<u32>, newest: u32) -> Result<(), Fault> {
    match *version.get_ref() {
        known if (1..=newest).contains(&known) => Ok(()),
        other => Err((
            version.span(),
            format!("this release reads version {newest} and older, and not {other}"),
        )),
    }
}
