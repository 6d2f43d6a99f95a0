//! Whether two runs printed the same.

use std::process::Output;

use itertools::{EitherOrBoth, Itertools};

/// How far results may differ, relatively, once reductions are reassociated or a GPU's library computes them.
const TOLERANCE: f64 = 1e-4;

/// Compares the standard output, or the standard error of a program that prints only there.
pub fn compare(expected: &Output, got: &Output, may_round: bool) -> Result<String, String> {
    if expected.status != got.status {
        return Err(format!(
            "the original ended with {}, and this with {}\n{}",
            expected.status,
            got.status,
            String::from_utf8_lossy(&got.stderr).trim_end()
        ));
    } else if expected.status.code().is_none()
        || !expected.status.success() && expected.stdout.is_empty()
    {
        return Err(format!(
            "both programs failed with {}\n{}",
            expected.status,
            String::from_utf8_lossy(&expected.stderr).trim_end()
        ));
    }
    let (wanted, found) = if expected.stdout.is_empty() && got.stdout.is_empty() {
        (&expected.stderr, &got.stderr)
    } else {
        (&expected.stdout, &got.stdout)
    };
    if wanted.is_empty() && found.is_empty() {
        return Err("the program prints nothing, so there is nothing to compare".to_owned());
    } else if wanted == found {
        return Ok(format!(
            "the same output as the original, all {} bytes",
            wanted.len()
        ));
    }
    let is_close = |pair: EitherOrBoth<&str>| {
        let number = |word: &str| word.trim_end_matches([',', ';']).parse::<f64>().ok();
        let near = |(a, b): (f64, f64)| {
            (a - b).is_finite() && (a - b).abs() <= TOLERANCE * a.abs().max(b.abs())
        };
        pair.both()
            .is_some_and(|(a, b)| a == b || number(a).zip(number(b)).is_some_and(near))
    };
    let lines = |text| <[u8]>::split(text, |byte| *byte == b'\n');
    for (number, pair) in (1..)
        .zip(lines(wanted).zip_longest(lines(found)))
        .filter(|(_, pair)| pair.clone().both().is_none_or(|(a, b)| a != b))
    {
        let (wanted, found) = pair
            .map_any(String::from_utf8_lossy, String::from_utf8_lossy)
            .or("(nothing)".into(), "(nothing)".into());
        if !may_round
            || !wanted
                .split_whitespace()
                .zip_longest(found.split_whitespace())
                .all(is_close)
        {
            return Err(format!(
                "line {number} is `{found:.200}`, and the original's is `{wanted:.200}`"
            ));
        }
    }
    Ok(format!(
        "the original's output, to a relative {TOLERANCE:e}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_excuses_only_finite_differences() {
        let printed = |text: &str| Output {
            status: Default::default(),
            stdout: text.into(),
            stderr: Vec::new(),
        };
        assert!(compare(&printed("1.00001"), &printed("1.00002"), true).is_ok());
        assert!(compare(&printed("1.00001"), &printed("1.00002"), false).is_err());
        assert!(compare(&printed("1"), &printed("inf"), true).is_err());
    }
}
