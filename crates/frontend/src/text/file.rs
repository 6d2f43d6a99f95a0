//! One file's tokens and directives.

use tilewright_model::{Error, Result, Span};

use crate::clang::{File, Token};

pub struct Text<'a> {
    pub file: File<'a>,
    /// The number of the text that includes this one, and the place of its `#include`.
    pub included_at: Option<(usize, Span)>,
    /// The tokens outside directives, comments and skipped text.
    pub code: Vec<Token>,
    /// The tokens outside directives and comments that `#if` left out.
    pub skipped_code: Vec<Token>,
    pub directives: Vec<Directive>,
    /// Outer ones come before those inside them.
    pub conditionals: Vec<Conditional>,
}

#[derive(Clone)]
pub struct Directive {
    /// The tokens after `#`.
    pub tokens: Vec<Token>,
    pub span: Span,
    pub is_skipped: bool,
}

/// All from an `#if` to its `#endif`.
pub struct Conditional {
    pub span: Span,
    /// The `#if`, and each `#elif` and `#else`.
    pub branches: Vec<Directive>,
    pub is_include_guard: bool,
}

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

impl Directive {
    pub fn word(&self, position: usize) -> Option<&str> {
        self.tokens.get(position).map(|token| token.text.as_str())
    }

    /// Such as `define` or `if`.
    pub fn keyword(&self) -> &str {
        self.word(0).unwrap_or_default()
    }

    /// The name that it defines or undefines.
    pub fn changed_macro(&self) -> Option<&str> {
        self.word(1)
            .filter(|_| ["define", "undef"].contains(&self.keyword()))
    }

    pub fn spelled(&self) -> String {
        format!("#{}", spelled(&self.tokens))
    }
}

/// Whether the white space between two tokens ends a line. A backslash joins two lines into one.
fn ends_line(gap: &[u8]) -> bool {
    let mut lines = gap.split(|byte| *byte == b'\n');
    lines.next_back();
    lines.any(|line| !line.trim_ascii_end().ends_with(b"\\"))
}

impl<'a> Text<'a> {
    pub fn new(file: File<'a>, included_at: Option<(usize, Span)>) -> Self {
        let skipped = file.skipped();
        let is_skipped = |span: Span| {
            skipped
                .iter()
                .any(|range| range.start < span.start && span.start < range.end)
        };
        let mut text = Text {
            file,
            included_at,
            code: Vec::new(),
            skipped_code: Vec::new(),
            directives: Vec::new(),
            conditionals: Vec::new(),
        };
        let bytes = file.bytes();
        let mut previous_end = 0;
        let mut starts_line = true;
        let mut in_directive = false;
        for token in file.tokens() {
            if ends_line(
                bytes
                    .get(previous_end..token.span.start)
                    .unwrap_or_default(),
            ) {
                starts_line = true;
                in_directive = false;
            }
            previous_end = token.span.end;
            if token.is_comment {
                continue;
            }
            if std::mem::take(&mut starts_line) && ["#", "%:"].contains(&token.text.as_str()) {
                in_directive = true;
                let span = token.span;
                text.directives.push(Directive {
                    tokens: Vec::new(),
                    span,
                    is_skipped: is_skipped(span),
                });
            } else if in_directive && let Some(directive) = text.directives.last_mut() {
                directive.span = directive.span.to(token.span);
                directive.tokens.push(token);
            } else if is_skipped(token.span) {
                text.skipped_code.push(token);
            } else {
                text.code.push(token);
            }
        }
        text.conditionals = text.find_conditionals();
        text
    }

    fn find_conditionals(&self) -> Vec<Conditional> {
        let mut found: Vec<Conditional> = Vec::new();
        let mut open = Vec::new();
        for directive in &self.directives {
            match (directive.keyword(), open.last().copied()) {
                ("if" | "ifdef" | "ifndef", _) => {
                    open.push(found.len());
                    let branches = vec![directive.clone()];
                    found.push(Conditional {
                        span: directive.span,
                        branches,
                        is_include_guard: false,
                    });
                }
                ("elif" | "elifdef" | "elifndef" | "else", Some(inner)) => {
                    found[inner].branches.push(directive.clone())
                }
                ("endif", Some(inner)) => {
                    found[inner].span = found[inner].span.to(directive.span);
                    open.pop();
                }
                _ => {}
            }
        }
        if let (Some(first), Some(last)) = (self.directives.first(), self.directives.last())
            && let Some(outermost) = found.first_mut()
        {
            let is_all =
                outermost.span == first.span.to(last.span) && outermost.branches.len() == 1;
            outermost.is_include_guard = is_all && self.file.is_guarded();
        }
        found
    }

