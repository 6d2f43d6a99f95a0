//! Finding the calls in isl notation, and putting a parameter in the place of each.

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

/// A call, with ranges in the draft that holds it.
struct Found {
    function: String,
    tuple: Draft,
    arguments: Vec<Draft>,
    origin: usize,
}

/// The first name that a parenthesis follows, from `from` on, and that parenthesis.
fn next_call(text: &str, from: usize) -> Option<(Range<usize>, usize)> {
    words(&text[from..]).find_map(|(at, word)| {
        let name = from + at..from + at + word.len();
        let rest = text[name.end..].trim_start();
        (rest.starts_with('(') && !is_keyword(word)).then(|| (name, text.len() - rest.len()))
    })
}

/// The ranges between the commas of the list that opens at `open`, or `None` if it never closes.
fn items(text: &str, open: usize) -> Option<Vec<Range<usize>>> {
    let mut depth = 0;
    let mut start = open + 1;
    let mut items = Vec::new();
    for (at, byte) in text.bytes().enumerate().skip(open) {
        depth += i32::from(b"([".contains(&byte)) - i32::from(b")]".contains(&byte));
        if depth == 0 || (depth == 1 && byte == b',') {
            items.push(std::mem::replace(&mut start, at + 1)..at);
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

pub(super) fn read(text: &str) -> Result<Sparse> {
    const MOST_CALLS: usize = 64;
    let mut draft = Draft::default();
    for (at, line) in text.split_inclusive('\n').scan(0, |at, line| {
        Some((std::mem::replace(at, *at + line.len()), line))
    }) {
        let code = line.split('#').next().unwrap_or_default();
        draft.text += code;
        draft.origins.extend(at..at + code.len());
    }
    // Inner calls go first, so that an argument holds only their parameters.
    let mut found: Vec<Found> = Vec::new();
    while let Some((name, open)) = std::iter::successors(next_call(&draft.text, 0), |(_, open)| {
        next_call(&draft.text, *open)
    })
    .last()
    {
        let origin = draft.origins[name.start];
        let wrong = |expected| Error::Syntax {
            expected,
            offset: origin + 1,
        };
        let arguments = items(&draft.text, open).ok_or(wrong("a complete call"))?;
        let tuple = tuple_before(&draft.text, name.start)
            .ok_or(wrong("a call in the constraints of a tuple"))?;
        if found.len() == MOST_CALLS {
            return Err(wrong("one of at most 64 calls"));
        }
        let part = |range: Range<usize>| {
            let mut part = Draft::default();
            part.extend(&draft, range);
            part
        };
        let mut rewritten = part(0..name.start);
        let end = arguments.last().map_or(open, |last| last.end) + 1;
        // The spaces keep `2f(i)` a product.
        rewritten.add(&format!(" {} ", Call::parameter_name(found.len())), origin);
        rewritten.extend(&draft, end..draft.text.len());
        let function = draft.text[name].to_owned();
        let arguments = arguments.into_iter().map(part).collect();
        found.push(Found {
            function,
            tuple: part(tuple),
            arguments,
            origin,
        });
        draft = rewritten;
    }

    let brace = draft.text.find('{').unwrap_or(0);
    let mut names: Vec<_> = words(&draft.text[..brace])
        .map(|(_, name)| name.to_owned())
        .collect();
    names.extend((0..found.len()).map(Call::parameter_name));
    let mut head = Draft::default();
    if brace > 0 {
        // The list is rebuilt below, so its own faults must show here.
        head.extend(&draft, 0..brace);
        head.add("{ : }", brace);
        head.parse::<crate::Set>()?;
    }
    head = Draft::default();
    head.add(&format!("[{}] -> ", names.join(", ")), 0);

    let mut whole = head.clone();
    whole.extend(&draft, brace..draft.text.len());
    let object: Object = whole.parse()?;
    let call = |(number, found): (usize, &Found)| {
        let argument = |argument: &Draft| {
            let mut text = head.clone();
            text.add("{ ", found.origin);
            text.extend(&found.tuple, 0..found.tuple.text.len());
            text.add(" -> [(", found.origin);
            text.extend(argument, 0..argument.text.len());
            text.add(
                ")] }",
                argument
                    .origins
                    .last()
                    .map_or(found.origin, |last| last + 1),
            );
            text.parse::<PwAff>()
        };
        let arguments = found
            .arguments
            .iter()
            .map(argument)
            .collect::<Result<_>>()?;
        Ok(Call {
            function: found.function.clone(),
            parameter: Call::parameter_name(number),
            arguments,
        })
    };
    let calls = found.iter().enumerate().map(call).collect::<Result<_>>()?;
    match object {
        Object::Set(set) => Sparse::in_order(&set.sets()?, calls),
        Object::Map(schedule) => Ok(Sparse { schedule, calls }),
        Object::Polynomial(_) => Err(Error::Syntax {
            expected: "a set or a map",
            offset: 0,
        }),
    }
}
