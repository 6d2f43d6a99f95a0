//! Tests that the C compiler reads the program that libclang read.
//!
//! Another compiler builds our output, perhaps with other macros. So each region starts with tests
//! of all that its model rests on, and runs as written if one fails. For
//!
//! ```c
//! #define WIDTH (2 * RADIUS + 1)
//! for (int k = 0; k < WIDTH; k++) sum += in[k];
//! ```
//!
//! they are that `WIDTH` expands to `(2 * 3 + 1)`, that `k`, `sum` and `in` are no macros, and that
//! `sum` and `in` have the same types. `questions` finds what to test of the preprocessor, `probe`
//! asks libclang for the expected answers, and `declarations` tests types and constants.

mod declarations;
mod probe;
mod questions;

use tilewright_c::{Guard, TextCheck};
use tilewright_model::{Result, Source};

use crate::parse::Parser;
use crate::regions::Run;
use crate::text::Texts;

/// The tests at the start of one region.
pub struct Agreement {
    pub text_checks: Vec<TextCheck>,
    pub guards: Vec<Guard>,
}

/// Refuses a run for which the tests could not show that both compilers read the same.
pub fn require_testable<'a>(run: &Run<'a>, texts: &Texts<'a>) -> Result<()> {
    questions::about_run(run, texts).map(drop)
}

/// One for each run. They must be in the order of the text.
pub fn find<'a>(
    runs: &[&Run<'a>],
    texts: &Texts<'a>,
    source: &Source,
    parser: &Parser,
) -> Vec<Result<Agreement>> {
    let all_questions: Vec<_> = runs
        .iter()
        .map(|run| questions::about_run(run, texts))
        .collect();
    // All regions share one more parse of the file.
    let mut probe = probe::Probe::new(source);
    for (position, questions) in all_questions.iter().enumerate() {
        if let Ok(questions) = questions {
            probe.ask(position, runs[position].span, questions);
        }
    }
    let answers = probe.answers(parser);

    let agreement = |position: usize, questions: Result<Vec<_>>| {
        let run = runs[position];
        let questions = questions?;
        let answers = answers.as_ref().map_err(Clone::clone)?;
        Ok(Agreement {
            text_checks: answers.checks(position, run.span, &questions)?,
            guards: declarations::guards(run),
        })
    };
    all_questions
        .into_iter()
        .enumerate()
        .map(|(position, questions)| agreement(position, questions))
        .collect()
}
