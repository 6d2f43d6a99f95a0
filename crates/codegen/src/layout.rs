//! Where each element lives. Every access on a CPU is made through here.
//!
//! A *layout* is a base and strides: `A[i][j]` becomes `A[i * A_stride0 + j]`. A user's array, a
//! rank's block and a fetched panel differ only in the values of those, which a function loads
//! from the array's *descriptor* in the table `tw_arrays`. Where rows are reached through
//! pointers, the leading subscripts stay as they are.

use tilewright_c::lower::Subscript;
use tilewright_c::passes::declare_if_used;
use tilewright_c::{self as c, Declaration, Expr, Stmt, Type, call, declare, name};
use tilewright_model::{Array, ArrayId, Names, Scop, Storage, Stride};

/// The variables through which a generated function reaches one array.
#[derive(Clone)]
struct Layout {
    variable: String,
    /// How many leading subscripts select a pointer from a table.
    pointers: usize,
    /// For each dimension: `None` if it has a table of pointers or its stride is known to be 1.
    strides: Vec<Option<String>>,
    skewed: Option<Skewed>,
}

/// A small buffer that stands for a part of a matrix. Each of its rows holds a piece of a diagonal.
#[derive(Clone)]
pub struct Skewed {
    pub buffer: String,
    /// The row and the diagonal of the matrix at which it starts.
    pub first_row: Expr,
    pub first_diagonal: Expr,
    pub row_length: i64,
}

#[derive(Clone)]
pub struct Layouts<'a> {
    scop: &'a Scop,
    layouts: Vec<Layout>,
    /// Whether nothing but the function itself touches the arrays while it runs. Its pointers are
    /// then `restrict`, and it works on copies of the scalars.
    pub is_exclusive: bool,
    /// How many of the parameters come in `tw_size`. The others are among a function's constants.
    pub passed_sizes: usize,
}

/// The arrays that have a descriptor in `tw_arrays`, in its order.
pub fn described(scop: &Scop) -> impl Iterator<Item = ArrayId> {
    let is_in_c_file = scop.arrays.iter().any(|array| array.binding.is_some());
    scop.array_ids()
        .filter(move |array| match scop[*array].storage {
            // A variable of a C file has no binding if only dead code used it.
            Storage::External => !is_in_c_file || scop[*array].binding.is_some(),
            Storage::Temporary => scop.accesses_to(*array).next().is_some(),
            Storage::Private => false,
        })
}

/// The array's position in `tw_arrays`.
pub fn slot(scop: &Scop, array: ArrayId) -> usize {
    described(scop).take_while(|other| *other != array).count()
}

/// `tw_arrays[slot]`.
pub fn descriptor(scop: &Scop, array: ArrayId) -> Expr {
    name("tw_arrays").at(slot(scop, array))
}

/// `const long name = value`, for [`declare_if_used`].
pub fn long_constant(name: impl Into<String>, value: impl Into<Expr>) -> Declaration {
    declare(Type::LONG.constant(), name).with_value(value)
}

/// The parameter `const long *name`.
pub fn longs_parameter(name: &str) -> Declaration {
    declare(Type::LONG.constant().pointer(), name)
}

/// The parameter `const tw_array *tw_arrays`.
pub fn arrays_parameter() -> Declaration {
    declare(Type::named("tw_array").constant().pointer(), "tw_arrays")
}

fn sizes(names: &[String]) -> Vec<Declaration> {
    let load = |(position, size)| long_constant(size, name("tw_size").at(position));
    names.iter().enumerate().map(load).collect()
}

/// The body of a function that touches no array, after the sizes and `constants` that it uses.
pub fn with_sizes(scop: &Scop, constants: &[Declaration], body: Vec<Stmt>) -> Vec<Stmt> {
    declare_if_used([&sizes(&scop.parameters), constants].concat(), body)
}

