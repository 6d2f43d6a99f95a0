//! How a C function of isl becomes a safe method.
//!
//! `isl-rs` has no AST builder, closure or callback, leaks printed text, and forgets why a
//! predicate failed, so the functions of the library that it links are declared here instead.
//!
//! ```text
//! methods!(Set {
//!     pub fn union(take self, take other: &Set) -> Set = isl_set_union;
//! });
//! ```
//!
//! This declares `Set::union(&self, other: &Set) -> Result<Set>`. isl consumes an argument that its
//! header marks `__isl_take`, so the method passes a new reference to it. `keep` is for
//! `__isl_keep` and for plain values. A null or negative result becomes the error that the context
//! holds.

use std::ffi::{CStr, CString, c_char, c_int};

use crate::context::{self, Error, Result};

pub(crate) use crate::context::Raw;

/// A Rust value on its way into isl.
pub(crate) trait Argument: Sized {
    type Raw;
    /// What must stay alive during the call.
    type Held;
    fn hold(self) -> Result<Self::Held>;
    /// The value for an `__isl_keep` parameter, or a plain one.
    fn keep(held: &Self::Held) -> Self::Raw;
    /// The value for an `__isl_take` parameter.
    fn take(held: &Self::Held) -> Self::Raw {
        Self::keep(held)
    }
}

/// A value on its way out of isl.
pub(crate) trait Returned: Sized {
    type Raw;
    /// # Safety
    /// `raw` is what an isl function of this result type has just returned.
    unsafe fn adopt(raw: Self::Raw) -> Result<Self>;
}

/// Declares the owner of one reference to an isl object.
macro_rules! object {
    ($(#[$doc:meta])* $vis:vis $name:ident, $free:ident $(, $copy:ident $(, $print:ident)?)?) => {
        $(#[$doc])*
        $vis struct $name {
            raw: $crate::binding::Raw,
            context: $crate::context::Context,
        }

        const _: () = {
            use $crate::binding::{Argument, Raw, Returned};

            impl Drop for $name {
                fn drop(&mut self) {
                    unsafe extern "C" {
                        fn $free(raw: Raw) -> Raw;
                    }
                    let _alive = &self.context;
                    // SAFETY: `self` owns one reference, and the context outlives it.
                    unsafe { $free(self.raw) };
                }
            }

            impl Returned for $name {
                type Raw = Raw;
                unsafe fn adopt(raw: Raw) -> $crate::Result<Self> {
                    let object = Self { raw, context: $crate::context::current() };
                    $crate::context::check(raw.is_null())?;
                    Ok(object)
                }
            }

            $(
                unsafe extern "C" {
                    fn $copy(raw: Raw) -> Raw;
                }

                impl Clone for $name {
                    fn clone(&self) -> Self {
                        Self { raw: <&Self>::take(&self), context: self.context.clone() }
                    }
                }

                $(
                    impl std::fmt::Display for $name {
                        fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                            let text: $crate::Result<String> = (|| call!($print(keep self: &$name) -> String))();
                            out.write_str(&text.unwrap_or_else(|error| format!("<{error}>")))
                        }
                    }

                    impl std::fmt::Debug for $name {
                        fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                            std::fmt::Display::fmt(self, out)
                        }
                    }
                )?
            )?

            impl<'a> Argument for &'a $name {
                type Raw = Raw;
                type Held = &'a $name;
                fn hold(self) -> $crate::Result<Self> {
                    Ok(self)
                }
                fn keep(held: &Self) -> Raw {
                    held.raw
                }
                $(
                    fn take(held: &Self) -> Raw {
                        // SAFETY: the object is alive. isl treats a failed copy, null, as an error.
                        unsafe { $copy(held.raw) }
                    }
                )?
            }
        };
    };
}

