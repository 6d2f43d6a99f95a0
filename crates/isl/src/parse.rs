//! Reading isl notation, with the position of a syntax error.

use std::ffi::c_int;
use std::str::FromStr;

use crate::binding::{Raw, Returned};
use crate::{Band, Error, Map, Polynomial, PwAff, Result, Schedule, Set, UnionMap, UnionSet, context};

unsafe extern "C" {
    fn isl_stream_new_file(context: Raw, file: *mut libc::FILE) -> Raw;
    fn isl_stream_is_empty(stream: Raw) -> c_int;
    fn isl_stream_free(stream: Raw);
}

/// isl's parser recurses at each bracket and each sign, and has no limit of its own.
fn too_deep(text: &str) -> Option<usize> {
    const DEEPEST: usize = 1000;
    let (mut brackets, mut signs) = (0usize, 0);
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

/// Reads all of `text`. isl reports no position, so it reads from a file whose offset tells.
fn parse<T: Returned<Raw = Raw>>(
    text: &str,
    expected: &'static str,
    read: unsafe extern "C" fn(Raw) -> Raw,
) -> Result<T> {
    if let Some(offset) = too_deep(text) {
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
        let offset = usize::try_from(libc::ftell(file)).unwrap_or(0).saturating_sub(1).min(text.len());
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
    ($($type:ident, $expected:literal, $read:ident;)*) => { $(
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
    Schedule, "a schedule tree", isl_stream_read_schedule;
}
