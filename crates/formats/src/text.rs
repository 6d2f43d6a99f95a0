//! A file's text without what an editor or a web page added, and the format that it is in.

use std::ops::Range;
use std::str::FromStr;

use tilewright_isl as isl;
use tilewright_model::{Error, Result, Source, Span};

/// What a file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A set, or a schedule map with its context and options.
    Notation,
    Tree,
    Jscop,
    Kernel,
    /// C, or nothing that Tilewright reads.
    Other,
}

/// Text in which each byte knows its place in the user's file.
#[derive(Debug, Clone, Default)]
pub struct Text {
    pub(crate) text: String,
    origins: Vec<usize>,
    /// Whether line numbers stood before the lines, so that their indentation means nothing.
    pub(crate) was_numbered: bool,
    /// What was dropped or restored.
    pub notes: Vec<String>,
}

/// How many lines a page's title may have.
const LONGEST_TITLE: usize = 12;

impl Text {
    /// Drops what a web page added, too.
    pub fn read(source: &Source) -> Result<Text> {
        Text::plain(source).map(Text::without_page)
    }

    /// Drops a byte-order mark, and evens out line ends and no-break spaces.
    pub fn plain(source: &Source) -> Result<Text> {
        let raw = std::str::from_utf8(&source.bytes).map_err(|error| {
            let start = error.valid_up_to();
            Error::invalid(
                Span::from(start..start + 1),
                "this is not text in UTF-8",
                "save the file as UTF-8",
            )
        })?;
        let mut text = Text::default();
        for (at, letter) in raw.char_indices() {
            match letter {
                '\0' => {
                    return Err(Error::invalid(
                        Span::from(at..at + 1),
                        "this is a NUL byte",
                        "save the file as UTF-8",
                    ));
                }
                '\u{feff}' | '\u{200b}' => {}
                '\r' if raw[at..].starts_with("\r\n") => {}
                '\r' => text.add("\n", at),
                '\u{a0}' => text.add(" ", at),
                _ => {
                    text.text.push(letter);
                    text.origins.extend(at..at + letter.len_utf8());
                }
            }
        }
        Ok(text)
    }

