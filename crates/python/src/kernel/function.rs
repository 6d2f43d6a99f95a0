//! A loaded kernel, as an object of Python.
//!
//! In one process, `call` does everything. On ranks the package exchanges what `inspect` and
//! `fitting_sizes` return, so that all ranks agree before any of them starts `call_on_blocks`.

use std::path::PathBuf;
use std::sync::OnceLock;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyDict, PyTuple};
use tilewright_driver::system_error;
use tilewright_model::Type;

use super::arguments::{Arguments, Convention, fill_in, numpy_name};
use super::interface::{Equation, Interface};
use super::sizes::{Integers, Sizes, shape_text};
use crate::failure::Failure;
use crate::foreign::library::{Communicator, Library, Place, Slot};

/// For each parameter its shape, which is empty for a number.
type Shapes = Vec<Vec<usize>>;

/// The process that imported the package.
static IMPORTER: OnceLock<u32> = OnceLock::new();

pub fn note_process() {
    IMPORTER.get_or_init(std::process::id);
}

/// A kernel's library with its interface.
#[pyclass(frozen, module = "tilewright._native")]
pub struct Function {
    interface: Interface,
    convention: Convention,
    equations: Vec<Equation>,
    library: Library,
}

#[pymethods]
impl Function {
    #[new]
    fn new(library: PathBuf, interface: &str) -> PyResult<Function> {
        let interface: Interface = serde_json::from_str(interface).map_err(Failure::from)?;
        let library = Library::load(&library, interface.is_for_ranks)
            .map_err(|error| Failure::from(system_error("cannot load the kernel", &error)))?;
        Ok(Function {
            convention: Convention::of(&interface),
            equations: interface.equations(),
            interface,
            library,
        })
    }

    /// For each parameter its name, NumPy's name for its type, its number of dimensions unless it
    /// is a number, and whether it must be given.
    fn parameters(&self) -> Vec<(String, String, Option<usize>, bool)> {
        let mut parameters = Vec::new();
        for (position, parameter) in self.interface.parameters.iter().enumerate() {
            let dimensions = parameter.array.as_ref().map(|array| array.dimensions);
            let is_required = self.convention.required.contains(&position);
            let element = numpy_name(parameter.element);
            parameters.push((parameter.name.clone(), element, dimensions, is_required));
        }
        parameters
    }

    /// How it is called, as in `smooth(steps, A, *, n=...)`.
    fn usage(&self) -> String {
        self.convention.text(&self.interface)
    }

    /// Checks the arguments, and runs the kernel in this process.
    fn call(&self, positional: &Bound<PyTuple>, named: &Bound<PyDict>) -> PyResult<Py<PyAny>> {
        let arguments = self.read(positional, named)?;
        let integers = self
            .sizes()
            .for_shapes(&arguments.integers, &arguments.shapes());
        let integers = integers.map_err(PyValueError::new_err)?;
        self.run(positional.py(), arguments, &integers, 0)
    }

    /// The family of the MPI library that it was built with, if it is for ranks.
    fn vendor(&self) -> Option<String> {
        self.library.vendor()
    }

    /// Checks the arguments as far as one rank can, and returns their shapes and integers.
    fn inspect(
        &self,
        positional: &Bound<PyTuple>,
        named: &Bound<PyDict>,
    ) -> PyResult<(Shapes, Integers)> {
        let arguments = self.read(positional, named)?;
        let shapes = arguments
            .shapes()
            .into_iter()
            .map(<[usize]>::to_vec)
            .collect();
        Ok((shapes, arguments.integers))
    }

    /// All completions of `given` at which this rank's blocks have the right shapes. `summed` has
    /// the sums of the shapes over all `ranks`.
    fn fitting_sizes(
        &self,
        given: Integers,
        shapes: Shapes,
        summed: Shapes,
        ranks: usize,
        communicator: Communicator,
    ) -> Vec<Integers> {
        let mut candidates = self.sizes().candidates(&given, &borrowed(&summed), ranks);
        candidates.retain(|integers| {
            self.check_blocks(integers, &borrowed(&shapes), communicator)
                .is_ok()
        });
        candidates
    }

    /// Raises unless this rank's blocks have the right shapes at these sizes.
    fn check_sizes(
        &self,
        given: Integers,
        shapes: Shapes,
        communicator: Communicator,
    ) -> PyResult<()> {
        let mut integers = given;
        self.sizes()
            .take_defaults(&mut integers)
            .map_err(PyValueError::new_err)?;
        self.check_blocks(&integers, &borrowed(&shapes), communicator)
    }

    /// Runs the kernel on this rank's blocks. All ranks call this with the same integers.
    fn call_on_blocks(
        &self,
        positional: &Bound<PyTuple>,
        named: &Bound<PyDict>,
        integers: Integers,
        communicator: Communicator,
    ) -> PyResult<Py<PyAny>> {
        let arguments = self.read(positional, named)?;
        self.check_blocks(&integers, &arguments.shapes(), communicator)?;
        self.run(positional.py(), arguments, &integers, communicator)
    }

