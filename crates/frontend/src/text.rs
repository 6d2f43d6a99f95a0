//! The file's tokens and directives, which the syntax tree does not show.

use clang_sys::CXCursor_MacroExpansion;
use itertools::Itertools;
use tilewright_model::{Error, Result, Source, Span};

use crate::clang::{Cursor, Token, Unit};

pub struct Text<'a> {
    source: &'a Source,
    /// The tokens outside directives, comments and skipped text.
    code: Vec<Token>,
    directives: Vec<Directive>,
    skipped: Vec<Span>,
    expansions: Vec<Cursor<'a>>,
}

struct Directive {
    /// The tokens after `#`.
    words: Vec<String>,
    span: Span,
}

impl<'a> Text<'a> {
    pub fn new(unit: &'a Unit, source: &'a Source) -> Self {
        let skipped = unit.skipped();
        let (mut code, mut directives) = (Vec::new(), Vec::<Directive>::new());
        let (mut previous_end, mut starts_line, mut in_directive) = (0, true, false);
        for token in unit.tokens() {
            let gap = source.text((previous_end..token.span.start).into());
            if gap.split('\n').rev().skip(1).any(|line| !line.trim_end().ends_with('\\')) {
                (starts_line, in_directive) = (true, false);
            }
            previous_end = token.span.end;
            if token.is_comment {
                continue;
            }
            if std::mem::take(&mut starts_line) && token.text == "#" {
                in_directive = true;
                directives.push(Directive { words: Vec::new(), span: token.span });
            } else if in_directive && let Some(directive) = directives.last_mut() {
                directive.span = directive.span.to(token.span);
                directive.words.push(token.text);
            } else if !skipped.iter().any(|range| range.contains(token.span)) {
                code.push(token);
            }
        }
        let mut expansions = unit.root().children();
        expansions.retain(|cursor| cursor.kind() == CXCursor_MacroExpansion && cursor.is_in_main_file());
        Text { source, code, directives, skipped, expansions }
    }

    fn is_skipped(&self, offset: usize) -> bool {
        self.skipped.iter().any(|range| range.start < offset && offset < range.end)
    }

    /// The `#pragma scop` and `#pragma endscop` of each region.
    pub fn markers(&self) -> Result<Vec<(Span, Span)>> {
        let hint = "put `#pragma scop` before a loop nest and `#pragma endscop` after it";
        let (mut pairs, mut open) = (Vec::new(), None);
        for directive in self.directives.iter().filter(|directive| !self.is_skipped(directive.span.start)) {
            let [pragma, word, ..] = &directive.words[..] else { continue };
            let problem = match (pragma.as_str(), word.to_ascii_lowercase().as_str(), open) {
                ("pragma", "scop", None) => {
                    open = Some(directive.span);
                    continue;
                }
                ("pragma", "endscop", Some(opening)) => {
                    pairs.push((opening, directive.span));
                    open = None;
                    continue;
                }
                ("pragma", "scop", Some(_)) => "this region starts inside another",
                ("pragma", "endscop", None) => "no region has started here",
                _ => continue,
            };
            return Err(Error::invalid(directive.span, problem, hint));
        }
        match open {
            Some(opening) => Err(Error::invalid(opening, "this region never ends", hint)),
            None if pairs.is_empty() => Err(Error::invalid(Span::default(), "the file has no marked region", hint)),
            None => Ok(pairs),
        }
    }

    /// A statement's whole text: with the pragmas before it, its macros' arguments and its `;`.
    pub fn statement(&self, statement: Cursor) -> Span {
        let Span { mut start, mut end } = statement.span();
        for expansion in self.expansions.iter().map(|expansion| expansion.span()) {
            if expansion.start < end && end < expansion.end {
                end = expansion.end;
            }
        }
        let next = self.code.partition_point(|token| token.span.start < end);
        let closed = next > 0 && [";", "}"].contains(&self.code[next - 1].text.as_str());
        if let Some(semicolon) = self.code.get(next).filter(|token| !closed && token.text == ";") {
            end = semicolon.span.end;
        }
        let before = self.code[..self.code.partition_point(|token| token.span.start < start)].last();
        for directive in self.directives_in((before.map_or(0, |token| token.span.end)..start).into()).rev() {
            match &directive.words[..] {
                [pragma, word, ..] if pragma == "pragma" && !word.to_ascii_lowercase().ends_with("scop") => {
                    start = directive.span.start
                }
                _ => break,
            }
        }
        Span { start, end }
    }

    fn directives_in(&self, span: Span) -> impl DoubleEndedIterator<Item = &Directive> {
        self.directives.iter().filter(move |directive| span.contains(directive.span))
    }

    /// Conditions that hold if the compiler sees the numbers and branches in `span` that we saw.
    pub fn configuration(&self, span: Span) -> Vec<String> {
        let used = self.expansions.iter().filter(|expansion| span.contains(expansion.span()));
        let numbers = used.filter_map(|expansion| {
            let definition = expansion.referenced()?;
            let [name, value] = &definition.tokens()[..] else { return None };
            let is_earlier = !definition.is_in_main_file() || definition.span().end < span.start;
            let is_number = value.text.starts_with(|first: char| first.is_ascii_digit());
            (is_earlier && is_number).then(|| format!("({}) == {}", name.text, value.text))
        });
        let changes_macros =
            |directive: &Directive| directive.words.first().is_some_and(|word| word == "define" || word == "undef");
        let branches =
            self.directives_in(span).take_while(|directive| !changes_macros(directive)).filter_map(|directive| {
                let keyword = directive.words.first()?;
                let taken = !self.is_skipped(directive.span.end + 1);
                let reached =
                    keyword.starts_with("if") && !self.is_skipped(directive.span.start) || keyword == "elif" && taken;
                let test = self.source.text(directive.span).replacen("elif", "if", usize::from(keyword == "elif"));
                reached.then(|| format!("\n{test}\n{}\n#else\n{}\n#endif\n", u8::from(taken), u8::from(!taken)))
            });
        numbers.chain(branches).unique().collect()
    }
}
