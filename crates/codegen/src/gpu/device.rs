//! The variables of a kernel, and what the host passes for them.
//!
//! Each of the user's names gets an underscore, which keeps it apart from the keywords, types and
//! macros of OpenCL C and C++.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_gpu::Mapping;
use tilewright_isl::Set;
use tilewright_isl::ast::Expr;
use tilewright_model::{ArrayId, Error, Result, Scop};

use super::portable::device_type;
use crate::code::Code;
use crate::index;
use crate::loops::counter;

/// OpenCL promises room for 1024 bytes of arguments.
const MOST_ARGUMENTS: usize = 128;

pub const AXES: [&str; 3] = ["X", "Y", "Z"];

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
    sizes: BTreeMap<String, String>,
}

/// A kernel's parameters, with the host's expression for each.
#[derive(Default)]
pub struct Arguments {
    pub buffers: Vec<(String, String)>,
    pub integers: Vec<(String, String)>,
}

/// The parameters that hold the ends of one of the kernel's ranges.
pub fn ends(range: usize) -> [String; 2] {
    [format!("tw_first{range}"), format!("tw_last{range}")]
}

/// The tests for `set`, or none if it holds throughout `context`.
pub fn condition(set: &Set, context: &Set) -> Result<Option<String>> {
    let test = Expr::of_condition(&set.compute_divs()?.gist(context)?, context)?;
    Ok(Some(index::to_c(&test)).filter(|text| text != "1"))
}

/// `body`, if all of `tests` hold.
pub fn guarded(tests: impl IntoIterator<Item = String>, body: Code) -> Code {
    let test = all_of(tests);
    let mut code = Code::default();
    if test.is_empty() {
        return body;
    }
    code.governed(&format!("if ({test})"), &body);
    code
}

pub fn all_of(tests: impl IntoIterator<Item = String>) -> String {
    tests
        .into_iter()
        .map(|test| {
            if test.contains(['|', '?']) {
                format!("({test})")
            } else {
                test
            }
        })
        .join(" && ")
}

/// `body` after those of the constants that it needs. A value may use the constants before it.
pub fn with_constants(ty: &str, constants: &[(String, String)], body: Code) -> Code {
    constants.iter().rev().fold(body, |rest, (name, value)| {
        if !rest.identifiers().contains(name.as_str()) {
            return rest;
        }
        let mut code = Code::of(format!("const {ty} {name} = {value};"));
        code.append(&rest);
        code
    })
}

/// `body` with `tw_thread`, the thread's number in its block.
pub fn with_thread_number([x, y, z]: [i64; 3], body: Code) -> Code {
    let mut number = "TW_THREAD_X".to_owned();
    number.extend((y > 1).then(|| format!(" + {x} * TW_THREAD_Y")));
    number.extend((z > 1).then(|| format!(" + {} * TW_THREAD_Z", x * y)));
    with_constants("int", &[("tw_thread".to_owned(), number)], body)
}

/// A loop in which the blocks along an axis share the tiles from `first` to `last`, however many they are.
pub fn grid_loop(name: &str, axis: usize, first: Option<&str>, last: &str, body: &Code) -> Code {
    let axis = AXES[axis];
    let first = first.map_or(String::new(), |it| format!("{it} + "));
    let mut code = Code::default();
    code.block(
        &format!("for (long {name} = {first}TW_BLOCK_{axis}; {name} <= {last}; {name} += TW_BLOCKS_{axis})"),
        body,
    );
    code
}

