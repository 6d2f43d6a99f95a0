//! isl notation of a kind that is not known in advance.
//!
//! A user may write a set, a map or a polynomial in the same place, so [`Object`] tries one reader
//! after the other. A user may also write a bare expression such as `2n + 4`, which
//! [`PwAff::from_expression`] completes to `[n] -> { [(2n + 4)] }`.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Polynomial, PwAff, Result, UnionMap, UnionSet};

/// Whatever stands between braces in isl notation.
///
/// ```
/// use tilewright_isl::Object;
///
/// assert!(matches!("{ S[i] -> [i] }".parse()?, Object::Map(_)));
/// assert!(matches!("[n] -> { n * n }".parse()?, Object::Polynomial(_)));
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
#[derive(Debug, Clone)]
pub enum Object {
    /// Tuples, parameter values, or nothing at all.
    Set(UnionSet),
    /// Pairs of tuples.
    Map(UnionMap),
    /// A number for each tuple.
    Polynomial(Polynomial),
}

impl FromStr for Object {
    type Err = Error;

    fn from_str(text: &str) -> Result<Object> {
        let readers: [fn(&str) -> Result<Object>; 3] = [
            |text| text.parse().map(Object::Set),
            |text| text.parse().map(Object::Map),
            |text| text.parse().map(Object::Polynomial),
        ];
        // The reader that gets furthest is most likely the one that was meant.
        let mut furthest = 0;
        for read in readers {
            match read(text) {
                Err(Error::Syntax { offset, .. }) => furthest = furthest.max(offset),
                result => return result,
            }
        }
        Err(Error::Syntax {
            expected: "a set, a map or a polynomial",
            offset: furthest,
        })
    }
}

impl fmt::Display for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Object::Set(set) => set.fmt(out),
            Object::Map(map) => map.fmt(out),
            Object::Polynomial(polynomial) => polynomial.fmt(out),
        }
    }
}

const KEYWORDS: [&str; 18] = [
    "exists", "and", "or", "implies", "not", "infty", "infinity", "nan", "min", "max", "rat",
    "true", "false", "ceild", "floord", "mod", "ceil", "floor",
];

/// isl reads its keywords in any case.
pub fn is_keyword(word: &str) -> bool {
    KEYWORDS
        .iter()
        .any(|keyword| keyword.eq_ignore_ascii_case(word))
}

fn starts_word(letter: char) -> bool {
    letter.is_ascii_alphabetic() || letter == '_'
}

/// A name may have primes, as `i'` does.
fn continues_word(letter: char) -> bool {
    starts_word(letter) || letter.is_ascii_digit() || letter == '\''
}

/// The names and keywords in the text, each with its offset.
pub(crate) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(starts_word)?;
        let after_word = text[start..].trim_start_matches(continues_word);
        end = text.len() - after_word.len();
        Some((start, &text[start..end]))
    })
}

impl PwAff {
    /// Reads an expression without braces, in which every name is a parameter.
    ///
    /// ```
    /// use tilewright_isl::PwAff;
    ///
    /// assert!(PwAff::from_expression("2n + 4")?.is_equal(&"[n] -> { [(2n + 4)] }".parse()?)?);
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub fn from_expression(text: &str) -> Result<PwAff> {
        let mut names: Vec<&str> = Vec::new();
        for (_, word) in words(text) {
            if !is_keyword(word) && !names.contains(&word) {
                names.push(word);
            }
        }
        let head = format!("[{}] -> {{ [(", names.join(", "));
        let error_at = |offset: usize| Error::Syntax {
            expected: "an affine expression",
            offset: offset.min(text.len()),
        };
        // These would close the brackets that are put around the text, or comment them out.
        if let Some(offset) = text.find([']', '}', '#']) {
            return Err(error_at(offset));
        }
        match format!("{head}{text})] }}").parse() {
            Err(Error::Syntax { offset, .. }) => Err(error_at(offset.saturating_sub(head.len()))),
            result => result,
        }
    }
}
