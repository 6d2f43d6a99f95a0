//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::RangedU64ValueParser;
use clap::{CommandFactory, Parser};

use crate::input::Input;
use crate::options::Flags;
use crate::output::{print, replace, replace_then, report, warn, wrong_call};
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
                wrong_call("--target cuda writes two files, and needs -o OUT.c");
            } else if emit == Emit::Library && output.as_ref().is_some_and(|it| *it == it.with_extension("h")) {
                wrong_call("OUT is the library's C file, and its header is written beside it; give -o OUT.c");
            }
            let options = Options { emit, ..on_ranks(flags, ranks, emit == Emit::Library) };
            let (compiled, inputs) = (crate::compile(&file, &options)?, options.files_with(&file));
            warn(&compiled.warnings);
            match (output, &compiled.kernels, &compiled.header) {
                (None, ..) => print(&compiled.code)?,
                (Some(output), None, None) => replace(&output, &inputs, &compiled.code)?,
                (Some(output), None, Some(header)) => replace_then(&output, &inputs, &compiled.code, || {
                    replace(&output.with_extension("h"), &inputs, header.as_bytes())
                })?,
                (Some(output), Some(kernels), _) => {
                    let (second, advice) = run::cuda_pair(&output);
                    replace_then(&output, &inputs, &compiled.code, || replace(&second, &inputs, kernels.as_bytes()))?;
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
        Command::Explain { file, ranks, json, flags } => {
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
        wrong_call("--ranks needs --target mpi");
    }
    let options = flags.options(if ranks.is_some() || is_implied { Target::Mpi } else { Target::OpenMp });
    let for_ranks = [
        ("--distribute", !options.distributions.is_empty()),
        ("--grid", options.grid.is_some()),
        ("--stationary", options.stationary.is_some()),
        ("--calibration", options.calibration.is_some()),
    ];
    for (flag, _) in for_ranks.iter().filter(|(_, is_given)| *is_given && options.target != Target::Mpi) {
        eprintln!("warning: {flag} has no effect without --target mpi");
    }
    Options { ranks, ..options }
}
