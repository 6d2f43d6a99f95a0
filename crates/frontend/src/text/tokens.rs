//! Tokens, and the words that they are spelled with.

use crate::clang::Token;

/// Whether the word is a name or a keyword. A literal such as `L"wide"` is neither.
pub fn is_identifier(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || first == '_' || first == '$')
        && !word.ends_with(['"', '\''])
}

/// Text that libclang has not cut into tokens, as identifiers, numbers and single signs.
pub fn words_of(text: &str) -> Vec<String> {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for letter in text.chars() {
        match words.last_mut() {
            Some(word) if is_letter(previous) && is_letter(letter) => word.push(letter),
            _ if letter.is_whitespace() => {}
            _ => words.push(letter.to_string()),
        }
        previous = letter;
    }
    words
}

/// The tokens on one line, with a space wherever the user had a gap.
pub fn spelled(tokens: &[Token]) -> String {
    let mut line = String::new();
    for (position, token) in tokens.iter().enumerate() {
        if position > 0 && tokens[position - 1].span.end < token.span.start {
            line.push(' ');
        }
        line.push_str(&token.text);
    }
    line
}

/// The first token, with all lists in parentheses that follow it: `f(x)(y)` of `f(x)(y) + 1`.
pub fn invocation(tokens: &[Token]) -> &[Token] {
    let mut length = 1;
    let mut depth = 0;
    for (position, token) in tokens.iter().enumerate().skip(1) {
        match token.text.as_str() {
            "(" => depth += 1,
            _ if depth == 0 => break,
            ")" => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            length = position + 1;
        }
    }
    &tokens[..length]
}

pub fn words(tokens: &[Token]) -> impl Iterator<Item = &str> {
    tokens.iter().map(|token| token.text.as_str())
}

/// What stands between the quotes, if the word is a string literal.
pub fn unquoted(word: &str) -> Option<&str> {
    word.strip_prefix('"')?.strip_suffix('"')
}
