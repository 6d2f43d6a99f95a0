//! Where each element lives. Every access is printed through here.

use itertools::Itertools;
use tilewright_isl::ast::Expr;
use tilewright_model::{ArrayId, Names, Scop, Storage};

use crate::code::Code;
use crate::index;

/// The variables through which a generated function reaches one array.
struct Layout {
    variable: String,
    pointers: usize,
    /// `None` for a stride that is known to be 1, and for a table of pointers.
    strides: Vec<Option<String>>,
}

pub struct Layouts<'a> {
    scop: &'a Scop,
    layouts: Vec<Layout>,
    /// Whether nothing but the function itself touches the arrays while it runs.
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

/// Declares those of the sizes and `constants` that `body` uses.
fn sizes(names: &[String], constants: &[(String, String)], body: &Code) -> Code {
    let used = body.identifiers();
    let mut loads = Code::default();
    let sizes = names
        .iter()
        .enumerate()
        .map(|(position, name)| (name.clone(), format!("tw_size[{position}]")));
    for (name, value) in sizes
        .chain(constants.iter().cloned())
        .filter(|(name, _)| used.contains(name.as_str()))
    {
        loads.line(format!("const long {name} = {value};"));
    }
    loads
}

/// The body of a function that touches no array, with the sizes and `constants` that it uses.
pub fn with_sizes(scop: &Scop, constants: &[(String, String)], body: &Code) -> Code {
    let mut whole = sizes(&scop.parameters, constants, body);
    whole.append(body);
    whole
}

impl<'a> Layouts<'a> {
    pub fn new(scop: &'a Scop) -> Self {
        let mut names = scop.names.clone();
        let layouts = scop.arrays.iter().map(|array| {
            let variable = if Names::is_reserved(&array.name) {
                names.fresh(&array.name)
            } else {
                array.name.clone()
            };
            let pointers = array.binding.as_ref().map_or(0, |binding| binding.pointers);
            let ends_dense = array.binding.as_ref().is_none_or(|binding| {
                binding
                    .strides
                    .last()
                    .is_some_and(|last| *last == tilewright_model::Stride::Unit)
            });
            let is_implied = |dimension: usize| {
                dimension < pointers || dimension + 1 == array.rank() && ends_dense
            };
            let strides = (0..array.rank()).map(|it| {
                (!is_implied(it)).then(|| names.fresh(&format!("{variable}_stride{it}")))
            });
            Layout {
                strides: strides.collect(),
                variable,
                pointers,
            }
        });
        Layouts {
            scop,
            layouts: layouts.collect(),
            is_exclusive: true,
            passed_sizes: scop.parameters.len(),
        }
    }

    pub fn variable(&self, array: ArrayId) -> &str {
        &self.layouts[array.0].variable
    }

    pub fn element(&self, array: ArrayId, subscripts: &[Expr]) -> String {
        let Layout {
            variable,
            pointers,
            strides,
        } = &self.layouts[array.0];
        if subscripts.is_empty() {
            let is_copied = self.is_exclusive || self.scop[array].storage == Storage::Private;
            return if is_copied {
                variable.clone()
            } else {
                format!("{variable}[0]")
            };
        }
        let rows = subscripts[..*pointers]
            .iter()
            .map(|row| format!("[{}]", index::to_c(row)))
            .join("");
        let scaled = |(subscript, stride): (&Expr, &Option<String>)| match stride {
            Some(stride) => format!("{} * {stride}", index::to_c_operand(subscript)),
            None => index::to_c_operand(subscript),
        };
        match &subscripts[*pointers..] {
            [only] if strides[*pointers].is_none() => {
                format!("{variable}{rows}[{}]", index::to_c(only))
            }
            rest => format!(
                "{variable}{rows}[{}]",
                rest.iter()
                    .zip(&strides[*pointers..])
                    .map(scaled)
                    .join(" + ")
            ),
        }
    }

    /// The declaration and the name of each variable through which a called function reaches the arrays.
    pub fn parameters(&self) -> Vec<(String, String)> {
        let mut parameters = Vec::new();
        for id in described(self.scop) {
            let Layout {
                variable,
                pointers,
                strides,
            } = &self.layouts[id.0];
            let ty = self.scop[id].element.spelling();
            let constness = if self.scop.is_written(id) {
                ""
            } else {
                "const "
            };
            let pointer = if strides.is_empty() {
                String::new()
            } else {
                "*const ".repeat(*pointers) + "*restrict "
            };
            parameters.push((
                format!("{constness}{ty} {pointer}{variable}"),
                variable.clone(),
            ));
            parameters.extend(
                strides
                    .iter()
                    .flatten()
                    .map(|stride| (format!("const long {stride}"), stride.clone())),
            );
        }
        parameters
    }

    /// A function around `body` that has `tw_size` and `tw_arrays` at hand. It declares those of the
    /// sizes, arrays and `constants` that the body uses, and stores the scalars that it writes.
    pub fn function(
        &self,
        signature: &str,
        constants: &[(String, String)],
        body: &Code,
        code: &mut Code,
    ) {
        let (mut whole, stores) = self.declarations(constants, body);
        whole.append(body);
        whole.append(&stores);
        code.function(signature, &whole);
    }

    /// The declarations that `body` needs, and the stores that must follow it.
    pub fn declarations(&self, constants: &[(String, String)], body: &Code) -> (Code, Code) {
        let used = body.identifiers();
        let mut loads = sizes(&self.scop.parameters[..self.passed_sizes], constants, body);
        let mut stores = Code::default();
        for (slot, id) in described(self.scop)
            .enumerate()
            .filter(|(_, id)| used.contains(self.variable(*id)))
        {
            let Layout {
                variable,
                pointers,
                strides,
            } = &self.layouts[id.0];
            let ty = self.scop[id].element.spelling();
            let base = format!("tw_arrays[{slot}].base");
            let constness = if self.scop.is_written(id) || !self.is_exclusive {
                ""
            } else {
                "const "
            };
            if strides.is_empty() && self.is_exclusive {
                loads.line(format!("{constness}{ty} {variable} = *({ty} *){base};"));
                if constness.is_empty() && self.scop[id].binding.is_some() {
                    loads.line(format!("const {ty} tw_loaded{slot} = {variable};"));
                    stores.line(format!(
                        "TW_STORE({ty}, {base}, {variable}, tw_loaded{slot});"
                    ));
                } else if constness.is_empty() {
                    stores.line(format!("*({ty} *){base} = {variable};"));
                }
                continue;
            }
            let access = if self.is_exclusive {
                "restrict"
            } else {
                "const"
            };
            loads.line(format!(
                "{constness}{ty} {}*{access} {variable} = {base};",
                "*const ".repeat(*pointers)
            ));
            for (dimension, stride) in strides.iter().enumerate() {
                stride.iter().for_each(|stride| {
                    loads.line(format!(
                        "const long {stride} = tw_arrays[{slot}].stride[{dimension}];"
                    ))
                });
            }
        }
        (loads, stores)
    }
}
