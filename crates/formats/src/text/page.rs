//! Dropping what comes along when a file is copied from a web page.
//!
//! A browser copies a listing with its title, and with its line numbers in one of two ways:
//!
//! ```text
//! sweep.in                 sweep.in
//! 1                        1 | { A[i] -> [i] : 0 <= i < 9 }
//! 2                        2 | { : }
//! { A[i] -> [i] : .. }
//! { : }
//! ```
//!
//! The first is a *block* of numbers and the second a *column*. A listing without numbers may still
//! have a title, or Markdown's lines of backticks around it.

use std::ops::Range;

use super::{Format, Text};

const MAX_TITLE_LINES: usize = 12;

/// The text without a title and line numbers, and with a note if there were any.
pub fn without_page(text: Text) -> Text {
    // Its own lines are bare numbers and words, like those that a page adds.
    if text.format() == Format::OpenScop {
        return text;
    }
    let page = Page::new(&text);
    let cleaned = page
        .without_number_block()
        .or_else(|| page.without_number_column())
        .or_else(|| page.without_title());
    cleaned.unwrap_or(text)
}

struct Page<'a> {
    text: &'a Text,
    /// The lines, but for those of backticks and those that hold only `|`.
    lines: Vec<Range<usize>>,
    /// How many of them are left without the blank ones at the end.
    filled: usize,
    has_backticks: bool,
}

/// A line that starts with a number.
struct NumberedLine<'a> {
    number: u64,
    rest: &'a str,
}

impl<'a> Page<'a> {
    fn new(text: &'a Text) -> Self {
        let mut page = Page {
            text,
            lines: Vec::new(),
            filled: 0,
            has_backticks: false,
        };
        for range in text.lines() {
            let line = text.text[range.clone()].trim();
            if line.starts_with("```") {
                page.has_backticks = true;
            } else if line != "|" {
                page.lines.push(range);
                if !line.is_empty() {
                    page.filled = page.lines.len();
                }
            }
        }
        page
    }

    fn line(&self, index: usize) -> &'a str {
        self.text.text[self.lines[index].clone()].trim()
    }

    fn numbered_line(&self, index: usize) -> Option<NumberedLine<'a>> {
        let line = self.line(index);
        let rest = line.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let number: u32 = line.strip_suffix(rest)?.parse().ok()?;
        let number = u64::from(number);
        Some(NumberedLine { number, rest })
    }

    /// How many lines from `first` on have consecutive numbers, each before a rest that
    /// `is_allowed`. A single number is a line number only if it is 1.
    fn count_numbered(&self, first: usize, is_allowed: fn(&str) -> bool) -> usize {
        let Some(start) = self.numbered_line(first) else {
            return 0;
        };
        let mut count = 0;
        while first + count < self.lines.len()
            && let Some(line) = self.numbered_line(first + count)
            && line.number == start.number + count as u64
            && is_allowed(line.rest)
        {
            count += 1;
        }
        if count >= 2 || start.number == 1 {
            count
        } else {
            0
        }
    }

    /// The lines at which the title may end.
    fn possible_starts(&self) -> Range<usize> {
        0..self.filled.min(MAX_TITLE_LINES)
    }

    fn without_number_block(&self) -> Option<Text> {
        for first in self.possible_starts() {
            let count = self.count_numbered(first, str::is_empty);
            if count > 0 && first + count < self.filled {
                let kept = self.lines_from(first + count);
                return Some(noted(kept, "the title and line numbers"));
            }
        }
        None
    }

    fn without_number_column(&self) -> Option<Text> {
        let first = self
            .possible_starts()
            .find(|&first| first + self.count_numbered(first, |_| true) == self.filled)?;
        let mut kept = self.text.emptied();
        for index in first..self.filled {
            let rest = self.numbered_line(index)?.rest;
            let after_separator = rest.trim_start().strip_prefix(['|', ':', '.']);
            let start = self.text.range_of(after_separator.unwrap_or(rest)).start;
            kept.extend(self.text, start..self.lines[index].end);
        }
        kept.was_numbered = true;
        Some(noted(kept, "the title and line numbers"))
    }

    /// Drops the first lines if they are only words, and if what follows is in a known format.
    fn without_title(&self) -> Option<Text> {
        let title: Vec<_> = (0..self.lines.len().min(MAX_TITLE_LINES))
            .map(|index| self.line(index))
            .take_while(|line| !line.contains(['{', '[', '=', ';', '#', '"']))
            .collect();
        let kept = self.lines_from(title.len());
        // A key of a tree is no title, though it stands alone on its line.
        let has_key = title.iter().any(|line| line.ends_with(':'));
        if has_key || kept.format() == Format::Other {
            return None;
        }
        if let Some(words) = title.iter().find(|line| !line.is_empty()) {
            Some(noted(
                kept,
                &format!("the title `{}`", words.escape_debug()),
            ))
        } else if self.has_backticks {
            Some(noted(kept, "the lines of backticks"))
        } else {
            None
        }
    }

    fn lines_from(&self, first: usize) -> Text {
        let mut kept = self.text.emptied();
        for range in &self.lines[first..] {
            kept.extend(self.text, range.clone());
        }
        kept
    }
}

fn noted(mut text: Text, dropped: &str) -> Text {
    let note = format!("this looks copied from a web page, so it is read without {dropped}");
    text.notes.push(note);
    text
}
