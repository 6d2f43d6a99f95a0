//! The tokens of a script.
//!
//! The calculator does not parse isl notation. It only finds where a set or a map ends, by counting
//! brackets, and hands that stretch of text to isl.

use std::ops::Range;

/// The symbols of several characters. A longer one comes before those that it starts with.
const SYMBOLS: [&str; 12] = [
    "<<=", ">>=", "->*", "->-", ":=", "->", "<<", ">>", "<=", ">=", "==", "!=",
];

pub struct Token<'a> {
    /// Empty at the end of the script.
    pub text: &'a str,
    pub range: Range<usize>,
}

/// A place in a script. To look ahead, copy it.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a str,
    offset: usize,
}

/// Whether every bracket in the text is closed, so that a prompt need not wait for another line.
pub fn is_complete(text: &str) -> bool {
    let mut cursor = Cursor::new(text);
    let mut depth = 0;
    while !cursor.is_at_end() {
        depth += depth_change(cursor.next().text);
    }
    depth <= 0
}

fn depth_change(token: &str) -> i64 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// The text from its first token on, without white space and comments before that.
fn skip_blanks(mut text: &str) -> &str {
    loop {
        text =
            text.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
        if !text.starts_with('#') {
            return text;
        }
        text = &text[text.find('\n').unwrap_or(text.len())..];
    }
}

fn token_length(text: &str) -> usize {
    let length_while =
        |continues: fn(char) -> bool| text.find(|letter| !continues(letter)).unwrap_or(text.len());
    match text.chars().next() {
        None => 0,
        Some('"') => text[1..].find('"').map_or(1, |contents| contents + 2),
        Some('0'..='9') => length_while(|letter| letter.is_ascii_digit()),
        Some('a'..='z' | 'A'..='Z' | '_') => {
            length_while(|letter| letter.is_ascii_alphanumeric() || "_'".contains(letter))
        }
        Some(other) => match SYMBOLS.iter().find(|symbol| text.starts_with(*symbol)) {
            Some(symbol) => symbol.len(),
            None => other.len_utf8(),
        },
    }
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Cursor { text, offset: 0 }
    }

    pub fn next(&mut self) -> Token<'a> {
        let rest = skip_blanks(&self.text[self.offset..]);
        let start = self.text.len() - rest.len();
        self.offset = start + token_length(rest);
        Token {
            text: &self.text[start..self.offset],
            range: start..self.offset,
        }
    }

    pub fn peek(mut self) -> Token<'a> {
        self.next()
    }

    pub fn is_at_end(self) -> bool {
        self.peek().text.is_empty()
    }

    /// Takes the next token if it is one of `texts`.
    pub fn accept_any(&mut self, texts: &[&str]) -> Option<Token<'a>> {
        if !texts.contains(&self.peek().text) {
            return None;
        }
        Some(self.next())
    }

    pub fn accept(&mut self, text: &str) -> bool {
        self.accept_any(&[text]).is_some()
    }

    /// Takes tokens until `is_over` says so of the last one taken and the next, outside all
    /// brackets.
    pub fn until(&mut self, is_over: impl Fn(&str, &str) -> bool) -> Range<usize> {
        let start = self.peek().range.start;
        let mut depth = 0;
        let mut last = "";
        while !self.is_at_end() && (depth > 0 || !is_over(last, self.peek().text)) {
            last = self.next().text;
            depth += depth_change(last);
        }
        start..self.offset.max(start)
    }
}