    pub fn whole(&self) -> Span {
        Span::from(0..self.file.bytes().len())
    }

    pub fn line(&self, offset: usize) -> usize {
        1 + self
            .file
            .bytes()
            .iter()
            .take(offset)
            .filter(|byte| **byte == b'\n')
            .count()
    }

    /// The positions in `code` of the tokens that start in the span.
    pub fn code_range(&self, span: Span) -> std::ops::Range<usize> {
        let before = |offset: usize| self.code.partition_point(|token| token.span.start < offset);
        before(span.start)..before(span.end.max(span.start))
    }

    pub fn code_in(&self, span: Span) -> &[Token] {
        &self.code[self.code_range(span)]
    }

    pub fn skipped_code_in(&self, span: Span) -> impl Iterator<Item = &Token> {
        self.skipped_code
            .iter()
            .filter(move |token| span.contains(token.span))
    }

    pub fn directives_in(&self, span: Span) -> impl Iterator<Item = &Directive> {
        self.directives
            .iter()
            .filter(move |directive| span.contains(directive.span))
    }

    /// The `#pragma scop` and `#pragma endscop` of each region.
    pub fn markers(&self) -> Result<Vec<(Span, Span)>> {
        let hint = "put `#pragma scop` before a loop nest and `#pragma endscop` after it";
        let mut pairs = Vec::new();
        let mut open = None;
        for directive in self
            .directives
            .iter()
            .filter(|it| !it.is_skipped && it.keyword() == "pragma")
        {
            let problem = match (
                directive
                    .word(1)
                    .unwrap_or_default()
                    .to_ascii_lowercase()
                    .as_str(),
                open,
            ) {
                ("scop", None) => {
                    open = Some(directive.span);
                    continue;
                }
                ("endscop", Some(opening)) => {
                    pairs.push((opening, directive.span));
                    open = None;
                    continue;
                }
                ("scop", Some(_)) => "this region starts inside another",
                ("endscop", None) => "no region has started here",
                _ => continue,
            };
            return Err(Error::invalid(directive.span, problem, hint));
        }
        match open {
            Some(opening) => Err(Error::invalid(opening, "this region never ends", hint)),
            None if pairs.is_empty() => Err(Error::invalid(
                Span::default(),
                "the file has no marked region",
                hint,
            )),
            None => Ok(pairs),
        }
    }

    /// A statement's whole text, given the span that libclang has for it: with its macros' arguments and its `;`.
    pub fn statement(&self, span: Span) -> Span {
        let tokens = self.code_range(span);
        let mut next = tokens.end;
        // libclang ends a statement that ends in a macro's argument at that macro's name.
        if !tokens.is_empty() && is_identifier(&self.code[next - 1].text) {
            next += invocation(&self.code[next - 1..]).len() - 1;
        }
        let is_closed = next > 0 && [";", "}"].contains(&self.code[next - 1].text.as_str());
        if !is_closed && self.code.get(next).is_some_and(|token| token.text == ";") {
            next += 1;
        }
        if next > tokens.end {
            span.to(self.code[next - 1].span)
        } else {
            span
        }
    }

    /// The span, widened to hold all of each `#if` that it holds a line of, so that braces around it pair up under
    /// any macros. `None` if that would take in more code.
    pub fn balanced(&self, span: Span) -> Option<Span> {
        let mut widened = span;
        for conditional in self.conditionals.iter().rev() {
            let holds_a_branch = conditional
                .branches
                .iter()
                .any(|branch| widened.overlaps(branch.span));
            let holds_the_end =
                widened.start < conditional.span.end && conditional.span.end <= widened.end;
            if holds_a_branch || holds_the_end {
                widened = widened.hull(conditional.span);
            }
        }
        (self.code_range(widened) == self.code_range(span)).then_some(widened)
    }
}
