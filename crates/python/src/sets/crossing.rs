//! How a value crosses between Python and a worker.
//!
//! An isl object crosses as its text. So a Python object can go to any thread or process, and
//! nothing that happens to a worker can harm it. Reading a text costs more than most operations,
//! and therefore each worker remembers the objects that it has lately read or printed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;

use tilewright_isl::{self as isl, Polynomial, PwAff, Schedule, UnionMap, UnionSet};

use crate::failure::{Failure, Result};

/// A worker remembers up to twice this many bytes of text for each type.
const REMEMBERED_BYTES: usize = 1 << 20;

pub trait Crossing: Sized {
    /// What stands for it outside a worker.
    type Plain;
    fn from_plain(plain: Self::Plain) -> Result<Self>;
    fn into_plain(self) -> Result<Self::Plain>;
}

/// Objects by their texts. When the recent ones are too many, they replace the older ones.
struct Memory<T> {
    recent: HashMap<String, T>,
    recent_bytes: usize,
    older: HashMap<String, T>,
}

impl<T: Clone + Display + FromStr<Err = isl::Error>> Memory<T> {
    fn new() -> Self {
        Memory {
            recent: HashMap::new(),
            recent_bytes: 0,
            older: HashMap::new(),
        }
    }

    fn read(&mut self, text: String) -> Result<T> {
        if let Some(object) = self.recent.get(&text) {
            return Ok(object.clone());
        }
        let object = match self.older.remove(&text) {
            Some(object) => object,
            None => text
                .parse()
                .map_err(|error| Failure::of_reading(error, &text))?,
        };
        self.remember(text, object.clone());
        Ok(object)
    }

    fn print(&mut self, object: T, make_readable: fn(String) -> Result<String>) -> Result<String> {
        let text = make_readable(object.to_string())?;
        // `Display` cannot fail, and so puts isl's error between angle brackets.
        if text.starts_with('<') {
            return Err(isl::Error::Failed(text).into());
        }
        self.remember(text.clone(), object);
        Ok(text)
    }

    fn remember(&mut self, text: String, object: T) {
        if self.recent_bytes > REMEMBERED_BYTES {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        let bytes = text.len();
        if self.recent.insert(text, object).is_none() {
            self.recent_bytes += bytes;
        }
    }
}

macro_rules! cross_as_text {
    ($($type:ty: $make_readable:expr),*) => { $(
        const _: () = {
            thread_local! {
                static MEMORY: RefCell<Memory<$type>> = RefCell::new(Memory::new());
            }

            impl Crossing for $type {
                type Plain = String;
                fn from_plain(text: String) -> Result<Self> {
                    MEMORY.with_borrow_mut(|memory| memory.read(text))
                }
                fn into_plain(self) -> Result<String> {
                    MEMORY.with_borrow_mut(|memory| memory.print(self, $make_readable))
                }
            }
        };
    )* };
}

cross_as_text!(UnionSet: readable_set, UnionMap: readable_tuples, Polynomial: readable_polynomial, Schedule: readable_tuples);

// isl prints some objects that it cannot read again, or reads as others. None may reach Python.

/// A condition on the sizes prints as a piece without a tuple: `[n] -> {  : n > 0 }`.
fn has_condition(text: &str) -> bool {
    text.contains("{  :") || text.contains(";  :")
}

/// A set is either tuples or a condition.
fn readable_set(text: String) -> Result<String> {
    let is_condition_alone = has_condition(&text) && !text.contains(';') && !text.contains("rat:");
    if is_condition_alone {
        return Ok(text);
    }
    readable_tuples(text)
}

fn readable_tuples(text: String) -> Result<String> {
    if has_condition(&text) || text.contains("#none") {
        return Err(misplaced_condition());
    }
    if text.contains("rat:") {
        let message = "this has rational points";
        return Err(Failure::invalid(message, "leave `rat:` out"));
    }
    Ok(text)
}

pub fn misplaced_condition() -> Failure {
    let message = "a condition on the sizes stands where tuples must";
    Failure::invalid(message, "restrict a set to it with `&`")
}

/// A polynomial without pieces is 0.
fn readable_polynomial(text: String) -> Result<String> {
    Ok(text.replace("{  }", "{ 0 }"))
}

macro_rules! cross_as_they_are {
    ($($type:ty),*) => { $(
        impl Crossing for $type {
            type Plain = Self;
            fn from_plain(plain: Self) -> Result<Self> {
                Ok(plain)
            }
            fn into_plain(self) -> Result<Self> {
                Ok(self)
            }
        }
    )* };
}

cross_as_they_are!(bool, i64, usize, String);

/// A bare expression in the sizes, such as `2n + 1`.
impl Crossing for PwAff {
    type Plain = String;
    fn from_plain(text: String) -> Result<Self> {
        PwAff::from_expression(&text).map_err(|error| Failure::of_reading(error, &text))
    }
    fn into_plain(self) -> Result<String> {
        Ok(self.to_string())
    }
}

impl<T: Crossing> Crossing for Vec<T> {
    type Plain = Vec<T::Plain>;
    fn from_plain(items: Self::Plain) -> Result<Self> {
        items.into_iter().map(T::from_plain).collect()
    }
    fn into_plain(self) -> Result<Self::Plain> {
        self.into_iter().map(T::into_plain).collect()
    }
}

impl<T: Crossing> Crossing for Option<T> {
    type Plain = Option<T::Plain>;
    fn from_plain(plain: Self::Plain) -> Result<Self> {
        plain.map(T::from_plain).transpose()
    }
    fn into_plain(self) -> Result<Self::Plain> {
        self.map(T::into_plain).transpose()
    }
}

impl<A: Crossing, B: Crossing> Crossing for (A, B) {
    type Plain = (A::Plain, B::Plain);
    fn from_plain((first, second): Self::Plain) -> Result<Self> {
        Ok((A::from_plain(first)?, B::from_plain(second)?))
    }
    fn into_plain(self) -> Result<Self::Plain> {
        Ok((self.0.into_plain()?, self.1.into_plain()?))
    }
}