impl Layout {
    fn new(array: &Array, names: &mut Names) -> Layout {
        let variable = if Names::is_reserved(&array.name) {
            names.fresh(&array.name)
        } else {
            array.name.clone()
        };
        let binding = array.binding.as_ref();
        let pointers = binding.map_or(0, |binding| binding.pointers);
        let ends_dense =
            binding.is_none_or(|binding| binding.strides.last() == Some(&Stride::Unit));
        let mut strides = Vec::new();
        for dimension in 0..array.rank() {
            let is_last = dimension + 1 == array.rank();
            if dimension < pointers || is_last && ends_dense {
                strides.push(None);
            } else {
                strides.push(Some(names.fresh(&format!("{variable}_stride{dimension}"))));
            }
        }
        Layout {
            variable,
            pointers,
            strides,
            skewed: None,
        }
    }

    fn is_scalar(&self) -> bool {
        self.strides.is_empty()
    }

    /// What the variable points to: an element, or a pointer of the outermost table.
    fn pointee(&self, element: Type) -> Type {
        (0..self.pointers).fold(element, |inner, _| inner.pointer().constant())
    }
}

impl<'a> Layouts<'a> {
    pub fn new(scop: &'a Scop) -> Self {
        let mut names = scop.names.clone();
        let layout = |array| Layout::new(array, &mut names);
        Layouts {
            scop,
            layouts: scop.arrays.iter().map(layout).collect(),
            is_exclusive: true,
            passed_sizes: scop.parameters.len(),
        }
    }

    pub fn variable(&self, array: ArrayId) -> &str {
        &self.layouts[array.0].variable
    }

    /// Whether neighbours along the last dimension follow each other in memory.
    pub fn has_dense_rows(&self, array: ArrayId) -> bool {
        self.layouts[array.0].strides.last() == Some(&None)
    }

    /// Sends all accesses to the matrix to a buffer.
    pub fn skew(&mut self, array: ArrayId, skewed: Skewed) {
        self.layouts[array.0].skewed = Some(skewed);
    }

    pub fn element(&self, array: ArrayId, subscripts: &[Subscript]) -> Expr {
        let layout = &self.layouts[array.0];
        if let (Some(skewed), [row, column]) = (&layout.skewed, subscripts) {
            let diagonal = Expr::from(row) + Expr::from(column) - &skewed.first_diagonal;
            let along = Expr::from(row) - &skewed.first_row;
            return name(&skewed.buffer)
                .at(diagonal * skewed.row_length + along)
                .memory();
        }
        let mut place = name(&layout.variable);
        if layout.is_scalar() {
            let is_copy = self.is_exclusive || self.scop[array].storage == Storage::Private;
            return if is_copy { place } else { place.at(0) }.memory();
        }
        for row in &subscripts[..layout.pointers] {
            place = place.at(row);
        }
        let strided = subscripts.iter().zip(&layout.strides).skip(layout.pointers);
        let terms = strided.map(|(subscript, stride)| match stride {
            Some(stride) => Expr::from(subscript) * stride,
            None => Expr::from(subscript),
        });
        let offset = terms.reduce(|sum, term| sum + term);
        place.at(offset.unwrap_or(Expr::from(0))).memory()
    }

    /// The variables through which a called function reaches the arrays.
    pub fn parameters(&self) -> Vec<Declaration> {
        let mut parameters = Vec::new();
        for array in described(self.scop) {
            let layout = &self.layouts[array.0];
            let mut ty = self.element_type(array);
            if !layout.is_scalar() {
                ty = layout.pointee(ty).restrict_pointer();
            }
            parameters.push(declare(ty, &layout.variable));
            for stride in layout.strides.iter().flatten() {
                parameters.push(declare(Type::LONG.constant(), stride));
            }
        }
        parameters
    }

    /// Each variable through which the array is reached, with its value from this descriptor.
    pub fn variables_from(&self, array: ArrayId, descriptor: &Expr) -> Vec<(&str, Expr)> {
        let layout = &self.layouts[array.0];
        let mut variables = vec![(layout.variable.as_str(), descriptor.clone().member("base"))];
        for (dimension, stride) in layout.strides.iter().enumerate() {
            if let Some(stride) = stride {
                variables.push((stride, descriptor.clone().member("stride").at(dimension)));
            }
        }
        variables
    }

