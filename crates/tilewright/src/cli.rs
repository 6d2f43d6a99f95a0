//! The command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{CommandFactory, Parser};

use crate::input::Input;
use crate::options::Flags;
use crate::output::{print, replace, replace_then, report, warn, wrong_call};
use crate::{
    Emit, Error, Options, Target, budget, c_flags, calc, convert, doctor, explain, interrupt,
    loops, pipeline, plot, progress, report, run, tiles, traffic, tune, with_deep_stack,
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
        /// Fix the number of ranks, as `compile` does; implies --target mpi
        #[arg(long, value_name = "N", value_parser = count())]
        ranks: Option<usize>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        flags: Flags,
    },
    /// Cut the original loops into tiles, show what is illegal about them, and repair it
    Tiles(tiles::command::Arguments),
    /// Show the Send and Receive sets, their loops, and how many values pass between the ranks
    #[command(
        after_help = "Example:\n  tilewright comm jacobi_2d.c --grid 2x2 --param n=64 --param steps=10"
    )]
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
    let command = Command::parse_from(c_flags::with_long_options(std::env::args_os()));
    // A fault of ours is reported as an error, once.
    std::panic::set_hook(Box::new(|_| {}));
    with_deep_stack(|| execute_within_limits(command)).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

/// How a command's work is bounded.
enum Limits {
    /// One budget for all of it, with this time limit.
    Whole(Option<Duration>),
    /// It has many inputs or runs, gives each a budget, and shows its own progress.
    ItsOwn,
}

impl Command {
    fn limits(&self) -> Limits {
        let limit = match self {
            Command::Compile { flags, .. }
            | Command::Run { flags, .. }
            | Command::Explain { flags, .. }
            | Command::Comm { flags, .. } => flags.limit,
            Command::Tiles(arguments) => arguments.flags.limit,
            Command::Codegen(arguments) => arguments.limit,
            Command::Convert(arguments) => arguments.flags.limit,
            Command::Report(arguments) => arguments.flags.limit,
            Command::Plot(arguments) if !arguments.is_for_folder() => arguments.flags().limit,
            Command::Plot(_)
            | Command::Calc(_)
            | Command::Tune(_)
            | Command::Doctor
            | Command::Completions { .. } => {
                return Limits::ItsOwn;
            }
        };
        Limits::Whole(limit.time_limit)
    }
}

fn execute_within_limits(command: Command) -> Result<ExitCode, Error> {
    let Limits::Whole(time_limit) = command.limits() else {
        return execute(command);
    };
    if let Some(limit) = time_limit {
        interrupt::stop_after(limit);
    }
    progress::shown(|| budget::for_command(time_limit, || execute(command)))
}

/// Refuses to replace a header that someone wrote by hand. The user named only the C file beside it.
fn require_our_header(header: &Path) -> Result<(), Error> {
    match std::fs::read(header) {
        Ok(text)
            if !text.trim_ascii().is_empty()
                && !String::from_utf8_lossy(&text).contains("Made by Tilewright") =>
        {
            let why = "it exists, and is no header that Tilewright made; give -o another name";
            Err(Error::system(
                &format!("cannot write {}", header.display()),
                &why,
            ))
        }
        _ => Ok(()),
    }
}

fn execute(command: Command) -> Result<ExitCode, Error> {
    match command {
        Command::Compile {
            file,
            output,
            emit,
            ranks,
            flags,
        } => {
            if output.is_none() && flags.target == Some(Target::Cuda) {
                wrong_call("--target cuda writes two files, and needs -o OUT.c");
            } else if emit == Emit::Library
                && output
                    .as_ref()
                    .is_some_and(|it| *it == it.with_extension("h"))
            {
                wrong_call(
                    "OUT is the library's C file, and its header is written beside it; give -o OUT.c",
                );
            }
            let options = Options {
                emit,
                ..on_ranks(flags, ranks, emit == Emit::Library)
            };
            let input = Input::read(&file, &options)?;
            let compiled = pipeline::translate(&input, &options)?.compiled;
            let inputs = input.files(&options);
            warn(&compiled.warnings);
            match (output, &compiled.kernels, &compiled.header) {
                (None, ..) => print(&compiled.code)?,
                (Some(output), None, None) => replace(&output, &inputs, &compiled.code)?,
                (Some(output), None, Some(header)) => {
                    replace_then(&output, &inputs, &compiled.code, || {
                        require_our_header(&output.with_extension("h"))?;
                        replace(&output.with_extension("h"), &inputs, header.as_bytes())
                    })?
                }
                (Some(output), Some(kernels), _) => {
                    let (second, advice) = run::cuda_pair(&output);
                    replace_then(&output, &inputs, &compiled.code, || {
                        replace(&second, &inputs, kernels.as_bytes())
                    })?;
                    warn(&[advice]);
                }
            }
        }
        Command::Run {
            file,
            others,
            ranks,
            threads,
            flags,
            arguments,
        } => {
            let job = run::Job {
                file,
                others,
                ranks,
                threads,
                arguments,
                profile: None,
            };
            let comparison = run::run(&job, &on_ranks(flags, ranks, false), &warn)?;
            print(comparison.to_string().as_bytes())?;
            return Ok(if comparison.passes() {
                ExitCode::SUCCESS
            } else {
                ExitCode::FAILURE
            });
        }
        Command::Explain {
            file,
            ranks,
            json,
            flags,
        } => {
            let options = on_ranks(flags, ranks, false);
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
        Command::Comm {
            file,
            ranks,
            json,
            messages,
            flags,
        } => {
            let options = Options {
                ranks,
                ..flags.options(Target::Mpi)
            };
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
        wrong_call("--ranks needs --target mpi");
    }
    let options = flags.options(if ranks.is_some() || is_implied {
        Target::Mpi
    } else {
        Target::OpenMp
    });
    let for_ranks = [
        ("--distribute", !options.distributions.is_empty()),
        ("--grid", options.grid.is_some()),
        ("--stationary", options.stationary.is_some()),
        ("--calibration", options.calibration.is_some()),
    ];
    for (flag, _) in for_ranks
        .iter()
        .filter(|(_, is_given)| *is_given && options.target != Target::Mpi)
    {
        warn(&[format!(
            "warning: {flag} has no effect without --target mpi"
        )]);
    }
    Options { ranks, ..options }
}
