//! Building and running C programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// After this long a program is taken to hang.
pub const USUAL_SECONDS: u32 = 120;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Refused(#[from] tilewright::Error),
    #[error("{program} failed: {reason}")]
    Program { program: String, reason: String },
    #[error("{0}")]
    Different(String),
    #[error(transparent)]
    File(#[from] std::io::Error),
}

/// Runs the command, which must succeed.
pub fn execute(command: &mut Command) -> Result<Output, Failure> {
    let program = command.get_program().display().to_string();
    match command.output() {
        Ok(output) if output.status.success() => Ok(output),
        Ok(output) => Err(Failure::Program {
            program,
            reason: format!(
                "{}\n{}",
                output.status,
                String::from_utf8_lossy(&output.stderr)
            ),
        }),
        Err(error) => Err(Failure::Program {
            program,
            reason: error.to_string(),
        }),
    }
}

/// Builds `source` into `folder`. `compiler` is a command with its options.
pub fn build(
    compiler: &[&str],
    source: &Path,
    headers: &Path,
    libraries: &[&str],
    folder: &Path,
) -> Result<PathBuf, Failure> {
    let binary = folder.join("program");
    execute(
        Command::new(compiler[0])
            .args(&compiler[1..])
            .arg("-I")
            .arg(headers)
            .arg(source)
            .arg("-o")
            .arg(&binary)
            .args(libraries)
            .arg("-lm"),
    )?;
    Ok(binary)
}

/// A command that starts the program on this machine, however few cores it has.
pub fn mpirun(ranks: usize, binary: &Path) -> Command {
    mpirun_within(USUAL_SECONDS, ranks, binary)
}

/// The same, for a program that is stopped after so many seconds.
pub fn mpirun_within(seconds: u32, ranks: usize, binary: &Path) -> Command {
    let mut command = Command::new("mpirun");
    command.args(["--oversubscribe", "--timeout", &seconds.to_string()]);
    command.args(["-n", &ranks.to_string()]).arg(binary);
    command.envs([
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMP_NUM_THREADS", "1"),
    ]);
    // Looking for a network takes longer than most of these programs run.
    command.envs([
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ]);
    command
}
