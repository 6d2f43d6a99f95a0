//! What a function may do with its variables in a build under other macros.
//!
//! ```c
//! #ifdef VERBOSE
//!   printf("%g", change);
//! #endif
//! ```
//!
//! Here libclang sees no use of `change`, and the region would not bother to leave its last value.
//! So a name counts as used wherever it stands in skipped text, in a pragma, or in the arguments or
//! any definition of a macro that may vary.

use std::collections::BTreeSet;

use itertools::Itertools;
use tilewright_model::Span;

use crate::clang::Token;
use crate::text::{Macros, Texts, invocation, is_identifier, words};

const ASSIGNMENTS: [&str; 13] = [
    "=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--",
];

/// The uses of names that libclang's syntax tree may lack.
#[derive(Default)]
pub struct HiddenUses<'t> {
    mentions: Vec<Mention<'t>>,
    /// The names that may be assigned, or have their address taken.
    changed: BTreeSet<&'t str>,
    /// Whether text that we cannot see at all may come in, or a variable may become `static`.
    may_read_anything: bool,
    /// Whether a loop or a jump may be added.
    pub may_jump_back: bool,
    /// Whether control may come in at further places.
    pub may_have_labels: bool,
}

struct Mention<'t> {
    name: &'t str,
    offset: usize,
}

impl<'t> HiddenUses<'t> {
    /// For the parts of a function's `body` that lie outside the `region`.
    pub fn of(texts: &'t Texts, body: Span, region: Span) -> Self {
        let text = texts.main();
        let macros = &texts.macros;
        let counts = |span: Span| body.contains(span) && !region.contains(span);
        let mut hidden = HiddenUses::default();

        for skipped in text.skipped_code.split(|token| !counts(token.span)) {
            hidden.changed.extend(changed_names(words(skipped)));
            for position in 0..skipped.len() {
                hidden.note_use(invocation(&skipped[position..]), macros);
            }
        }
        for position in text.code_range(body) {
            let token = &text.code[position];
            // Of the system's macros, `assert` and its like drop their arguments in some builds.
            if counts(token.span)
                && (macros.may_vary(&token.text) || macros.is_systems(&token.text))
            {
                hidden.note_use(invocation(&text.code[position..]), macros);
            }
        }
        for pragma in &texts.pragmas {
            if counts(pragma.span) && pragma.is_about_threads() {
                let names = macros.reach(pragma.words.iter().map(String::as_str));
                hidden.note_mentions(names, pragma.span.start);
            }
        }
        for directive in text.directives_in(body) {
            if counts(directive.span) && directive.keyword() == "include" {
                hidden.may_read_anything = true;
            }
        }
        hidden
    }

    /// Whether some build may use the name at an offset that `counts`.
    pub fn may_use(&self, name: &str, counts: impl Fn(usize) -> bool) -> bool {
        let mut mentions = self.mentions.iter();
        self.may_read_anything
            || mentions.any(|mention| mention.name == name && counts(mention.offset))
    }

    /// Whether some build may assign the name, or take its address.
    pub fn may_change(&self, name: &str) -> bool {
        self.changed.contains(name)
    }

    fn note_mentions(&mut self, names: BTreeSet<&'t str>, offset: usize) {
        for name in names {
            self.mentions.push(Mention { name, offset });
        }
    }

    /// Takes note of a name with its arguments, and of all that it may expand to.
    fn note_use(&mut self, tokens: &'t [Token], macros: &'t Macros) {
        let reached = macros.reach(words(tokens));
        for name in &reached {
            self.may_jump_back |= matches!(*name, "for" | "while" | "do" | "goto");
            self.may_have_labels |= matches!(*name, "goto" | "case" | "default");
            self.may_read_anything |= matches!(*name, "static" | "extern") || is_hook(macros, name);
        }
        self.note_mentions(reached, tokens[0].span.start);

        self.changed.extend(changed_names(words(tokens)));
        for definition in macros.reached_definitions(words(tokens)) {
            for name in changed_names(definition.body.iter().map(String::as_str)) {
                if definition.has_parameter(name) {
                    // Any name among the arguments may take the parameter's place.
                    self.changed
                        .extend(words(tokens).filter(|word| is_identifier(word)));
                } else {
                    self.changed.insert(name);
                }
            }
        }
    }
}

/// The words that have `&`, `++` or `--` before them, or an assignment after them.
fn changed_names<'w>(words: impl Iterator<Item = &'w str>) -> Vec<&'w str> {
    let mut changed = Vec::new();
    for (first, second) in words
        .filter(|word| !matches!(*word, "(" | ")"))
        .tuple_windows()
    {
        if matches!(first, "&" | "++" | "--") {
            changed.push(second);
        }
        if ASSIGNMENTS.contains(&second) {
            changed.push(first);
        }
    }
    changed
}

/// Whether the macro does nothing unless the build defines it, as after `#ifndef REPORT` and
/// `#define REPORT()`. The build's definition may then do anything.
fn is_hook(macros: &Macros, name: &str) -> bool {
    let [definition] = macros.definitions(name) else {
        return false;
    };
    let does_nothing = |word: &String| {
        matches!(
            word.as_str(),
            "(" | ")" | "{" | "}" | ";" | "0" | "void" | "do" | "while"
        )
    };
    definition.is_conditional
        && definition.body != ["0"]
        && definition.body.iter().all(does_nothing)
}
