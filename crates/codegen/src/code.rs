//! Indented lines of C.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tilewright_model::Result;

#[derive(Debug, Clone, Default)]
pub struct Code {
    lines: Vec<(usize, String)>,
    depth: usize,
}

impl Code {
    pub fn line(&mut self, text: impl Into<String>) {
        self.lines.push((self.depth, text.into()));
    }

    /// Adds `text` to the end of the last line.
    pub fn extend_last(&mut self, text: &str) {
        self.lines
            .last_mut()
            .into_iter()
            .for_each(|(_, last)| last.push_str(text));
    }

    pub fn blank(&mut self) {
        self.lines.push((0, String::new()));
    }

    /// Users' text cannot end the comment or start another.
    pub fn comment(&mut self, text: &str) {
        self.line(format!(
            "/* {} */",
            text.replace("*/", "* /")
                .replace("/*", "/ *")
                .replace(char::is_control, " ")
        ));
    }

    pub fn append(&mut self, other: &Code) {
        self.lines.extend(
            other
                .lines
                .iter()
                .map(|(depth, text)| (self.depth + depth, text.clone())),
        );
    }

    pub fn indented(&mut self, other: &Code) {
        self.depth += 1;
        self.append(other);
        self.depth -= 1;
    }

    /// `head { body }`.
    pub fn block(&mut self, head: &str, body: &Code) {
        self.line(if head.is_empty() {
            "{".to_owned()
        } else {
            format!("{head} {{")
        });
        self.indented(body);
        self.line("}");
    }

    /// `head` and the statements that it governs, with braces unless they are one plain line.
    pub fn governed(&mut self, head: &str, body: &Code) {
        match &body.lines[..] {
            [(_, only)] if only.ends_with(';') => {
                self.line(head);
                self.indented(body);
            }
            _ => self.block(head, body),
        }
    }

    pub fn if_else(&mut self, condition: &str, then: &Code, otherwise: &Code) {
        if otherwise.is_empty() {
            return self.governed(&format!("if ({condition})"), then);
        }
        self.block(&format!("if ({condition})"), then);
        self.lines.pop();
        self.block("} else", otherwise);
    }

    pub fn function(&mut self, signature: &str, body: &Code) {
        self.line(signature);
        self.block("", body);
        self.blank();
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn of(text: impl Into<String>) -> Code {
        Code {
            lines: vec![(0, text.into())],
            depth: 0,
        }
    }

    pub fn build(fill: impl FnOnce(&mut Code) -> Result<()>) -> Result<Code> {
        let mut code = Code::default();
        fill(&mut code).map(|()| code)
    }

    /// The code with `new` wherever the operand `old` stands by itself.
    pub fn with_operand(&self, old: &str, new: &str) -> Code {
        let replace = |text: &str| {
            let mut parts = text.split(old);
            let first = parts.next().unwrap_or_default().to_owned();
            parts.fold(first, |done, rest| {
                let is_inside_name =
                    done.ends_with(|last: char| last.is_alphanumeric() || last == '_');
                done + if is_inside_name { old } else { new } + rest
            })
        };
        Code {
            lines: self
                .lines
                .iter()
                .map(|(depth, text)| (*depth, replace(text)))
                .collect(),
            depth: 0,
        }
    }

    /// The code with each variable that `names` has replaced.
    pub fn renamed(&self, names: &BTreeMap<String, String>) -> Code {
        // With the point as a letter, no part of a number such as `1.e5` is taken for a name.
        let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '.';
        let rename = |piece: &str| {
            let word = piece.trim_end_matches(|last| !is_letter(last));
            names
                .get(word)
                .filter(|_| !piece.ends_with('('))
                .map_or(word, String::as_str)
                .to_owned()
                + &piece[word.len()..]
        };
        let line = |text: &str| match text.starts_with('#') {
            true => text.to_owned(),
            false => text
                .split_inclusive(|letter| !is_letter(letter))
                .map(rename)
                .collect(),
        };
        Code {
            lines: self
                .lines
                .iter()
                .map(|(depth, text)| (*depth, line(text)))
                .collect(),
            depth: 0,
        }
    }

    /// The identifiers outside comments.
    pub fn identifiers(&self) -> BTreeSet<&str> {
        self.lines
            .iter()
            .filter(|(_, text)| !text.starts_with("/*"))
            .flat_map(|(_, text)| identifiers(text))
            .collect()
    }
}

/// Users' text as a C string. A question mark is escaped where it could start a trigraph.
pub fn string_literal(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace("??", "?\\?")
    )
}

pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, text) in &self.lines {
            let indent = if text.is_empty() { 0 } else { 2 * depth };
            writeln!(out, "{:indent$}{text}", "")?;
        }
        Ok(())
    }
}
