//! Compares generated programs with their original, by building and running both.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tilewright::{Options, Target};

use crate::programs::{Failure, build, execute, mpirun};

const EXACT: [&str; 3] = ["-O1", "-march=native", "-ffp-contract=off"];

/// What the untouched program prints.
pub fn original_output(source: &Path) -> Result<String, Failure> {
    original_output_with(source, &[])
}

/// The same, when it is built with these further options.
pub fn original_output_with(source: &Path, flags: &[&str]) -> Result<String, Failure> {
    let folder = tempfile::tempdir()?;
    let binary = build(
        &[&["gcc"], &EXACT[..], flags].concat(),
        source,
        source.parent().unwrap_or(source),
        &[],
        folder.path(),
    )?;
    Ok(String::from_utf8_lossy(
        &execute(Command::new(binary).env("OMP_WAIT_POLICY", "passive"))?.stdout,
    )
    .into_owned())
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

/// A generated program that is ready to run.
#[derive(Debug)]
pub struct Built {
    pub binary: PathBuf,
    /// Tilewright's.
    pub warnings: Vec<String>,
    _folder: TempDir,
}

/// `NVCC`, or else the one that `scripts/install-nvcc` installed, or else the system's.
pub fn nvcc() -> PathBuf {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/nvcc/bin/nvcc");
    let named = std::env::var_os("NVCC")
        .filter(|name| !name.is_empty())
        .map(PathBuf::from);
    named
        .or(installed.exists().then_some(installed))
        .unwrap_or_else(|| "nvcc".into())
}

/// Fails at the first line that differs.
pub fn compare(printed: &str, expected: &str) -> Result<(), Failure> {
    if printed == expected {
        return Ok(());
    }
    let line = printed
        .lines()
        .zip(expected.lines())
        .take_while(|(got, wanted)| got == wanted)
        .count();
    let got = printed.lines().nth(line);
    let wanted = expected.lines().nth(line);
    Err(Failure::Different(format!(
        "line {} is {got:?}, and the original's is {wanted:?}",
        line + 1
    )))
}

impl Trial {
    pub fn build(&self, source: &Path) -> Result<Built, Failure> {
        let folder = tempfile::tempdir()?;
        let compiled = tilewright::compile(source, &self.options)?;
        let generated = folder.path().join("generated.c");
        let kernels = folder.path().join("generated_kernels.cu");
        std::fs::write(&generated, &compiled.code)?;
        compiled
            .kernels
            .iter()
            .try_for_each(|text| std::fs::write(&kernels, text))?;
        let flags = [&EXACT[..], &self.flags].concat();
        let nvcc = nvcc().display().to_string();
        let forwarded = [format!("-Xcompiler={}", flags.join(","))];
        let kernels = kernels.display().to_string();
        let (compiler, flags, libraries): (&[&str], _, &[&str]) = match self.options.target {
            Target::C => (&["gcc"], flags, &[]),
            Target::Mpi => (&["mpicc", "-fopenmp"], flags, &[]),
            Target::OpenCl => (&["gcc"], flags, &["-lOpenCL"]),
            Target::Cuda => (
                &[&nvcc, "--fmad=false", "-Werror=all-warnings"],
                vec![&forwarded[0]],
                &[&kernels],
            ),
            _ => (&["gcc", "-fopenmp"], flags, &[]),
        };
        let headers = source.parent().unwrap_or(source);
        let binary = build(
            &[compiler, &flags].concat(),
            &generated,
            headers,
            libraries,
            folder.path(),
        )?;
        Ok(Built {
            binary,
            warnings: compiled.warnings,
            _folder: folder,
        })
    }

    /// Fails unless the generated program prints `expected`. Returns the compiler's warnings.
    pub fn check(&self, source: &Path, expected: &str) -> Result<Vec<String>, Failure> {
        let Built {
            binary,
            warnings,
            _folder,
        } = self.build(source)?;
        let mut runs: Vec<_> = self
            .ranks
            .iter()
            .map(|ranks| mpirun(*ranks, &binary))
            .collect();
        if self.options.target != Target::Mpi {
            runs = vec![Command::new(&binary)];
            runs[0].envs([("OMP_NUM_THREADS", "3"), ("OMP_WAIT_POLICY", "passive")]);
        }
        for mut run in runs {
            compare(
                &String::from_utf8_lossy(&execute(&mut run)?.stdout),
                expected,
            )?;
        }
        Ok(warnings)
    }
}