/// Calls an isl function. Each argument is marked `take` or `keep`, as in isl's header.
macro_rules! call {
    ($function:ident($($mode:ident $argument:tt: $type:ty),*) -> $result:ty) => {
        call!(@hold $function, $result, [], $($mode $argument: $type,)*)
    };
    (@hold $function:ident, $result:ty, [$($done:tt)*], $mode:ident $argument:tt: $type:ty, $($rest:tt)*) => {{
        #[allow(unused_parens)]
        let held = <$type as $crate::binding::Argument>::hold($argument)?;
        call!(@hold $function, $result, [$($done)* ($mode held $type)], $($rest)*)
    }};
    (@hold $function:ident, $result:ty, [$(($mode:ident $held:ident $type:ty))*],) => {{
        use $crate::binding::{Argument, Returned};
        unsafe extern "C" {
            fn $function($(_: <$type as Argument>::Raw),*) -> <$result as Returned>::Raw;
        }
        // SAFETY: the declaration follows isl's header, all objects are alive and belong to this
        // thread's context, and isl checks spaces and positions itself.
        unsafe { <$result as Returned>::adopt($function($(<$type as Argument>::$mode(&$held)),*)) }
    }};
}

/// Sets one of isl's options for the thread's context.
macro_rules! set_option {
    ($function:ident, $value:expr) => {
        call!($function(keep Current: Current, keep ($value): usize) -> ())?
    };
}

