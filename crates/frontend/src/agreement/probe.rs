//! libclang's answers to the questions, and from them the tests for the C compiler.
//!
//! libclang does not show what a macro expands to. So it reads the file again, with a line such as
//!
//! ```c
//! #pragma GCC error "tilewright 120 3 " TILEWRIGHT_EXPANDED(WIDTH)
//! ```
//!
//! for line 3 of the questions of region 120, and its messages are the answers. The tests have
//! the same directives around them, so both compilers answer in the same setting.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_c::TextCheck;
use tilewright_model::{Error, Result, Source, Span};

use super::questions::{Branch, Question};
use crate::parse::Parser;
use crate::text::{is_identifier, words_of};

const PREAMBLE: &str = "\n#define TILEWRIGHT_TEXT(...) #__VA_ARGS__\n\
    #define TILEWRIGHT_EXPANDED(...) TILEWRIGHT_TEXT(__VA_ARGS__)\n";

/// A copy of the user's file, with the questions of each region in front of it.
pub struct Probe<'s> {
    source: &'s Source,
    bytes: Vec<u8>,
    /// How much of `source` is in `bytes` already.
    copied: usize,
}

/// What libclang made of each line that asks something. A line in a skipped branch has no answer.
pub struct Answers(BTreeMap<LineId, String>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LineId {
    region: usize,
    /// The position among that region's lines.
    number: usize,
}

/// A directive, or a place where the preprocessor is asked something.
enum Line<'q> {
    Directive(String),
    /// Asks whether the branch that the line before starts is taken.
    Branch {
        /// What a build that disagrees says.
        reason: &'q str,
        /// How many further lines the branch has.
        length: usize,
    },
    Expansion(&'q str),
    Constant(&'q str),
}

impl<'s> Probe<'s> {
    pub fn new(source: &'s Source) -> Self {
        Probe {
            source,
            bytes: Vec::new(),
            copied: 0,
        }
    }

    /// Puts the questions in front of the region, which must come after those of earlier calls.
    pub fn ask(&mut self, region: usize, span: Span, questions: &[Question]) {
        self.copy_up_to(span.start);
        self.bytes.extend(PREAMBLE.bytes());
        for (number, line) in lines(questions).into_iter().enumerate() {
            let message = format!("#pragma GCC error \"tilewright {region} {number} \"");
            let text = match line {
                Line::Directive(directive) => directive,
                Line::Branch { .. } => format!("{message} TILEWRIGHT_EXPANDED()"),
                Line::Expansion(text) | Line::Constant(text) => {
                    format!("{message} TILEWRIGHT_EXPANDED({text})")
                }
            };
            self.bytes.extend(text.bytes());
            self.bytes.push(b'\n');
        }
    }

    fn copy_up_to(&mut self, offset: usize) {
        self.bytes.extend(&self.source.bytes[self.copied..offset]);
        self.copied = offset;
    }

    pub fn answers(mut self, parser: &Parser) -> Result<Answers> {
        self.copy_up_to(self.source.bytes.len());
        let source = Source::new(self.source.name.clone(), self.bytes);
        let errors = parser.parse(&source)?.errors();
        Ok(Answers(
            errors
                .iter()
                .filter_map(|error| parse_answer(&error.message))
                .collect(),
        ))
    }
}

/// Reads a message such as `tilewright 120 3 (2 * 3 + 1)`.
fn parse_answer(message: &str) -> Option<(LineId, String)> {
    let (region, number, answer) = message
        .strip_prefix("tilewright ")?
        .splitn(3, ' ')
        .collect_tuple()?;
    let line = LineId {
        region: region.parse().ok()?,
        number: number.parse().ok()?,
    };
    Some((line, answer.to_owned()))
}

impl Answers {
    /// The lines that hold the C compiler to libclang's answers.
    pub fn checks(
        &self,
        region: usize,
        span: Span,
        questions: &[Question],
    ) -> Result<Vec<TextCheck>> {
        let mut checks = Vec::new();
        let mut skip_until = 0;
        for (number, line) in lines(questions).into_iter().enumerate() {
            if number < skip_until {
                continue;
            }
            let answer = self.0.get(&LineId { region, number });
            match (line, answer) {
                (Line::Directive(directive), _) => {
                    // An `#else` in which nothing is tested says nothing.
                    let otherwise = TextCheck::Directive("#else".to_owned());
                    if directive == "#endif" && checks.last() == Some(&otherwise) {
                        checks.pop();
                    }
                    checks.push(TextCheck::Directive(directive));
                }
                (Line::Branch { .. }, Some(_)) => {}
                (Line::Branch { reason, length }, None) => {
                    checks.push(TextCheck::OtherBranch(reason.to_owned()));
                    skip_until = number + 1 + length;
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
                    return Err(Error::unsupported(span, message, "write them out"));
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

/// Whether the text is arithmetic on numbers alone, and so can be compared with `==`.
fn is_number(text: &str) -> bool {
    let words = words_of(text);
    let is_literal = |word: &String| word.starts_with(|first: char| first.is_ascii_digit());
    let is_other = |word: &String| is_identifier(word) || matches!(word.as_str(), "\"" | "{" | ",");
    words.iter().any(is_literal) && !words.iter().any(is_other)
}

/// The questions as lines, after which all macros are as they were before.
fn lines(questions: &[Question]) -> Vec<Line<'_>> {
    let mut redefined = Vec::new();
    let asking = flatten(questions, &mut redefined);
    let mut lines = Vec::new();
    lines.extend(redefined.iter().map(|name| save_macro(name)));
    lines.extend(asking);
    lines.extend(redefined.iter().map(|name| restore_macro(name)));
    lines
}

fn save_macro<'q>(name: &str) -> Line<'q> {
    Line::Directive(format!("#pragma push_macro(\"{name}\")"))
}

fn restore_macro<'q>(name: &str) -> Line<'q> {
    Line::Directive(format!("#pragma pop_macro(\"{name}\")"))
}

/// Adds to `redefined` the macros that the lines define or undefine.
fn flatten<'q>(questions: &'q [Question], redefined: &mut Vec<&'q str>) -> Vec<Line<'q>> {
    let mut lines = Vec::new();
    for question in questions {
        match question {
            Question::Choice { branches, reason } => {
                lines.extend(flatten_choice(branches, reason, redefined))
            }
            Question::Definition { name, directive } => {
                if !redefined.contains(&name.as_str()) {
                    redefined.push(name);
                }
                lines.push(Line::Directive(directive.clone()));
            }
            Question::Expansion {
                written,
                system_macros,
                line,
            } => {
                for name in system_macros {
                    lines.push(save_macro(name));
                    lines.push(Line::Directive(format!("#undef {name}")));
                }
                if let Some(number) = line {
                    lines.push(Line::Directive(format!("#line {number}")));
                }
                lines.push(Line::Expansion(written));
                lines.extend(system_macros.iter().map(|name| restore_macro(name)));
            }
            Question::Constant(name) => lines.push(Line::Constant(name)),
        }
    }
    lines
}

fn flatten_choice<'q>(
    branches: &'q [Branch],
    reason: &'q str,
    redefined: &mut Vec<&'q str>,
) -> Vec<Line<'q>> {
    let mut lines = Vec::new();
    for branch in branches {
        let inside = flatten(&branch.questions, redefined);
        lines.push(Line::Directive(branch.directive.clone()));
        lines.push(Line::Branch {
            reason,
            length: inside.len(),
        });
        lines.extend(inside);
    }
    // To take no branch is a choice too.
    if branches.iter().all(|branch| branch.directive != "#else") {
        lines.push(Line::Directive("#else".to_owned()));
        lines.push(Line::Branch { reason, length: 0 });
    }
    lines.push(Line::Directive("#endif".to_owned()));
    lines
}