    pub(crate) fn add(&mut self, text: &str, origin: usize) {
        self.text += text;
        self.origins.resize(self.text.len(), origin);
    }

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
        let lengths = self.text.split_inclusive('\n').map(str::len);
        lengths
            .scan(0, |at, length| {
                Some(std::mem::replace(at, *at + length)..*at)
            })
            .collect()
    }

    /// Where a part of this text is in the user's file.
    pub(crate) fn span(&self, range: Range<usize>) -> Span {
        let origin = |at: usize| {
            self.origins
                .get(at)
                .or(self.origins.last())
                .copied()
                .unwrap_or(0)
        };
        Span::from(origin(range.start)..origin(range.end.saturating_sub(1).max(range.start)) + 1)
    }

    /// The range of `part`, which is a slice of this text.
    pub(crate) fn range_of(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    pub(crate) fn wrong(
        &self,
        range: Range<usize>,
        message: impl Into<String>,
        hint: &str,
    ) -> Error {
        Error::invalid(self.span(range), message, hint)
    }

    /// Reads `notation`, which stands at `start`.
    pub(crate) fn parse<T: FromStr<Err = isl::Error>>(
        &self,
        notation: &str,
        start: usize,
    ) -> Result<T> {
        notation.parse().map_err(|error| match error {
            isl::Error::Syntax { offset, .. } => {
                let at = start + offset.saturating_sub(1);
                self.wrong(at..at + 1, error.to_string(), crate::fields::NOTATION_HINT)
            }
            _ => self.wrong(
                start..start + notation.len(),
                error.to_string(),
                crate::fields::NOTATION_HINT,
            ),
        })
    }

    /// The user's file with spaces in place of all that was dropped.
    pub fn in_place(&self, source: &Source) -> Source {
        let mut bytes = vec![b' '; source.bytes.len()];
        self.text
            .bytes()
            .zip(&self.origins)
            .for_each(|(byte, origin)| bytes[*origin] = byte);
        Source {
            name: source.name.clone(),
            bytes,
        }
    }

    /// The text without a title and without line numbers, be they a block above it or a column beside it.
    fn without_page(self) -> Text {
        let mut lines = self.lines();
        let line = |range: &Range<usize>| self.text[range.clone()].trim();
        let is_fence = |range: &Range<usize>| line(range).starts_with("```");
        let is_fenced = lines.iter().any(is_fence);
        lines.retain(|range| line(range) != "|" && !is_fence(range));
        let number = |range: &Range<usize>| {
            let rest = line(range).trim_start_matches(|letter: char| letter.is_ascii_digit());
            Some((
                line(range)
                    .strip_suffix(rest)?
                    .parse::<u32>()
                    .ok()
                    .map(u64::from)?,
                rest,
            ))
        };
        // How many lines from `first` on start with consecutive numbers.
        let run = |first: usize, is_alone: bool| {
            let numbers = lines[first..]
                .iter()
                .map_while(number)
                .take_while(|(_, rest)| !is_alone || rest.is_empty());
            let start = number(&lines[first]).map_or(0, |(start, _)| start);
            let length = numbers
                .zip(start..)
                .take_while(|((own, _), due)| own == due)
                .count();
            if length >= 2 || start == 1 { length } else { 0 }
        };
        let filled = lines
            .iter()
            .rposition(|range| !line(range).is_empty())
            .map_or(0, |last| last + 1);
        let starts = || 0..filled.min(LONGEST_TITLE);
        let is_title = |range: &Range<usize>| !line(range).contains(['{', '[', '=', ';', '#', '"']);

        let mut kept = self.emptied();
        let note = if let Some(first) =
            starts().find(|first| run(*first, true) > 0 && first + run(*first, true) < filled)
        {
            lines[first + run(first, true)..]
                .iter()
                .for_each(|range| kept.extend(&self, range.clone()));
            "the title and line numbers".to_owned()
        } else if let Some(first) = starts().find(|first| first + run(*first, false) == filled) {
            for range in &lines[first..filled] {
                let rest = number(range).map_or("", |(_, rest)| rest);
                let rest = rest
                    .trim_start()
                    .strip_prefix(['|', ':', '.'])
                    .unwrap_or(rest);
                kept.extend(&self, self.range_of(rest).start..range.end);
            }
            kept.was_numbered = true;
            "the title and line numbers".to_owned()
        } else {
            let title = lines
                .iter()
                .take(LONGEST_TITLE)
                .take_while(|range| is_title(range))
                .count();
            lines[title..]
                .iter()
                .for_each(|range| kept.extend(&self, range.clone()));
            // A key of a tree is no title, though it stands alone on its line.
            let is_words = lines[..title]
                .iter()
                .all(|range| !line(range).ends_with(':'));
            match lines[..title]
                .iter()
                .map(line)
                .find(|words| !words.is_empty())
            {
                _ if !is_words || kept.format() == Format::Other => return self,
                Some(words) => format!("the title `{}`", words.escape_debug()),
                None if is_fenced => "the lines of backticks".to_owned(),
                None => return self,
            }
        };
        kept.notes.push(format!(
            "this looks copied from a web page, so it is read without {note}"
        ));
        kept
    }

    pub fn format(&self) -> Format {
        let mut lines = self.text.lines().map(str::trim);
        let squeezed = |line: &str| line.split_whitespace().collect::<String>();
        if lines
            .clone()
            .any(|line| squeezed(line).starts_with("#pragmascop"))
        {
            return Format::Other;
        } else if lines.any(|line| {
            ["[[statements]]", "[arrays", "statements="]
                .iter()
                .any(|it| squeezed(line).starts_with(it))
        }) {
            return Format::Kernel;
        }
        let code = self
            .text
            .lines()
            .filter(|line| line.trim() != "---")
            .map(|line| line.split('#').next().unwrap_or_default());
        let start: String = code
            .flat_map(str::chars)
            .filter(|letter| !letter.is_whitespace())
            .take(40)
            .collect();
        let key = start
            .split_once(':')
            .map(|(key, _)| key.trim_start_matches('{').trim_matches('"'));
        match start.as_bytes() {
            _ if key == Some("domain") => Format::Tree,
            [b'{', b'"', ..] => Format::Jscop,
            [b'{' | b'[', ..] => Format::Notation,
            _ => Format::Other,
        }
    }
}

impl std::fmt::Display for Text {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}
