//! A file's text without what an editor or a web page added, and the format that it is in.
//!
//! Readers work on the cleaned text, but their errors must point into the file as the user has it.
//! So a [`Text`] remembers, for each of its bytes, where in that file the byte came from.

mod page;

use std::ops::Range;
use std::str::FromStr;

use tilewright_isl::{self as isl, Set};
use tilewright_model::{Error, Result, Source, Span};

use crate::spelling::tuple_name;

pub const NOTATION_HINT: &str = "the fault is at or just before the mark; constraints must be affine, \
    and parameters are listed first, as in `[N] -> { S[i] : 0 <= i < N }`";

/// What a file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A set, or a schedule map with its context and options.
    Notation,
    Tree,
    Jscop,
    OpenScop,
    Kernel,
    /// C, or nothing that Tilewright reads.
    Other,
}

/// Text in which each byte knows its place in the user's file.
#[derive(Debug, Clone, Default)]
pub struct Text {
    pub(crate) text: String,
    /// For each byte of `text`, its offset in the user's file.
    origins: Vec<usize>,
    /// Whether line numbers stood before the lines, so that their indentation means nothing.
    pub(crate) was_numbered: bool,
    /// What was dropped or restored.
    pub notes: Vec<String>,
}

impl Text {
    /// As [`Text::plain`], and without the title and line numbers of a web page.
    pub fn read(source: &Source) -> Result<Text> {
        Text::plain(source).map(page::without_page)
    }

    /// Drops a byte-order mark, and evens out line ends and no-break spaces.
    pub fn plain(source: &Source) -> Result<Text> {
        let bad_byte = |offset: usize, message: &str| {
            Error::invalid(
                Span::from(offset..offset + 1),
                message,
                "save the file as UTF-8",
            )
        };
        let raw = std::str::from_utf8(&source.bytes)
            .map_err(|error| bad_byte(error.valid_up_to(), "this is not text in UTF-8"))?;
        let mut text = Text::default();
        for (offset, letter) in raw.char_indices() {
            match letter {
                '\0' => return Err(bad_byte(offset, "this is a NUL byte")),
                // A byte-order mark, and a space of no width.
                '\u{feff}' | '\u{200b}' => {}
                '\r' if raw[offset..].starts_with("\r\n") => {}
                '\r' => text.add("\n", offset),
                '\u{a0}' => text.add(" ", offset),
                _ => {
                    text.text.push(letter);
                    text.origins.extend(offset..offset + letter.len_utf8());
                }
            }
        }
        Ok(text)
    }

    /// Appends new text, which stands for the byte at `origin` in the user's file.
    pub(crate) fn add(&mut self, text: &str, origin: usize) {
        self.text += text;
        self.origins.resize(self.text.len(), origin);
    }

    /// Appends a part of `other`.
    pub(crate) fn extend(&mut self, other: &Text, range: Range<usize>) {
        self.text += &other.text[range.clone()];
        self.origins.extend(&other.origins[range]);
    }

    /// The same notes, and no text.
    pub(crate) fn emptied(&self) -> Text {
        Text {
            was_numbered: self.was_numbered,
            notes: self.notes.clone(),
            ..Text::default()
        }
    }

    /// The lines, each with its newline.
    pub(crate) fn lines(&self) -> Vec<Range<usize>> {
        let lines = self.text.split_inclusive('\n');
        lines.map(|line| self.range_of(line)).collect()
    }

    fn origin(&self, offset: usize) -> usize {
        let origin = self.origins.get(offset).or(self.origins.last());
        origin.copied().unwrap_or(0)
    }

    /// Where a part of this text is in the user's file. The span has at least one byte.
    pub(crate) fn span(&self, range: Range<usize>) -> Span {
        let last = range.end.saturating_sub(1).max(range.start);
        Span::from(self.origin(range.start)..self.origin(last) + 1)
    }

    /// The range of `part`, which is a slice of this text.
    pub(crate) fn range_of(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    /// The error that points at a part of this text.
    pub(crate) fn invalid(
        &self,
        range: Range<usize>,
        message: impl Into<String>,
        hint: &str,
    ) -> Error {
        Error::invalid(self.span(range), message, hint)
    }

    /// Reads isl's `notation`, which stands at the offset `start` of this text.
    pub(crate) fn parse<T: FromStr<Err = isl::Error>>(
        &self,
        notation: &str,
        start: usize,
    ) -> Result<T> {
        notation.parse().map_err(|error| {
            let range = match error {
                isl::Error::Syntax { offset, .. } => {
                    let fault = start + offset.saturating_sub(1);
                    fault..fault + 1
                }
                _ => start..start + notation.len(),
            };
            self.invalid(range, error.to_string(), NOTATION_HINT)
        })
    }

    /// Reads a condition on the parameters. Older files spell it with an empty tuple, as `{ [] }`.
    pub(crate) fn parse_context(&self, notation: &str, start: usize) -> Result<Set> {
        let set: Set = self.parse(notation, start)?;
        if set.rank()? > 0 || tuple_name(&set)?.is_some() {
            let message = "a context may only constrain parameters";
            let hint = "leave out the tuple, as in `[N] -> { : N > 0 }`";
            return Err(self.invalid(start..start + notation.len(), message, hint));
        }
        Ok(set.params()?)
    }

    /// The user's file with spaces in place of all that was dropped.
    pub fn in_place(&self, source: &Source) -> Source {
        let mut bytes = vec![b' '; source.bytes.len()];
        for (byte, &origin) in self.text.bytes().zip(&self.origins) {
            bytes[origin] = byte;
        }
        Source::new(source.name.clone(), bytes)
    }

    /// Tells the format from the content.
    pub fn format(&self) -> Format {
        if self.has_line_starting_with(&["#pragmascop"]) {
            return Format::Other;
        }
        if self.has_line_starting_with(&["[[statements]]", "[arrays", "statements="]) {
            return Format::Kernel;
        }
        if self.has_line_starting_with(&["<OpenScop>"]) {
            return Format::OpenScop;
        }
        // Bare loops may start with a brace, as isl notation does.
        if self.has_line_starting_with(&["for("]) {
            return Format::Other;
        }
        let opening = self.opening();
        if let Some((key, _)) = opening.split_once(':')
            && key.trim_start_matches('{').trim_matches('"') == "domain"
        {
            Format::Tree
        } else if opening.starts_with("{\"") {
            Format::Jscop
        } else if opening.starts_with(['{', '[']) {
            Format::Notation
        } else {
            Format::Other
        }
    }

    /// Whether some line, without its white space, starts with one of `prefixes`.
    fn has_line_starting_with(&self, prefixes: &[&str]) -> bool {
        self.text.lines().any(|line| {
            let squeezed: String = line.split_whitespace().collect();
            prefixes.iter().any(|prefix| squeezed.starts_with(prefix))
        })
    }

    /// The first few characters that are not white space, comments or YAML's `---`.
    fn opening(&self) -> String {
        self.text
            .lines()
            .filter(|line| line.trim() != "---")
            .flat_map(|line| line.chars().take_while(|letter| *letter != '#'))
            .filter(|letter| !letter.is_whitespace())
            .take(40)
            .collect()
    }
}

impl std::fmt::Display for Text {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}
