//! Reading a file's bytes, and telling C from the other formats.

use std::path::Path;

use tilewright_c::Language;
use tilewright_formats::{Format, Text};
use tilewright_model::{self as model, Source};

use crate::error::{Error, system_error};

pub fn read(file: &Path) -> Result<Source, Error> {
    let name = file.display().to_string();
    match std::fs::read(file) {
        Ok(bytes) => Ok(Source::new(name, bytes)),
        Err(error) => Err(system_error(&format!("cannot read {name}"), &error)),
    }
}

/// What was dropped from the file's text or restored in it, each as a compiler would print it.
pub fn notes(source: &Source, text: &Text) -> Vec<String> {
    text.notes
        .iter()
        .map(|note| format!("{}: note: {note}", source.name))
        .collect()
}

pub fn has_extension(source: &Source, wanted: &str) -> bool {
    Path::new(&source.name)
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// The file's name without its folder and its extension.
pub fn stem(source: &Source) -> String {
    let stem = Path::new(&source.name).file_stem().unwrap_or_default();
    stem.to_string_lossy().into_owned()
}

/// Whether the file goes to the front end of C and C++. Its name decides only where its content does not.
pub fn is_c(source: &Source, text: &model::Result<Text>) -> bool {
    let has_another_format = matches!(text, Ok(text) if text.format() != Format::Other);
    if has_another_format || has_extension(source, "toml") {
        return false;
    }
    let is_cpp = Language::of(&source.name, None) == Language::Cpp;
    is_cpp
        || has_extension(source, "c")
        || has_extension(source, "h")
        || mentions(&source.bytes, "pragma")
}

pub fn is_fortran(source: &Source) -> bool {
    let mut extensions = ["f", "for", "ftn", "f77", "f90", "f95", "f03", "f08", "f18"].into_iter();
    extensions.any(|extension| has_extension(source, extension))
}

/// Whether `word` occurs anywhere in the bytes, which need not be UTF-8.
pub fn mentions(bytes: &[u8], word: &str) -> bool {
    bytes
        .windows(word.len())
        .any(|window| window == word.as_bytes())
}