    fn element_type(&self, array: ArrayId) -> Type {
        let is_constant = self.is_exclusive && !self.scop.is_written(array);
        Type::Data(self.scop[array].element).constant_if(is_constant)
    }

    /// The body of a function that has `tw_size` and `tw_arrays` at hand. It declares those of the
    /// sizes, arrays and `constants` that `body` uses, and at the end stores the written scalars.
    pub fn around(&self, constants: &[Declaration], body: Vec<Stmt>) -> Vec<Stmt> {
        let stores = self.stores(&body);
        let mut whole = self.with_loads(constants, body);
        whole.extend(stores);
        whole
    }

    /// The same without the stores.
    pub fn with_loads(&self, constants: &[Declaration], body: Vec<Stmt>) -> Vec<Stmt> {
        let mut whole = Vec::new();
        for array in self.used_by(&body) {
            whole.extend(self.loads(array));
        }
        whole.extend(body);
        let sizes = sizes(&self.scop.parameters[..self.passed_sizes]);
        declare_if_used([&sizes, constants].concat(), whole)
    }

    fn used_by(&self, body: &[Stmt]) -> Vec<ArrayId> {
        let used = c::names_in(body);
        described(self.scop)
            .filter(|array| used.contains(self.variable(*array)))
            .collect()
    }

    fn is_copied_scalar(&self, array: ArrayId) -> bool {
        self.is_exclusive && self.layouts[array.0].is_scalar()
    }

    /// Whether the scalar is a written variable of the user's, which another thread may write too.
    fn is_stored_if_changed(&self, array: ArrayId) -> bool {
        self.scop.is_written(array) && self.scop[array].binding.is_some()
    }

    /// The scalar in the place that its descriptor names.
    fn stored_scalar(&self, array: ArrayId) -> Expr {
        let pointer = Type::Data(self.scop[array].element).pointer();
        let base = descriptor(self.scop, array).member("base");
        base.cast(pointer).dereference().memory()
    }

    fn first_value(&self, array: ArrayId) -> String {
        format!("tw_loaded{}", slot(self.scop, array))
    }

    fn loads(&self, array: ArrayId) -> Vec<Stmt> {
        let layout = &self.layouts[array.0];
        let element = self.element_type(array);
        if self.is_copied_scalar(array) {
            let value = self.stored_scalar(array);
            let mut loads = vec![c::variable(element.clone(), &layout.variable, value)];
            if self.is_stored_if_changed(array) {
                let first_value = self.first_value(array);
                loads.push(c::variable(
                    element.constant(),
                    first_value,
                    &layout.variable,
                ));
            }
            return loads;
        }
        let pointer = if self.is_exclusive {
            layout.pointee(element).restrict_pointer()
        } else {
            layout.pointee(element).pointer().constant()
        };
        let mut loads = Vec::new();
        for (variable, value) in self.variables_from(array, &descriptor(self.scop, array)) {
            if variable == layout.variable {
                loads.push(c::variable(pointer.clone(), variable, value));
            } else {
                loads.push(c::constant(variable, value));
            }
        }
        loads
    }

    fn stores(&self, body: &[Stmt]) -> Vec<Stmt> {
        let mut stores = Vec::new();
        for array in self.used_by(body) {
            if !self.is_copied_scalar(array) || !self.scop.is_written(array) {
                continue;
            }
            let value = name(self.variable(array));
            let store = if self.is_stored_if_changed(array) {
                let ty = Expr::Type(Type::Data(self.scop[array].element));
                let base = descriptor(self.scop, array).member("base");
                call!("TW_STORE", ty, base, value, &self.first_value(array))
            } else {
                self.stored_scalar(array).assign(value)
            };
            stores.push(store.into());
        }
        stores
    }
}
