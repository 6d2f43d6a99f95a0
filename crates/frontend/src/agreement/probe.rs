//! libclang's answers to the questions, and from them the tests for the C compiler.
//!
//! libclang does not show what a macro expands to. So it reads the file again, with a line such as
//! `#pragma GCC error "tilewright 120 3 " TILEWRIGHT_EXPANDED(WIDTH)` for each question, and its messages are the
//! answers. The tests have the same lines around them, so both compilers answer in the same setting.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_c::TextCheck;
use tilewright_model::{Error, Result, Source, Span};

use super::text::{Branch, Question};
use crate::parse::Parser;
use crate::text::{is_identifier, words_of};

const PREAMBLE: &str = "\n#define TILEWRIGHT_TEXT(...) #__VA_ARGS__\n\
    #define TILEWRIGHT_EXPANDED(...) TILEWRIGHT_TEXT(__VA_ARGS__)\n";

/// By the offset of the region and the number of the question. A question in a skipped branch has none.
pub struct Answers(BTreeMap<(usize, usize), String>);

/// A line of directives, or a place where the preprocessor is asked.
enum Line<'q> {
    Directive(String),
    /// Follows the directive of a branch, whose further lines are so many.
    Branch {
        reason: &'q str,
        length: usize,
    },
    Expansion(&'q str),
    Constant(&'q str),
}

/// The questions as lines, after which all macros are as they were before.
fn lines(questions: &[Question]) -> Vec<Line<'_>> {
    let mut inner = Vec::new();
    let mut defined = Vec::new();
    flatten(questions, &mut inner, &mut defined);
    let defined = defined.into_iter().unique().collect_vec();
    let saved = defined.iter().map(|name| pragma("push_macro", name));
    saved
        .chain(inner)
        .chain(defined.iter().map(|name| pragma("pop_macro", name)))
        .collect()
}

fn pragma<'q>(verb: &str, name: &str) -> Line<'q> {
    Line::Directive(format!("#pragma {verb}(\"{name}\")"))
}

fn flatten<'q>(questions: &'q [Question], lines: &mut Vec<Line<'q>>, defined: &mut Vec<&'q str>) {
    for question in questions {
        match question {
            Question::Choice { branches, reason } => {
                flatten_choice(branches, reason, lines, defined)
            }
            Question::Definition { name, directive } => {
                defined.push(name);
                lines.push(Line::Directive(directive.clone()));
            }
            Question::Expansion {
                written,
                system_macros,
                line,
            } => {
                for name in system_macros {
                    lines.extend([
                        pragma("push_macro", name),
                        Line::Directive(format!("#undef {name}")),
                    ]);
                }
                lines.extend(line.map(|number| Line::Directive(format!("#line {number}"))));
                lines.push(Line::Expansion(written));
                lines.extend(system_macros.iter().map(|name| pragma("pop_macro", name)));
            }
            Question::Constant(name) => lines.push(Line::Constant(name)),
        }
    }
}

fn flatten_choice<'q>(
    branches: &'q [Branch],
    reason: &'q str,
    lines: &mut Vec<Line<'q>>,
    defined: &mut Vec<&'q str>,
) {
    for branch in branches {
        let mut inner = Vec::new();
        flatten(&branch.questions, &mut inner, defined);
        lines.extend([
            Line::Directive(branch.directive.clone()),
            Line::Branch {
                reason,
                length: inner.len(),
            },
        ]);
        lines.extend(inner);
    }
    if branches.iter().all(|branch| branch.directive != "#else") {
        lines.extend([
            Line::Directive("#else".to_owned()),
            Line::Branch { reason, length: 0 },
        ]);
    }
    lines.push(Line::Directive("#endif".to_owned()));
}

/// Whether the text is arithmetic on numbers alone, and so can be compared with `==`.
fn is_number(text: &str) -> bool {
    let words = words_of(text);
    let has_digit = words
        .iter()
        .any(|word| word.starts_with(|first: char| first.is_ascii_digit()));
    has_digit
        && !words
            .iter()
            .any(|word| is_identifier(word) || ["\"", "{", ","].contains(&word.as_str()))
}

impl Answers {
    /// The regions must be in the order of the file.
    pub fn ask<'q>(
        regions: impl Iterator<Item = (Span, &'q [Question])>,
        source: &Source,
        parser: &Parser,
    ) -> Result<Answers> {
        let mut bytes = Vec::new();
        let mut done = 0;
        for (region, questions) in regions {
            let start = region.start;
            bytes.extend(&source.bytes[done..start]);
            bytes.extend(PREAMBLE.bytes());
            for (number, line) in lines(questions).into_iter().enumerate() {
                let ask = |text| {
                    format!(
                        "#pragma GCC error \"tilewright {start} {number} \" TILEWRIGHT_EXPANDED({text})"
                    )
                };
                let text = match line {
                    Line::Directive(directive) => directive,
                    Line::Branch { .. } => ask(""),
                    Line::Expansion(text) | Line::Constant(text) => ask(text),
                };
                bytes.extend(text.bytes().chain([b'\n']));
            }
            done = start;
        }
        bytes.extend(&source.bytes[done..]);

        let answer = |message: &str| {
            let (start, number, text) = message
                .strip_prefix("tilewright ")?
                .splitn(3, ' ')
                .collect_tuple()?;
            Some(((start.parse().ok()?, number.parse().ok()?), text.to_owned()))
        };
        let unit = parser.parse(&Source {
            name: source.name.clone(),
            bytes,
        })?;
        Ok(Answers(
            unit.errors()
                .iter()
                .filter_map(|error| answer(&error.message))
                .collect(),
        ))
    }

    /// The lines that hold the C compiler to libclang's answers.
    pub fn checks(&self, region: Span, questions: &[Question]) -> Result<Vec<TextCheck>> {
        let mut checks = Vec::new();
        let mut resume_at = 0;
        for (number, line) in lines(questions).into_iter().enumerate() {
            match (line, self.0.get(&(region.start, number))) {
                _ if number < resume_at => {}
                (Line::Directive(directive), _) => {
                    // An `#else` in which nothing is tested says nothing.
                    if directive == "#endif"
                        && checks.last() == Some(&TextCheck::Directive("#else".to_owned()))
                    {
                        checks.pop();
                    }
                    checks.push(TextCheck::Directive(directive));
                }
                (Line::Branch { .. }, Some(_)) => {}
                (Line::Branch { reason, length }, None) => {
                    checks.push(TextCheck::OtherBranch(reason.to_owned()));
                    resume_at = number + 1 + length;
                }
                (Line::Expansion(written), Some(expanded)) => {
                    checks.push(TextCheck::Expansion {
                        written: written.to_owned(),
                        expanded: expanded.clone(),
                    });
                }
                (Line::Expansion(written), None) => {
                    let message =
                        format!("the parentheses that `{written}` expands to do not pair up");
                    return Err(Error::unsupported(region, message, "write them out"));
                }
                (Line::Constant(name), Some(value)) if is_number(value) => {
                    checks.push(TextCheck::Constant {
                        name: name.to_owned(),
                        value: value.clone(),
                    });
                }
                (Line::Constant(_), _) => {}
            }
        }
        Ok(checks)
    }
}
