//! The pragmas of a file, however they are written.
//!
//! Each of these gives the words `omp` and `for`:
//!
//! ```c
//! #pragma omp for
//! _Pragma("omp for")
//! OMP(for)   /* after #define OMP(x) PRAGMA(omp x) and #define PRAGMA(x) _Pragma(#x) */
//! ```

use tilewright_model::Span;

use super::file::Text;
use super::macros::{Definition, Macros};
use super::tokens::{invocation, is_identifier, unquoted, words, words_of};
use crate::clang::Token;

#[derive(Debug, Clone)]
pub struct Pragma {
    /// The identifiers, numbers and single signs after `#pragma`.
    pub words: Vec<String>,
    pub span: Span,
    /// Whether only a build under other macros would see it.
    pub is_skipped: bool,
    /// Whether a macro writes it together with code, so that we cannot tell what follows it.
    pub is_among_code: bool,
}

impl Pragma {
    /// Empty if there are not so many words.
    pub fn word(&self, position: usize) -> &str {
        self.words.get(position).map_or("", String::as_str)
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.words.iter().any(|word| word == wanted)
    }

    /// Whether it is a directive of OpenMP or OpenACC.
    pub fn is_about_threads(&self) -> bool {
        matches!(self.word(0), "omp" | "acc")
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
    for directive in &text.directives {
        if directive.keyword() == "pragma" {
            found.push(Pragma {
                words: words(&directive.tokens[1..]).map(String::from).collect(),
                span: directive.span,
                is_skipped: directive.is_skipped,
                is_among_code: false,
            });
        }
    }
    let mut writers = vec!["_Pragma"];
    writers.extend(
        macros
            .names()
            .filter(|name| macros.reach([*name]).contains("_Pragma")),
    );
    found.extend(written_in(&text.code, &writers, macros));
    for pragma in written_in(&text.skipped_code, &writers, macros) {
        found.push(Pragma {
            is_skipped: true,
            ..pragma
        });
    }
    found.sort_by_key(|pragma| pragma.span.start);
    found
}

/// The pragmas from each use of one of the `writers` in the code.
fn written_in(code: &[Token], writers: &[&str], macros: &Macros) -> Vec<Pragma> {
    let mut found = Vec::new();
    for (position, token) in code.iter().enumerate() {
        if writers.contains(&token.text.as_str()) {
            found.extend(written_by(invocation(&code[position..]), macros));
        }
    }
    found
}

/// The pragmas that `_Pragma(..)` or the use of a macro may give, under any of the definitions.
fn written_by(tokens: &[Token], macros: &Macros) -> Vec<Pragma> {
    let name = tokens[0].text.as_str();
    let last = tokens.len() - 1;
    let between_parentheses = tokens.get(2..last).unwrap_or_default();
    let arguments: Vec<_> = words(between_parentheses).map(String::from).collect();
    let definitions = macros.reached_definitions([name]);
    let pragma = |words, is_skipped| Pragma {
        words,
        span: tokens[0].span.to(tokens[last].span),
        is_skipped,
        is_among_code: definitions
            .iter()
            .any(|definition| definition.has("{") || definition.has(";")),
    };

    let mut found = Vec::new();
    for words in words_of_literals(&arguments) {
        found.push(pragma(words, false));
    }
    for definition in &definitions {
        for words in words_of_literals(&definition.body) {
            found.push(pragma(words, definition.is_skipped));
        }
    }

    // With `#x`, the first words come from a definition and the others from the arguments.
    let mut making_strings = definitions.clone();
    making_strings.retain(|definition| definition.has("#"));
    if !making_strings.is_empty() {
        let makes_no_string = making_strings
            .iter()
            .all(|definition| definition.is_skipped);
        let expands_to_nothing = macros
            .definitions(name)
            .iter()
            .all(|definition| definition.is_skipped || definition.body.is_empty());
        let leading = definitions.iter().copied().flat_map(leading_words);
        let words = leading.chain(&arguments).cloned().collect();
        found.push(pragma(words, makes_no_string || expands_to_nothing));
    }
    found
}

/// `omp parallel` of `#define OMP(x) PRAGMA(omp parallel x)`.
fn leading_words(definition: &Definition) -> impl Iterator<Item = &String> {
    definition
        .body
        .iter()
        .skip_while(|word| !matches!(word.as_str(), "omp" | "acc"))
        .take_while(|word| *word != ")" && !definition.has_parameter(word))
}

/// The words of each string literal that could be a pragma.
fn words_of_literals(tokens: &[String]) -> impl Iterator<Item = Vec<String>> {
    tokens
        .iter()
        .filter_map(|token| unquoted(token))
        .map(words_of)
        .filter(|words| words.first().is_some_and(|first| is_identifier(first)))
}
