//! Compares Tilewright's output with the original on many random programs.
//!
//! A seed determines a program, so `random --first 17 --show` prints the one that failed as seed
//! 17. With `--latency` the programs are only compiled, to find those that take longest.

use std::ops::Range;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use indicatif::ProgressBar;
use rayon::prelude::*;
use rustix::time::{ClockId, clock_gettime};
use tilewright::Target;
use tilewright_judge::programs::Failure;
use tilewright_judge::random::{self, Variety};

/// Compares Tilewright's output with the original on random affine programs.
#[derive(Parser)]
struct Arguments {
    /// The first program's seed
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many programs to try
    #[arg(long, default_value_t = 100)]
    count: u64,
    /// The targets to try each on
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "c,openmp,mpi"
    )]
    targets: Vec<Target>,
    /// Leave out macros, OpenMP and unusual integer types
    #[arg(long)]
    plain: bool,
    /// Make whole programs, with calls, swaps, structs and host statements
    #[arg(long, conflicts_with = "plain")]
    applications: bool,
    /// Make time loops on large grids, with boundaries, wrap-around and conditions on data
    #[arg(long, conflicts_with_all = ["plain", "applications"])]
    simulations: bool,
    /// Only compile, one program at a time, and report the processor time
    #[arg(long)]
    latency: bool,
    /// Print the first program and stop
    #[arg(long)]
    show: bool,
}

fn main() -> Result<ExitCode, Failure> {
    let Arguments {
        first,
        count,
        targets,
        plain,
        applications,
        simulations,
        latency,
        show,
    } = Arguments::parse();
    let variety = if plain {
        Variety::Plain
    } else if applications {
        Variety::Application
    } else if simulations {
        Variety::Simulation
    } else {
        Variety::Varied
    };
    if show {
        print!("{}", random::program(first, variety).text);
    } else if latency {
        time_compiles(first..first + count, variety, &targets)?;
    } else if !check_all(first..first + count, variety, &targets) {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

/// Checks one program and prints its warnings or its failure. If it gives the original's output,
/// the result is the number of runs in which a region ran as written.
fn check(seed: u64, variety: Variety, targets: &[Target], progress: &ProgressBar) -> Option<usize> {
    let result = random::check(seed, variety, targets);
    progress.inc(1);
    match result {
        Ok(outcome) => {
            for warning in &outcome.warnings {
                let first_line = warning.lines().next().unwrap_or_default();
                progress.suspend(|| eprintln!("seed {seed}: {first_line}"));
            }
            Some(outcome.fallbacks)
        }
        Err(failure) => {
            progress.suspend(|| println!("FAIL seed {seed}: {failure}"));
            None
        }
    }
}

/// Checks the programs in parallel, prints a summary, and says whether all of them passed.
fn check_all(seeds: Range<u64>, variety: Variety, targets: &[Target]) -> bool {
    let count = seeds.end - seeds.start;
    let progress = ProgressBar::new(count);
    let fallbacks_of_passed: Vec<usize> = seeds
        .par_bridge()
        .filter_map(|seed| check(seed, variety, targets, &progress))
        .collect();
    progress.finish_and_clear();

    let passed = fallbacks_of_passed.len();
    let runs = passed * targets.len();
    let fallbacks: usize = fallbacks_of_passed.iter().sum();
    println!("{passed} of {count} programs give the original's output");
    println!("in {fallbacks} of their {runs} runs a region ran as written");
    passed as u64 == count
}

fn processor_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}

/// How long one program took to compile. Timings are ordered by their time.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Timing {
    time: Duration,
    seed: u64,
}

fn time_compiles(seeds: Range<u64>, variety: Variety, targets: &[Target]) -> Result<(), Failure> {
    let folder = tempfile::tempdir()?;
    let progress = ProgressBar::new(seeds.end - seeds.start);
    let mut timings_by_target = vec![Vec::new(); targets.len()];
    for seed in seeds {
        let (_, source) = random::save(seed, variety, folder.path())?;
        let trials = random::trials(seed, &source, targets);
        for (trial, timings) in trials.iter().zip(&mut timings_by_target) {
            let start = processor_time();
            if let Err(refusal) = tilewright::compile(&source, &trial.options) {
                progress.suspend(|| eprintln!("seed {seed}: {refusal}"));
            }
            let time = processor_time() - start;
            timings.push(Timing { time, seed });
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    for (target, timings) in targets.iter().zip(timings_by_target) {
        print_timings(target, timings);
    }
    Ok(())
}

fn print_timings(target: &Target, mut timings: Vec<Timing>) {
    timings.sort();
    let Some(slowest) = timings.last() else {
        return;
    };
    let median = &timings[timings.len() / 2];
    println!(
        "{target:?}: median {:.2} s, slowest {:.1} s (seed {})",
        median.time.as_secs_f64(),
        slowest.time.as_secs_f64(),
        slowest.seed
    );
}
