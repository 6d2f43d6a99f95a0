//! What a function may do with its variables in a build under other macros.
//!
//! In `#ifdef VERBOSE printf("%g", change); #endif` libclang sees no use of `change`, and the region would not
//! bother to leave its last value. So a name counts as used wherever it stands in skipped text, in a pragma, or in
//! the arguments or any definition of a macro that may vary.

use std::collections::BTreeSet;

use tilewright_model::Span;

use crate::clang::Token;
use crate::text::{Definition, Macros, Texts, invocation, is_identifier};

const ASSIGNMENTS: [&str; 13] = [
    "=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--",
];

#[derive(Default)]
pub struct Hidden<'t> {
    /// Each name, and the offset in the file at which it may be used.
    pub mentions: Vec<(&'t str, usize)>,
    /// The names that may be assigned, or have their address taken.
    pub changed: BTreeSet<&'t str>,
    /// Whether text that we cannot see at all may come in, or a variable may become `static`.
    pub may_read_anything: bool,
    /// Whether a loop or a jump may be added.
    pub may_repeat: bool,
}

/// The names that have `&` or a step before them, or an assignment after them.
fn changed_names<'w>(words: impl Iterator<Item = &'w str>) -> Vec<&'w str> {
    let words: Vec<_> = words.filter(|word| !["(", ")"].contains(word)).collect();
    let mut changed = Vec::new();
    for pair in words.windows(2) {
        if ["&", "++", "--"].contains(&pair[0]) {
            changed.push(pair[1]);
        }
        if ASSIGNMENTS.contains(&pair[1]) {
            changed.push(pair[0]);
        }
    }
    changed
}

fn words(tokens: &[Token]) -> impl Iterator<Item = &str> + Clone {
    tokens.iter().map(|token| token.text.as_str())
}

/// Whether the macro is a hook that does nothing unless the build defines it, as in `#ifndef REPORT #define REPORT()`.
fn is_hook(macros: &Macros, name: &str) -> bool {
    let [only] = macros.definitions(name) else {
        return false;
    };
    let is_idle = |word: &String| {
        ["(", ")", "{", "}", ";", "0", "void", "do", "while"].contains(&word.as_str())
    };
    only.is_conditional && only.body != ["0"] && only.body.iter().all(is_idle)
}

impl<'t> Hidden<'t> {
    /// For the parts of `body` that lie outside all `regions`.
    pub fn of(texts: &'t Texts, body: Span, regions: &[Span]) -> Self {
        let text = texts.main();
        let macros = &texts.macros;
        let is_outside =
            |span: Span| body.contains(span) && !regions.iter().any(|region| region.contains(span));
        let mut hidden = Hidden::default();
        for run in text.skipped_code.split(|token| !is_outside(token.span)) {
            hidden.changed.extend(changed_names(words(run)));
            for (position, token) in run.iter().enumerate() {
                hidden.note_use(invocation(&run[position..]), macros, token.span.start);
            }
        }
        for position in text.code_range(body) {
            let token = &text.code[position];
            // Of the system's macros, `assert` and its like drop their arguments in some builds.
            if is_outside(token.span)
                && (macros.may_vary(&token.text) || macros.is_systems(&token.text))
            {
                hidden.note_use(invocation(&text.code[position..]), macros, token.span.start);
            }
        }
        for pragma in texts
            .pragmas
            .iter()
            .filter(|pragma| is_outside(pragma.span) && pragma.is_about_threads())
        {
            let names = macros.reach(pragma.words.iter().map(String::as_str));
            hidden
                .mentions
                .extend(names.into_iter().map(|name| (name, pragma.span.start)));
        }
        let mut directives = text
            .directives_in(body)
            .filter(|directive| is_outside(directive.span));
        hidden.may_read_anything |= directives.any(|directive| directive.keyword() == "include");
        hidden
    }

    /// Takes note of a name with its arguments, and of all that it may expand to.
    fn note_use(&mut self, tokens: &'t [Token], macros: &'t Macros, offset: usize) {
        let reached = macros.reach(words(tokens));
        self.may_repeat |= ["for", "while", "do", "goto"]
            .iter()
            .any(|word| reached.contains(word));
        self.may_read_anything |= reached
            .iter()
            .any(|name| ["static", "extern"].contains(name) || is_hook(macros, name));
        self.mentions
            .extend(reached.into_iter().map(|name| (name, offset)));
        self.changed.extend(changed_names(words(tokens)));
        for Definition {
            parameters, body, ..
        } in macros.reached_definitions(words(tokens))
        {
            for name in changed_names(body.iter().map(String::as_str)) {
                if parameters.iter().any(|parameter| parameter == name) {
                    self.changed
                        .extend(words(tokens).filter(|word| is_identifier(word)));
                } else {
                    self.changed.insert(name);
                }
            }
        }
    }
}
