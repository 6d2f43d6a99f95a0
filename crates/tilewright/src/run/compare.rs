//! Whether two runs printed, or wrote, the same.

use std::process::Output;

use itertools::{EitherOrBoth, Itertools};
use tilewright_driver::{Decision, Options, settings};

/// How far, relatively, two numbers may differ by rounding.
const TOLERANCE: f64 = 1e-4;

pub const NOTHING_PRINTED: &str = "the program prints nothing, so there is nothing to compare";

/// What counts as the same output.
#[derive(Default)]
pub struct Criteria {
    /// Why numbers may differ by the tolerance, so that `1.00001` passes for `1.00002`.
    pub rounding: Option<&'static str>,
    /// What may have caused a difference in the last bits, where we allow none.
    pub suspect: Option<&'static str>,
    /// The lines that hold one of these texts are timings, whose numbers do not count.
    pub timings: Vec<String>,
}

/// How two texts that pass differ.
#[derive(Default)]
struct Agreement {
    /// The greatest relative difference of two numbers.
    rounding: f64,
    timings: usize,
}

impl Criteria {
    /// What the options and the plans promise.
    pub fn promised_by(options: &Options, decisions: &[Decision]) -> Criteria {
        let has_clause = |decision: &Decision| decision.original.has_users_inexact_reduction();
        let rounding = if options.reassociate {
            Some("--reassociate lets sums run in another order")
        } else if decisions.iter().any(has_clause) {
            Some("your `reduction` clause lets a sum run in another order")
        } else if settings::gpu_api(options).is_some() {
            Some("a GPU's library computes the mathematical functions")
        } else {
            None
        };
        Criteria {
            rounding,
            ..Criteria::default()
        }
    }

    fn is_timing(&self, line: &str) -> bool {
        self.timings.iter().any(|text| line.contains(text))
    }

    /// The end of a message about numbers that differ by no more than rounding would.
    fn explain_last_bits(&self, difference: f64) -> String {
        let cause = self.rounding.or(self.suspect).unwrap_or(
            "Tilewright keeps every operation in its order, so if the program gives the same \
             result in every run, please report this",
        );
        format!("That is a relative {difference:.1e}, as if by rounding: {cause}")
    }
}

/// What is the same in the two outputs, or else their first difference.
///
/// It compares the standard output, or the standard error of a program that prints only there.
/// `None` if both programs end well and print nothing.
pub fn compare(
    original: &Output,
    generated: &Output,
    criteria: &Criteria,
) -> Result<Option<String>, String> {
    compare_endings(original, generated)?;
    let (expected, found) = if original.stdout.is_empty() && generated.stdout.is_empty() {
        (&original.stderr, &generated.stderr)
    } else {
        (&original.stdout, &generated.stdout)
    };
    if expected.is_empty() && found.is_empty() {
        return Ok(None);
    }
    compare_texts("output", expected, found, criteria).map(Some)
}

/// The same for a file that both programs wrote. One that is not text must have the same bytes.
pub fn compare_files(
    name: &str,
    expected: &[u8],
    found: &[u8],
    criteria: &Criteria,
) -> Result<String, String> {
    let is_text = |bytes: &[u8]| str::from_utf8(bytes).is_ok() && !bytes.contains(&0);
    if expected == found || (is_text(expected) && is_text(found)) {
        return compare_texts(name, expected, found, criteria)
            .map_err(|why| format!("in {name}, {why}"));
    }
    if expected.len() != found.len() {
        return Err(format!(
            "{name} has {} bytes, and the original's has {}",
            found.len(),
            expected.len()
        ));
    }
    let offset = expected
        .iter()
        .zip(found)
        .take_while(|(left, right)| left == right)
        .count();
    let mut message = format!("{name} differs from the original's at byte {offset}");
    let as_floats = largest_difference(expected, found, |bytes| f32::from_ne_bytes(bytes).into());
    let as_doubles = largest_difference(expected, found, f64::from_ne_bytes);
    for (ty, difference) in [("double", as_doubles), ("float", as_floats)] {
        if difference <= TOLERANCE {
            message += &format!(". If it holds `{ty}`s, they differ little. ");
            message += &criteria.explain_last_bits(difference);
            break;
        }
    }
    Err(message)
}

/// The greatest relative difference, if the bytes are numbers of so many each.
fn largest_difference<const BYTES: usize>(
    expected: &[u8],
    found: &[u8],
    number: impl Fn([u8; BYTES]) -> f64,
) -> f64 {
    let (expected, expected_rest) = expected.as_chunks();
    let (found, found_rest) = found.as_chunks();
    if expected_rest != found_rest {
        return f64::INFINITY;
    }
    let different = expected
        .iter()
        .zip(found)
        .filter(|(left, right)| left != right);
    let differences =
        different.map(|(left, right)| relative_difference(number(*left), number(*right)));
    differences.fold(0.0, f64::max)
}

