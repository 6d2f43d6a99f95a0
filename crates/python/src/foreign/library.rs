//! A built kernel, loaded into the process. `kernel/entry.h` declares what it exports.

use std::ffi::{CStr, c_char, c_int, c_long};
use std::path::Path;

/// One argument or result. The type of the parameter says which fields count.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Slot {
    pub address: usize,
    pub integer: i64,
    pub real: f64,
    pub imaginary: f64,
}

type Call = unsafe extern "C" fn(*const Slot, *mut Slot, c_int, c_int) -> *const c_char;
type Owned = unsafe extern "C" fn(*const Slot, c_int, c_int, c_int, *mut c_long) -> c_long;
type Vendor = unsafe extern "C" fn() -> *const c_char;

pub struct Library {
    call: Call,
    /// Only a kernel for ranks has these.
    on_ranks: Option<(Owned, Vendor)>,
}

/// Fortran's handle of an MPI communicator, which is an integer in every MPI library.
pub type Communicator = c_int;

impl Library {
    pub fn load(file: &Path, is_for_ranks: bool) -> Result<Library, libloading::Error> {
        // SAFETY: the package has built this file from `kernel::entry`, whose functions have these
        // types. It is never unloaded, since OpenMP's threads outlive each call.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(file)?));
            let mut on_ranks = None;
            if is_for_ranks {
                let owned = *library.get::<Owned>(b"tilewright_owned")?;
                on_ranks = Some((owned, *library.get::<Vendor>(b"tilewright_vendor")?));
            }
            let call = *library.get::<Call>(b"tilewright_call")?;
            Ok(Library { call, on_ranks })
        }
    }

    /// Runs the kernel, or says why it refuses. The arguments must have passed `kernel::arguments`,
    /// which holds them to what the kernel was declared to take.
    pub fn call(
        &self,
        arguments: &[Slot],
        communicator: Communicator,
        has_one_thread: bool,
    ) -> Result<Slot, String> {
        let mut result = Slot::default();
        let (arguments, has_one_thread) = (arguments.as_ptr(), has_one_thread.into());
        // SAFETY: there is a slot for each parameter, and the result is null or a constant text.
        unsafe {
            match text((self.call)(
                arguments,
                &raw mut result,
                communicator,
                has_one_thread,
            )) {
                Some(refusal) => Err(refusal),
                None => Ok(result),
            }
        }
    }

    /// How many subscripts this rank holds along a dimension of a parameter. `None` if the kernel
    /// does not take these sizes or ranks, or the array has no such dimension.
    pub fn count_owned(&self, place: Place) -> Option<usize> {
        self.ask_owned(place, std::ptr::null_mut())
    }

    /// Those subscripts, in increasing order.
    pub fn owned(&self, place: Place) -> Option<Vec<i64>> {
        let mut subscripts = vec![0; self.count_owned(place)?];
        self.ask_owned(place, subscripts.as_mut_ptr())?;
        Some(subscripts)
    }

    fn ask_owned(&self, place: Place, subscripts: *mut c_long) -> Option<usize> {
        let (owned, _) = self.on_ranks?;
        let (parameter, dimension) = (place.parameter as c_int, place.dimension as c_int);
        let sizes = place.sizes.as_ptr();
        // SAFETY: there is a slot for each parameter, and the list is null or has room for as many
        // subscripts as the same question has just counted.
        let count = unsafe { owned(sizes, place.communicator, parameter, dimension, subscripts) };
        count.try_into().ok()
    }

    /// The family of the MPI library that it was built with.
    pub fn vendor(&self) -> Option<String> {
        let (_, vendor) = self.on_ranks?;
        // SAFETY: the function returns a constant text.
        unsafe { text(vendor()) }
    }
}

/// One dimension of one array, at some sizes and on some ranks.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// A slot for each parameter, of which only the integers are read.
    pub sizes: &'a [Slot],
    pub communicator: Communicator,
    pub parameter: usize,
    pub dimension: usize,
}

/// # Safety
/// `pointer` is null, or points at a C string.
unsafe fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: as the caller promises.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })?;
    Some(text.to_string_lossy().into_owned())
}
