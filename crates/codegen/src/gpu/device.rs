//! The variables of a kernel, and what the host passes for them.
//!
//! Each of the user's names gets an underscore, which keeps it apart from the keywords, types and
//! macros of OpenCL C and C++. The device holds the box of an array's used elements densely, so
//! `A[i][j]` is `A_[i_ * A_stride0 + j_ - A_origin]`.

use std::collections::BTreeMap;

use tilewright_c::lower::Subscript;
use tilewright_c::passes::{declare_if_used, rename};
use tilewright_c::{
    self as c, Declaration, Expr, For, Function, FunctionKind, Stmt, Type, declare, name,
};
use tilewright_gpu::Mapping;
use tilewright_isl::Set;
use tilewright_isl::ast::Expr as Index;
use tilewright_model::{ArrayId, Error, Result, Scop};

use super::portable::device_type;
use crate::loops::counter;

/// OpenCL promises room for 1024 bytes of arguments.
const MOST_ARGUMENTS: usize = 128;

const AXES: [&str; 3] = ["X", "Y", "Z"];

/// The names through which kernels reach one array.
struct Variables {
    name: String,
    origin: String,
    /// Of all dimensions but the last.
    strides: Vec<String>,
    shared: String,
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
    pub buffers: Vec<Declaration>,
    pub integers: Vec<Declaration>,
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
    For::new(tile, start, name(tile).at_most(last), blocks, body).into()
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
            strides: (0..array.rank().saturating_sub(1))
                .map(|dimension| fresh(&array.name, &format!("stride{dimension}")))
                .collect(),
            shared: fresh(&array.name, "shared"),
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
        let Some((last, rows)) = subscripts.split_last() else {
            let mut residents = self.mapping.residents().iter();
            let is_private = residents.all(|resident| resident.array != array);
            return if is_private { variable } else { variable.at(0) }.memory();
        };
        let rows = rows.iter().zip(&variables.strides);
        let terms = rows.map(|(row, stride)| Expr::from(row) * stride);
        let offset = match terms.reduce(|sum, term| sum + term) {
            Some(start_of_row) => start_of_row + last,
            None => Expr::from(last),
        };
        variable.at(offset - &variables.origin).memory()
    }

    /// What `body` uses of the arrays, the sizes, so many host loops and so many ranges' ends.
    pub fn arguments(
        &self,
        body: &[Stmt],
        written: &[ArrayId],
        host_loops: usize,
        ranges: usize,
    ) -> Result<Arguments> {
        let mut buffers = Vec::new();
        let mut integers = Vec::new();
        let mut pass = |parameter: &str, value: Expr| {
            integers.push(declare(Type::LONG.constant(), parameter).with_value(value));
        };
        for (slot, resident) in self.mapping.residents().iter().enumerate() {
            let variables = &self.arrays[resident.array.0];
            let on_host = |member| name("tw_resident").at(slot).member(member);
            let element = self.element_type(resident.array)?;
            let element = element.constant_if(!written.contains(&resident.array));
            let buffer = declare(Type::DevicePointer(Box::new(element)), &variables.name);
            buffers.push(buffer.with_value(on_host("buffer")));
            pass(&variables.origin, on_host("origin"));
            for (dimension, stride) in variables.strides.iter().enumerate() {
                pass(stride, on_host("stride").at(dimension));
            }
        }
        for integer in self
            .sizes
            .keys()
            .cloned()
            .chain((0..host_loops).map(counter))
        {
            pass(&integer, name(&integer));
        }
        for range in 0..ranges {
            pass(&first_of(range), name("tw_loops").at(range).member("first"));
            pass(&last_of(range), name("tw_loops").at(range).member("last"));
        }
        let used = c::names_in(body);
        buffers.retain(|buffer| used.contains(buffer.name.as_str()));
        integers.retain(|integer| used.contains(integer.name.as_str()));
        if buffers.len() + integers.len() > MOST_ARGUMENTS {
            return Err(Error::unsupported(
                self.scop.span,
                format!("a kernel of this region would need more than {MOST_ARGUMENTS} arguments"),
                "use fewer arrays in one loop",
            ));
        }
        Ok(Arguments { buffers, integers })
    }

    /// The kernel as a function, with the sizes under their names on the device.
    pub fn function(
        &self,
        kernel_name: &str,
        threads: [i64; 3],
        arguments: &Arguments,
        mut body: Vec<Stmt>,
    ) -> Function {
        rename(&mut body, &|variable| self.sizes.get(variable).cloned());
        c::rewrite_statements(&mut body, &mut |statement| {
            if let Stmt::Declare(variable) = statement
                && let Some(suggestion) = &mut variable.suggested_name
            {
                suggestion.push('_');
            }
        });
        let mut parameters = Vec::new();
        for passed in arguments.buffers.iter().chain(&arguments.integers) {
            let on_device = self.sizes.get(&passed.name).unwrap_or(&passed.name);
            parameters.push(declare(passed.ty.clone(), on_device));
        }
        Function::new(FunctionKind::Kernel(threads), kernel_name, parameters, body)
    }
}
