//! How many of the faults that change a result the checker finds.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use itertools::Itertools;
use rayon::prelude::*;
use tilewright::{Options, Target};
use tilewright_experiments::*;
use tilewright_judge::differential::Trial;
use tilewright_judge::mutants::{self, Fault, Found, Search};

const TARGETS: [Target; 3] = [Target::OpenMp, Target::Mpi, Target::OpenCl];
/// How many seeds a program gets for each mutant that is wanted of it.
const SEEDS_PER_MUTANT: u64 = 6;
/// The experiment fails if the checker finds a smaller share.
const LEAST_SHARE: f64 = 0.95;

/// Puts seeded faults into the code of each kernel, and counts those that the checker finds.
#[derive(Parser)]
struct Arguments {
    /// How many mutants that change the result to find for each kernel and target
    #[arg(long, default_value_t = 4)]
    each: usize,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    first: u64,
    #[command(flatten)]
    common: Common,
}

fn kernels() -> Result<Vec<PathBuf>> {
    let entries = file("data/kernels").read_dir()?;
    let mut files: Vec<PathBuf> = entries.map_ok(|entry| entry.path()).try_collect()?;
    files.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    files.sort();
    Ok(files)
}

fn trial(target: Target) -> Trial {
    let mut options = Options::default();
    options.target = target;
    Trial {
        options,
        ranks: vec![4],
        // The code takes its ways for large sizes, although the kernel runs at small ones.
        flags: vec!["-DTILEWRIGHT_STRICT"],
    }
}

fn experiment(arguments: &Arguments) -> Result<()> {
    let common = &arguments.common;
    let kernels = kernels()?;
    let programs = kernels.iter().cartesian_product(TARGETS).collect_vec();
    let programs = common.cases(&programs);
    let results = Results::new(common, "mutants", programs.len())?;
    let seeds_each = SEEDS_PER_MUTANT * arguments.each as u64;
    let search_program = |(number, (kernel, target)): (usize, &(&PathBuf, Target))| {
        let name = format!("{} for {target:?}", stem(kernel));
        results.step(&name);
        let first = arguments.first + number as u64 * seeds_each;
        let search = Search {
            faults: &Fault::ALL,
            seeds: first..first + seeds_each,
            wanted: arguments.each,
        };
        let found = mutants::find(kernel, &trial(*target), &search);
        let found = found.map_err(|failure| format!("{name}: {failure}"))?;
        for missed in found
            .mutants
            .iter()
            .filter(|mutant| mutant.complaint.is_none())
        {
            let (fault, function) = (missed.fault, &missed.function);
            results.warn(&format!(
                "{name}, seed {}: missed {fault:?} in {function}",
                missed.seed
            ));
        }
        Ok(found)
    };
    let found: std::result::Result<Vec<Found>, String> = programs
        .iter()
        .enumerate()
        .par_bridge()
        .map(search_program)
        .collect();
    report(&results, &found?)
}

#[derive(Default, Clone, Copy)]
struct Tally {
    changing: usize,
    caught: usize,
}

fn report(results: &Results, found: &[Found]) -> Result<()> {
    let mut tallies: BTreeMap<Fault, Tally> = BTreeMap::new();
    let mut total = Tally::default();
    for mutant in found.iter().flat_map(|found| &found.mutants) {
        for tally in [tallies.entry(mutant.fault).or_default(), &mut total] {
            tally.changing += 1;
            tally.caught += usize::from(mutant.complaint.is_some());
        }
    }
    let row = |name: String, tally: Tally| {
        vec![name, tally.changing.to_string(), tally.caught.to_string()]
    };
    let mut rows = Vec::new();
    for (fault, tally) in tallies {
        rows.push(row(format!("{fault:?}"), tally));
    }
    let tried: usize = found.iter().map(|found| found.tried).sum();
    rows.push(row(format!("all, of {tried} that were made"), total));
    results.table("mutants", &["fault", "change the result", "caught"], &rows)?;
    if total.changing == 0 || (total.caught as f64) < LEAST_SHARE * total.changing as f64 {
        return Err("the checker has caught too few".into());
    }
    Ok(())
}

fn main() -> ExitCode {
    finish(experiment(&Arguments::parse()))
}
