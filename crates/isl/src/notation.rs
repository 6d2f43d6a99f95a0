//! isl notation of a kind that is not known in advance.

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

/// isl reads its keywords in any case.
pub fn is_keyword(word: &str) -> bool {
    let keywords = "exists and or implies not infty infinity nan min max rat true false ceild floord mod ceil floor";
    keywords
        .split(' ')
        .any(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// The names and keywords in the text, each with its offset.
pub(crate) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start =
            end + text[end..].find(|letter: char| letter.is_ascii_alphabetic() || letter == '_')?;
        let length = text[start..]
            .find(|letter: char| !letter.is_ascii_alphanumeric() && !"_'".contains(letter));
        end = length.map_or(text.len(), |length| start + length);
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
        let wrong = |offset: usize| Error::Syntax {
            expected: "an affine expression",
            offset: offset.min(text.len()),
        };
        if let Some(offset) = text.find([']', '}', '#']) {
            return Err(wrong(offset));
        }
        format!("{head}{text})] }}")
            .parse()
            .map_err(|error| match error {
                Error::Syntax { offset, .. } => wrong(offset.saturating_sub(head.len())),
                other => other,
            })
    }
}
