//! The arguments of one call, each held to its parameter.
//!
//! A caller leaves out the sizes that follow from the shapes, or names them: `smooth(A, B)` and
//! `smooth(A, B, n=8)`. A call with a value for every parameter, as in C, is understood too.
//!
//! Nothing is ever copied or converted, so an array of another type or with gaps is refused.

use itertools::Itertools;
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tilewright_model::Type;

use super::interface::{self, Interface, Parameter};
use crate::foreign::library::Slot;
use crate::foreign::numpy::Array;

/// For each parameter in turn, what the caller gave.
pub struct Arguments<'py> {
    pub slots: Vec<Slot>,
    pub arrays: Vec<Option<Array<'py>>>,
    pub integers: Vec<Option<i128>>,
}

/// The parameters as a Python caller sees them.
pub struct Convention {
    /// The positions of those that must be given, in order.
    pub required: Vec<usize>,
}

impl Convention {
    pub fn of(interface: &Interface) -> Convention {
        let follows = interface.follows_from_shapes();
        let is_required = |position: &usize| {
            !follows[*position] && interface.parameters[*position].default.is_none()
        };
        Convention {
            required: (0..follows.len()).filter(is_required).collect(),
        }
    }

    /// As in `smooth(steps, A, B, *, n=...)`.
    pub fn text(&self, interface: &Interface) -> String {
        let name_at = |position: &usize| interface.parameters[*position].name.clone();
        let mut words = self.required.iter().map(name_at).collect_vec();
        let all = 0..interface.parameters.len();
        let optional = all
            .filter(|position| !self.required.contains(position))
            .collect_vec();
        if !optional.is_empty() {
            words.push("*".to_owned());
            words.extend(optional.iter().map(|position| name_at(position) + "=..."));
        }
        format!("{}({})", interface.name, words.join(", "))
    }

    /// The object that the caller gave for each parameter.
    fn assign<'py>(
        &self,
        interface: &Interface,
        positional: &Bound<'py, PyTuple>,
        named: &Bound<'py, PyDict>,
    ) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
        let refuse =
            |fault: String| PyTypeError::new_err(format!("{} {fault}", self.text(interface)));
        let count = interface.parameters.len();
        let mut objects = vec![None; count];
        if positional.len() == count {
            objects = positional.iter().map(Some).collect();
        } else if positional.len() > self.required.len() {
            return Err(refuse(format!(
                "got {} arguments by position",
                positional.len()
            )));
        } else {
            for (position, object) in self.required.iter().zip(positional) {
                objects[*position] = Some(object);
            }
        }
        for (name, object) in named {
            let name: String = name.extract()?;
            // A keyword of Python, such as `in`, is written `in_`.
            let without_underscore = || interface.position(name.strip_suffix('_')?);
            let Some(position) = interface.position(&name).or_else(without_underscore) else {
                return Err(refuse(format!("has no parameter `{name}`")));
            };
            if objects[position].replace(object).is_some() {
                return Err(refuse(format!("got two values for `{name}`")));
            }
        }
        match self
            .required
            .iter()
            .find(|position| objects[**position].is_none())
        {
            Some(missing) => Err(refuse(format!(
                "got no `{}`",
                interface.parameters[*missing].name
            ))),
            None => Ok(objects),
        }
    }
}

impl<'py> Arguments<'py> {
    pub fn read(
        interface: &Interface,
        convention: &Convention,
        positional: &Bound<'py, PyTuple>,
        named: &Bound<'py, PyDict>,
    ) -> PyResult<Arguments<'py>> {
        let objects = convention.assign(interface, positional, named)?;
        let mut arguments = Arguments {
            slots: vec![Slot::default(); objects.len()],
            arrays: objects.iter().map(|_| None).collect(),
            integers: vec![None; objects.len()],
        };
        for (position, (parameter, object)) in interface.parameters.iter().zip(objects).enumerate()
        {
            let Some(object) = object else {
                continue;
            };
            let slot = &mut arguments.slots[position];
            if let Some(declared) = &parameter.array {
                let array = read_array(parameter, declared, &object)?;
                slot.address = array.address;
                arguments.arrays[position] = Some(array);
            } else if parameter.element.is_integer() {
                arguments.integers[position] = Some(read_integer(parameter, &object)?);
            } else {
                (slot.real, slot.imaginary) = read_number(parameter, &object)?;
            }
        }
        arguments.refuse_overlaps(interface)?;
        Ok(arguments)
    }

    /// The shape of each array. A number has none.
    pub fn shapes(&self) -> Vec<&[usize]> {
        let arrays = self.arrays.iter();
        arrays
            .map(|array| array.as_ref().map_or(&[][..], |array| &array.shape))
            .collect()
    }

    fn refuse_overlaps(&self, interface: &Interface) -> PyResult<()> {
        for (written, _) in interface.arrays().filter(|(_, array)| array.is_written) {
            for (other, _) in interface.arrays().filter(|(other, _)| *other != written) {
                if let (Some(one), Some(another)) = (&self.arrays[written], &self.arrays[other])
                    && one.overlaps(another)
                {
                    let [written, other] =
                        [written, other].map(|position| &interface.parameters[position].name);
                    return Err(PyValueError::new_err(format!(
                        "`{written}` is written, and overlaps `{other}` in memory; pass a copy of one"
                    )));
                }
            }
        }
        Ok(())
    }
}

