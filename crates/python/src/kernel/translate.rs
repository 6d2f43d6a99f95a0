//! A program as C that Python can call, with its [`Interface`].
//!
//! | Source | In one process | On ranks |
//! | --- | --- | --- |
//! | C | The user's function, with its regions replaced | The library's function for its one region |
//! | Kernel file | The computation of its whole program | The library's function |

use itertools::Itertools;
use pyo3::prelude::*;
use serde_json::json;
use tilewright_c::{Language, print};
use tilewright_codegen::{described, on_callers_arrays};
use tilewright_driver::pipeline::{self, Translation};
use tilewright_driver::{Compilation, Contents, Emit, Error, Input, Target, c_compiler, source};
use tilewright_formats::KernelFile;
use tilewright_frontend::signature::{self, Function};
use tilewright_isl::ast::Expr;
use tilewright_model::{self as model, ArrayId, Names, Refusal, Scop, Source, Span, Storage};

use super::describe::{self, Region};
use super::entry::{self, Block};
use super::interface::Interface;
use crate::failure::Failure;
use crate::stages::{self, Request};
use crate::worker;

/// What the package gives the C compiler unless `CFLAGS` is set.
const DEFAULT_C_FLAGS: &str = "-O3 -march=native";

struct Callable {
    interface: Interface,
    /// What follows the generated code.
    entry: String,
    warnings: Vec<Refusal>,
}

/// The C of a kernel, and as JSON its `interface`, the `files` that were read, and the `warnings`.
///
/// `function` chooses among those of a C file. The target `mpi` gives a kernel for ranks.
#[pyfunction]
pub fn kernel_code(
    py: Python<'_>,
    request: Request,
    function: Option<String>,
) -> PyResult<(Vec<u8>, String)> {
    worker::run_afresh(py, move || {
        let (mut options, _) = request.options()?;
        match options.target {
            Target::Mpi => options.emit = Emit::Library,
            Target::C | Target::OpenMp => {}
            _ => {
                let hint = "use the target `openmp` or `c`; `compile` gives the code for a GPU";
                return Err(Failure::unsupported("a kernel runs on processors", hint));
            }
        }
        let compilation = Compilation::new(options).with_default_c_flags(DEFAULT_C_FLAGS);
        Ok(compilation.run(|compilation| translate(request.source(), function, compilation))?)
    })
}

fn translate(
    source: Source,
    wanted: Option<String>,
    compilation: &Compilation,
) -> Result<(Vec<u8>, String), Error> {
    let mut input = stages::read(source.clone(), compilation)?;
    let mut function = None;
    if input.kernel().is_none() {
        let chosen = choose_function(&input, wanted, compilation);
        let chosen = chosen.map_err(|error| input.error(error, None))?;
        // The loops of functions that this one never calls would only take time.
        if compilation.options().auto && !input.is_fragment() {
            let narrowed = compilation.varied(|options| {
                options.auto = false;
                options.functions = vec![chosen.name.clone()];
            });
            input = stages::read(source, &narrowed)?;
        }
        function = Some(chosen);
    }
    let translation = pipeline::translate(&input, compilation)?;
    let is_for_ranks = compilation.options().emit == Emit::Library;
    let callable = match (&input.contents, function) {
        (Contents::Kernel(kernel), _) => of_kernel_file(&input, kernel, &translation, is_for_ranks),
        (_, Some(function)) => of_function(&input, function, &translation, is_for_ranks),
        (_, None) => Err(model::Error::Internal(
            "a C file has no function".to_owned(),
        )),
    };
    let mut callable = callable.map_err(|error| input.error(error, None))?;
    callable.interface.is_for_ranks = is_for_ranks;

    let mut code = translation.compiled.code;
    code.extend(callable.entry.into_bytes());
    let mut warnings = translation.compiled.warnings;
    for warning in callable.warnings {
        warnings.push(warning.render(&input.source, "warning"));
    }
    let headers = input.host().map_or(&[][..], |host| &host.headers);
    let files = headers
        .iter()
        .map(|file| file.to_string_lossy())
        .collect_vec();
    let about = json!({ "interface": callable.interface, "files": files, "warnings": warnings });
    Ok((code, about.to_string()))
}

/// The function of that name. Without a name, the only one that has marked loops, or else the only
/// one that nothing but `main` calls.
fn choose_function(
    input: &Input,
    wanted: Option<String>,
    compilation: &Compilation,
) -> model::Result<Function> {
    if input.language() == Language::Cpp {
        return Err(model::Error::unsupported(
            None,
            "Python can call the functions of C, and this is C++",
            "move the loops to a C function that takes their arrays",
        ));
    }
    let preprocessing = c_compiler::preprocessing(compilation, Language::C);
    let mut functions = signature::functions(&input.source, &preprocessing)?;
    functions.retain(|function| function.name != "main");
    let names = functions.iter().map(|function| &function.name).join(", ");
    let markers = input.host().map_or(&[][..], |host| &host.markers);
    let called = functions
        .iter()
        .flat_map(|function| function.callees.clone())
        .collect_vec();
    functions.retain(|function| match &wanted {
        Some(name) => function.name == *name,
        None if markers.is_empty() => !called.contains(&function.name),
        None => markers.iter().any(|marker| function.span.contains(*marker)),
    });
    functions.into_iter().exactly_one().map_err(|_| {
        let message = match &wanted {
            Some(name) => format!("the source defines no function `{name}`"),
            None => "it is not clear which function is the kernel".to_owned(),
        };
        let hint = if names.is_empty() {
            "put the loops into a function that takes their arrays".to_owned()
        } else {
            format!("give `function=` one of {names}")
        };
        model::Error::invalid(None, message, hint)
    })
}

