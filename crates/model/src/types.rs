//! The types of numbers. They are C's arithmetic types, on targets where `long` has 64 bits.
//!
//! They are ordered as the usual arithmetic conversions rank them: `int + unsigned` is `unsigned`,
//! and `long + float` is `float`.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Type {
    Bool,
    Char,
    SignedChar,
    UnsignedChar,
    Short,
    UnsignedShort,
    Int,
    UnsignedInt,
    Long,
    LongLong,
    UnsignedLong,
    UnsignedLongLong,
    Int128,
    UnsignedInt128,
    Float,
    Double,
    LongDouble,
    ComplexFloat,
    ComplexDouble,
    ComplexLongDouble,
}

const ALL: [Type; 20] = [
    Type::Bool,
    Type::Char,
    Type::SignedChar,
    Type::UnsignedChar,
    Type::Short,
    Type::UnsignedShort,
    Type::Int,
    Type::UnsignedInt,
    Type::Long,
    Type::LongLong,
    Type::UnsignedLong,
    Type::UnsignedLongLong,
    Type::Int128,
    Type::UnsignedInt128,
    Type::Float,
    Type::Double,
    Type::LongDouble,
    Type::ComplexFloat,
    Type::ComplexDouble,
    Type::ComplexLongDouble,
];

impl Type {
    pub fn from_spelling(spelling: &str) -> Option<Type> {
        ALL.into_iter().find(|ty| ty.spelling() == spelling)
    }

    pub fn spelling(self) -> &'static str {
        match self {
            Type::Bool => "_Bool",
            Type::Char => "char",
            Type::SignedChar => "signed char",
            Type::UnsignedChar => "unsigned char",
            Type::Short => "short",
            Type::UnsignedShort => "unsigned short",
            Type::Int => "int",
            Type::UnsignedInt => "unsigned",
            Type::Long => "long",
            Type::LongLong => "long long",
            Type::UnsignedLong => "unsigned long",
            Type::UnsignedLongLong => "unsigned long long",
            Type::Int128 => "__int128",
            Type::UnsignedInt128 => "unsigned __int128",
            Type::Float => "float",
            Type::Double => "double",
            Type::LongDouble => "long double",
            Type::ComplexFloat => "float _Complex",
            Type::ComplexDouble => "double _Complex",
            Type::ComplexLongDouble => "long double _Complex",
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Type::Bool | Type::Char | Type::SignedChar | Type::UnsignedChar => 1,
            Type::Short | Type::UnsignedShort => 2,
            Type::Int | Type::UnsignedInt | Type::Float => 4,
            Type::Long
            | Type::LongLong
            | Type::UnsignedLong
            | Type::UnsignedLongLong
            | Type::Double
            | Type::ComplexFloat => 8,
            Type::Int128 | Type::UnsignedInt128 | Type::LongDouble | Type::ComplexDouble => 16,
            Type::ComplexLongDouble => 32,
        }
    }

    pub fn is_integer(self) -> bool {
        self < Type::Float
    }

    pub fn is_unsigned(self) -> bool {
        self == Type::Bool || self.spelling().starts_with("unsigned")
    }

    /// The unsigned type in which arithmetic on this integer type wraps around. A type that is
    /// narrower than `unsigned` would be promoted to `int`.
    pub fn wrapping(self) -> Type {
        match self {
            Type::Long | Type::UnsignedLong => Type::UnsignedLong,
            Type::LongLong | Type::UnsignedLongLong => Type::UnsignedLongLong,
            Type::Int128 | Type::UnsignedInt128 => Type::UnsignedInt128,
            _ => Type::UnsignedInt,
        }
    }

    /// The values that an integer type holds on every machine, as far as they fit in 64 bits.
    pub fn range(self) -> (i64, i64) {
        let unused_bits = 64 - 8 * self.bytes().min(8);
        match self {
            Type::Bool => (0, 1),
            // Plain `char` is signed on some processors and unsigned on others.
            Type::Char => (0, 127),
            _ if self.is_unsigned() => (
                0,
                i64::try_from(u64::MAX >> unused_bits).unwrap_or(i64::MAX),
            ),
            _ => (i64::MIN >> unused_bits, i64::MAX >> unused_bits),
        }
    }

    /// Whether converting an integer of type `other` to this integer type keeps its value.
    pub(crate) fn holds(self, other: Type) -> bool {
        if self == other || other == Type::Bool {
            return true;
        }
        if self == Type::Bool || self == Type::Char {
            return false;
        }
        if self.is_unsigned() && !other.is_unsigned() {
            return false;
        }
        // Plain `char` may be unsigned, and an unsigned number needs one more bit as a signed one.
        let needs_more_bits = other == Type::Char || (other.is_unsigned() && !self.is_unsigned());
        if needs_more_bits {
            self.bytes() > other.bytes()
        } else {
            self.bytes() >= other.bytes()
        }
    }

    /// The type of the result when operands of these two real types meet.
    pub fn common(self, other: Type) -> Type {
        self.max(other).max(Type::Int)
    }
}

#[cfg(test)]
mod tests {
    use super::Type::*;

    #[test]
    fn a_conversion_keeps_values_only_if_it_does_on_every_machine() {
        for (wide, narrow) in [
            (Long, UnsignedInt),
            (Long, LongLong),
            (Short, Char),
            (Char, Bool),
        ] {
            assert!(wide.holds(narrow), "{wide:?} holds {narrow:?}");
        }
        for (target, source) in [(Int, UnsignedInt), (UnsignedLong, Int), (SignedChar, Char)] {
            assert!(!target.holds(source), "{target:?} does not hold {source:?}");
        }
    }
}
