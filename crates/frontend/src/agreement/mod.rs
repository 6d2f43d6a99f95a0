//! Tests that the C compiler reads the program that libclang read.
//!
//! Another compiler builds our output, perhaps with other macros. So each region starts with tests of all that its
//! model rests on, and runs as written if one fails. For
//!
//! ```c
//! #define WIDTH (2 * RADIUS + 1)
//! for (int k = 0; k < WIDTH; k++) sum += in[k];
//! ```
//!
//! they are that `WIDTH` expands to `(2 * 3 + 1)`, that `k`, `sum` and `in` are no macros, and that `sum` and `in`
//! have the same types. `text` finds what to test of the preprocessor, `probe` asks libclang for the expected
//! answers, and `declarations` tests types and constants.

mod declarations;
mod probe;
mod text;

use tilewright_c::{Guard, TextCheck};
use tilewright_model::{Result, Source};

use crate::parse::Parser;
use crate::regions::Run;
use crate::text::Texts;

pub struct Agreement {
    pub text_checks: Vec<TextCheck>,
    pub guards: Vec<Guard>,
}

/// One for each run.
pub fn find<'a>(
    runs: &[Run<'a>],
    texts: &Texts<'a>,
    source: &Source,
    parser: &Parser,
) -> Vec<Result<Agreement>> {
    let questions: Vec<_> = runs.iter().map(|run| text::questions(run, texts)).collect();
    let sites = runs
        .iter()
        .zip(&questions)
        .filter_map(|(run, asked)| Some((run.span, &asked.as_ref().ok()?[..])));
    let answers = probe::Answers::ask(sites, source, parser);
    let agreement = |(run, asked): (&Run<'a>, &Result<Vec<text::Question>>)| {
        let asked = asked.as_ref().map_err(Clone::clone)?;
        let answers = answers.as_ref().map_err(Clone::clone)?;
        Ok(Agreement {
            text_checks: answers.checks(run.span, asked)?,
            guards: declarations::guards(run),
        })
    };
    runs.iter().zip(&questions).map(agreement).collect()
}