fn compare_texts(
    what: &str,
    expected: &[u8],
    found: &[u8],
    criteria: &Criteria,
) -> Result<String, String> {
    if expected == found {
        let bytes = expected.len();
        return Ok(format!(
            "the same {what} as the original, all {bytes} bytes"
        ));
    }
    let agreement = compare_lines(expected, found, criteria)?;
    let mut same = match criteria.rounding {
        Some(cause) if agreement.rounding > 0.0 => format!(
            "the original's {what}, to a relative {TOLERANCE:e} (the greatest difference is {:.1e}, since {cause})",
            agreement.rounding
        ),
        _ => format!("the original's {what}"),
    };
    match agreement.timings {
        0 => {}
        1 => same += ", but for 1 line of timings",
        lines => same += &format!(", but for {lines} lines of timings"),
    }
    Ok(same)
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

fn compare_lines(expected: &[u8], found: &[u8], criteria: &Criteria) -> Result<Agreement, String> {
    let is_newline = |byte: &u8| *byte == b'\n';
    let pairs = expected
        .split(is_newline)
        .zip_longest(found.split(is_newline));
    let mut agreement = Agreement::default();
    for (number, pair) in (1..).zip(pairs) {
        let (expected_line, found_line) = pair.left_and_right();
        if expected_line == found_line {
            continue;
        }
        let expected_text = line_as_text(expected_line);
        let found_text = line_as_text(found_line);
        if criteria.is_timing(&expected_text) && criteria.is_timing(&found_text) {
            agreement.timings += 1;
            continue;
        }
        let difference = difference_of_lines(&expected_text, &found_text);
        if difference <= TOLERANCE && criteria.rounding.is_some() {
            agreement.rounding = agreement.rounding.max(difference);
            continue;
        }
        let mut message = format!(
            "line {number} is `{found_text:.200}`, and the original's is `{expected_text:.200}`"
        );
        if difference > 0.0 && difference <= TOLERANCE {
            message += &format!("\n            {}", criteria.explain_last_bits(difference));
        } else if ["time", "second", "flop", "rate"]
            .iter()
            .any(|word| found_text.to_lowercase().contains(word))
        {
            message += "\n            If that is a timing, give a part of its text with --timing";
        }
        return Err(message);
    }
    Ok(agreement)
}

fn line_as_text(line: Option<&[u8]>) -> String {
    match line {
        Some(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        None => "(nothing)".to_owned(),
    }
}

/// The greatest relative difference of two numbers. It is infinite if other words differ.
fn difference_of_lines(expected: &str, found: &str) -> f64 {
    let words = |line| {
        str::split(line, |letter: char| {
            letter.is_whitespace() || "=,;:()[]".contains(letter)
        })
    };
    let [expected, found] =
        [expected, found].map(|line| words(line).filter(|word| !word.is_empty()));
    let differences = expected.zip_longest(found).map(|pair| match pair {
        EitherOrBoth::Both(expected, found) if expected == found => 0.0,
        EitherOrBoth::Both(expected, found) => match [expected, found].map(number) {
            [Some(expected), Some(found)] => relative_difference(expected, found),
            _ => f64::INFINITY,
        },
        _ => f64::INFINITY,
    });
    differences.fold(0.0, f64::max)
}

/// The value of a word that `%g` or `%a` has printed.
fn number(word: &str) -> Option<f64> {
    word.parse()
        .ok()
        .or_else(|| hexf_parse::parse_hexf64(word, false).ok())
}

fn relative_difference(expected: f64, found: f64) -> f64 {
    if expected == found {
        return 0.0;
    }
    let difference = (expected - found).abs() / expected.abs().max(found.abs());
    if difference.is_nan() {
        f64::INFINITY
    } else {
        difference
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded() -> Criteria {
        Criteria {
            rounding: Some("sums are reordered"),
            ..Criteria::default()
        }
    }

    fn verdict(original: &str, generated: &str, criteria: &Criteria) -> Result<String, String> {
        compare_texts(
            "output",
            original.as_bytes(),
            generated.as_bytes(),
            criteria,
        )
    }

    #[test]
    fn rounding_excuses_only_finite_differences() {
        assert!(
            verdict("x=1.00001", "x=1.00002", &rounded())
                .unwrap()
                .contains("1.0e-5")
        );
        assert!(verdict("0x1.000001p+0", "0x1p+0", &rounded()).is_ok());
        assert!(verdict("1", "inf", &rounded()).is_err());
    }

    #[test]
    fn a_difference_in_the_last_bits_is_explained() {
        let failure = verdict("1.00001", "1.00002", &Criteria::default()).unwrap_err();
        assert!(failure.contains("a relative 1.0e-5, as if by rounding"));
        assert!(
            !verdict("1", "2", &Criteria::default())
                .unwrap_err()
                .contains("rounding")
        );
    }

    #[test]
    fn a_missing_word_or_line_is_a_difference() {
        assert!(verdict("1 2", "1", &rounded()).is_err());
        assert!(verdict("1\n2", "1", &rounded()).is_err());
    }

    #[test]
    fn a_timing_has_to_be_one_in_both_outputs() {
        let criteria = Criteria {
            timings: vec!["took".to_owned()],
            ..Criteria::default()
        };
        assert!(
            verdict("7\ntook 3", "7\ntook 1", &criteria)
                .unwrap()
                .contains("1 line of timings")
        );
        assert!(verdict("7\ntook 3", "7\nfailed", &criteria).is_err());
    }

    #[test]
    fn a_binary_file_never_passes_on_a_guess_at_its_type() {
        let [expected, found] = [0.1 + 0.2, 0.3].map(f64::to_ne_bytes);
        let failure = compare_files("out", &expected, &found, &rounded()).unwrap_err();
        assert!(failure.contains("If it holds `double`s"), "{failure}");
    }
}