    /// For each dimension of an array, the subscripts that this rank holds at these sizes.
    fn owned(
        &self,
        array: &str,
        sizes: Vec<(String, i64)>,
        communicator: Communicator,
    ) -> PyResult<Vec<Vec<i64>>> {
        let position_of = |name: &str, is_array: bool| {
            let position = self.interface.position(name);
            let position = position
                .filter(|found| self.interface.parameters[*found].array.is_some() == is_array);
            let noun = if is_array { "array" } else { "size" };
            position.ok_or_else(|| {
                PyTypeError::new_err(format!("{} has no {noun} `{name}`", self.usage()))
            })
        };
        let mut integers = vec![None; self.interface.parameters.len()];
        for (name, value) in sizes {
            integers[position_of(&name, false)?] = Some(value.into());
        }
        self.sizes()
            .take_defaults(&mut integers)
            .map_err(PyTypeError::new_err)?;
        let slots = self.slots_of(&integers)?;
        let subscripts = self.per_dimension(
            position_of(array, true)?,
            &slots,
            communicator,
            Library::owned,
        );
        subscripts.ok_or_else(|| {
            PyValueError::new_err(format!(
                "the kernel takes no `{array}` at these sizes on so many ranks"
            ))
        })
    }
}

impl Function {
    fn sizes(&self) -> Sizes<'_> {
        Sizes {
            interface: &self.interface,
            equations: &self.equations,
        }
    }

    fn read<'py>(
        &self,
        positional: &Bound<'py, PyTuple>,
        named: &Bound<'py, PyDict>,
    ) -> PyResult<Arguments<'py>> {
        Arguments::read(&self.interface, &self.convention, positional, named)
    }

    fn slots_of(&self, integers: &[Option<i128>]) -> PyResult<Vec<Slot>> {
        let mut slots = vec![Slot::default(); self.interface.parameters.len()];
        fill_in(&self.interface, integers, &mut slots)?;
        Ok(slots)
    }

    /// The library's answer for each dimension of an array. `None` if it has none for one.
    fn per_dimension<T>(
        &self,
        parameter: usize,
        sizes: &[Slot],
        communicator: Communicator,
        ask: fn(&Library, Place) -> Option<T>,
    ) -> Option<Vec<T>> {
        let dimensions = self.interface.parameters[parameter]
            .array
            .as_ref()?
            .dimensions;
        let place = |dimension| Place {
            sizes,
            communicator,
            parameter,
            dimension,
        };
        (0..dimensions)
            .map(|dimension| ask(&self.library, place(dimension)))
            .collect()
    }

    fn check_blocks(
        &self,
        integers: &[Option<i128>],
        shapes: &[&[usize]],
        communicator: Communicator,
    ) -> PyResult<()> {
        self.sizes()
            .check_declarations(integers)
            .map_err(PyValueError::new_err)?;
        let slots = self.slots_of(integers)?;
        let mut is_taken = false;
        for (position, _) in self.interface.arrays() {
            // The library has no answer for an array that it never touches.
            let counts = self.per_dimension(position, &slots, communicator, Library::count_owned);
            let Some(wanted) = counts else {
                continue;
            };
            is_taken |= !wanted.is_empty();
            let shape = shapes[position];
            let is_one_number = wanted.is_empty() && shape.iter().all(|length| *length == 1);
            if shape != wanted && !is_one_number {
                let name = &self.interface.parameters[position].name;
                let (shape, wanted) = (shape_text(shape), shape_text(&wanted));
                let message =
                    format!("the block of `{name}` has the shape {shape}, and must have {wanted}");
                return Err(PyValueError::new_err(message));
            }
        }
        // Nor has it one for any array at sizes that it refuses.
        if !is_taken {
            return Err(PyValueError::new_err(
                "the kernel does not take these sizes",
            ));
        }
        Ok(())
    }

    fn run(
        &self,
        py: Python<'_>,
        arguments: Arguments,
        integers: &[Option<i128>],
        communicator: Communicator,
    ) -> PyResult<Py<PyAny>> {
        // The arrays stay borrowed until the kernel has returned.
        let Arguments {
            mut slots,
            arrays: _arrays,
            ..
        } = arguments;
        fill_in(&self.interface, integers, &mut slots)?;
        let is_forked_child = IMPORTER.get() != Some(&std::process::id());
        let outcome = py.detach(|| self.library.call(&slots, communicator, is_forked_child));
        let result = outcome.map_err(|reason| {
            PyValueError::new_err(format!("`{}` did not run: {reason}", self.interface.name))
        })?;
        match self.interface.result {
            None => Ok(py.None()),
            Some(Type::Bool) => (result.integer != 0).into_py_any(py),
            Some(integer) if integer.is_unsigned() => (result.integer as u64).into_py_any(py),
            Some(integer) if integer.is_integer() => result.integer.into_py_any(py),
            Some(real) if real < Type::ComplexFloat => result.real.into_py_any(py),
            Some(_) => PyComplex::from_doubles(py, result.real, result.imaginary).into_py_any(py),
        }
    }
}

fn borrowed(shapes: &Shapes) -> Vec<&[usize]> {
    shapes.iter().map(Vec::as_slice).collect()
}
