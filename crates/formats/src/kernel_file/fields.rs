//! The keys of a kernel file, and the isl notation and C in their values.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;
use tilewright_isl as isl;
use tilewright_model::{Error, Result, Scop, Source, Span};
use toml::Spanned;

use crate::body::Code;
use crate::text::NOTATION_HINT;

/// A string of the file, with its place there.
pub type Field = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(default)]
    pub params: BTreeMap<Field, i64>,
    pub ranks: Option<Spanned<std::num::NonZeroU32>>,
    pub grid: Option<Field>,
    pub context: Option<Field>,
    pub order: Option<Field>,
    pub dependences: Option<Field>,
    pub schedule: Option<Field>,
    #[serde(default)]
    pub arrays: BTreeMap<Field, ArrayFields>,
    pub statements: Vec<StatementFields>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArrayFields {
    pub r#type: Option<Field>,
    pub extent: Field,
    pub init: Option<Field>,
    pub distribute: Option<Field>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatementFields {
    pub domain: Field,
    pub reads: Option<Field>,
    pub writes: Option<Field>,
    pub body: Option<Field>,
}

pub fn parse(source: &Source) -> Result<File> {
    toml::from_slice(&source.bytes).map_err(|error| {
        let span = error.span().map_or(Span::default(), Span::from);
        let hint = "a kernel file is TOML in UTF-8, with `[arrays.NAME]` tables and at least one \
                    `[[statements]]`";
        Error::invalid(span, error.message().trim(), hint)
    })
}

pub fn span_of(field: &Field) -> Span {
    Span::from(field.span())
}

/// The error that points at a whole field.
pub fn invalid(field: &Field, message: impl Into<String>, hint: &str) -> Error {
    Error::invalid(span_of(field), message, hint)
}

/// Where a string's contents start in the file, behind its one or three quotes.
fn contents_start(source: &Source, field: &Field) -> usize {
    let quoted = source.text(span_of(field));
    let first_line = field.get_ref().lines().next().unwrap_or_default();
    let opening = match quoted.find(first_line) {
        Some(offset) if !first_line.is_empty() => offset,
        _ => 1,
    };
    field.span().start + opening
}

/// A field that holds C.
pub fn code<'a>(source: &Source, field: &'a Field) -> Code<'a> {
    Code {
        text: field.get_ref(),
        start: contents_start(source, field),
        span: span_of(field),
    }
}

/// Reads a field that holds isl notation. A syntax error points into the string.
pub fn notation<T: FromStr<Err = isl::Error>>(source: &Source, field: &Field) -> Result<T> {
    field.get_ref().parse().map_err(|error| match error {
        isl::Error::Syntax { offset, .. } => {
            let fault = contents_start(source, field) + offset.saturating_sub(1);
            let fault = fault.min(field.span().end - 1);
            Error::invalid(
                Span::from(fault..fault + 1),
                error.to_string(),
                NOTATION_HINT,
            )
        }
        other => other.into(),
    })
}

/// Refuses `field` if one of the `names` that it uses is not a parameter of the kernel.
pub fn require_parameters(scop: &Scop, field: &Field, names: &[String]) -> Result<()> {
    for name in names {
        if !scop.parameters.contains(name) {
            let message = format!("`{name}` is not a parameter of the kernel");
            return Err(invalid(field, message, "add it to `params`"));
        }
    }
    Ok(())
}
