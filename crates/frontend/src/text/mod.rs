//! The user's files as the preprocessor meets them: tokens, directives and the branches of `#if`.
//!
//! libclang's syntax tree shows one outcome of preprocessing. The C compiler that builds our output may
//! reach another, so the front end also looks at the text that was skipped and at the macros that were used.

mod file;
mod macros;
mod pragmas;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clang_sys::{CXCursor_InclusionDirective, CXCursor_MacroDefinition};
use tilewright_model::Span;

pub use file::{Conditional, Directive, Text, invocation, is_identifier, spelled, words_of};
pub use macros::{Definition, Macros};
pub use pragmas::Pragma;

use crate::clang::{Cursor, Unit};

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
        let mut all = vec![Text::new(unit.main_file(), None)];
        let mut system_macros = macros::SystemMacros::new();
        for cursor in unit.root().children() {
            if cursor.kind() == CXCursor_MacroDefinition && !cursor.is_users() {
                let value = cursor
                    .file()
                    .is_none()
                    .then(|| spelled(cursor.tokens().get(1..).unwrap_or_default()));
                system_macros.entry(cursor.name()).or_insert(value);
            } else if cursor.kind() == CXCursor_InclusionDirective
                && let Some(header) = cursor.included_file()
                && !header.is_system_header()
                && all.iter().all(|known| known.file != header)
            {
                let includer = all
                    .iter()
                    .position(|known| Some(known.file) == cursor.file());
                all.push(Text::new(
                    header,
                    includer.map(|number| (number, cursor.span())),
                ));
            }
        }
        let mut texts = Texts {
            all,
            macros: Macros::default(),
            pragmas: Vec::new(),
        };
        texts.macros = Macros::new(&texts, command_line, system_macros);
        texts.pragmas = texts.pragmas_of(texts.main());
        texts
    }

    pub fn main(&self) -> &Text<'a> {
        &self.all[0]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Text<'a>> {
        self.all.iter()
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
        let directives = self.all.iter().flat_map(|text| &text.directives);
        let lists = directives.filter(|directive| directive.word(2) == Some("threadprivate"));
        lists
            .flat_map(|directive| &directive.tokens[3..])
            .any(|token| token.text == name)
    }

    /// The header that an `#include` line of `text` brought in.
    pub fn included_by(&self, text: &Text<'a>, directive: &Directive) -> Option<&Text<'a>> {
        self.all.iter().find(|header| {
            header.included_at.is_some_and(|(number, at)| {
                self.all[number].file == text.file && at.overlaps(directive.span)
            })
        })
    }

    /// The `#if`s on which it depends whether `span` is compiled: those around it, and around its file's `#include`.
    pub fn conditionals_around<'t>(
        &'t self,
        text: &'t Text<'a>,
        span: Span,
    ) -> Vec<(&'t Text<'a>, &'t Conditional)> {
        let mut found = match text.included_at {
            Some((includer, at)) => self.conditionals_around(&self.all[includer], at),
            None => Vec::new(),
        };
        let around = text
            .conditionals
            .iter()
            .filter(|it| it.span.contains(span) && !it.is_include_guard);
        found.extend(around.map(|conditional| (text, conditional)));
        found
    }

    /// The identifiers of all files, with those in directives and in skipped text.
    pub fn identifiers(&self) -> BTreeSet<&str> {
        let tokens = self.all.iter().flat_map(|text| {
            let in_directives = text
                .directives
                .iter()
                .flat_map(|directive| &directive.tokens);
            text.code
                .iter()
                .chain(&text.skipped_code)
                .chain(in_directives)
        });
        tokens
            .map(|token| token.text.as_str())
            .filter(|word| is_identifier(word))
            .collect()
    }

    /// The names that an `#if` asks about, which a `-D` may define.
    pub fn tested_macros(&self) -> impl Iterator<Item = &str> {
        let branches = self
            .all
            .iter()
            .flat_map(|text| &text.conditionals)
            .flat_map(|it| &it.branches);
        let words = branches
            .flat_map(|branch| &branch.tokens[1..])
            .map(|token| token.text.as_str());
        words.filter(|word| is_identifier(word) && *word != "defined")
    }

    /// The headers that were read, and those that a skipped `#include "name"` would find first.
    pub fn headers(&self) -> Vec<PathBuf> {
        let mut headers: Vec<_> = self.all[1..]
            .iter()
            .map(|header| PathBuf::from(header.file.name()))
            .collect();
        for text in &self.all {
            let skipped = text
                .directives
                .iter()
                .filter(|it| it.is_skipped && it.keyword() == "include");
            for name in skipped
                .filter_map(|directive| directive.word(1)?.strip_prefix('"')?.strip_suffix('"'))
            {
                headers.push(Path::new(&text.file.name()).with_file_name(name));
            }
        }
        headers
    }
}
