//! Random programs, compared with their translations under random options.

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
    const CUTS: [&str; 5] = ["block", "block", "*", "cyclic", "cyclic(3)"];
    let mut random = Rng::with_seed(!seed);
    let trial = |target: &Target| {
        let mut options = Options::default();
        options.target = *target;
        options.tile_sizes = (0..random.usize(0..3)).map(|_| random.u32(2..=7)).collect();
        options.grid = (*target == Target::Mpi && random.u8(0..4) == 0).then(|| "2x2".to_owned());
        if *target == Target::Mpi && options.grid.is_none() && random.bool() {
            let layout = [(); 2].map(|()| CUTS[random.usize(..CUTS.len())]).join(",");
            let arrays = ["A", "B"]
                .into_iter()
                .filter(|array| is_modelled(source, array));
            options.distributions = arrays.map(|array| format!("{array}[{layout}]")).collect();
            options.stationary = options
                .distributions
                .first()
                .filter(|_| random.u8(0..4) == 0)
                .map(|it| it[..1].to_owned());
        }
        let ranks = vec![if options.grid.is_some() {
            4
        } else {
            random.usize(2..=5)
        }];
        Trial {
            options,
            ranks,
            flags: vec![if seed.is_multiple_of(4) { "-O2" } else { "-O0" }],
        }
    };
    targets.iter().map(trial).collect()
}

/// Compares the program of this seed with its translation for each target.
pub fn check(seed: u64, variety: Variety, targets: &[Target]) -> Result<Outcome, Failure> {
    let folder = tempfile::tempdir()?;
    let (program, source) = save(seed, variety, folder.path())?;
    let mut outcome = Outcome::default();
    for mut trial in trials(seed, &source, targets) {
        let Options {
            target,
            tile_sizes,
            grid,
            distributions,
            stationary,
            ..
        } = &trial.options;
        let described = format!(
            "{target:?}, tiles {tile_sizes:?}, grid {grid:?}, {distributions:?}, stationary {stationary:?}, ranks {:?}",
            trial.ranks
        );
        let openmp = matches!(target, Target::OpenMp | Target::Mpi).then_some("-fopenmp");
        let expected = original_output_with(
            &source,
            &Vec::from_iter(program.build_flags.iter().copied().chain(openmp)),
        )?;
        trial.flags.extend(&program.build_flags);
        let with = |flag| {
            Trial {
                flags: [&trial.flags[..], &[flag]].concat(),
                ..trial.clone()
            }
            .check(&source, &expected)
        };
        let mut found = with("-DTILEWRIGHT_STRICT");
        if program.may_fall_back
            && found
                .as_ref()
                .is_err_and(|failure| failure.to_string().contains("runs as written"))
        {
            outcome.fallbacks += 1;
            found = with("-DTILEWRIGHT_NO_SHORTCUTS");
        }
        let found =
            found.map_err(|failure| Failure::Different(format!("{described}: {failure}")))?;
        outcome.warnings.extend(
            found
                .into_iter()
                .map(|warning| format!("{described}: {warning}")),
        );
    }
    Ok(outcome)
}

/// Whether the array is left once the front end has dropped dead code.
fn is_modelled(source: &Path, array: &str) -> bool {
    let mut options = Options::default();
    options.distributions.push(format!("{array}[*,*]"));
    tilewright::stages::Program::read(source, &options).is_ok()
}
