//! Reading isl notation, with the position of a syntax error.

use std::ffi::c_int;
use std::str::FromStr;

use crate::binding::{Raw, Returned};
use crate::{
    Band, Error, Map, Polynomial, PwAff, Result, Schedule, Set, UnionMap, UnionSet, context,
};

unsafe extern "C" {
    fn isl_stream_new_file(context: Raw, file: *mut libc::FILE) -> Raw;
    fn isl_stream_is_empty(stream: Raw) -> c_int;
    fn isl_stream_free(stream: Raw);
}

const TREE: &str = "a schedule tree";

/// isl's parser recurses at each bracket and each sign, and has no limit of its own.
fn too_deep(text: &str) -> Option<usize> {
    const DEEPEST: usize = 1000;
    let mut brackets = 0usize;
    let mut signs = 0;
    text.bytes().position(|byte| {
        match byte {
            b'(' | b'[' | b'{' => brackets += 1,
            b')' | b']' | b'}' => brackets = brackets.saturating_sub(1),
            b'-' | b'!' => signs += 1,
            _ if byte.is_ascii_whitespace() => {}
            _ => signs = 0,
        }
        brackets + signs > DEEPEST
    })
}

/// Words, numbers, strings and single signs, each with its offset. Comments are left out.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = text;
    let token = move || {
        rest = rest.trim_start();
        let run = |continues: fn(char) -> bool| {
            rest.find(|letter| !continues(letter)).unwrap_or(rest.len())
        };
        let length = match rest.chars().next()? {
            '#' => run(|letter| letter != '\n'),
            '"' => rest[1..].find('"').map_or(rest.len(), |inner| inner + 2),
            '0'..='9' => run(|letter| letter.is_ascii_digit()),
            first => {
                run(|letter| letter.is_ascii_alphanumeric() || letter == '_').max(first.len_utf8())
            }
        };
        let offset = text.len() - rest.len();
        let token = &rest[..length];
        rest = &rest[length..];
        Some((offset, token))
    };
    std::iter::from_fn(token).filter(|(_, token)| !token.starts_with(['#', '\\']))
}

/// Each of isl's readers takes such text for a schedule tree.
fn is_tree(text: &str) -> bool {
    let words = tokens(text)
        .map(|(_, token)| token.trim_matches('"'))
        .skip_while(|token| *token == "{");
    words.take(2).eq(["domain", ":"])
}

/// isl's reader of trees crashes on a number where it expects a key or a string, and never
/// returns from a dash at the end.
fn stray_token(tree: &str) -> Option<usize> {
    let mut before = ["", ""];
    let mut is_in_list = false;
    for (offset, token) in tokens(tree) {
        let is_number = token.starts_with(|first: char| first.is_ascii_digit());
        let number_is_allowed =
            before == ["permutable", ":"] || (is_in_list && ["[", ","].contains(&before[1]));
        if (is_number && !number_is_allowed)
            || (token.starts_with('"') && is_tree(token.trim_matches('"')))
        {
            return Some(offset + 1);
        }
        is_in_list = (before == ["coincident", ":"] && token == "[")
            || (is_in_list && (is_number || token == ","));
        before = [before[1], token.trim_matches('"')];
    }
    (before[1] == "-").then_some(tree.len())
}

/// Reads all of `text`. isl reports no position, so it reads from a file whose offset tells.
fn parse<T: Returned<Raw = Raw>>(
    text: &str,
    expected: &'static str,
    read: unsafe extern "C" fn(Raw) -> Raw,
) -> Result<T> {
    let mut fault = too_deep(text);
    if fault.is_none() && (expected == TREE || is_tree(text)) {
        fault = stray_token(text);
    }
    if let Some(offset) = fault {
        return Err(Error::Syntax { expected, offset });
    }
    let mut bytes = format!("{text} ").into_bytes();
    // SAFETY: `bytes` outlives the file, and the file outlives the stream.
    unsafe {
        let file = libc::fmemopen(bytes.as_mut_ptr().cast(), bytes.len(), c"r".as_ptr());
        context::check(file.is_null())?;
        let stream = isl_stream_new_file(context::raw(), file);
        let value = context::check(stream.is_null()).and_then(|()| T::adopt(read(stream)));
        let complete = value.is_ok() && isl_stream_is_empty(stream) != 0;
        let offset = usize::try_from(libc::ftell(file))
            .unwrap_or(0)
            .saturating_sub(1)
            .min(text.len());
        isl_stream_free(stream);
        libc::fclose(file);
        match (value, context::check(false)) {
            (Ok(value), Ok(())) if complete => Ok(value),
            (Err(Error::Budget), _) => Err(Error::Budget),
            _ => Err(Error::Syntax { expected, offset }),
        }
    }
}

macro_rules! readable {
    ($($type:ident, $expected:expr, $read:ident;)*) => { $(
        impl FromStr for $type {
            type Err = Error;
            fn from_str(text: &str) -> Result<Self> {
                unsafe extern "C" {
                    fn $read(stream: Raw) -> Raw;
                }
                parse(text, $expected, $read)
            }
        }

        /// As its isl notation.
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )* };
}

readable! {
    Set, "a set", isl_stream_read_set;
    Map, "a map", isl_stream_read_map;
    UnionSet, "a set", isl_stream_read_union_set;
    UnionMap, "a map", isl_stream_read_union_map;
    PwAff, "an affine expression", isl_stream_read_pw_aff;
    Polynomial, "a polynomial", isl_stream_read_union_pw_qpolynomial;
    Band, "the schedule of a band", isl_stream_read_multi_union_pw_aff;
    Schedule, TREE, isl_stream_read_schedule;
}
