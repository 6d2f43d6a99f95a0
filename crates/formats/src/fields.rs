//! The keys of a kernel file, and the isl text in them.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;
use tilewright_isl as isl;
use tilewright_model::{Error, Result, Source, Span};
use toml::Spanned;

pub const NOTATION_HINT: &str = "the fault is at or just before the mark; constraints must be affine, and parameters \
                                 are listed first, as in `[N] -> { S[i] : 0 <= i < N }`";

pub type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(default)]
    pub params: BTreeMap<Text, i64>,
    pub ranks: Option<Spanned<std::num::NonZeroU32>>,
    pub grid: Option<Text>,
    pub context: Option<Text>,
    pub order: Option<Text>,
    pub dependences: Option<Text>,
    pub schedule: Option<Text>,
    #[serde(default)]
    pub arrays: BTreeMap<Text, ArrayFields>,
    pub statements: Vec<StatementFields>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArrayFields {
    pub r#type: Option<Text>,
    pub extent: Text,
    pub init: Option<Text>,
    pub distribute: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatementFields {
    pub domain: Text,
    pub reads: Option<Text>,
    pub writes: Option<Text>,
    pub body: Option<Text>,
}

pub fn parse(source: &Source) -> Result<File> {
    toml::from_slice(&source.bytes).map_err(|error| {
        let hint = "a kernel file is TOML in UTF-8, with `[arrays.NAME]` tables and at least one `[[statements]]`";
        Error::invalid(error.span().map_or(Span::default(), Span::from), error.message().trim(), hint)
    })
}

/// Where a string's contents start, behind its quotes.
pub fn contents_start(source: &Source, text: &Text) -> usize {
    let raw = source.text(text.span().into());
    let first_line = text.get_ref().lines().next().unwrap_or_default();
    text.span().start
        + raw
            .find(first_line)
            .filter(|_| !first_line.is_empty())
            .unwrap_or(1)
}

pub fn notation<T: FromStr<Err = isl::Error>>(source: &Source, text: &Text) -> Result<T> {
    text.get_ref().parse().map_err(|error| match error {
        isl::Error::Syntax { offset, .. } => {
            let start =
                (contents_start(source, text) + offset.saturating_sub(1)).min(text.span().end - 1);
            Error::invalid(
                Span::from(start..start + 1),
                error.to_string(),
                NOTATION_HINT,
            )
        }
        other => other.into(),
    })
}

pub fn wrong(text: &Text, message: impl Into<String>, hint: &str) -> Error {
    Error::invalid(Span::from(text.span()), message, hint)
}
