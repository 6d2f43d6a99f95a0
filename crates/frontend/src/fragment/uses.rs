//! The types of a fragment's names, from how it uses them.
//!
//! A name is an `int` if it stands in a subscript, in the header of a `for`, beside `%`, in a
//! condition on such names alone, or in what is assigned to one. Any other is a `double`.

use std::collections::{BTreeMap, BTreeSet};

use tilewright_model::Span;

use crate::text::{Text, is_identifier};

const ASSIGNMENTS: [&str; 13] = [
    "=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--",
];
const ON_INTEGERS: [&str; 12] = [
    "%", "&", "|", "^", "<<", ">>", "%=", "&=", "|=", "^=", "<<=", ">>=",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An array of so many dimensions.
    Array(usize),
    /// An integer whose first value comes from outside.
    Size,
    /// An integer that is assigned before it is read.
    Counter,
    /// A `double` that is only read.
    Input,
    /// A `double` that is assigned, and so may be a result.
    Result,
}

#[derive(Default)]
pub struct Uses {
    /// The words of the loops, and then those of each macro.
    words: Vec<String>,
    ranks: BTreeMap<String, usize>,
    integers: BTreeSet<String>,
}

impl Uses {
    pub fn of(text: &Text, loops: Span) -> Uses {
        let tokens = text.code_in(loops);
        let mut uses = Uses {
            words: tokens.iter().map(|token| token.text.clone()).collect(),
            ..Uses::default()
        };
        for directive in text
            .directives
            .iter()
            .filter(|found| found.keyword() == "define")
        {
            uses.words
                .extend(directive.tokens.iter().map(|token| token.text.clone()));
            uses.words.push(";".to_owned());
        }
        for position in 0..uses.words.len() {
            let (rank, _) = uses.subscripts(position);
            if rank > 0 && is_identifier(&uses.words[position]) {
                let known = uses.ranks.entry(uses.words[position].clone()).or_default();
                *known = rank.max(*known);
            }
        }
        loop {
            let positions = 0..uses.words.len();
            let found: Vec<_> = positions
                .flat_map(|position| uses.integers_at(position))
                .collect();
            let known = uses.integers.len();
            uses.integers.extend(found);
            if uses.integers.len() == known {
                return uses;
            }
        }
    }

    fn word(&self, position: usize) -> &str {
        self.words.get(position).map_or("", String::as_str)
    }

    /// The position of the bracket that closes the one at `opening`. Any other word closes itself.
    fn closing(&self, opening: usize) -> usize {
        let mut depth = 0;
        for position in opening..self.words.len() {
            match self.word(position) {
                "(" | "[" => depth += 1,
                ")" | "]" => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                return position;
            }
        }
        self.words.len()
    }

    /// The position of the `;` or the bracket that ends the expression at `position`.
    fn end_of_expression(&self, mut position: usize) -> usize {
        while !["", ";", ")", "]"].contains(&self.word(position)) {
            position = self.closing(position) + 1;
        }
        position
    }

    /// The number of subscripts after the word at `position`, and the position after them.
    fn subscripts(&self, position: usize) -> (usize, usize) {
        let mut count = 0;
        let mut next = position + 1;
        while self.word(next) == "[" {
            count += 1;
            next = self.closing(next) + 1;
        }
        (count, next)
    }

    /// The names that the word at `position` shows to be integers.
    fn integers_at(&self, position: usize) -> Vec<String> {
        let (_, after) = self.subscripts(position);
        let word = self.word(position);
        let range = match word {
            "[" => position..self.closing(position),
            "for" => position + 1..self.closing(position + 1),
            "if" => {
                let condition = position + 1..self.closing(position + 1);
                if !condition
                    .clone()
                    .all(|inside| self.may_be_integer(self.word(inside)))
                {
                    return Vec::new();
                }
                condition
            }
            _ if ON_INTEGERS.contains(&self.word(after)) => position..position + 1,
            _ if position > 0 && ON_INTEGERS.contains(&self.word(position - 1)) => {
                position..position + 1
            }
            _ if self.integers.contains(word) && ["=", "+=", "-="].contains(&self.word(after)) => {
                after..self.end_of_expression(after)
            }
            _ => return Vec::new(),
        };
        let words = range.map(|inside| self.word(inside));
        words
            .filter(|word| is_identifier(word))
            .map(String::from)
            .collect()
    }

    /// Whether a word leaves a condition affine: it is no fraction, no data and no result.
    fn may_be_integer(&self, word: &str) -> bool {
        let is_data = self.ranks.contains_key(word) || self.is_assigned(word);
        self.integers.contains(word) || !(is_data || word.contains('.'))
    }

    fn is_assigned(&self, name: &str) -> bool {
        let mut uses = (0..self.words.len()).filter(|&position| self.word(position) == name);
        is_identifier(name)
            && uses.any(|position| {
                ASSIGNMENTS.contains(&self.word(position + 1))
                    || (position > 0 && ["++", "--"].contains(&self.word(position - 1)))
            })
    }

    /// Where the name is first used.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.words.iter().position(|word| word == name)
    }

    pub fn is_integer(&self, name: &str) -> bool {
        self.integers.contains(name)
    }

    pub fn kind(&self, name: &str) -> Kind {
        if let Some(&rank) = self.ranks.get(name) {
            return Kind::Array(rank);
        }
        let is_set_first = self.position(name).is_some_and(|first| {
            let mut value = (first + 1..self.words.len()).map(|position| self.word(position));
            let is_in_own_value = value
                .by_ref()
                .take_while(|word| *word != ";")
                .any(|word| word == name);
            self.word(first + 1) == "=" && !is_in_own_value
        });
        match (self.is_integer(name), self.is_assigned(name)) {
            (true, _) if is_set_first => Kind::Counter,
            (true, _) => Kind::Size,
            (false, true) => Kind::Result,
            (false, false) => Kind::Input,
        }
    }

    /// The names that are called.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        let calls = self.words.windows(2).filter(|pair| pair[1] == "(");
        calls.map(|pair| pair[0].as_str())
    }
}
