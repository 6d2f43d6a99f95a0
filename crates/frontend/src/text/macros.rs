//! Every definition that the user's files have for each macro, whether libclang took it or not.
//!
//! Nothing is expanded here. It is enough to know which names a macro can *reach*: after
//! `#define WIDTH (2 * RADIUS + 1)`, `WIDTH` reaches `RADIUS` and all that `RADIUS` reaches. If one
//! of those is defined under an `#if`, then `WIDTH` may vary from build to build.

use std::collections::{BTreeMap, BTreeSet};

use super::file::Directive;
use super::tokens::{is_identifier, spelled, words, words_of};
use crate::clang::Cursor;

pub struct Definition {
    parameters: Vec<String>,
    pub body: Vec<String>,
    pub is_skipped: bool,
    /// Whether it stands under an `#if` or comes from the command line, so that another build may
    /// have another.
    pub is_conditional: bool,
}

#[derive(Default)]
pub struct Macros {
    users: BTreeMap<String, Vec<Definition>>,
    /// What libclang and the system's headers define, with the value if it is built into libclang.
    system: BTreeMap<String, Option<String>>,
}

impl Definition {
    pub(super) fn of_directive(directive: &Directive, is_conditional: bool) -> Definition {
        let after_name: Vec<_> = words(&directive.tokens).skip(2).map(String::from).collect();
        // `#define F(x)` has a parameter, and `#define F (x)` has none.
        let has_parameters = match &directive.tokens[..] {
            [_, name, opening, ..] => opening.text == "(" && opening.span.start == name.span.end,
            _ => false,
        };
        let body_start = match after_name.iter().position(|word| word == ")") {
            Some(closing) if has_parameters => closing + 1,
            _ => 0,
        };
        let (head, body) = after_name.split_at(body_start);
        let mut parameters = head.to_vec();
        parameters.retain(|word| is_identifier(word));
        parameters.push("__VA_ARGS__".to_owned());
        Definition {
            parameters,
            body: body.to_vec(),
            is_skipped: directive.is_skipped,
            is_conditional,
        }
    }

    pub fn has_parameter(&self, name: &str) -> bool {
        self.parameters.iter().any(|parameter| parameter == name)
    }

    /// The identifiers of its body that are no parameters.
    pub fn free_names(&self) -> impl Iterator<Item = &str> {
        let words = self.body.iter().map(String::as_str);
        words.filter(|word| is_identifier(word) && !self.has_parameter(word))
    }

    /// Whether its body has this word.
    pub fn has(&self, wanted: &str) -> bool {
        self.body.iter().any(|word| word == wanted)
    }
}

impl Macros {
    /// Adds a definition that does not stand in the user's files.
    pub(super) fn add_systems(&mut self, definition: Cursor) {
        let mut value = None;
        if definition.file().is_none() {
            value = Some(spelled(definition.tokens().get(1..).unwrap_or_default()));
        }
        self.system.entry(definition.name()).or_insert(value);
    }

    /// Adds the `NAME` or `NAME=VALUE` of a `-D`, which libclang lists among the system's.
    pub(super) fn add_option(&mut self, option: &str) {
        let (head, value) = option.split_once('=').unwrap_or((option, "1"));
        let name = head.split('(').next().unwrap_or_default();
        self.system.remove(name);
        let definition = Definition {
            parameters: Vec::new(),
            body: words_of(value),
            is_skipped: false,
            is_conditional: true,
        };
        self.add_users(name, definition);
    }

    pub(super) fn add_users(&mut self, name: &str, definition: Definition) {
        self.users
            .entry(name.to_owned())
            .or_default()
            .push(definition);
    }

    /// The names that the user defines under some macros or other.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.users.keys().map(String::as_str)
    }

    pub fn definitions(&self, name: &str) -> &[Definition] {
        self.users.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether libclang took one of the user's definitions for the name.
    pub fn is_users(&self, name: &str) -> bool {
        self.definitions(name)
            .iter()
            .any(|definition| !definition.is_skipped)
    }

    pub fn is_systems(&self, name: &str) -> bool {
        self.system.contains_key(name) && !self.is_users(name)
    }

    /// The value of a macro that libclang defines by itself.
    pub fn built_in(&self, name: &str) -> Option<&str> {
        self.system.get(name)?.as_deref()
    }

    /// The names, all that their definitions mention, all that those mention, and so on.
    pub fn reach<'w>(&'w self, names: impl IntoIterator<Item = &'w str>) -> BTreeSet<&'w str> {
        let mut pending: Vec<_> = names
            .into_iter()
            .filter(|name| is_identifier(name))
            .collect();
        let mut reached = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if !reached.insert(name) {
                continue;
            }
            for definition in self.definitions(name) {
                pending.extend(definition.free_names());
            }
        }
        reached
    }

    /// The definitions of all macros that the names reach.
    pub fn reached_definitions<'w>(
        &'w self,
        names: impl IntoIterator<Item = &'w str>,
    ) -> Vec<&'w Definition> {
        self.reach(names)
            .into_iter()
            .flat_map(|name| self.definitions(name))
            .collect()
    }

    /// Whether the name may expand to other tokens in another build.
    pub fn may_vary(&self, name: &str) -> bool {
        self.reached_definitions([name])
            .iter()
            .any(|definition| definition.is_conditional)
    }
}
