//! Whether two runs printed the same.

use std::process::Output;

use itertools::{EitherOrBoth, Itertools};
use tilewright_driver::{Options, settings};

/// How far, relatively, two numbers may differ by rounding.
const TOLERANCE: f64 = 1e-4;

/// How closely two outputs have to agree.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    SameBytes,
    /// Numbers may differ by the tolerance: `1.00001` passes for `1.00002`.
    Rounded,
}

impl Precision {
    /// Results may round differently once reductions are reassociated, or when a GPU's library
    /// computes the mathematical functions.
    pub fn promised_by(options: &Options) -> Precision {
        if options.reassociate || settings::gpu_api(options.target).is_some() {
            Precision::Rounded
        } else {
            Precision::SameBytes
        }
    }
}

/// What is the same in the two outputs, or else their first difference.
///
/// It compares the standard output, or the standard error of a program that prints only there.
pub fn compare(
    original: &Output,
    generated: &Output,
    precision: Precision,
) -> Result<String, String> {
    compare_endings(original, generated)?;
    let (expected, found) = if original.stdout.is_empty() && generated.stdout.is_empty() {
        (&original.stderr, &generated.stderr)
    } else {
        (&original.stdout, &generated.stdout)
    };
    if expected.is_empty() && found.is_empty() {
        return Err("the program prints nothing, so there is nothing to compare".to_owned());
    }
    if expected == found {
        let bytes = expected.len();
        return Ok(format!(
            "the same output as the original, all {bytes} bytes"
        ));
    }
    compare_lines(expected, found, precision)?;
    Ok(format!(
        "the original's output, to a relative {TOLERANCE:e}"
    ))
}

/// Both programs must end alike, and not by a signal or in a failure without output.
fn compare_endings(original: &Output, generated: &Output) -> Result<(), String> {
    let status = original.status;
    if status != generated.status {
        return Err(format!(
            "the original ended with {status}, and this with {}\n{}",
            generated.status,
            String::from_utf8_lossy(&generated.stderr).trim_end()
        ));
    }
    let was_killed = status.code().is_none();
    if was_killed || (!status.success() && original.stdout.is_empty()) {
        return Err(format!(
            "both programs failed with {status}\n{}",
            String::from_utf8_lossy(&original.stderr).trim_end()
        ));
    }
    Ok(())
}

fn compare_lines(expected: &[u8], found: &[u8], precision: Precision) -> Result<(), String> {
    let is_newline = |byte: &u8| *byte == b'\n';
    let pairs = expected
        .split(is_newline)
        .zip_longest(found.split(is_newline));
    for (number, pair) in (1..).zip(pairs) {
        let (expected_line, found_line) = pair.left_and_right();
        if expected_line == found_line {
            continue;
        }
        let expected_text = line_as_text(expected_line);
        let found_text = line_as_text(found_line);
        if precision == Precision::SameBytes || !are_close_lines(&expected_text, &found_text) {
            return Err(format!(
                "line {number} is `{found_text:.200}`, and the original's is `{expected_text:.200}`"
            ));
        }
    }
    Ok(())
}

fn line_as_text(line: Option<&[u8]>) -> String {
    match line {
        Some(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        None => "(nothing)".to_owned(),
    }
}

fn are_close_lines(expected: &str, found: &str) -> bool {
    let mut pairs = expected
        .split_whitespace()
        .zip_longest(found.split_whitespace());
    pairs.all(|pair| match pair {
        EitherOrBoth::Both(expected, found) => are_close_words(expected, found),
        _ => false,
    })
}

fn are_close_words(expected: &str, found: &str) -> bool {
    if expected == found {
        return true;
    }
    let number = |word: &str| word.trim_end_matches([',', ';']).parse::<f64>();
    let (Ok(expected), Ok(found)) = (number(expected), number(found)) else {
        return false;
    };
    let difference = (expected - found).abs();
    difference.is_finite() && difference <= TOLERANCE * expected.abs().max(found.abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agree(original: &str, generated: &str, precision: Precision) -> bool {
        let printed = |text: &str| Output {
            status: Default::default(),
            stdout: text.into(),
            stderr: Vec::new(),
        };
        compare(&printed(original), &printed(generated), precision).is_ok()
    }

    #[test]
    fn rounding_excuses_only_finite_differences() {
        assert!(agree("1.00001", "1.00002", Precision::Rounded));
        assert!(!agree("1.00001", "1.00002", Precision::SameBytes));
        assert!(!agree("1", "inf", Precision::Rounded));
    }

    #[test]
    fn a_missing_word_or_line_is_a_difference() {
        assert!(!agree("1 2", "1", Precision::Rounded));
        assert!(!agree("1\n2", "1", Precision::Rounded));
    }
}
