//! Every definition that the user's files have for each macro, whether libclang took it or skipped it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Directive, Texts, is_identifier, words_of};

pub struct Definition {
    pub parameters: Vec<String>,
    pub body: Vec<String>,
    pub is_skipped: bool,
    /// Whether it stands under an `#if` or comes from the command line, so that another build may have another.
    pub is_conditional: bool,
}

#[derive(Default)]
pub struct Macros {
    users: BTreeMap<String, Vec<Definition>>,
    system: SystemMacros,
}

/// What libclang and the system's headers define, with the value of each macro that is built into libclang.
pub(super) type SystemMacros = BTreeMap<String, Option<String>>;

impl Definition {
    fn of_directive(directive: &Directive, is_conditional: bool) -> Definition {
        let words: Vec<_> = directive
            .tokens
            .iter()
            .skip(2)
            .map(|token| token.text.clone())
            .collect();
        let has_parameters = match &directive.tokens[..] {
            [_, name, opening, ..] => opening.text == "(" && opening.span.start == name.span.end,
            _ => false,
        };
        let closing = words
            .iter()
            .position(|word| word == ")")
            .filter(|_| has_parameters);
        let (head, body) = words.split_at(closing.map_or(0, |position| position + 1));
        let mut parameters: Vec<_> = head
            .iter()
            .filter(|word| is_identifier(word))
            .cloned()
            .collect();
        parameters.push("__VA_ARGS__".to_owned());
        Definition {
            parameters,
            body: body.to_vec(),
            is_skipped: directive.is_skipped,
            is_conditional,
        }
    }

    fn of_option(value: &str) -> Definition {
        Definition {
            parameters: Vec::new(),
            body: words_of(value),
            is_skipped: false,
            is_conditional: true,
        }
    }

    /// The identifiers of its body that are no parameters.
    pub fn free_names(&self) -> impl Iterator<Item = &str> {
        self.body
            .iter()
            .filter(|word| is_identifier(word) && !self.parameters.contains(word))
            .map(String::as_str)
    }

    pub fn has(&self, word: &str) -> bool {
        self.body.iter().any(|own| own == word)
    }
}

impl Macros {
    pub(super) fn new(texts: &Texts, command_line: &[String], mut system: SystemMacros) -> Macros {
        let mut users: BTreeMap<String, Vec<Definition>> = BTreeMap::new();
        for option in command_line {
            let (head, value) = option.split_once('=').unwrap_or((option, "1"));
            let name = head.split('(').next().unwrap_or_default();
            system.remove(name);
            users
                .entry(name.to_owned())
                .or_default()
                .push(Definition::of_option(value));
        }
        for text in texts.iter() {
            for directive in text
                .directives
                .iter()
                .filter(|directive| directive.keyword() == "define")
            {
                let Some(name) = directive.word(1) else {
                    continue;
                };
                let is_conditional = !texts.conditionals_around(text, directive.span).is_empty();
                users
                    .entry(name.to_owned())
                    .or_default()
                    .push(Definition::of_directive(directive, is_conditional));
            }
        }
        Macros { users, system }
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

    pub fn built_in(&self, name: &str) -> Option<&str> {
        self.system.get(name)?.as_deref()
    }

    /// The names, and all that their definitions mention at any remove.
    pub fn reach<'w>(&'w self, names: impl IntoIterator<Item = &'w str>) -> BTreeSet<&'w str> {
        let mut pending: Vec<_> = names
            .into_iter()
            .filter(|name| is_identifier(name))
            .collect();
        let mut reached = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                pending.extend(
                    self.definitions(name)
                        .iter()
                        .flat_map(Definition::free_names),
                );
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
