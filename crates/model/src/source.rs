//! Input text, positions in it, and messages that point at them.
//!
//! ```text
//! heat.c:7:10: error: this loop bound is not affine
//!  7 |   for (; i * i < n; i++)
//!    |          ^^^^^^^^^
//! ```

use serde::{Deserialize, Serialize};

/// A range of bytes in a [`Source`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn contains(self, other: Span) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// The smallest span that contains both.
    pub fn hull(self, other: Span) -> Span {
        Span {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }

    /// From the start of `self` to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span {
            start: self.start,
            end: last.end.max(self.end),
        }
    }
}

impl From<std::ops::Range<usize>> for Span {
    fn from(range: std::ops::Range<usize>) -> Self {
        Span {
            start: range.start,
            end: range.end,
        }
    }
}

/// A user's file. It need not be UTF-8, so it is kept as bytes.
#[derive(Debug, Clone)]
pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
    /// If headers have been pasted into it, where each part of the text comes from, in its order.
    pub origins: Vec<Origin>,
}

/// From `offset` on, the text is that of the file `name` from this `line` on.
#[derive(Debug, Clone)]
pub struct Origin {
    pub offset: usize,
    pub name: String,
    pub line: usize,
}

impl Source {
    pub fn new(name: String, bytes: Vec<u8>) -> Source {
        Source {
            name,
            bytes,
            origins: Vec::new(),
        }
    }

    /// The file in which the user wrote a byte, and its line there.
    pub fn location(&self, offset: usize) -> (&str, usize) {
        let (line, _) = self.position(offset);
        match self.origins.iter().rfind(|origin| origin.offset <= offset) {
            Some(origin) => (
                &origin.name,
                origin.line + line - self.position(origin.offset).0,
            ),
            None => (&self.name, line),
        }
    }

    /// The line and column of a byte, both counted from 1.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let offset = offset.min(self.bytes.len());
        let lines_before = self.bytes[..offset]
            .iter()
            .filter(|byte| **byte == b'\n')
            .count();
        let line_start = self.line_at(offset).start;
        let letters_before = self.text(Span::from(line_start..offset)).chars().count();
        (lines_before + 1, letters_before + 1)
    }

    /// The line that holds a byte, without its final newline.
    fn line_at(&self, offset: usize) -> Span {
        let (before, after) = self.bytes.split_at(offset.min(self.bytes.len()));
        let start = before
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |newline| newline + 1);
        let length = after
            .iter()
            .position(|byte| *byte == b'\n')
            .unwrap_or(after.len());
        Span {
            start,
            end: before.len() + length,
        }
    }

    pub fn text(&self, span: Span) -> String {
        String::from_utf8_lossy(self.bytes.get(span.start..span.end).unwrap_or_default())
            .into_owned()
    }

    /// `file:line:column: label: message`, the source line, and a marker under `span`.
    pub fn annotate(&self, span: Span, label: &str, message: &str) -> String {
        let (_, column) = self.position(span.start);
        let (name, line) = self.location(span.start);
        let whole_line = self.line_at(span.start);
        let text = self.text(whole_line).replace(char::is_control, " ");
        let marked = self.text(Span::from(span.start..span.end.min(whole_line.end)));
        let width = marked.trim_end().chars().count().max(1);
        let gutter = " ".repeat(line.to_string().len());
        let marker = format!("{}{}", " ".repeat(column - 1), "^".repeat(width));
        format!(
            "{name}:{line}:{column}: {label}: {message}\n {line} | {}\n {gutter} | {marker}",
            text.trim_end()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_counts_letters_and_ends_with_its_line() {
        let source = Source::new("a.c".to_owned(), "x;\r\n/*é*/ y = 1\r\n+ 2;".into());
        assert_eq!(
            source.annotate(Span::from(11..21), "error", "no"),
            "a.c:2:7: error: no\n 2 | /*é*/ y = 1\n   |       ^^^^^"
        );
    }
}
