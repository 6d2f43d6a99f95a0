//! Random programs, compared with their translations under random options.
//!
//! A seed decides the program and the options, so a failure can be repeated from its seed alone.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use tilewright::{Options, Target};

use crate::differential::{Trial, original_output_with};
pub use crate::generator::{Program, Variety, program};
use crate::programs::Failure;

/// What became of one program on all targets.
#[derive(Default)]
pub struct Outcome {
    pub warnings: Vec<String>,
    /// The targets on which a region ran as written at some call.
    pub fallbacks: usize,
}

/// Writes the program of this seed into the folder.
pub fn save(seed: u64, variety: Variety, folder: &Path) -> Result<(Program, PathBuf), Failure> {
    let program = program(seed, variety);
    let source = folder.join(format!("random_{seed}.c"));
    std::fs::write(&source, &program.text)?;
    Ok((program, source))
}

/// For each target, random options and a random number of ranks.
pub fn trials(seed: u64, source: &Path, targets: &[Target]) -> Vec<Trial> {
    let mut random = Rng::with_seed(!seed);
    let optimisation = if seed.is_multiple_of(4) { "-O2" } else { "-O0" };
    let mut trials = Vec::new();
    for &target in targets {
        let mut options = Options::default();
        options.target = target;
        options.tile_sizes = (0..random.usize(0..3)).map(|_| random.u32(2..=7)).collect();
        if target == Target::Mpi {
            choose_placement(&mut options, &mut random, source);
        }
        let ranks = match options.grid {
            Some(_) => 4,
            None => random.usize(2..=5),
        };
        trials.push(Trial {
            options,
            ranks: vec![ranks],
            flags: vec![optimisation],
        });
    }
    trials
}

/// Sets a grid, or distributions for `A` and `B`, or leaves both to the compiler.
fn choose_placement(options: &mut Options, random: &mut Rng, source: &Path) {
    const CUTS: [&str; 5] = ["block", "block", "*", "cyclic", "cyclic(3)"];
    if random.u8(0..4) == 0 {
        options.grid = Some("2x2".to_owned());
        return;
    }
    if !random.bool() {
        return;
    }
    let rows = CUTS[random.usize(..CUTS.len())];
    let columns = CUTS[random.usize(..CUTS.len())];
    let mut arrays = vec!["A", "B"];
    arrays.retain(|array| is_modelled(source, array));
    for array in &arrays {
        options
            .distributions
            .push(format!("{array}[{rows},{columns}]"));
    }
    if !arrays.is_empty() && random.u8(0..4) == 0 {
        options.stationary = Some(arrays[0].to_owned());
    }
}

/// Compares the program of this seed with its translation for each target.
pub fn check(seed: u64, variety: Variety, targets: &[Target]) -> Result<Outcome, Failure> {
    let folder = tempfile::tempdir()?;
    let (program, source) = save(seed, variety, folder.path())?;
    let mut outcome = Outcome::default();
    for mut trial in trials(seed, &source, targets) {
        // Given sizes would turn off most of what the simulations are there to test.
        if variety == Variety::Simulation {
            trial.options.tile_sizes.clear();
            trial.flags = vec!["-O3"];
        }
        let mut original_flags = program.build_flags.clone();
        if matches!(trial.options.target, Target::OpenMp | Target::Mpi) {
            original_flags.push("-fopenmp");
        }
        let expected = original_output_with(&source, &original_flags)?;
        let check_with = |flag| {
            let mut trial = trial.clone();
            trial.flags.extend(&program.build_flags);
            trial.flags.push(flag);
            trial.check(&source, &expected)
        };
        // A strict build stops where a region would run as written, which would prove nothing.
        let mut result = check_with("-DTILEWRIGHT_STRICT");
        if let Err(failure) = &result
            && program.may_fall_back
            && failure.to_string().contains("runs as written")
        {
            outcome.fallbacks += 1;
            result = check_with("-DTILEWRIGHT_NO_SHORTCUTS");
        }
        let description = describe(&trial);
        let warnings =
            result.map_err(|failure| Failure::Different(format!("{description}: {failure}")))?;
        for warning in warnings {
            outcome.warnings.push(format!("{description}: {warning}"));
        }
    }
    Ok(outcome)
}

fn describe(trial: &Trial) -> String {
    let Options {
        target,
        tile_sizes,
        grid,
        distributions,
        stationary,
        ..
    } = &trial.options;
    format!(
        "{target:?}, tiles {tile_sizes:?}, grid {grid:?}, {distributions:?}, \
         stationary {stationary:?}, ranks {:?}",
        trial.ranks
    )
}

/// Whether the array is left once the front end has dropped dead code.
fn is_modelled(source: &Path, array: &str) -> bool {
    let mut options = Options::default();
    options.distributions.push(format!("{array}[*,*]"));
    tilewright::stages::Program::read(source, &options).is_ok()
}

/// A program of the random simulations' form, with a region of the caller's own.
pub fn simulation_of(region: &str) -> String {
    crate::simulation::around(&format!("{region}\n"), &mut Rng::with_seed(0))
}