/// Declares methods that are one isl function each.
macro_rules! methods {
    ($owner:ident { $(
        $(#[$doc:meta])*
        $vis:vis fn $name:ident($own:ident self $(, $mode:ident $argument:ident: $type:ty)*) -> $result:ty = $function:ident;
    )* }) => {
        impl $owner { $(
            $(#[$doc])*
            #[doc = concat!("\n\nCalls `", stringify!($function), "`.")]
            $vis fn $name(&self $(, $argument: $type)*) -> $crate::Result<$result> {
                call!($function($own self: &$owner $(, $mode $argument: $type)*) -> $result)
            }
        )* }
    };
}

/// Declares a method that collects what an isl `foreach` function hands out.
macro_rules! parts {
    ($owner:ident { $(
        $(#[$doc:meta])* $vis:vis fn $name:ident -> $part:ty = $function:ident;
    )* }) => {
        impl $owner { $(
            $(#[$doc])*
            $vis fn $name(&self) -> $crate::Result<Vec<$part>> {
                use std::ffi::c_int;
                use $crate::binding::{Argument, Raw, Returned, collect};
                unsafe extern "C" {
                    fn $function(raw: Raw, each: unsafe extern "C" fn(Raw, Raw) -> c_int, user: Raw) -> c_int;
                }
                let raw = <&$owner>::keep(&self);
                let mut parts: Vec<$part> = Vec::new();
                // SAFETY: the callback receives a pointer to `parts` and one owned part at a time.
                unsafe { <()>::adopt($function(raw, collect::<$part>, (&raw mut parts).cast()))? };
                Ok(parts)
            }
        )* }
    };
}

/// # Safety
/// `part` is an owned `T`, and `parts` points at a `Vec<T>`.
pub(crate) unsafe extern "C" fn collect<T: Returned<Raw = Raw>>(part: Raw, parts: Raw) -> c_int {
    // SAFETY: as the caller promises.
    unsafe {
        T::adopt(part)
            .map(|part| (*parts.cast::<Vec<T>>()).push(part))
            .map_or(-1, |()| 0)
    }
}

/// # Safety
/// `first` is an owned `A`, `second` an owned `B`, and `pairs` points at a `Vec<(A, B)>`.
pub(crate) unsafe extern "C" fn collect_pair<A, B>(first: Raw, second: Raw, pairs: Raw) -> c_int
where
    A: Returned<Raw = Raw>,
    B: Returned<Raw = Raw>,
{
    // SAFETY: as the caller promises.
    unsafe {
        let (Ok(first), Ok(second)) = (A::adopt(first), B::adopt(second)) else {
            return -1;
        };
        (*pairs.cast::<Vec<(A, B)>>()).push((first, second));
    }
    0
}

/// Stands for the thread's context in an argument list.
pub(crate) struct Current;

impl Argument for Current {
    type Raw = Raw;
    type Held = ();
    fn hold(self) -> Result<()> {
        Ok(())
    }
    fn keep((): &()) -> Raw {
        context::raw()
    }
}

impl Argument for usize {
    type Raw = c_int;
    type Held = c_int;
    fn hold(self) -> Result<c_int> {
        c_int::try_from(self).map_err(|_| Error::Overflow)
    }
    fn keep(held: &c_int) -> c_int {
        *held
    }
}

impl Argument for &str {
    type Raw = *const c_char;
    type Held = CString;
    fn hold(self) -> Result<CString> {
        CString::new(self).map_err(|_| Error::Failed("a name holds a NUL character".to_owned()))
    }
    fn keep(held: &CString) -> *const c_char {
        held.as_ptr()
    }
}

object!(pub(crate) Val, isl_val_free, isl_val_copy, isl_val_to_str);

/// An integer goes in as an `isl_val`.
impl Argument for i64 {
    type Raw = Raw;
    type Held = Val;
    fn hold(self) -> Result<Val> {
        unsafe extern "C" {
            fn isl_val_int_from_si(context: Raw, value: std::ffi::c_long) -> Raw;
        }
        // SAFETY: the context is alive.
        unsafe { Val::adopt(isl_val_int_from_si(context::raw(), self)) }
    }
    fn keep(held: &Val) -> Raw {
        held.raw
    }
    fn take(held: &Val) -> Raw {
        <&Val>::take(&held)
    }
}

/// An `isl_val` comes out as an integer, or as `None` if it is a fraction, infinite or undefined.
impl Returned for Option<i64> {
    type Raw = Raw;
    unsafe fn adopt(raw: Raw) -> Result<Self> {
        // SAFETY: as the caller promises.
        let value = &unsafe { Val::adopt(raw) }?;
        if !call!(isl_val_is_int(keep value: &Val) -> bool)? {
            return Ok(None);
        }
        let digits = call!(isl_val_to_str(keep value: &Val) -> String)?;
        digits.parse().map(Some).map_err(|_| Error::Overflow)
    }
}

impl Returned for i64 {
    type Raw = Raw;
    unsafe fn adopt(raw: Raw) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { Option::<i64>::adopt(raw) }?.ok_or(Error::Overflow)
    }
}

/// `isl_size`, and enumerations whose error value is negative.
impl Returned for usize {
    type Raw = c_int;
    unsafe fn adopt(raw: c_int) -> Result<Self> {
        context::check(raw < 0).map(|()| raw as usize)
    }
}

impl Returned for bool {
    type Raw = c_int;
    unsafe fn adopt(raw: c_int) -> Result<Self> {
        context::check(raw < 0).map(|()| raw > 0)
    }
}

impl Returned for () {
    type Raw = c_int;
    unsafe fn adopt(raw: c_int) -> Result<Self> {
        context::check(raw < 0)
    }
}

/// Text that the caller must free.
impl Returned for String {
    type Raw = *mut c_char;
    unsafe fn adopt(raw: *mut c_char) -> Result<Self> {
        // SAFETY: isl allocated the text with malloc, or returned null.
        let text = unsafe {
            let text = Option::<String>::adopt(raw);
            libc::free(raw.cast());
            text
        }?;
        context::check(text.is_none()).map(|()| text.unwrap_or_default())
    }
}

/// A name that isl keeps, and that may be absent.
impl Returned for Option<String> {
    type Raw = *const c_char;
    unsafe fn adopt(raw: *const c_char) -> Result<Self> {
        context::check(false)?;
        if raw.is_null() {
            return Ok(None);
        }
        // SAFETY: a name lives as long as the object that was just asked for it.
        let name = unsafe { CStr::from_ptr(raw) };
        Ok(Some(name.to_string_lossy().into_owned()))
    }
}
