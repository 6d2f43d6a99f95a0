//! The command line. Each command has a module with its `Arguments` and an `execute`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use clap_complete::Shell;
use tilewright_driver::Error;
use tilewright_driver::barrier::with_deep_stack;

use crate::{
    c_flags, calc, cc, compile, convert, doctor, explain, help, loops, output, plot, report, run,
    sweep, tiles, traffic, tune,
};

/// Tiles affine loop nests, spreads them over threads or MPI ranks, and writes C that computes the
/// same bits.
///
/// FILE is C with its loops between `#pragma scop` and `#pragma endscop`, bare loops, a kernel
/// file, OpenScop, or for analysis a JSCoP file. With --function or --auto, C needs no markers.
#[derive(Parser)]
#[command(
    name = "tilewright",
    version,
    after_help = "Exit status: 0 on success, 1 if the input is refused or a result differs, 2 for a wrong call."
)]
enum Command {
    /// Write one self-contained C file
    Compile(compile::Arguments),
    /// Compile, build and run, and compare with the untouched program
    Run(run::Arguments),
    /// Stand in front of the C compiler in a build, and improve the files that can be
    Cc(cc::Arguments),
    /// Show the statements, their dependences, the schedule and the reasons for it
    Explain(explain::Arguments),
    /// Cut the original loops into tiles, show what is illegal about them, and repair it
    Tiles(tiles::command::Arguments),
    /// Show the Send and Receive sets, their loops, and how many values pass between the ranks
    Comm(traffic::Arguments),
    /// Print the loops for a set, a schedule map, a schedule tree, a JSCoP file or a kernel file
    Codegen(loops::Arguments),
    /// Write a program as a kernel file, a JSCoP file, an OpenScop file or a schedule tree
    Convert(convert::Arguments),
    /// Calculate with sets and maps, in iscc's spelling
    Calc(calc::Arguments),
    /// Measure strategies and tile sizes on the program itself, and save the fastest for --tuning
    Tune(tune::Arguments),
    /// Time a program over tile sizes, shapes, methods, layouts and ranks, as a CSV file and a plot
    Sweep(sweep::Arguments),
    /// Find libclang, the C compiler, MPI, OpenCL and nvcc, and say how to get what is missing
    Doctor,
    /// Print a shell's completions for this program
    #[command(
        after_help = "Example:\n  tilewright completions bash > ~/.local/share/bash-completion/completions/tilewright"
    )]
    Completions { shell: Shell },
    /// Draw tiles, the tile graph, owners, messages or a run, as SVG or PNG
    Plot(plot::Arguments),
    /// Write one interactive HTML page about a file
    Report(report::Arguments),
}

/// The `tilewright` program.
pub fn main() -> ExitCode {
    main_with(std::env::args_os().collect())
}

/// The program with these words for its command line, of which the first is its name.
pub fn main_with(arguments: Vec<OsString>) -> ExitCode {
    let command = parse_arguments(arguments);
    // A panic comes back as an error, and the default hook would print it a second time.
    std::panic::set_hook(Box::new(|_| {}));
    match with_deep_stack(|| execute(command)) {
        Ok(status) => status,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// Ends the program after `--help`, or if the arguments make no sense.
fn parse_arguments(mut arguments: Vec<OsString>) -> Command {
    // The flags of `cc` are mostly the C compiler's, and must reach it as they are.
    if arguments.get(1).is_none_or(|command| command != "cc") {
        arguments = c_flags::with_long_options(arguments.into_iter());
    }
    let matches = grammar().get_matches_from(arguments);
    Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

fn grammar() -> clap::Command {
    help::hide_unused_flags(Command::command())
}

fn execute(command: Command) -> Result<ExitCode, Error> {
    match command {
        // These give a verdict, which may be a failure without being an error.
        Command::Run(arguments) => return run::execute(arguments),
        Command::Cc(arguments) => return cc::execute(arguments),
        Command::Sweep(arguments) => return sweep::execute(arguments),
        Command::Doctor => return doctor::execute(),

        Command::Compile(arguments) => compile::execute(arguments)?,
        Command::Explain(arguments) => explain::execute(arguments)?,
        Command::Tiles(arguments) => tiles::command::execute(arguments)?,
        Command::Comm(arguments) => traffic::execute(arguments)?,
        Command::Codegen(arguments) => loops::execute(arguments)?,
        Command::Convert(arguments) => convert::execute(arguments)?,
        Command::Calc(arguments) => calc::execute(arguments)?,
        Command::Tune(arguments) => tune::execute(arguments)?,
        Command::Completions { shell } => print_completions(shell)?,
        Command::Plot(arguments) => plot::execute(arguments)?,
        Command::Report(arguments) => report::execute(arguments)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_completions(shell: Shell) -> Result<(), Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar(), "tilewright", &mut script);
    output::print(&script)
}
