//! Cutting the C of a kernel file into tokens.

use tilewright_model::Span;

/// The symbols of several characters. A longer one comes before those that it starts with.
const SYMBOLS: [&str; 20] = [
    "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "/=", "%=",
    "&=", "^=", "|=", "++", "--",
];

/// The text of the token that follows all others.
pub const END: &str = "";

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub span: Span,
}

/// The tokens of `text`, without comments, and then [`END`]. `start` is the text's place in its
/// file.
pub fn tokenize(text: &str, start: usize) -> Vec<Token<'_>> {
    let end = start + text.len();
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if let Some(length) = comment_length(rest) {
            rest = rest[length..].trim_start();
            continue;
        }
        let length = token_length(rest);
        let offset = end - rest.len();
        tokens.push(Token {
            text: &rest[..length],
            span: Span::from(offset..offset + length),
        });
        rest = rest[length..].trim_start();
    }
    tokens.push(Token {
        text: END,
        span: Span::from(end..end + 1),
    });
    tokens
}

/// The length of the comment with which `text` starts, if it starts with one.
fn comment_length(text: &str) -> Option<usize> {
    if text.starts_with("//") {
        Some(text.find('\n').unwrap_or(text.len()))
    } else if text.starts_with("/*") {
        Some(text.find("*/").map_or(text.len(), |end| end + 2))
    } else {
        None
    }
}

fn token_length(text: &str) -> usize {
    let word = word_length(text);
    if word > 0 {
        return word;
    }
    match SYMBOLS.iter().find(|symbol| text.starts_with(*symbol)) {
        Some(symbol) => symbol.len(),
        None => text.chars().next().map_or(0, char::len_utf8),
    }
}

/// The length of the name or number with which `text` starts, or 0. All of `1.5e-3f` is one number.
fn word_length(text: &str) -> usize {
    let is_number = text
        .trim_start_matches('.')
        .starts_with(|first: char| first.is_ascii_digit());
    let mut previous = ' ';
    for (offset, letter) in text.char_indices() {
        let is_exponent_sign = matches!(previous, 'e' | 'E') && matches!(letter, '+' | '-');
        let continues_number = is_number && (letter == '.' || is_exponent_sign);
        if !(letter.is_ascii_alphanumeric() || letter == '_' || continues_number) {
            return offset;
        }
        previous = letter;
    }
    text.len()
}
