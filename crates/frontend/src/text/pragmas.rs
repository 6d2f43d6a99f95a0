//! The pragmas of a file, however they are written: `#pragma omp for`, `_Pragma("omp for")`, or a macro for that.

use tilewright_model::Span;

use super::{Definition, Macros, Text, invocation, is_identifier, words_of};
use crate::clang::Token;

#[derive(Debug, Clone)]
pub struct Pragma {
    /// The identifiers, numbers and single signs after `#pragma`.
    pub words: Vec<String>,
    pub span: Span,
    /// Whether only a build under other macros would see it.
    pub is_skipped: bool,
    /// Whether a macro writes it together with code, so that it is not known which statement follows it.
    pub is_among_code: bool,
}

impl Pragma {
    pub fn word(&self, position: usize) -> &str {
        self.words.get(position).map_or("", String::as_str)
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }

    /// Whether it belongs to the statement after it, so that nothing may come between the two.
    pub fn governs_a_statement(&self) -> bool {
        const STANDALONE: [&str; 10] = [
            "barrier",
            "flush",
            "taskwait",
            "taskyield",
            "cancel",
            "cancellation",
            "threadprivate",
            "declare",
            "depobj",
            "error",
        ];
        match self.word(0) {
            "omp" => !STANDALONE.contains(&self.word(1)),
            "GCC" | "clang" => ["ivdep", "unroll", "novector", "loop"].contains(&self.word(1)),
            "STDC" | "pack" | "push_macro" | "pop_macro" | "message" | "once" => false,
            _ => !self.is_marker(),
        }
    }

    pub fn is_marker(&self) -> bool {
        ["scop", "endscop"]
            .iter()
            .any(|marker| self.word(0).eq_ignore_ascii_case(marker))
    }
}

/// In the order of the text.
pub fn find(text: &Text, macros: &Macros) -> Vec<Pragma> {
    let mut found = Vec::new();
    for directive in text
        .directives
        .iter()
        .filter(|directive| directive.keyword() == "pragma")
    {
        let words = directive.tokens[1..]
            .iter()
            .map(|token| token.text.clone())
            .collect();
        found.push(Pragma {
            words,
            span: directive.span,
            is_skipped: directive.is_skipped,
            is_among_code: false,
        });
    }
    let writes_pragma = |name: &&str| macros.reach([*name]).contains("_Pragma");
    let writers: Vec<_> = macros
        .names()
        .filter(writes_pragma)
        .chain(["_Pragma"])
        .collect();
    for (tokens, is_skipped) in [(&text.code, false), (&text.skipped_code, true)] {
        for (position, token) in tokens.iter().enumerate() {
            if writers.contains(&token.text.as_str()) {
                found.extend(written_by(
                    invocation(&tokens[position..]),
                    is_skipped,
                    macros,
                ));
            }
        }
    }
    found.sort_by_key(|pragma| pragma.span.start);
    found
}

/// The pragmas that `_Pragma(..)` or the use of a macro may give, under any of the definitions.
fn written_by(tokens: &[Token], is_skipped: bool, macros: &Macros) -> Vec<Pragma> {
    let name = tokens[0].text.as_str();
    let arguments = tokens.get(2..tokens.len() - 1).unwrap_or_default();
    let arguments: Vec<_> = arguments.iter().map(|token| token.text.clone()).collect();
    let definitions = macros.reached_definitions([name]);
    let has_code = |definition: &&Definition| ["{", ";"].iter().any(|sign| definition.has(sign));
    let pragma = |words: Vec<String>, is_unused: bool| Pragma {
        words,
        span: tokens[0].span.to(tokens[tokens.len() - 1].span),
        is_skipped: is_skipped || is_unused,
        is_among_code: definitions.iter().any(has_code),
    };
    let mut found: Vec<_> = literals(&arguments)
        .map(|words| pragma(words, false))
        .collect();
    for definition in &definitions {
        found.extend(literals(&definition.body).map(|words| pragma(words, definition.is_skipped)));
    }
    let makes_string = |definition: &&&Definition| definition.has("#");
    if definitions
        .iter()
        .any(|definition| makes_string(&definition))
    {
        // In `#define OMP(x) PRAGMA(omp x)` the first words come from a body, and the others from the arguments.
        let leading = definitions.iter().flat_map(|definition| {
            let from_omp = definition
                .body
                .iter()
                .skip_while(|word| !["omp", "acc"].contains(&word.as_str()));
            from_omp.take_while(|word| *word != ")" && !definition.parameters.contains(word))
        });
        let is_unused = definitions
            .iter()
            .filter(makes_string)
            .all(|definition| definition.is_skipped)
            || macros
                .definitions(name)
                .iter()
                .all(|definition| definition.is_skipped || definition.body.is_empty());
        found.push(pragma(
            leading.chain(&arguments).cloned().collect(),
            is_unused,
        ));
    }
    found
}

/// The words of each string literal.
fn literals(tokens: &[String]) -> impl Iterator<Item = Vec<String>> {
    let contents = tokens
        .iter()
        .filter_map(|token| token.strip_prefix('"')?.strip_suffix('"'));
    contents
        .map(words_of)
        .filter(|words| words.first().is_some_and(|first| is_identifier(first)))
}
