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

    fn print(&mut self, object: T) -> Result<String> {
        let text = object.to_string();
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
    ($($type:ty),*) => { $(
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
                    MEMORY.with_borrow_mut(|memory| memory.print(self))
                }
            }
        };
    )* };
}

cross_as_text!(UnionSet, UnionMap, Polynomial, Schedule);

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
