//! `cc`: stands in front of the C compiler in a build.
//!
//! ```text
//! make CC='tilewright cc --auto gcc'
//! ```
//!
//! The build's command always runs first, just as it is. So its messages, its exit status and its
//! dependency files are the compiler's own. If that succeeds and a source has loops to improve, the
//! command runs again with the translation in that source's place, and replaces the result.

mod command_line;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use tempfile::NamedTempFile;
use tilewright_driver::{
    Compilation, Error, Input, Options, Target, pipeline, source, system_error,
};

use crate::flags::Flags;
use crate::interrupt::CleanupGuard;
use crate::output;
use command_line::CommandLine;

#[derive(clap::Args)]
#[command(
    after_help = "The target is openmp if the compiler is given -fopenmp, and otherwise c.\n\n\
                  Examples:\n  make CC='tilewright cc --auto gcc'\n  \
                  cmake -DCMAKE_C_COMPILER_LAUNCHER='tilewright;cc;--auto' .."
)]
pub struct Arguments {
    /// Say which regions were compiled, and print Tilewright's warnings
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    flags: Flags,
    /// The C or C++ compiler and its own arguments
    #[arg(
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "COMPILER"
    )]
    command: Vec<OsString>,
}

/// A source's translation. It lies beside the source, so that `#include "x.h"` finds the same file.
struct Translated {
    source: PathBuf,
    file: NamedTempFile,
    _cleanup: CleanupGuard,
}

/// The exit status is the compiler's.
pub fn execute(arguments: Arguments) -> Result<ExitCode, Error> {
    let mut line = CommandLine::read(arguments.command);
    let mut options = arguments.flags.options(if line.has("-fopenmp") {
        Target::OpenMp
    } else {
        Target::C
    });
    match options.target {
        Target::C => {}
        Target::OpenMp => line.require("-fopenmp"),
        _ => output::wrong_call("cc takes --target c or --target openmp"),
    }
    let status = run(&mut line.as_given())?;
    if !status.success() || !line.may_be_translated() {
        return Ok(exit_code(status));
    }

    line.add_preprocessing(&mut options);
    options.keep_going = true;
    let mut translations = Vec::new();
    for source in line.sources() {
        match translate(&source, &options, &line, arguments.verbose) {
            Ok(translated) => translations.extend(translated),
            Err(error) => output::warn(&[format!(
                "tilewright: {} is compiled as it is\n{error}",
                source.display()
            )]),
        }
    }
    if translations.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let substitutes: Vec<_> = translations
        .iter()
        .map(|translated| (&*translated.source, translated.file.path()))
        .collect();
    for mut command in line.with_substitutes(&substitutes) {
        if !arguments.verbose {
            command.stderr(Stdio::null());
        }
        if !run(&mut command)?.success() {
            output::warn(&["tilewright: the translation does not build with these flags, so the sources are compiled as they are".to_owned()]);
            // The failure may have removed the first result. Its messages have been shown.
            return run(line.as_given().stderr(Stdio::null())).map(exit_code);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn run(command: &mut Command) -> Result<ExitStatus, Error> {
    let failure = format!("cannot run {}", command.get_program().display());
    command
        .status()
        .map_err(|error| system_error(&failure, &error))
}

fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    code.map_or(ExitCode::FAILURE, ExitCode::from)
}

/// `None` if the file has nothing to improve.
fn translate(
    file: &Path,
    options: &Options,
    line: &CommandLine,
    is_verbose: bool,
) -> Result<Option<Translated>, Error> {
    let text = source::read(file)?;
    let compilation = Compilation::new(options.clone()).in_build(line.for_predefined_macros());
    let code = compilation.run(|compilation| {
        let input = Input::parse(text, compilation)?;
        let translation = pipeline::translate(&input, compilation)?;
        if is_verbose {
            output::warn(&translation.compiled.warnings);
            for decision in &translation.decisions {
                let (file, line) = input.source.location(decision.original.span.start);
                output::warn(&[format!(
                    "{file}:{line}: note: compiled, by the method {}",
                    decision.method_name()
                )]);
            }
        }
        Ok((!translation.decisions.is_empty()).then_some(translation.compiled.code))
    })?;
    let Some(code) = code else {
        return Ok(None);
    };
    let failure = |error: std::io::Error| system_error("cannot write beside it", &error.kind());
    let suffix = format!(".{}", file.extension().unwrap_or_default().display());
    let draft = tempfile::Builder::new()
        .prefix(".tilewright-")
        .suffix(&suffix)
        .tempfile_in(output::folder_of(file));
    let draft = draft.map_err(failure)?;
    let cleanup = CleanupGuard::for_path(draft.path());
    std::fs::write(&draft, code).map_err(failure)?;
    Ok(Some(Translated {
        source: file.to_owned(),
        file: draft,
        _cleanup: cleanup,
    }))
}
