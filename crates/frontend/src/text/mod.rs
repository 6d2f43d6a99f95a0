//! The user's files as the preprocessor meets them: tokens, directives and the branches of `#if`.
//!
//! libclang's syntax tree shows one outcome of preprocessing. The C compiler that builds our output
//! may reach another, so the front end also looks at the text that was skipped and at the macros
//! that were used.

mod file;
mod macros;
mod pragmas;
mod tokens;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clang_sys::{CXCursor_InclusionDirective, CXCursor_MacroDefinition};
use tilewright_model::Span;

pub use file::{Conditional, Directive, Markers, Text};
pub use macros::{Definition, Macros};
pub use pragmas::Pragma;
pub use tokens::{invocation, is_identifier, spelled, words, words_of};

use crate::clang::{Cursor, Unit};
use file::Inclusion;

/// The file that is compiled, and the user's own headers.
pub struct Texts<'a> {
    /// The first is the file that is compiled.
    all: Vec<Text<'a>>,
    pub macros: Macros,
    /// The pragmas of the file that is compiled, in their order.
    pub pragmas: Vec<Pragma>,
}

impl<'a> Texts<'a> {
    /// `command_line` holds the macros of `-D`, each as `NAME` or `NAME=VALUE`.
    pub fn new(unit: &'a Unit, command_line: &[String]) -> Self {
        let mut texts = Texts {
            all: vec![Text::new(unit.main_file(), None)],
            macros: Macros::default(),
            pragmas: Vec::new(),
        };
        for cursor in unit.root().children() {
            if cursor.is(CXCursor_MacroDefinition) && !cursor.is_users() {
                texts.macros.add_systems(cursor);
            } else if cursor.is(CXCursor_InclusionDirective) {
                texts.add_header(cursor);
            }
        }
        for option in command_line {
            texts.macros.add_option(option);
        }
        for text in &texts.all {
            for directive in text
                .directives
                .iter()
                .filter(|directive| directive.keyword() == "define")
            {
                let is_conditional = !texts.conditionals_around(text, directive.span).is_empty();
                let definition = Definition::of_directive(directive, is_conditional);
                if let Some(name) = directive.word(1) {
                    texts.macros.add_users(name, definition);
                }
            }
        }
        texts.pragmas = texts.pragmas_of(texts.main());
        texts
    }

    /// Adds the file that an `#include` names, if it is the user's and is new.
    fn add_header(&mut self, include: Cursor<'a>) {
        let Some(header) = include.included_file() else {
            return;
        };
        if header.is_system_header() || self.all.iter().any(|known| known.file == header) {
            return;
        }
        let includer = self
            .all
            .iter()
            .position(|known| Some(known.file) == include.file());
        let included_at = includer.map(|includer| Inclusion {
            includer,
            span: include.span(),
        });
        self.all.push(Text::new(header, included_at));
    }

    /// Whether the user's files define or undefine the macro more than once in this build.
    pub fn is_redefined(&self, name: &str) -> bool {
        let directives = self.all.iter().flat_map(|text| &text.directives);
        let changes = directives
            .filter(|directive| !directive.is_skipped && directive.changed_macro() == Some(name));
        changes.count() > 1
    }

    /// The file that is compiled.
    pub fn main(&self) -> &Text<'a> {
        &self.all[0]
    }

    /// The user's own headers.
    pub fn header_texts(&self) -> &[Text<'a>] {
        &self.all[1..]
    }

    /// The text that a declaration or statement stands in, unless that is a system header.
    pub fn of(&self, cursor: Cursor<'a>) -> Option<&Text<'a>> {
        self.all
            .iter()
            .find(|text| Some(text.file) == cursor.file())
    }

    pub fn pragmas_of(&self, text: &Text) -> Vec<Pragma> {
        pragmas::find(text, &self.macros)
    }

    /// Whether an `omp threadprivate` of any file lists the name.
    pub fn is_threadprivate(&self, name: &str) -> bool {
        self.all
            .iter()
            .flat_map(|text| &text.directives)
            .filter(|directive| directive.word(2) == Some("threadprivate"))
            .any(|directive| words(&directive.tokens[3..]).any(|listed| listed == name))
    }

    /// The header that an `#include` line of `text` brought in.
    pub fn included_by(&self, text: &Text<'a>, directive: &Directive) -> Option<&Text<'a>> {
        let is_this_line = |inclusion: Inclusion| {
            self.all[inclusion.includer].file == text.file
                && inclusion.span.overlaps(directive.span)
        };
        self.all
            .iter()
            .find(|header| header.included_at.is_some_and(is_this_line))
    }

    /// The `#if`s that decide whether `span` is compiled, each with the text that it stands in.
    /// They are those around its file's `#include`, and those around the span itself.
    pub fn conditionals_around<'t>(
        &'t self,
        text: &'t Text<'a>,
        span: Span,
    ) -> Vec<(&'t Text<'a>, &'t Conditional)> {
        let mut found = match text.included_at {
            Some(inclusion) => {
                self.conditionals_around(&self.all[inclusion.includer], inclusion.span)
            }
            None => Vec::new(),
        };
        for conditional in &text.conditionals {
            if conditional.span.contains(span) && !conditional.is_include_guard {
                found.push((text, conditional));
            }
        }
        found
    }

    /// The identifiers of all files, with those in directives and in skipped text.
    pub fn identifiers(&self) -> BTreeSet<&str> {
        let mut found = BTreeSet::new();
        for text in &self.all {
            found.extend(words(&text.code));
            found.extend(words(&text.skipped_code));
            for directive in &text.directives {
                found.extend(words(&directive.tokens));
            }
        }
        found.retain(|word| is_identifier(word));
        found
    }

    /// The names that an `#if` asks about, which a `-D` may define.
    pub fn tested_macros(&self) -> impl Iterator<Item = &str> {
        self.all
            .iter()
            .flat_map(|text| &text.conditionals)
            .flat_map(|conditional| &conditional.branches)
            .flat_map(|branch| words(&branch.tokens[1..]))
            .filter(|word| is_identifier(word) && *word != "defined")
    }

    /// The headers that were read, and those that a skipped `#include "name"` would find first.
    pub fn headers(&self) -> Vec<PathBuf> {
        let mut headers = Vec::new();
        for header in &self.all[1..] {
            headers.push(PathBuf::from(header.file.name()));
        }
        for text in &self.all {
            for directive in &text.directives {
                if directive.is_skipped
                    && directive.keyword() == "include"
                    && let Some(name) = directive.word(1).and_then(tokens::unquoted)
                {
                    headers.push(Path::new(&text.file.name()).with_file_name(name));
                }
            }
        }
        headers
    }
}
