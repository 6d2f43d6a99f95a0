//! Compares generated programs with their original, by building and running both.

use std::path::Path;
use std::process::Command;

use tilewright::{Options, Target};

use crate::programs::{Failure, build, execute, mpirun};

const EXACT: [&str; 3] = ["-O1", "-march=native", "-ffp-contract=off"];

/// What the untouched program prints.
pub fn original_output(source: &Path) -> Result<String, Failure> {
    let folder = tempfile::tempdir()?;
    let binary =
        build(&[&["gcc"], &EXACT[..]].concat(), source, source.parent().unwrap_or(source), &[], folder.path())?;
    Ok(String::from_utf8_lossy(&execute(&mut Command::new(binary))?.stdout).into_owned())
}

/// One way to compile, build and run a program.
#[derive(Debug, Clone)]
pub struct Trial {
    pub options: Options,
    /// The generated program is run once on each number of ranks, if its target has any.
    pub ranks: Vec<usize>,
    /// Further options for the C compiler.
    pub flags: Vec<&'static str>,
}

impl Trial {
    /// Fails unless the generated program prints `expected`. Returns the compiler's warnings.
    pub fn check(&self, source: &Path, expected: &str) -> Result<Vec<String>, Failure> {
        let (folder, compiled) = (tempfile::tempdir()?, tilewright::compile(source, &self.options)?);
        let generated = folder.path().join("generated.c");
        std::fs::write(&generated, &compiled.code)?;
        let compiler: &[&str] = match self.options.target {
            Target::C => &["gcc"],
            Target::Mpi => &["mpicc", "-fopenmp"],
            _ => &["gcc", "-fopenmp"],
        };
        let binary = build(
            &[compiler, &EXACT, &self.flags].concat(),
            &generated,
            source.parent().unwrap_or(source),
            &[],
            folder.path(),
        )?;
        let mut runs: Vec<_> = self.ranks.iter().map(|ranks| mpirun(*ranks, &binary)).collect();
        if self.options.target != Target::Mpi {
            runs = vec![Command::new(&binary)];
            runs[0].envs([("OMP_NUM_THREADS", "3"), ("OMP_WAIT_POLICY", "passive")]);
        }
        for mut run in runs {
            let printed = String::from_utf8_lossy(&execute(&mut run)?.stdout).into_owned();
            if printed != expected {
                let line = printed.lines().zip(expected.lines()).take_while(|(got, wanted)| got == wanted).count();
                let (got, wanted) = (printed.lines().nth(line), expected.lines().nth(line));
                return Err(Failure::Different(format!(
                    "line {} is {got:?}, and the original's is {wanted:?}",
                    line + 1
                )));
            }
        }
        Ok(compiled.warnings)
    }
}
