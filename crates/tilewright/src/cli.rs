//! The command line.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::RangedU64ValueParser;
use clap::{CommandFactory, Parser};
use serde::Serialize;

use crate::input::Input;
use crate::options::Flags;
use crate::{
    Emit, Error, Options, Target, calc, convert, doctor, explain, loops, plot, report, run, tiles, traffic, tune,
    with_deep_stack,
};

/// Tiles affine loop nests, spreads them over threads or MPI ranks, and writes C that computes the
/// same bits.
///
/// FILE is C with its loops between `#pragma scop` and `#pragma endscop`, a kernel file, or
/// for analysis a JSCoP file.
#[derive(Parser)]
#[command(
    name = "tilewright",
    version,
    after_help = "Exit status: 0 on success, 1 if the input is refused or a result differs, 2 for a wrong call."
)]
enum Command {
    /// Write one self-contained C file
    #[command(
        after_help = "Example:\n  tilewright compile matmul.c --target mpi -o out.c\n  mpicc -O3 -march=native -fopenmp out.c -lm && mpirun -n 4 ./a.out"
    )]
    Compile {
        file: PathBuf,
        /// Write to OUT, not to standard output
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
        /// A library is OUT and a header beside it; implies --target mpi
        #[arg(long, value_enum, ignore_case = true, default_value = "program", requires_if("library", "output"))]
        emit: Emit,
        /// Fix the number of ranks, and choose their grid for it; implies --target mpi
        #[arg(long, value_name = "N", value_parser = count())]
        ranks: Option<usize>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Compile, build and run, and compare with the untouched program
    #[command(
        after_help = "Honours CC, MPICC, MPIRUN, NVCC, NVCCFLAGS, CFLAGS and LDLIBS.\n\nExample:\n  tilewright run matmul.c --ranks 2"
    )]
    Run {
        file: PathBuf,
        /// Further C files of the program, which are built as they are
        #[arg(value_name = "MORE.c")]
        others: Vec<PathBuf>,
        /// Run on N ranks; implies --target mpi [default: those of the grid, or 2]
        #[arg(long, value_name = "N", value_parser = count())]
        ranks: Option<usize>,
        /// Run N threads in each process [default: all cores, or 1 per rank]
        #[arg(long, value_name = "N", value_parser = count())]
        threads: Option<usize>,
        #[command(flatten)]
        flags: Flags,
        /// The program's own arguments
        #[arg(last = true)]
        arguments: Vec<OsString>,
    },
    /// Show the statements, their dependences, the schedule and the reasons for it
    #[command(after_help = "Example:\n  tilewright explain jacobi_2d.c --tile-size 32")]
    Explain {
        file: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        flags: Flags,
    },
    /// Cut the original loops into tiles, show what is illegal about them, and repair it
    Tiles(tiles::command::Arguments),
    /// Show the Send and Receive sets, their loops, and how many values pass between the ranks
    #[command(after_help = "Example:\n  tilewright comm jacobi_2d.c --grid 2x2 --param n=64 --param steps=10")]
    Comm {
        file: PathBuf,
        /// Print JSON that also lists every message, for `replay`
        #[arg(long)]
        messages: bool,
        /// Count for N ranks [default: those of the grid, or 4]
        #[arg(long, value_name = "N", value_parser = count())]
        ranks: Option<usize>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        flags: Flags,
    },
    /// Print the loops for a set, a schedule map, a schedule tree, a JSCoP file or a kernel file
    Codegen(loops::Arguments),
    /// Write a program as a kernel file, a JSCoP file or a schedule tree
    Convert(convert::Arguments),
    /// Calculate with sets and maps, in iscc's spelling
    Calc(calc::Arguments),
    /// Measure strategies and tile sizes on the program itself, and save the fastest for --tuning
    Tune(tune::Arguments),
    /// Find libclang, the C compiler, MPI, OpenCL and nvcc, and say how to get what is missing
    Doctor,
    /// Print a shell's completions for this program
    #[command(
        after_help = "Example:\n  tilewright completions bash > ~/.local/share/bash-completion/completions/tilewright"
    )]
    Completions { shell: clap_complete::Shell },
    /// Draw tiles, the tile graph, owners, messages or a run, as SVG or PNG
    Plot(plot::Arguments),
    /// Write one interactive HTML page about a file
    Report(report::Arguments),
}

pub(crate) fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1 << 24)
}

