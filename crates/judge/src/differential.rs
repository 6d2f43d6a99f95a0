//! Compares generated programs with their original, by building and running both.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tilewright::{Compiled, Options, Target};

use crate::programs::{Failure, USUAL_SECONDS, build, execute, mpirun_within};

/// Without fused multiply-adds, the same operations give the same bits in both programs.
const EXACT: [&str; 3] = ["-O1", "-march=native", "-ffp-contract=off"];

/// What the untouched program prints.
pub fn original_output(source: &Path) -> Result<String, Failure> {
    original_output_with(source, &[])
}

/// The same, when it is built with these further options.
pub fn original_output_with(source: &Path, flags: &[&str]) -> Result<String, Failure> {
    let folder = tempfile::tempdir()?;
    let compiler = [&["gcc"], &EXACT[..], flags].concat();
    let binary = build(&compiler, source, folder_of(source), &[], folder.path())?;
    printed_by(Command::new(binary).env("OMP_WAIT_POLICY", "passive"))
}

fn folder_of(source: &Path) -> &Path {
    source.parent().unwrap_or(source)
}

fn printed_by(command: &mut Command) -> Result<String, Failure> {
    let output = execute(command)?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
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
    if let Some(named) = std::env::var_os("NVCC")
        && !named.is_empty()
    {
        return named.into();
    }
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/nvcc/bin/nvcc");
    if installed.exists() {
        installed
    } else {
        "nvcc".into()
    }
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
        self.build_compiled(tilewright::compile(source, &self.options)?, source)
    }

    /// Builds what was generated from `source`.
    pub fn build_compiled(&self, compiled: Compiled, source: &Path) -> Result<Built, Failure> {
        let folder = tempfile::tempdir()?;
        let generated = folder.path().join("generated.c");
        let kernels = folder.path().join("generated_kernels.cu");
        std::fs::write(&generated, &compiled.code)?;
        if let Some(text) = &compiled.kernels {
            std::fs::write(&kernels, text)?;
        }
        let flags = [&EXACT[..], &self.flags].concat();
        let nvcc = nvcc().display().to_string();
        let forwarded_flags = format!("-Xcompiler={}", flags.join(","));
        let compiler = match self.options.target {
            Target::C | Target::OpenCl => [&["gcc"], &flags[..]].concat(),
            Target::Mpi => [&["mpicc", "-fopenmp"], &flags[..]].concat(),
            Target::Cuda => vec![
                &nvcc[..],
                "--fmad=false",
                "-Werror=all-warnings",
                &forwarded_flags,
            ],
            _ => [&["gcc", "-fopenmp"], &flags[..]].concat(),
        };
        let kernels = kernels.display().to_string();
        let linked: &[&str] = match self.options.target {
            Target::OpenCl => &["-lOpenCL"],
            Target::Mpi if self.options.device.is_some() => &["-lOpenCL"],
            Target::Cuda => &[&kernels],
            _ => &[],
        };
        let binary = build(
            &compiler,
            &generated,
            folder_of(source),
            linked,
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
        let built = self.build(source)?;
        self.run(&built, expected, USUAL_SECONDS)?;
        Ok(built.warnings)
    }

    /// Fails unless the built program prints `expected`, and does so within so many seconds.
    pub fn run(&self, built: &Built, expected: &str, seconds: u32) -> Result<(), Failure> {
        if self.options.target == Target::Mpi {
            for &ranks in &self.ranks {
                let mut run = mpirun_within(seconds, ranks, &built.binary);
                compare(&printed_by(&mut run)?, expected)?;
            }
        } else {
            let mut run = Command::new("timeout");
            run.arg(seconds.to_string()).arg(&built.binary);
            run.envs([("OMP_NUM_THREADS", "3"), ("OMP_WAIT_POLICY", "passive")]);
            compare(&printed_by(&mut run)?, expected)?;
        }
        Ok(())
    }
}
