//! What `--help` leaves out.
//!
//! Most commands take all the shared [flags](crate::flags), so that a script can pass the same ones
//! to each. But a command's help shows only those that make a difference to it. For example, `comm`
//! accepts `--tile-size` and does not list it, since tiles do not change what travels.

use clap::{Arg, Command};

const TARGET: &[&str] = &["target"];
/// It matters only to C without threads, and to the build of an original program.
const OPENMP: &[&str] = &["fopenmp"];
const GPU: &[&str] = &["block-size"];
const RANKS: &[&str] = &["distribute", "grid", "stationary", "calibration"];
/// How the original loops are cut.
const CUTS: &[&str] = &["tile-size", "tile-file", "shape", "tile-map"];
const METHOD: &[&str] = &["tiling", "script", "outer-tiles"];
/// How tiles of a given size are run on a processor.
const PROCESSOR: &[&str] = &["parallelism", "cache", "vector-bits", "run-time-sizes"];
const TUNING: &[&str] = &["tuning"];

/// The long names of the flags that a command takes and has no use for.
fn unused_flags(command: &str) -> Vec<&'static str> {
    match command {
        // These always plan for ranks, and tile nothing.
        "comm" | "plot owners" | "plot messages" => {
            [TARGET, OPENMP, GPU, CUTS, METHOD, PROCESSOR, TUNING].concat()
        }
        // It cuts the original loops, and plans nothing.
        "tiles" => [TARGET, OPENMP, GPU, RANKS, METHOD, PROCESSOR, TUNING].concat(),
        // It always runs on ranks.
        "plot timeline" => [TARGET, GPU, &["at"]].concat(),
        // It builds for one process, and reads C as the compiler's own flags say.
        "cc" => [OPENMP, GPU, RANKS, &["isystem", "include", "std"]].concat(),
        // It writes a tuning, and reads none.
        "tune" => TUNING.to_vec(),
        _ => Vec::new(),
    }
}

/// The program's command line, with each command's unused flags hidden.
pub fn hide_unused_flags(program: Command) -> Command {
    program.mut_subcommands(|command| hide_in(command, ""))
}

/// `parents` are the words before the command's own name, such as "plot ".
fn hide_in(command: Command, parents: &str) -> Command {
    let name = format!("{parents}{}", command.get_name());
    let unused = unused_flags(&name);
    let hide_if_unused = |flag: Arg| match flag.get_long() {
        Some(long) if unused.contains(&long) => flag.hide(true),
        _ => flag,
    };
    command
        .mut_args(hide_if_unused)
        .mut_subcommands(|child| hide_in(child, &format!("{name} ")))
}
