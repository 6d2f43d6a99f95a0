//! The tokens of a script. isl notation is one token, which isl reads.

use std::ops::Range;

/// Longer ones first.
const SYMBOLS: [&str; 10] = ["<<=", ">>=", ":=", "->", "<<", ">>", "<=", ">=", "==", "!="];

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

/// Whether every bracket in the text is closed, so that a prompt need not wait for another line.
pub fn is_complete(text: &str) -> bool {
    let mut cursor = Cursor { text, at: 0 };
    let tokens = std::iter::from_fn(|| Some(cursor.next().0).filter(|token| !token.is_empty()));
    tokens.map(nesting).sum::<i64>() <= 0
}

fn nesting(token: &str) -> i64 {
    i64::from(["(", "[", "{"].contains(&token)) - i64::from([")", "]", "}"].contains(&token))
}

impl<'a> Cursor<'a> {
    /// The next token, which is empty at the end.
    pub fn next(&mut self) -> (&'a str, Range<usize>) {
        let mut rest = &self.text[self.at..];
        loop {
            rest = rest
                .trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
            if !rest.starts_with('#') {
                break;
            }
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        }
        let run = |continues: fn(char) -> bool| {
            rest.find(|letter| !continues(letter)).unwrap_or(rest.len())
        };
        let length = match rest.chars().next() {
            None => 0,
            Some('"') => rest[1..].find('"').map_or(1, |inner| inner + 2),
            Some('0'..='9') => run(|letter| letter.is_ascii_digit()),
            Some('a'..='z' | 'A'..='Z' | '_') => {
                run(|letter| letter.is_ascii_alphanumeric() || "_'".contains(letter))
            }
            Some(other) => SYMBOLS
                .iter()
                .find(|it| rest.starts_with(*it))
                .map_or(other.len_utf8(), |it| it.len()),
        };
        let start = self.text.len() - rest.len();
        self.at = start + length;
        (&rest[..length], start..self.at)
    }

    pub fn peek(mut self) -> (&'a str, Range<usize>) {
        self.next()
    }

    pub fn accept(&mut self, token: &str) -> bool {
        self.peek().0 == token && self.next().0 == token
    }

    /// Takes tokens until `is_over` says so of the last one taken and the next, outside all brackets.
    pub fn until(&mut self, is_over: impl Fn(&str, &str) -> bool) -> Range<usize> {
        let start = self.peek().1.start;
        let mut depth = 0;
        let mut last = "";
        while !self.peek().0.is_empty() && (depth > 0 || !is_over(last, self.peek().0)) {
            last = self.next().0;
            depth += nesting(last);
        }
        start..self.at.max(start)
    }
}
