//! One file's tokens and directives.
//!
//! libclang gives a flat list of tokens. Here it is sorted into three:
//!
//! ```text
//! #ifdef FAST      a directive, which starts a conditional
//!   x = 1;         skipped code, unless FAST is defined
//! #endif           a directive
//!   y = 2;         code
//! ```

use tilewright_model::{Error, Result, Span};

use super::tokens::{invocation, is_identifier, spelled};
use crate::clang::{File, Token};

pub struct Text<'a> {
    pub file: File<'a>,
    pub included_at: Option<Inclusion>,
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

/// The `#include` that brought a header in.
#[derive(Clone, Copy)]
pub struct Inclusion {
    /// The number of the text that holds it.
    pub includer: usize,
    pub span: Span,
}

/// The lines `#pragma scop` and `#pragma endscop` around some statements.
#[derive(Clone, Copy)]
pub struct Markers {
    pub opening: Span,
    pub closing: Span,
}

impl Markers {
    /// Both lines and all between them.
    pub fn span(self) -> Span {
        self.opening.to(self.closing)
    }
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
        match self.keyword() {
            "define" | "undef" => self.word(1),
            _ => None,
        }
    }

    pub fn spelled(&self) -> String {
        format!("#{}", spelled(&self.tokens))
    }
}

/// Whether the white space between two tokens ends a line. A backslash joins two lines into one.
fn ends_line(gap: &[u8]) -> bool {
    let mut lines = gap.split(|byte| *byte == b'\n');
    // No newline follows the last piece.
    lines.next_back();
    lines.any(|line| !line.trim_ascii_end().ends_with(b"\\"))
}

/// The file's tokens without comments, line by line. No line is empty.
fn lines(file: File) -> Vec<Vec<Token>> {
    let bytes = file.bytes();
    let mut lines = Vec::new();
    let mut line = Vec::new();
    let mut previous_end = 0;
    for token in file.tokens() {
        let gap = bytes
            .get(previous_end..token.span.start)
            .unwrap_or_default();
        if ends_line(gap) {
            lines.push(std::mem::take(&mut line));
        }
        previous_end = token.span.end;
        if !token.is_comment {
            line.push(token);
        }
    }
    lines.push(line);
    lines.retain(|line| !line.is_empty());
    lines
}

impl<'a> Text<'a> {
    pub fn new(file: File<'a>, included_at: Option<Inclusion>) -> Self {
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
        for mut line in lines(file) {
            if matches!(line[0].text.as_str(), "#" | "%:") {
                let span = line[0].span.to(line[line.len() - 1].span);
                let tokens = line.split_off(1);
                text.directives.push(Directive {
                    tokens,
                    span,
                    is_skipped: is_skipped(span),
                });
                continue;
            }
            for token in line {
                if is_skipped(token.span) {
                    text.skipped_code.push(token);
                } else {
                    text.code.push(token);
                }
            }
        }
        text.conditionals = text.find_conditionals();
        text
    }

    fn find_conditionals(&self) -> Vec<Conditional> {
        let mut found: Vec<Conditional> = Vec::new();
        // The positions in `found` of those whose `#endif` is still to come.
        let mut open = Vec::new();
        for directive in &self.directives {
            match (directive.keyword(), open.last().copied()) {
                ("if" | "ifdef" | "ifndef", _) => {
                    open.push(found.len());
                    found.push(Conditional {
                        span: directive.span,
                        branches: vec![directive.clone()],
                        is_include_guard: false,
                    });
                }
                ("elif" | "elifdef" | "elifndef" | "else", Some(innermost)) => {
                    found[innermost].branches.push(directive.clone())
                }
                ("endif", Some(innermost)) => {
                    found[innermost].span = found[innermost].span.to(directive.span);
                    open.pop();
                }
                _ => {}
            }
        }
        if let Some(outermost) = found.first_mut() {
            outermost.is_include_guard = self.is_include_guard(outermost);
        }
        found
    }

    /// Whether the conditional is the `#ifndef` around a whole header.
    fn is_include_guard(&self, conditional: &Conditional) -> bool {
        let [first, .., last] = &self.directives[..] else {
            return false;
        };
        conditional.span == first.span.to(last.span)
            && conditional.branches.len() == 1
            && self.file.is_guarded()
    }

    pub fn whole(&self) -> Span {
        Span::from(0..self.file.bytes().len())
    }

    /// The number of the line that holds the offset, counted from 1.
    pub fn line(&self, offset: usize) -> usize {
        let before = self.file.bytes().iter().take(offset);
        1 + before.filter(|byte| **byte == b'\n').count()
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

    /// Each pair of markers.
    pub fn markers(&self) -> Result<Vec<Markers>> {
        let refuse = |span: Span, message: &str| {
            let hint = "put `#pragma scop` before a loop nest and `#pragma endscop` after it";
            Err(Error::invalid(span, message, hint))
        };
        let mut pairs = Vec::new();
        let mut open = None;
        for directive in &self.directives {
            if directive.is_skipped || directive.keyword() != "pragma" {
                continue;
            }
            let name = directive.word(1).unwrap_or_default().to_ascii_lowercase();
            match (name.as_str(), open) {
                ("scop", None) => open = Some(directive.span),
                ("scop", Some(_)) => {
                    return refuse(directive.span, "this region starts inside another");
                }
                ("endscop", None) => return refuse(directive.span, "no region has started here"),
                ("endscop", Some(opening)) => {
                    pairs.push(Markers {
                        opening,
                        closing: directive.span,
                    });
                    open = None;
                }
                _ => {}
            }
        }
        if let Some(opening) = open {
            return refuse(opening, "this region never ends");
        }
        Ok(pairs)
    }

    /// A statement's text with its macros' arguments and its `;`, which libclang's `span` may lack.
    pub fn whole_statement(&self, span: Span) -> Span {
        let tokens = self.code_range(span);
        let mut end = tokens.end;
        // libclang ends a statement that ends in a macro's argument at that macro's name.
        if !tokens.is_empty() && is_identifier(&self.code[end - 1].text) {
            end += invocation(&self.code[end - 1..]).len() - 1;
        }
        let is_complete = end > 0 && self.code[end - 1].text == ";";
        if !is_complete && self.code.get(end).is_some_and(|token| token.text == ";") {
            end += 1;
        }
        if end > tokens.end {
            span.to(self.code[end - 1].span)
        } else {
            span
        }
    }

    /// The span, widened to hold all of each `#if` that it holds a line of. Braces around it then
    /// pair up under any macros. `None` if that would take in more code.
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
        let has_same_code = self.code_range(widened) == self.code_range(span);
        has_same_code.then_some(widened)
    }
}
