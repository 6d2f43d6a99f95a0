//! The variables of a kernel, and what the host passes for them.
//!
//! Each of the user's names gets an underscore, which keeps it apart from the keywords, types and
//! macros of OpenCL C and C++. An array has a buffer, an origin and strides, so
//! `A[i][j]` is `A_[i_ * A_stride0 + j_ - A_origin]`.

use std::collections::BTreeMap;

use tilewright_c::lower::Subscript;
use tilewright_c::passes::{declare_if_used, rename};
use tilewright_c::{
    self as c, Declaration, Execution, Expr, For, Function, FunctionKind, Stmt, Type, call,
    declare, name,
};
use tilewright_gpu::{Mapping, strided_dimensions};
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{ArrayId, Error, Result, Scop, Span};

use super::narrow::{index_type, use_index_type};
use super::portable::device_type;
use crate::loops::counter;

/// OpenCL promises room for 1024 bytes of arguments.
const MOST_ARGUMENTS: usize = 128;

const AXES: [&str; 3] = ["X", "Y", "Z"];

/// The names through which kernels reach one array.
struct Variables {
    name: String,
    origin: String,
    /// Of all dimensions, or of all but the last if that one is dense.
    strides: Vec<String>,
    shared: String,
    /// A thread's partial result of a reduction.
    partial: String,
    /// The buffer with the partial result of each block.
    partials_of_blocks: String,
}

pub struct Device<'a> {
    pub scop: &'a Scop,
    mapping: &'a Mapping,
    arrays: Vec<Variables>,
    /// The name that each size has on the device.
    sizes: BTreeMap<String, String>,
}

/// A kernel's parameters. The value of each is what the host passes for it.
#[derive(Default)]
pub struct Arguments {
    /// Buffers, and all else that has the same type in a narrow and in a wide kernel.
    pub values: Vec<Declaration>,
    /// Origins and strides.
    pub layouts: Vec<Declaration>,
    /// Sizes, counters and the ends of ranges.
    pub indices: Vec<Declaration>,
}

fn index_parameter(parameter: &str, value: Expr) -> Declaration {
    declare(index_type().constant(), parameter).with_value(value)
}

impl Arguments {
    pub fn add_index(&mut self, parameter: &str, value: Expr) {
        self.indices.push(index_parameter(parameter, value));
    }

    /// Adds the counters of so many host loops, and the ends of so many ranges.
    pub fn add_loops(&mut self, host_loops: usize, ranges: usize) {
        for host_counter in (0..host_loops).map(counter) {
            self.add_index(&host_counter, name(&host_counter));
        }
        for position in 0..ranges {
            self.add_index(&first_of(position), range(position).member("first"));
            self.add_index(&last_of(position), range(position).member("last"));
        }
    }

    /// Those that `body` uses. `region` is where a refusal points.
    pub fn used_by(mut self, body: &[Stmt], region: Span) -> Result<Arguments> {
        let used = c::names_in(body);
        let mut count = 0;
        for parameters in [&mut self.values, &mut self.layouts, &mut self.indices] {
            parameters.retain(|parameter| used.contains(parameter.name.as_str()));
            count += parameters.len();
        }
        if count > MOST_ARGUMENTS {
            return Err(Error::unsupported(
                region,
                format!("a kernel of this region would need more than {MOST_ARGUMENTS} arguments"),
                "use fewer arrays in one loop",
            ));
        }
        Ok(self)
    }
}

/// On the host, the kernel's range of this number.
pub fn range(position: usize) -> Expr {
    name("tw_loops").at(position)
}

/// The parameter that holds the first iteration of the kernel's range of this number.
pub fn first_of(range: usize) -> String {
    format!("tw_first{range}")
}

pub fn last_of(range: usize) -> String {
    format!("tw_last{range}")
}

/// The thread's position in its block, along an axis.
pub fn thread_along(axis: usize) -> Expr {
    name(format!("TW_THREAD_{}", AXES[axis]))
}

/// The test for `set`, or none if it holds throughout `context`.
pub fn condition(set: &Set, context: &Set) -> Result<Option<Expr>> {
    let test = Expr::from(Index::of_condition(
        &set.compute_divs()?.gist(context)?,
        context,
    )?);
    Ok(if test.is_integer(1) { None } else { Some(test) })
}

/// `body` with `tw_thread`, the thread's number in its block.
pub fn with_thread_number([x, y, z]: [i64; 3], body: Vec<Stmt>) -> Vec<Stmt> {
    let mut number = thread_along(0);
    if y > 1 {
        number = number + Expr::from(x) * thread_along(1);
    }
    if z > 1 {
        number = number + Expr::from(x * y) * thread_along(2);
    }
    let thread = declare(Type::INT.constant(), "tw_thread").with_value(number);
    declare_if_used(vec![thread], body)
}

/// A loop in which the blocks along an axis share the tiles from `first`, or 0, to `last`. The
/// grid may have fewer blocks than there are tiles.
pub fn grid_loop(
    tile: &str,
    axis: usize,
    first: Option<Expr>,
    last: Expr,
    body: Vec<Stmt>,
) -> Stmt {
    let block = name(format!("TW_BLOCK_{}", AXES[axis]));
    let blocks = name(format!("TW_BLOCKS_{}", AXES[axis]));
    let start = match first {
        Some(first) => first + block,
        None => block,
    };
    // To unroll it, the compiler would divide to count its iterations, of which there mostly is one.
    let tiles = For::new(tile, start, name(tile).at_most(last), blocks, body);
    tiles.run(Execution::Rolled).into()
}