/// Puts the integers into their slots, if their types hold them.
pub fn fill_in(
    interface: &Interface,
    integers: &[Option<i128>],
    slots: &mut [Slot],
) -> PyResult<()> {
    for ((parameter, integer), slot) in interface.parameters.iter().zip(integers).zip(slots) {
        let Some(integer) = *integer else {
            continue;
        };
        let element = parameter.element;
        let (least, mut greatest) = (element.range().0.into(), element.range().1.into());
        if element.bytes() == 8 && element.is_unsigned() {
            greatest = u64::MAX.into();
        }
        if !(least..=greatest).contains(&integer) {
            let (name, spelling) = (&parameter.name, element.spelling());
            let message = format!("`{name}` is {integer}, which does not fit in C's `{spelling}`");
            return Err(PyOverflowError::new_err(message));
        }
        slot.integer = integer as i64;
    }
    Ok(())
}

fn read_array<'py>(
    parameter: &Parameter,
    declared: &interface::Array,
    object: &Bound<'py, PyAny>,
) -> PyResult<Array<'py>> {
    let name = &parameter.name;
    let wanted = || numpy_name(parameter.element);
    let Some(array) = Array::of(object)? else {
        return Err(wrong_type(
            parameter,
            &format!("a NumPy array of {}", wanted()),
            object,
        ));
    };
    if !has_type(&array, parameter.element) || !array.has_native_byte_order() {
        let (wanted, given) = (wanted(), object.getattr("dtype")?);
        return Err(PyTypeError::new_err(format!(
            "`{name}` must be an array of {wanted}, and is one of {given}; \
             convert it with `.astype(numpy.{wanted})`"
        )));
    }
    let fault = if !declared.is_flat && array.shape.len() != declared.dimensions {
        let shape = object.getattr("shape")?;
        format!(
            "must have ndim = {}, and has the shape {shape}",
            declared.dimensions
        )
    } else if !array.is_dense() {
        format!(
            "must lie row by row without gaps, and has the strides {}; \
             `numpy.ascontiguousarray` makes such a copy",
            object.getattr("strides")?
        )
    } else if !array.is_aligned() {
        "is not aligned in memory; `.copy()` makes an array that is".to_owned()
    } else if declared.is_written && !array.is_writeable() {
        "is read-only, and the kernel may write it".to_owned()
    } else {
        return Ok(array);
    };
    Err(PyValueError::new_err(format!("`{name}` {fault}")))
}

fn read_integer(parameter: &Parameter, object: &Bound<PyAny>) -> PyResult<i128> {
    // The stable ABI reads 64 bits at once, and more only in several steps.
    let short = object.extract::<i64>().map(i128::from);
    let integer = short.or_else(|_| object.extract::<i128>());
    let integer = integer.or_else(|_| object.extract::<bool>().map(i128::from));
    integer.map_err(|_| wrong_type(parameter, "an integer", object))
}

/// The real and the imaginary part.
fn read_number(parameter: &Parameter, object: &Bound<PyAny>) -> PyResult<(f64, f64)> {
    let parts = if parameter.element < Type::ComplexFloat {
        object.extract().map(|real| (real, 0.0))
    } else {
        let part = |name: &str| object.getattr(name)?.extract::<f64>();
        part("real").and_then(|real| Ok((real, part("imag")?)))
    };
    parts.map_err(|_| wrong_type(parameter, "a number", object))
}

fn wrong_type(parameter: &Parameter, wanted: &str, object: &Bound<PyAny>) -> PyErr {
    let given = object.get_type().name().map(|name| name.to_string());
    let (name, given) = (&parameter.name, given.unwrap_or_default());
    PyTypeError::new_err(format!(
        "`{name}` must be {wanted}, and is of the type `{given}`"
    ))
}

fn has_type(array: &Array, element: Type) -> bool {
    let is_of_its_kind = match element {
        // Plain `char` is signed on some processors and unsigned on others.
        Type::Char => matches!(array.kind, b'i' | b'u' | b'S'),
        _ => array.kind == numpy_kind(element).0,
    };
    is_of_its_kind && array.element_bytes == element.bytes()
}

/// NumPy's letter and its word for the kind of a number.
fn numpy_kind(element: Type) -> (u8, &'static str) {
    match element {
        Type::Bool => (b'b', "bool"),
        _ if element.is_unsigned() => (b'u', "uint"),
        _ if element.is_integer() => (b'i', "int"),
        _ if element < Type::ComplexFloat => (b'f', "float"),
        _ => (b'c', "complex"),
    }
}

/// Such as `float64`.
pub fn numpy_name(element: Type) -> String {
    match numpy_kind(element) {
        (b'b', word) => word.to_owned(),
        (_, word) => format!("{word}{}", 8 * element.bytes()),
    }
}
