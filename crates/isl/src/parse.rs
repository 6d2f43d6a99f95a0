//! Reading isl notation, with the position of a syntax error.
//!
//! isl's readers do not say where a text is wrong. They are therefore given a file in memory, and
//! the position is how far they have read it. Some texts would crash or hang them, such as
//! thousands of opening brackets, or the tree `domain: 1`. Those are refused before isl sees them.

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

/// The offset at which the text is nested too deeply, if it is. isl's parser recurses at each
/// bracket and each sign, and has no limit of its own.
fn too_deep(text: &str) -> Option<usize> {
    const DEEPEST: usize = 1000;
    let mut brackets = 0usize;
    let mut signs = 0;
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'[' | b'{' => brackets += 1,
            b')' | b']' | b'}' => brackets = brackets.saturating_sub(1),
            b'-' | b'!' => signs += 1,
            _ if byte.is_ascii_whitespace() => {}
            _ => signs = 0,
        }
        if brackets + signs > DEEPEST {
            return Some(offset);
        }
    }
    None
}

/// The length of the comment, string, number, word or single sign with which `text` starts.
fn token_length(text: &str) -> Option<usize> {
    let length_while =
        |continues: fn(char) -> bool| text.len() - text.trim_start_matches(continues).len();
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let length = match text.chars().next()? {
        '#' => length_while(|letter| letter != '\n'),
        '"' => text[1..].find('"').map_or(text.len(), |inner| inner + 2),
        '0'..='9' => length_while(|letter| letter.is_ascii_digit()),
        first if is_in_word(first) => length_while(is_in_word),
        sign => sign.len_utf8(),
    };
    Some(length)
}

/// Words, numbers, strings and single signs, each with its offset. Comments and the backslashes
/// that continue a line are left out.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = text;
    let next_token = move || {
        rest = rest.trim_start();
        let offset = text.len() - rest.len();
        let (token, after) = rest.split_at(token_length(rest)?);
        rest = after;
        Some((offset, token))
    };
    std::iter::from_fn(next_token).filter(|(_, token)| !token.starts_with(['#', '\\']))
}

/// Whether the text starts with the key `domain`. Each of isl's readers takes such text for a
/// schedule tree.
fn is_tree(text: &str) -> bool {
    let words = tokens(text)
        .map(|(_, token)| token.trim_matches('"'))
        .skip_while(|token| *token == "{");
    words.take(2).eq(["domain", ":"])
}

/// The offset of a token that isl's reader of trees cannot survive. It crashes on a number where it
/// expects a key or a string, and never returns from a dash at the end.
///
/// Numbers belong only in `permutable: 1` and in `coincident: [ 1, 0 ]`.
fn stray_token(tree: &str) -> Option<usize> {
    let mut last = "";
    let mut second_last = "";
    let mut is_in_coincident = false;
    for (offset, token) in tokens(tree) {
        let unquoted = token.trim_matches('"');
        let is_value_of = |key: &str| second_last == key && last == ":";
        let is_number = token.starts_with(|first: char| first.is_ascii_digit());
        let is_list_item = is_in_coincident && (last == "[" || last == ",");
        let is_stray_number = is_number && !is_value_of("permutable") && !is_list_item;
        let is_tree_in_string = token.starts_with('"') && is_tree(unquoted);
        if is_stray_number || is_tree_in_string {
            return Some(offset + 1);
        }
        let opens_coincident = is_value_of("coincident") && token == "[";
        let continues_coincident = is_in_coincident && (is_number || token == ",");
        is_in_coincident = opens_coincident || continues_coincident;
        second_last = last;
        last = unquoted;
    }
    if last == "-" {
        return Some(tree.len());
    }
    None
}

/// Refuses a text that would crash or hang isl's reader.
pub(crate) fn check_readable(text: &str, expected: &'static str) -> Result<()> {
    if let Some(offset) = too_deep(text) {
        return Err(Error::Syntax { expected, offset });
    }
    if (expected == TREE || is_tree(text))
        && let Some(offset) = stray_token(text)
    {
        return Err(Error::Syntax { expected, offset });
    }
    Ok(())
}

/// Reads all of `text` with `read`. `expected` names what it should be, for the error.
fn parse<T: Returned<Raw = Raw>>(
    text: &str,
    expected: &'static str,
    read: unsafe extern "C" fn(Raw) -> Raw,
) -> Result<T> {
    check_readable(text, expected)?;
    let mut bytes = format!("{text} ").into_bytes();
    // SAFETY: `bytes` outlives the file, and the file outlives the stream.
    unsafe {
        let file = libc::fmemopen(bytes.as_mut_ptr().cast(), bytes.len(), c"r".as_ptr());
        context::check(file.is_null())?;
        let stream = isl_stream_new_file(context::raw(), file);
        let value = context::check(stream.is_null()).and_then(|()| T::adopt(read(stream)));
        let is_all_read = value.is_ok() && isl_stream_is_empty(stream) != 0;
        let bytes_read = usize::try_from(libc::ftell(file)).unwrap_or(0);
        isl_stream_free(stream);
        libc::fclose(file);
        // isl may return a value although it has recorded an error.
        let has_no_error = context::check(false).is_ok();
        match value {
            Ok(value) if is_all_read && has_no_error => Ok(value),
            Err(Error::Budget) => Err(Error::Budget),
            _ => {
                let offset = bytes_read.saturating_sub(1).min(text.len());
                Err(Error::Syntax { expected, offset })
            }
        }
    }
}

/// Implements `FromStr` and serde's traits for each type, by way of its isl notation.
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
