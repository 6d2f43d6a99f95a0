//! The part of `explain` that says what became of each of the user's loops.
//!
//! ```text
//! Your loops
//!   line 17: left alone, because of line 23: the body of `printf` is not in this file
//!   line 7: tiled, parallel
//! ```

use std::fmt;

use itertools::Itertools;
use serde::Serialize;
use tilewright_driver::fates::{self, Fate, Treatment};
use tilewright_driver::{Decision, Declined, Error, Input};
use tilewright_model::Span;

/// The fields are keys of `explain --json`.
#[derive(Serialize, Clone, PartialEq, Eq, Hash)]
pub struct ListedLoop {
    #[serde(flatten)]
    place: Line,
    /// `left alone`, `in order`, `inside one statement`, or all that the plan does with it.
    fate: Vec<&'static str>,
    /// Why it was left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    obstacle: Option<Obstacle>,
}

#[derive(Serialize, Clone, PartialEq, Eq, Hash)]
struct Line {
    line: usize,
    /// The header that it stands in, unless it stands in the file itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    header: Option<String>,
}

#[derive(Serialize, Clone, PartialEq, Eq, Hash)]
struct Obstacle {
    #[serde(flatten)]
    place: Line,
    reason: String,
    hint: String,
}

fn word(treatment: &Treatment) -> &'static str {
    match treatment {
        Treatment::Distributed => "distributed",
        Treatment::Offloaded => "on the GPU",
        Treatment::Tiled => "tiled",
        Treatment::Parallel => "parallel",
        Treatment::Vectorised => "vectorised",
    }
}

pub fn list(
    input: &Input,
    decisions: &[Decision],
    declined: &[Declined],
) -> Result<Vec<ListedLoop>, Error> {
    let fates =
        fates::list(input, decisions, declined).map_err(|error| input.error(error, None))?;
    let mut listed = Vec::new();
    for (span, fate) in fates {
        let mut obstacle = None;
        let words = match fate {
            Fate::Compiled(treatments) if treatments.is_empty() => vec!["in order"],
            Fate::Compiled(treatments) => treatments.iter().map(word).collect(),
            Fate::InsideStatement => vec!["inside one statement"],
            Fate::LeftAlone(refusal) => {
                obstacle = Some(Obstacle {
                    place: Line::of(refusal.span.unwrap_or(span), input),
                    reason: refusal.message,
                    hint: refusal.hint,
                });
                vec!["left alone"]
            }
        };
        listed.push(ListedLoop {
            place: Line::of(span, input),
            fate: words,
            obstacle,
        });
    }
    Ok(listed.into_iter().unique().collect())
}

impl fmt::Display for ListedLoop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.place, self.fate.join(", "))?;
        if let Some(Obstacle {
            place,
            reason,
            hint,
        }) = &self.obstacle
        {
            write!(out, ", because of {place}: {reason}\n  hint: {hint}")?;
        }
        Ok(())
    }
}

impl Line {
    fn of(span: Span, input: &Input) -> Line {
        let (file, line) = input.source.location(span.start);
        let is_header = file != input.source.name;
        Line {
            line,
            header: is_header.then(|| file.to_owned()),
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "line {}", self.line)?;
        match &self.header {
            Some(header) => write!(out, " of {header}"),
            None => Ok(()),
        }
    }
}
