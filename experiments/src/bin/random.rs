//! Compares Tilewright's output with the original on many random programs.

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
        latency,
        show,
    } = Arguments::parse();
    let variety = if plain {
        Variety::Plain
    } else {
        Variety::Varied
    };
    if show {
        print!("{}", random::program(first, variety).text);
    } else if latency {
        time_compiles(first..first + count, variety, &targets)?;
    } else if !all_hold(first..first + count, variety, &targets) {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

fn all_hold(seeds: Range<u64>, variety: Variety, targets: &[Target]) -> bool {
    let count = seeds.end - seeds.start;
    let progress = ProgressBar::new(count);
    let fallbacks_if_right = |seed: u64| {
        let result = random::check(seed, variety, targets);
        progress.suspend(|| match &result {
            Ok(outcome) => {
                for warning in &outcome.warnings {
                    eprintln!(
                        "seed {seed}: {}",
                        warning.lines().next().unwrap_or_default()
                    );
                }
            }
            Err(failure) => println!("FAIL seed {seed}: {failure}"),
        });
        progress.inc(1);
        result.ok().map(|outcome| outcome.fallbacks)
    };
    let passed: Vec<_> = seeds.par_bridge().filter_map(fallbacks_if_right).collect();
    progress.finish_and_clear();
    println!(
        "{} of {count} programs give the original's output",
        passed.len()
    );
    println!(
        "in {} of their {} runs a region ran as written",
        passed.iter().sum::<usize>(),
        passed.len() * targets.len()
    );
    passed.len() as u64 == count
}

fn processor_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}

fn time_compiles(seeds: Range<u64>, variety: Variety, targets: &[Target]) -> Result<(), Failure> {
    let folder = tempfile::tempdir()?;
    let progress = ProgressBar::new(seeds.end - seeds.start);
    let mut times = vec![Vec::new(); targets.len()];
    for seed in seeds {
        let (_, source) = random::save(seed, variety, folder.path())?;
        for (trial, times) in random::trials(seed, &source, targets)
            .iter()
            .zip(&mut times)
        {
            let before = processor_time();
            if let Err(refusal) = tilewright::compile(&source, &trial.options) {
                progress.suspend(|| eprintln!("seed {seed}: {refusal}"));
            }
            times.push((processor_time() - before, seed));
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    for (target, mut times) in targets.iter().zip(times) {
        times.sort();
        let (Some((median, _)), Some((slowest, seed))) = (times.get(times.len() / 2), times.last())
        else {
            continue;
        };
        println!(
            "{target:?}: median {:.2} s, slowest {:.1} s (seed {seed})",
            median.as_secs_f64(),
            slowest.as_secs_f64()
        );
    }
    Ok(())
}
