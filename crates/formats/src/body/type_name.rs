//! The names of C's arithmetic types, as a cast spells them.
//!
//! C takes the words in any order, and `int` and `signed` can mostly be left out. So `long`,
//! `signed long` and `int long` are one type. The words are put in the order of
//! [`Type::spelling`], without those that say nothing.

use tilewright_model::Type;

/// The type that the words name, if they name one.
pub fn parse(words: &[&str]) -> Option<Type> {
    let mut words = words.to_vec();
    words.sort_by_key(|word| usual_position(word));
    match words[..] {
        ["signed", "char"] => Some(Type::SignedChar),
        ["signed", ref size @ ..] => Type::from_spelling(signed_integer(size)?),
        ["unsigned"] | ["unsigned", "int"] => Some(Type::UnsignedInt),
        ["unsigned", "char"] => Some(Type::UnsignedChar),
        ["unsigned", ref size @ ..] => {
            Type::from_spelling(&format!("unsigned {}", signed_integer(size)?))
        }
        [] => None,
        _ => match signed_integer(&words) {
            Some(spelling) => Type::from_spelling(spelling),
            None => Type::from_spelling(&words.join(" ")),
        },
    }
}

fn usual_position(word: &str) -> u8 {
    match word {
        "signed" | "unsigned" => 0,
        "short" | "long" => 1,
        "_Complex" => 3,
        _ => 2,
    }
}

/// The shortest name of the signed integer type that has this size, unless that is `char`.
fn signed_integer(size: &[&str]) -> Option<&'static str> {
    match size {
        ["short"] | ["short", "int"] => Some("short"),
        [] | ["int"] => Some("int"),
        ["long"] | ["long", "int"] => Some("long"),
        ["long", "long"] | ["long", "long", "int"] => Some("long long"),
        ["__int128"] => Some("__int128"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use tilewright_model::{Result, Span};

    use super::*;
    use crate::body::{Code, Parser};

    fn type_of(text: &str) -> Result<Type> {
        let span = Span::from(0..text.len());
        let code = Code {
            text,
            start: 0,
            span,
        };
        let parser = Parser::new(code, &[], &[], &"{ S[i] }".parse()?)?;
        Ok(parser.whole_expression()?.ty)
    }

    #[test]
    fn a_cast_takes_any_spelling_of_a_type() {
        for (name, ty) in [
            ("unsigned int", Type::UnsignedInt),
            ("unsigned", Type::UnsignedInt),
            ("signed", Type::Int),
            ("char", Type::Char),
            ("char signed", Type::SignedChar),
            ("unsigned char", Type::UnsignedChar),
            ("signed short int", Type::Short),
            ("long int", Type::Long),
            ("long unsigned int", Type::UnsignedLong),
            ("long int long", Type::LongLong),
            ("unsigned long long int", Type::UnsignedLongLong),
            ("__int128 unsigned", Type::UnsignedInt128),
            ("_Bool", Type::Bool),
            ("double long", Type::LongDouble),
            ("_Complex long double", Type::ComplexLongDouble),
        ] {
            assert_eq!(type_of(&format!("({name}) i")).unwrap(), ty, "{name}");
        }
    }

    #[test]
    fn words_that_name_no_type_are_refused() {
        for name in [
            "",
            "signed unsigned",
            "unsigned float",
            "short long",
            "long long long",
            "int int",
        ] {
            assert!(type_of(&format!("({name}) i")).is_err(), "{name}");
        }
    }
}