impl<'a> Device<'a> {
    pub fn new(mapping: &'a Mapping) -> Self {
        let scop = mapping.plan().scop();
        let mut names = mapping.plan().scop().names.clone();
        scop.parameters.iter().for_each(|name| names.reserve(name));
        let mut fresh = |name: &str, suffix: &str| names.fresh(&format!("{name}_{suffix}"));
        let sizes = scop
            .parameters
            .iter()
            .map(|name| (name.clone(), fresh(name, "")))
            .collect();
        let arrays = scop.arrays.iter().map(|array| Variables {
            name: fresh(&array.name, ""),
            origin: fresh(&array.name, "origin"),
            strides: (1..array.rank())
                .map(|it| fresh(&array.name, &format!("stride{}", it - 1)))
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

    pub fn element_type(&self, array: ArrayId) -> Result<&'static str> {
        Ok(device_type(self.scop[array].element, self.scop.span)?.spelling())
    }

    pub fn element(&self, array: ArrayId, subscripts: &[Expr]) -> String {
        let Variables {
            name,
            origin,
            strides,
            ..
        } = &self.arrays[array.0];
        let Some((last, rows)) = subscripts.split_last() else {
            let is_resident = self
                .mapping
                .residents()
                .iter()
                .any(|resident| resident.array == array);
            return if is_resident {
                format!("{name}[0]")
            } else {
                name.clone()
            };
        };
        let rows = rows
            .iter()
            .zip(strides)
            .map(|(row, stride)| format!("{} * {stride} + ", index::to_c_operand(row)));
        format!(
            "{name}[{}{} - {origin}]",
            rows.collect::<String>(),
            index::to_c_operand(last)
        )
    }

    /// What `body` uses of the arrays, the sizes, so many host loops and the ends of so many ranges.
    pub fn arguments(
        &self,
        body: &Code,
        written: &[ArrayId],
        host_loops: usize,
        ranges: usize,
    ) -> Result<Arguments> {
        let used = body.identifiers();
        let mut arguments = Arguments::default();
        let mut integers = Vec::new();
        for (slot, resident) in self.mapping.residents().iter().enumerate() {
            let Variables {
                name,
                origin,
                strides,
                ..
            } = &self.arrays[resident.array.0];
            let host = format!("tw_resident[{slot}]");
            if used.contains(name.as_str()) {
                let constness = if written.contains(&resident.array) {
                    ""
                } else {
                    "const "
                };
                let declaration = format!(
                    "TW_GLOBAL {constness}{} *TW_RESTRICT {name}",
                    self.element_type(resident.array)?
                );
                arguments
                    .buffers
                    .push((declaration, format!("{host}.buffer")));
            }
            integers.push((origin.clone(), format!("{host}.origin")));
            integers.extend(
                strides
                    .iter()
                    .enumerate()
                    .map(|(it, name)| (name.clone(), format!("{host}.stride[{it}]"))),
            );
        }
        integers.extend(
            self.sizes
                .keys()
                .cloned()
                .chain((0..host_loops).map(counter))
                .map(|it| (it.clone(), it)),
        );
        for range in 0..ranges {
            integers.extend(
                ends(range)
                    .into_iter()
                    .zip(["first", "last"].map(|it| format!("tw_loops[{range}].{it}"))),
            );
        }
        let integers = integers
            .into_iter()
            .filter(|(name, _)| used.contains(name.as_str()));
        arguments.integers = integers
            .map(|(name, value)| (format!("const long {name}"), value))
            .collect();
        if arguments.buffers.len() + arguments.integers.len() > MOST_ARGUMENTS {
            let message =
                format!("a kernel of this region would need more than {MOST_ARGUMENTS} arguments");
            return Err(Error::unsupported(
                self.scop.span,
                message,
                "use fewer arrays in one loop",
            ));
        }
        Ok(arguments)
    }

    /// The kernel as a function, with the sizes under their names on the device.
    pub fn function(
        &self,
        name: &str,
        [x, y, z]: [i64; 3],
        arguments: &Arguments,
        body: &Code,
    ) -> Code {
        let lines = |list: &[(String, String)], width| {
            list.chunks(width)
                .map(|line| line.iter().map(|(declaration, _)| declaration).join(", "))
                .collect_vec()
        };
        let lines = [lines(&arguments.buffers, 2), lines(&arguments.integers, 4)].concat();
        let mut code = Code::of(format!("TW_ENTRY({x}, {y}, {z}) {name}("));
        for (number, line) in lines.iter().enumerate() {
            code.line(format!(
                "    {line}{}",
                if number + 1 < lines.len() { "," } else { "" }
            ));
        }
        code.extend_last(")");
        code.block("", body);
        code.blank();
        code.renamed(&self.sizes)
    }
}
