//! C's arithmetic types, on targets where `long` has 64 bits.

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

/// Each type's spelling and size in bytes, in the order of [`Type`].
const TYPES: [(Type, &str, usize); 20] = [
    (Type::Bool, "_Bool", 1),
    (Type::Char, "char", 1),
    (Type::SignedChar, "signed char", 1),
    (Type::UnsignedChar, "unsigned char", 1),
    (Type::Short, "short", 2),
    (Type::UnsignedShort, "unsigned short", 2),
    (Type::Int, "int", 4),
    (Type::UnsignedInt, "unsigned", 4),
    (Type::Long, "long", 8),
    (Type::LongLong, "long long", 8),
    (Type::UnsignedLong, "unsigned long", 8),
    (Type::UnsignedLongLong, "unsigned long long", 8),
    (Type::Int128, "__int128", 16),
    (Type::UnsignedInt128, "unsigned __int128", 16),
    (Type::Float, "float", 4),
    (Type::Double, "double", 8),
    (Type::LongDouble, "long double", 16),
    (Type::ComplexFloat, "float _Complex", 8),
    (Type::ComplexDouble, "double _Complex", 16),
    (Type::ComplexLongDouble, "long double _Complex", 32),
];

impl Type {
    pub fn from_spelling(spelling: &str) -> Option<Type> {
        TYPES
            .iter()
            .find(|(_, name, _)| *name == spelling)
            .map(|(found, ..)| *found)
    }

    pub fn spelling(self) -> &'static str {
        TYPES[self as usize].1
    }

    pub fn bytes(self) -> usize {
        TYPES[self as usize].2
    }

    pub fn is_integer(self) -> bool {
        self < Type::Float
    }

    pub fn is_unsigned(self) -> bool {
        self == Type::Bool || self.spelling().starts_with("unsigned")
    }

    /// The unsigned type in which arithmetic on this integer type wraps around. C would promote a narrower one to `int`.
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
        let spare = 64 - 8 * self.bytes().min(8);
        match self {
            Type::Bool => (0, 1),
            // Plain `char` is signed on some processors and unsigned on others.
            Type::Char => (0, 127),
            _ if self.is_unsigned() => (0, i64::try_from(u64::MAX >> spare).unwrap_or(i64::MAX)),
            _ => (i64::MIN >> spare, i64::MAX >> spare),
        }
    }

    /// Whether converting an integer of type `other` to this integer type keeps its value.
    pub(crate) fn holds(self, other: Type) -> bool {
        match (self.is_unsigned(), other.is_unsigned()) {
            _ if self == other || other == Type::Bool => true,
            _ if self == Type::Bool || self == Type::Char => false,
            (true, false) => false,
            (false, true) => self.bytes() > other.bytes(),
            _ => {
                self.bytes() > other.bytes() || self.bytes() == other.bytes() && other != Type::Char
            }
        }
    }

    /// The type in which C computes with operands of these two real types.
    pub fn common(self, other: Type) -> Type {
        self.max(other).max(Type::Int)
    }
}
