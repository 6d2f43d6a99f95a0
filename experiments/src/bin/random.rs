//! Compares Tilewright's output with the original on many random programs.

use std::process::ExitCode;

use clap::Parser;
use indicatif::ProgressBar;
use rayon::prelude::*;
use tilewright::Target;
use tilewright_judge::random;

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
    #[arg(long, value_enum, value_delimiter = ',', default_value = "c,openmp,mpi")]
    targets: Vec<Target>,
    /// Print the first program and stop
    #[arg(long)]
    show: bool,
}

fn main() -> ExitCode {
    let Arguments { first, count, targets, show } = Arguments::parse();
    if show {
        print!("{}", random::program(first));
        return ExitCode::SUCCESS;
    }
    let progress = ProgressBar::new(count);
    let holds = |seed: &u64| {
        let (start, result) = (std::time::Instant::now(), random::check(*seed, &targets));
        if start.elapsed().as_secs() >= 20 {
            progress.suspend(|| eprintln!("seed {seed} took {} s", start.elapsed().as_secs()));
        }
        progress.suspend(|| match &result {
            Ok(warnings) => warnings
                .iter()
                .for_each(|warning| eprintln!("seed {seed}: {}", warning.lines().next().unwrap_or_default())),
            Err(failure) => println!("FAIL seed {seed}: {failure}"),
        });
        progress.inc(1);
        result.is_ok()
    };
    let passed = (first..first + count).par_bridge().filter(holds).count() as u64;
    progress.finish_and_clear();
    println!("{passed} of {count} programs give the original's output");
    if passed == count { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
