//! `compile`: writes the generated C.
//!
//! That is one file, unless an option asks for more. Beside `-o lu.c`, `--emit library` writes the
//! header `lu.h`, `--target cuda` writes `lu_kernels.cu`, and `--separate-runtime` `lu_runtime.h`.

use std::path::{Path, PathBuf};

use tilewright_driver::{Compiled, Emit, Error, Input, Target, pipeline, source};

use crate::flags::{Flags, count};
use crate::{output, supervisor};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tilewright compile matmul.c --target mpi -o out.c\n  mpicc -O3 -march=native -fopenmp out.c -lm && mpirun -n 4 ./a.out"
)]
pub struct Arguments {
    file: PathBuf,
    /// Write to OUT, not to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// A library is OUT and a header beside it; implies --target mpi
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        default_value = "program",
        requires_if("library", "output")
    )]
    emit: Emit,
    /// Fix the number of ranks, and choose their grid for it; implies --target mpi
    #[arg(long, value_name = "N", value_parser = count())]
    ranks: Option<usize>,
    /// Write the run-time to a header beside OUT, so that OUT holds only the code for your loops
    #[arg(long, requires = "output")]
    separate_runtime: bool,
    /// Run the final code at small sizes, and check that every read finds the original's value
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    flags: Flags,
}

pub fn execute(arguments: Arguments) -> Result<(), Error> {
    check_output(&arguments);
    let default_target = if arguments.emit == Emit::Library {
        Target::Mpi
    } else {
        Target::OpenMp
    };
    let mut options = arguments
        .flags
        .options_on_ranks(arguments.ranks, default_target);
    options.emit = arguments.emit;
    options.verify = arguments.verify;
    if arguments.separate_runtime
        && let Some(output) = &arguments.output
    {
        options.runtime_header = Some(runtime_name(output));
    }

    supervisor::run(options, |compilation| {
        let input = Input::read(&arguments.file, compilation)?;
        let compiled = pipeline::translate(&input, compilation)?.compiled;
        output::warn(&compiled.warnings);
        output::warn(&compiled.verified);
        match &arguments.output {
            Some(output) => {
                let options = compilation.options();
                write_files(output, &input.files(options), &compiled)?;
                if compiled.kernels.is_some() {
                    output::warn(&[advice_for_cuda(output, options.target)]);
                }
                Ok(())
            }
            None => output::print(&compiled.code),
        }
    })
}

/// Ends the program if `-o` leaves no place for a second file that is needed.
fn check_output(arguments: &Arguments) {
    match &arguments.output {
        None if arguments.flags.target == Some(Target::Cuda) => {
            output::wrong_call("--target cuda writes two files, and needs -o OUT.c")
        }
        None if arguments.flags.device == Some(tilewright_driver::Device::Cuda) => {
            output::wrong_call("--device cuda writes two files, and needs -o OUT.c")
        }
        Some(output) if arguments.emit == Emit::Library && *output == header_file(output) => {
            output::wrong_call(
                "OUT is the library's C file, and its header is written beside it; give -o OUT.c",
            )
        }
        _ => {}
    }
}

fn write_files(output: &Path, inputs: &[PathBuf], compiled: &Compiled) -> Result<(), Error> {
    let mut headers = Vec::new();
    if let Some(header) = &compiled.header {
        headers.push((header_file(output), header));
    }
    if let Some(runtime) = &compiled.runtime {
        headers.push((output.with_file_name(runtime_name(output)), runtime));
    }
    let kernels_file = kernels_file(output);
    output::replace_with_companion(output, inputs, &compiled.code, || {
        for (file, _) in &headers {
            refuse_users_header(file)?;
        }
        for (file, text) in &headers {
            output::replace(file, inputs, text.as_bytes())?;
        }
        match &compiled.kernels {
            Some(kernels) => output::replace(&kernels_file, inputs, kernels.as_bytes()),
            None => Ok(()),
        }
    })
}

fn advice_for_cuda(output: &Path, target: Target) -> String {
    let host_compiler = if target == Target::Mpi {
        " -ccbin mpicxx"
    } else {
        ""
    };
    format!(
        "Build the two files with: nvcc -O3{host_compiler} {} {} -lm",
        quoted_for_shell(output),
        quoted_for_shell(&kernels_file(output))
    )
}

/// The name of the run-time's header, as the output's `#include` spells it.
fn runtime_name(output: &Path) -> String {
    let stem = output.file_stem().unwrap_or_default();
    format!("{}_runtime.h", stem.to_string_lossy())
}

fn header_file(output: &Path) -> PathBuf {
    output.with_extension("h")
}

fn kernels_file(output: &Path) -> PathBuf {
    let mut name = output.file_stem().unwrap_or_default().to_owned();
    name.push("_kernels.cu");
    output.with_file_name(name)
}

fn quoted_for_shell(path: &Path) -> String {
    let text = path.display().to_string();
    match shlex::try_quote(&text) {
        Ok(quoted) => quoted.into_owned(),
        Err(_) => text,
    }
}

/// Refuses to replace a header that someone wrote by hand. The user named only the C file.
fn refuse_users_header(header: &Path) -> Result<(), Error> {
    let Ok(text) = std::fs::read(header) else {
        return Ok(());
    };
    if text.trim_ascii().is_empty() || source::mentions(&text, "Made by Tilewright") {
        return Ok(());
    }
    let why = "it exists, and is no header that Tilewright made; give -o another name";
    Err(output::cannot_write(header, &why))
}
