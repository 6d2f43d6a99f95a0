//! Finding the calls in isl notation, and putting a parameter in the place of each.
//!
//! isl cannot read `[N] -> { S[i, k] : row(i) <= k < N }`. It can read
//! `[N, __call0] -> { S[i, k] : __call0 <= k < N }`, and the argument as `{ S[i, k] -> [(i)] }`.

use std::ops::Range;

use super::{Call, Sparse};
use crate::notation::{is_keyword, words};
use crate::{Error, Object, PwAff, Result};

/// Text in which each byte knows its place in the user's.
#[derive(Default, Clone)]
struct Draft {
    text: String,
    origins: Vec<usize>,
}

impl Draft {
    fn add(&mut self, text: &str, origin: usize) {
        self.text += text;
        self.origins.resize(self.text.len(), origin);
    }

    fn extend(&mut self, other: &Draft, range: Range<usize>) {
        self.text += &other.text[range.clone()];
        self.origins.extend(&other.origins[range]);
    }

    fn append(&mut self, other: &Draft) {
        self.extend(other, 0..other.text.len());
    }

    fn part(&self, range: Range<usize>) -> Draft {
        let mut part = Draft::default();
        part.extend(self, range);
        part
    }

    fn parse<T: std::str::FromStr<Err = Error>>(&self) -> Result<T> {
        self.text.parse().map_err(|error| match error {
            Error::Syntax { expected, offset } => {
                let origin = self.origins.get(offset).or(self.origins.last());
                Error::Syntax {
                    expected,
                    offset: origin.copied().unwrap_or(0),
                }
            }
            other => other,
        })
    }
}

/// The text of a call.
struct Found {
    function: String,
    /// The tuple in whose constraints it stands.
    tuple: Draft,
    arguments: Vec<Draft>,
    origin: usize,
}

/// The first name that a parenthesis follows, from `from` on, and that parenthesis.
fn next_call(text: &str, from: usize) -> Option<(Range<usize>, usize)> {
    for (offset, word) in words(&text[from..]) {
        let name = from + offset..from + offset + word.len();
        let rest = text[name.end..].trim_start();
        if rest.starts_with('(') && !is_keyword(word) {
            return Some((name, text.len() - rest.len()));
        }
    }
    None
}

/// The ranges between the commas of the list that opens at `open`, or `None` if it never closes.
fn items(text: &str, open: usize) -> Option<Vec<Range<usize>>> {
    let mut depth = 0;
    let mut start = open + 1;
    let mut items = Vec::new();
    for (at, byte) in text.bytes().enumerate().skip(open) {
        match byte {
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth -= 1,
            _ => {}
        }
        if depth == 0 || (depth == 1 && byte == b',') {
            items.push(start..at);
            start = at + 1;
        }
        if depth == 0 {
            return Some(items);
        }
    }
    None
}

/// The first tuple of the part of a union that `at` is in.
fn tuple_before(text: &str, at: usize) -> Option<Range<usize>> {
    let start = text[..at].rfind(['{', ';'])? + 1;
    let end = items(text, start + text[start..at].find('[')?)?.last()?.end + 1;
    (end <= at).then_some(start..end)
}

pub(super) fn has_call(text: &str) -> bool {
    next_call(text, 0).is_some()
}

fn last_call(text: &str) -> Option<(Range<usize>, usize)> {
    std::iter::successors(next_call(text, 0), |(_, open)| next_call(text, *open)).last()
}

fn without_comments(text: &str) -> Draft {
    let mut draft = Draft::default();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let code = line.split('#').next().unwrap_or_default();
        draft.text += code;
        draft.origins.extend(start..start + code.len());
        start += line.len();
    }
    draft
}

/// Puts a parameter in the place of each call. The last goes first, so that inner calls go before
/// outer ones and an argument holds only their parameters.
fn replace_calls(draft: &mut Draft) -> Result<Vec<Found>> {
    const MOST_CALLS: usize = 64;
    let mut calls = Vec::new();
    while let Some((name, open)) = last_call(&draft.text) {
        let origin = draft.origins[name.start];
        let wrong = |expected| Error::Syntax {
            expected,
            offset: origin + 1,
        };
        let arguments = items(&draft.text, open).ok_or(wrong("a complete call"))?;
        let tuple = tuple_before(&draft.text, name.start)
            .ok_or(wrong("a call in the constraints of a tuple"))?;
        if calls.len() == MOST_CALLS {
            return Err(wrong("one of at most 64 calls"));
        }
        let end = arguments.last().map_or(open, |last| last.end) + 1;
        let mut rewritten = draft.part(0..name.start);
        // The spaces keep `2f(i)` a product.
        rewritten.add(&format!(" {} ", Call::parameter_name(calls.len())), origin);
        rewritten.extend(draft, end..draft.text.len());
        calls.push(Found {
            function: draft.text[name].to_owned(),
            tuple: draft.part(tuple),
            arguments: arguments
                .into_iter()
                .map(|range| draft.part(range))
                .collect(),
            origin,
        });
        *draft = rewritten;
    }
    Ok(calls)
}

/// `[N, __call0] -> `, from the user's own list of parameters and the number of calls.
fn parameter_list(given: &Draft, calls: usize) -> Result<Draft> {
    if !given.text.is_empty() {
        // The list is rebuilt from its words, so its own faults must show here.
        let mut as_set = given.clone();
        as_set.add("{ : }", given.text.len());
        as_set.parse::<crate::Set>()?;
    }
    let mut names: Vec<_> = words(&given.text)
        .map(|(_, name)| name.to_owned())
        .collect();
    names.extend((0..calls).map(Call::parameter_name));
    let mut list = Draft::default();
    list.add(&format!("[{}] -> ", names.join(", ")), 0);
    Ok(list)
}

impl Found {
    /// Each argument as a function of the tuple.
    fn read_arguments(&self, parameters: &Draft) -> Result<Vec<PwAff>> {
        let mut functions = Vec::new();
        for argument in &self.arguments {
            let mut text = parameters.clone();
            text.add("{ ", self.origin);
            text.append(&self.tuple);
            text.add(" -> [(", self.origin);
            text.append(argument);
            let end = argument.origins.last().map_or(self.origin, |last| last + 1);
            text.add(")] }", end);
            functions.push(text.parse()?);
        }
        Ok(functions)
    }
}

pub(super) fn read(text: &str) -> Result<Sparse> {
    let mut draft = without_comments(text);
    let found = replace_calls(&mut draft)?;
    let brace = draft.text.find('{').unwrap_or(0);
    let parameters = parameter_list(&draft.part(0..brace), found.len())?;
    let mut whole = parameters.clone();
    whole.extend(&draft, brace..draft.text.len());
    let object: Object = whole.parse()?;
    let mut calls = Vec::new();
    for (number, call) in found.into_iter().enumerate() {
        calls.push(Call {
            arguments: call.read_arguments(&parameters)?,
            function: call.function,
            parameter: Call::parameter_name(number),
        });
    }
    match object {
        Object::Set(set) => Sparse::in_order(&set.sets()?, calls),
        Object::Map(schedule) => Ok(Sparse { schedule, calls }),
        Object::Polynomial(_) => Err(Error::Syntax {
            expected: "a set or a map",
            offset: 0,
        }),
    }
}