/// The `tilewright` program.
pub fn main() -> ExitCode {
    let command = Command::parse();
    // A fault of ours is reported as an error, once.
    std::panic::set_hook(Box::new(|_| {}));
    with_deep_stack(|| execute(command)).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn execute(command: Command) -> Result<ExitCode, Error> {
    match command {
        Command::Compile { file, output, emit, ranks, flags } => {
            if output.is_none() && flags.target == Some(Target::Cuda) {
                let message = "--target cuda writes two files, and needs -o OUT.c";
                Command::command().error(clap::error::ErrorKind::MissingRequiredArgument, message).exit();
            }
            let compiled = crate::compile(&file, &Options { emit, ..on_ranks(flags, ranks, emit == Emit::Library) })?;
            warn(&compiled.warnings);
            match (output, &compiled.kernels, &compiled.header) {
                (None, ..) => print(&compiled.code)?,
                (Some(output), None, None) => replace(&output, &file, &compiled.code)?,
                (Some(output), None, Some(header)) => replace_then(&output, &file, &compiled.code, || {
                    replace(&output.with_extension("h"), &file, header.as_bytes())
                })?,
                (Some(output), Some(kernels), _) => {
                    let (second, advice) = run::cuda_pair(&output);
                    replace_then(&output, &file, &compiled.code, || replace(&second, &file, kernels.as_bytes()))?;
                    eprintln!("{advice}");
                }
            }
        }
        Command::Run { file, others, ranks, threads, flags, arguments } => {
            let options = on_ranks(flags, ranks, false);
            let comparison =
                run::run(&run::Job { file, others, ranks, threads, arguments, profile: None }, &options, &warn)?;
            print(comparison.to_string().as_bytes())?;
            return Ok(if comparison.verdict.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        Command::Explain { file, json, flags } => {
            let options = flags.options(Target::OpenMp);
            let explanation = explain::explain(&Input::read(&file, &options)?, &options)?;
            warn(&explanation.warnings);
            report(&explanation, json)?;
        }
        Command::Tiles(arguments) => tiles::command::execute(arguments)?,
        Command::Codegen(arguments) => loops::execute(arguments)?,
        Command::Convert(arguments) => convert::execute(arguments)?,
        Command::Calc(arguments) => calc::execute(arguments)?,
        Command::Tune(arguments) => tune::execute(arguments)?,
        Command::Doctor => return doctor::execute(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "tilewright", &mut script);
            print(&script)?;
        }
        Command::Plot(arguments) => plot::execute(arguments)?,
        Command::Report(arguments) => report::execute(arguments)?,
        Command::Comm { file, ranks, json, messages, flags } => {
            let options = Options { ranks, ..flags.options(Target::Mpi) };
            let traffic = traffic::traffic(&Input::read(&file, &options)?, &options, messages)?;
            warn(&traffic.warnings);
            report(&traffic, json || messages)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The options of a command whose `--ranks` implies the `mpi` target.
pub(crate) fn on_ranks(flags: Flags, ranks: Option<usize>, is_implied: bool) -> Options {
    if ranks.is_some() && flags.target.is_some_and(|target| target != Target::Mpi) {
        Command::command().error(clap::error::ErrorKind::ArgumentConflict, "--ranks needs --target mpi").exit();
    }
    Options { ranks, ..flags.options(if ranks.is_some() || is_implied { Target::Mpi } else { Target::OpenMp }) }
}

pub(crate) fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| eprintln!("{warning}"));
}

pub(crate) fn report(result: &(impl Serialize + Display), json: bool) -> Result<(), Error> {
    let text = if json {
        serde_json::to_string(result).map_err(|error| Error::internal(&error.to_string()))? + "\n"
    } else {
        result.to_string()
    };
    print(text.as_bytes())
}

pub(crate) fn print(text: &[u8]) -> Result<(), Error> {
    match std::io::stdout().write_all(text) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::system("cannot write the result", &error))
        }
        _ => Ok(()),
    }
}

/// Writes the file whole or not at all, and never over the input.
pub(crate) fn replace(output: &Path, input: &Path, contents: &[u8]) -> Result<(), Error> {
    replace_then(output, input, contents, || Ok(()))
}

/// The same, only if `other` succeeds too. That runs once the contents are safely in a draft.
fn replace_then(
    output: &Path,
    input: &Path,
    contents: &[u8],
    other: impl FnOnce() -> Result<(), Error>,
) -> Result<(), Error> {
    let fail = |why: &dyn Display| Error::system(&format!("cannot write {}", output.display()), why);
    let target = output.canonicalize().unwrap_or_else(|_| output.to_owned());
    if input.canonicalize().is_ok_and(|input| input == target) {
        return Err(fail(&"it is the input file"));
    } else if target.exists() && !target.is_file() {
        return std::fs::write(output, contents).map_err(|error| fail(&error)).and_then(|()| other());
    }
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let permissions =
        target.metadata().map_or_else(|_| std::os::unix::fs::PermissionsExt::from_mode(0o666), |it| it.permissions());
    let mut draft =
        tempfile::Builder::new().permissions(permissions).tempfile_in(folder).map_err(|error| fail(&error.kind()))?;
    draft.write_all(contents).map_err(|error| fail(&error))?;
    other()?;
    draft.persist(&target).map(drop).map_err(|error| fail(&error))
}