impl<'a> Device<'a> {
    pub fn new(mapping: &'a Mapping) -> Self {
        let scop = mapping.plan().scop();
        let mut names = scop.names.clone();
        for size in &scop.parameters {
            names.reserve(size);
        }
        let mut fresh = |name: &str, suffix: &str| names.fresh(&format!("{name}_{suffix}"));
        let sizes = scop
            .parameters
            .iter()
            .map(|size| (size.clone(), fresh(size, "")));
        let sizes = sizes.collect();
        let arrays = scop.arrays.iter().map(|array| Variables {
            name: fresh(&array.name, ""),
            origin: fresh(&array.name, "origin"),
            strides: (0..strided_dimensions(array))
                .map(|dimension| fresh(&array.name, &format!("stride{dimension}")))
                .collect(),
            shared: fresh(&array.name, "shared"),
            partial: fresh(&array.name, "partial"),
            partials_of_blocks: fresh(&array.name, "of_blocks"),
        });
        Device {
            scop,
            mapping,
            arrays: arrays.collect(),
            sizes,
        }
    }

    pub fn variable(&self, array: ArrayId) -> &str {
        &self.arrays[array.0].name
    }

    pub fn partial(&self, array: ArrayId) -> &str {
        &self.arrays[array.0].partial
    }

    pub fn partials_of_blocks(&self, array: ArrayId) -> &str {
        &self.arrays[array.0].partials_of_blocks
    }

    /// The name of a kernel's staged box of this number.
    pub fn shared(&self, array: ArrayId, number: usize) -> String {
        format!("tw_{}{number}", self.arrays[array.0].shared)
    }

    pub fn element_type(&self, array: ArrayId) -> Result<Type> {
        Ok(Type::Data(device_type(
            self.scop[array].element,
            self.scop.span,
        )?))
    }

    pub fn element(&self, array: ArrayId, subscripts: &[Subscript]) -> Expr {
        let variables = &self.arrays[array.0];
        let variable = name(&variables.name);
        let mut terms = Vec::new();
        for (dimension, subscript) in subscripts.iter().enumerate() {
            terms.push(match variables.strides.get(dimension) {
                Some(stride) => Expr::from(subscript) * stride,
                None => Expr::from(subscript),
            });
        }
        let Some(offset) = terms.into_iter().reduce(|sum, term| sum + term) else {
            let mut residents = self.mapping.residents().iter();
            let has_buffer = residents.any(|it| it.array == array && !it.is_argument);
            return if has_buffer { variable.at(0) } else { variable }.memory();
        };
        variable.at(offset - &variables.origin).memory()
    }

    /// The arrays and the sizes, for a kernel that writes only `written`.
    pub fn arguments(&self, written: &[ArrayId]) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for (slot, resident) in self.mapping.residents().iter().enumerate() {
            let variables = &self.arrays[resident.array.0];
            let on_host = name("tw_resident").at(slot);
            let element = self.element_type(resident.array)?;
            if resident.is_argument {
                let scalar = declare(element.constant(), &variables.name);
                let passed = call!("TW_SCALAR", on_host);
                arguments.values.push(scalar.with_value(passed));
                continue;
            }
            let element = element.constant_if(!written.contains(&resident.array));
            let buffers = [
                (&variables.name, "buffer"),
                (&variables.partials_of_blocks, "partials"),
            ];
            for (parameter, member) in buffers {
                let buffer = declare(Type::DevicePointer(Box::new(element.clone())), parameter);
                let passed = call!("TW_BUFFER", on_host.clone().member(member));
                arguments.values.push(buffer.with_value(passed));
            }
            let origin = on_host.clone().member("origin");
            let layouts = &mut arguments.layouts;
            layouts.push(index_parameter(&variables.origin, origin));
            for (dimension, stride) in variables.strides.iter().enumerate() {
                let passed = on_host.clone().member("stride").at(dimension);
                layouts.push(index_parameter(stride, passed));
            }
        }
        for size in self.sizes.keys() {
            arguments.add_index(size, name(size));
        }
        Ok(arguments)
    }

    /// The kernel as a function, with the sizes under their names on the device.
    pub fn function(
        &self,
        kernel_name: &str,
        threads: [i64; 3],
        arguments: &Arguments,
        mut body: Vec<Stmt>,
    ) -> Function {
        use_index_type(&mut body);
        rename(&mut body, &|variable| self.sizes.get(variable).cloned());
        c::rewrite_statements(&mut body, &mut |statement| {
            if let Stmt::Declare(variable) = statement
                && let Some(suggestion) = &mut variable.suggested_name
            {
                suggestion.push('_');
            }
        });
        let mut parameters = Vec::new();
        for passed in itertools::chain!(&arguments.values, &arguments.layouts, &arguments.indices) {
            let on_device = self.sizes.get(&passed.name).unwrap_or(&passed.name);
            parameters.push(declare(passed.ty.clone(), on_device));
        }
        Function::new(FunctionKind::Kernel(threads), kernel_name, parameters, body)
    }
}