fn of_kernel_file(
    input: &Input,
    kernel: &KernelFile,
    translation: &Translation,
    is_for_ranks: bool,
) -> model::Result<Callable> {
    let name = library_name(input);
    let interface = describe::kernel_file(name.clone(), kernel, &input.sizes)?;
    let work = &translation.decisions[0].work;
    let sizes = &kernel.scop.parameters;
    let entry = if is_for_ranks {
        let blocks = blocks(work.plan().scop(), |array| Ok(Some(sizes.len() + array.0)))?;
        let sizes = sizes.iter().cloned().map(Expr::Name).collect_vec();
        entry::for_library(&interface, &name, &sizes, &blocks)
    } else {
        let computation = print::items(&[on_callers_arrays(&kernel.program, work)?]);
        format!(
            "\n{computation}{}",
            entry::for_kernel_file(&interface, sizes.len())
        )
    };
    Ok(Callable {
        interface,
        entry,
        warnings: Vec::new(),
    })
}

fn of_function(
    input: &Input,
    function: Function,
    translation: &Translation,
    is_for_ranks: bool,
) -> model::Result<Callable> {
    let signature = &function.signature.as_ref().map_err(Clone::clone)?;
    let mut regions = Vec::new();
    if let Contents::C(file) = &input.contents {
        for (scop, site) in file.regions.iter().flat_map(|region| &region.model) {
            if function.span.contains(site.span) {
                regions.push(Region {
                    scop,
                    site,
                    signature,
                });
            }
        }
    }
    let (interface, mut warnings) = describe::function(function.name.clone(), signature, &regions)?;
    let entry = if is_for_ranks {
        // The library says exactly what each block must hold.
        warnings.clear();
        library_entry(input, &function, &regions, &interface, translation)?
    } else {
        entry::for_function(&interface)
    };
    Ok(Callable {
        interface,
        entry,
        warnings,
    })
}

/// A library has a function for each region, so the user's function must be nothing but a region.
fn library_entry(
    input: &Input,
    function: &Function,
    regions: &[Region],
    interface: &Interface,
    translation: &Translation,
) -> model::Result<String> {
    let refuse = |place: Span, fault: &str| {
        let message =
            format!("on ranks, a kernel must be one region on its parameters, and {fault}");
        model::Error::unsupported(
            place,
            message,
            "do the rest in Python, or in another kernel",
        )
    };
    let [region] = regions else {
        return Err(refuse(
            function.span,
            &format!("this has {} regions", regions.len()),
        ));
    };
    let span = region.site.span;
    if let Some(outside) = function
        .statements
        .iter()
        .find(|statement| !span.contains(**statement))
    {
        return Err(refuse(*outside, "this statement lies outside it"));
    }
    let mut sizes = Vec::new();
    for text in &region.site.parameters {
        let size = region.size_for(text);
        sizes.push(size.ok_or_else(|| refuse(span, &format!("`{text}` is none")))?);
    }
    let decisions = &translation.decisions;
    let mut all_regions = decisions.iter().map(|decision| decision.original.span);
    let Some(position) = all_regions.position(|other| other == region.scop.span) else {
        return Err(refuse(span, "this one cannot be distributed"));
    };
    let parameter_for = |array: ArrayId| {
        let mut parameters = region.signature.parameters.iter();
        let position = parameters.position(|parameter| region.array_for(parameter) == Some(array));
        let name = &region.scop[array].name;
        let is_own_scalar = region.scop[array].rank() == 0 && function.locals.contains(name);
        if position.is_none() && !is_own_scalar {
            return Err(refuse(span, &format!("`{name}` is none")));
        }
        Ok(position)
    };
    let blocks = blocks(decisions[position].work.plan().scop(), parameter_for)?;
    let mut name = library_name(input);
    if decisions.len() > 1 {
        name += &format!("_{}", position + 1);
    }
    Ok(entry::for_library(interface, &name, &sizes, &blocks))
}

/// The arrays that the library's function takes, in its order.
fn blocks(
    scop: &Scop,
    parameter_for: impl Fn(ArrayId) -> model::Result<Option<usize>>,
) -> model::Result<Vec<Block>> {
    let mut blocks = Vec::new();
    for (slot, array) in described(scop).enumerate() {
        if scop[array].storage == Storage::External {
            blocks.push(Block {
                parameter: parameter_for(array)?,
                element: scop[array].element,
                slot,
                is_by_value: scop[array].rank() == 0 && !scop.is_written(array),
            });
        }
    }
    Ok(blocks)
}

fn library_name(input: &Input) -> String {
    Names::default().fresh(&source::stem(&input.source))
}
