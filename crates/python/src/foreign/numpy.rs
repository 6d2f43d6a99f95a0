//! What a NumPy array says of its memory.
//!
//! The stable ABI of Python 3.10 has no buffer protocol. NumPy's `__array_struct__` tells the same,
//! as a C struct in a capsule, and that needs neither NumPy's headers nor a certain version of it.

use std::ffi::{c_char, c_int, c_void};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCapsule, PyType};

/// NumPy's `PyArrayInterface`.
#[repr(C)]
struct Interface {
    two: c_int,
    dimensions: c_int,
    kind: c_char,
    element_bytes: c_int,
    flags: c_int,
    shape: *const isize,
    strides: *const isize,
    data: *mut c_void,
    description: *mut c_void,
}

const C_CONTIGUOUS: c_int = 0x1;
const ALIGNED: c_int = 0x100;
const NATIVE_BYTE_ORDER: c_int = 0x200;
const WRITEABLE: c_int = 0x400;

pub struct Array<'py> {
    /// It holds a reference to the array, so NumPy neither frees nor resizes the memory.
    _capsule: Bound<'py, PyCapsule>,
    /// NumPy's letter for the kind of its numbers, such as `f`.
    pub kind: u8,
    pub element_bytes: usize,
    pub shape: Vec<usize>,
    pub address: usize,
    flags: c_int,
}

impl<'py> Array<'py> {
    /// `None` if the object is no `numpy.ndarray`.
    pub fn of(object: &Bound<'py, PyAny>) -> PyResult<Option<Array<'py>>> {
        static NDARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = object.py();
        if !object.is_instance(NDARRAY.import(py, "numpy", "ndarray")?)? {
            return Ok(None);
        }
        let capsule = object.getattr(intern!(py, "__array_struct__"))?;
        let capsule = capsule.cast_into::<PyCapsule>()?;
        let pointer = capsule.pointer_checked(None)?;
        // SAFETY: an array's capsule points at this struct, which lives as long as the capsule.
        let interface = unsafe { pointer.cast::<Interface>().as_ref() };
        let mut shape = Vec::new();
        for dimension in 0..interface.dimensions as usize {
            // SAFETY: the struct has a length for each dimension.
            shape.push(unsafe { *interface.shape.add(dimension) } as usize);
        }
        Ok(Some(Array {
            kind: interface.kind as u8,
            element_bytes: interface.element_bytes as usize,
            shape,
            address: interface.data as usize,
            flags: interface.flags,
            _capsule: capsule,
        }))
    }

    /// Whether its elements follow each other without gaps, row by row.
    pub fn is_dense(&self) -> bool {
        self.flags & C_CONTIGUOUS != 0
    }

    pub fn is_aligned(&self) -> bool {
        self.flags & ALIGNED != 0
    }

    pub fn has_native_byte_order(&self) -> bool {
        self.flags & NATIVE_BYTE_ORDER != 0
    }

    pub fn is_writeable(&self) -> bool {
        self.flags & WRITEABLE != 0
    }

    /// Whether two dense arrays share a byte.
    pub fn overlaps(&self, other: &Array) -> bool {
        self.address.max(other.address) < self.end().min(other.end())
    }

    fn end(&self) -> usize {
        self.address + self.element_bytes * self.shape.iter().product::<usize>()
    }
}
